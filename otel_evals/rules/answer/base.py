"""What the rules on the final answer share."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import ClassVar

from otel_evals.model.run import Run
from otel_evals.model.text import quoted
from otel_evals.rules.base import Finding, Rule, incomplete, unrecorded
from otel_evals.rules.values import nfc

_MOST_QUOTED = 5


class AnswerRule(Rule, frozen=True, kw_only=True):
    """A rule that reads the final answer and nothing else."""

    reads_steps: ClassVar[bool] = False
    needs = ("output",)

    def check(self, run: Run) -> Finding:
        return no_answer(run) if run.output is None else self.check_answer(nfc(run.output))

    @abstractmethod
    def check_answer(self, answer: str) -> Finding: ...


def no_answer(run: Run) -> Finding:
    if run.gaps:
        return incomplete(run, "the rule needs the final answer")
    if run.error:
        return Finding("inconclusive", f"the agent ended in an error and gave no answer: {quoted(run.error)}")
    return unrecorded(run, "output", "the final answer was not recorded")


def quoted_list(contents: Sequence[str]) -> str:
    """The first few of some trace contents, each one quoted."""
    shown = ", ".join(map(quoted, contents[:_MOST_QUOTED]))
    return shown if len(contents) <= _MOST_QUOTED else f"{shown} and {len(contents) - _MOST_QUOTED:,} more"
