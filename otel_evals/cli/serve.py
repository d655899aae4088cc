"""Defines `otel-evals serve`, which receives OTLP, stores it, and checks it as it comes."""

import asyncio
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path

import click

from otel_evals.cli import console, options
from otel_evals.cli.live_options import FOLDER, PORT, SETTLE_SECONDS, holds_files, seconds, size, store_folder
from otel_evals.cli.live_output import announce
from otel_evals.cli.publish import Traces, against_baseline, check_and_publish
from otel_evals.cli.suggested_commands import same_traces
from otel_evals.history.baseline import baseline_for
from otel_evals.history.recording import git_commit
from otel_evals.model.results import EXIT_CODES
from otel_evals.model.text import counted
from otel_evals.receiver.access import Access, Tls
from otel_evals.receiver.intake import Intake
from otel_evals.receiver.refusals import Refusals
from otel_evals.receiver.server import Ports, receive
from otel_evals.receiver.stopping import stop_signal
from otel_evals.receiver.store import LARGEST_REQUEST, Store
from otel_evals.reports import otlp_events
from otel_evals.reports.html.live import ServerState
from otel_evals.telemetry.limits import MAX_REQUEST_BYTES, MIB
from otel_evals.trajectory.reading import Reading
from otel_evals.watch.exporter import without_exported
from otel_evals.watch.process import CheckerError, CheckerProcess, CheckerSettings, Worker
from otel_evals.watch.reloading import CaseReloader
from otel_evals.watch.routes import LiveRoutes
from otel_evals.watch.status import NOTHING_RECEIVED, Gate

_PEM = click.Path(exists=True, dir_okay=False, path_type=Path)
_SECONDS_BETWEEN_LOOKS = 0.25
_SECONDS_TO_FINISH_EXPORT = 15.0


