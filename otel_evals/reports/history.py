"""Writes earlier rounds, or one case's trend, as a table for a terminal."""

from collections.abc import Sequence

from otel_evals.history.reading import RecordedRound, TrendPoint
from otel_evals.model.text import counted
from otel_evals.reports.common.figures import fraction
from otel_evals.reports.common.layout import SIGNS, table

_HEADER = ("Round", "Recorded (UTC)", "Label or commit", "Verdict")
_MOST_FIGURES = 4


def rounds_table(rounds: Sequence[RecordedRound]) -> list[str]:
    """Returns the lines of a table with one row a round."""
    lost_header = "Lost" if any(one.losses for one in rounds) else ""
    rows = [(*_HEADER, "Cases passed", "Runs passed", "Models", lost_header)]
    for one in rounds:
        passed = sum(case.verdict == "pass" for case in one.cases)
        lost = ", ".join(loss.where for loss in one.losses)
        runs = fraction(one.runs.passed, one.runs.total)
        rows.append((*_first_cells(one), f"{passed}/{len(one.cases)}", runs, ", ".join(one.models), lost))
    return table(rows)


def trend_table(points: Sequence[TrendPoint]) -> list[str]:
    """Returns the lines of a table with one row for each round that holds a case."""
    rows = [(*_HEADER, "Runs passed", "Notes")]
    for earlier, point in zip([*points[:1], *points], points, strict=False):
        runs = fraction(point.runs.passed, point.runs.total)
        rows.append((*_first_cells(point), runs, ", ".join(_notes(point, earlier))))
    return table(rows)


def _notes(point: TrendPoint, earlier: TrendPoint) -> list[str]:
    edited = ["case edited"] if point.fingerprint != earlier.fingerprint else []
    failures = [
        f"rule {rule.rule} failed {counted(rule.counts.failed, 'run')}"
        for rule in point.rules
        if rule.severity == "block" and rule.counts.failed
    ]
    figures = [
        f"{rule.rule}: {rule.figure.mean:.4g}" + "".join(f" by {judge}" for judge in rule.judges)
        for rule in point.rules
        if rule.figure and rule.severity != "block"
    ]
    return [*edited, *failures, *figures[:_MOST_FIGURES]]


def _first_cells(one: RecordedRound | TrendPoint) -> tuple[str, str, str, str]:
    name = one.label or (one.commit or "")[:8]
    return str(one.id), one.recorded_at[:16].replace("T", " "), name, f"{SIGNS[one.verdict]} {one.verdict}"
