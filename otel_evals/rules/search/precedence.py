"""Answers questions of `model.order` for many steps at once, without comparing all pairs."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import accumulate
from operator import attrgetter

from otel_evals.model.order import slack
from otel_evals.model.run import Step
from otel_evals.rules.time_limit import TooSlowError

MAX_STATES = 100_000
"""A search that needs more states than this, beyond one a step, is inconclusive."""
LATEST_KEPT = 5
"""How many of the latest steps before a moment a pool remembers."""

by_closing = attrgetter("closed")
by_number = attrgetter("number")
by_opening = attrgetter("opened")


class Budget:
    """The number of states that a search may still visit."""

    def __init__(self, allowance: int) -> None:
        self._left = MAX_STATES + allowance

    def spend(self, states: int = 1) -> None:
        self._left -= states
        if self._left < 0:
            raise TooSlowError(
                f"the steps can be matched in too many ways: the search stopped after {MAX_STATES:,} states. "
                "Make the patterns more specific, or narrow the rule with `among`"
            )


class Lineage:
    """Numbers nested steps so that each one's descendants lie in one range. False if none is nested."""

    def __init__(self, steps: Sequence[Step]) -> None:
        self.ranges: dict[int, range] = {}
        parents: dict[int, int] = {}
        for step in steps:
            while step.parent is not None and step.number not in parents:
                parents[step.number] = step.parent.number
                step = step.parent
        if parents:
            self._number(parents)

    def _number(self, parents: dict[int, int]) -> None:
        numbers = sorted({*parents, *parents.values()})
        sizes = dict.fromkeys([0, *numbers], 1)
        for number in reversed(numbers):
            sizes[parents.get(number, 0)] += sizes[number]
        free = {0: 0}
        for number in numbers:
            parent = parents.get(number, 0)
            own = self.ranges[number] = range(free[parent], free[parent] + sizes[number])
            free[parent], free[number] = own.stop, own.start + 1

    def __bool__(self) -> bool:
        return bool(self.ranges)

    def descends(self, step: Step, ancestor: Step) -> bool:
        own, other = self.ranges.get(step.number), self.ranges.get(ancestor.number)
        return own is not None and other is not None and other.start < own.start < other.stop

    def is_parent(self, step: Step) -> bool:
        return len(self.ranges.get(step.number, ())) > 1

    def before(self, first: Step, second: Step, *, ties: bool) -> bool:
        """Says whether one step is before another or, with `ties`, whether it may be."""
        timed = first.closed - slack(ties) < second.opened and first.number != second.number
        return timed or self.descends(second, first)


class Pool:
    """Some steps, ready to say whether one of them is before or after another step."""

    def __init__(self, steps: Iterable[Step], lineage: Lineage) -> None:
        self._steps = list(steps)
        self._lineage = lineage

    def one_before(self, step: Step, *, ties: bool) -> Step | None:
        for first in self._first_closed:
            if first.closed - slack(ties) < step.opened and first.number != step.number:
                return first
        own = self._lineage.ranges.get(step.number)
        if own is None:
            return None
        place = bisect_left(self._starts, own.start)
        return widest if place and self._lineage.descends(step, widest := self._widest[place - 1]) else None

    def one_after(self, step: Step, *, ties: bool) -> Step | None:
        for last in self._last_opened:
            if step.closed - slack(ties) < last.opened and last.number != step.number:
                return last
        own = self._lineage.ranges.get(step.number)
        if own is None:
            return None
        place = bisect_right(self._starts, own.start)
        return self._nested[place] if place < len(self._starts) and self._starts[place] < own.stop else None

    def latest_before(self, step: Step, *, ties: bool) -> list[Step]:
        """Returns the `LATEST_KEPT` steps before this one that began last, and its nearest ancestor."""
        steps, latest = self._by_closing
        place = bisect_left(steps, step.opened + slack(ties), key=by_closing)
        found = [one for one in latest[place] if one.number != step.number]
        parent = step.parent
        while parent is not None and parent.number not in self._by_number:
            parent = parent.parent
        return found if parent is None else [*found, self._by_number[parent.number]]

    @cached_property
    def _by_closing(self) -> tuple[list[Step], list[list[Step]]]:
        """Returns the steps in the order of closing and, for each prefix of those, the latest to begin."""
        steps = sorted(self._steps, key=by_closing)
        latest: list[list[Step]] = [[]]
        for step in steps:
            latest.append(sorted([*latest[-1], step], key=by_number)[-LATEST_KEPT:])
        return steps, latest

    @cached_property
    def _by_number(self) -> dict[int, Step]:
        return {step.number: step for step in self._steps}

    # Two of each, since one may be the step that is asked about.
    @cached_property
    def _first_closed(self) -> list[Step]:
        return sorted(self._steps, key=by_closing)[:2]

    @cached_property
    def _last_opened(self) -> list[Step]:
        return sorted(self._steps, key=by_opening)[:-3:-1]

    @cached_property
    def _nested(self) -> list[Step]:
        ranges = self._lineage.ranges
        return sorted((s for s in self._steps if s.number in ranges), key=lambda s: ranges[s.number].start)

    @cached_property
    def _starts(self) -> list[int]:
        return [self._lineage.ranges[step.number].start for step in self._nested]

    @cached_property
    def _widest(self) -> list[Step]:
        """Returns, for each prefix of `_nested`, the step whose range reaches furthest."""
        ranges = self._lineage.ranges

        def wider(one: Step, other: Step) -> Step:
            return one if ranges[one.number].stop >= ranges[other.number].stop else other

        return list(accumulate(self._nested, wider))
