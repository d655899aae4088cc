"""Decides which of two steps came first.

A is before B when A ended no later than B started, or B's span descends from A's. Other steps are
parallel. Coarse clocks tie, so steps are compared by the moments `opened` and `closed`, which take
model calls into account and mean nothing outside their run:

    a.closed <  b.opened    A is before B
    a.closed == b.opened    the clocks tie and no model call decides: A may be before B
    a.closed >  b.opened    A is not before B, unless B descends from it
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from otel_evals.model.run import Step


def descends(step: Step, ancestor: Step) -> bool:
    """Says whether `step` ran inside `ancestor`, at any depth."""
    parent = step.parent
    while parent is not None and parent.number > ancestor.number:
        parent = parent.parent
    return parent is not None and parent.number == ancestor.number


def before(first: Step, second: Step) -> bool:
    """Says whether `first` surely came before `second`."""
    return first.closed < second.opened or descends(second, first)


def may_be_before(first: Step, second: Step) -> bool:
    """Says whether `first` came before `second`, or the clocks leave that open."""
    return first.number != second.number and (first.closed <= second.opened or descends(second, first))


def slack(ties: bool) -> int:
    """Returns how far to widen a comparison of moments, which are whole numbers, so that `ties` pass it."""
    return 1 if ties else 0


def next_steps(steps: Sequence[Step]) -> Iterator[tuple[Step, Step]]:
    """Yields each pair of steps in which one ended before the other began, with no step wholly between."""
    in_order = sorted(steps, key=lambda step: step.opened)
    moments = [step.opened for step in in_order]
    first_end_from = list(accumulate((step.closed for step in reversed(in_order)), min))[::-1]
    for step in steps:
        first = bisect_right(moments, step.closed)
        if first < len(in_order):
            for later in in_order[first : bisect_right(moments, first_end_from[first])]:
                yield step, later
