"""Defines the comparison of two rounds. It is JSON output as it is, so a released field is kept for good."""

from typing import Literal

from msgspec import Struct, field

from otel_evals.model.usage import format_mean

# `results.Outcome`, which cannot be imported from here: a report holds its comparison.
_Verdict = Literal["pass", "fail", "inconclusive"]

Change = Literal["broke", "fell", "undecided", "gone", "new", "changed", "known_failure", "fixed", "steady"]

DRIFT_TOLERANCE = 0.2
"""The share of its old value by which a figure's mean may move without remark, unless another is given."""


class Standing(Struct, frozen=True, kw_only=True):
    """How one case did in one round."""

    verdict: _Verdict
    """By the case's own `min_pass_rate`."""
    passed: int
    inconclusive: int
    runs: int
    interval: tuple[float, float]
    """The 95% Wilson interval of the pass rate."""


class Drift(Struct, frozen=True, kw_only=True):
    """A figure whose mean moved past the tolerance."""

    rule: str
    """The rule in one line of YAML."""
    before: float
    after: float
    blocking: bool
    """A blocking rule has its own limit, so its drift is shown and not warned about."""


class Rise(Struct, frozen=True, kw_only=True):
    """A marked rise in what a run of the case uses on average. It changes no verdict."""

    measure: str
    """`tokens`, `cost` or `seconds`."""
    before: float
    after: float

    def __str__(self) -> str:
        before, after = format_mean(self.measure, self.before), format_mean(self.measure, self.after)
        return f"{self.measure} rose {self.after / self.before:.1f} times, from {before} to {after} a run"


class CaseChange(Struct, frozen=True, kw_only=True):
    """How one case changed from one round to the other."""

    case: str
    change: Change
    verdict: _Verdict
    """What the case counts as when only regressions count."""
    before: Standing | None
    after: Standing | None
    p_value: float | None = None
    """The chance of so large a fall in an unchanged case, before the correction across the suite."""
    newly_failing: tuple[str, ...] = ()
    """The blocking rules that some run fails now and none failed before."""
    drifts: tuple[Drift, ...] = ()
    rises: tuple[Rise, ...] = ()
    holdout: bool = False


class Comparison(Struct, frozen=True, kw_only=True):
    """What changed between two rounds, case by case."""

    verdict: _Verdict
    """The worst of the cases' verdicts."""
    cases: list[CaseChange]
    """Worst first."""
    pass_hat_k: dict[str, tuple[float, float]] = field(default_factory=dict)
    """Before and after, over the cases that are the same in both rounds."""
    warnings: list[str] = field(default_factory=list)
    only_regressions: bool = False
    """Whether `verdict` is also the verdict of the report that holds this."""

    @property
    def excused(self) -> set[str]:
        """Returns the failing cases that do not fail the report."""
        if not self.only_regressions:
            return set()
        return {case.case for case in self.cases if case.change == "known_failure"}
