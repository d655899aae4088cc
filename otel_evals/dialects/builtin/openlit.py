"""Reads OpenLIT, which writes the GenAI keys but gives some of them a wider meaning."""

from typing import Any

from otel_evals.dialects.builtin.genai import OPERATION
from otel_evals.dialects.spec import Dialect, Marker, Source, content_setting
from otel_evals.telemetry.records import Attributes

_PROVIDER = "gen_ai.provider.name"
_NAMED = ("gen_ai.agent.name",)
_LAST_CALL_ONLY = "OpenLIT keeps only the last tool call of each reply from the Responses API"


def _omission(values: Attributes) -> str | None:
    return _LAST_CALL_ONLY if values.get("openai.api.type") == "responses" else None


def _silence_if_streamed(mode: Any) -> list[dict[str, str]] | None:
    """Returns an empty reply for a streamed graph, whose output is all its messages run together."""
    return [{"role": "assistant"}] if "stream" in str(mode) else None


def _no_total(provider: Any) -> str | None:
    """Hides a graph's count of tokens, which is only its last call's. Empty text ends the search."""
    return "" if provider == "langgraph" else None


DIALECT = Dialect(
    name="OpenLIT",
    scopes=("openlit.",),
    markers=(
        # It calls a graph a workflow, and each visit to one of its nodes an agent.
        Marker("agent", {OPERATION: "invoke_workflow", _PROVIDER: "langgraph"}),
        Marker("other", {OPERATION: "invoke_agent", _PROVIDER: "langgraph"}),
        Marker("other", {_PROVIDER: "langchain"}, span="invoke_agent agent"),
        # The OpenAI Agents SDK's spans for a task and for each turn, and the insides of a CrewAI agent.
        Marker("other", {OPERATION: "invoke_agent"}, span="invoke_agent", lacks=_NAMED),
        Marker("other", {OPERATION: "invoke_agent", _PROVIDER: "crewai"}, lacks=_NAMED),
        Marker("other", {_PROVIDER: "crewai"}, span="invoke_workflow AgentExecutor"),
    ),
    model={"omission": (Source("gen_ai.tool.name", read=_omission, whole=True),)},
    agent={
        "reply": (Source("gen_ai.execution.mode", read=_silence_if_streamed),),
        "input_tokens": (Source(_PROVIDER, read=_no_total),),
    },
    settings=content_setting("pass capture_message_content=True to openlit.init"),
)
