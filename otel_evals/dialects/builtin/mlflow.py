"""Reads MLflow Tracing's keys, whose values are all encoded as JSON."""

from typing import Any

from otel_evals.dialects.spec import Dialect, Marker, Source
from otel_evals.dialects.values import at, parsed

_TYPE, _INPUTS, _OUTPUTS = "mlflow.spanType", "mlflow.spanInputs", "mlflow.spanOutputs"
_USAGE = "mlflow.chat.tokenUsage"


def _of_call(call: Any, key: str) -> Any:
    return at(call, key) if at(call, "tool_name") and at(call, "tool_call_id") else None


def _arguments(call: Any) -> Any:
    return (at(call, "args") or {}) if _of_call(call, "tool_name") else None


DIALECT = Dialect(
    name="MLflow",
    signs=("mlflow.",),
    markers=(
        Marker("tool", {_TYPE: "TOOL"}, naming=r"(.+)"),
        Marker("model", {_TYPE: ("CHAT_MODEL", "LLM")}),
        Marker("agent", {_TYPE: "AGENT"}, naming=r"(.+)"),
        Marker("other", {_TYPE: ("CHAIN", "EMBEDDING", "RETRIEVER", "PARSER", "RERANKER")}),
    ),
    # Its Pydantic AI integration traces the method that is handed the model's call.
    tool={
        "name": (Source(_INPUTS, ("call",), lambda call: _of_call(call, "tool_name")),),
        "call_id": (
            Source("tool_call_id", read=parsed),
            Source(_INPUTS, ("call",), lambda call: _of_call(call, "tool_call_id")),
        ),
        "arguments": (Source(_INPUTS, ("call",), _arguments), _INPUTS),
        "result": (_OUTPUTS,),
    },
    model={
        "model": (Source("mlflow.llm.model", read=parsed), Source(_INPUTS, ("model",))),
        "prompt": (_INPUTS, Source(_INPUTS, ("input",))),
        "reply": (_OUTPUTS,),
        "input_tokens": (Source(_USAGE, ("input_tokens",)),),
        "output_tokens": (Source(_USAGE, ("output_tokens",)),),
        "total_tokens": (Source(_USAGE, ("total_tokens",)),),
        "cached_tokens": (Source(_USAGE, ("cache_read_input_tokens",)),),
        "cache_write_tokens": (Source(_USAGE, ("cache_creation_input_tokens",)),),
        "cost": (Source("mlflow.llm.cost", ("total_cost",)),),
        "provider": (Source("mlflow.llm.provider", read=parsed),),
        "offered": ("mlflow.chat.tools",),
    },
    records_hosted_tools=True,
    agent={"prompt": (_INPUTS,), "reply": (_OUTPUTS,), "answer": (Source(_OUTPUTS, read=parsed),)},
)
