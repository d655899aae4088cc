"""Gives the names in an expression their values, for a step and for a run."""

from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from otel_evals.coding.steps import may_have_failed
from otel_evals.model import masks
from otel_evals.model.run import UNNAMED_TOOL, Evidence, Run, Step, Turn
from otel_evals.rules.cost import Prices, cost_of, seconds_of
from otel_evals.rules.explanations import at
from otel_evals.rules.expressions.data import CONSTANTS, Record, Unknown, collection
from otel_evals.rules.lost_turns import gap_hiding_a_turn, gap_in_numbering, misnumbered_turns
from otel_evals.rules.values import nfc, number_in
from otel_evals.yaml_source.nodes import Numeral

_LONGEST_NUMBER = 40


class TurnFinder:
    """Finds the turn of any step of a run, remembered steps included."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._turns = run.turns
        self._misnumbered = misnumbered_turns(run) if run.gaps else {}

    def turn(self, number: int) -> Turn | None:
        """Returns the turn of this number, which is 0 or less for a remembered one."""
        place = number - self._turns[0].number
        turns = self._turns if place >= 0 else self._run.memory.turns
        return turns[place] if -len(turns) <= place < len(turns) else None

    def number(self, number: int) -> Any:
        """Returns a turn's number, unless turns may have been lost before it."""
        gap = gap_in_numbering(self._misnumbered, number)
        return Unknown("the turn's number is not known", gap=gap) if gap else number

    def user(self, number: int) -> Any:
        """Returns the message that opened a turn."""
        if (gap := self._misnumbered.get(number)) and gap.kind != "lost_turn":
            return Unknown("it is not known which message opened the turn", gap=gap)
        turn = self.turn(number)
        return _text(turn.input if turn else None, "the user's message", "input")

    def answer_before(self, number: int) -> Any:
        """Returns the answer of the turn before this one, which is empty if there was none."""
        if gap := self._misnumbered.get(number) or self._misnumbered.get(number - 1):
            return Unknown("it is not known which answer came before the turn", gap=gap)
        turn = self.turn(number - 1)
        if turn is None:
            return Unknown("the turn before was not seen") if self._run.memory.partial else ""
        if turn.output is None and turn.error:
            return ""
        return _text(turn.output, "the answer of the turn before", "output")


def _text(text: str | None, name: str, evidence: Evidence) -> Any:
    return Unknown(f"{name} was not recorded", evidence) if text is None else _unmasked(nfc(text), name)


def _unmasked(value: Any, name: str) -> Any:
    """Returns the value with Unknown in place of each part that its producer masked or cut."""
    if not masks.has_masks(value):
        return value
    masked = Unknown(f"{name} was masked or cut short in the telemetry")
    if isinstance(value, str):
        return replace(masked, seen=masks.visible(value))
    kept = masks.visible(value)
    if isinstance(value, dict):
        return collection(
            {k: _unmasked(value[k], name) for k in kept}, masked if masks.is_cut(value) else None
        )
    return collection(
        [_unmasked(v, name) for v in value[: len(kept)]], masked if masks.is_cut(value) else None
    )


def _recorded(value: Any, name: str, evidence: Evidence, *, partial: bool, masked: bool) -> Any:
    if value is None:
        return Unknown(f"{name} not recorded", evidence)
    if masked or partial:
        value = _unmasked(value, f"part of {name.rpartition(' ')[0]}")
    if not partial:
        return value
    cut = Unknown(f"{name} only partly recorded", evidence)
    seen = value.seen if isinstance(value, Unknown) else value
    return (
        collection(seen, cut)
        if isinstance(seen, dict)
        else replace(cut, seen=seen if isinstance(seen, str) else None)
    )


def _arguments(step: Step, _: TurnFinder) -> Any:
    if step.arguments is not None and not (step.partial_arguments or step.masked):
        return step.arguments
    name = f"the arguments of {at(step)} were"
    return _recorded(step.arguments, name, "arguments", partial=step.partial_arguments, masked=step.masked)


def _result(step: Step, _: TurnFinder) -> Any:
    result = step.result
    if result is None and step.status == "error" and step.arguments is not None:
        return None  # A failed call has no result. With content switched off we could not tell.
    if result is None or step.partial_result or step.masked:
        name = f"the result of {at(step)} was"
        result = _recorded(result, name, "results", partial=step.partial_result, masked=step.masked)
    # Some frameworks record a tool's 42 or False as such, and others as text.
    if isinstance(result, str) and len(result) < _LONGEST_NUMBER:
        return Numeral(result) if number_in(result) is not None else CONSTANTS.get(result, result)
    return result


