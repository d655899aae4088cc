"""Checks a figure against `[min, max]`, or against the `min` and `max` keys of a count."""

from math import inf

from otel_evals.model.results import Outcome
from otel_evals.model.text import counted
from otel_evals.rules.base import Finding, NonNegative, Options

Range = tuple[float | None, float | None]


def require_possible(bounds: Range, *, least: float = 0) -> None:
    """Refuses a range that holds no figure, for a figure that is never below `least`."""
    low, high = limits(bounds)
    if not low <= high:
        raise ValueError(f"the minimum, {low:g}, is above the maximum, {high:g}")
    if high < least:
        raise ValueError(f"the figure is never below {least:g}, so a maximum of {high:g} cannot be met")


def limits(bounds: Range) -> tuple[float, float]:
    """Returns the ends of a range, with infinity for an open one."""
    low, high = bounds
    return -inf if low is None else low, inf if high is None else high


def expected(bounds: Range) -> str:
    """Words a range, as in "expected 1 to 40"."""
    low, high = bounds
    if low is None:
        return "no range is set" if high is None else f"expected at most {_shown(high)}"
    if high is None:
        return f"expected at least {_shown(low)}"
    return f"expected {_shown(low)}" if low == high else f"expected {_shown(low)} to {_shown(high)}"


def measured(name: str, figure: float, bounds: Range) -> Finding:
    """Returns a pass or a failure that gives the figure and its range."""
    low, high = limits(bounds)
    figure = round(figure, 4)  # What is compared is what is shown.
    outcome: Outcome = "pass" if low <= figure <= high else "fail"
    return Finding(outcome, f"{name} is {_shown(figure)}; {expected(bounds)}", figure=figure)


def _shown(number: float) -> str:
    return f"{number:,.4f}".rstrip("0").rstrip(".")


class Bounds(Options, frozen=True, kw_only=True):
    """The least and the most that a count may be."""

    min: NonNegative | None = None
    """With neither bound, at least 1."""
    max: NonNegative | None = None

    def __post_init__(self) -> None:
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError(f"min {self.min} is above max {self.max}, so no run can pass")

    @property
    def least(self) -> int:
        return int(self.max is None) if self.min is None else self.min

    def hold(self, sure: int, possible: float) -> bool | None:
        """Says whether a number that lies between these two is within the bounds."""
        if possible < self.least or (self.max is not None and sure > self.max):
            return False
        return (sure >= self.least and (self.max is None or possible <= self.max)) or None

    def expecting(self, noun: str) -> str:
        if self.max is None:
            return f"at least {counted(self.least, noun)}"
        if self.least == self.max:
            return f"exactly {counted(self.max, noun)}" if self.max else f"no {noun}"
        return (
            f"{self.least} to {counted(self.max, noun)}"
            if self.least
            else f"at most {counted(self.max, noun)}"
        )
