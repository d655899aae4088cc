"""Defines `otel-evals compare`, which shows what changed between two rounds."""

import os
import sys
from pathlib import Path

import click
from msgspec.structs import asdict

from otel_evals.cli import console, options
from otel_evals.cli.history import history_option
from otel_evals.errors import OtelEvalsError
from otel_evals.history import reading
from otel_evals.history.baseline import load_report
from otel_evals.history.comparing import compare
from otel_evals.history.summary import RoundSummary, summarize
from otel_evals.model.results import EXIT_CODES
from otel_evals.model.text import printable
from otel_evals.reports.common.layout import inert
from otel_evals.reports.comparison import as_text
from otel_evals.reports.history_json import Compared
from otel_evals.reports.json_output import of_document


@click.command("compare")
@click.argument("before", required=False)
@click.argument("after", required=False)
@history_option
@options.drift_option
@options.format_option
def command(
    before: str | None, after: str | None, path: Path, drift_tolerance: float, output_format: str
) -> None:
    """Show what broke, what was fixed and which figures moved.

    BEFORE and AFTER are each a JSON report, or the id, label or git commit of a round. AFTER is the
    latest round by default, and BEFORE the one before that.

    It exits 1 when a case broke, fell by more than chance, or is new or edited and fails; and 3 when a
    case is undecided or was not checked. Cases that were failing already do not count.

    \b
    Examples:
      otel-evals compare
      otel-evals compare old-prompt new-prompt
      otel-evals compare baseline.json report.json
    """
    before_name, was = _from_the_end(2, path) if before is None else _side(before, path)
    after_name, now = _from_the_end(1, path) if after is None else _side(after, path)
    if after is None and before_name == after_name:
        raise OtelEvalsError(f"{before_name} is the latest round, so nothing came after it to compare")
    comparison = compare(was, now, drift_tolerance)
    if output_format == "json":
        console.write(of_document(Compared(before=before_name, after=after_name, **asdict(comparison))))
    else:
        console.write([inert(printable(f"From {before_name} to {after_name}")), as_text(comparison)])
    sys.exit(EXIT_CODES[comparison.verdict])


def _side(name: str, path: Path) -> tuple[str, RoundSummary]:
    file = Path(name)
    if name.endswith(".json") or (os.path.exists(file) and not file.is_dir()):
        return name, summarize(load_report(file))
    return _recorded(name, path)


def _from_the_end(place: int, path: Path) -> tuple[str, RoundSummary]:
    latest = reading.rounds(path, place)
    if len(latest) < place:
        raise OtelEvalsError(f"{path}: too few rounds to compare. Run `otel-evals check` again")
    return _recorded(str(latest[0].id), path)


def _recorded(name: str, path: Path) -> tuple[str, RoundSummary]:
    found, summary = reading.find_round(path, name)
    return f"round {found.id}" + (f" ({found.label})" if found.label else ""), summary
