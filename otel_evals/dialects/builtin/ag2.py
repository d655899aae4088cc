"""Reads the spans of AG2's telemetry middleware."""

from typing import Any

from otel_evals.dialects.spec import Dialect, Marker, Source, content_setting
from otel_evals.dialects.values import Partial


def _cut_result(value: Any) -> Partial | None:
    return Partial(value) if isinstance(value, str) and value.endswith("...[truncated]") else None


DIALECT = Dialect(
    name="AG2",
    signs=("ag2.",),
    # A second account of the tokens that a model span already has.
    markers=(Marker("other", {"ag2.span.type": "usage"}),),
    tool={"result": (Source("gen_ai.tool.call.result", read=_cut_result),)},
    settings=content_setting("give TelemetryMiddleware capture_content=True and max_tool_result_chars=None"),
)