def _status(step: Step, _: TurnFinder) -> Any:
    if may_have_failed(step):
        return Unknown(f"the outcome of {at(step)} was not recorded", "results")
    return (
        Unknown(f"{at(step)} was never seen to run", "tools") if step.status == "requested" else step.status
    )


def _error(step: Step, turn_finder: TurnFinder) -> Any:
    if step.status != "error":
        return None if step.status == "ok" and not may_have_failed(step) else _status(step, turn_finder)
    said = step.error or (step.result if isinstance(step.result, str) else None)
    error = _text(said, f"the error of {at(step)}", "results")
    return replace(error, truth=True) if isinstance(error, Unknown) else error


def _seconds(step: Step, _: TurnFinder) -> Any:
    if step.number <= 0 or step.span_id is None or step.status == "requested" or not step.start:
        return Unknown(f"the duration of {at(step)} was not recorded")
    return (step.end - step.start) / 1e9


STEP_FIELDS: dict[str, Callable[[Step, TurnFinder], Any]] = {
    "tool": lambda step, _: (
        Unknown("a call's name was not recorded") if step.tool == UNNAMED_TOOL else step.tool
    ),
    "args": _arguments,
    "result": _result,
    "status": _status,
    "error": _error,
    "agent": lambda step, _: step.agent or Unknown(f"the agent of {at(step)} was not recorded"),
    "seconds": _seconds,
    "turn": lambda step, turn_finder: turn_finder.number(step.turn),
    "user": lambda step, turn_finder: turn_finder.user(step.turn),
    "previous_answer": lambda step, turn_finder: turn_finder.answer_before(step.turn),
}


def step_record(step: Step, turn_finder: TurnFinder) -> Record:
    """Returns a step as an expression sees it."""
    return Record(f"step {step.number}", STEP_FIELDS, step, turn_finder)


def _lost(run: Run, what: str) -> Unknown | None:
    return Unknown(f"what was seen of {what} does not settle it", gap=run.gaps[0]) if run.gaps else None


def _steps(run: Run, turn_finder: TurnFinder) -> Any:
    doubts = (Unknown(f"{at(step)} {step.doubt}") for step in run.steps if step.doubt is not None)
    sure = [step_record(step, turn_finder) for step in run.steps if step.doubt is None]
    return collection(sure, _lost(run, "the steps") or next(doubts, None))


def _turns(run: Run, turn_finder: TurnFinder) -> Any:
    turns = [Record(f"turn {turn.number}", TURN_FIELDS, turn, run, turn_finder) for turn in run.turns]
    gap = gap_hiding_a_turn(run) or next((gap for gap in run.gaps if gap.kind == "no_end"), None)
    return collection(turns, Unknown("a turn may be missing", gap=gap) if gap else None)


def _tokens(run: Run) -> Any:
    if run.partial_tokens or run.input_tokens is None or run.output_tokens is None:
        return Unknown("token usage was not recorded in full", "tokens")
    return _lost(run, "the tokens") or run.input_tokens + run.output_tokens


def _cost(run: Run, prices: Prices) -> Any:
    cost = cost_of(run, prices)
    return Unknown(cost.missing, cost.evidence) if cost.missing else _lost(run, "the cost") or cost.dollars


def _run_seconds(run: Run) -> Any:
    seconds = seconds_of(run)
    if seconds is None:
        return Unknown("the run's start or end time was not recorded", "end")
    return _lost(run, "the time") or seconds


TURN_FIELDS: dict[str, Callable[[Turn, Run, TurnFinder], Any]] = {
    "number": lambda turn, _, turn_finder: turn_finder.number(turn.number),
    "input": lambda turn, _, turn_finder: turn_finder.user(turn.number),
    "output": lambda turn, _, turn_finder: "" if turn.closing else turn_finder.answer_before(turn.number + 1),
    "steps": lambda turn, run, turn_finder: _steps(run.of_turn(turn), turn_finder),
}
RUN_FIELDS: dict[str, Callable[[Run, TurnFinder, Prices], Any]] = {
    "steps": lambda run, turn_finder, _: _steps(run, turn_finder),
    "turns": lambda run, turn_finder, _: _turns(run, turn_finder),
    "input": lambda run, turn_finder, _: turn_finder.user(run.turns[0].number),
    "output": lambda run, *_: _text(run.output, "the final answer", "output"),
    "tokens": lambda run, *_: _tokens(run),
    "cost": lambda run, _, prices: _cost(run, prices),
    "seconds": lambda run, *_: _run_seconds(run),
}


def run_record(run: Run, prices: Prices) -> Record:
    """Returns a run as an expression sees it."""
    return Record("run", RUN_FIELDS, run, TurnFinder(run), prices)
