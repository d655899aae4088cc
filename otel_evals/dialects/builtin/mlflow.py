"""MLflow Tracing, which encodes every value as JSON."""

from otel_evals.dialects.spec import Dialect, Marker, Source
from otel_evals.dialects.values import parsed

_TYPE, _INPUTS, _OUTPUTS = "mlflow.spanType", "mlflow.spanInputs", "mlflow.spanOutputs"
_USAGE = "mlflow.chat.tokenUsage"

DIALECT = Dialect(
    name="MLflow",
    signs=("mlflow.",),
    markers=(
        Marker("tool", {_TYPE: "TOOL"}, naming=r"(.+)"),
        Marker("model", {_TYPE: ("CHAT_MODEL", "LLM")}),
        Marker("agent", {_TYPE: "AGENT"}, naming=r"(.+)"),
        Marker("other", {_TYPE: ("CHAIN", "EMBEDDING", "RETRIEVER", "PARSER", "RERANKER")}),
    ),
    tool={"call_id": (Source("tool_call_id", read=parsed),), "arguments": (_INPUTS,), "result": (_OUTPUTS,)},
    model={
        "model": (Source("mlflow.llm.model", read=parsed), Source(_INPUTS, ("model",))),
        "prompt": (_INPUTS, Source(_INPUTS, ("input",))),
        "reply": (_OUTPUTS,),
        "input_tokens": (Source(_USAGE, ("input_tokens",)),),
        "output_tokens": (Source(_USAGE, ("output_tokens",)),),
        "offered": ("mlflow.chat.tools",),
    },
    agent={"prompt": (_INPUTS,), "reply": (_OUTPUTS,), "answer": (Source(_OUTPUTS, read=parsed),)},
)
