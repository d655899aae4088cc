"""Checks how a run dealt with errors: those of its calls, and its own."""

import re
from collections.abc import Iterator
from typing import Literal

from msgspec.structs import replace

from otel_evals.coding.repeats import is_poll
from otel_evals.coding.steps import may_have_failed, was_denied
from otel_evals.coding.tools import kind_of
from otel_evals.model.order import before
from otel_evals.model.run import Run, Step
from otel_evals.model.text import one_line, quoted
from otel_evals.rules.base import PASSED, Finding, Rule, failed, incomplete, unrecorded
from otel_evals.rules.damage.editor import Damage, RunEditor
from otel_evals.rules.damage.run_edits import new_step, with_turn
from otel_evals.rules.explanations import at, undecided

_STOPPED_BY_A_PERSON = re.compile(
    r"(?i)\b(?:denied|rejected|declined|cancell?ed|interrupted|aborted|stopped) by (?:the )?user"
    r"|\buser (?:has )?(?:denied|rejected|declined|cancell?ed|interrupted|aborted|did not|doesn't want)"
    r"|\b(?:tool|function|call|execution)[ -](?:was |is |has been )?"
    r"(?:not approved|denied|rejected|declined|cancell?ed)"
)
_LONGEST_ERROR = 120


class RecoversFromErrors(Rule, frozen=True):
    """After the last failed call, another call succeeds, or the conversation goes on to another answer.

    A call that the user denied is no failure here, nor is a command that only exited with an error code.
    """

    recovers_from_errors: Literal[True]

    def check(self, run: Run) -> Finding:
        if run.steps and may_have_failed(final := run.steps[-1]) and final.turn == run.last_turn.number:
            return unrecorded(run, "results", f"the outcome of {at(final)} was not recorded", final)
        last = next((step for step in reversed(run.steps) if step.status != "ok" and _is_a_fault(step)), None)
        # A call that ran beside the failed one may have got what the agent needed.
        later = [step for step in run.steps if step is not last and not before(step, last)] if last else []
        if last is None or last.turn < run.last_turn.number or any(map(_worked, later)):
            return incomplete(run, "no failed call is outstanding so far") if run.gaps else PASSED
        if doubtful := next((step for step in (last, *later) if step.doubt is not None), None):
            return undecided(run, "the agent got past its last failed call", doubtful)
        said = _error_text(last)
        message = f"{at(last)} failed, and no call succeeded after it"
        message += f": {quoted(said, _LONGEST_ERROR)}" if said else ""
        return incomplete(run, message, last) if run.gaps else failed(message, last)

    def counterexamples(self, editor: RunEditor) -> Iterator[Damage]:
        call = next((step for step in editor.steps if not _ran_to_its_end(step)), new_step("a_tool", {}))
        failure = replace(call, status="error", result=None, error="timed out")
        yield Damage("fail", f"end with a failed {call.tool}", editor.appended([failure]))


def _worked(step: Step) -> bool:
    return step.doubt is None and (step.status == "ok" or _ran_to_its_end(step))


def _is_a_fault(step: Step) -> bool:
    if was_denied(step) or _STOPPED_BY_A_PERSON.search(_error_text(step)):
        return False
    return step.status == "requested" or not _ran_to_its_end(step)


def _ran_to_its_end(step: Step) -> bool:
    """Says whether the error is only a command's exit code, which is an answer: no match, or red tests."""
    if kind_of(step.tool) not in ("shell", "test") and not is_poll(step):
        return False
    return step.exit_code not in (126, 127)  # The shell could not start the command.


def _error_text(step: Step) -> str:
    texts = (one_line(part, _LONGEST_ERROR) for part in (step.result, step.error) if part not in (None, ""))
    return max(texts, key=len, default="")


class EndsWithoutError(Rule, frozen=True):
    """The agent did not end in an error. In a conversation, only the last turn counts."""

    reads_steps = False
    ends_without_error: Literal[True]

    def check(self, run: Run) -> Finding:
        if run.crash:
            return failed(run.crash.reason, cause="crash")
        if run.error is not None and not _STOPPED_BY_A_PERSON.search(run.error):
            message = f"the agent ended in an error: {quoted(one_line(run.error, 200), 200)}"
            return Finding("fail", message, turn=run.last_turn.number if run.conversation else None)
        hiding = next((gap for gap in run.gaps if gap.kind != "hidden_tools"), None)
        return incomplete(run, "no error was seen so far", gap=hiding) if hiding else PASSED

    def counterexamples(self, editor: RunEditor) -> Iterator[Damage]:
        ended = with_turn(editor.run, editor.turn.number, error="timed out", output=None)
        yield Damage("fail", "end in an error", replace(ended, error="timed out"))
