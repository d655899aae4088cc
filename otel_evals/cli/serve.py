"""`otel-evals serve`: receive OTLP, store it, and check it as it comes."""

import asyncio
import sys
from contextlib import ExitStack
from multiprocessing.process import BaseProcess
from pathlib import Path

import click
from aiohttp import web

from otel_evals.cli import console, options
from otel_evals.cli.live_options import FOLDER, PORT, SETTLE_SECONDS, holds_files, seconds, size, store_folder
from otel_evals.cli.live_output import Announcer, LivePage
from otel_evals.cli.publish import check_and_publish
from otel_evals.receiver.access import Access, Tls
from otel_evals.receiver.intake import Intake
from otel_evals.receiver.refusals import Refusals
from otel_evals.receiver.server import Ports, receive
from otel_evals.receiver.signals import stop_signal
from otel_evals.receiver.store import LARGEST_REQUEST, Store
from otel_evals.telemetry.limits import MAX_REQUEST_BYTES, MIB
from otel_evals.telemetry.losses import Loss
from otel_evals.trajectory.reading import Reading
from otel_evals.watch.process import watching

_NOTHING_RECEIVED = Loss(
    "nothing_received",
    "serve",
    "nothing has arrived since it started: check the agent's exporter and endpoint",
)
_PEM = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command("serve")
@click.argument("cases", required=False)
@click.option("--host", default="localhost", help="The address to listen on. By default, both of loopback.")
@click.option(
    "--http-port", type=PORT, default=4318, metavar="PORT", help="For OTLP/HTTP: 4318. 0 picks one."
)
@click.option(
    "--grpc-port", type=PORT, default=4317, metavar="PORT", help="For OTLP/gRPC: 4317. 0 picks one."
)
@click.option("--store", "folder", type=FOLDER, help="Keep what arrives here, for check and show.")
@click.option("--max-store", type=size, help="Refuse new data once the store is this large, such as 20GB.")
@click.option(
    "--max-request", type=size, default=MAX_REQUEST_BYTES, help="The largest request, decompressed: 64MiB."
)
@click.option(
    "--settle",
    type=seconds,
    default=SETTLE_SECONDS,
    help="How long an ended run must be quiet before its verdict is printed: 6.",
)
@click.option(
    "--token", envvar="OTEL_EVALS_TOKEN", help="Require this bearer token. Safer in OTEL_EVALS_TOKEN."
)
@click.option("--no-token", is_flag=True, help="Allow an address other than loopback without a token.")
@click.option("--tls-cert", type=_PEM, help="A PEM certificate chain, for both ports.")
@click.option("--tls-key", type=_PEM, help="Its private key.")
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

    With CASES, each run's verdict is printed once it has ended. On Ctrl-C or SIGTERM the whole store is
    checked, the reports are written, and the exit code is that of `otel-evals check CASES STORE`.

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
    evaluator = options.load_evaluator(cases, selection, redaction=publishing.redaction) if cases else None
    refusals = Refusals(lambda warning: console.warn([warning]))
    with store_folder(folder) as path:
        with Store(path, cap=max_store) as store, ExitStack() as stack:
            _describe(store, folder, checked=evaluator is not None)
            watcher = None
            if evaluator:
                announce = Announcer(evaluator.cases, aside=publishing.output_format == "json")
                watcher = stack.enter_context(watching(path, evaluator, reading, settle, announce))
            intake = Intake(
                lambda export, _: store.append(export), refusals.add, ledger=store.ledger, limit=max_request
            )
            page = LivePage(path, evaluator, reading, redaction=publishing.redaction)
            asyncio.run(_serve(intake, access, ports, page, watcher))
        if evaluator is None:
            console.warn(refusals.summary())
            console.tell(_farewell(store, kept=folder is not None))
            return
        console.tell("Stopped. Checking the whole store.")
        traces = [str(path)] if holds_files(path) else []
        sys.exit(
            check_and_publish(
                evaluator,
                traces,
                reading,
                publishing,
                jobs=jobs,
                losses=[] if store.files else [_NOTHING_RECEIVED],
                warnings=refusals.summary(only_misdirected=True),
            )
        )


def _refuse_options_for_cases(selection: options.Selection, publishing: options.Publishing) -> None:
    reports = (
        publishing.files,
        publishing.export_results,
        publishing.baseline,
    )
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
    """With no cases there are no verdicts, so this is the only sign that the exporter found the receiver."""
    if not store.files:
        return "Stopped. Nothing was stored: check the agent's OTLP exporter and its endpoint."
    if not kept:
        return "Stopped. What arrived is discarded: --store DIR keeps it."
    return f"Stopped. What arrived is in {store.folder}, for `otel-evals show` and `otel-evals check`."


async def _serve(
    intake: Intake, access: Access, wanted: Ports, page: LivePage, watcher: BaseProcess | None
) -> None:
    stop = stop_signal()

    async def show(_: web.Request) -> web.Response:
        return web.Response(text=await asyncio.to_thread(page.render), content_type="text/html")

    async with receive(intake, access, wanted, {"/": show}) as ports:
        assert ports.http
        assert ports.grpc
        console.tell(
            f"OTLP/HTTP  {access.url(ports.http)}  (a browser shows the runs there)\n"
            f"OTLP/gRPC  {access.url(ports.grpc)}\n"
            "Ready. Stop with Ctrl-C."
        )
        while watcher and not stop.done():
            died = not watcher.is_alive()
            await asyncio.wait([stop], timeout=1)
            if died and not stop.done():
                console.warn(["the live check has ended. Traces are still stored, and are checked on exit."])
                break
        await stop
        page.stop()
