"""Reduces a report to counts: all that comparing needs, and what the history keeps of each case."""

from array import array
from collections.abc import Iterable, Sequence
from itertools import islice

from msgspec import Struct, field

from otel_evals.history.statistics import interval
from otel_evals.model.comparison import Standing
from otel_evals.model.results import (
    CaseResult,
    CheckResult,
    Outcome,
    Report,
    Row,
    RuleInfo,
    RunCounts,
    Severity,
)
from otel_evals.model.text import printable
from otel_evals.model.usage import Figure, Usage, figure_of
from otel_evals.telemetry.losses import Loss

_RUNS_AT_ONCE = 1024


class RuleSummary(Struct, frozen=True, omit_defaults=True):
    """One rule over a case's runs."""

    # Stored as JSON in the history, so a field is kept for good and a new one needs a default.
    rule: str
    severity: Severity
    text: str
    counts: RunCounts
    figure: Figure | None = None
    judges: tuple[str, ...] = ()
    """The models that answered it."""


class RowSummary(Struct, frozen=True):
    """One row of a dataset over its runs. It is stored as JSON in the history."""

    place: str
    counts: RunCounts


class CaseSummary(Struct, frozen=True, kw_only=True):
    """One case over its runs."""

    case: str
    fingerprint: str
    counts: RunCounts
    min_pass_rate: float = 1.0
    policy: bool = False
    holdout: bool = False
    rules: tuple[RuleSummary, ...] = ()
    crashed: int = 0
    """The runs that failed because the agent crashed or ended in an error."""
    usage: Usage = Usage()
    rows: dict[str, RowSummary] = field(default_factory=dict)
    """By the row's key."""

    @property
    def verdict(self) -> Outcome:
        """The verdict by the case's own bar. A report's may also hold a fall from an older baseline."""
        return self.counts.verdict(self.min_pass_rate)

    @property
    def standing(self) -> Standing:
        return Standing(
            verdict=self.verdict,
            passed=self.counts.passed,
            inconclusive=self.counts.inconclusive,
            runs=self.counts.total,
            interval=interval(self.counts.passed, self.counts.total),
        )

    @property
    def judges(self) -> list[str]:
        return sorted({judge for rule in self.rules for judge in rule.judges})


class RoundSummary(Struct, frozen=True):
    """One round without its runs."""

    cases: Sequence[CaseSummary]
    models: Sequence[str] = ()
    losses: Sequence[Loss] = ()
    losses_allowed: bool = False


def summarize(report: Report) -> RoundSummary:
    cases = [_summarize_case(case) for case in report.cases]
    return RoundSummary(cases, report.summary.models, report.losses, report.losses_allowed)


def judge_change(pairs: Iterable[tuple[CaseSummary, CaseSummary]]) -> str | None:
    """Returns a warning if some case, given before and after, was judged by another model."""
    changes = {
        f"from {', '.join(before.judges)} to {', '.join(after.judges)}"
        for before, after in pairs
        if before.judges and after.judges and before.judges != after.judges
    }
    if not changes:
        return None
    return printable(
        f"the judge model changed {' and '.join(sorted(changes))}: its scores are not comparable"
    )


def _summarize_case(case: CaseResult) -> CaseSummary:
    crashed, rules, rows = 0, [_RuleTally() for _ in case.rules], dict[Row, list[Outcome]]()
    runs = iter(case.runs)  # They may be on disk, so they are read once, a few at a time.
    while some := list(islice(runs, _RUNS_AT_ONCE)):
        crashed += sum(run.verdict == "fail" and run.failure is not None for run in some)
        for place, rule in enumerate(rules):
            rule.add([run.checks[place] for run in some])
        for run in some:
            if run.row:
                rows.setdefault(run.row, []).append(run.verdict)
    return CaseSummary(
        case=case.case,
        fingerprint=case.fingerprint,
        counts=case.counts,
        min_pass_rate=case.min_pass_rate,
        policy=case.policy,
        holdout=case.holdout,
        crashed=crashed,
        usage=case.usage,
        rows={row.key: RowSummary(row.place, _count(own)) for row, own in rows.items()},
        rules=tuple(rule.summary(info) for rule, info in zip(rules, case.rules, strict=True)),
    )


class _RuleTally:
    """What one rule's checks have come to so far."""

    def __init__(self) -> None:
        self._counts = _count([])
        self._scores, self._figures = array("d"), array("d")
        self._judges: set[str] = set()

    def add(self, checks: Sequence[CheckResult]) -> None:
        self._counts = RunCounts.sum_of([self._counts, _count([check.outcome for check in checks])])
        judgements = [check.judgement for check in checks if check.judgement is not None]
        self._scores.extend([judgement.score for judgement in judgements])
        self._figures.extend([check.figure for check in checks if check.figure is not None])
        self._judges.update([judgement.model for judgement in judgements])

    def summary(self, info: RuleInfo) -> RuleSummary:
        figure, judges = figure_of(self._scores or self._figures), tuple(sorted(self._judges))
        return RuleSummary(info.rule, info.severity, info.text, self._counts, figure, judges)


def _count(outcomes: list[Outcome]) -> RunCounts:
    return RunCounts(outcomes.count("pass"), outcomes.count("fail"), outcomes.count("inconclusive"))
