"""Sums up what runs used: steps, tokens, money and time."""

from array import array
from collections.abc import Sequence
from math import dist, fsum, hypot, isfinite, sqrt
from typing import NamedTuple

from msgspec import Struct

_AT_ONCE = 4096


class Figure(Struct, frozen=True):
    """A measure's mean and spread, over the runs that gave it."""

    runs: int
    mean: float
    deviation: float


class RunUsage(NamedTuple):
    """What one run used. A measure that was not recorded in full is None."""

    steps: int | None = None
    tokens: int | None = None
    cost: float | None = None
    seconds: float | None = None


class Usage(Struct, frozen=True, omit_defaults=True):
    """What a run used on average. A measure is left out if no run recorded it in full."""

    steps: Figure | None = None
    tokens: Figure | None = None
    cost: Figure | None = None
    """In dollars."""
    seconds: Figure | None = None


class UsageTally:
    """Collects what runs used, in a few bytes for each."""

    def __init__(self) -> None:
        self._measures = [array("d") for _ in RunUsage._fields]
        self._waiting: list[RunUsage] = []

    def add(self, run: RunUsage) -> None:
        self._waiting.append(run)
        if len(self._waiting) == _AT_ONCE:
            self._pack()

    def usage(self) -> Usage:
        self._pack()
        return Usage(*map(figure_of, self._measures))

    def _pack(self) -> None:
        for packed, values in zip(self._measures, zip(*self._waiting, strict=True), strict=False):
            packed.extend([value for value in values if value is not None])
        self._waiting.clear()


def figure_of(values: Sequence[float]) -> Figure | None:
    """Returns the mean and standard deviation of some values, if there are any and they are finite."""
    if not values or not isfinite(sum(values)):
        return None
    mean = fsum(values) / len(values)
    # `statistics.stdev` works in fractions, which takes longer than all the rest of recording a round.
    parts = (values[start : start + _AT_ONCE] for start in range(0, len(values), _AT_ONCE))
    deviation = hypot(*(dist(part, [mean] * len(part)) for part in parts)) / sqrt(max(len(values) - 1, 1))
    return Figure(len(values), mean, deviation)


def format_mean(measure: str, value: float) -> str:
    """Returns a mean as reports print it."""
    if measure == "cost":
        return f"${value:,.2f}" if value >= 1 else f"${value:.4f}"
    return f"{value:,.0f}" if measure == "tokens" else f"{value:,.1f}"
