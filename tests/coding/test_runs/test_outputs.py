"""Model-labelled outputs of many runners, as filters and agents pass them on."""

import json
from pathlib import Path

import pytest

from otel_evals.rules.patterns import Pattern

from support.shell import bash, judged

ROWS = Path(__file__).with_name("outputs.jsonl").read_text(encoding="utf-8").splitlines()
SHELL, EDITOR = Pattern(tool=("Bash",)), Pattern(tool=("Edit",))


@pytest.mark.parametrize("row", ROWS, ids=range(1, len(ROWS) + 1))
def test_output(row):
    expected, exit_code, command, output = json.loads(row)
    step = bash(command, output, exit_code=exit_code)
    outcome, message = judged(step, result="passed", tests=(SHELL,), edits=(EDITOR,))
    assert outcome == expected, message
