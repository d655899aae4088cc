"""OTLP requests in each encoding and framing."""

import base64
import copy
import json

from google.protobuf.json_format import ParseDict
from opentelemetry.proto.logs.v1.logs_pb2 import LogsData
from opentelemetry.proto.metrics.v1.metrics_pb2 import MetricsData
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

_MESSAGES = {"resourceSpans": TracesData, "resourceLogs": LogsData, "resourceMetrics": MetricsData}


def rewritten(document, change):
    """A copy in which `change(key, value)` gives each pair of each object anew."""
    if isinstance(document, list):
        return [rewritten(member, change) for member in document]
    if isinstance(document, dict):
        return dict(change(key, rewritten(value, change)) for key, value in document.items())
    return copy.copy(document)


def with_base64_ids(request):
    def change(key, value):
        return key, base64.b64encode(bytes.fromhex(value)).decode() if key.endswith("Id") else value

    return rewritten(request, change)


def as_json(request, **options):
    return json.dumps(request, **options).encode()


def as_protobuf(request):
    (signal,) = request
    return ParseDict(with_base64_ids(request), _MESSAGES[signal]()).SerializeToString()


def as_lines(requests):
    return b"".join(as_json(request) + b"\n" for request in requests)


def framed(records):
    return b"".join(len(record).to_bytes(4, "big") + record for record in records)
