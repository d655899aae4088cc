"""Reads Monocle, which numbers the entities of a span and keeps its content in events."""

from typing import Any

from otel_evals.dialects.spec import Dialect, Marker, Source
from otel_evals.dialects.values import at, parsed, python_literal

_TYPE, _NAME = "span.type", "entity.1.name"
_INPUT, _OUTPUT = "data.input:input", "data.output:response"


def _messages(value: Any, role: str) -> list[dict[str, Any]]:
    """Returns messages from a list of texts, each of which may be the JSON of `{ROLE: CONTENT}`."""
    value = parsed(value)
    return [_message(parsed(one), role) for one in (value if isinstance(value, list) else [value])]


def _message(value: Any, role: str) -> dict[str, Any]:
    if isinstance(value, dict) and len(value) == 1:
        ((role, value),) = value.items()
    if isinstance(value, list) and role != "tool":
        return {"role": role, "content": [_part(parsed(one)) for one in value]}
    return {"role": role, "content": value}


def _part(value: Any) -> Any:
    name = at(value, "tool_name") or at(value, "tool_function")
    if name is None:
        return value
    arguments = at(value, "tool_arguments")
    return {"type": "tool_call", "id": at(value, "tool_id"), "name": name, "arguments": arguments}


def _arguments(value: Any) -> Any:
    """Returns a tool's input, which some of its integrations print or put in a list."""
    value = parsed(value)
    if isinstance(value, list) and len(value) == 1:
        value = parsed(value[0])
    return (python_literal(value) or value) if isinstance(value, str) and value.startswith("{") else value


_PROMPT = (Source(_INPUT, read=lambda value: _messages(value, "user")),)

DIALECT = Dialect(
    name="Monocle",
    signs=("monocle_apptrace.",),
    scopes=("monocle_apptrace",),
    kind_key=_TYPE,
    markers=(
        Marker("tool", {_TYPE: ("agentic.tool.invocation", "agentic.mcp.invocation")}),
        Marker("handoff", {_TYPE: "agentic.delegation", "entity.1.to_agent": "*"}),
        Marker("model", {_TYPE: ("inference", "inference.*")}),
        Marker("agent", {_TYPE: "agentic.invocation"}),
        Marker("workflow", {_TYPE: ("agentic.turn", "agentic.request")}),
    ),
    tool={
        "name": ("entity.1.to_agent", _NAME),
        "arguments": (Source(_INPUT, read=_arguments),),
        "result": (_OUTPUT,),
    },
    model={
        "model": ("entity.2.name",),
        "provider": (Source("entity.1.type", read=lambda kind: str(kind).removeprefix("inference.")),),
        "prompt": _PROMPT,
        "reply": (Source(_OUTPUT, read=lambda value: _messages(value, "assistant")),),
        "finish": ("metadata:finish_reason",),
        "input_tokens": ("metadata:prompt_tokens",),
        "output_tokens": ("metadata:completion_tokens",),
        "total_tokens": ("metadata:total_tokens",),
    },
    agent={"name": (_NAME,), "prompt": _PROMPT, "answer": (_OUTPUT,)},
)
