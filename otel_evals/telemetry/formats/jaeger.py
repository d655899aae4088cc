"""Reads Jaeger's own JSON: a download from its UI, a reply of `/api/traces`, or one trace out of either."""

import base64
import re
from typing import Any

from otel_evals.telemetry.formats import fields
from otel_evals.telemetry.formats.fields import Json
from otel_evals.telemetry.formats.tags import lift_special_tags
from otel_evals.telemetry.records import Attributes, Batch, Defect, Event, Link, Span

NAME = "Jaeger"
TYPICAL_KEYS = "traceID spanID operationName processID references"

_REPLY_KEYS = {"data", "total", "limit", "offset", "errors"}
# The only warning that tells of lost spans. The rest are about clock skew, or parents we see are missing.
_TRUNCATED = re.compile(r"trace has more than \d+ spans, showing first \d+ spans only")


def recognises(document: Json) -> bool:
    traces = document.get("data")
    if isinstance(traces, list) and traces:
        return any(map(_is_trace, traces))
    return _is_trace(document) or (not traces and document.keys() == _REPLY_KEYS)


def _is_trace(value: Any) -> bool:
    # The results of a Tempo search have a `traceID` too, but keep their spans in `spanSets`.
    return isinstance(value, dict) and "traceID" in value and "spans" in value


def read(documents: list[Json]) -> Batch:
    batch = Batch()
    for document in documents:
        for trace in [document] if _is_trace(document) else document["data"] or []:
            batch.extend(_trace(trace))
        errors = document.get("errors") or []
        batch.defects += map(_reported_error, errors if isinstance(errors, list) else [errors])
    return batch


def _reported_error(error: Any) -> Defect:
    details = error if isinstance(error, dict) else {"msg": error}
    trace_id = fields.readable_trace_id(details.get("traceID"))
    return Defect(trace_id, f"Jaeger reported an error: {details.get('msg')!s:.200}")


def truncation(trace_id: str, warnings: Any) -> list[Defect]:
    """Returns a defect if these warnings say that Jaeger cut the trace short."""
    found = _TRUNCATED.search(str(warnings)) if warnings else None
    return [Defect(trace_id, f"Jaeger's export is partial: {found[0]}")] if found else []


def _trace(trace: Any) -> Batch:
    if not _is_trace(trace):
        return Batch(defects=[Defect("", "an entry of Jaeger's `data` is not a trace")])
    trace_id = fields.readable_trace_id(trace["traceID"])
    try:
        processes = fields.mapping(trace.get("processes"), "`processes`")
        resources = {key: _resource(process) for key, process in processes.items()}
        if not isinstance(trace["spans"], list):
            raise ValueError("`spans` is not a list")
    except ValueError as error:
        return Batch(defects=[Defect(trace_id, f"a Jaeger trace could not be read: {error}")])
    batch = fields.collect(
        trace["spans"], lambda span: _span(span, trace_id, resources), lambda _: trace_id, "a Jaeger span"
    )
    for holder in (trace, *trace["spans"]):
        if isinstance(holder, dict):
            batch.defects += truncation(trace_id, holder.get("warnings"))
    return batch


def _span(span: Json, trace_id: str, resources: dict[str, Attributes]) -> Span:
    trace_id = fields.trace_id(span.get("traceID")) or trace_id
    parent_id, links = _references(span, trace_id)
    start = fields.scaled(span.get("startTime"), 1000, "`startTime`")
    duration = span.get("duration")
    tags = _tags(span.get("tags"))
    resource = resources.get(fields.text(span.get("processID"), "`processID`"))
    return lift_special_tags(
        Span(
            trace_id=trace_id,
            span_id=fields.span_id(span.get("spanID")),
            parent_id=parent_id or fields.span_id(span.get("parentSpanID")),
            name=fields.text(span.get("operationName"), "`operationName`"),
            start=start,
            end=start + fields.scaled(duration, 1000, "`duration`") if start and duration is not None else 0,
            attributes=tags,
            resource=_resource(span.get("process")) if resource is None else resource,
            kind=fields.kind(tags.pop("span.kind", "internal")),
            events=[_event(log) for log in fields.objects(span.get("logs"), "`logs`")],
            links=links,
        )
    )


def _references(span: Json, trace_id: str) -> tuple[str, list[Link]]:
    parent_id, links = "", []
    for reference in fields.objects(span.get("references"), "`references`"):
        trace = fields.trace_id(reference.get("traceID")) or trace_id
        target = fields.span_id(reference.get("spanID"))
        if not parent_id and trace == trace_id and reference.get("refType") == "CHILD_OF":
            parent_id = target
        elif target:
            links.append(Link(trace, target, {}))
    return parent_id, links


def _event(log: Json) -> Event:
    values = _tags(log.get("fields"))
    name = values.pop("event") if isinstance(values.get("event"), str) else ""
    return Event(name, fields.scaled(log.get("timestamp"), 1000, "an event's time"), values)


def _resource(value: Any) -> Attributes:
    process = fields.mapping(value, "a process")
    service = process.get("serviceName")
    return ({"service.name": service} if service else {}) | _tags(process.get("tags"))


def _tags(tags: Any) -> Attributes:
    return {fields.text(tag.get("key"), "a tag's key"): _value(tag) for tag in fields.objects(tags, "`tags`")}


def _value(tag: Json) -> Any:
    """Returns a tag's value. Integers past 2^53 come as text, as does all that Elasticsearch stored."""
    value = tag.get("value")
    if not isinstance(value, str):
        return value
    try:
        match tag.get("type"):
            case "int64":
                return int(value)
            case "float64":
                return float(value)
            case "bool":
                return value == "true"
            case "binary":
                return base64.b64decode(value, validate=True)
    except ValueError:
        pass  # Text that is not what its type says is still the best record of the value.
    return value
