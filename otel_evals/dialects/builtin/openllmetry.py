"""Reads the keys of Traceloop's OpenLLMetry."""

from typing import Any

from otel_evals.dialects.messages import text_message
from otel_evals.dialects.spec import Dialect, Marker, Source, content_setting
from otel_evals.dialects.values import at, parsed, python_call_arguments, tool_message_content

_KIND = "traceloop.span.kind"
_INPUT, _OUTPUT, _ENTITY = "traceloop.entity.input", "traceloop.entity.output", "traceloop.entity.name"


def _arguments(value: Any) -> Any:
    """Returns a tool's arguments without their wrapper.

    Its LangChain instrumentation wraps arguments, even under the standard key, with ever-changing ids.
    """
    value = parsed(value)
    if isinstance(value, dict) and "input_str" in value:
        return value["input_str"] if value.get("inputs") is None else value["inputs"]
    if isinstance(value, dict) and value.keys() == {"tool_name", "arguments"}:
        return value["arguments"]
    if isinstance(value, dict) and value.keys() == {"args"} and at(value, "args", 1) is None:
        # In JavaScript, the one argument is the call's JSON text.
        text = at(value, "args", 0)
        if isinstance(text, str) and isinstance(parsed(text), dict):
            return text
    return tool_message_content(value) or python_call_arguments(value)


def _result(value: Any) -> Any:
    value = parsed(value)
    if not isinstance(value, dict):
        return value
    if value.keys() == {"role", "content"}:
        return tool_message_content(value) or value
    return value["output"] if value.keys() == {"output", "kwargs"} else value


DIALECT = Dialect(
    name="OpenLLMetry",
    signs=("traceloop.", "llm.request.type", "crewai.crew."),
    kind_key=_KIND,
    markers=(
        Marker("tool", {_KIND: "tool"}, naming=r"(?:execute_tool )?(.+?)(?:\.tool)?"),
        Marker("agent", {_KIND: "agent"}, naming=r"(?:invoke_agent )?(.+?)(?:\.agent)?"),
        Marker("agent", {_KIND: "workflow", "gen_ai.operation.name": "invoke_agent"}),
        Marker("workflow", {_KIND: "workflow"}),
        Marker("model", {"llm.request.type": ("chat", "completion")}),
        Marker("other", {"llm.request.type": ("embedding", "rerank")}),
    ),
    tool={
        "name": ("gen_ai.tool.name", _ENTITY),
        "arguments": tuple(Source(key, read=_arguments) for key in ("gen_ai.tool.call.arguments", _INPUT)),
        "result": tuple(Source(key, read=_result) for key in ("gen_ai.tool.call.result", _OUTPUT)),
        "failed": (Source("gen_ai.task.status", read=lambda status: status == "failure" or None),),
    },
    model={
        "finish": (
            "gen_ai.completion.0.finish_reason",
            "llm.response.finish_reason",
            "llm.response.stop_reason",
        ),
        "total_tokens": ("llm.usage.total_tokens",),
        "offered": ("llm.request.functions.",),
    },
    agent={
        # It copies gen_ai.agent.name to descendants, so a nested agent's own name is the entity's.
        "name": (_ENTITY,),
        "prompt": (
            _INPUT,
            Source("crewai.crew.tasks", (0, "description"), lambda task: text_message(task, "user")),
        ),
        "reply": (_OUTPUT,),
        "answer": (Source(_OUTPUT, read=parsed),),
    },
    settings=content_setting("set TRACELOOP_TRACE_CONTENT=true"),
    switches={"TRACELOOP_TRACE_CONTENT": "true"},
)
