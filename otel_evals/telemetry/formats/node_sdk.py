"""Reads the Node SDK's objects after `JSON.stringify`, which is what Gemini CLI's outfile holds."""

from otel_evals.telemetry.formats import fields, flat_spans
from otel_evals.telemetry.formats.fields import Json, first
from otel_evals.telemetry.records import Batch, LogRecord, Span

NAME = "Node SDK"
TYPICAL_KEYS = "_spanContext hrTime parentSpanContext instrumentationScope"

_LOG_TIMES = ("_hrTime", "hrTime", "_hrTimeObserved", "hrTimeObserved")
_CONSOLE_SPAN_KEYS = {"traceId", "id", "name", "timestamp", "duration", "attributes"}
_REPEATED = "[Circular]"
"""Gemini CLI writes this for any object that it has already written in the same record."""


def recognises(record: Json) -> bool:
    return _is_log(record) or _is_span(record) or record.keys() == {"resource", "scopeMetrics"}


def _is_log(record: Json) -> bool:
    return "resource" in record and first(record, *_LOG_TIMES) is not None


def _is_span(record: Json) -> bool:
    return ("_spanContext" in record and "startTime" in record) or record.keys() >= _CONSOLE_SPAN_KEYS


def read(records: list[Json]) -> Batch:
    batch = fields.collect(filter(_is_log, records), _log, flat_spans.trace_of, "a log record")
    batch.extend(fields.collect(filter(_is_span, records), _span, flat_spans.trace_of, "a span"))
    return batch


def _without_repeats(record: Json) -> Json:
    return {key: value for key, value in record.items() if value != _REPEATED}


def _span(record: Json) -> Span:
    if "startTime" not in record:  # ConsoleSpanExporter's summary, in microseconds.
        span = flat_spans.span(record | {"spanId": record.get("id")})
        span.start = fields.scaled(record.get("timestamp"), 1000, "`timestamp`")
        span.end = span.start + fields.scaled(record.get("duration"), 1000, "`duration`")
        return span
    events = [_without_repeats(event) for event in fields.objects(record.get("events"), "`events`")]
    span = flat_spans.span(_without_repeats(record) | {"events": events})
    if record.get("endTime") == _REPEATED:
        span.end = span.start + fields.instant(record.get("_duration"), "`_duration`")
    return span


def _log(record: Json) -> LogRecord:
    record = _without_repeats(record)
    trace_id, span_id = flat_spans.ids_of(record)
    return LogRecord(
        trace_id=fields.trace_id(trace_id),
        span_id=fields.span_id(span_id),
        event_name=fields.text(first(record, "_eventName", "eventName"), "the event name"),
        time=fields.instant(first(record, *_LOG_TIMES), "the time"),
        body=first(record, "_body", "body"),
        attributes=fields.attributes(record.get("attributes")),
        resource=flat_spans.resource_of(record),
        scope=flat_spans.scope_of(record),
        severity=fields.count(first(record, "_severityNumber", "severityNumber"), "the severity"),
    )
