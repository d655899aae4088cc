"""Small traces of faults that were first met in the wild, each with its case and the right verdicts."""

import json

import pytest

import otel_evals

from support.process import FIXTURES

EXIT_CODES = {"pass": 0, "fail": 1, "inconclusive": 3}


@pytest.mark.parametrize("folder", sorted((FIXTURES / "unseen").iterdir()), ids=lambda folder: folder.name)
def test_the_verdict_and_the_steps_are_right(folder):
    expected = json.loads((folder / "expected.json").read_text(encoding="utf-8"))
    report = otel_evals.check(folder / "case.yaml", folder / "traces")
    assert EXIT_CODES[report.verdict] in expected["exit"], expected["why"]
    if expected["tools"] is not None:
        steps = [step for run in otel_evals.read_runs(folder / "traces") for step in run.steps]
        assert [step.tool for step in steps if step.status != "requested"] == expected["tools"]
