"""Reads Logfire's own keys: its OpenAI Agents integration, and its one list of message events."""

from typing import Any

from otel_evals.dialects.spec import Dialect, Marker, Source
from otel_evals.dialects.values import parsed

_TEMPLATE, _SPAN_TYPE = "logfire.msg_template", "logfire.span_type"
_SIGNS_OF_AN_OUTCOME = (
    "gen_ai.response.id",
    "gen_ai.usage.input_tokens",
    "response_data",
    "exception:exception.type",
)


def _events(value: Any, *, reply: bool) -> list[Any] | None:
    events = parsed(value)
    if not isinstance(events, list):
        return None
    return [e for e in events if isinstance(e, dict) and (e.get("event.name") == "gen_ai.choice") == reply]


DIALECT = Dialect(
    name="Logfire",
    signs=(_SPAN_TYPE,),
    scopes=("pydantic-ai", "logfire"),
    markers=(
        # Each span is announced with an early copy.
        Marker("other", {_SPAN_TYPE: "pending_span"}),
        # A streamed call's span ends before the reply. A second one, at the end, has the whole call.
        Marker("other", {_TEMPLATE: "* with {request_data*"}, lacks=_SIGNS_OF_AN_OUTCOME),
        Marker("workflow", {_TEMPLATE: "OpenAI Agents trace: {name}"}),
        Marker("agent", {_TEMPLATE: "Agent run: {name!r}"}),
        Marker("tool", {_TEMPLATE: "Function: {name}"}),
    ),
    model={
        "prompt": (Source("events", read=lambda value: _events(value, reply=False)),),
        "reply": (
            Source("response_data", ("message",)),
            Source("events", read=lambda value: _events(value, reply=True)),
        ),
    },
)

OPENAI_AGENTS = Dialect(
    name="Logfire",
    scopes=("logfire.openai_agents",),
    tool={"name": ("name",), "arguments": ("input",), "result": ("output",)},
    model={"prompt": ("raw_input", "input"), "reply": ("response", "output")},
    agent={"name": ("name",), "offered": ("tools",)},
)