@click.command("serve")
@click.argument("cases", required=False)
@click.option("--host", default="localhost", show_default=True, help="The address to listen on.")
@click.option(
    "--http-port",
    type=PORT,
    default=4318,
    show_default=True,
    metavar="PORT",
    help="The port for OTLP/HTTP. 0 picks a free one.",
)
@click.option(
    "--grpc-port",
    type=PORT,
    default=4317,
    show_default=True,
    metavar="PORT",
    help="The port for OTLP/gRPC. 0 picks a free one.",
)
@click.option("--store", "folder", type=FOLDER, help="Keep what arrives here, for check and show.")
@click.option("--max-store", type=size, help="Refuse new data once the store is this large, such as 20GB.")
@click.option(
    "--max-request",
    type=size,
    default=f"{MAX_REQUEST_BYTES // MIB}MiB",
    show_default=True,
    help="Refuse a request that is larger once decompressed.",
)
@click.option(
    "--settle",
    type=seconds,
    default=SETTLE_SECONDS,
    show_default=True,
    help="How long an ended run must be quiet before its verdict is printed.",
)
@click.option(
    "--token",
    envvar="OTEL_EVALS_TOKEN",
    help="Require this bearer token. It is safer to set OTEL_EVALS_TOKEN.",
)
@click.option("--no-token", is_flag=True, help="Allow an address other than loopback without a token.")
@click.option("--tls-cert", type=_PEM, help="Use TLS on both ports, with this PEM certificate chain.")
@click.option("--tls-key", type=_PEM, help="The private key of --tls-cert.")
@options.selection_options
@options.reading_options
@options.publishing_options
@options.jobs_option
def command(
    cases: str | None,
    host: str,
    http_port: int,
    grpc_port: int,
    folder: Path | None,
    max_store: int | None,
    max_request: int,
    settle: float,
    token: str | None,
    no_token: bool,
    tls_cert: Path | None,
    tls_key: Path | None,
    selection: options.Selection,
    reading: Reading,
    publishing: options.Publishing,
    jobs: int | None,
) -> None:
    """Receive traces and logs over OTLP, to store or check them.

    With CASES, each run's verdict is printed once it has ended, and a saved change to them applies at once.
    On Ctrl-C or SIGTERM the whole store is checked, the reports are written, and the exit code is that of
    `otel-evals check CASES STORE`. The HTTP port also has a live page, /metrics and /health.

    \b
    Examples:
      otel-evals serve --store traces/
      otel-evals serve cases/ --store traces/ --html report.html
    """
    access = _access(host, token, no_token, tls_cert, tls_key)
    ports = Ports(http_port, grpc_port)
    if http_port and http_port == grpc_port:
        raise click.UsageError("--http-port and --grpc-port each need a port of their own.")
    if max_request > LARGEST_REQUEST:
        raise click.UsageError(f"--max-request can be {LARGEST_REQUEST // MIB}MiB at most, to be replayed.")
    if cases == "":  # An unset variable must not turn a gate into a store that always exits 0.
        raise click.UsageError("CASES is empty. Name a file or a folder, or leave it out to only store.")
    if cases is None:
        _refuse_options_for_cases(selection, publishing)
    if publishing.baseline:
        baseline_for(publishing.baseline, {})  # That of a matrix is refused now, and not on exit.
    reloader = None
    if cases:
        load = partial(options.load_evaluator, cases, selection, redaction=publishing.redaction)
        reloader = CaseReloader(cases, load)
    with store_folder(folder) as path:
        settings = _checker_settings(path, reloader, reading, publishing, settle)
        with Store(path, cap=max_store) as store, CheckerProcess(settings) as checker:
            _describe(store, folder, checked=reloader is not None)
            server = _Server(store, checker, reloader, access, max_request)
            exported = asyncio.run(server.serve(ports, exports=publishing.export_results))
        if reloader is None:
            console.warn(server.refusals.summary())
            console.tell(_farewell(store, kept=folder is not None))
            return
        console.tell("Stopped. Checking the whole store.")
        reloader.reload()
        losses = [] if store.files else [NOTHING_RECEIVED]
        report = check_and_publish(
            reloader.evaluator,
            [Traces([str(path)] if holds_files(path) else [], losses, server.warnings)],
            reading,
            publishing,
            kept_in=[folder] if folder else [],
            jobs=jobs,
            to_export=partial(without_exported, exported=exported),
        )
        sys.exit(EXIT_CODES[report.verdict])


def _checker_settings(
    folder: Path, cases: CaseReloader | None, reading: Reading, publishing: options.Publishing, settle: float
) -> CheckerSettings:
    export = None
    if publishing.export_results:
        export = partial(otlp_events.export, commit=git_commit(), label=publishing.label)
    return CheckerSettings(
        folder=folder,
        evaluator=cases.evaluator if cases else None,
        reading=reading,
        settle=settle,
        gate=Gate(publishing.allow_loss, partial(against_baseline, publishing=publishing)),
        announce=partial(announce, aside=publishing.output_format != "text"),
        export=export,
        warn=console.warn,
    )


def _refuse_options_for_cases(selection: options.Selection, publishing: options.Publishing) -> None:
    reports = publishing.files, publishing.export_results, publishing.baseline
    if any(reports) or selection.names or selection.tags or publishing.output_format == "json":
        raise click.UsageError("Reports and selection need CASES. Without them, serve only stores traces.")


def _access(
    host: str, token: str | None, no_token: bool, certificate: Path | None, key: Path | None
) -> Access:
    if bool(certificate) != bool(key):
        raise click.UsageError("--tls-cert and --tls-key go together.")
    if token is not None:
        token = token.strip()  # Secrets read from a file often end in a line break.
        if not (token and token.isascii() and token.isprintable()):
            raise click.UsageError("The token must be printable ASCII and not empty, to fit in a header.")
        if no_token:
            raise click.UsageError("--no-token contradicts --token and OTEL_EVALS_TOKEN.")
    access = Access(host=host, token=token, tls=Tls(certificate, key) if certificate and key else None)
    if not (token or no_token or access.is_local):
        raise click.UsageError(
            f"On {host}, other machines could send traces and read prompts. "
            "Set OTEL_EVALS_TOKEN, or accept that with --no-token."
        )
    return access


