"""Reads LangSmith's OpenTelemetry export, which keeps any run's input and output under a model's keys."""

from otel_evals.dialects.spec import Dialect, Source, content_setting
from otel_evals.dialects.values import only_value

DIALECT = Dialect(
    name="LangSmith",
    scopes=("langsmith",),
    kind_key="langsmith.span.kind",
    tool={
        "arguments": ("gen_ai.prompt",),
        "result": (Source("gen_ai.completion", read=lambda result: only_value(result, "output")),),
    },
    settings=content_setting("unset LANGSMITH_HIDE_INPUTS and LANGSMITH_HIDE_OUTPUTS"),
)
