"""Fuzzes the trace readers with atheris, which needs Linux or macOS.

    pip install atheris
    python fuzz/traces.py json|protobuf|file -max_total_time=60

Any input may be refused with a TraceError. Any other exception is a finding: keep it as a test.
"""

import gzip
import json
import random
import sys
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

import atheris
import zstandard

with atheris.instrument_imports(include=["otel_evals"]):
    from otel_evals.errors import TraceError
    from otel_evals.telemetry import json_text
    from otel_evals.telemetry.files.notes import Notes
    from otel_evals.telemetry.files.reader import END, read_records
    from otel_evals.telemetry.files.sources import TraceFile
    from otel_evals.telemetry.files.splitting import cut_points
    from otel_evals.telemetry.formats import otlp_json, otlp_json_typed, otlp_proto
    from otel_evals.telemetry.records import Batch

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))
from support.wire import as_json, as_lines, as_protobuf, framed, rewritten

SCRATCH = tempfile.TemporaryDirectory()

VALUES = [
    {"stringValue": "é"},
    {"intValue": "12"},
    {"doubleValue": 0.5},
    {"boolValue": True},
    {"bytesValue": "AP8="},
    {"arrayValue": {"values": [{"kvlistValue": {"values": [{"key": "k", "value": {"intValue": 1}}]}}]}},
]
ODD_VALUES = [None, True, 0, -1, 1.5, 1e21, 2**64, "", "0", "1e3", "1.0", "null", "NaN", "\ud800", [], {}]
IDS = {"traceId": "ab" * 16, "spanId": "cd" * 8}
CONSOLE_SPAN = {
    "name": "a",
    "context": {"trace_id": "0x" + "ab" * 16, "span_id": "0x" + "cd" * 8},
    "parent_id": None,
    "start_time": "2026-01-01T00:00:00.000000Z",
    "end_time": "2026-01-01T00:00:01.000000Z",
    "attributes": {"k": [1]},
}


def requests() -> Iterator[dict[str, object]]:
    for value in VALUES:
        common = IDS | {"attributes": [{"key": "k", "value": value}]}
        times = {"startTimeUnixNano": "1", "endTimeUnixNano": "2"}
        span = (
            common | times | {"name": "a", "kind": 1, "status": {"code": 2}, "events": [{}], "links": [IDS]}
        )
        yield {"resourceSpans": [{"resource": {}, "scopeSpans": [{"scope": {"name": "s"}, "spans": [span]}]}]}
        yield {
            "resourceLogs": [{"scopeLogs": [{"logRecords": [common | {"timeUnixNano": "1", "body": value}]}]}]
        }


def files() -> list[bytes]:
    some = list(requests())[:3]
    lines, messages = as_lines(some), list(map(as_protobuf, some))
    return [
        lines,
        lines.decode().encode("utf-16"),
        gzip.compress(lines),
        zstandard.compress(lines),
        as_json(some, indent=1),
        messages[0],
        framed(messages),
        framed(map(zstandard.compress, messages)),
        f"[INFO] start\n{json.dumps(CONSOLE_SPAN, indent=4)}\n".encode() * 2,
    ]


def spelled_out(batch: Batch) -> bytes:
    """Decodes every deferred value, and compares NaN with itself."""
    return repr(batch).encode()


def fuzz_json(data: bytes) -> None:
    typed = otlp_json_typed.decode(data)
    try:
        tolerant = spelled_out(otlp_json.read(json_text.parse(data)))
    except TraceError:
        assert typed is None or not typed.spans or b"Value" in data  # A deferred value is parsed later.
    else:
        assert typed is None or spelled_out(typed) == tolerant


def fuzz_protobuf(data: bytes) -> None:
    for signal in (None, "traces", "logs"):
        with suppress(TraceError):
            spelled_out(otlp_proto.decode(data, signal))


def fuzz_file(data: bytes) -> None:
    path = Path(SCRATCH.name, "input")
    path.write_bytes(data)
    source, notes = TraceFile("input", str(path), len(data), in_folder=len(data) % 2 == 0), Notes()
    try:
        whole = list(read_records(source, notes))
    except TraceError:
        return
    notes.describe()
    for record in whole:
        (again,) = read_records(source, Notes(), [(record.start, record.stop)])
        assert spelled_out(again.batch) == spelled_out(record.batch)
    parts = pairwise([0, *cut_points(source, 50), END])
    starts = [record.start for part in parts for record in read_records(source, Notes(), [part])]
    assert starts == [record.start for record in whole]


def mutate(data: bytes, max_size: int, seed: int) -> bytes:
    """Changing bytes seldom leaves valid JSON, so half of the changes are made to its values."""
    rng = random.Random(seed)

    def change(key: str, value: object) -> tuple[str, object]:
        if rng.random() > 0.08:
            return key, value
        return key, rng.choice([*ODD_VALUES, [value], str(value).upper(), *VALUES])

    if seed % 2:
        with suppress(ValueError, RecursionError):
            return as_json(rewritten(json.loads(data), change))[:max_size]
    return atheris.Mutate(data, max_size)


TARGETS = {
    "json": (fuzz_json, lambda: map(as_json, requests())),
    "protobuf": (fuzz_protobuf, lambda: map(as_protobuf, requests())),
    "file": (fuzz_file, files),
}

if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1] not in TARGETS:
        sys.exit(__doc__)
    target, seeds = TARGETS[sys.argv.pop(1)]
    corpus = Path(SCRATCH.name, "corpus")
    corpus.mkdir()
    for number, seed in enumerate(seeds()):
        (corpus / str(number)).write_bytes(seed)
    atheris.Setup([*sys.argv, str(corpus)], target, custom_mutator=mutate)
    atheris.Fuzz()
