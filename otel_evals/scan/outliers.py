"""Finds the runs that took far more steps, tokens or time than others of the same agent and case."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import quantiles
from typing import NamedTuple

from otel_evals.scan.scanner import ScannedRun

_FEWEST_RUNS = 20
_TIMES_THE_MEDIAN = 5
_FAR_OUT = 3


class _Measure(NamedTuple):
    name: str
    least_excess: float
    """A smaller difference from the median is not worth a look, whatever the ratio."""


_MEASURES = (_Measure("steps", 15), _Measure("tokens", 10_000), _Measure("seconds", 60))


def outliers(runs: Sequence[ScannedRun]) -> dict[str, str]:
    """Returns a message for the id of each outlier."""
    alike: dict[object, list[ScannedRun]] = defaultdict(list)
    for run in runs:
        alike[run.traits.like].append(run)
    found: dict[str, str] = {}
    for peers in alike.values():
        for measure in reversed(_MEASURES) if len(peers) >= _FEWEST_RUNS else ():
            found.update(_far_out(peers, measure))
    return found


def _far_out(peers: list[ScannedRun], measure: _Measure) -> Iterator[tuple[str, str]]:
    """Applies Tukey's far fence to ratios, since the sizes of tasks differ by factors.

    Figures are taken per turn: that a user had much to ask is no fault of the agent's.
    """

    def figure(run: ScannedRun) -> float:
        total: float = getattr(run, measure.name) or 0
        return total / run.turns

    figures = [one for one in map(figure, peers) if one > 0]
    if len(figures) < _FEWEST_RUNS:
        return
    low, median, high = quantiles(figures)
    fence = max(high * (high / low) ** _FAR_OUT, median * _TIMES_THE_MEDIAN, median + measure.least_excess)
    for run in peers:
        if figure(run) > fence:
            took = f"{figure(run):,.0f} {measure.name}{' a turn' if run.turns > 1 else ''}"
            usual = f"{median:,.1f}".removesuffix(".0")
            yield run.id, f"it took {took}, where the median of {len(figures):,} runs like it is {usual}"
