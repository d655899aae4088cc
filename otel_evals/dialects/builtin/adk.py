"""Reads Google ADK's own keys."""

from typing import Any

from otel_evals.dialects.spec import Dialect, Marker, Source, content_setting
from otel_evals.dialects.values import only_value
from otel_evals.telemetry.records import Attributes

_ARGUMENTS, _RESPONSE = "gcp.vertex.agent.tool_call_args", "gcp.vertex.agent.tool_response"
_REQUEST = "gcp.vertex.agent.llm_request"


def _is_hidden(values: Attributes) -> bool:
    """Returns whether a call's arguments and result were left out.

    With content off both are "{}", like a call that took and gave nothing.
    """
    return bool(values.get(_ARGUMENTS, "{}") == values.get(_RESPONSE, "{}") == "{}")


def _result(value: Any) -> Any:
    return only_value(value, "result")


DIALECT = Dialect(
    name="Google ADK",
    signs=("gcp.vertex.agent.",),
    scopes=("gcp.vertex.agent",),
    markers=(
        # A summary of parallel calls, each of which has a span of its own.
        Marker("other", {"gen_ai.tool.name": "(merged*"}),
        Marker("other", span="execute_tool (merged*"),
        # The TypeScript kit writes a call's attributes only once it has returned, and sets no status.
        Marker(
            "tool",
            span="execute_tool *",
            lacks=("gen_ai.operation.name", "gen_ai.tool.name", _ARGUMENTS),
            naming=r"execute_tool (.+)",
            failed=True,
        ),
        Marker("model", span="call_llm"),
        Marker("agent", span="agent_run *", naming=r"agent_run \[(.+)\]"),
        Marker("workflow", span="invocation*"),
    ),
    tool={
        "arguments": (
            Source(_ARGUMENTS, whole=True, read=lambda v: None if _is_hidden(v) else v[_ARGUMENTS]),
        ),
        "result": (
            Source(_RESPONSE, whole=True, read=lambda v: None if _is_hidden(v) else _result(v[_RESPONSE])),
            Source("gen_ai.tool.call.result", read=_result),
        ),
    },
    model={
        "prompt": (_REQUEST,),
        "reply": ("gcp.vertex.agent.llm_response",),
        "offered": (Source(_REQUEST, ("config", "tools")),),
    },
    traces_tools=True,
    settings=content_setting(
        "set OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY "
        "and leave ADK_CAPTURE_MESSAGE_CONTENT_IN_SPANS on"
    ),
    switches={"ADK_CAPTURE_MESSAGE_CONTENT_IN_SPANS": "true"},
)
