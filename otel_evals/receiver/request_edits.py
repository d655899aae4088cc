"""Edits a request in its own encoding, and leaves the bytes of its records as they were sent."""

import json
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any

from google.protobuf import descriptor_pool, message_factory
from google.protobuf.descriptor_pb2 import FieldDescriptorProto, FileDescriptorProto
from msgspec.structs import replace
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.resource.v1.resource_pb2 import Resource

from otel_evals.receiver.request import Export
from otel_evals.telemetry import json_text
from otel_evals.telemetry.ids import canonical_id

# Traces and logs nest alike, so these fields of each level serve for both.
_FIELDS = {
    "Request": {"groups": 1},
    "Group": {"resources": 1, "scopes": 2},
    "Scope": {"records": 2},
    "traces": {"trace_ids": 1},
    "logs": {"trace_ids": 9},
}
_JSON_RECORDS = ("spans", "logRecords", "log_records")


def count_records(export: Export) -> int:
    """Returns how many spans or log records were sent, readable or not."""
    if export.encoding == "json":
        return sum(map(len, _json_record_lists(json_text.parse(export.body))))
    groups = (_parse("Group", group) for group in _parse("Request", export.body).groups)
    return sum(len(_parse("Scope", scope).records) for group in groups for scope in group.scopes)


def with_resource_attribute(export: Export, key: str, value: str) -> Export:
    """Returns the request with an attribute added to each resource. It overrides the sender's own."""
    if export.encoding == "json":
        request = json_text.parse(export.body)
        for group in _json_children(request):
            _mark_json_group(group, key, value)
        return replace(export, body=json.dumps(request).encode())
    mark = Resource(attributes=[KeyValue(key=key, value=AnyValue(string_value=value))]).SerializeToString()
    request = _parse("Request", export.body)
    for marked in _editing("Group", request.groups):
        marked.resources[:] = [b"".join([*marked.resources, mark])]
    return replace(export, body=request.SerializeToString())


def only_trace(export: Export, trace_id: str) -> Export:
    """Returns the request without the records of other traces."""
    if export.encoding == "json":
        request = json_text.parse(export.body)
        for records in _json_record_lists(request):
            records[:] = [record for record in records if _json_trace_id(record) == trace_id]
        return replace(export, body=json.dumps(request).encode())
    request, wanted = _parse("Request", export.body), [bytes.fromhex(trace_id)]
    for group in _editing("Group", request.groups):
        for scope in _editing("Scope", group.scopes):
            scope.records[:] = [r for r in scope.records if _parse(export.signal, r).trace_ids == wanted]
    return replace(export, body=request.SerializeToString())


def with_trace_ids(export: Export, new_ids: Mapping[str, str]) -> Export:
    """Returns the request with the records of some traces moved to new ids."""
    if export.encoding == "json":
        request = json_text.parse(export.body)
        for record in (record for records in _json_record_lists(request) for record in records):
            if new_id := new_ids.get(_json_trace_id(record)):
                record["traceId" if record.get("traceId") else "trace_id"] = new_id
        return replace(export, body=json.dumps(request).encode())
    request = _parse("Request", export.body)
    for group in _editing("Group", request.groups):
        for scope in _editing("Scope", group.scopes):
            for record in _editing(export.signal, scope.records):
                record.trace_ids[:] = [
                    bytes.fromhex(new_ids.get(one.hex(), one.hex())) for one in record.trace_ids
                ]
    return replace(export, body=request.SerializeToString())


@cache
def _message_class(level: str) -> Any:
    """Returns a class whose members stay bytes. OTLP's own refuse deep values and text cut mid-character."""
    file, pool = FileDescriptorProto(name=level), descriptor_pool.DescriptorPool()
    message = file.message_type.add(name=level)
    repeated, as_bytes = FieldDescriptorProto.LABEL_REPEATED, FieldDescriptorProto.TYPE_BYTES
    for name, number in _FIELDS[level].items():
        message.field.add(name=name, number=number, label=repeated, type=as_bytes)
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName(level))


def _parse(level: str, data: bytes) -> Any:
    return _message_class(level).FromString(data)


def _editing(level: str, members: Any) -> Iterator[Any]:
    """Yields each member parsed, and then writes it back."""
    for index, data in enumerate(members):
        member = _parse(level, data)
        yield member
        members[index] = member.SerializeToString()


def _json_children(message: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Yields the groups of a request or the scopes of a group, however their key is spelled."""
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
    """Adds the attribute. A resource of the wrong type is left alone, for the reader to report."""
    resource = group["resource"] = group.get("resource") or {}
    if not isinstance(resource, dict):
        return
    attributes = resource["attributes"] = resource.get("attributes") or []
    if isinstance(attributes, list):
        attributes.append({"key": key, "value": {"stringValue": value}})
    elif isinstance(attributes, dict):
        attributes[key] = value
