"""Finds what changed between two rounds, and whether it is a regression."""

from collections.abc import Iterator, Sequence
from math import hypot, sqrt
from typing import get_args

from otel_evals.history.statistics import FallTest, fall_test, significant
from otel_evals.history.summary import CaseSummary, RoundSummary, RuleSummary, judge_change
from otel_evals.model.comparison import DRIFT_TOLERANCE, CaseChange, Change, Comparison, Drift, Rise
from otel_evals.model.results import Outcome, RunCounts, pass_hat_k, verdict_despite, worst
from otel_evals.model.text import printable
from otel_evals.model.usage import Figure

_SMALLEST_DRIFT = 0.05
_STANDARD_ERRORS = 3
_MARKED_RISE = 1.5
_SMALLEST_RISES = {"tokens": 0.0, "cost": 0.0, "seconds": 1.0}
_MOST_ROWS_NAMED = 10
_CRASHED = "to end without an error"
"""Stands among the rules that a case now fails."""

_BeforeAndAfter = tuple[CaseSummary, CaseSummary]
_VERDICTS: dict[Change, Outcome] = {"broke": "fail", "fell": "fail", "undecided": "inconclusive"}


def compare(
    before: RoundSummary, after: RoundSummary, drift_tolerance: float = DRIFT_TOLERANCE
) -> Comparison:
    old, names = {case.case: case for case in before.cases}, {case.case for case in after.cases}
    kept = [(old[case.case], case) for case in after.cases if case.case in old]
    same = [(was, now) for was, now in kept if was.fingerprint == now.fingerprint]
    asked_for_holdout = any(case.holdout for case in after.cases)
    expected = [was for was in before.cases if asked_for_holdout or not was.holdout]
    changes = [
        *_compared(same, drift_tolerance),
        *(_not_compared("changed", was, now) for was, now in kept if was.fingerprint != now.fingerprint),
        *(_not_compared("new", None, now) for now in after.cases if now.case not in old),
        *(_gone(was) for was in expected if was.case not in names),
    ]
    changes.sort(key=lambda case: get_args(Change).index(case.change))
    verdict = worst(case.verdict for case in changes)
    warnings = (
        _losses(after, "later"),
        _losses(before, "earlier"),
        _model_change(before, after),
        judge_change(kept),
    )
    return Comparison(
        verdict=verdict_despite(verdict, after.losses, allowed=after.losses_allowed),
        cases=changes,
        pass_hat_k=_pass_hat_k(same),
        warnings=list(filter(None, warnings)),
    )


def _not_compared(change: Change, was: CaseSummary | None, now: CaseSummary) -> CaseChange:
    """Returns the change of a case that has nothing comparable, and so is held to its own bar."""
    return CaseChange(
        case=now.case,
        change=change,
        verdict=now.verdict,
        before=was.standing if was else None,
        after=now.standing,
        holdout=now.holdout,
    )


def _gone(was: CaseSummary) -> CaseChange:
    return CaseChange(
        case=was.case,
        change="gone",
        verdict="inconclusive",
        before=was.standing,
        after=None,
        holdout=was.holdout,
    )


def _compared(pairs: Sequence[_BeforeAndAfter], drift_tolerance: float) -> Iterator[CaseChange]:
    # Inconclusive runs count as passes to show a fall, and as failures to rule one out.
    counts = [tuple(map(RunCounts.sum_of, _comparable_inputs(was, now))) for was, now in pairs]
    at_best = [_test(was, now, now.passed + now.inconclusive) for was, now in counts]
    at_worst = [
        _test(was, now, now.passed) if now.inconclusive else test
        for (was, now), test in zip(counts, at_best, strict=True)
    ]
    fell, may_have_fallen = significant(at_best), significant(at_worst)
    for index, (was, now) in enumerate(pairs):
        doubted = index in may_have_fallen and now.counts.inconclusive > 0
        change = _change(was, now, fell=index in fell, doubted=doubted)
        rules = _paired_rules(was, now)
        yield CaseChange(
            case=now.case,
            change=change,
            verdict=_VERDICTS.get(change, "pass"),
            before=was.standing,
            after=now.standing,
            p_value=float(f"{at_best[index].p_value:.3g}") if was.counts.total and now.counts.total else None,
            newly_failing=_newly_failing(was, now),
            drifts=tuple(drift for old, new in rules if (drift := _drift(old, new, drift_tolerance))),
            rises=tuple(_rises(was, now)),
            holdout=now.holdout,
        )


def _comparable_inputs(was: CaseSummary, now: CaseSummary) -> tuple[list[RunCounts], list[RunCounts]]:
    """Returns each input's counts in both rounds. Only the rows that both have can show a fall."""
    shared = was.rows.keys() & now.rows.keys()
    before, after = (
        [side.rows[key].counts for key in shared or side.rows] or [side.counts] for side in (was, now)
    )
    return before, after


def _test(was: RunCounts, now: RunCounts, passes: int) -> FallTest:
    return fall_test(was.passed, was.total, passes, now.total)


