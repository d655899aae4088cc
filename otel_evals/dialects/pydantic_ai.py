"""Pydantic AI's and Logfire's own keys, beside the GenAI conventions that they follow."""

from typing import Any

from otel_evals.dialects.dialect import Dialect, Marker, Source, content_setting
from otel_evals.dialects.messages import text_message
from otel_evals.dialects.values import parsed


def _events(value: Any, *, reply: bool) -> list[Any] | None:
    """Format 1 keeps the GenAI message events as one JSON list."""
    events = parsed(value)
    if not isinstance(events, list):
        return None
    return [e for e in events if isinstance(e, dict) and (e.get("event.name") == "gen_ai.choice") == reply]


DIALECT = Dialect(
    name="Pydantic AI",
    signs=("pydantic_ai.", "logfire.span_type"),
    scopes=("pydantic-ai",),
    markers=(
        # Logfire announces each span with an early copy.
        Marker("other", {"logfire.span_type": "pending_span"}),
        Marker("not_run", {"pydantic_ai.tool.deferral.name": "*"}),
        Marker("not_run", {"logfire.msg": "running output function:*"}),
        Marker("tool", span="running tool"),
        Marker("agent", span="agent run"),
    ),
    tool={"arguments": ("tool_arguments",), "result": ("tool_response",)},
    model={
        "prompt": (Source("events", read=lambda value: _events(value, reply=False)),),
        "reply": (Source("events", read=lambda value: _events(value, reply=True)),),
    },
    agent={
        "name": ("agent_name",),
        "reply": (Source("final_result", read=lambda text: text_message(text, "assistant")),),
        "input_tokens": ("gen_ai.aggregated_usage.input_tokens",),
        "output_tokens": ("gen_ai.aggregated_usage.output_tokens",),
    },
    settings=content_setting("instrument with InstrumentationSettings(include_content=True)"),
)
