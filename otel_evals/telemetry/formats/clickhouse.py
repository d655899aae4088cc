"""Reads rows of `otel_traces` and `otel_logs`, the tables of the Collector's ClickHouse exporter."""

from typing import Any

from otel_evals.telemetry.formats import fields
from otel_evals.telemetry.formats.fields import Json
from otel_evals.telemetry.records import Attributes, Batch, Event, Link, LogRecord, Span

NAME = "ClickHouse"
TYPICAL_KEYS = "TraceId SpanId SpanName SpanAttributes ServiceName"


def recognises(row: Json) -> bool:
    return "TraceId" in row and ("SpanAttributes" in row or "LogAttributes" in row)


def read(rows: list[Json]) -> Batch:
    return fields.collect(
        rows,
        lambda row: _log(row) if "LogAttributes" in row else _span(row),
        lambda row: fields.readable_trace_id(row.get("TraceId")),
        "a ClickHouse row",
    )


def _span(row: Json) -> Span:
    # A query that leaves one of these out would turn every span into a root, or a failure into a success.
    if missing := [column for column in ("ParentSpanId", "StatusCode") if column not in row]:
        raise ValueError(f"it has no column {missing[0]}")
    start = fields.instant(row.get("Timestamp"), "`Timestamp`")
    return Span(
        trace_id=fields.trace_id(row["TraceId"]),
        span_id=fields.span_id(row.get("SpanId")),
        parent_id=fields.span_id(row["ParentSpanId"]),
        name=fields.text(row.get("SpanName"), "`SpanName`"),
        start=start,
        end=start + fields.scaled(row["Duration"], 1, "`Duration`") if "Duration" in row else 0,
        attributes=_map(row["SpanAttributes"]),
        resource=_resource(row),
        scope=fields.text(row.get("ScopeName"), "`ScopeName`"),
        kind=fields.kind(row.get("SpanKind")),
        status=fields.status(row["StatusCode"]),
        status_message=fields.text(row.get("StatusMessage"), "`StatusMessage`"),
        events=[
            Event(fields.text(name, "an event's name"), fields.instant(time, "an event's time"), _map(values))
            for name, time, values in _nested(row, "Events", "Name", "Timestamp", "Attributes")
        ],
        links=[
            Link(fields.trace_id(trace), fields.span_id(span), _map(values))
            for trace, span, values in _nested(row, "Links", "TraceId", "SpanId", "Attributes")
        ],
    )


def _log(row: Json) -> LogRecord:
    return LogRecord(
        trace_id=fields.trace_id(row["TraceId"]),
        span_id=fields.span_id(row.get("SpanId")),
        event_name=fields.text(row.get("EventName"), "`EventName`"),
        time=fields.instant(row.get("Timestamp"), "`Timestamp`"),
        body=row.get("Body"),
        attributes=_map(row["LogAttributes"]),
        resource=_resource(row),
        scope=fields.text(row.get("ScopeName"), "`ScopeName`"),
        severity=fields.count(row.get("SeverityNumber"), "`SeverityNumber`"),
    )


def _map(value: Any) -> Attributes:
    """Reads a column of type Map, or of type JSON, which nests the parts of a dotted key."""
    flat: Attributes = {}
    waiting = list(fields.mapping(fields.from_json_text(value), "a map of attributes").items())[::-1]
    while waiting:
        key, inner = waiting.pop()
        if isinstance(inner, dict) and not key.endswith(fields.JSON_VALUES):
            waiting += [(f"{key}.{name}", one) for name, one in reversed(inner.items())]
        else:
            flat[key] = inner
    return flat


def _resource(row: Json) -> Attributes:
    service = {"service.name": row["ServiceName"]} if row.get("ServiceName") else {}
    return service | _map(row.get("ResourceAttributes"))


def _nested(row: Json, column: str, *names: str) -> list[tuple[Any, ...]]:
    """Returns the entries of a Nested column, which is a list of objects or one array for each field."""
    if column in row:
        return [tuple(map(entry.get, names)) for entry in fields.objects(row[column], f"`{column}`")]
    arrays = [fields.from_json_text(row.get(f"{column}.{name}")) for name in names]
    # Dumps made through pandas write an array of times as its repr.
    leading, *others = [array if isinstance(array, list) else [] for array in arrays]
    return [
        (value, *(array[index] if index < len(array) else None for array in others))
        for index, value in enumerate(leading)
    ]