def _describe(store: Store, folder: Path | None, *, checked: bool) -> None:
    console.tell(f"Store      {folder or 'temporary (--store DIR keeps the traces)'}")
    if checked and holds_files(store.folder):
        console.tell("           What it already holds counts in the final verdict too.")


def _farewell(store: Store, *, kept: bool) -> str:
    """Returns the last line without cases, which is then the only sign that the exporter found us."""
    if not store.files:
        return "Stopped. Nothing was stored: check the agent's OTLP exporter and its endpoint."
    if not kept:
        return "Stopped. What arrived is discarded: --store DIR keeps it."
    return f"Stopped. What arrived is in {store.folder}, for `otel-evals show` and `otel-evals check`."


class _Server:
    """Runs the receiver until a signal stops it, and looks after the store, the cases and the checker."""

    def __init__(
        self, store: Store, checker: CheckerProcess, cases: CaseReloader | None, access: Access, limit: int
    ) -> None:
        self.refusals = Refusals(lambda warning: console.warn([warning]))
        self._store = store
        self._traces = same_traces([store.folder])
        self._checker = checker
        self._cases = cases
        self._access = access
        self._ports = Ports()
        self._intake = Intake(
            lambda export, _: store.append(export), self.refusals.add, ledger=store.ledger, limit=limit
        )

    @property
    def warnings(self) -> tuple[str, ...]:
        broken = [self._cases.warning] if self._cases and self._cases.warning else []
        return *broken, *self.refusals.summary(only_misdirected=True)

    async def serve(self, wanted: Ports, *, exports: bool) -> set[bytes]:
        """Returns what `without_exported` needs to leave out the results that were sent on the way."""
        stop = stop_signal()
        routes = LiveRoutes(self._checker, self._store, self.refusals, self._state)
        async with receive(self._intake, self._access, wanted, routes.by_path) as self._ports:
            console.tell(
                f"OTLP/HTTP  {self._access.url(self._ports.http or 0)}  (a browser shows the runs there)\n"
                f"OTLP/gRPC  {self._access.url(self._ports.grpc or 0)}\n"
                "Ready. Stop with Ctrl-C."
            )
            async with asyncio.TaskGroup() as tasks:
                chores = [tasks.create_task(chore) for chore in (self._watch_files(), self._watch_checker())]
                await stop
                for chore in chores:
                    chore.cancel()
            routes.end_streams()
        with suppress(CheckerError, TimeoutError):
            async with asyncio.timeout(_SECONDS_TO_FINISH_EXPORT):
                return await self._checker.call(Worker.stop_exporting) if exports else set()
        return set()

    def _state(self) -> ServerState:
        return ServerState(
            traces=self._traces,
            grpc_port=self._ports.grpc or 0,
            needs_token=self._access.token is not None,
            has_received=bool(self._store.files),
            refusing=self._intake.trouble,
            warnings=self.warnings,
        )

    async def _watch_files(self) -> None:
        while True:
            await asyncio.sleep(_SECONDS_BETWEEN_LOOKS)
            await asyncio.to_thread(self._store.check_files)
            if self._cases:
                await self._reload_if_saved(self._cases)

    async def _reload_if_saved(self, cases: CaseReloader) -> None:
        if not await asyncio.to_thread(cases.has_changed):
            return
        await asyncio.to_thread(cases.reload)
        if cases.warning:
            console.warn([cases.warning])
            return
        console.tell(
            f"The cases changed. Checking every run against {counted(len(cases.evaluator.cases), 'case')}."
        )
        with suppress(CheckerError):
            await self._checker.call(Worker.change_cases, cases.evaluator)

    async def _watch_checker(self) -> None:
        while self._checker.is_alive:
            await asyncio.sleep(_SECONDS_BETWEEN_LOOKS)
        await asyncio.sleep(1)  # A signal to the whole process group is about to stop us too.
        console.warn(["the live check has ended. Traces are still stored, and are checked on exit."])
