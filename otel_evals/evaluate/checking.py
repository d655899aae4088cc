"""Checks one run against one case."""

from collections.abc import Hashable, Iterable, Sequence
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from otel_evals.cases.case import Case
from otel_evals.evaluate.excerpts import step_lines, turn_lines
from otel_evals.model.portions import portions
from otel_evals.model.redaction import MASK_SECRETS, Redaction
from otel_evals.model.results import (
    NOT_JUDGED,
    CheckResult,
    MissingEvidence,
    Outcome,
    Row,
    RuleInfo,
    RunResult,
    worst,
)
from otel_evals.model.run import Crash, Run
from otel_evals.model.text import has_quotes, printable, quoted
from otel_evals.rules.base import PASSED, Finding, Question

_MOST_SHARED = 4096
_STEPS_AT_ONCE, _LEAST_STEPS_A_RUN = 256, 8
"""Few enough that what one rule has read of some runs is still cached when the next rule asks."""
_LONGEST_TITLE, _LONGEST_LINE = 40, 300
_REPEATS_CELLS = "its message is withheld, as it may repeat the row's cells"
_UNASKED = Finding("inconclusive", "the judge was not asked")
_SKIPPED = Finding("inconclusive", "the judge was not asked, since the run had already failed")

Findings = dict[Run, list[Finding | Question]]
"""What each of a case's rules found in each run."""

_Applied = tuple[list[CheckResult], tuple[tuple[int, Question], ...], tuple[int, ...], bool, Redaction]
"""Each rule's result, the questions, the idle checks, whether all passed, and the redaction so far."""


class Checked(Struct, frozen=True, gc=False):
    """A run under one case, before any question is asked."""

    case: str
    result: RunResult
    questions: tuple[tuple[int, Question], ...] = ()
    """Each with the place of its check."""
    idle: tuple[int, ...] = ()
    """The places of the checks whose `among` selected nothing."""
    redaction: Redaction | None = None
    """What applies to the answers to `questions`."""
    error: Crash | None = None
    """The agent's error, where it does not fail the run because that came through `match`."""


class Checker:
    """Applies one case. Equal results are one object, since most runs of a large replay pass alike."""

    def __init__(self, case: Case, redaction: Redaction) -> None:
        self.case = case
        self._redaction = redaction
        self._row: Row | None = case.row and replace(
            case.row, title=printable(redaction.text(case.row.title, _LONGEST_TITLE))
        )
        self._passes = tuple(as_result(check.info, PASSED, redaction) for check in case.checks)
        self._results: dict[Hashable, CheckResult] = {}
        self._checks: dict[Hashable, tuple[CheckResult, ...]] = {}

    def check(self, run: Run) -> Checked:
        """Checks a run, which came through `match` only if the case is a policy."""
        return self.checked(run, self.find_all([run]), through_match=self.case.policy)

    def find_all(self, runs: Sequence[Run]) -> Findings:
        """Applies each rule to several runs in a row, which keeps its code in the processor's cache."""
        findings: Findings = {run: [] for run in runs if not self._why_not_judged(run)}
        for some in portions(findings, _size, _STEPS_AT_ONCE):
            for check in self.case.checks:
                for run in some:
                    findings[run].append(check.check(run))
        return findings

    def checked(self, run: Run, findings: Findings, *, through_match: bool) -> Checked:
        """Returns the result of one of the runs that `find_all` was given."""
        if reason := self._why_not_judged(run):
            return Checked(self.case.name, self.unjudged(run.id, reason))
        results, questions, idle, clean, redaction = self._as_results(run, findings[run])
        crash = error = None
        if run.crash or run.error is not None or not clean:
            redaction = redaction.for_run(run)
            crash, error = self._ending(run, redaction, through_match)
        failure = None if crash is None else str(crash)
        verdict: Outcome = "pass" if clean and failure is None else verdict_of(results, failure)
        if verdict == "fail":
            for place, _ in questions:
                results[place] = as_result(self.case.checks[place].info, _SKIPPED, redaction)
            questions = ()
        elif run.gaps and _sent_nothing(run):
            # Even a case that only warns, or reads only standard output, is not green with no trace.
            verdict, questions = "inconclusive", ()
        trace_id = next(iter(run.trace_ids), None)
        excerpt = () if clean else step_lines(run, results, redaction)
        outcome = RunResult(
            run.id,
            verdict,
            self._shared_checks(tuple(results)) if clean else tuple(results),
            None if trace_id == run.id else trace_id,
            run.span_id,
            failure,
            excerpt,
            crash,
            () if clean else turn_lines(run, results, excerpt, redaction),
            self._row,
        )
        return Checked(self.case.name, outcome, questions, idle, redaction if questions else None, error)

    def _as_results(self, run: Run, findings: list[Finding | Question]) -> _Applied:
        results: list[CheckResult] = []
        questions: tuple[tuple[int, Question], ...] = ()
        idle: tuple[int, ...] = ()
        clean = True
        redaction = self._redaction
        for place, check in enumerate(self.case.checks):
            finding = findings[place]
            if check.among is not None and check.selects_nothing(run):
                idle += (place,)
            if finding is PASSED:
                results.append(self._passes[place])
                continue
            if isinstance(finding, Question):
                questions += ((place, finding),)
                finding = _UNASKED
            elif check.holds_cells and redaction.withholds and finding.message:
                finding = replace(finding, message=_REPEATS_CELLS, cause=None)
            clean = clean and finding.outcome == "pass"
            if finding.steps or finding.span_ids or finding.output or has_quotes(finding.message):
                redaction = redaction.for_run(run)
                results.append(as_result(check.info, finding, redaction))
            else:
                results.append(self._shared_result(place, finding))
        return results, questions, idle, clean, redaction

    def unjudged(self, run_id: str, reason: str) -> RunResult:
        """Returns the inconclusive result of a run, or of a row without one, that no rule can judge."""
        finding = Finding("inconclusive", reason, cause=NOT_JUDGED)
        checks = tuple(as_result(check.info, finding, self._redaction) for check in self.case.checks)
        return RunResult(run_id, "inconclusive", checks, row=self._row)

    def _why_not_judged(self, run: Run) -> str | None:
        if self.case.rows:
            return "the run's input is that of no row of the dataset, or was not recorded"
        if run.attempt and run.attempt.shared_edit:
            return (
                f"another attempt edited {quoted(run.attempt.shared_edit)} in the folder that they share. "
                "Give the case a `workspace`, or add --workspace, so that each starts from a fresh copy"
            )
        return None

    def _ending(
        self, run: Run, redaction: Redaction, through_match: bool
    ) -> tuple[Crash | None, Crash | None]:
        """Returns the bad ending that fails the run, and the one that does not."""
        if run.crash:
            return redaction.crash(run.crash), None
        if run.error is None or self.case.allow_error:
            return None, None
        error = redaction.crash(Crash(f"the agent ended in an error: {quoted(run.error, 200)}"))
        return (None, error) if through_match else (error, None)

    def _shared_result(self, place: int, finding: Finding) -> CheckResult:
        key = place, replace(finding, steps=(), span_ids=())
        result = self._results.get(key)
        if result is None:
            result = as_result(self.case.checks[place].info, finding, self._redaction)
            if len(self._results) < _MOST_SHARED:
                self._results[key] = result
        return result

    def _shared_checks(self, checks: tuple[CheckResult, ...]) -> tuple[CheckResult, ...]:
        if checks == self._passes:  # Comparing the same objects is far quicker than hashing them.
            return self._passes
        if len(self._checks) < _MOST_SHARED:
            return self._checks.setdefault(checks, checks)
        return self._checks.get(checks, checks)


