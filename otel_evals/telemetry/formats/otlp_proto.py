"""Decodes one OTLP protobuf export request, of traces or logs."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from itertools import islice
from typing import Any, Literal

from google.protobuf import descriptor_pool, message_factory
from google.protobuf.descriptor_pb2 import DescriptorProto, FileDescriptorProto
from google.protobuf.empty_pb2 import Empty
from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet
from opentelemetry.proto.common.v1 import common_pb2
from opentelemetry.proto.logs.v1 import logs_pb2
from opentelemetry.proto.resource.v1 import resource_pb2
from opentelemetry.proto.trace.v1 import trace_pb2

from otel_evals.errors import TraceError
from otel_evals.telemetry.defects import attribute_defects
from otel_evals.telemetry.formats.otlp_values import NestedValue
from otel_evals.telemetry.limits import MAX_NESTING, UNCOUNTED_BYTES, refuse_too_many_parts
from otel_evals.telemetry.records import Attributes, Batch, Defect, Deferred, Event, Link, LogRecord, Span

Signal = Literal["traces", "logs"]

_REQUESTS = {"traces": "trace.v1.TracesData", "logs": "logs.v1.LogsData"}
_NO_SPAN_ID = "a span could not be read: it has no span id"
_SMALLEST_PART = 2
_RECORDS_TO_TELL_SIGNAL = 1000
_VARINT, _FIXED64, _BYTES, _FIXED32 = 0, 1, 2, 5
_LONGEST_NAME = 64
_SMALLEST_SPAN = 28  # Its two ids.
_ONLY_IN_SPANS = {(4, _BYTES), (6, _VARINT), (7, _FIXED64), (8, _FIXED64), (15, _BYTES), (16, _FIXED32)}
_ONLY_IN_LOGS = {(1, _FIXED64), (2, _VARINT), (6, _BYTES), (8, _FIXED32), (11, _FIXED64)}
_METRIC_DATA = {(number, _BYTES) for number in (5, 7, 9, 10, 11)}


def _defer_nested_values(message: DescriptorProto) -> None:
    """Leaves lists and maps as bytes until they are asked for.

    That also lifts protobuf's depth limit, which a tool's JSON Schema in an attribute can reach.
    """
    for field in message.field:
        if field.name in ("array_value", "kvlist_value"):
            field.type = field.TYPE_BYTES
            field.ClearField("type_name")


def _read_text_as_bytes(message: DescriptorProto) -> None:
    _defer_nested_values(message)
    for field in message.field:
        if field.type == field.TYPE_STRING:
            field.type = field.TYPE_BYTES


def _merge_parts(message: DescriptorProto) -> None:
    """Makes every list of parts a single part, into which protobuf merges them, and all else unknown."""
    del message.oneof_decl[:]
    for field in list(message.field):
        if field.type == field.TYPE_MESSAGE and message.name not in ("KeyValue", "AnyValue"):
            field.label = field.LABEL_OPTIONAL
        else:
            message.field.remove(field)


@cache
def _message_class(name: str, alter: Callable[[DescriptorProto], None]) -> Any:
    """Returns one of OTLP's message classes, from a schema in which `alter` has changed every message."""
    pool = descriptor_pool.DescriptorPool()
    for module in (common_pb2, resource_pb2, trace_pb2, logs_pb2):
        file = FileDescriptorProto.FromString(module.DESCRIPTOR.serialized_pb)
        for message in file.message_type:
            for part in (message, *message.nested_type):
                alter(part)
        pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName(f"opentelemetry.proto.{name}"))


