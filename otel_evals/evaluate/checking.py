"""One case on one run."""

from collections.abc import Hashable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from otel_evals.cases.case import Case
from otel_evals.evaluate.excerpts import excerpt
from otel_evals.model.results import CheckResult, MissingEvidence, Outcome, RuleInfo, RunResult, worst
from otel_evals.model.run import Crash, Run
from otel_evals.model.text import WITHHELD, printable, unmarked
from otel_evals.rules.base import PASSED, Finding, Question
from otel_evals.rules.evidence import unknown_part
from otel_evals.rules.patterns import Pattern
from otel_evals.rules.time_limit import TooSlowError

_MOST_SHARED = 4096
_UNASKED = Finding("inconclusive", "the judge was not asked")
_SKIPPED = Finding("inconclusive", "the judge was not asked, since the run had already failed")


class Checked(Struct, frozen=True, gc=False):
    """A run under one case, before any question is asked."""

    case: str
    result: RunResult
    questions: tuple[tuple[int, Question], ...] = ()
    """Each with the place of its check."""
    idle: tuple[int, ...] = ()
    """The places of the checks whose `among` selected nothing."""


class Checker:
    """Applies one case. Equal results are one object, since most runs of a large replay pass alike."""

    def __init__(self, case: Case, content: bool) -> None:
        self.case = case
        self.content = content
        self._passes = tuple(as_result(check.info, PASSED, content) for check in case.checks)
        self._results: dict[Hashable, CheckResult] = {}
        self._checks: dict[Hashable, tuple[CheckResult, ...]] = {}

    def check(self, run: Run) -> Checked:
        results: list[CheckResult] = []
        questions: tuple[tuple[int, Question], ...] = ()
        idle: tuple[int, ...] = ()
        clean = True
        for place, check in enumerate(self.case.checks):
            try:
                if check.among is None:
                    finding = check.rule.check(run)
                else:
                    seen = _narrowed(run, check.among)
                    idle += () if seen.steps else (place,)
                    finding = _scoped(check.rule.check(seen), check.among)
            except TooSlowError as error:
                finding = Finding("inconclusive", str(error))
            if finding is PASSED:
                results.append(self._passes[place])
                continue
            if isinstance(finding, Question):
                questions += ((place, finding),)
                finding = _UNASKED
            clean = clean and finding.outcome == "pass"
            if finding.steps or finding.span_ids:
                results.append(as_result(check.info, finding, self.content))
            else:
                results.append(self._shared_result(place, finding))

        crash = run.crash and _shown_crash(run.crash, self.content)
        failure = None if crash is None else str(crash)
        verdict: Outcome = "pass" if clean and failure is None else verdict_of(results, failure)
        if verdict == "fail":
            for place, _ in questions:
                results[place] = as_result(self.case.checks[place].info, _SKIPPED, self.content)
            questions = ()
        elif run.gaps and any(gap.kind == "no_telemetry" for gap in run.gaps):
            # Even a case that only warns, or reads only standard output, is not green with no trace.
            verdict, questions = "inconclusive", ()
        trace_id = run.trace_ids[0] if run.trace_ids else None
        outcome = RunResult(
            run.id,
            verdict,
            self._shared_checks(tuple(results)) if clean else tuple(results),
            None if trace_id == run.id else trace_id,
            run.span_id,
            failure,
            () if clean else excerpt(run, results, self.content),
            crash,
        )
        return Checked(self.case.name, outcome, questions, idle)

    def _shared_result(self, place: int, finding: Finding) -> CheckResult:
        key = place, replace(finding, steps=(), span_ids=())
        result = self._results.get(key)
        if result is None:
            result = as_result(self.case.checks[place].info, finding, self.content)
            if len(self._results) < _MOST_SHARED:
                self._results[key] = result
        return result

    def _shared_checks(self, checks: tuple[CheckResult, ...]) -> tuple[CheckResult, ...]:
        if len(self._checks) < _MOST_SHARED:
            return self._checks.setdefault(checks, checks)
        return self._checks.get(checks, checks)


def check_run(case: Case, run: Run, content: bool = True) -> RunResult:
    """The case's rules on the run, whether or not it belongs to the case. No judge is asked."""
    return Checker(case, content).check(run).result


def verdict_of(checks: Sequence[CheckResult], failure: str | None) -> Outcome:
    return "fail" if failure is not None else worst(c.outcome for c in checks if c.severity == "block")


def as_result(info: RuleInfo, finding: Finding, content: bool) -> CheckResult:
    span_ids: tuple[str, ...] = ()
    numbers: tuple[int, ...] = ()
    if finding.steps or finding.span_ids:
        pointed = (*(step.span_id for step in finding.steps), *finding.span_ids)
        span_ids = tuple(dict.fromkeys(span_id for span_id in pointed if span_id))
        numbers = tuple(dict.fromkeys(step.number for step in finding.steps))
    judgement = finding.judgement
    if judgement and not content:
        judgement = replace(judgement, reason=None)
    message = unmarked(finding.message, content=content)
    missing = None
    if finding.gap or finding.setting:
        gap = finding.gap and replace(finding.gap, message=unmarked(finding.gap.message, content=content))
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
        cause=finding.cause,
        missing=missing,
    )


def _narrowed(run: Run, among: Pattern) -> Run:
    steps = []
    for step in run.steps:
        answer = among.matches(step)
        if answer is None and step.doubt is None:
            steps.append(replace(step, doubt=f"may not be among {among}, as {unknown_part(step, among)[0]}"))
        elif answer is not False:
            steps.append(step)
    return replace(run, steps=steps)


def _scoped(finding: Finding | Question, among: Pattern) -> Finding | Question:
    """Without it, "there were no calls" would be said of a run that made many."""
    if isinstance(finding, Question) or finding.outcome != "fail":
        return finding
    return replace(finding, message=f"among {among}: {finding.message}")


def _shown_crash(crash: Crash, content: bool) -> Crash:
    stderr = crash.stderr and ("\n".join(map(printable, crash.stderr.splitlines())) if content else WITHHELD)
    return Crash(unmarked(crash.reason, content=content), stderr)
