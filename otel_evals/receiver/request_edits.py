"""Small edits to a request in its own encoding, which leave the bytes of its records as they were sent."""

import json
from collections.abc import Iterator
from typing import Any

from google.protobuf.empty_pb2 import Empty
from google.protobuf.unknown_fields import UnknownFieldSet
from msgspec.structs import replace
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue

from otel_evals.receiver.request import Export
from otel_evals.telemetry import json_text
from otel_evals.telemetry.ids import canonical_id

# Traces and logs nest alike: a request's groups hold a resource and scopes, and scopes hold records.
_GROUP, _RESOURCE, _ATTRIBUTE, _SCOPE, _RECORD = 1, 1, 1, 2, 2
_TRACE_ID = {"traces": 1, "logs": 9}
_LENGTH_DELIMITED = 2
_JSON_RECORDS = ("spans", "logRecords", "log_records")


def count_records(export: Export) -> int:
    """How many spans or log records were sent, readable or not."""
    if export.encoding == "json":
        return sum(map(len, _json_record_lists(json_text.parse(export.body))))
    scopes = (scope for group in _members(export.body, _GROUP) for scope in _members(group, _SCOPE))
    return sum(len(_members(scope, _RECORD)) for scope in scopes)


def with_resource_attribute(export: Export, key: str, value: str) -> Export:
    if export.encoding == "json":
        request = json_text.parse(export.body)
        for group in _json_children(request):
            _mark_json_group(group, key, value)
        return replace(export, body=json.dumps(request).encode())
    mark = _field(_ATTRIBUTE, KeyValue(key=key, value=AnyValue(string_value=value)).SerializeToString())
    groups = [
        _with_members(group, _RESOURCE, [b"".join(_members(group, _RESOURCE)) + mark])
        for group in _members(export.body, _GROUP)
    ]
    return replace(export, body=_with_members(b"", _GROUP, groups))


def only_trace(export: Export, trace_id: str) -> Export:
    """The request without the records of other traces."""
    if export.encoding == "json":
        request = json_text.parse(export.body)
        for records in _json_record_lists(request):
            records[:] = [record for record in records if _json_trace_id(record) == trace_id]
        return replace(export, body=json.dumps(request).encode())
    number, wanted = _TRACE_ID[export.signal], [bytes.fromhex(trace_id)]

    def of_scope(scope: bytes) -> bytes:
        kept = [record for record in _members(scope, _RECORD) if _members(record, number) == wanted]
        return _with_members(scope, _RECORD, kept)

    groups = [
        _with_members(group, _SCOPE, [of_scope(scope) for scope in _members(group, _SCOPE)])
        for group in _members(export.body, _GROUP)
    ]
    return replace(export, body=_with_members(b"", _GROUP, groups))


def _fields(message: bytes) -> list[tuple[int, bytes]]:
    """Read without a schema: the generated classes refuse deep values and text cut mid-character."""
    fields: Any = UnknownFieldSet(Empty.FromString(message))
    return [(field.field_number, field.data) for field in fields if field.wire_type == _LENGTH_DELIMITED]


def _members(message: bytes, number: int) -> list[bytes]:
    return [data for found, data in _fields(message) if found == number]


def _with_members(message: bytes, number: int, members: list[bytes]) -> bytes:
    fields = [field for field in _fields(message) if field[0] != number] + [(number, m) for m in members]
    return b"".join(_field(*field) for field in sorted(fields, key=lambda field: field[0]))


def _field(number: int, data: bytes) -> bytes:
    return _varint(number << 3 | _LENGTH_DELIMITED) + _varint(len(data)) + data


def _varint(number: int) -> bytes:
    digits = bytearray()
    while number > 0x7F:
        digits.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes([*digits, number])


def _json_children(message: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """The groups of a request or the scopes of a group, however their key is spelled."""
    for key, members in message.items():
        if isinstance(members, list) and key not in _JSON_RECORDS:
            yield from (member for member in members if isinstance(member, dict))


def _json_record_lists(request: dict[str, Any]) -> list[list[Any]]:
    holders = (holder for group in _json_children(request) for holder in (group, *_json_children(group)))
    return [holder[key] for holder in holders for key in _JSON_RECORDS if isinstance(holder.get(key), list)]


def _json_trace_id(record: Any) -> str:
    written = record.get("traceId") or record.get("trace_id") if isinstance(record, dict) else None
    return canonical_id(written) if isinstance(written, str) else ""


def _mark_json_group(group: dict[str, Any], key: str, value: str) -> None:
    """A resource of the wrong type is left alone, for the reader to report."""
    resource = group["resource"] = group.get("resource") or {}
    if not isinstance(resource, dict):
        return
    attributes = resource["attributes"] = resource.get("attributes") or []
    if isinstance(attributes, list):
        attributes.append({"key": key, "value": {"stringValue": value}})
    elif isinstance(attributes, dict):
        attributes[key] = value
