"""`otel-evals compare`: what changed between two rounds."""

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
from otel_evals.reports.comparison import as_text
from otel_evals.reports.json_output import encoded
from otel_evals.reports.layout import inert


@click.command("compare")
@click.argument("before", required=False)
@click.argument("after", required=False)
@history_option
@options.format_option
def command(before: str | None, after: str | None, path: Path, output_format: str) -> None:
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
    if before is None or after is None:
        latest = [str(one.id) for one in reading.rounds(path, 2)]
        if len(latest) < (2 if before is None else 1):
            raise OtelEvalsError(f"{path}: too few rounds to compare. Run `otel-evals check` again")
        (before_name, was) = _recorded(latest[0], path) if before is None else _side(before, path)
        (after_name, now) = _recorded(latest[-1], path)
    else:
        (before_name, was), (after_name, now) = _side(before, path), _side(after, path)
    comparison = compare(was, now)
    if output_format == "json":
        heading = {"version": 1, "before": before_name, "after": after_name}
        console.write([encoded(heading | asdict(comparison)), b"\n"])
    else:
        console.write([inert(printable(f"From {before_name} to {after_name}")), as_text(comparison)])
    sys.exit(EXIT_CODES[comparison.verdict])


def _side(name: str, path: Path) -> tuple[str, RoundSummary]:
    file = Path(name)
    if name.endswith(".json") or (os.path.exists(file) and not file.is_dir()):
        return name, summarize(load_report(file))
    return _recorded(name, path)


def _recorded(name: str, path: Path) -> tuple[str, RoundSummary]:
    found, summary = reading.find_round(path, name)
    return f"round {found.id}" + (f" ({found.label})" if found.label else ""), summary
