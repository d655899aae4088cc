"""The edits and test runs of an agent, as the rules see them."""

from collections.abc import Sequence

from msgspec import Struct

from otel_evals.coding.edits.changes import FileChange
from otel_evals.coding.shell.commands import Script, ShellCommand
from otel_evals.coding.test_runs.summaries import from_runners, summaries_in
from otel_evals.coding.test_runs.verdict import TestVerdict, shell_verdicts, tool_verdict
from otel_evals.coding.tool_results import ToolResult
from otel_evals.model.run import Step

NOT_RECORDED = "has no recorded command"


class Edit(Struct, eq=False, gc=False):
    step: Step
    place: int
    """Orders edits and trials, within one step too."""
    change: FileChange
    doubt: str | None = None
    """Why it may not have happened, in words that follow "step 3"."""
    named: bool = False
    """The case calls it an edit, whatever its path."""


class Execution(Struct, eq=False, gc=False):
    """A step that may run tests, with all that later steps learned about its process."""

    step: Step
    reply: ToolResult
    last_step: Step
    script: Script | None = None
    rounds: Sequence[Sequence[ShellCommand]] = ()
    later_output: list[str] | None = None
    _verdicts: Sequence[TestVerdict] = ()

    def add_output(self, step: Step, text: str | None) -> None:
        self.last_step = step
        if self.later_output is None:
            self.later_output = []
        self.later_output.append(text or "")

    def output(self) -> str:
        return "\n".join([self.reply.text or "", *(self.later_output or ())])

    def verdict(self, round_number: int) -> TestVerdict:
        """Read on demand: only the last few of a run matter."""
        if not self._verdicts:
            reply, errored = self.reply, self.step.status == "error"
            if self.later_output:
                reply = ToolResult(
                    self.output(), reply.exit_code, reply.process, reply.interrupted, reply.cut
                )
            if self.script is None:
                self._verdicts = [tool_verdict(reply, errored)]
            else:
                self._verdicts = shell_verdicts(self.script, self.rounds, reply, errored)
        return self._verdicts[round_number]


class TestRun(Struct, eq=False, gc=False):
    """Tests run on one state of the files."""

    execution: Execution
    place: int
    round_number: int = 0
    doubt: str | None = None
    by_output: bool = False
    """It is a script of unknown purpose, and counts only if its output is a test runner's."""
    shelved: bool = False
    """It ran while the agent's work was put aside, as under `git stash`."""

    @property
    def step(self) -> Step:
        return self.execution.step

    @property
    def verdict(self) -> TestVerdict:
        return self.execution.verdict(self.round_number)

    def is_real(self) -> bool:
        return not self.by_output or bool(from_runners(summaries_in(self.execution.output())))
