"""Requests that would take far more memory than their size, or that hide records from the decoders."""

import json

import pytest
from google.protobuf.wrappers_pb2 import BytesValue

from otel_evals import read_runs
from otel_evals.errors import TraceError
from otel_evals.telemetry.files import reader
from otel_evals.telemetry.formats import otlp_json, otlp_proto

from support.receiving import as_json, as_protobuf
from support.traces import request, spans

MANY = 600_000


def inside(numbers, data):
    """`data` as the content of nested protobuf fields with these numbers, the outermost first."""
    for number in reversed(numbers):
        data = bytes([number << 3 | 2]) + BytesValue(value=data).SerializeToString()[1:]
    return data


@pytest.mark.parametrize(
    ("signal", "numbers", "part"),
    [
        ("traces", [], b"\x0a\x00"),
        ("traces", [1], b"\x12\x00"),
        ("traces", [1, 1], b"\x0a\x00"),
        ("traces", [1, 2], b"\x12\x00"),
        ("traces", [1, 2], b"\x12\x02\x30\x01"),
        ("traces", [1, 2, 2], b"\x5a\x00"),
        ("traces", [1, 2, 2, 13], b"\x22\x00"),
        ("traces", [1, 2], b"\x28\x01"),
        ("logs", [1, 2], b"\x12\x00"),
        (None, [1, 2], b"\x12\x00"),
    ],
    ids=[
        "groups",
        "scopes",
        "resource",
        "spans",
        "tiny spans",
        "events",
        "link",
        "unknown",
        "logs",
        "in a file",
    ],
)
def test_a_flood_of_empty_protobuf_parts_is_refused(signal, numbers, part):
    with pytest.raises(TraceError, match="almost empty"):
        otlp_proto.decode(inside(numbers, part * MANY), signal)


@pytest.mark.parametrize(
    "shape",
    [
        b'{"resourceSpans":[%s]}',
        b'{"resourceSpans":[{"scopeSpans":[{"spans":[%s]}]}]}',
        b'{"resource_logs":[{"scope_logs":[{"log_records":[%s]}]}]}',
    ],
)
def test_a_flood_of_empty_json_parts_is_refused(shape):
    with pytest.raises(TraceError, match="almost empty"):
        otlp_json.decode(shape % b",".join([b"{}"] * MANY))


@pytest.mark.parametrize("result", ['{},\\",' * MANY, "\x12\x00" * MANY], ids=["braces", "tags"])
def test_text_that_only_looks_like_a_flood_is_read(result):
    sent = request(spans([{"tool": "read", "result": result}]))
    assert len(otlp_json.decode(as_json(sent)).spans) == len(otlp_proto.decode(as_protobuf(sent)).spans) == 4


@pytest.mark.parametrize(("key", "other"), [("attributes", "Attributes"), ("parentSpanId", "parentSpanID")])
def test_a_span_with_a_key_in_another_letter_case_is_a_defect(key, other):
    batch = otlp_json.decode(json.dumps(request(spans(["drop"]))).replace(f'"{key}"', f'"{other}"').encode())
    assert not batch.spans
    assert other in batch.defects[0].message


@pytest.mark.parametrize("empty", [b'{"resourceSpans":[]}\n', b"\0\0\0\2\n\0"], ids=["json", "protobuf"])
def test_empty_requests_count_towards_the_limit_of_records_without_telemetry(tmp_path, monkeypatch, empty):
    monkeypatch.setattr(reader, "MAX_IDLE_PIECES", 100)
    (tmp_path / "empty").write_bytes(empty * 200)
    with pytest.raises(TraceError, match="no telemetry in 100 lines"):
        read_runs(tmp_path / "empty")
