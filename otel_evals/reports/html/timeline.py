"""Places each call on a run's timeline.

A tool call often takes a millisecond between model calls of seconds, so the axis is order, not time:
two calls share a column only if they overlap, and then they get rows of their own.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Literal, NamedTuple

from msgspec import Struct

from otel_evals.model.run import Run, Step
from otel_evals.model.text import printable

_Kind = Literal["step", "model", "skip"]


class Mark(Struct, gc=False):
    kind: _Kind
    of: int
    """A step's number, a model call's place among those drawn, or how many steps are skipped."""
    first: int = 0
    last: int = 0
    """Its columns."""
    row: int = 0
    turn: int = 1


class Lane(Struct):
    agent: str | None
    marks: list[Mark]


class _TimedMark(NamedTuple):
    mark: Mark
    agent: str | None
    invocation: int
    start: int
    end: int
    tie: tuple[int, int]
    """Its order among calls at the same instant."""


def lanes(run: Run, steps: Sequence[Step], model_calls: Sequence[int]) -> list[Lane]:
    """Returns a lane for each agent, holding these of the run's steps and model calls."""
    calls = _in_columns(list(_calls(run, steps, model_calls)))
    copies = _copies(run, calls)
    by_agent: dict[tuple[str | None, int], list[Mark]] = {}
    for call in calls:
        by_agent.setdefault((call.agent, copies.get((call.agent, call.invocation), 0)), []).append(call.mark)
    return [Lane(_lane_name(*agent), _in_rows(marks)) for agent, marks in by_agent.items()]


def _copies(run: Run, calls: Sequence[_TimedMark]) -> dict[tuple[str | None, int], int]:
    """Numbers the invocations of each agent from 0, so that those that overlap get different numbers."""
    invoked = dict.fromkeys((call.agent, call.invocation) for call in calls if run.invocations)
    busy_until: dict[str | None, dict[int, int]] = defaultdict(dict)
    copies = {}
    for agent, index in sorted(invoked, key=lambda key: run.invocations[key[1]].start):
        invocation, ends = run.invocations[index], busy_until[agent]
        copy = next((copy for copy, end in ends.items() if end <= invocation.start), len(ends))
        copies[agent, index], ends[copy] = copy, invocation.end
    return copies


def _lane_name(agent: str | None, copy: int) -> str | None:
    name = agent and printable(agent, 60)
    return f"{name or 'agent'} ({copy + 1})" if copy else name


def _calls(run: Run, steps: Sequence[Step], model_calls: Sequence[int]) -> Iterator[_TimedMark]:
    first_asked = {step.model_call: step.start for step in reversed(steps)}
    for at, index in enumerate(model_calls):
        model_call = run.model_call_list[index]
        agent = run.invocations[model_call.invocation].agent if run.invocations else run.agent
        # In Codex and the Vercel AI SDK, a model call's span stays open while the tools it asked for run.
        end = min(model_call.end, first_asked.get(index, model_call.end))
        mark = Mark("model", at, turn=model_call.turn)
        yield _TimedMark(mark, agent, model_call.invocation, model_call.start, end, (2 * index, 0))
    for step in steps:
        mark = Mark("step", step.number, turn=step.turn)
        yield _TimedMark(mark, step.agent, step.invocation, step.start, step.end, _tie(step))
    for before, after in pairwise(steps):
        if skipped := after.number - before.number - 1:
            first = run.steps[before.number]
            mark = Mark("skip", skipped, turn=first.turn)
            yield _TimedMark(mark, first.agent, first.invocation, first.start, first.start, _tie(first))


def _tie(step: Step) -> tuple[int, int]:
    """Orders a step after the model call that asked for it, and before the next."""
    return -1 if step.model_call is None else 2 * step.model_call + 1, step.opened


def _in_columns(calls: Sequence[_TimedMark]) -> list[_TimedMark]:
    """Gives each mark its columns, and returns the calls in start order."""
    events = []
    for at, call in enumerate(calls):
        events.append((call.start, call.tie, False, at))
        # A call that ends as another starts is before it.
        events.append(
            (call.end, (-2, 0), True, at) if call.end > call.start else (call.start, call.tie, True, at)
        )
    column, just_ended, started = 0, False, []
    for _, _, ends, at in sorted(events):
        if ends:
            calls[at].mark.last = column
        else:
            column += just_ended
            calls[at].mark.first = column
            started.append(calls[at])
        just_ended = ends
    return started


def _in_rows(marks: list[Mark]) -> list[Mark]:
    """Gives each mark the first row that is free."""
    taken_to: dict[int, int] = {}
    for mark in marks:
        mark.row = next((row for row, last in taken_to.items() if last < mark.first), len(taken_to))
        taken_to[mark.row] = mark.last
    return marks
