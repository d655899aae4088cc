"""Reports made from counts, for tests of the history and of baselines."""

from otel_evals.model.results import (
    CaseResult,
    CheckResult,
    Judgement,
    Report,
    RuleInfo,
    RunCounts,
    RunResult,
    Summary,
    worst,
)


def case(name, passed, failed=0, inconclusive=0, *, bar=1.0, words=None, judge=None, fingerprint="f", **more):
    """A case with a blocking rule. `words` adds a proxy with a figure a run; `judge` adds a rubric."""
    outcomes = ["pass"] * passed + ["fail"] * failed + ["inconclusive"] * inconclusive
    rules = [RuleInfo("calls", "block", "calls: [verify]", 1)]
    columns = [[CheckResult("calls", "block", outcome, "", ()) for outcome in outcomes]]
    if words:
        rules.append(RuleInfo("words", "warn", "words: [1, 100]", 2))
        columns.append([_words(figure) for figure in words])
    if judge:
        rules.append(RuleInfo("rubric", "review", "rubric: It is polite.", 3))
        columns.append([_judged(judge, "fail" if place % 2 else "pass") for place in range(len(outcomes))])
    runs = [
        RunResult(f"{name}-{place}", checks[0].outcome, checks)
        for place, checks in enumerate(zip(*columns, strict=True))
    ]
    return CaseResult(
        case=name,
        verdict=_verdict(passed, inconclusive, len(runs), bar),
        counts=RunCounts(passed, failed, inconclusive),
        min_pass_rate=bar,
        fingerprint=fingerprint,
        rules=tuple(rules),
        runs=runs,
        **more,
    )


def report(*cases, models=("model",)):
    verdicts = [run.verdict for one in cases for run in one.runs]
    counts = RunCounts(*map(verdicts.count, ("pass", "fail", "inconclusive")))
    summary = Summary(runs=counts, pass_hat_k={}, models=list(models))
    return Report(verdict=worst(one.verdict for one in cases), summary=summary, cases=list(cases))


def _words(figure):
    return CheckResult(
        "words", "warn", "pass" if figure <= 100 else "fail", f"{figure} words", (), (), figure
    )


def _judged(model, outcome):
    judgement = Judgement(model, "hash", float(outcome == "pass"), "Because.")
    return CheckResult("rubric", "review", outcome, "", (), judgement=judgement)


def _verdict(passed, inconclusive, runs, bar):
    if runs and passed / runs >= bar:
        return "pass"
    return "fail" if runs and (passed + inconclusive) / runs < bar else "inconclusive"
