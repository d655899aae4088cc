"""MLflow and Phoenix keep no instrumentation scope. A recording must read the same without it."""

import pytest
from msgspec.structs import replace

from otel_evals.dialects.lost_scopes import with_scopes
from otel_evals.trajectory import build_runs

from support.recordings import CONVERSATIONS, RECORDINGS, batch_of, reading_of, recording, title


def facts(batch, path):
    return [
        (
            [(one.tool, one.arguments, one.result, one.status, one.agent, one.doubt) for one in run.steps],
            (run.input, run.output, run.error, run.complete, len(run.turns)),
            (run.model_calls, run.input_tokens, run.output_tokens),
        )
        for run in build_runs(batch, reading_of(path))
    ]


# Codex's whole recording has a thousand spans, and its others show the same.
CHOSEN = [path for path in RECORDINGS + CONVERSATIONS if title(path) != "codex/good"]


@pytest.mark.parametrize("path", CHOSEN, ids=title)
def test_a_recording_gives_the_same_runs_without_its_scopes(path):
    batch = batch_of(path)
    stripped = replace(batch, spans=[replace(one, scope="") for one in batch.spans])
    assert facts(stripped, path) == facts(batch, path)


def test_nothing_is_guessed_in_a_trace_that_has_a_scope():
    first, *others = batch_of(recording("dspy-openinference/good")).spans
    spans = [replace(first, scope="mine"), *(replace(one, scope="") for one in others)]
    assert with_scopes(spans) == spans
