"""Reads Zipkin v2 spans. Every tag is text, and stays text."""

import hashlib
import re

from otel_evals.telemetry.formats import fields
from otel_evals.telemetry.formats.fields import Json
from otel_evals.telemetry.formats.tags import lift_special_tags
from otel_evals.telemetry.records import KIND_CLIENT, KIND_SERVER, Batch, Event, Span

NAME = "Zipkin"
TYPICAL_KEYS = "localEndpoint serviceName parentId annotations"

# An event with attributes: `"name":{…}` from Java, `name: {…}` from Go, `name|{…}|0` from the Collector.
_ANNOTATION = re.compile(r'"?([^"{|]+)"?(?:: ?|\|)(\{.*\})(?:\|\d+)?', re.DOTALL)


def recognises(record: Json) -> bool:
    return (
        "traceId" in record
        and "id" in record
        and ("localEndpoint" in record or isinstance(record.get("tags"), dict) or "duration" in record)
        and "binaryAnnotations" not in record  # Version 1, whose tags we would silently miss.
    )


def read(records: list[Json]) -> Batch:
    batch = fields.collect(
        _whole_spans(records),
        _span,
        lambda record: fields.readable_trace_id(record.get("traceId")),
        "a Zipkin span",
    )
    _separate_shared_ids(batch.spans)
    return batch


def _whole_spans(records: list[Json]) -> list[Json]:
    """Merges into each span the fragments, with no duration, in which a tracer reported late tags."""
    whole = [record for record in records if "duration" in record]
    places = {_identity(record): place for place, record in enumerate(whole)}
    for fragment in (record for record in records if "duration" not in record):
        place = places.get(_identity(fragment))
        try:
            if place is not None:
                whole[place] = _merged(whole[place], fragment)
                continue
        except ValueError:
            pass  # On its own, the malformed one of the two becomes a defect.
        whole.append(fragment)
    return whole


def _identity(record: Json) -> tuple[str, str, bool]:
    return str(record["traceId"]), str(record["id"]), bool(record.get("shared"))


def _merged(span: Json, fragment: Json) -> Json:
    tags = [fields.mapping(part.get("tags"), "`tags`") for part in (fragment, span)]
    events = [fields.objects(part.get("annotations"), "`annotations`") for part in (span, fragment)]
    return fragment | span | {"tags": tags[0] | tags[1], "annotations": events[0] + events[1]}


def _span(record: Json) -> Span:
    start = fields.scaled(record.get("timestamp"), 1000, "`timestamp`")
    duration = record.get("duration")
    endpoint = fields.mapping(record.get("localEndpoint"), "`localEndpoint`")
    service = fields.text(endpoint.get("serviceName"), "`serviceName`")
    peer = fields.mapping(record.get("remoteEndpoint"), "`remoteEndpoint`").get("serviceName")
    return lift_special_tags(
        Span(
            trace_id=fields.trace_id(record["traceId"]),
            span_id=fields.span_id(record["id"]),
            parent_id=fields.span_id(record.get("parentId")),
            name=fields.text(record.get("name"), "`name`"),
            start=start,
            end=start + fields.scaled(duration, 1000, "`duration`") if start and duration is not None else 0,
            attributes=({"peer.service": peer} if peer else {})
            | fields.mapping(record.get("tags"), "`tags`"),
            resource={"service.name": service} if service else {},
            kind=fields.kind(record.get("kind") or ("SERVER" if record.get("shared") else "INTERNAL")),
            events=[_event(note) for note in fields.objects(record.get("annotations"), "`annotations`")],
        )
    )


def _event(annotation: Json) -> Event:
    time = fields.scaled(annotation.get("timestamp"), 1000, "an annotation's time")
    value = fields.text(annotation.get("value"), "an annotation")
    if match := _ANNOTATION.fullmatch(value):
        name, values = match[1], fields.from_json_text(match[2])
    elif isinstance(named := fields.from_json_text(value), dict) and len(named) == 1:
        ((name, values),) = named.items()  # Python writes `{"name": {…}}`.
    else:
        name, values = value, None
    return Event(name, time, values) if isinstance(values, dict) else Event(value, time, {})


def _separate_shared_ids(spans: list[Span]) -> None:
    """Makes a server span that reuses its client's id a child of it, with an id of its own."""
    clients = {(span.trace_id, span.span_id) for span in spans if span.kind == KIND_CLIENT}
    halves = [span for span in spans if span.kind == KIND_SERVER and (span.trace_id, span.span_id) in clients]
    new_ids = {}
    for half in halves:
        key = (half.trace_id, half.span_id, half.resource.get("service.name"))
        new_ids[key] = hashlib.blake2b(ascii(key).encode(), digest_size=8).hexdigest()
    if not new_ids:
        return
    for span in spans:
        key = (span.trace_id, span.parent_id, span.resource.get("service.name"))
        span.parent_id = new_ids.get(key, span.parent_id)
    for half in halves:
        half.parent_id = half.span_id
        half.span_id = new_ids[half.trace_id, half.span_id, half.resource.get("service.name")]
