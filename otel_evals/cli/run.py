"""`otel-evals run`: start the agent on each case, then check what it did."""

import asyncio
import itertools
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import click

from otel_evals.cli import console, options
from otel_evals.cli.live_options import FOLDER, SETTLE_SECONDS, holds_files, seconds, store_folder
from otel_evals.cli.publish import check_and_publish
from otel_evals.model.text import counted
from otel_evals.receiver.refusals import Refusals
from otel_evals.receiver.store import Store
from otel_evals.runner.attempts import Attempt, plan
from otel_evals.runner.environment import Protocol
from otel_evals.runner.round import Dropped, Round, Settings
from otel_evals.trajectory.reading import Reading

_EXIT_BY_SIGNAL = 128
_COUNT = click.IntRange(min=1)


@click.command("run")
@click.argument("cases")
@click.argument("agent", nargs=-1, required=True, metavar="-- COMMAND...")
@click.option("--repeat", type=_COUNT, default=1, metavar="N", help="Attempts at each case: 1.")
@click.option("--jobs", "-j", type=_COUNT, default=1, metavar="N", help="Attempts at once: 1.")
@click.option("--timeout", type=seconds, default=600.0, help="An attempt that takes longer fails: 600.")
@click.option("--store", "folder", type=FOLDER, help="Keep the traces here, for check and show.")
@click.option(
    "--protocol",
    type=click.Choice(["http", "grpc"]),
    default="http",
    help="grpc is for an agent with that exporter built in.",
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
    help="With --port, how long the service must be quiet at the end: 6.",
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
    folder: Path | None,
    protocol: Protocol,
    port: int | None,
    settle: float,
    selection: options.Selection,
    reading: Reading,
    publishing: options.Publishing,
) -> None:
    """Run an agent on each case, then check it.

    COMMAND is started with no shell, once for each attempt, with OTEL_* variables that send its telemetry
    to a receiver of that attempt's own. In its arguments, {input}, {endpoint} and {traceparent} are
    replaced. The input is also in OTEL_EVALS_INPUT.

    \b
    Examples:
      otel-evals run cases/ -- python agent.py {input}
      otel-evals run cases/ --repeat 5 --jobs 2 --store traces/ -- node agent.js
    """
    evaluator = options.load_evaluator(cases, selection, redaction=publishing.redaction)
    attempts = plan(evaluator.cases, agent, repeat)
    settings = Settings(
        command=agent, protocol=protocol, jobs=jobs, timeout=timeout, port=port, settle=settle
    )
    refusals = Refusals(lambda warning: console.warn([warning]))
    with store_folder(folder) as path:
        with Store(path) as store:
            if holds_files(path):
                console.tell(
                    f"{path} holds earlier files. They do not count now, but `check` would read them."
                )
            signal, dropped = asyncio.run(_play(attempts, settings, store, refusals))
        if signal:
            kept = f" What was received is in {folder}." if folder else ""
            console.tell(f"Interrupted: there is no verdict, and no report was written.{kept}")
            sys.exit(_EXIT_BY_SIGNAL + signal)
        warnings = [*refusals.summary(), *_silence(attempts, settings, dropped.records), *_untraced(dropped)]
        traces = [str(file) for file in store.files]
        sys.exit(check_and_publish(evaluator, traces, reading, publishing, warnings=warnings))


async def _play(
    attempts: Sequence[Attempt], settings: Settings, store: Store, refusals: Refusals
) -> tuple[int | None, Dropped]:
    console.tell(f"Starting {counted(len(attempts), 'attempt')}.")
    played = Round(attempts, settings, store, refusals)
    return await played.run(_progress(len(attempts), settings)), played.dropped


def _progress(total: int, settings: Settings) -> Callable[[Attempt], None]:
    numbers = itertools.count(1)

    def ended(attempt: Attempt) -> None:
        assert attempt.ending
        number = next(numbers)
        notes = [f"{attempt.ending.seconds:.1f} s"]
        if not settings.port:
            notes.append(
                f"{counted(attempt.records, 'record')} of telemetry" if attempt.records else "no telemetry"
            )
        if attempt.ending.failure:
            notes.append(attempt.ending.failure)
        console.tell(f"[{number:{len(str(total))}}/{total}] {attempt.case.name}: {', '.join(notes)}")
        if settings.port and number == total:
            console.tell("Waiting for the service's last spans.")

    return ended


def _untraced(dropped: Dropped) -> Iterator[str]:
    if dropped.untraced_logs:
        yield (
            f"Dropped {counted(dropped.untraced_logs, 'log record')} with no trace id, which --port needs to "
            "tell attempts apart. Have the service emit them inside the request's span."
        )


def _silence(attempts: Sequence[Attempt], settings: Settings, strays: int) -> Iterator[str]:
    """The likely reasons why attempts that ended well sent nothing."""
    silent = sum(not (attempt.records or (attempt.ending and attempt.ending.failure)) for attempt in attempts)
    if not silent:
        return
    if not settings.port:
        other = "HTTP (leave out --protocol)" if settings.protocol == "grpc" else "gRPC (add --protocol grpc)"
        causes = (
            "The agent may set up no OTLP exporter, have its endpoint written in code, export over "
            f"{other}, or exit without flushing."
        )
    elif strays:
        causes = (
            f"{counted(strays, 'record')} of other traces arrived, so the command may not pass "
            "{traceparent} on, or the service may not continue that trace."
        )
    else:
        causes = f"The service may not export to port {settings.port} over {settings.protocol}."
    yield f"No telemetry came from {silent:,} of {counted(len(attempts), 'attempt')}. {causes}"
