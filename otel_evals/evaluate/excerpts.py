"""Picks the few steps and turns that are printed under a failure."""

from collections.abc import Sequence
from functools import lru_cache

from otel_evals.dialects.builtin.conversations import is_transcript
from otel_evals.model.redaction import Redaction
from otel_evals.model.results import CheckResult, StepLine, TurnLine, steps_near
from otel_evals.model.run import Run, Step
from otel_evals.model.text import arguments_line, one_line, printable

_MOST_POINTED = 6
_LAST = 5
_STEP_WIDTH, _TURN_WIDTH = 60, 160


def step_lines(run: Run, checks: Sequence[CheckResult], redaction: Redaction) -> tuple[StepLine, ...]:
    """Returns the steps around those that checks point at or, when they point at none, the run's last."""
    near = steps_near(
        number for check in checks if check.outcome != "pass" for number in check.steps[:_MOST_POINTED]
    )
    steps = [step for step in run.steps if step.number in near] if near else run.steps[-_LAST:]
    has_made_up_ids = bool(run.spans) and is_transcript(run.spans[0])
    return tuple(
        StepLine(
            number=step.number,
            tool=_name(step.tool, redaction),
            detail="" if redaction.withholds else _line(_detail(step), _STEP_WIDTH, redaction),
            status=step.status,
            span_id=None if has_made_up_ids else step.span_id,
            turn=step.turn,
        )
        for step in steps
    )


def turn_lines(
    run: Run, checks: Sequence[CheckResult], steps: Sequence[StepLine], redaction: Redaction
) -> tuple[TurnLine, ...]:
    """Returns the turns that hold these steps or that checks point at, each with the turn before it."""
    if len(run.conversation) < 2:
        return ()
    shown = {step.turn for step in steps} | {check.turn for check in checks if check.outcome != "pass"}
    return tuple(
        TurnLine(turn.number, _words(turn.input, redaction), _words(turn.output, redaction))
        for turn in run.conversation
        if turn.number in shown or turn.number + 1 in shown
    )


def _detail(step: Step) -> str:
    if step.arguments not in (None, {}, ""):
        return arguments_line(step.arguments, _STEP_WIDTH)
    return one_line(
        next((one for one in (step.result, step.error) if one not in (None, {}, "")), ""), _STEP_WIDTH
    )


def _words(text: str | None, redaction: Redaction) -> str | None:
    return None if text is None else _line(one_line(text, _TURN_WIDTH), _TURN_WIDTH, redaction)


# Thousands of failures repeat the same texts. The caches mask each once, and keep one object for it.
@lru_cache(maxsize=1024)
def _name(tool: str, redaction: Redaction) -> str:
    return printable(redaction.name(tool), _STEP_WIDTH)


@lru_cache(maxsize=1024)
def _line(text: str, width: int, redaction: Redaction) -> str:
    return printable(redaction.text(text, width))
