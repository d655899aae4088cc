"""Reads traces of MLflow 2 and 3, from `Trace.to_json` or the REST API, and the spans of `traces.json`."""

import re
from typing import Any

from otel_evals.telemetry.defects import attribute_defects
from otel_evals.telemetry.formats import fields, flat_spans
from otel_evals.telemetry.formats.fields import Json, first
from otel_evals.telemetry.records import Attributes, Batch, Defect, Span

NAME = "MLflow"
TYPICAL_KEYS = "trace_info trace_location trace_metadata request_time mlflow"

_NUMBERED = re.compile(r"(.+)_([1-9][0-9]{0,8})", re.DOTALL)


def recognises(document: Json) -> bool:
    return _info_and_spans(document) is not None or _is_span(document)


def _info_and_spans(document: Json) -> tuple[Json, list[Any]] | None:
    info = first(document, "trace_info", "info")
    # The API leaves out a list that is empty.
    spans = document.get("spans", []) if "trace_info" in document else fields.at(document, "data", "spans")
    is_trace = isinstance(info, dict) and ("trace_id" in info or "request_id" in info)
    return (info, spans) if is_trace and isinstance(spans, list) else None


def _is_span(record: Json) -> bool:
    values = record.get("attributes")
    return isinstance(values, dict) and "mlflow.traceRequestId" in values and flat_spans.recognises(record)


def read(documents: list[Json]) -> Batch:
    batch = _spans([document for document in documents if _info_and_spans(document) is None], {})
    for info, spans in filter(None, map(_info_and_spans, documents)):
        batch.extend(_trace(info, spans))
    return batch


def _trace(info: Json, spans: list[Any]) -> Batch:
    # MLflow keeps no resource. What its users say of a whole trace goes in metadata and tags.
    resource: Attributes = {}
    for values in (first(info, "trace_metadata", "request_metadata"), info.get("tags")):
        if isinstance(values, dict):
            resource |= values
    batch = _spans(spans, resource)
    sizes = fields.from_json_text(resource.get("mlflow.trace.sizeStats"))
    expected = sizes.get("num_spans") if isinstance(sizes, dict) else None
    if first(info, "state", "status") == "IN_PROGRESS":
        batch.defects.append(Defect("", "MLflow's export is partial: the trace was still in progress"))
    elif not spans:
        trace_id = fields.readable_trace_id(str(first(info, "trace_id", "request_id")).removeprefix("tr-"))
        batch.defects.append(Defect(trace_id, "MLflow's export is partial: the trace has no spans"))
    elif isinstance(expected, int) and len(spans) < expected:
        batch.defects.append(Defect("", f"MLflow's export is partial: {len(spans)} of {expected} spans"))
    return attribute_defects(batch)


def _spans(records: list[Any], resource: Attributes) -> Batch:
    def convert(record: Json) -> Span:
        span = flat_spans.span(record)
        if not isinstance(record.get("attributes"), list):  # The API gives OTLP's typed values.
            span.attributes = {key: _value(key, value) for key, value in span.attributes.items()}
        span.resource = span.resource or resource
        return span

    batch = fields.collect(records, convert, flat_spans.trace_of, "an MLflow span")
    traces: dict[str, list[Span]] = {}
    for span in batch.spans:
        traces.setdefault(span.trace_id, []).append(span)
    for spans in traces.values():
        _restore_names(spans)
    return batch


def _restore_names(spans: list[Span]) -> None:
    """Removes the numbers with which MLflow 2 and early 3 store two calls as `pay_1` and `pay_2`."""
    names = {span.name for span in spans}
    if len(names) < len(spans):
        return  # A version that numbers repeats would have left none.
    series: dict[str, dict[int, Span]] = {}
    for span in spans:
        function = fields.from_json_text(span.attributes.get("mlflow.spanFunctionName"))
        if function != span.name and (match := _NUMBERED.fullmatch(span.name)):
            series.setdefault(match[1], {})[int(match[2])] = span
    for name, calls in series.items():
        if name not in names and 1 < len(calls) == max(calls):
            for span in calls.values():
                span.name = name


def _value(key: str, value: Any) -> Any:
    """Decodes a value that MLflow stored as JSON. Its own keys stay text, as in its OTLP export."""
    if not key.startswith("mlflow."):
        return fields.from_json_text(value)
    return fields.as_json_text(value)
