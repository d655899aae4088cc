"""Reads what LangChain's own metadata and messages add, whichever instrumentation carries them."""

import re
from typing import Any

from otel_evals.dialects.spec import Dialect, Marker, Source
from otel_evals.dialects.values import at, parsed, python_literal
from otel_evals.model.run import UNNAMED_TOOL
from otel_evals.telemetry.records import Attributes

_ENTITY = "traceloop.entity.name"
_METADATA = ("traceloop.association.properties.", "langsmith.metadata.", "langfuse.observation.metadata.")
_RESULTS = (
    "gen_ai.tool.call.result",
    "gen_ai.completion",
    "traceloop.entity.output",
    "output.value",
    "mlflow.spanOutputs",
    "langfuse.observation.output",
)
_PRINTED_END = re.compile(r" tool_call_id='([^']*)'(?: artifact=.*?)?(?: status='(\w+)')?$", re.DOTALL)
_PRINTED_CONTENT = re.compile(
    r"""content=('(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|\[.*?\](?= (?:name|id|tool_call_id)='))"""
)


def _metadata(key: str) -> tuple[str | Source, ...]:
    """Returns the sources of one key of LangChain's metadata. Langfuse encodes each value as JSON."""
    return (*(Source(prefix + key, read=parsed) for prefix in _METADATA), Source("metadata", (key,)))


def _tool_message(value: Any) -> dict[str, Any] | None:
    """Returns a ToolMessage from under the wrappers that each instrumentation puts around it."""
    value = parsed(value)
    if isinstance(value, str):
        return _printed_tool_message(value)
    for path in ((), ("data",), ("kwargs",), ("output",), ("output", "kwargs")):
        message = at(value, *path)
        if isinstance(message, dict) and "tool_call_id" in message and "content" in message:
            return message
    return None


def _printed_tool_message(text: str) -> dict[str, Any] | None:
    """Parses the str() of a ToolMessage, which is what OpenLIT records."""
    content = _PRINTED_CONTENT.match(text)
    end = _PRINTED_END.search(text, content.end()) if content else None
    if not (content and end):
        return None
    return {"content": python_literal(content[1]), "tool_call_id": end[1], "status": end[2]}


def _from_tool_message(key: str, wanted: str | None = None) -> tuple[Source, ...]:
    def read(value: Any) -> Any:
        found = at(_tool_message(value), key)
        return found if wanted is None or found == wanted else None

    return tuple(Source(result, read=read) for result in _RESULTS)


def _name_behind_the_class(values: Attributes) -> Any:
    """Returns the tool's name from its result, where OpenLLMetry for JavaScript gave only its class."""
    if values[_ENTITY] not in ("DynamicStructuredTool", "DynamicTool"):
        return None
    return at(_tool_message(values.get("traceloop.entity.output")), "name") or UNNAMED_TOOL


def _structured_response(state: Any) -> Any:
    return at(at(state, "outputs") or state, "structured_response")


DIALECT = Dialect(
    name="LangChain",
    signs=("metadata", *(prefix + key for prefix in _METADATA for key in ("ls_", "langgraph_"))),
    scopes=(
        "openinference.instrumentation.langchain",
        "opentelemetry.instrumentation.langchain",
        "openlit.instrumentation.langchain",
        "@traceloop/instrumentation-langchain",
    ),
    markers=(
        # OpenInference gives the kind AGENT to anything with "agent" in its name.
        Marker("tool", {"openinference.span.kind": "AGENT", "tool.name": "*"}),
        Marker("other", {"openinference.span.kind": "AGENT"}, span="agent"),
    ),
    tool={
        "name": (Source(_ENTITY, read=_name_behind_the_class, whole=True),),
        "call_id": (*_metadata("lc_tool_call_id"), *_from_tool_message("tool_call_id")),
        "result": _from_tool_message("content"),
        "failed": _from_tool_message("status", "error"),
    },
    agent={
        "answer": tuple(Source(key, read=_structured_response) for key in _RESULTS),
    },
    common={"owner": _metadata("lc_agent_name"), "graph_node": _metadata("langgraph_node")},
)
