"""Says what each step of a coding agent did, since the name of its shell tool tells nothing."""

from collections import defaultdict
from collections.abc import Sequence
from posixpath import basename
from typing import Literal

from msgspec import Struct

from otel_evals.coding.events import TestRun
from otel_evals.coding.shell.commands import INCIDENTAL, ShellCommand, as_written
from otel_evals.coding.steps import script_of
from otel_evals.coding.test_runs.verdict import TestOutcome
from otel_evals.coding.test_status import TestHistory, TestPolicy
from otel_evals.coding.tool_results import printed, result_of
from otel_evals.coding.tools import kind_of
from otel_evals.model.redaction import Redaction
from otel_evals.model.run import Run
from otel_evals.model.text import printable
from otel_evals.reports.html.texts import lines

_LONGEST_GIST, _LONGEST_OUTPUT = 28, 120
_WORDS_OF_A_COMMAND = 3
_PREPARING = frozenset(("cd", "pushd", "popd", "source", ".", "set", "export"))


class CodingStep(Struct, omit_defaults=True, gc=False):
    """What is known of a step that runs a command, edits source or runs tests."""

    gist: str = ""
    """The file that it edits, or the start of its main command."""
    edits: bool = False
    tests: TestOutcome | None = None
    exit: int | None = None
    output: str | None = None
    """The start of what its command printed, without the agent's envelope."""

    @property
    def purpose(self) -> Literal["test", "edit", ""]:
        return "test" if self.tests else "edit" if self.edits else ""


def coding_steps(run: Run, redaction: Redaction) -> dict[int, CodingStep]:
    """Returns those steps of a run by their numbers. The run is the real one, and the result is redacted."""
    history = TestHistory(run.steps, TestPolicy(), run.user_messages)
    found: dict[int, CodingStep] = defaultdict(CodingStep)
    for step in run.steps:
        if kind_of(step.tool) == "shell":
            result = result_of(step)
            output = result.text and printed(result.text)
            output = None if output == step.result else output
            found[step.number] = CodingStep(
                _gist(script_of(step).commands), exit=result.exit_code, output=output
            )
    for edit in reversed(history.edits):
        if edit.doubt is None:
            known = found[edit.step.number]
            known.edits, known.gist = True, as_written(basename(edit.change.path or "")) or known.gist
    for test_run in history.test_runs:
        if test_run.doubt is None and test_run.execution.ran_tests():
            known = found[test_run.step.number]
            known.tests, known.gist = test_run.verdict.outcome, _gist(_commands(test_run)) or known.gist
    for known in found.values():
        known.gist = "" if redaction.withholds else printable(redaction.text(known.gist), _LONGEST_GIST)
        known.output = known.output and lines(redaction.text(known.output, _LONGEST_OUTPUT))
    return dict(found)


def _commands(test_run: TestRun) -> list[ShellCommand]:
    rounds = test_run.execution.rounds
    return rounds[test_run.round_number] if rounds else []


def _gist(commands: Sequence[ShellCommand]) -> str:
    """Returns the first words of the command that does the work, without those that lead up to it."""
    main = min(commands, key=lambda one: (one.program in _PREPARING, one.program in INCIDENTAL), default=None)
    return as_written(" ".join([main.program, *main.words[1:_WORDS_OF_A_COMMAND]])) if main else ""
