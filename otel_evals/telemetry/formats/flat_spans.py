"""Reads SDK spans that were written out field by field, with their attributes as a plain object.

No standard names the fields, so this reads the spellings of Python's `to_json`, strands-evals, any-agent,
MLflow and the Node SDK, and the mixtures that people's own exporters write.
"""

from typing import Any

from otel_evals.telemetry.formats import fields
from otel_evals.telemetry.formats.fields import Json, first
from otel_evals.telemetry.records import (
    FLAGS_OF_A_REMOTE_PARENT,
    KIND_CONSUMER,
    STATUS_ERROR,
    Attributes,
    Batch,
    Event,
    Link,
    Span,
)

NAME = "flat span dumps"
TYPICAL_KEYS = "trace_id span_id parent_span_id start_time attributes"

_CONTEXT = ("context", "span_context", "spanContext", "_spanContext")
_PARENT = (
    *("parent_span_id", "parent_id", "parentSpanId", "parentId"),
    *("parent", "parent_span_context", "parentSpanContext"),
)
_OTLP_START = ("start_time_unix_nano", "startTimeUnixNano")
_START = ("start_time", "startTime", "start_time_ns", "start_ns", "start", *_OTLP_START)
_END = ("end_time", "endTime", "end_time_ns", "end_ns", "end", "end_time_unix_nano", "endTimeUnixNano")
_SCOPE = ("scope", "instrumentation_scope", "instrumentationScope", "instrumentationLibrary")
_DROPPED = (
    "dropped_attributes",
    "dropped_attributes_count",
    "droppedAttributesCount",
    "_droppedAttributesCount",
)
_RESOURCE = ("resource", "resource_attributes", "resourceAttributes")
_OBJECTS = frozenset((*_CONTEXT, *_PARENT, *_SCOPE, *_RESOURCE, "status"))
_CONTENT = ("input", "inputs", "output", "outputs", "tags", "meta", "metadata", "error")


def recognises(record: Json) -> bool:
    """Claims even a damaged span, which must become a defect rather than pass for other output.

    A program's own JSON log lines carry ids and a name too, but neither a start nor a parent.
    """
    ids = sum(value is not None for value in ids_of(record))
    structure = sum(not record.keys().isdisjoint(keys) for keys in (_START, _PARENT))
    return ids > 0 and structure > 0 and ids + structure + ("name" in record) + ("attributes" in record) >= 4


def read(records: list[Json]) -> Batch:
    return fields.collect(records, span, trace_of, "a span")


def ids_of(record: Json) -> tuple[Any, Any]:
    context = first(record, *_CONTEXT)
    holder = record | context if isinstance(context, dict) else record
    return first(holder, "trace_id", "traceId"), first(holder, "span_id", "spanId")


def trace_of(record: Json) -> str:
    return fields.readable_trace_id(ids_of(record)[0])


def span(record: Json) -> Span:
    if "attributes" not in record:
        _refuse_unread_content(record)
    trace_id, span_id = ids_of(record)
    parent = first(record, *_PARENT)
    status, status_message = _status(record)
    events = fields.objects(first(record, "events", "span_events"), "`events`")
    links = map(_link, fields.objects(record.get("links"), "`links`"))
    return Span(
        trace_id=fields.trace_id(trace_id),
        span_id=fields.span_id(span_id),
        parent_id=fields.span_id(ids_of(parent)[1] if isinstance(parent, dict) else _unless_none(parent)),
        name=fields.text(record.get("name"), "`name`"),
        start=fields.instant(first(record, *_START), "the start"),
        end=fields.instant(first(record, *_END), "the end"),
        attributes=fields.attributes(record.get("attributes")),
        resource=resource_of(record),
        scope=scope_of(record),
        kind=_kind(record),
        status=status,
        status_message=status_message,
        flags=_flags(parent),
        dropped_attributes=fields.count(first(record, *_DROPPED), "the count of dropped attributes"),
        events=[_event(event) for event in events],
        links=[link for link in links if link.span_id],
    )


def _refuse_unread_content(record: Json) -> None:
    """Refuses a span whose content lies elsewhere, as Datadog's does. Its name alone could mislead."""
    for key, value in record.items():
        is_content = (isinstance(value, dict) and key not in _OBJECTS) or key in _CONTENT or "." in key
        if is_content and value:
            raise ValueError(f"it has no `attributes`, and its `{key:.40}` is in no known format")


def _unless_none(parent: Any) -> Any:
    """Drops the text `None`, which an exporter that calls `str` on every id gives a root as its parent."""
    return None if parent in ("None", "null") else parent


def _flags(parent: Any) -> int:
    is_remote = isinstance(parent, dict) and first(parent, "is_remote", "isRemote") is True
    return FLAGS_OF_A_REMOTE_PARENT if is_remote else 0


def resource_of(record: Json) -> Attributes:
    resource = first(record, *_RESOURCE)
    if isinstance(resource, str):
        return {}  # Old Python SDKs print its repr; Node writers put "[Circular]" for a repeat.
    resource = fields.mapping(resource, "`resource`")
    if isinstance(pairs := resource.get("_rawAttributes"), list):  # Node SDK 2, where the first value wins.
        return {
            str(p[0]): p[1]
            for p in reversed(pairs)
            if isinstance(p, list) and len(p) == 2 and p[1] is not None
        }
    return fields.attributes(resource.get("attributes", resource.get("_attributes", resource)))


def scope_of(record: Json) -> str:
    scope = first(record, *_SCOPE)
    return fields.text(scope.get("name") if isinstance(scope, dict) else scope, "the scope")


def _kind(record: Json) -> int:
    kind = record.get("kind")
    if type(kind) is not int:
        return fields.kind(kind)
    if first(record, *_OTLP_START) is None:
        kind += 1  # The SDKs count from INTERNAL = 0, the protocol from 1.
    return kind if 0 <= kind <= KIND_CONSUMER else 0


def _status(record: Json) -> tuple[int, str]:
    status = record.get("status")
    if isinstance(status, dict):
        code, message = (
            first(status, "status_code", "code", "statusCode"),
            first(status, "description", "message"),
        )
    else:
        code = first(record, "status_code", "statusCode", "status")
        message = first(record, "status_message", "status_description", "statusMessage")
    if code is None and record.get("error"):
        code = STATUS_ERROR
    return fields.status(code), fields.text(message, "the status description")


def _event(event: Json) -> Event:
    return Event(
        fields.text(first(event, "name", "event_name"), "an event's name"),
        fields.instant(
            first(event, "timestamp", "time", "time_unix_nano", "timeUnixNano"), "an event's time"
        ),
        fields.attributes(event.get("attributes")),
    )


def _link(link: Json) -> Link:
    trace_id, span_id = ids_of(link)
    return Link(fields.trace_id(trace_id), fields.span_id(span_id), fields.attributes(link.get("attributes")))
