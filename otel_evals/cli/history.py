"""Defines `otel-evals history`, which lists earlier rounds or one case's trend."""

from pathlib import Path

import click

from otel_evals.cli import console, options
from otel_evals.history import DEFAULT_PATH, reading
from otel_evals.reports.history import rounds_table, trend_table
from otel_evals.reports.history_json import History, Trend
from otel_evals.reports.json_output import of_document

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
    "--last",
    type=click.IntRange(1, 10**9),
    default=20,
    show_default=True,
    metavar="N",
    help="How many rounds to list.",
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
        lines = rounds_table(found.rounds)
    else:
        reading.require_case(path, case)
        found = Trend(case=case, rounds=reading.trend(path, case, last))
        lines = trend_table(found.rounds)
    if output_format == "json":
        console.write(of_document(found))
    elif found.rounds:
        console.write(lines)
    else:
        console.write(["No rounds yet. `check`, `run` and `serve` record them."])
