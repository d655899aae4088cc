"""Gives the rules on the answer their text, or says why it is missing."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from typing import ClassVar

from otel_evals.model.masks import has_masks, visible
from otel_evals.model.results import Outcome
from otel_evals.model.run import Run, Turn
from otel_evals.model.text import listed, quoted
from otel_evals.rules.base import Finding, Rule, incomplete, unrecorded
from otel_evals.rules.damage.editor import Damage, RunEditor
from otel_evals.rules.lost_turns import gap_hiding_a_turn
from otel_evals.rules.values import nfc

_MOST_QUOTED, _LONGEST_QUOTE = 5, 80

MASKED_ANSWER = Finding(
    "inconclusive",
    "that depends on a part of the answer that the telemetry masked or cut off",
    cause="masked",
)


class AnswerRule(Rule, frozen=True, kw_only=True):
    """A rule that reads the final answer and nothing else."""

    reads_steps = False
    needs = ("output",)
    settled_by_a_part: ClassVar[Outcome | None] = None
    """The outcome that the rest of an answer could not change, once a part of it gives that."""

    def check(self, run: Run) -> Finding:
        return no_answer(run) if run.output is None else self.check_recorded(nfc(run.output))

    def check_recorded(self, answer: str) -> Finding:
        """Checks an answer as it was recorded, of which parts may be masked or cut off."""
        if not has_masks(answer):
            return self.check_answer(answer)
        finding = self.check_answer(visible(answer))
        return finding if finding.outcome == self.settled_by_a_part else MASKED_ANSWER

    @abstractmethod
    def check_answer(self, answer: str) -> Finding: ...

    def counterexamples(self, editor: RunEditor) -> Iterator[Damage]:
        return editor.spoiling_the_answer()


def every_answer(run: Run) -> tuple[list[tuple[Turn, str]], Finding | None]:
    """Returns each turn that has an answer, with it, and a finding if some answer may be missing."""
    turns, last = run.turns, run.last_turn
    answers = [(turn, nfc(turn.output)) for turn in turns if turn.output is not None]
    if last.output is None:
        return answers, no_answer(run)
    for turn in turns:
        if turn.output is None and not (turn.closing or turn.error):
            return answers, unrecorded(run, "output", f"the answer of turn {turn.number} was not recorded")
    if gap := gap_hiding_a_turn(run):
        return answers, incomplete(run, "the rule needs every turn's answer", gap=gap)
    return answers, None


def answers_given(run: Run) -> tuple[list[tuple[Turn, str]], Finding | None]:
    """Returns what `every_answer` does, but a turn that surely ended with no answer lacks none.

    The finding also tells of an answer that is masked in part.
    """
    answers, missing = every_answer(run)
    if missing and not run.gaps:
        # Where answers are recorded, a turn without one was cut short if its last reply asked for a tool.
        asked = {step.model_call for step in run.steps}
        last_calls = {call.turn: at for at, call in enumerate((run.whole or run).model_call_list)}
        is_known = bool(answers and last_calls) and not run.partial_model_calls
        unanswered = (turn for turn in run.turns if turn.output is None and not (turn.closing or turn.error))
        if all(
            is_known and (one.number not in last_calls or last_calls[one.number] in asked)
            for one in unanswered
        ):
            missing = None
    return answers, missing or (MASKED_ANSWER if any(has_masks(text) for _, text in answers) else None)


def whole_answer(run: Run) -> str | None:
    """Returns the final answer, or None unless all of it was recorded."""
    return None if run.output is None or has_masks(run.output) else nfc(run.output)


def no_answer(run: Run) -> Finding:
    """Returns the inconclusive finding of a rule that needs the final answer and lacks it."""
    if run.output is not None:
        return MASKED_ANSWER
    if run.gaps:
        return incomplete(run, "the rule needs the final answer")
    if run.error:
        return Finding("inconclusive", f"the agent ended in an error and gave no answer: {quoted(run.error)}")
    return unrecorded(run, "output", "the final answer was not recorded")


def quoted_list(contents: Sequence[str]) -> str:
    """Lists the first few of some trace contents, each one quoted."""
    return listed(contents, _MOST_QUOTED, _LONGEST_QUOTE, quoted)
