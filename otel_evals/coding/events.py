"""Defines the edits and test runs of an agent, as the rules see them."""

from collections.abc import Sequence

from msgspec import Struct, field
from msgspec.structs import replace

from otel_evals.coding.edits.changes import FileChange
from otel_evals.coding.shell.commands import Script, ShellCommand
from otel_evals.coding.test_runs.runners import Purpose
from otel_evals.coding.test_runs.summaries import shows_tests
from otel_evals.coding.test_runs.verdict import TestVerdict, shell_verdicts, tool_verdict
from otel_evals.coding.tool_results import ToolResult
from otel_evals.model.run import Step


class Edit(Struct, eq=False, gc=False):
    """One change that a step made, or may have made."""

    step: Step
    place: int
    """Orders edits and test runs, within one step too."""
    change: FileChange
    doubt: str | None = None
    """Why it may not have happened, in words that follow "step 3"."""
    named: bool = False
    """The case calls it an edit, whatever its path."""
    position: int = 0
    """The index of its command in the step's script."""


class Execution(Struct, eq=False, gc=False):
    """A step that may run tests, with all that later steps learned about its process."""

    step: Step
    result: ToolResult
    last_step: Step
    """The latest step that showed its output."""
    final_step: Step
    """The latest step that saw it running, or saw it end."""
    script: Script | None = None
    purpose: Purpose = "tests"
    """What is known of the command that may run the tests."""
    rounds: list[list[ShellCommand]] = field(default_factory=list)
    """Its test commands, in groups with no edit between them."""
    later_output: list[str] = field(default_factory=list)
    _verdicts: Sequence[TestVerdict] = ()
    _shows_tests: bool | None = None

    def add_output(self, step: Step, text: str | None) -> None:
        """Adds what a later step showed of the process."""
        self.last_step = step
        if self.result.process is not None:
            self.final_step = step
        self.later_output.append(text or "")

    def output(self) -> str:
        """Returns all its output."""
        return "\n".join([self.result.text or "", *self.later_output])

    def ran_tests(self) -> bool:
        """Returns whether its command is known to run tests, or its output is a test runner's."""
        if self.purpose == "tests":
            return True
        if self._shows_tests is None:
            self._shows_tests = shows_tests(self.output(), strictly=self.purpose == "unknown")
        return self._shows_tests

    def verdict(self, round_number: int) -> TestVerdict:
        """Returns how one round went. It is read on demand, since only the last few of a run matter."""
        if not self._verdicts:
            result = replace(self.result, text=self.output()) if self.later_output else self.result
            if self.script is None:
                self._verdicts = [tool_verdict(result)]
            else:
                self._verdicts = shell_verdicts(self.script, self.rounds, result)
        return self._verdicts[round_number]


class TestRun(Struct, eq=False, gc=False):
    """Tests that ran, or may have run, on one state of the files."""

    execution: Execution
    place: int
    round_number: int = 0
    doubt: str | None = None
    position: int = 0
    """The index of its first command in the step's script."""
    shelved: bool = False
    """It ran while the agent's work was put aside, as under `git stash`."""

    @property
    def step(self) -> Step:
        return self.execution.step

    @property
    def verdict(self) -> TestVerdict:
        return self.execution.verdict(self.round_number)
