"""Prepares one run for the page: its turns, steps, model calls, lanes and gaps."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple, Self

from msgspec import Struct

from otel_evals.model.redaction import Redaction
from otel_evals.model.run import ModelCall, Run, Status, Step, Turn
from otel_evals.model.text import printable
from otel_evals.reports.common.diagnosis import Lack, lacks
from otel_evals.reports.html.coding_steps import CodingStep
from otel_evals.reports.html.prepared import PreparedRun
from otel_evals.reports.html.texts import Shortener, ShownText
from otel_evals.reports.html.timeline import Lane, lanes
from otel_evals.reports.html.workspace import WorkspaceView, workspace_view
from otel_evals.rules.steps import loops

_STEPS_ON_A_PAGE, _CHARACTERS_ON_A_PAGE = 15_000, 6_000_000
_AROUND = 3
_MOST_GAPS = 10


class Room(NamedTuple):
    """How much of the page one run may take."""

    steps: int
    characters: int

    @classmethod
    def shared_by(cls, runs: int) -> Self:
        return cls(min(_STEPS_ON_A_PAGE // (runs or 1), 300), _CHARACTERS_ON_A_PAGE // (runs or 1))

    @property
    def comparisons(self) -> int:
        """How many passing runs it is aligned with."""
        return min(max(self.steps // 50, 2), 5)

    @property
    def changes(self) -> int:
        """For how many rows of an alignment the differing text is given."""
        return self.steps // 10


class _DrawnStep(Struct, kw_only=True, omit_defaults=True, gc=False):
    """A step as the page draws it. Times are milliseconds from its turn's start."""

    number: int
    turn: int
    tool: str
    status: Status
    start: float
    took: float
    agent: str | None = None
    span: str | None = None
    inside: int | None = None
    arguments: list[ShownText] | None = None
    result: list[ShownText] | None = None
    error: list[ShownText] | None = None
    exit: int | None = None
    caveats: tuple[str, ...] = ()
    coding: CodingStep | None = None


class _DrawnTurn(Struct, kw_only=True, omit_defaults=True, gc=False):
    number: int
    took: float
    input: list[ShownText] | None = None
    added: list[ShownText] | None = None
    output: list[ShownText] | None = None
    error: list[ShownText] | None = None
    closing: bool = False


class _DrawnModelCall(Struct, gc=False):
    model: str | None
    start: float
    took: float
    tokens: tuple[int | None, int | None]


class _DrawnLoop(Struct, gc=False):
    steps: list[int]
    """Those that are drawn."""
    times: int
    sure: bool


class Drawing(Struct, kw_only=True, rename="camel"):
    """A run as the scripts read it. Times are milliseconds."""

    id: str
    dialects: list[str]
    began: int | None
    """Milliseconds since the epoch."""
    took: float | None
    """None if the run has no times. Those of its parts then only give their order."""
    tokens: int | None
    partial_tokens: bool
    turns: list[_DrawnTurn]
    turn_count: int
    steps: list[_DrawnStep]
    step_count: int
    model_calls: list[_DrawnModelCall]
    model_call_count: int
    lanes: list[Lane]
    loops: list[_DrawnLoop]
    gaps: list[str]
    lacks: list[Lack]
    workspace: WorkspaceView | None
    shortened: bool
    pending: bool = False
    """More of the run may come, so an answer that is not there is not missing."""


def draw(run: Run, room: Room, pointed: Iterable[int], *, redaction: Redaction) -> Drawing:
    """Returns a run's drawing. If it is too long, the steps in `pointed` and their neighbours are kept."""
    return draw_prepared(PreparedRun.of(run, redaction), room, pointed, ())


