"""Fuzzes the readers of transcripts and exports with atheris, which needs Linux or macOS.

    pip install atheris
    python fuzz/transcripts.py agents|messages|exports -max_total_time=60

Any input may be refused with a TraceError. Any other exception is a finding: keep it as a test.
"""

import json
import random
import sys
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import atheris

with atheris.instrument_imports(include=["otel_evals.telemetry"]):
    from otel_evals.errors import TraceError
    from otel_evals.telemetry.files import whole_files  # noqa: F401 - the reader would import it too late
    from otel_evals.telemetry.files.notes import Notes
    from otel_evals.telemetry.files.reader import read_records
    from otel_evals.telemetry.files.sources import TraceFile
    from otel_evals.trajectory import build_runs

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT / "tests"))
from support import exports, traces  # noqa: E402

SCRATCH = tempfile.TemporaryDirectory()
ODD_VALUES = [None, True, 0, -1, 1.5, 1e300, 2**70, "", "user", "assistant", "\ud800", [], {}, [[]], [{}]]

CALL = {"id": "c", "type": "function", "name": "pay", "function": {"name": "pay", "arguments": "{}"}}
CHAT = [
    {"role": "user", "content": "Pay"},
    {"role": "assistant", "content": None, "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "c", "content": "ok"},
    {"role": "assistant", "content": [{"type": "tool_use", "id": "d", "name": "pay", "input": {}}]},
    {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "d", "content": "ok"}]},
    {"type": "function_call", "call_id": "e", "name": "pay", "arguments": "{}"},
    {"type": "function_call_output", "call_id": "e", "output": "ok"},
    {"role": "assistant", "content": "Paid."},
]
GEMINI_CALL = CALL | {"status": "success", "result": [{"functionResponse": {"response": {"output": "ok"}}}]}
GEMINI = [
    {"id": "1", "type": "user", "content": [{"text": "Pay"}], "timestamp": "2026-01-01T00:00:00Z"},
    {"id": "2", "type": "gemini", "content": "", "toolCalls": [GEMINI_CALL], "tokens": {"input": 1}},
]
ATIF_STEP = {
    "source": "agent",
    "message": '{"commands": [{"keystrokes": "ls"}]}',
    "tool_calls": [{"tool_call_id": "c", "function_name": "finish", "arguments": {}}],
    "observation": {"results": [{"source_call_id": "c", "subagent_trajectory_ref": [{"session_id": "s"}]}]},
    "metrics": {"prompt_tokens": 1},
}
ATIF = {"schema_version": "ATIF-v1.7", "session_id": "s", "agent": {"name": "a"}, "steps": [ATIF_STEP]}


def agents() -> Iterator[list[Any]]:
    """Yields the records of one file of each coding agent. So do the next two for their formats."""
    for path in (ROOT / "fixtures/transcripts").glob("*/transcript/*.json*"):
        text = path.read_text(encoding="utf-8")
        yield list(map(json.loads, text.splitlines() if path.suffix == ".jsonl" else [text]))
    yield [{"sessionId": "s", "projectHash": "h"}, *GEMINI, {"$set": {"messages": GEMINI}}]


def messages() -> Iterator[list[Any]]:
    yield [{"id": "chat", "model": "m", "messages": CHAT, "tools": [CALL]}]
    yield CHAT
    yield [ATIF | {"subagent_trajectories": [ATIF]}]


def backends() -> Iterator[list[Any]]:
    spans = traces.spans(["find"])
    yield exports.langsmith_runs(spans, {})
    yield exports.go_stdout(spans, {})
    yield [{"columns": ["context.span_id", "context.trace_id", "name"], "data": [["1", "2", "pay"]]}]
    yield from ([json.loads(write(spans, {"service.name": "shop"}))] for write in exports.DOCUMENTS.values())


def as_lines(records: list[Any]) -> bytes:
    return "".join(json.dumps(record) + "\n" for record in records).encode()


def fuzz(data: bytes) -> None:
    path = Path(SCRATCH.name, "input.jsonl")
    path.write_bytes(data)
    with suppress(TraceError):
        for record in read_records(TraceFile(path.name, str(path), len(data)), Notes()):
            for run in build_runs(record.batch):
                assert run.turns
                assert run.memory is not None


def places(value: Any) -> Iterator[tuple[Any, Any]]:
    keys = list(value) if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    for key in keys:
        yield value, key
        yield from places(value[key])


def mutate(data: bytes, max_size: int, seed: int) -> bytes:
    """Changing bytes seldom leaves valid JSON, so most changes are made to its values."""
    rng = random.Random(seed)
    with suppress(ValueError, RecursionError, IndexError):
        records = list(map(json.loads, data.splitlines()))
        every = list(places(records))
        for holder, key in rng.choices(every, k=rng.randint(1, 3)) if seed % 8 else ():
            other, other_key = rng.choice(every)
            borrowed = json.loads(json.dumps(other[other_key]))
            holder[key] = rng.choice([borrowed, json.loads(json.dumps(rng.choice(ODD_VALUES)))])
        if seed % 8:
            return as_lines(records)[:max_size]
    return atheris.Mutate(data, max_size)


if __name__ == "__main__":
    seeds = {"agents": agents, "messages": messages, "exports": backends}[sys.argv.pop(1)]
    corpus = Path(SCRATCH.name, "corpus")
    corpus.mkdir()
    for number, records in enumerate(seeds()):
        (corpus / str(number)).write_bytes(as_lines(records))
    atheris.Setup([*sys.argv, str(corpus)], fuzz, custom_mutator=mutate)
    atheris.Fuzz()
