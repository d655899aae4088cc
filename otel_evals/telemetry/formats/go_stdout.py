"""Reads spans and log records from Go's `stdouttrace` and `stdoutlog` exporters."""

from typing import Any

from otel_evals.telemetry.formats import fields
from otel_evals.telemetry.formats.fields import Json, first
from otel_evals.telemetry.limits import MAX_NESTING
from otel_evals.telemetry.records import (
    FLAGS_OF_A_REMOTE_PARENT,
    Attributes,
    Batch,
    Event,
    Link,
    LogRecord,
    Span,
)

NAME = "Go stdout"
TYPICAL_KEYS = "SpanContext TraceID SpanID ChildSpanCount"


def recognises(record: Json) -> bool:
    return (
        record.keys() >= {"SpanContext", "Parent"}
        or record.keys() >= {"TraceID", "Severity", "Body"}
        or record.keys() == {"Resource", "ScopeMetrics"}
    )


def read(records: list[Json]) -> Batch:
    return fields.collect(
        (record for record in records if "ScopeMetrics" not in record),
        lambda record: _span(record) if "SpanContext" in record else _log(record),
        _trace_of,
        "a record of Go's exporter",
    )


def _trace_of(record: Json) -> str:
    context = record.get("SpanContext", record)
    return fields.readable_trace_id(context.get("TraceID")) if isinstance(context, dict) else ""


def _span(record: Json) -> Span:
    parent = fields.mapping(record.get("Parent"), "`Parent`")
    status = fields.mapping(record.get("Status"), "`Status`")
    trace_id, span_id = _ids(record["SpanContext"])
    return Span(
        trace_id=trace_id,
        span_id=span_id,
        parent_id=_ids(parent)[1],
        name=fields.text(record.get("Name"), "`Name`"),
        start=_time(record.get("StartTime")),
        end=_time(record.get("EndTime")),
        attributes=_attributes(record.get("Attributes")),
        resource=_attributes(record.get("Resource")),
        scope=_scope(first(record, "InstrumentationScope", "InstrumentationLibrary")),
        kind=fields.count(record.get("SpanKind"), "`SpanKind`"),
        status=fields.status(fields.text(status.get("Code"), "the status")),
        status_message=fields.text(status.get("Description"), "the status description"),
        flags=FLAGS_OF_A_REMOTE_PARENT if parent.get("Remote") is True else 0,
        dropped_attributes=fields.count(record.get("DroppedAttributes"), "`DroppedAttributes`"),
        events=[
            Event(
                fields.text(one.get("Name"), "an event's name"),
                _time(one.get("Time")),
                _attributes(one.get("Attributes")),
            )
            for one in fields.objects(record.get("Events"), "`Events`")
        ],
        links=[
            Link(*_ids(one.get("SpanContext")), _attributes(one.get("Attributes")))
            for one in fields.objects(record.get("Links"), "`Links`")
        ],
    )


def _log(record: Json) -> LogRecord:
    trace_id, span_id = _ids(record)
    return LogRecord(
        trace_id=trace_id,
        span_id=span_id,
        event_name=fields.text(record.get("EventName"), "`EventName`"),
        time=_time(record.get("Timestamp")) or _time(record.get("ObservedTimestamp")),
        body=_value(record["Body"], 0),
        attributes=_attributes(record.get("Attributes")),
        resource=_attributes(record.get("Resource")),
        scope=_scope(record.get("Scope")),
        severity=fields.count(record["Severity"], "`Severity`"),
    )


def _ids(context: Any) -> tuple[str, str]:
    context = fields.mapping(context, "a span context")
    return fields.trace_id(context.get("TraceID")), fields.span_id(context.get("SpanID"))


def _scope(scope: Any) -> str:
    return fields.text(fields.mapping(scope, "the scope").get("Name"), "the scope")


def _time(value: Any) -> int:
    """Reads a time. Go's zero time, which `WithoutTimestamps` writes, is none."""
    return 0 if value == "0001-01-01T00:00:00Z" else fields.instant(value, "a time")


def _attributes(pairs: Any, depth: int = 0) -> Attributes:
    return {
        fields.text(pair.get("Key"), "an attribute's key"): _value(pair.get("Value"), depth)
        for pair in fields.objects(pairs, "a list of attributes")
    }


def _value(typed: Any, depth: int) -> Any:
    if not isinstance(typed, dict) or depth > MAX_NESTING:
        return None
    kind, value = str(typed.get("Type")).upper(), typed.get("Value")
    if kind == "MAP":
        return _attributes(value, depth + 1)
    if kind == "SLICE":
        return [_value(item, depth + 1) for item in fields.objects(value, "a slice")]
    return value
