"""Exports that are not plain OTLP: which format a JSON value is in, and the telemetry that it holds."""

from collections.abc import Iterator
from typing import Any, Protocol

from otel_evals.telemetry.defects import attribute_defects
from otel_evals.telemetry.formats import (
    flat_spans,
    jaeger,
    jaeger_v3,
    langfuse,
    mlflow,
    node_sdk,
    python_console,
    tempo,
    zipkin,
)
from otel_evals.telemetry.formats.fields import Json
from otel_evals.telemetry.records import Batch, Defect


class Format(Protocol):
    def recognises(self, document: Json, /) -> bool: ...

    def read(self, documents: list[Json], /) -> Batch:
        """Given every object of the JSON value that this format recognised."""


# The first to recognise an object reads it, so the loosest shapes come last.
FORMATS: tuple[Format, ...] = (
    jaeger,
    jaeger_v3,
    tempo,
    langfuse,
    mlflow,
    node_sdk,
    python_console,
    zipkin,
    flat_spans,
)

_WRAPPER_KEYS = ("spans", "traces", "data")
_SHARED_KEYS = ("trace_id", "traceId", "resource")
_DEEPEST_WRAPPING = 4


def read(document: Any) -> Batch | None:
    """The telemetry in one parsed JSON value, or None if it is in no known format."""
    found: dict[Format | None, list[Any]] = {}
    for format_, item in _classified(document, _DEEPEST_WRAPPING):
        found.setdefault(format_, []).append(item)
    if not any(found):
        return None
    batch = Batch()
    for format_, items in found.items():
        batch.extend(format_.read(items) if format_ else Batch(defects=[_stranger(item) for item in items]))
    return attribute_defects(batch)


def _classified(value: Any, depth: int) -> Iterator[tuple[Format | None, Any]]:
    """Each record with its format, looking into arrays and into wrappers such as `{"spans": […]}`."""
    if isinstance(value, dict):
        for format_ in FORMATS:
            if format_.recognises(value):
                yield format_, value
                return
    items = _contents(value) if depth else None
    if items is None:
        yield None, value
    else:
        for item in items:
            yield from _classified(item, depth - 1)


def _contents(value: Any) -> list[Any] | None:
    if isinstance(value, list):
        return value
    if isinstance(value, dict):
        for key in _WRAPPER_KEYS:
            if isinstance(value.get(key), list):
                shared = {name: value[name] for name in _SHARED_KEYS if name in value and key == "spans"}
                return [_inheriting(shared, item) for item in value[key]] if shared else value[key]
    return None


def _inheriting(shared: Json, item: Any) -> Any:
    return shared | item if isinstance(item, dict) else item


def _stranger(item: Any) -> Defect:
    """Among spans, something that is no span is most likely a damaged one."""
    trace_id = flat_spans.trace_of(item) if isinstance(item, dict) else ""
    return Defect(trace_id, "an entry among the spans is not a span in any known format")
