"""Turns calls into steps: numbered, and ordered against each other."""

from typing import Any

from otel_evals.dialects.values import Partial
from otel_evals.model.run import UNNAMED_TOOL, Step
from otel_evals.trajectory.span_tree import CLOCK_STEP, Skew
from otel_evals.trajectory.tool_calls import Call, is_long_text

_NEVER_SEEN = "was asked for but never seen to run"


def numbered_steps(calls: list[Call], agents: list[str | None], invocation_of: list[int]) -> list[Step]:
    """Returns the steps in start order. `agents` and `invocation_of` give each scope's name and index."""
    in_sequence = _in_sequence(calls)
    order = range(len(calls)) if in_sequence else _start_order(calls)
    steps: dict[int, Step] = {}
    skewed: dict[Skew, set[Step]] = {}
    for number, index in enumerate(order, 1):
        call = calls[index]
        start, end = call.start, call.end
        first = call.nodes[0] if call.nodes else None
        profile = first.plan.profile if first else None
        # Keywords would make this three times as slow.
        step = steps[index] = Step(
            number,
            call.name,
            call.arguments,
            call.result,
            call.status,
            agents[call.scope],
            (first and first.span.span_id) or None,
            start,
            end if end > start else start,
            2 * start,
            2 * end - 1,
            invocation_of[call.scope],
            call.model_call,
            steps.get(call.inside),
            call.exit_code,
            call.error,
            _NEVER_SEEN if call.status == "requested" else None,
            type(call.arguments) is Partial,
            None if is_long_text(call.result) else type(call.result) is Partial,
            profile or agents[0],
            call.masked_arguments or call.masked_result,
        )
        if profile:
            step.logged = _has_a_log_record(call)
        if first and first.skew:
            skewed.setdefault(first.skew, set()).add(step)
        if call.name == UNNAMED_TOOL:
            step.doubt = "has no recorded name"
        if step.partial_arguments:
            step.arguments = step.arguments.value
        if step.result_is_partial:
            step.result = step.result.value
    numbered = list(steps.values())
    if not in_sequence:
        _settle_ties(numbered)
    if skewed:
        _drop_unproven_order(numbered, skewed)
    return numbered


def _has_a_log_record(call: Call) -> bool:
    return any(node.is_log for node in call.nodes)


def _drop_unproven_order(steps: list[Step], skewed: dict[Skew, set[Step]]) -> None:
    """Ties all steps if a subtree on another clock may have run beside any of the others."""
    if any(_has_rivals(skew, own, steps) for skew, own in skewed.items()):
        for step in steps:
            step.opened = step.closed = 0


def _has_rivals(skew: Skew, own: set[Step], steps: list[Step]) -> bool:
    """Returns whether other steps ran while those of a skewed subtree may have, so that no order holds."""
    enclosing, parent = set(), next(iter(own)).parent
    while parent:
        enclosing.add(parent)
        parent = parent.parent
    start, end = skew.parent.start, skew.parent.end
    return any(
        not start or not step.start or (step.start <= end and start <= step.end)
        for step in steps
        if step not in own and step not in enclosing
    )


def _in_sequence(calls: list[Call]) -> bool:
    """Returns whether each call takes time and starts after the one before has ended, as is usual."""
    clock = 0
    for call in calls:
        if call.start < clock or call.end <= call.start or call.inside >= 0:
            return False
        clock = call.end
    return True


def _start_order(calls: list[Call]) -> list[int]:
    """Returns the calls' indexes by start. None comes before the call that it runs inside."""
    depths = [-1] * len(calls)
    for index in range(len(calls)):
        chain = []
        while index >= 0 and depths[index] < 0:
            chain.append(index)
            depths[index] = 0
            index = calls[index].inside
        for inner in reversed(chain):
            if index >= 0:
                depths[inner] = depths[index] + 1
                calls[inner].start = max(calls[inner].start, calls[index].start)
            index = inner

    def place(index: int) -> tuple[int, ...]:
        call = calls[index]
        return call.start, depths[index], -1 if call.model_call is None else call.model_call, call.position

    return sorted(range(len(calls)), key=place)


def _settle_ties(steps: list[Step]) -> None:
    """Sets `opened` and `closed` so that model calls decide what a coarse clock cannot."""
    starts = _starts_after_earlier_model_calls(steps)
    are_rounded = not any(step.start % CLOCK_STEP for step in steps)
    moments: list[tuple[Any, Any]] = []
    for step, start in zip(steps, starts, strict=True):
        model_call = -1 if step.model_call is None else step.model_call
        opened = (start, 1, model_call, 0)
        if are_rounded and step.end % CLOCK_STEP:
            # Node rounds starts down, so a call that starts in this one's last millisecond may follow it.
            closed = (max(start, step.end - step.end % CLOCK_STEP), 1, model_call, 0)
        elif step.end > start:
            closed = (step.end, 0, 0, 0)
        else:
            # Calls that one reply asked for overlap. With no reply, equal moments leave their order open.
            closed = opened if step.model_call is None else (start, 1, model_call, 1)
        moments.append((opened, closed))
    rank = {moment: place for place, moment in enumerate(sorted({m for pair in moments for m in pair}))}
    for step, (opened, closed) in zip(steps, moments, strict=True):
        step.opened, step.closed = rank[opened], rank[closed]


def _starts_after_earlier_model_calls(steps: list[Step]) -> list[int]:
    """Returns the starts, moved past the calls of an earlier reply that they overlap only by rounding."""
    starts = [step.start for step in steps]
    asked = sorted(
        (step.invocation, step.model_call, step.number) for step in steps if step.model_call is not None
    )
    current, floor, latest_end = None, 0, 0
    for invocation, model_call, number in asked:
        if (invocation, model_call) != current:
            floor = latest_end if current and current[0] == invocation else 0
            current, latest_end = (invocation, model_call), floor
        if floor - CLOCK_STEP < starts[number - 1] < floor:
            starts[number - 1] = floor
        latest_end = max(latest_end, steps[number - 1].end, starts[number - 1])
    for step in steps:
        if step.parent:
            starts[step.number - 1] = max(starts[step.number - 1], starts[step.parent.number - 1])
    return starts
