"""Computes intervals for pass rates, and tells a fall from noise."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate
from math import exp, lgamma, sqrt
from typing import NamedTuple

ALPHA = 0.04
"""How often, at most, a whole unchanged suite has some case flagged. It leaves room under one in twenty."""
_Z = 1.959963984540054
# Chances that are equal on paper differ in their last bits.
_ROUNDING = 1 + 1e-9


def interval(passes: int, runs: int) -> tuple[float, float]:
    """Returns the 95% Wilson interval of a pass rate. With no run, any rate is possible."""
    if not runs:
        return 0.0, 1.0
    centre = (passes + _Z**2 / 2) / (runs + _Z**2)
    reach = _Z * sqrt(passes * (runs - passes) / runs + _Z**2 / 4) / (runs + _Z**2)
    return abs(round(centre - reach, 6)), round(centre + reach, 6)


class FallTest(NamedTuple):
    """Fisher's exact test, one-sided, of whether a pass rate fell."""

    p_value: float
    attainable: Sequence[float]
    """Every p-value that these runs could have given with the same passes in all, ascending."""

    def chance_of(self, level: float) -> float:
        """Returns how often an unchanged case gives a p-value of `level` or less."""
        place = bisect_right(self.attainable, level * _ROUNDING)
        return self.attainable[place - 1] if place else 0.0


def fall_test(passes_before: int, runs_before: int, passes_after: int, runs_after: int) -> FallTest:
    passes = passes_before + passes_after
    fewest, most = max(0, passes - runs_before), min(passes, runs_after)
    ways = _log_choose(runs_before + runs_after, passes)
    chances = (
        exp(_log_choose(runs_after, after) + _log_choose(runs_before, passes - after) - ways)
        for after in range(fewest, most + 1)
    )
    attainable = list(accumulate(chances))
    return FallTest(min(attainable[passes_after - fewest], 1.0), attainable)


def significant(tests: Sequence[FallTest]) -> set[int]:
    """Returns the indexes of the tests that show a fall, with at most an `ALPHA` chance of a false one.

    This is Holm's step-down procedure with each test charged what it could really contribute. A case
    that passed every run in both rounds cannot give a small p-value, so it costs the others no power.
    """
    ranked = sorted(range(len(tests)), key=lambda index: tests[index].p_value)
    for rank, index in enumerate(ranked):
        level = tests[index].p_value
        if sum(tests[other].chance_of(level) for other in ranked[rank:]) > ALPHA * _ROUNDING:
            return set(ranked[:rank])
    return set(ranked)


def _log_choose(total: int, chosen: int) -> float:
    return lgamma(total + 1) - lgamma(chosen + 1) - lgamma(total - chosen + 1)
