"""Implements `otel-evals run`, which starts the agent on each case and then checks what it did."""

import asyncio
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import click

from otel_evals.cli import console, options
from otel_evals.cli.live_options import FOLDER, SETTLE_SECONDS, holds_files, seconds, store_folder
from otel_evals.cli.publish import Traces, check_and_publish
from otel_evals.cli.run_progress import progress, reached_originals, silence_warnings
from otel_evals.history.baseline import baseline_for
from otel_evals.model.results import EXIT_CODES, Report
from otel_evals.receiver.refusals import Refusals
from otel_evals.receiver.store import Store
from otel_evals.runner.attempts import Attempt, plan
from otel_evals.runner.command import Command
from otel_evals.runner.environment import Protocol
from otel_evals.runner.folder_changes import Original
from otel_evals.runner.matrix import folder_names, mark_variant, variants
from otel_evals.runner.round import Round, Runner, Settings
from otel_evals.runner.workspace import WorkspaceCopy
from otel_evals.trajectory.reading import Reading

_EXIT_BY_SIGNAL = 128
_COUNT = click.IntRange(min=1)


@click.command("run")
@click.argument("cases")
@click.argument("agent", nargs=-1, required=True, metavar="-- COMMAND...")
@click.option(
    "--repeat",
    type=_COUNT,
    default=1,
    show_default=True,
    metavar="N",
    help="Attempts at each case or dataset row.",
)
@click.option(
    "--jobs", "-j", type=_COUNT, default=1, show_default=True, metavar="N", help="Attempts to run at once."
)
@click.option(
    "--timeout", type=seconds, default=600, show_default=True, help="Fail an attempt that takes longer."
)
@click.option(
    "--workspace",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Start each attempt in a fresh copy of this folder, unless its case names another.",
)
@click.option("--keep-failed", is_flag=True, help="Keep the workspace of each attempt that does not pass.")
@click.option(
    "--matrix",
    multiple=True,
    metavar="NAME=A,B",
    help="Run a round for each value, with NAME in the environment and as {NAME}. Repeatable.",
)
@click.option("--store", "folder", type=FOLDER, help="Keep the traces here, for check and show.")
@click.option(
    "--protocol",
    type=click.Choice(["http", "grpc"]),
    default="http",
    show_default=True,
    help="How the agent sends OTLP. Choose grpc if it has only that exporter.",
)
@click.option(
    "--port",
    type=click.IntRange(1, 65535),
    metavar="PORT",
    help="Receive from a running service here. The command must hand it {traceparent}.",
)
@click.option(
    "--settle",
    type=seconds,
    default=SETTLE_SECONDS,
    show_default=True,
    help="With --port, how long the service must be quiet at the end.",
)
@options.selection_options
@options.reading_options
@options.publishing_options
def command(
    cases: str,
    agent: tuple[str, ...],
    repeat: int,
    jobs: int,
    timeout: float,
    workspace: Path | None,
    keep_failed: bool,
    matrix: tuple[str, ...],
    folder: Path | None,
    protocol: Protocol,
    port: int | None,
    settle: float,
    selection: options.Selection,
    reading: Reading,
    publishing: options.Publishing,
) -> None:
    """Start an agent on each case, then check it.

    COMMAND is started with no shell, once for each turn of each attempt, with OTEL_* variables that send
    its telemetry to a receiver of that attempt's own. In its arguments, {input}, {workspace},
    {conversation}, {endpoint} and {traceparent} are replaced. The input is also in OTEL_EVALS_INPUT.

    \b
    Examples:
      otel-evals run cases/ -- python agent.py {input}
      otel-evals run cases/ --workspace repo/ --repeat 5 --jobs 2 -- claude -p {input}
      otel-evals run cases/ --matrix MODEL=small,large -- node agent.js --model {MODEL}
    """
    evaluator = options.load_evaluator(cases, selection, redaction=publishing.redaction, priced=True)
    commands = [
        Command(arguments=agent, protocol=protocol, variables=values, joins_trace=bool(port))
        for values in variants(matrix)
    ]
    plans = [plan(evaluator.cases, repeat, workspace) for _ in commands]
    for one, attempts in zip(commands, plans, strict=True):
        one.require_startable(attempts)
        if publishing.baseline:
            baseline_for(publishing.baseline, one.variables)  # A missing variant is refused before the work.
    with store_folder(folder) as path, _removed_at_the_end() as copies:
        settings = Settings(
            jobs=jobs,
            timeout=timeout,
            port=port,
            settle=settle,
            reading=reading,
            keep_copies=keep_failed,
            originals=_originals(plans[0], left_out=[path, *publishing.files.values()]),
        )
        with _stores(path, commands) as stores:
            rounds = [
                Round(one, attempts, store, Refusals(lambda warning: console.warn([warning])))
                for one, attempts, store in zip(commands, plans, stores, strict=True)
            ]
            with progress(rounds, port) as ended:
                signal = asyncio.run(Runner(rounds, settings, copies, ended).run())
        if signal:
            kept = f" What was received is in {folder}." if folder else ""
            console.tell(f"Interrupted: there is no verdict, and no report was written.{kept}")
            sys.exit(_EXIT_BY_SIGNAL + signal)
        console.warn(list(reached_originals(settings.originals.values())))
        traces = [_traces(one, port) for one in rounds]
        report = check_and_publish(evaluator, traces, reading, publishing, kept_in=[folder] if folder else [])
        _keep_failed(report, copies)
    sys.exit(EXIT_CODES[report.verdict])


def _originals(attempts: Sequence[Attempt], left_out: Sequence[Path]) -> dict[Path, Original]:
    workspaces = dict.fromkeys(attempt.workspace for attempt in attempts if attempt.workspace)
    return {workspace: Original(workspace, left_out) for workspace in workspaces}


@contextmanager
def _stores(path: Path, commands: Sequence[Command]) -> Iterator[list[Store]]:
    """Opens a store for each command. The variants of a matrix each get a folder inside `path`."""
    names = folder_names([one.variables for one in commands])
    with ExitStack() as stack:
        stores = [stack.enter_context(Store(path / name)) for name in names]
        if any(holds_files(store.folder) for store in stores):
            console.tell(f"{path} holds earlier files. They do not count now, but `check` would read them.")
        for store, one in zip(stores, commands, strict=True):
            mark_variant(store.folder, one.variables)
        yield stores


@contextmanager
def _removed_at_the_end() -> Iterator[dict[str, WorkspaceCopy]]:
    """Yields a place for copies of workspaces, and removes those that are still in it at the end."""
    copies: dict[str, WorkspaceCopy] = {}
    try:
        yield copies
    finally:
        for copy in copies.values():
            copy.remove()


def _traces(one: Round, port: int | None) -> Traces:
    return Traces(
        paths=[str(file) for file in (*one.store.files, *one.store.ledger.files)],
        warnings=[*one.refusals.summary(only_misdirected=True), *silence_warnings(one, port)],
        values=dict(one.command.variables),
    )


def _keep_failed(report: Report, copies: dict[str, WorkspaceCopy]) -> None:
    """Takes the copies of the attempts that did not pass out of `copies`, and tells where they are."""
    for case in report.cases:
        for run in case.runs:
            if run.verdict != "pass" and (copy := copies.pop(run.id, None)):
                console.tell(f"Kept the workspace of {case.case}, run {run.id}: {copy.folder}")