def _size(run: Run) -> int:
    return max(len(run.steps), _LEAST_STEPS_A_RUN)


def _sent_nothing(run: Run) -> bool:
    return any(gap.kind == "no_telemetry" for gap in run.gaps)


def check_run(case: Case, run: Run, redaction: Redaction = MASK_SECRETS) -> RunResult:
    """Checks the run whether or not it belongs to the case. No judge is asked."""
    return (
        Checker(case, replace(redaction, find_forbidden=partial(forbidden_texts, [case]))).check(run).result
    )


def forbidden_texts(cases: Iterable[Case], run: Run) -> list[str]:
    """Returns the texts in the run that any rule of these cases forbids."""
    return [text for case in cases for check in case.checks for text in check.forbidden_texts(run)]


def verdict_of(checks: Sequence[CheckResult], failure: str | None) -> Outcome:
    return "fail" if failure is not None else worst(c.outcome for c in checks if c.severity == "block")


def as_result(info: RuleInfo, finding: Finding, redaction: Redaction) -> CheckResult:
    """Words and redacts a finding."""
    span_ids: tuple[str, ...] = ()
    numbers: tuple[int, ...] = ()
    if finding.steps or finding.span_ids:
        pointed = (*(step.span_id for step in finding.steps), *finding.span_ids)
        span_ids = tuple(dict.fromkeys(span_id for span_id in pointed if span_id))
        numbers = tuple(dict.fromkeys(step.number for step in finding.steps))
    judgement = finding.judgement
    if judgement:
        judgement = replace(
            judgement, reason=None if redaction.withholds else redaction.text(judgement.reason)
        )
    message = redaction.message(finding.message)
    missing = None
    if finding.gap or finding.setting:
        gap = None if finding.gap is None else redaction.gap(finding.gap)
        missing = MissingEvidence(message, gap, finding.setting)
    return CheckResult(
        rule=info.rule,
        severity=info.severity,
        outcome=finding.outcome,
        message=str(missing) if missing else message,
        span_ids=span_ids,
        steps=numbers,
        figure=finding.figure,
        judgement=judgement,
        cause=redaction.name(finding.cause),
        missing=missing,
        turn=finding.turn,
        output=_output(finding, redaction),
    )


def _output(finding: Finding, redaction: Redaction) -> tuple[str, ...]:
    shown = redaction.text(finding.output)
    return tuple(printable(line, _LONGEST_LINE) for line in shown.splitlines()) if shown else ()
