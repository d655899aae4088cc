"""Defines `otel-evals check`, which replays recorded traces against cases."""

import sys

import click

from otel_evals.cli import options
from otel_evals.cli.publish import Traces, check_and_publish
from otel_evals.evaluate.run_filter import RunFilter
from otel_evals.model.results import EXIT_CODES
from otel_evals.runner.matrix import stored_variants
from otel_evals.trajectory.reading import Reading


@click.command("check")
@click.argument("cases")
@click.argument("traces", nargs=-1, required=True)
@options.case_option
@options.selection_options
@options.filter_options
@options.reading_options
@options.publishing_options
@options.jobs_option
@click.option("--cluster", metavar="ADDRESS", help="Replay on the Dask cluster with this scheduler.")
def command(
    cases: str,
    traces: tuple[str, ...],
    only: str | None,
    selection: options.Selection,
    run_filter: RunFilter,
    reading: Reading,
    publishing: options.Publishing,
    jobs: int | None,
    cluster: str | None,
) -> None:
    """Check recorded traces against cases.

    CASES is a YAML file or a folder of them. TRACES are files or folders, in any supported format, or -
    for standard input.

    It exits 0 when every case passed, 1 when one failed, and 3 when none failed but the telemetry
    leaves one undecided or without a run.

    \b
    Examples:
      otel-evals check cases/ traces/
      otel-evals check cases/ incident.json --case refund
      otel-evals check policy.yaml store/ --since 24h --where service.name=shop
      otel-evals check cases/ traces/ --junit junit.xml --html report.html
    """
    rounds = [Traces([folder], values=values) for folder, values in stored_variants(traces).items()]
    evaluator = options.load_evaluator(
        cases, selection, redaction=publishing.redaction, only=only, priced=bool(rounds)
    )
    report = check_and_publish(
        evaluator,
        rounds or [Traces(traces)],
        reading,
        publishing,
        kept_in=traces,
        run_filter=run_filter,
        jobs=jobs,
        cluster=cluster,
    )
    sys.exit(EXIT_CODES[report.verdict])
