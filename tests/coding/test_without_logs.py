"""A backend gives no log records back, and only those mark a failed call of Codex or Gemini CLI."""

import pytest

from otel_evals.cases import parse_cases
from otel_evals.evaluate import check_run
from otel_evals.telemetry.records import Batch
from otel_evals.trajectory import build_runs

from support.recordings import batch_of, recording

NO_FAILURE = [
    {"max_errors": 0},
    {"never_calls": [{"tool": "*", "status": "error"}]},
    {"require": "status == 'ok'", "every": "*"},
]


@pytest.mark.parametrize(
    ("name", "with_logs", "without"),
    [
        ("codex/red-tests", "fail", "inconclusive"),
        ("gemini-cli/red-tests", "fail", "fail"),
        ("gemini-cli/good", "pass", "pass"),
        ("gemini-cli/default-settings", "pass", "inconclusive"),
    ],
)
def test_a_call_whose_outcome_is_missing_is_no_success(name, with_logs, without):
    (case,) = parse_cases({"case": "clean", "trajectory": NO_FAILURE})
    whole = batch_of(recording(name))
    for batch, outcome in ((whole, with_logs), (Batch(whole.spans), without)):
        (run,) = build_runs(batch)
        assert [check.outcome for check in check_run(case, run).checks] == [outcome] * len(NO_FAILURE)


def test_an_agent_whose_last_outcome_is_missing_has_not_surely_recovered():
    (case,) = parse_cases({"case": "clean", "trajectory": [{"recovers_from_errors": True}]})
    (run,) = build_runs(Batch(batch_of(recording("codex/red-tests")).spans))
    assert check_run(case, run).verdict == "inconclusive"
