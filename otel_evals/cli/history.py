"""`otel-evals history`: earlier rounds, or one case's trend."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import click

from otel_evals.cli import console, options
from otel_evals.history import DEFAULT_PATH, reading
from otel_evals.history.reading import Round, TrendPoint
from otel_evals.model.text import counted, printable
from otel_evals.reports.common.figures import fraction
from otel_evals.reports.common.layout import SIGNS, cells, inert, padded
from otel_evals.reports.documents import History, Trend
from otel_evals.reports.json_output import of_document

_HEADER = ("Round", "Recorded (UTC)", "Label or commit", "Verdict")
_MOST_FIGURES = 4

history_option: options.Decorator = click.option(
    "--history",
    "path",
    type=click.Path(dir_okay=False, path_type=Path),
    default=DEFAULT_PATH,
    show_default=True,
    help="The history to read.",
)


@click.command("history")
@click.argument("case", required=False)
@click.option(
    "--last", type=click.IntRange(1, 10**9), default=20, metavar="N", help="How many rounds. 20 by default."
)
@history_option
@options.format_option
def command(case: str | None, last: int, path: Path, output_format: str) -> None:
    """List earlier rounds, oldest first, or the trend of CASE.

    Every `check`, `run` and `serve` with cases records a round.

    \b
    Examples:
      otel-evals history
      otel-evals history refund --last 50
    """
    found: History | Trend
    if case is None:
        found = History(rounds=reading.rounds(path, last) if path.exists() or path != DEFAULT_PATH else [])
        rows = _round_rows(found.rounds)
    else:
        reading.require_case(path, case)
        found = Trend(case=case, rounds=reading.trend(path, case, last))
        rows = _trend_rows(found.rounds)
    if output_format == "json":
        console.write(of_document(found))
    elif found.rounds:
        console.write(_table(list(rows)))
    else:
        console.write(["No rounds yet. `check`, `run` and `serve` record them."])


def _round_rows(rounds: Sequence[Round]) -> Iterator[Sequence[str]]:
    yield (
        *_HEADER,
        "Cases passed",
        "Runs passed",
        "Models",
        "Lost" if any(one.losses for one in rounds) else "",
    )
    for one in rounds:
        passed = sum(case.verdict == "pass" for case in one.cases)
        lost = ", ".join(loss.where for loss in one.losses)
        runs = fraction(one.runs.passed, one.runs.total)
        yield (*_heading(one), f"{passed}/{len(one.cases)}", runs, ", ".join(one.models), lost)


def _trend_rows(points: Sequence[TrendPoint]) -> Iterator[Sequence[str]]:
    yield (*_HEADER, "Runs passed", "Notes")
    for earlier, point in zip([points[0], *points], points, strict=False):
        notes = ["case edited"] if point.fingerprint != earlier.fingerprint else []
        notes += [
            f"rule {rule.rule} failed {counted(rule.counts.failed, 'run')}"
            for rule in point.rules
            if rule.severity == "block" and rule.counts.failed
        ]
        figures = [
            f"{rule.rule}: {rule.figure.mean:.4g}" + "".join(f" by {judge}" for judge in rule.judges)
            for rule in point.rules
            if rule.figure and rule.severity != "block"
        ]
        runs = fraction(point.runs.passed, point.runs.total)
        yield (*_heading(point), runs, ", ".join(notes + figures[:_MOST_FIGURES]))


def _heading(one: Round | TrendPoint) -> tuple[str, ...]:
    name = one.label or (one.commit or "")[:8]
    return str(one.id), one.recorded_at[:16].replace("T", " "), name, f"{SIGNS[one.verdict]} {one.verdict}"


def _table(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    rows = [[printable(cell, 120) for cell in row] for row in rows]
    widths = [max(map(cells, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield inert("  ".join(map(padded, row, widths)).rstrip())
