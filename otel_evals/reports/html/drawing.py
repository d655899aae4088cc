"""Prepares one run for the page: its steps, model calls, lanes and gaps."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple, Self

from msgspec import Struct

from otel_evals.model.redaction import Redaction
from otel_evals.model.run import ModelCall, Run, Status, Step
from otel_evals.model.text import printable
from otel_evals.reports.common.diagnosis import Lack, lacks
from otel_evals.reports.html.texts import Text, Texts
from otel_evals.reports.html.timeline import Lane, lanes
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


class _Step(Struct, kw_only=True, omit_defaults=True, gc=False):
    """A step as the page draws it. Times are milliseconds from the run's start."""

    number: int
    tool: str
    status: Status
    start: float
    took: float
    agent: str | None = None
    span: str | None = None
    inside: int | None = None
    arguments: list[Text] | None = None
    result: list[Text] | None = None
    error: list[Text] | None = None
    exit: int | None = None
    caveats: tuple[str, ...] = ()


class _ModelCall(Struct, gc=False):
    model: str | None
    start: float
    took: float
    tokens: tuple[int | None, int | None]


class _Loop(Struct, gc=False):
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
    took: float
    tokens: int | None
    partial_tokens: bool
    input: list[Text] | None
    output: list[Text] | None
    steps: list[_Step]
    step_count: int
    model_calls: list[_ModelCall]
    model_call_count: int
    lanes: list[Lane]
    loops: list[_Loop]
    gaps: list[str]
    lacks: list[Lack]
    shortened: bool


def draw(run: Run, room: Room, pointed: Iterable[int], *, redaction: Redaction) -> Drawing:
    """Returns a run's drawing. If it is too long, the steps in `pointed` and their neighbours are kept."""
    # Loops are found in the real values, which a redacted run no longer has.
    real, run = run, redaction.run(run)
    steps = _kept_steps(run, pointed, room.steps)
    model_calls = _kept_model_calls(run, steps, room.steps)
    texts = Texts(min(room.characters // (2 * len(steps) + 2), 20_000))
    origin = run.start or 0
    recorded = [count for count in (run.input_tokens, run.output_tokens) if count is not None]
    return Drawing(
        id=printable(run.id),
        dialects=[printable(dialect) for dialect in run.dialects],
        began=origin // 10**6 if 0 < origin < 2**64 else None,
        took=_milliseconds((run.end or origin) - origin),
        tokens=sum(recorded) if recorded else None,
        partial_tokens=run.partial_tokens,
        input=texts.of(run.input),
        output=texts.of(run.output),
        steps=[_step(step, origin, texts) for step in steps],
        step_count=len(run.steps),
        model_calls=[_model_call(run.model_call_list[index], origin) for index in model_calls],
        model_call_count=len(run.model_call_list),
        lanes=lanes(run, steps, model_calls),
        loops=list(_loops(real, {step.number for step in steps})),
        gaps=_gaps(run),
        lacks=lacks(run),
        shortened=texts.shortened,
    )


def _kept_steps(run: Run, pointed: Iterable[int], most: int) -> Sequence[Step]:
    count = len(run.steps)
    if count <= most:
        return run.steps
    marked = list(islice(dict.fromkeys(pointed), most // 2))
    near = (number + offset for number in marked for offset in range(-_AROUND, _AROUND + 1))
    ends = (number for inward in range(most) for number in (1 + inward, count - inward))
    wanted = dict.fromkeys(number for number in chain((1, count), marked, near, ends) if 0 < number <= count)
    return [run.steps[number - 1] for number in sorted(islice(wanted, most))]


def _kept_model_calls(run: Run, steps: Sequence[Step], most: int) -> Sequence[int]:
    """Returns the indexes of all model calls, or else of the last and those that asked for a kept step."""
    if not run.model_call_list or (len(steps) == len(run.steps) and len(run.model_call_list) <= 2 * most):
        return range(len(run.model_call_list))
    return sorted(
        {step.model_call for step in steps if step.model_call is not None} | {len(run.model_call_list) - 1}
    )


def _step(step: Step, origin: int, texts: Texts) -> _Step:
    caveats = (
        step.doubt and f"This step {step.doubt}.",
        step.partial_arguments and "The trace holds only part of the arguments.",
        step.partial_result and "The trace holds only part of the result.",
    )
    return _Step(
        number=step.number,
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
        exit=step.exit_code,
        caveats=tuple(caveat for caveat in caveats if caveat),
    )


def _model_call(model_call: ModelCall, origin: int) -> _ModelCall:
    start, took = _milliseconds(model_call.start - origin), _milliseconds(model_call.end - model_call.start)
    return _ModelCall(
        model_call.model and printable(model_call.model, 60),
        start,
        took,
        (model_call.input_tokens, model_call.output_tokens),
    )


def _loops(run: Run, kept: set[int]) -> Iterator[_Loop]:
    """Yields what `no_loops: true` would find, whether or not the case has that rule. No step is in two."""
    free = set(kept)
    for loop in sorted(loops.LoopSearch(loops.Looping()).loops(run.steps), key=lambda loop: not loop.sure):
        numbers = kept.intersection(step.number for step in loop.steps)
        if numbers and numbers <= free:
            free -= numbers
            yield _Loop(sorted(numbers), len(loop.steps) // loop.period, loop.sure)


def _gaps(run: Run) -> list[str]:
    messages = [printable(gap.message, 500) for gap in run.gaps[:_MOST_GAPS]]
    return messages + ([f"and {len(run.gaps) - _MOST_GAPS:,} more"] if len(run.gaps) > _MOST_GAPS else [])


def _milliseconds(nanoseconds: int) -> float:
    return round(max(nanoseconds, 0) / 1e6, 2)