def draw_prepared(
    prepared: PreparedRun, room: Room, pointed: Iterable[int], pointed_turns: Iterable[int]
) -> Drawing:
    """Returns a run's drawing, which keeps these steps and these turns."""
    real, run, coding, redaction = prepared
    steps = _kept_steps(run, pointed, room.steps)
    model_calls = _kept_model_calls(run, steps, room.steps)
    turns = _kept_turns(run, steps, pointed_turns, room.steps)
    texts = Shortener(min(room.characters // (2 * len(steps) + 2 * len(turns)), 20_000))
    origin = run.start or 0
    turn_starts = {turn.number: turn.start or origin for turn in run.turns}
    recorded = [count for count in (run.input_tokens, run.output_tokens) if count is not None]
    return Drawing(
        id=printable(run.id),
        dialects=[printable(dialect) for dialect in run.dialects],
        began=origin // 10**6 if 0 < origin < 2**64 else None,
        took=None if run.duration is None else _milliseconds(run.duration),
        tokens=sum(recorded) if recorded else None,
        partial_tokens=run.partial_tokens,
        turns=[_turn(turn, texts) for turn in turns],
        turn_count=len(run.turns),
        steps=[
            _step(step, turn_starts.get(step.turn, origin), texts, coding.get(step.number)) for step in steps
        ],
        step_count=len(run.steps),
        model_calls=[_model_call(run.model_call_list[index], origin) for index in model_calls],
        model_call_count=len(run.model_call_list),
        lanes=lanes(run, steps, model_calls),
        loops=list(_loops(real, {step.number for step in steps})),
        gaps=_gaps(run),
        lacks=lacks(run),
        workspace=workspace_view(real, redaction, room.characters // 2),
        shortened=texts.shortened,
    )


def _kept_steps(run: Run, pointed: Iterable[int], most: int) -> Sequence[Step]:
    return [run.steps[number - 1] for number in _kept_numbers(len(run.steps), pointed, most)]


def _kept_turns(run: Run, steps: Sequence[Step], pointed: Iterable[int], most: int) -> list[Turn]:
    kept = {*_kept_numbers(len(run.turns), pointed, most), *(step.turn for step in steps)}
    return [turn for turn in run.turns if turn.number in kept]


def _kept_numbers(count: int, pointed: Iterable[int], most: int) -> Sequence[int]:
    """Returns the numbers from 1 to `count` or, if they are too many, both ends and those near `pointed`."""
    if count <= most:
        return range(1, count + 1)
    marked = list(islice(dict.fromkeys(pointed), most // 2))
    near = (number + offset for number in marked for offset in range(-_AROUND, _AROUND + 1))
    ends = (number for inward in range(most) for number in (1 + inward, count - inward))
    wanted = dict.fromkeys(number for number in chain((1, count), marked, near, ends) if 0 < number <= count)
    return sorted(islice(wanted, most))


def _kept_model_calls(run: Run, steps: Sequence[Step], most: int) -> Sequence[int]:
    """Returns the indexes of all model calls, or else of the last and those that asked for a kept step."""
    if not run.model_call_list or (len(steps) == len(run.steps) and len(run.model_call_list) <= 2 * most):
        return range(len(run.model_call_list))
    return sorted(
        {step.model_call for step in steps if step.model_call is not None} | {len(run.model_call_list) - 1}
    )


def _turn(turn: Turn, texts: Shortener) -> _DrawnTurn:
    return _DrawnTurn(
        number=turn.number,
        took=_milliseconds((turn.end or 0) - (turn.start or 0)),
        input=texts.of(turn.input),
        added=texts.of("\n\n".join(turn.added_inputs) or None),
        output=texts.of(turn.output),
        error=texts.of(turn.error),
        closing=turn.closing,
    )


def _step(step: Step, origin: int, texts: Shortener, coding: CodingStep | None) -> _DrawnStep:
    caveats = (
        step.doubt and f"This step {step.doubt}.",
        step.partial_arguments and "The trace holds only part of the arguments.",
        step.partial_result and "The trace holds only part of the result.",
    )
    return _DrawnStep(
        number=step.number,
        turn=step.turn,
        tool=printable(step.tool, 120),
        status=step.status,
        start=_milliseconds(step.start - origin),
        took=_milliseconds(step.end - step.start),
        agent=step.agent and printable(step.agent, 60),
        span=step.span_id and printable(step.span_id, 64),
        inside=step.parent.number if step.parent else None,
        arguments=texts.of(step.arguments),
        result=texts.of(step.result),
        error=texts.of(step.error),
        exit=step.exit_code or (coding.exit if coding else None),
        coding=coding,
        caveats=tuple(caveat for caveat in caveats if caveat),
    )


def _model_call(model_call: ModelCall, origin: int) -> _DrawnModelCall:
    start, took = _milliseconds(model_call.start - origin), _milliseconds(model_call.end - model_call.start)
    return _DrawnModelCall(
        model_call.model and printable(model_call.model, 60),
        start,
        took,
        (model_call.input_tokens, model_call.output_tokens),
    )


def _loops(run: Run, kept: set[int]) -> Iterator[_DrawnLoop]:
    """Yields what `no_loops: true` would find, whether or not the case has that rule. No step is in two."""
    free = set(kept)
    for loop in sorted(loops.LoopSearch(loops.Looping()).loops(run.steps), key=lambda loop: not loop.sure):
        numbers = kept.intersection(step.number for step in loop.steps)
        if numbers and numbers <= free:
            free -= numbers
            yield _DrawnLoop(sorted(numbers), len(loop.steps) // loop.period, loop.sure)


def _gaps(run: Run) -> list[str]:
    messages = [printable(gap.message, 500) for gap in run.gaps[:_MOST_GAPS]]
    return messages + ([f"and {len(run.gaps) - _MOST_GAPS:,} more"] if len(run.gaps) > _MOST_GAPS else [])


def _milliseconds(nanoseconds: int) -> float:
    return round(max(nanoseconds, 0) / 1e6, 2)
