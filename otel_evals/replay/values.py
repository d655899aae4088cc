"""Collects what the replay's function returned, and gives it back in the order of the runs."""

import heapq
from collections.abc import Iterable, Iterator
from itertools import pairwise
from operator import attrgetter

from otel_evals.model.spool import Spool
from otel_evals.replay.assembly import RunValue

_in_order = attrgetter("start", "run_id", "key")


class RunValues:
    """Sorts by start and id. Past `most_held` values it is a merge sort through a temporary file."""

    def __init__(self, most_held: int | None) -> None:
        self._most_held = most_held
        self._held: list[RunValue] = []
        self._spool = Spool[RunValue](0)
        self._bounds = [0]
        """Where each sorted stretch of the spool begins and ends."""
        self._discarded: list[tuple[int, set[str]]] = []
        """Keys whose values are void, each with the length that the spool had by then."""

    def extend(self, values: Iterable[RunValue]) -> None:
        self._held += values
        if self._most_held is not None and len(self._held) > self._most_held:
            for value in sorted(self._held, key=_in_order):
                self._spool.append(value)
            self._held = []
            self._bounds.append(len(self._spool))

    def discard(self, keys: set[str]) -> None:
        """Forgets the values of these traces, which are to be read again."""
        if keys:
            self._held = [one for one in self._held if one.key not in keys]
            self._discarded += [(len(self._spool), keys)] if self._spool else []

    def __bool__(self) -> bool:
        return bool(self._held) or next(iter(self), None) is not None

    def __iter__(self) -> Iterator[RunValue]:
        self._held.sort(key=_in_order)
        stretches = [self._stretch(start, stop) for start, stop in pairwise(self._bounds)]
        return iter(heapq.merge(*stretches, self._held, key=_in_order))

    def _stretch(self, start: int, stop: int) -> Iterator[RunValue]:
        void = [keys for length, keys in self._discarded if stop <= length]
        return (one for one in self._spool.between(start, stop) if not any(one.key in keys for keys in void))
