"""Groups what went wrong in a case by rule and by cause."""

from collections.abc import Hashable, Iterable, Iterator
from typing import Literal, get_args

from msgspec import Struct, field

from otel_evals.model.comparison import Change
from otel_evals.model.results import (
    NOT_JUDGED,
    CaseResult,
    CheckResult,
    Outcome,
    Report,
    Row,
    RunResult,
    StepLine,
    steps_near,
)
from otel_evals.model.text import printable

ProblemKind = Literal["fail", "inconclusive", "tolerated", "warn", "review"]
"""`tolerated` is a blocking check that did not pass, in a case that the gate lets through all the same."""

GONE = "it is in the baseline but was not checked"


class RunGroup(Struct):
    """The runs in which a rule did not pass for the same cause, and the first of them."""

    run: RunResult
    check: CheckResult
    runs: int = 0
    settings: dict[str, None] = field(default_factory=dict)
    """How each of their producers is made to record what was missing."""
    rows: dict[Row, None] = field(default_factory=dict)
    """Their rows of the case's dataset."""


class Problem(Struct):
    """One rule with one outcome, over a case's runs."""

    kind: ProblemKind
    line: int | None
    groups: list[RunGroup]
    """The commonest first."""
    because: str | None = None

    @property
    def check(self) -> CheckResult:
        """Returns the check of the first run with the commonest cause."""
        return self.groups[0].check

    @property
    def runs(self) -> int:
        return sum(group.runs for group in self.groups)


class CaseStatus(Struct):
    """One case as the gate sees it."""

    case: CaseResult
    verdict: Outcome
    """What it adds to the exit code. With --only-regressions that can be milder than its own verdict."""
    problems: list[Problem]
    """The gravest first, then in the case file's order."""
    change: Change | None = None

    @property
    def excused(self) -> bool:
        """Returns whether the case did not pass, but is a known failure that the gate lets through."""
        return self.verdict == "pass" != self.case.verdict

    def of_kind(self, *kinds: ProblemKind) -> list[Problem]:
        return [problem for problem in self.problems if problem.kind in kinds]


def case_statuses(report: Report) -> list[CaseStatus]:
    """Returns each case of the report with its problems, and what it adds to the exit code."""
    comparison = report.comparison
    changes = {change.case: change for change in comparison.cases} if comparison else {}
    found = []
    for case in report.cases:
        change = changes.get(case.case)
        verdict = change.verdict if change and comparison and comparison.only_regressions else case.verdict
        found.append(
            CaseStatus(case, verdict, problems(case, case.runs, verdict), change.change if change else None)
        )
    return found


def gravest_first(found: Iterable[CaseStatus]) -> list[CaseStatus]:
    """Returns the failed cases, then the inconclusive ones, then those that passed."""
    return sorted(found, key=lambda status: ("fail", "inconclusive", "pass").index(status.verdict))


def gone(report: Report) -> list[str]:
    """Returns the cases that only the baseline holds. They make the report inconclusive."""
    return [case.case for case in report.comparison.cases if not case.after] if report.comparison else []


def place(file: str | None, line: int | None) -> str:
    """Returns `file:line`, or as much of it as is known."""
    return printable(f"{file}:{line}" if file and line else file or "")


def is_absent(run: RunResult) -> bool:
    """Returns whether the result stands for a dataset's row that has no run."""
    return run.row is not None and run.id == run.row.place


def crash(run: RunResult) -> CheckResult | None:
    """Returns the agent's crash as a check that did not pass, which is how reports show it."""
    return CheckResult("agent", "block", run.verdict, run.crash.reason, ()) if run.crash else None


def problems(case: CaseResult, runs: Iterable[RunResult], verdict: Outcome) -> list[Problem]:
    """Groups the checks that did not pass by rule, outcome and cause."""
    grouped: dict[tuple[int, Outcome], dict[Hashable, RunGroup]] = {}
    for run in runs:
        for index, check in _unpassed(run):
            group = grouped.setdefault((index, check.outcome), {}).setdefault(
                _cause(run, check), RunGroup(run, check)
            )
            group.runs += 1
            if run.row:
                group.rows[run.row] = None
            if check.setting:
                group.settings[check.setting] = None
    found = []
    for (index, _), by_cause in sorted(grouped.items(), key=lambda pair: pair[0]):
        groups = sorted(by_cause.values(), key=lambda group: -group.runs)
        rule = case.rules[index] if 0 <= index < len(case.rules) else None
        line, because = (rule.line, rule.because) if rule else (None, None)
        found.append(Problem(_kind(groups[0].check, verdict), line or case.line, groups, because))
    return sorted(found, key=lambda problem: get_args(ProblemKind).index(problem.kind))


def _cause(run: RunResult, check: CheckResult) -> Hashable:
    """Returns what is equal for checks that differ only in step numbers, ids and figures."""
    if check.cause:
        return check.message if check.cause == NOT_JUDGED else check.cause
    if check.figure is not None or check.steps or check.span_ids:
        return frozenset(line.tool for line in run.excerpt if line.number in check.steps)
    return check.message


def _unpassed(run: RunResult) -> Iterator[tuple[int, CheckResult]]:
    if crashed := crash(run):
        yield -1, crashed
    for index, check in enumerate(run.checks):
        if check.outcome != "pass":
            yield index, check
        if check.cause == NOT_JUDGED:  # Every other check says the same.
            return


def _kind(check: CheckResult, verdict: Outcome) -> ProblemKind:
    if check.severity != "block":
        return check.severity
    if verdict == "pass":
        return "tolerated"
    return "fail" if check.outcome == "fail" else "inconclusive"


def steps_around(group: RunGroup) -> list[StepLine]:
    """Returns the part of the run's excerpt that belongs to this check. It stays within the same turns."""
    near = steps_near(group.check.steps)
    turns = {line.turn for line in group.run.excerpt if line.number in group.check.steps}
    return [line for line in group.run.excerpt if line.number in near and line.turn in turns]