def _change(was: CaseSummary, now: CaseSummary, *, fell: bool, doubted: bool) -> Change:
    if now.verdict == "fail" and (was.verdict != "fail" or _newly_failing(was, now)):
        return "broke"
    if fell:
        return "fell"
    if now.verdict == "inconclusive" or doubted:
        return "undecided"
    if now.verdict == "fail":
        return "undecided" if _another_rule_is_undecided(was, now) else "known_failure"
    return "fixed" if was.verdict == "fail" else "steady"


def _unexcused_rules(was: CaseSummary, now: CaseSummary) -> list[tuple[RuleSummary, RuleSummary]]:
    """Returns the blocking rules that no run failed before. A known failure excuses only the others."""
    pairs = _paired_rules(was, now)
    return [(old, new) for old, new in pairs if new.severity == "block" and not old.counts.failed]


def _newly_failing(was: CaseSummary, now: CaseSummary) -> tuple[str, ...]:
    rules = [new.text for _, new in _unexcused_rules(was, now) if new.counts.failed]
    crashed = [_CRASHED] if now.crashed and not was.crashed else []
    return *rules, *crashed, *_newly_failing_rows(was, now)[:_MOST_ROWS_NAMED]


def _newly_failing_rows(was: CaseSummary, now: CaseSummary) -> list[str]:
    """Returns the rows that fail and did not before, if together they miss the case's bar.

    Under a bar below 1, a row that passed may fail by chance, so only added rows are held to it.
    """
    known = {key for key, row in was.rows.items() if row.counts.failed or now.min_pass_rate < 1}
    rows = [row for key, row in now.rows.items() if key not in known]
    if RunCounts.sum_of([row.counts for row in rows]).verdict(now.min_pass_rate) != "fail":
        return []
    return [f"row {row.place}" for row in rows if row.counts.failed]


def _another_rule_is_undecided(was: CaseSummary, now: CaseSummary) -> bool:
    # The judge is not asked about a run that has already failed.
    return any(
        new.counts.inconclusive > (now.counts.failed if new.rule == "rubric" else 0)
        for _, new in _unexcused_rules(was, now)
    )


def _paired_rules(was: CaseSummary, now: CaseSummary) -> list[tuple[RuleSummary, RuleSummary]]:
    """Pairs rules by their text or, where the same case is now spelled another way, by kind and order."""
    texts = {(rule.text, rule.severity) for rule in now.rules}
    by_text = {(rule.text, rule.severity): rule for rule in was.rules}
    respelled = [rule for rule in was.rules if (rule.text, rule.severity) not in texts]
    pairs = []
    for new in now.rules:
        old = by_text.get((new.text, new.severity))
        if old is None and (old := next((rule for rule in respelled if rule.rule == new.rule), None)):
            respelled.remove(old)
        if old:
            pairs.append((old, new))
    return pairs


def _drift(old: RuleSummary, new: RuleSummary, tolerance: float) -> Drift | None:
    if old.figure is None or new.figure is None or old.judges != new.judges:
        return None
    allowed = max(tolerance * abs(old.figure.mean), _SMALLEST_DRIFT, _noise(old.figure, new.figure))
    if abs(new.figure.mean - old.figure.mean) <= allowed:
        return None
    before, after = round(old.figure.mean, 4), round(new.figure.mean, 4)
    return Drift(rule=new.text, before=before, after=after, blocking=new.severity == "block")


def _rises(was: CaseSummary, now: CaseSummary) -> Iterator[Rise]:
    for measure, smallest in _SMALLEST_RISES.items():
        old, new = getattr(was.usage, measure), getattr(now.usage, measure)
        is_marked = old and new and new.mean >= _MARKED_RISE * old.mean > 0
        if is_marked and new.mean - old.mean > max(smallest, _noise(old, new)):
            yield Rise(measure=measure, before=old.mean, after=new.mean)


def _noise(*figures: Figure) -> float:
    """Returns how far apart chance alone may put the means."""
    return _STANDARD_ERRORS * hypot(*(figure.deviation / sqrt(figure.runs) for figure in figures))


def _pass_hat_k(pairs: Sequence[_BeforeAndAfter]) -> dict[str, tuple[float, float]]:
    counted = [
        _comparable_inputs(was, now)
        for was, now in pairs
        if was.counts.total and now.counts.total and not now.policy and not now.holdout
    ]
    before, after = (pass_hat_k([pair[side] for pair in counted]) for side in (0, 1))
    return {k: (round(before[k], 4), round(after[k], 4)) for k in before if k in after}


def _losses(side: RoundSummary, which: str) -> str | None:
    if not side.losses:
        return None
    more = ", and more" if len(side.losses) > 1 else ""
    return printable(f"the {which} round lost evidence: {side.losses[0]}{more}")


def _model_change(before: RoundSummary, after: RoundSummary) -> str | None:
    if not before.models or not after.models or set(before.models) == set(after.models):
        return None
    was, now = (printable(", ".join(side.models), 200) for side in (before, after))
    return f"the agent's models changed from {was} to {now}"
