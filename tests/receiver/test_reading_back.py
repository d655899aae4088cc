"""Whatever the store acknowledged is read back, whatever other format its bytes resemble."""

import codecs

import pytest

from otel_evals.receiver.request import Export
from otel_evals.receiver.store import Store
from otel_evals.telemetry.files.notes import Notes
from otel_evals.telemetry.files.reader import read_records
from otel_evals.telemetry.files.sources import find_sources

from support.traces import request, spans
from support.wire import as_json, as_protobuf

REQUEST = request(spans(["look"]))
JSON, PROTOBUF = as_json(REQUEST), as_protobuf(REQUEST)
BODIES = {
    "a byte-order mark": ("json", codecs.BOM_UTF8 + JSON),
    "much white space": ("json", b" \t" * 500 + b"{" + b" " * 500 + JSON[1:] + b"\t " * 500),
    "indentation": ("json", as_json(REQUEST, indent=2).replace(b"\n", b"\r\n")),
    "a message list's key first": (
        "json",
        as_json({"messages": [{"role": "user", "content": "hi"}]} | REQUEST),
    ),
    "a transcript's keys first": (
        "json",
        as_json({"parentUuid": None, "type": "user", "sessionId": "s"} | REQUEST),
    ),
    "Python's NaN": ("json", as_json({"x": float("nan")} | REQUEST)),
    "a brace first": ("protobuf", b"{|" + PROTOBUF),
    "zstd's magic first": ("protobuf", b"\x28\xb5\x2f" + PROTOBUF),
    "a skippable frame's magic": ("protobuf", b"\x50\x2a\x4d\x18\0\0\0" + PROTOBUF),
}


@pytest.mark.parametrize(("encoding", "body"), BODIES.values(), ids=BODIES)
def test_a_request_is_read_back_as_it_was_decoded(tmp_path, encoding, body):
    export = Export("traces", encoding, body)
    with Store(tmp_path) as store:
        store.append(export)
        store.append(export)
    found, notes = find_sources([str(tmp_path)], None), Notes()
    batches = [record.batch for source in found.sources for record in read_records(source, notes)]
    assert batches == [export.decode()] * 2
    assert batches[0].spans
    assert (found.losses, notes.describe()) == ([], ([], []))
