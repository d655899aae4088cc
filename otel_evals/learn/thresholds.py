"""Chooses a round number that lies between the values of good runs and those of bad ones."""

from collections.abc import Sequence
from math import floor, isfinite, log10
from typing import Any, NamedTuple

_TIMES_AT_A_CAP = 3
_CLEAR_MARGIN = 1.25


class Limit(NamedTuple):
    """A comparison that the good values pass."""

    test: str
    """Such as `<= 20`."""
    is_clear: bool
    """The bad values lie too far out to be the tail of the good ones."""


def is_number(value: Any) -> bool:
    """Says whether a value is a number of ordinary size, and no truth value."""
    return type(value) in (int, float) and abs(value) < 1e15 and isfinite(value)


def limit_between(good: Sequence[Any], bad: Sequence[Any]) -> Limit | None:
    """Returns a limit that keeps out the bad values above the good ones, or else those below."""
    if not good or not all(map(is_number, good)):
        return None
    low, high = min(good), max(good)
    if above := [one for one in bad if is_number(one) and one > high >= 0]:
        if good.count(high) >= _TIMES_AT_A_CAP and low < high:
            return Limit(f"<= {high:.15g}", is_clear=True)
        return Limit(f"<= {_round_between(high, min(above)):.15g}", min(above) >= _CLEAR_MARGIN * high)
    if below := [one for one in bad if is_number(one) and one < low and low > 0]:
        test = "> 0" if max(below) <= 0 else f">= {_round_between(low, max(below)):.15g}"
        return Limit(test, _CLEAR_MARGIN * max(below) <= low)
    return None


def least_above(small: Sequence[Any], large: Sequence[Any]) -> float | None:
    """Returns a round number that is above all the small values and no large one, if there is any."""
    if not small or not all(map(is_number, (*small, *large))) or not 0 < max(small) < min(large):
        return None
    least = _round_between(max(small), min(large))
    least = least if least > max(small) else min(large)
    return int(least) if least == int(least) else least


def _round_between(good: float, bad: float) -> float:
    """Returns the roundest number from a good value up to, but not at, a bad one."""
    unit = 10.0 ** floor(log10(max(good, bad, 1e-9)))
    for step in (unit / divisor for divisor in (1, 2, 10, 20, 100, 200, 1000)):
        nearest = round(step * (-(-good // step) if good < bad else good // step), 12)
        if min(good, bad) <= nearest <= max(good, bad) and nearest not in (bad, 0):
            return nearest
    return good
