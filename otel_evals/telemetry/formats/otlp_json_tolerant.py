"""Reads parsed OTLP JSON in any spelling. A span that cannot be read becomes a Defect; the others survive."""

import re
from collections.abc import Callable, Iterator
from functools import cache, lru_cache
from typing import Any

from otel_evals.errors import TraceError
from otel_evals.telemetry.defects import attribute_defects
from otel_evals.telemetry.formats.otlp_values import read_attributes, read_value
from otel_evals.telemetry.ids import canonical_id
from otel_evals.telemetry.records import Attributes, Batch, Defect, Event, Link, LogRecord, Span

_GROUPS = ("resourceSpans", "resourceLogs", "resourceMetrics", "resourceProfiles")

_RECORD_KEYS = {
    name.lower(): name
    for name in ("traceId", "spanId", "parentSpanId", "name", "attributes", "events", "status", "body")
}

_KINDS = {"UNSPECIFIED": 0, "INTERNAL": 1, "SERVER": 2, "CLIENT": 3, "PRODUCER": 4, "CONSUMER": 5}
_STATUSES = {"UNSET": 0, "OK": 1, "ERROR": 2}
_SEVERITIES = {"UNSPECIFIED": 0} | {
    level + suffix: 4 * rank + step
    for rank, level in enumerate(("TRACE", "DEBUG", "INFO", "WARN", "ERROR", "FATAL"))
    for step, suffix in enumerate(("", "2", "3", "4"), 1)
}


class UnknownKeysError(TraceError):
    """An object with no key of OTLP's. To a receiver, which must ignore unknown keys, it is just empty."""


@cache
def _snake_case(name: str) -> str:
    return re.sub("[A-Z]", r"_\g<0>", name).lower()


@lru_cache(maxsize=256)
def _is_in_other_case(key: str) -> bool:
    name = _RECORD_KEYS.get(key.lower().replace("_", ""))
    return name is not None and key not in (name, _snake_case(name))


class _Message:
    """A JSON object read as a protobuf message. A field of the wrong type raises ValueError."""

    def __init__(self, wire: Any) -> None:
        if not isinstance(wire, dict):
            raise ValueError(f"found {_sort_of(wire)} where an object belongs")
        self.wire = wire

    def get(self, *names: str) -> Any:
        for name in names:
            for spelling in (name, _snake_case(name)):
                if (value := self.wire.get(spelling)) is not None:
                    return value
        return None

    def _typed(self, kind: type, *names: str) -> Any:
        value = self.get(*names)
        if value is None:
            return kind()
        if not isinstance(value, kind):
            raise ValueError(f"{names[0]} is {_sort_of(value)}")
        return value

    def refuse_other_case(self) -> None:
        """Raises ValueError for a key such as `Attributes`. Ignoring it would change what a record means."""
        for key in filter(_is_in_other_case, self.wire):
            raise ValueError(f"the key {key!r} is in the wrong letter case")

    def child(self, *names: str) -> "_Message":
        return _Message(self._typed(dict, *names))

    def members(self, *names: str) -> list[Any]:
        return self._typed(list, *names)  # type: ignore[no-any-return]

    def text(self, name: str) -> str:
        return self._typed(str, name)  # type: ignore[no-any-return]

    def id(self, name: str) -> str:
        return canonical_id(self.text(name))

    def attributes(self) -> Attributes:
        return read_attributes(self.get("attributes") or [])

    def number(self, name: str) -> int:
        value = self.get(name) or 0
        try:
            # Grafana's downloads hold times as rounded doubles.
            number = int(value if isinstance(value, int) or str(value).isdecimal() else float(value))
        except (ValueError, TypeError, OverflowError):
            raise ValueError(f"{name} is not a number") from None
        if not 0 <= number < 1 << 64:
            raise ValueError(f"{name} is out of range")
        return number

    def choice(self, name: str, numbers: dict[str, int]) -> int:
        value = self.get(name)
        word = re.split("[_.]", value)[-1].upper() if isinstance(value, str) else ""
        return numbers[word] if word in numbers else self.number(name)


def _sort_of(value: Any) -> str:
    sorts = {dict: "an object", list: "a list", str: "text", bool: "a boolean", type(None): "null"}
    return sorts.get(type(value), "a number")


def is_request(document: Any) -> bool:
    return isinstance(document, dict) and any(
        name in document or _snake_case(name) in document for name in _GROUPS
    )


