"""Writes spans as one OTLP JSON request, which is what a store holds whatever the backend's own format."""

import base64
import json
import math
from collections.abc import Iterable
from typing import Any

from otel_evals.telemetry.formats.fields import Json
from otel_evals.telemetry.limits import MAX_NESTING
from otel_evals.telemetry.records import Attributes, Span, decoded

_NOT_FINITE = {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}


def as_request(spans: Iterable[Span]) -> bytes:
    """Returns JSON on one line, which reads back as the same spans."""
    groups: dict[str, dict[str, list[Json]]] = {}
    for span in spans:
        resource = json.dumps({"attributes": _pairs(span.resource)})
        groups.setdefault(resource, {}).setdefault(span.scope, []).append(_span(span))
    resources = [
        {
            "resource": json.loads(resource),
            "scopeSpans": [{"scope": {"name": name}, "spans": members} for name, members in scopes.items()],
        }
        for resource, scopes in groups.items()
    ]
    text = json.dumps({"resourceSpans": resources}, ensure_ascii=False, separators=(",", ":"))
    return text.encode(errors="backslashreplace")  # Half of a character that an SDK cut stays an escape.


def _span(span: Span) -> Json:
    wire = {
        "traceId": span.trace_id,
        "spanId": span.span_id,
        "parentSpanId": span.parent_id,
        "flags": span.flags,
        "name": span.name,
        "kind": span.kind,
        "startTimeUnixNano": str(span.start),
        "endTimeUnixNano": str(span.end),
        "attributes": _pairs(span.attributes),
        "droppedAttributesCount": span.dropped_attributes,
        "events": [
            {"timeUnixNano": str(event.time), "name": event.name, "attributes": _pairs(event.attributes)}
            for event in span.events
        ],
        "status": {"code": span.status, "message": span.status_message},
        "links": [
            {"traceId": link.trace_id, "spanId": link.span_id, "attributes": _pairs(link.attributes)}
            for link in span.links
        ],
    }
    return {key: value for key, value in wire.items() if value}


def _pairs(attributes: Attributes, depth: int = 0) -> list[Json]:
    return [{"key": key, "value": _value(decoded(value), depth)} for key, value in attributes.items()]


def _value(value: Any, depth: int) -> Json:
    match value:
        case str():
            return {"stringValue": value}
        case bool():
            return {"boolValue": value}
        case int():
            return {"intValue": str(value)}
        case float():
            return {"doubleValue": value if math.isfinite(value) else _NOT_FINITE[str(value)]}
        case bytes():
            return {"bytesValue": base64.b64encode(value).decode()}
        # One level past the limit is written, so that readers too take the whole value as not recorded.
        case list() if depth <= MAX_NESTING:
            return {"arrayValue": {"values": [_value(member, depth + 1) for member in value]}}
        case dict() if depth <= MAX_NESTING:
            return {"kvlistValue": {"values": _pairs(value, depth + 1)}}
    return {}
