"""Results built by hand, for tests of the reports."""

from collections import Counter

from otel_evals.model.results import (
    CaseResult,
    CheckResult,
    Report,
    RuleInfo,
    RunCounts,
    RunResult,
    StepLine,
    Summary,
    worst,
)
from otel_evals.model.run import Crash

HOSTILE = (
    "\x1b[2J\x07\x9b\r\n::error::x ##[group] ]]></failure><script>alert(1)</script> | @someone #1 "
    "[link](https://example.com) ```\n``` %0A::warning::y \u202e\x00\ufffe[[ATTACHMENT|notes]]"
)


def check(outcome="pass", message="", *, rule="calls", severity="block", steps=(), **more):
    return CheckResult(rule, severity, outcome, message, (), steps, **more)


def step(number, tool, detail="", status="ok", span_id="5b8e1c0a9f3d2e47"):
    return StepLine(number, tool, detail, status, span_id)


def run(*checks, id="r1", excerpt=(), crash=None):
    verdict = "fail" if crash else worst(one.outcome for one in checks if one.severity == "block")
    return RunResult(id, verdict, checks, failure=crash and str(crash), excerpt=tuple(excerpt), crash=crash)


def counts(runs):
    verdicts = Counter(one.verdict for one in runs)
    return RunCounts(verdicts["pass"], verdicts["fail"], verdicts["inconclusive"])


def case(name, *runs, verdict=None, file="cases/import.yaml", **more):
    """The rules stand on line 14 and those after it."""
    checks = runs[0].checks if runs else ()
    return CaseResult(
        case=name,
        verdict=verdict or (worst(one.verdict for one in runs) if runs else "inconclusive"),
        counts=counts(runs),
        file=file,
        line=1,
        rules=tuple(RuleInfo(one.rule, one.severity, one.rule, 14 + n) for n, one in enumerate(checks)),
        runs=list(runs),
        **more,
    )


def rated(name, passes, failures, **more):
    return case(name, *[run(check())] * passes, *[run(check("fail", "no call"))] * failures, **more)


def report(*cases, pass_hat_k=None, **more):
    summary = Summary(runs=counts([one for each in cases for one in each.runs]), pass_hat_k=pass_hat_k or {})
    return Report(verdict=worst(each.verdict for each in cases), summary=summary, cases=list(cases), **more)


def hostile_report():
    """Every text that a trace or a case can supply is hostile."""
    excerpt = [step(1, HOSTILE, HOSTILE, span_id=HOSTILE), step(2, "::error::x", HOSTILE)]
    checks = [check("fail", HOSTILE, steps=(1,), severity=each) for each in ("block", "warn", "review")]
    bad = run(*checks, id=HOSTILE, excerpt=excerpt, crash=Crash("exit 1", HOSTILE))
    return report(case(HOSTILE, bad, file=HOSTILE.replace("\x00", "")), warnings=[HOSTILE])


def acts_on_a_log(text):
    """Whether a terminal or a CI runner would do anything with the text but show it."""
    lines = text.split("\n")
    return any(line.lstrip().startswith("::") or "##[" in line or not line.isprintable() for line in lines)