def read(document: Any) -> Batch:
    """Reads one parsed request. Raises TraceError if it is none."""
    if document != {} and not is_request(document):
        problem = UnknownKeysError if isinstance(document, dict) else TraceError
        raise problem("not an OTLP request: it has neither resourceSpans nor resourceLogs")
    request, batch = _Message(document), Batch()
    try:
        span_groups, log_groups = request.members("resourceSpans"), request.members("resourceLogs")
    except ValueError as error:
        raise TraceError(f"not an OTLP request: {error}") from None
    for wire, resource, scope in _records(span_groups, "Spans", "spans", batch):
        try:
            batch.spans.append(_span(_Message(wire), resource, scope))
        except ValueError as error:
            batch.defects.append(_defect("span", wire, error))
    for wire, resource, scope in _records(log_groups, "Logs", "logRecords", batch):
        try:
            batch.logs.append(_log(_Message(wire), resource, scope))
        except ValueError as error:
            batch.defects.append(_defect("log record", wire, error))
    return attribute_defects(batch)


def _records(
    groups: list[Any], signal: str, field: str, batch: Batch
) -> Iterator[tuple[Any, Attributes, str]]:
    def each(members: list[Any], unpack: Callable[[_Message], Any]) -> Iterator[Any]:
        for member in members:
            try:
                yield unpack(_Message(member))
                _refuse_misplaced_records(member, signal, field)
            except ValueError as error:
                batch.defects.append(Defect("", f"a group of {signal.lower()} could not be read: {error}"))

    def unpack_resource(group: _Message) -> tuple[Attributes, list[Any]]:
        scopes = group.members(f"scope{signal}", f"instrumentationLibrary{signal}")
        if not scopes and group.get(field):  # Hand-written files leave the scope level out.
            scopes = [group.wire]
        return group.child("resource").attributes(), scopes

    def unpack_scope(group: _Message) -> tuple[str, list[Any]]:
        return group.child("scope", "instrumentationLibrary").text("name"), group.members(field)

    for resource, scopes in each(groups, unpack_resource):
        for scope, records in each(scopes, unpack_scope):
            for record in records:
                yield record, resource, scope


def _refuse_misplaced_records(wire: dict[str, Any], signal: str, field: str) -> None:
    """Refuses records under a misspelt key, which OTLP would have us ignore."""
    names = (f"scope{signal}", f"instrumentationLibrary{signal}", field, "attributes")
    known = {*names, *map(_snake_case, names)}
    for key, value in wire.items():
        if key not in known and isinstance(value, list) and any(map(_holds_records, value)):
            raise ValueError(f"it has a list of them under a key other than {names[0]} and {field}")


def _holds_records(wire: Any) -> bool:
    keys = {key.lower().replace("_", "") for key in wire} if isinstance(wire, dict) else set()
    return not keys.isdisjoint(("spans", "logrecords", "traceid", "spanid", "body"))


def _defect(noun: str, wire: Any, error: ValueError) -> Defect:
    fields = _Message(wire if isinstance(wire, dict) else {})
    trace_id, span_id = (
        canonical_id(value) if isinstance(value, str) else ""
        for value in (fields.get("traceId"), fields.get("spanId"))
    )
    subject = f"span {span_id[:32]}" if span_id and noun == "span" else f"a {noun}"
    return Defect(trace_id, f"{subject} could not be read: {error}")


def _span(span: _Message, resource: Attributes, scope: str) -> Span:
    span.refuse_other_case()
    trace_id, span_id = span.id("traceId"), span.id("spanId")
    if not (trace_id and span_id):
        raise ValueError(f"it has no {'span' if trace_id else 'trace'} id")
    status = span.child("status")
    events = [
        Event(event.text("name"), event.number("timeUnixNano"), event.attributes())
        for event in map(_Message, span.members("events"))
    ]
    links = [
        Link(link.id("traceId"), link.id("spanId"), link.attributes())
        for link in map(_Message, span.members("links"))
    ]
    return Span(
        trace_id=trace_id,
        span_id=span_id,
        parent_id=span.id("parentSpanId"),
        name=span.text("name"),
        start=span.number("startTimeUnixNano"),
        end=span.number("endTimeUnixNano"),
        attributes=span.attributes(),
        resource=resource,
        scope=scope,
        kind=span.choice("kind", _KINDS),
        status=status.choice("code", _STATUSES),
        status_message=status.text("message"),
        flags=span.number("flags"),
        dropped_attributes=span.number("droppedAttributesCount"),
        events=events or (),
        links=links or (),
    )


def _log(log: _Message, resource: Attributes, scope: str) -> LogRecord:
    log.refuse_other_case()
    return LogRecord(
        trace_id=log.id("traceId"),
        span_id=log.id("spanId"),
        event_name=log.text("eventName"),
        time=log.number("timeUnixNano") or log.number("observedTimeUnixNano"),
        body=read_value(log.get("body")),
        attributes=log.attributes(),
        resource=resource,
        scope=scope,
        severity=log.choice("severityNumber", _SEVERITIES),
    )
