"""A figure and the `[min, max]` that it should lie in."""

from math import inf

from otel_evals.model.results import Outcome
from otel_evals.rules.base import Finding

Range = tuple[float | None, float | None]


def require_possible(bounds: Range, *, least: float = 0) -> None:
    """Refuse a range that holds every figure or none, for a figure that is never below `least`."""
    low, high = limits(bounds)
    if bounds == (None, None):
        raise ValueError("give a minimum, a maximum or both")
    if not low <= high:
        raise ValueError(f"the minimum, {low:g}, is above the maximum, {high:g}")
    if high < least:
        raise ValueError(f"the figure is never below {least:g}, so a maximum of {high:g} cannot be met")


def limits(bounds: Range) -> tuple[float, float]:
    low, high = bounds
    return -inf if low is None else low, inf if high is None else high


def expected(bounds: Range) -> str:
    low, high = bounds
    if low is not None and high is not None:
        return f"expected {_shown(low)}" if low == high else f"expected {_shown(low)} to {_shown(high)}"
    low, high = limits(bounds)
    return f"expected at most {_shown(high)}" if low == -inf else f"expected at least {_shown(low)}"


def measured(name: str, figure: float, bounds: Range) -> Finding:
    """Pass or fail, with the figure and its range in both."""
    low, high = limits(bounds)
    figure = round(figure, 4)  # What is compared is what is shown.
    outcome: Outcome = "pass" if low <= figure <= high else "fail"
    return Finding(outcome, f"{name} is {_shown(figure)}; {expected(bounds)}", figure=figure)


def _shown(number: float) -> str:
    return f"{number:,.4f}".rstrip("0").rstrip(".")
