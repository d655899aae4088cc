"""The recordings of real frameworks under fixtures/, and what really happened in each."""

import json

from otel_evals.telemetry.formats import otlp_json
from otel_evals.telemetry.records import Batch
from otel_evals.trajectory import Reading

from support.process import FIXTURES

RECORDINGS = sorted((FIXTURES / "producers").glob("*/*.jsonl"))
CONVERSATIONS = sorted((FIXTURES / "conversations").glob("*/*.jsonl"))


def title(path):
    return f"{path.parent.name}/{path.stem}"


def recording(name):
    return FIXTURES / "producers" / f"{name}.jsonl"


def truth_of(path):
    """In it, a `*_recorded` flag is true (must be read), false (must not be invented) or null (either)."""
    return json.loads(path.with_suffix(".truth.json").read_text(encoding="utf-8"))


def batch_of(path):
    batch = Batch()
    for line in path.read_bytes().splitlines():
        batch.extend(otlp_json.decode(line))
    return batch


def reading_of(path):
    options = truth_of(path).get("options")
    return Reading(group_by=options[1] if options else None)
