"""Puts counts and rates into the words that every report uses."""

from collections import Counter
from collections.abc import Sequence

from otel_evals.history.statistics import interval
from otel_evals.model.comparison import Change
from otel_evals.model.results import CaseResult, Report, RunCounts
from otel_evals.model.text import counted, printable
from otel_evals.reports.common.problems import CaseStatus, ProblemKind, gone

HEADLINES = {"pass": "Passed", "fail": "Failed", "inconclusive": "Inconclusive"}
_ASIDES: tuple[ProblemKind, ProblemKind] = ("warn", "review")
_CHANGES: dict[Change | None, str] = {
    "broke": "broke since the baseline",
    "fell": "fell below the baseline",
    "known_failure": "known failure",
}


def percent(share: float) -> str:
    """Returns a share as a percentage, which is never rounded to 100% or to 0%."""
    return f"{min(max(share, 0.01), 0.99) if 0 < share < 1 else share:.0%}"


def _interval_text(passed: int, runs: int) -> str:
    low, high = interval(passed, runs)
    return f"({percent(low).removesuffix('%')}–{percent(high)})"


def fraction(passed: int, runs: int) -> str:
    """Returns passes over runs, with the 95% interval if there are several runs."""
    if runs < 2:
        return f"{passed}/{runs}" if runs else "no runs"
    return f"{passed:,}/{runs:,} {_interval_text(passed, runs)}"


def tally(counts: RunCounts) -> str:
    """Returns counts as words, such as "2 failed, 7 passed"."""
    named = (("failed", counts.failed), ("inconclusive", counts.inconclusive), ("passed", counts.passed))
    return ", ".join(f"{number:,} {word}" for word, number in named if number)


def case_counts(cases: Sequence[CaseResult]) -> RunCounts:
    """Counts cases by their verdict."""
    verdicts = Counter(case.verdict for case in cases)
    return RunCounts(verdicts["pass"], verdicts["fail"], verdicts["inconclusive"])


def totals(report: Report) -> str:
    """Returns the round in one line, such as "3 cases (1 failed, 2 passed), 9 runs (9 passed)"."""
    parts = [("case", case_counts([case for case in report.cases if not case.holdout]))]
    parts.append(("held-out case", case_counts([case for case in report.cases if case.holdout])))
    parts.append(("run", report.summary.runs))
    text = ", ".join(f"{counted(each.total, noun)} ({tally(each)})" for noun, each in parts if each.total)
    if report.comparison and (excused := report.comparison.excused):
        text += f"; {counted(len(excused), 'known failure')} let through"
    if missing := gone(report):
        text += f"; {counted(len(missing), 'case')} of the baseline not checked"
    if left_out := report.summary.runs_not_selected:
        text += f"; {counted(left_out, 'run')} not selected"
    if lost := len(report.losses):
        text += f"; {lost:,} {'loss' if lost == 1 else 'losses'}{' allowed' if report.losses_allowed else ''}"
    return text


def runs_passed(case: CaseResult) -> str:
    """Returns a case's runs as words, such as "7/9 passed, 1 inconclusive"."""
    counts = case.counts
    if not counts.total:
        return "no run"
    undecided = f", {counts.inconclusive:,} inconclusive" if counts.inconclusive else ""
    return f"{counts.passed:,}/{counts.total:,} passed{undecided}"


def pass_rate(case: CaseResult) -> str:
    """Returns the rate with its 95% interval, or nothing for a single run or where none was decided."""
    counts = case.counts
    if counts.total < 2 or counts.inconclusive == counts.total:
        return ""
    return f"{percent(counts.passed / counts.total)} {_interval_text(counts.passed, counts.total)}"


def notes(status: CaseStatus) -> str:
    """Returns what else a case's line must say for its verdict to make sense."""
    rate = status.case.min_pass_rate
    warnings, reviews = (sum(each.runs for each in status.of_kind(kind)) for kind in _ASIDES)
    remarks = [
        f"needs {rate * 100:g}%" if rate < 1 else "",
        _CHANGES.get(status.change, ""),
        counted(warnings, "warning") if warnings else "",
        f"{reviews:,} for review" if reviews else "",
    ]
    return ", ".join(filter(None, remarks))


def pass_hat_k(report: Report) -> list[str]:
    """Returns a few pass^k figures if cases were repeated. pass^1 alone only repeats the pass rate."""
    figures = report.summary.pass_hat_k
    # It only falls, so after the first zero there is nothing to tell.
    last = min((int(k) for k, figure in figures.items() if not figure), default=len(figures))
    shown = [k for k in figures if int(k) == last or (int(k) < last and int(k) in (1, 2, 3, 4, 8))]
    if len(figures) <= 1:
        return []
    # A round that failed on such a case could otherwise show a bare 1.000.
    kinds = {
        "policies" if case.policy else "held-out cases"
        for case in report.cases
        if case.policy or case.holdout
    }
    note = f" (without {' and '.join(sorted(kinds))})" if kinds else ""
    *earlier, final = (f"pass^{k} {figures[k]:.3f}" for k in shown)
    return [*earlier, final + note]


def reason(status: CaseStatus) -> str:
    """Returns why a case did not pass, in one line."""
    if not status.case.runs:
        return "no run belongs to this case"
    standing = ", ".join(filter(None, (runs_passed(status.case), notes(status))))
    if blocking := status.of_kind("fail", "inconclusive", "tolerated"):
        check = blocking[0].check
        return f"{check.rule}: {printable(check.message, 300)} ({standing})"
    return standing
