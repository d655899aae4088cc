"""Copies of a run with steps added, removed or altered. Numbers, times and parents stay in order."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from otel_evals.model.run import Run, Step


def new_step(tool: str, arguments: Any) -> Step:
    """A call that succeeded, for `inserted` to place."""
    return Step(0, tool, arguments, "ok", "ok", None, None, 0, 0, 0, 0)


def altered(run: Run, changes: Mapping[Step, Mapping[str, Any]]) -> Run:
    return _with_steps(run, ((step, changes.get(step, {})) for step in run.steps))


def without(run: Run, dropped: Iterable[Step]) -> Run:
    """What ran inside a dropped step goes with it."""
    gone = set(dropped)
    for step in run.steps:
        if step.parent in gone:
            gone.add(step)
    span_ids = {step.span_id for step in gone}
    rest = replace(run, spans=[span for span in run.spans if span.span_id not in span_ids])
    return _with_steps(rest, ((step, {}) for step in run.steps if step not in gone))


def inserted(run: Run, after: Step | None, added: Sequence[Step], *, beside: bool = False) -> Run:
    """`added` run one by one once `after` has ended, or at the very start. What followed is put off.

    They stand in the outermost invocation or, with `beside`, in that of `after` and under its parent.
    """
    if after:
        time, moment = after.end, after.closed
    else:
        time, moment = (run.steps[0].start, run.steps[0].opened) if run.steps else (run.start or 0, 0)
    home = after if beside else None
    owner = (
        {"parent": home.parent, "invocation": home.invocation} if home else {"parent": None, "invocation": 0}
    )
    placed: list[tuple[Step, Mapping[str, Any]]] = []
    delay = 1
    for place, step in enumerate(added):
        length = step.end - step.start
        moments = {"opened": moment + 2 * place + 1, "closed": moment + 2 * place + 2}
        times = {"start": time + delay, "end": time + delay + length}
        copy = replace(step, agent=step.agent or run.agent, model_call=None, span_id=None)
        placed.append((copy, owner | moments | times))
        delay += length + 1
    shift = 2 * len(added) + 1
    first = after.number if after else 0
    cut = next((step.number - 1 for step in run.steps[first:] if step.opened >= moment), len(run.steps))
    earlier = [
        (step, {"closed": step.closed + shift, "end": step.end + delay} if step.closed > moment else {})
        for step in run.steps[:cut]
    ]
    later = [
        (
            s,
            {
                "opened": s.opened + shift,
                "closed": s.closed + shift,
                "start": s.start + delay,
                "end": s.end + delay,
            },
        )
        for s in run.steps[cut:]
    ]
    return _with_steps(
        _put_off(run, lambda at: at + delay if at >= time else at), [*earlier, *placed, *later]
    )


def appended(run: Run, added: Sequence[Step]) -> Run:
    return inserted(run, max(run.steps, key=lambda step: (step.closed, step.number), default=None), added)


def _put_off(run: Run, moved: Callable[[int], int]) -> Run:
    return replace(
        run,
        end=run.end and moved(run.end),
        concluded=run.concluded and moved(run.concluded),
        model_call_list=[
            replace(turn, start=moved(turn.start), end=moved(turn.end)) for turn in run.model_call_list
        ],
        invocations=[replace(invocation, end=moved(invocation.end)) for invocation in run.invocations],
    )


def _with_steps(run: Run, steps: Iterable[tuple[Step, Mapping[str, Any]]]) -> Run:
    copies: dict[Step, Step] = {}
    for number, (step, changes) in enumerate(steps, 1):
        copy = copies[step] = replace(step, number=number, **changes)
        copy.parent = copy.parent and copies[copy.parent]
    return replace(run, steps=list(copies.values()))
