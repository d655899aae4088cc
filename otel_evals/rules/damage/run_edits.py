"""Copies a run with steps added, removed or altered. Numbers, times, turns and parents stay in order."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from otel_evals.model.run import Run, Step

_Changed = tuple[Step, Mapping[str, Any]]


def new_step(tool: str, arguments: Any) -> Step:
    """Returns a call that succeeded, for `inserted` to place."""
    return Step(0, tool, arguments, "ok", "ok", agent=None, span_id=None, start=0, end=0, opened=0, closed=0)


def altered(run: Run, changes: Mapping[Step, Mapping[str, Any]]) -> Run:
    """Returns the run with new values for the fields of some steps."""
    return _with_steps(run, ((step, changes.get(step, {})) for step in run.steps))


def with_turn(run: Run, number: int, **changes: Any) -> Run:
    """Returns the run with new values for the fields of one turn, such as its `input` or `output`."""
    if not run.conversation:
        return replace(run, **changes)
    turns = [replace(turn, **changes) if turn.number == number else turn for turn in run.conversation]
    changed = replace(run, conversation=turns)
    return replace(changed, input=turns[0].input, output=changed.last_turn.output)


def without(run: Run, dropped: Iterable[Step]) -> Run:
    """Returns the run without these steps, and without those that ran inside them."""
    gone = set(dropped)
    for step in run.steps:
        if step.parent in gone:
            gone.add(step)
    span_ids = {step.span_id for step in gone}
    rest = replace(run, spans=[span for span in run.spans if span.span_id not in span_ids])
    return _with_steps(rest, ((step, {}) for step in run.steps if step not in gone))


def last_to_end(steps: Iterable[Step]) -> Step | None:
    """Returns the step that ended last, if there is any."""
    return max(steps, key=lambda step: (step.closed, step.number), default=None)


def appended(run: Run, added: Sequence[Step], turn: int) -> Run:
    """Returns the run with more steps at the end of a turn."""
    return inserted(run, last_to_end(step for step in run.steps if step.turn <= turn), added, turn)


def inserted(run: Run, after: Step | None, added: Sequence[Step], turn: int, *, beside: bool = False) -> Run:
    """Returns the run with `added` run one by one once `after` has ended, or at the very start.

    They stand in the outermost invocation or, with `beside`, in that of `after` and under its parent.
    """
    if after:
        time, moment = after.end, after.closed
    else:
        time, moment = (run.steps[0].start, run.steps[0].opened) if run.steps else (run.start or 0, 0)
    home = after if after and beside else new_step("", None)
    owner = {"parent": home.parent, "invocation": home.invocation, "turn": turn}
    placed: list[_Changed] = []
    delay = 1
    for place, step in enumerate(added):
        length = step.end - step.start
        moments = {"opened": moment + 2 * place + 1, "closed": moment + 2 * place + 2}
        times = {"start": time + delay, "end": time + delay + length}
        copy = replace(step, agent=step.agent or run.agent, model_call=None, span_id=None)
        placed.append((copy, {**owner, **moments, **times}))
        delay += length + 1
    earlier, later = _making_room(run.steps, after, moment, shift=2 * len(added) + 1, delay=delay)
    return _with_steps(put_off(run, time, delay), [*earlier, *placed, *later])


def _making_room(
    steps: Sequence[Step], after: Step | None, moment: int, *, shift: int, delay: int
) -> tuple[list[_Changed], list[_Changed]]:
    """Splits the steps at a moment. Those still running then end later, and the rest also start later."""
    earlier: list[_Changed] = []
    later: list[_Changed] = []
    for step in steps:
        ends_later = {"closed": step.closed + shift, "end": step.end + delay}
        if later or (step.opened >= moment and (after is None or step.number > after.number)):
            later.append((step, ends_later | {"opened": step.opened + shift, "start": step.start + delay}))
        else:
            earlier.append((step, ends_later if step.closed > moment else {}))
    return earlier, later


def put_off(run: Run, time: int, delay: int) -> Run:
    """Returns the run with everything but its steps delayed from a time on."""

    def moved(at: int) -> int:
        return at + delay if at >= time else at

    return replace(
        run,
        end=run.end and moved(run.end),
        concluded=run.concluded and moved(run.concluded),
        conversation=[
            replace(turn, start=turn.start and moved(turn.start), end=turn.end and moved(turn.end))
            for turn in run.conversation
        ],
        model_call_list=[
            replace(call, start=moved(call.start), end=moved(call.end)) for call in run.model_call_list
        ],
        invocations=[replace(invocation, end=moved(invocation.end)) for invocation in run.invocations],
    )


def _with_steps(run: Run, steps: Iterable[_Changed]) -> Run:
    copies: dict[Step, Step] = {}
    for number, (step, changes) in enumerate(steps, 1):
        copy = copies[step] = replace(step, number=number, **changes)
        copy.parent = copy.parent and copies[copy.parent]
    return replace(run, steps=list(copies.values()))
