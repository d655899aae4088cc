"""Prepares a case for the page: its standing, its problems, and each run's findings."""

from collections.abc import Mapping, Sequence

from msgspec import Struct, field

from otel_evals.history.reading import TrendPoint
from otel_evals.history.statistics import interval
from otel_evals.model.comparison import CaseChange, Change
from otel_evals.model.results import (
    NOT_JUDGED,
    CheckResult,
    Outcome,
    RuleInfo,
    RunCounts,
    RunResult,
    Severity,
)
from otel_evals.model.text import listed, printable
from otel_evals.reports import comparison
from otel_evals.reports.common import figures
from otel_evals.reports.common.problems import CaseStatus, Problem, ProblemKind, is_absent, place
from otel_evals.reports.html.comparison import Alignment
from otel_evals.reports.html.paths import PathGraph
from otel_evals.reports.html.texts import lines

_MOST_WAYS = 3
_MOST_ROWS = 8
_MOST_POINTED = 200
_LONGEST_MESSAGE = 1000
_LONGEST_FAILURE = 4000


class _FindingView(Struct, frozen=True, omit_defaults=True, gc=False):
    outcome: Outcome
    message: str
    steps: tuple[int, ...]
    setting: str = ""
    """How to record what was missing."""
    figure: float | None = None
    judge: str | None = None
    turn: int | None = None
    output: str = ""
    unjudged: bool = False
    """No rule could be applied to the run."""


class _RunView(Struct, omit_defaults=True, gc=False):
    id: str
    verdict: Outcome
    findings: list[int]
    """For each rule, an index in `CaseView.findings`: most runs have the same findings as others."""
    failure: str | None = None
    alignments: list[Alignment] = field(default_factory=list)
    row: str | None = None
    absent: bool = False


class _RuleView(Struct):
    name: str
    text: str
    severity: Severity
    place: str
    because: str | None


class _Way(Struct):
    message: str
    runs: int
    example: str


class _ProblemView(Struct):
    kind: ProblemKind
    rule: str
    because: str | None
    runs: int
    ways: list[_Way]
    rows: str
    """The rows of the case's dataset in which it occurred."""


class _BaselineView(Struct):
    change: Change
    heading: str
    before: str | None
    notes: list[str]


class _PastRound(Struct):
    id: int
    recorded: str
    label: str | None
    commit: str | None
    verdict: Outcome
    counts: RunCounts
    interval: tuple[float, float]
    edited: bool
    """The case changed since the round before, so the two measure different things."""


class CaseView(Struct, kw_only=True):
    """A case as the scripts read it."""

    name: str
    place: str
    verdict: Outcome
    excused: bool
    holdout: bool
    policy: bool
    counts: RunCounts
    passed: str
    rate: str
    interval: tuple[float, float] | None
    needs: float
    reason: str
    baseline: _BaselineView | None
    problems: list[_ProblemView]
    rules: list[_RuleView]
    findings: list[_FindingView]
    runs: list[_RunView]
    trend: list[_PastRound]
    paths: PathGraph


def case_view(
    status: CaseStatus,
    shown: Sequence[RunResult],
    *,
    change: CaseChange | None,
    trend: Sequence[TrendPoint],
    paths: PathGraph,
    alignments: Mapping[str, list[Alignment]] | None = None,
) -> CaseView:
    """Returns the case with the findings of the `shown` runs. Its counts cover all of its runs."""
    case, rate = status.case, figures.pass_rate(status.case)
    findings: dict[_FindingView, int] = {}
    runs = [_run(run, findings, (alignments or {}).get(run.id, [])) for run in shown]
    return CaseView(
        name=printable(case.case),
        place=place(case.file, case.line),
        verdict=case.verdict,
        excused=status.excused,
        holdout=case.holdout,
        policy=case.policy,
        counts=case.counts,
        passed=figures.runs_passed(case),
        rate=rate,
        interval=interval(case.counts.passed, case.counts.total) if rate else None,
        needs=case.min_pass_rate,
        reason=figures.reason(status),
        baseline=_baseline(change) if change else None,
        problems=[_problem(problem) for problem in status.problems],
        rules=[_rule(rule, case.file) for rule in case.rules],
        findings=list(findings),
        runs=runs,
        trend=[_round(point, trend[max(at - 1, 0)]) for at, point in enumerate(trend)],
        paths=paths,
    )


def _rule(rule: RuleInfo, file: str | None) -> _RuleView:
    text, because = printable(rule.text, _LONGEST_MESSAGE), _line(rule.because)
    return _RuleView(rule.rule, text, rule.severity, place(file, rule.line), because)


def _line(text: str | None) -> str | None:
    return text and printable(text, _LONGEST_MESSAGE)


def _run(run: RunResult, findings: dict[_FindingView, int], alignments: list[Alignment]) -> _RunView:
    found = [findings.setdefault(_finding(check), len(findings)) for check in run.checks]
    failure = run.failure and lines(run.failure[:_LONGEST_FAILURE])
    row = _line(str(run.row)) if run.row else None
    return _RunView(printable(run.id), run.verdict, found, failure, alignments, row, is_absent(run))


def _finding(check: CheckResult) -> _FindingView:
    judge = None
    if (judgement := check.judgement) and not check.message:  # A message says all this itself.
        reason = f": {judgement.reason}" if judgement.reason else ""
        judge = printable(f"{judgement.model} scored it {judgement.score:g}{reason}", _LONGEST_MESSAGE)
    message, setting = (printable(part, _LONGEST_MESSAGE) for part in (check.statement, check.setting or ""))
    figure = None if judge else check.figure and round(check.figure, 2)
    return _FindingView(
        outcome=check.outcome,
        message=message,
        steps=check.steps[:_MOST_POINTED],
        setting=setting,
        figure=figure,
        judge=judge,
        turn=check.turn,
        output="\n".join(printable(line, _LONGEST_MESSAGE) for line in check.output),
        unjudged=check.cause == NOT_JUDGED,
    )


def _problem(problem: Problem) -> _ProblemView:
    ways = [
        _Way(printable(group.check.statement, _LONGEST_MESSAGE), group.runs, printable(group.run.id))
        for group in problem.groups[:_MOST_WAYS]
    ]
    rows = list({row: None for group in problem.groups for row in group.rows})
    return _ProblemView(
        problem.kind, problem.check.rule, _line(problem.because), problem.runs, ways, listed(rows, _MOST_ROWS)
    )


def _baseline(change: CaseChange) -> _BaselineView:
    before = comparison.standing_rate(change.before) if change.before else None
    return _BaselineView(
        change.change, comparison.HEADINGS[change.change], before, comparison.notes_on(change)
    )


def _round(point: TrendPoint, previous: TrendPoint) -> _PastRound:
    return _PastRound(
        id=point.id,
        recorded=printable(point.recorded_at),
        label=point.label and printable(point.label, 60),
        commit=point.commit and printable(point.commit, 60),
        verdict=point.verdict,
        counts=point.runs,
        interval=point.interval,
        edited=point.fingerprint != previous.fingerprint,
    )
