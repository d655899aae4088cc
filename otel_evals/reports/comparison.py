"""Writes a comparison of two rounds, for a terminal and for a pull request."""

from collections import Counter
from itertools import groupby

from otel_evals.history.statistics import ALPHA
from otel_evals.model.comparison import CaseChange, Change, Comparison, Standing
from otel_evals.model.text import printable
from otel_evals.reports.common.code_spans import cell, fenced
from otel_evals.reports.common.figures import fraction
from otel_evals.reports.common.layout import SIGNS, cells, inert, padded

HEADINGS: dict[Change, str] = {
    "broke": "Broke",
    "fell": "Fell by more than chance",
    "undecided": "Undecided for want of evidence",
    "gone": "Not checked this time",
    "new": "New, so not compared",
    "changed": "Edited, so not compared",
    "known_failure": "Still failing",
    "fixed": "Fixed",
    "steady": "Still passing",
}
_MAX_MARKDOWN_ROWS = 30


def as_text(comparison: Comparison) -> str:
    """Returns the cases that changed, under a heading for each kind of change."""
    lines = [f"Compared: {_tally(comparison)}"]
    shown = _noteworthy(comparison)
    width = max((cells(_name(case)) for case in shown), default=0)
    for change, cases in groupby(shown, key=lambda case: case.change):
        lines += ["", HEADINGS[change]]
        for case in cases:
            mark = "·" if change == "known_failure" else SIGNS[case.verdict]
            rates = " → ".join(standing_rate(side) for side in (case.before, case.after) if side)
            lines.append(f"  {mark} {padded(_name(case), width)}  {rates}")
            lines += [f"      {note}" for note in notes_on(case)]
    if closing := _closing(comparison):
        lines += ["", *closing]
    return inert("\n".join(lines))


def as_markdown(comparison: Comparison) -> str:
    """Returns the cases that changed as a table."""
    lines = [f"**Against the baseline:** {_tally(comparison)}"]
    if shown := _noteworthy(comparison):
        lines += ["", "| Case | Change | Before | Now | Notes |", "| --- | --- | --- | --- | --- |"]
    for case in shown[:_MAX_MARKDOWN_ROWS]:
        notes = "<br>".join(map(cell, notes_on(case)[:3]))
        rates = [standing_rate(side) if side else "" for side in (case.before, case.after)]
        lines.append(f"| {' | '.join([cell(_name(case)), HEADINGS[case.change], *rates, notes])} |")
    if len(shown) > _MAX_MARKDOWN_ROWS:
        lines += ["", f"The JSON report has the other {len(shown) - _MAX_MARKDOWN_ROWS:,}."]
    if closing := _closing(comparison):
        lines += ["", fenced(inert("\n".join(closing)))]
    return "\n".join(lines)


def standing_rate(standing: Standing) -> str:
    """Returns a case's passes over its runs in one round."""
    text = fraction(standing.passed, standing.runs)
    return f"{text}, {standing.inconclusive:,} inconclusive" if standing.inconclusive else text


def _noteworthy(comparison: Comparison) -> list[CaseChange]:
    return [
        case
        for case in comparison.cases
        if case.change != "steady" or case.drifts or case.rises or _has_moved(case)
    ]


def _has_moved(case: CaseChange) -> bool:
    was, now = case.before, case.after
    return was is not None and now is not None and was.passed * now.runs != now.passed * was.runs


def _tally(comparison: Comparison) -> str:
    counts = Counter(case.change for case in comparison.cases)
    parts = [f"{count:,} {HEADINGS[change].partition(',')[0].lower()}" for change, count in counts.items()]
    return ", ".join(parts) or "no cases"


def _name(case: CaseChange) -> str:
    return printable(case.case, 80) + (" (held out)" if case.holdout else "")


def notes_on(case: CaseChange) -> list[str]:
    """Returns what explains a case's change: its odds, the rules that now fail, and figures that moved."""
    notes = [f"p = {case.p_value:.2g}"] if case.change == "fell" else []
    if _may_be_flaky(case):
        notes.append("chance could explain this fall: if the case is flaky, lower its min_pass_rate")
    notes += [f"now fails {printable(rule, 100)}" for rule in case.newly_failing]
    notes += map(str, case.rises)
    return notes + [
        f"{printable(drift.rule, 60)} moved from {drift.before:g} to {drift.after:g}" for drift in case.drifts
    ]


def _may_be_flaky(case: CaseChange) -> bool:
    """Returns whether the case fell under its own bar by no more than chance could explain."""
    some_pass = case.after is not None and case.after.passed > 0
    passed_before = case.before is not None and case.before.verdict != "fail"
    return case.change == "broke" and some_pass and passed_before and (case.p_value or 0) > ALPHA


def _closing(comparison: Comparison) -> list[str]:
    scores = list(comparison.pass_hat_k.items())
    ends = ", ".join(f"pass^{k} {was:.2f} → {now:.2f}" for k, (was, now) in scores[:1] + scores[1:][-1:])
    lines = [f"Over the cases in common (no policies or held-out cases): {ends}"] if ends else []
    return lines + [f"Note: {warning}" for warning in comparison.warnings]
