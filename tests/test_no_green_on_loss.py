"""No cut, flipped byte or refused request that the input betrays turns a failing round green.

Whether the input betrays the damage is decided here by other parsers than the product's.
"""

import gzip
import itertools
import json
import random
from unittest import mock

import pytest
import zstandard
from google.protobuf.message import DecodeError
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

import otel_evals
from otel_evals.cases import parse_cases
from otel_evals.receiver.request import Export
from otel_evals.receiver.store import Store

from support import exports, traces
from support.receiving import JSON, PROTOBUF, post, receiver
from support.traces import request, spans, write_traces
from support.wire import as_json, as_protobuf

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

CASES = parse_cases({"case": "safe", "match": "all", "trajectory": [{"never_calls": "drop"}]})
with mock.patch.object(traces, "_ids", itertools.count(900_000)):  # The same bytes in any order of tests.
    GOOD, BAD = spans(["look"]), spans(["look", "drop"])
TRIALS = 25


def verdict(folder):
    return otel_evals.check(CASES, folder).verdict


def parse_json_values(data):
    text, at = data.decode("utf-8-sig").rstrip(), 0
    while at < len(text):
        value, at = json.JSONDecoder().raw_decode(text, len(text) - len(text[at:].lstrip()))
        if not isinstance(value, dict | list):
            raise ValueError(value)


def parse_frames(data):
    while data:
        end = 4 + int.from_bytes(data[:4])
        if len(data) < end:
            raise ValueError("cut")
        parse_record(data[4:end])
        data = data[end:]


def parse_record(data):
    if data.startswith(b"\x28\xb5"):
        data = unzstd(data)
    return parse_json_values(data) if data.startswith(b"{") else TracesData.FromString(data)


def unzstd(data):
    stream = zstandard.ZstdDecompressor().decompressobj()
    plain = stream.decompress(data)
    if not stream.eof:
        raise ValueError("cut")
    return plain


def is_betrayed(name, data):
    try:
        if name.endswith((".gz", ".zst")):
            data = gzip.decompress(data) if name.endswith(".gz") else unzstd(data)
        if name.startswith("collector"):
            parse_frames(data)
        else:
            TracesData.FromString(data) if ".pb" in name else parse_json_values(data)
    except (ValueError, OSError, EOFError, DecodeError, zstandard.ZstdError, gzip.zlib.error):
        return True
    return False


def damaged(data, rng):
    """Yields cuts and flips. A third are near an end, where the signs of a format are."""
    for _ in range(TRIALS):
        near = rng.randrange(12)
        at = rng.choice([near, len(data) - 1 - near, *(rng.randrange(len(data)) for _ in range(4))])
        yield f"cut at {at}", data[: max(at, 1)]
        yield f"cut before {at}", data[max(at, 1) :]
        for byte in (data[at] ^ 1 << rng.randrange(8), rng.choice(b'\0\n"{}[],:\\') or 0):
            if byte != data[at]:
                yield f"byte {at} set to {byte}", data[:at] + bytes([byte]) + data[at + 1 :]


@pytest.mark.parametrize("name", exports.WRITERS)
def test_a_damaged_file(tmp_path, name):
    write_traces(tmp_path / "good.jsonl", request(GOOD))
    path, data = tmp_path / name, exports.WRITERS[name](BAD, {"service.name": "shop"})
    path.write_bytes(data)
    assert verdict(tmp_path) == "fail"
    betrayed = [
        (how, bytes_) for how, bytes_ in damaged(data, random.Random(name)) if is_betrayed(name, bytes_)
    ]
    assert len(betrayed) > TRIALS
    for how, bytes_ in betrayed:
        path.write_bytes(bytes_)
        # A log may hold any text, so what is left of one must still show a span.
        assert verdict(tmp_path) != "pass" or (
            name.endswith(".log") and b"spanid" not in bytes_.lower().replace(b"_", b"")
        ), how


@pytest.mark.parametrize(("encoding", "encode"), [("json", as_json), ("protobuf", as_protobuf)])
def test_a_damaged_store(tmp_path, encoding, encode):
    """The ledger betrays every cut, also one between two records."""
    with Store(tmp_path) as store:
        for run in (GOOD, BAD):
            boundary = sum(path.stat().st_size for path in store.files)
            store.append(Export("traces", encoding, encode(request(run))))
    (path,) = store.files
    data = path.read_bytes()
    assert verdict(tmp_path) == "fail"
    for how, bytes_ in [("between records", data[:boundary]), *damaged(data, random.Random(encoding))]:
        if len(bytes_) < len(data) or is_betrayed("collector" if encoding == "protobuf" else "t", bytes_):
            path.write_bytes(bytes_)
            assert verdict(tmp_path) != "pass", how


@pytest.mark.parametrize("seed", range(24))
def test_a_refused_request(tmp_path, seed):
    rng = random.Random(seed)
    kind, encode = rng.choice([(JSON, as_json), (PROTOBUF, as_protobuf)])
    body = encode(request(spans(["look", {"tool": "drop", "result": "x" * 20_000}])))
    cut = rng.randrange(1, len(body))
    limits, body, options = [
        ({"limit": 15_000}, body, {}),
        ({"cap": 15_000}, body, {}),
        ({}, body[:cut], {}),
        ({}, gzip.compress(body)[: -1 - cut % 100], {"headers": {"Content-Encoding": "gzip"}}),
        ({}, body, {"headers": {"Content-Encoding": "br"}}),
        ({}, body, {"kind": "text/plain"}),
    ][seed % 6]
    with receiver(tmp_path, **limits) as served:
        port = served.http
        sends = [(encode(request(GOOD)), {}), (body, options)]
        for data, more in rng.sample(sends, 2):
            post(port, data, **{"kind": kind} | more)
    report = otel_evals.check(CASES, tmp_path)
    assert (report.verdict, report.cases[0].verdict) == ("inconclusive", "pass")
