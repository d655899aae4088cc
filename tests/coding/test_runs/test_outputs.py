"""Model-labelled outputs of many runners, as filters and agents pass them on."""

import json
from pathlib import Path

import pytest

from otel_evals.rules.patterns import Pattern

from support.shell import bash, judged
from support.spans import verdict
from support.traces import run_of

ROWS = Path(__file__).with_name("outputs.jsonl").read_text(encoding="utf-8").splitlines()
SHELL, EDITOR = Pattern(tool=("Bash",)), Pattern(tool=("Edit",))


@pytest.mark.parametrize("row", ROWS, ids=range(1, len(ROWS) + 1))
def test_output(row):
    expected, exit_code, command, output = json.loads(row)
    step = bash(command, output, exit_code=exit_code)
    outcome, message = judged(step, result="passed", tests=(SHELL,), edits=(EDITOR,))
    assert outcome == expected, message


@pytest.mark.parametrize(
    ("result", "outcome"),
    [
        ('{"passed": 0, "failed": 0}', "fail"),
        ('{"success": true, "numTotalTests": 0}', "fail"),
        ('{"passed": 3, "failed": 0, "total": 3}', "pass"),
    ],
)
def test_a_test_tool_that_counts_no_test_has_not_passed(result, outcome):
    run = run_of(["edit_file", {"tool": "run_tests", "result": result}])
    assert verdict("tests_before_concluding: true", run) == outcome