def _check_parts(signal: Signal, data: bytes) -> None:
    """Counts the parts without building them: merging them saves a tag and a length for each.

    Whatever else stands outside the records, resources and scopes counts as parts too.
    """
    if len(data) > UNCOUNTED_BYTES:
        merged = _message_class(_REQUESTS[signal], _merge_parts).FromString(data)
        group = _field(merged, 1)
        scoped = _field(group, 2)
        content = sum(part.ByteSize() for part in (group.resource, scoped.scope, _field(scoped, 2)))
        refuse_too_many_parts((len(data) - content) // _SMALLEST_PART, len(data))


def _field(message: Any, number: int) -> Any:
    return getattr(message, message.DESCRIPTOR.fields_by_number[number].name)


def _signal_within_limits(data: bytes, signal: Signal | None) -> Signal | None:
    """Returns the signal once the parts are counted, which must also come before it is told from them."""
    counted = None
    if signal is None:
        with suppress(DecodeError):
            _check_parts("traces", data)
            counted = "traces"
        signal = _signal_of(data)
    if signal and signal != counted:
        _check_parts(signal, data)
    return signal


def _parse(name: str, data: bytes, defects: list[Defect] | None = None) -> Any:
    strict = _message_class(name, _defer_nested_values)
    try:
        return strict.FromString(data)
    except (DecodeError, UnicodeDecodeError):
        # Go programs send a string cut in the middle of a character, which protobuf refuses.
        message = _message_class(name, _read_text_as_bytes).FromString(data)
        mended = _mend_text(message, strict.DESCRIPTOR)
        if defects is not None and any(map(_is_garbled_name, mended)):
            defects.append(Defect("", "a name or a short value is not UTF-8, and could not be read"))
        return strict.FromString(message.SerializeToString())


def _is_garbled_name(text: str) -> bool:
    """Returns whether a short text holds bytes that are not UTF-8.

    A rule would miss such a name. Long text may be a tool's binary output, and a cut is at the end.
    """
    return len(text) <= _LONGEST_NAME and "\ufffd" in text.rstrip(".…\ufffd")


def _mend_text(root: Any, descriptor: Any) -> list[str]:
    """Replaces bytes that are not UTF-8, and returns the texts that had any."""
    waiting, mended = [(root, descriptor)], []
    while waiting:
        message, descriptor = waiting.pop()
        for field, value in message.ListFields():
            declared = descriptor.fields_by_number[field.number]
            if declared.message_type:
                members = [value] if hasattr(value, "ListFields") else value
                waiting += [(member, declared.message_type) for member in members]
            elif declared.type == declared.TYPE_STRING and isinstance(value, bytes):
                text = value.decode(errors="replace")
                if text.encode() != value:
                    setattr(message, field.name, text.encode())
                    mended.append(text)
    return mended


class DeferredProto(NestedValue):
    """A list or a map that is still protobuf."""

    __slots__ = ()

    def decode(self) -> Any:
        try:
            return self._unfold(0)
        except (DecodeError, RecursionError):
            return None

    def items_after(self, earlier: Deferred) -> list[Any] | None:
        if type(earlier) is not DeferredProto or not self.kind == earlier.kind == "array_value":
            return None
        if not self.data.startswith(earlier.data):
            return None
        return DeferredProto(self.kind, self.data[len(earlier.data) :]).decode() or None

    def _unfold(self, depth: int) -> Any:
        if depth >= MAX_NESTING:
            raise RecursionError

        def unfold(wire: Any) -> Any:
            value = _value(wire)
            return value._unfold(depth + 1) if isinstance(value, DeferredProto) else value

        if self.kind == "array_value":
            return [unfold(member) for member in _parse("common.v1.ArrayValue", self.data).values]
        return {pair.key: unfold(pair.value) for pair in _parse("common.v1.KeyValueList", self.data).values}


def decode(data: bytes, signal: Signal | None = None) -> Batch:
    """Decodes one request. Without `signal` the content tells which it is, and metrics give nothing."""
    batch = Batch()
    try:
        signal = _signal_within_limits(data, signal)
        # Much that is not protobuf at all parses as a message of unknown fields.
        if data and not data.startswith(b"\n") and next(_children(data, 1), None) is None:
            raise DecodeError
        if signal == "traces":
            for group in _parse_request(signal, data, batch).resource_spans:
                _add_group(group, group.scope_spans, _add_spans, batch)
        elif signal == "logs":
            for group in _parse_request(signal, data, batch).resource_logs:
                _add_group(group, group.scope_logs, _add_logs, batch)
    except DecodeError:
        raise TraceError("not a valid OTLP protobuf message") from None
    return attribute_defects(batch)


def _parse_request(signal: Signal, data: bytes, batch: Batch) -> Any:
    request = _parse(_REQUESTS[signal], data, batch.defects)
    _note_misplaced_records([request], batch)
    return request


def _add_group(group: Any, scopes: Any, add: Callable[[Any, Attributes, Batch], None], batch: Batch) -> None:
    _note_misplaced_records([group, *scopes], batch)
    resource = _attributes(group.resource.attributes)
    for scoped in scopes:
        add(scoped, resource, batch)


def _note_misplaced_records(messages: list[Any], batch: Batch) -> None:
    """Adds a defect for each unknown field that may hold records, as under a damaged or retired tag."""
    field_sets: Iterator[Any] = map(UnknownFieldSet, messages)
    for unknown in (field for fields in field_sets for field in fields):
        if unknown.wire_type == _BYTES and len(unknown.data) >= _SMALLEST_SPAN:
            number = unknown.field_number
            batch.defects.append(Defect("", f"the unknown field {number} may hold spans, and was not read"))


def _fields(data: bytes) -> Any:
    return UnknownFieldSet(Empty.FromString(data))


def _children(data: bytes, number: int) -> Iterator[bytes]:
    return (f.data for f in _fields(data) if f.field_number == number and f.wire_type == _BYTES)


def _signal_of(data: bytes) -> Signal | None:
    """Tells the signal by its records' wire types, since the three nest alike and parse as one another."""
    guess: Signal = "traces"
    records = (r for group in _children(data, 1) for s in _children(group, 2) for r in _children(s, 2))
    for record in islice(records, _RECORDS_TO_TELL_SIGNAL):
        fields = {(field.field_number, field.wire_type): field.data for field in _fields(record)}
        id_sizes = [len(fields.get((number, _BYTES), b"")) for number in (1, 2)]
        if fields.keys() & _ONLY_IN_SPANS or id_sizes == [16, 8]:
            return "traces"
        if fields.keys() & _ONLY_IN_LOGS:
            return "logs"
        if id_sizes[0] and fields.keys() & _METRIC_DATA:
            return None
        if fields and not any(id_sizes):
            guess = "logs"
    return guess


def _id(raw: bytes) -> str:
    return raw.hex() if raw.lstrip(b"\0") else ""


def _add_spans(scoped: Any, resource: Attributes, batch: Batch) -> None:
    scope = scoped.scope.name
    for span in scoped.spans:
        trace_id, span_id = _id(span.trace_id), _id(span.span_id)
        if not (trace_id and span_id):
            no_trace = f"span {span_id[:32]} could not be read: it has no trace id"
            batch.defects.append(Defect(trace_id, no_trace if span_id else _NO_SPAN_ID))
            continue
        status = span.status
        batch.spans.append(
            Span(
                trace_id,
                span_id,
                _id(span.parent_span_id),
                span.name,
                span.start_time_unix_nano,
                span.end_time_unix_nano,
                _attributes(span.attributes),
                resource,
                scope,
                span.kind,
                status.code,
                status.message,
                span.flags,
                span.dropped_attributes_count,
                _events(span) if span.events else (),
                _links(span) if span.links else (),
            )
        )


def _events(span: Any) -> list[Event]:
    return [Event(event.name, event.time_unix_nano, _attributes(event.attributes)) for event in span.events]


def _links(span: Any) -> list[Link]:
    return [Link(_id(link.trace_id), _id(link.span_id), _attributes(link.attributes)) for link in span.links]


def _add_logs(scoped: Any, resource: Attributes, batch: Batch) -> None:
    batch.logs += [_log(log, resource, scoped.scope.name) for log in scoped.log_records]


def _log(log: Any, resource: Attributes, scope: str) -> LogRecord:
    return LogRecord(
        _id(log.trace_id),
        _id(log.span_id),
        log.event_name,
        log.time_unix_nano or log.observed_time_unix_nano,
        _value(log.body),
        _attributes(log.attributes),
        resource,
        scope,
        log.severity_number,
    )


def _attributes(pairs: Any) -> Attributes:
    attributes = {}
    for pair in pairs[:]:  # A slice is walked faster than protobuf's own container.
        value = pair.value
        attributes[pair.key] = value.string_value or value.int_value or _value(value)
    return attributes


def _value(value: Any) -> Any:
    kind = value.WhichOneof("value")
    if kind in ("array_value", "kvlist_value"):
        return DeferredProto(kind, getattr(value, kind))
    return getattr(value, kind) if kind else None
