"""Defines `otel-evals pull`, which copies traces from a backend into a store."""

import math
import sys
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

import click

from otel_evals.cli import console
from otel_evals.cli.moments import parse_moment
from otel_evals.errors import OtelEvalsError, suggestion
from otel_evals.model.results import EXIT_CODES
from otel_evals.model.text import counted, printable
from otel_evals.pull.backends import BACKENDS
from otel_evals.pull.backends.base import Backend, Window
from otel_evals.pull.client import BackendError, NotFoundError, WebPageError
from otel_evals.pull.transfer import PullSummary, pull
from otel_evals.reports.common.layout import inert

_MOST_LOSSES = 10
_QUOTE_HEADERS = "Write a header as one quoted argument: --header 'Name: value'."


# No message here repeats an argument, since a misplaced one may be a key or a URL with a password.
def _backend(name: str) -> type[Backend]:
    if name.lower() not in BACKENDS:
        raise click.BadParameter(f"no such backend. {suggestion(name, BACKENDS)}")
    return BACKENDS[name.lower()]


def _header(text: str) -> tuple[str, str]:
    """Reads `Name: value`, or `Name=value` as OpenTelemetry's settings write it."""
    name, _, value = text.partition(min(":=", key=lambda mark: (text + mark).index(mark)))
    if not (name.strip() and value.strip()):
        raise click.BadParameter(f"it has no name or no value. {_QUOTE_HEADERS}")
    return name.strip(), value.strip()


@click.command("pull", context_settings={"allow_extra_args": True})
@click.argument("kind", metavar="BACKEND", type=_backend)
@click.argument("url")
@click.option(
    "--project", required=True, metavar="NAME", help="The service, environment, project or experiment."
)
@click.option(
    "--store",
    "folder",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="Keep the traces here, for check, show and scan.",
)
@click.option(
    "--since",
    type=parse_moment,
    default="24h",
    show_default=True,
    metavar="TIME",
    help="Pull traces from TIME on, such as 2026-09-21T14:00 (UTC) or 7d (ago).",
)
@click.option("--until", type=parse_moment, metavar="TIME", help="Pull traces up to TIME, not up to now.")
@click.option(
    "--idle",
    type=parse_moment,
    default="1h",
    metavar="TIME",
    show_default=True,
    help="Take a trace that lacks its root once it has been silent this long.",
)
@click.option(
    "--header",
    "-H",
    "headers",
    type=_header,
    multiple=True,
    metavar="'NAME: VALUE'",
    help="Send this HTTP header. Repeatable.",
)
def command(
    kind: type[Backend],
    url: str,
    project: str,
    folder: Path,
    since: datetime,
    until: datetime | None,
    idle: datetime,
    headers: tuple[tuple[str, str], ...],
) -> None:
    """Copy whole traces from a backend into a folder.

    Pulling again adds only what is new, and finishes what an earlier pull left.

    \b
    BACKEND   --project is     Credentials, besides --header
    jaeger    a service
    tempo     a service
    langfuse  an environment   LANGFUSE_PUBLIC_KEY and LANGFUSE_SECRET_KEY
    phoenix   a project        PHOENIX_API_KEY
    mlflow    an experiment    MLFLOW_TRACKING_TOKEN, or _USERNAME and _PASSWORD

    It exits 0, or 3 if a trace was not fetched whole, or 2 if the backend cannot be used.

    \b
    Example:
      otel-evals pull jaeger http://localhost:16686 --project support --since 7d --store traces/
    """
    if click.get_current_context().args:
        raise click.UsageError(f"Only BACKEND and URL stand without an option. {_QUOTE_HEADERS}")
    until = until or datetime.now(UTC)
    window = Window(max(math.floor(since.timestamp()), 1), math.ceil(until.timestamp()))
    if since >= until or window.start >= window.end:
        raise click.UsageError("--since, which is 24h unless given, must be earlier than --until.")
    backend = kind(url, project, dict(headers))
    try:
        with console.progress(lambda total: f"Pulling {counted(total, 'trace')}") as progress:
            summary = pull(backend, window, folder, int(idle.timestamp() * 10**9), progress or _quietly)
    except BackendError as error:
        is_unexplained = isinstance(error, NotFoundError) and not isinstance(error, WebPageError)
        advice = ". Check the backend's name, and that the URL is the server's base address"
        raise OtelEvalsError(f"cannot use {backend}: {error}{advice if is_unexplained else ''}") from None
    if summary.stopped:
        console.error(f"{backend} failed part way: {summary.stopped}")
    console.write(inert(printable(line)) for line in _lines(summary, backend, window, folder))
    if summary.losses:
        sys.exit(EXIT_CODES["inconclusive"])


def _quietly(done: int, total: int) -> None:
    """Stands for the progress bar where there is no terminal."""


def _lines(summary: PullSummary, backend: Backend, window: Window, folder: Path) -> Iterator[str]:
    source = f"{backend.NAME} {backend.UNIT} {backend.project!r}"
    if summary == PullSummary():
        start, end = window.as_text()
        yield f"{source} has no traces from {start} to {end}. Check --project and --since."
        return
    yield f"Pulled {counted(summary.new, 'new trace')} of {source} into {folder}."
    if summary.grown:
        yield f"Given spans that came late: {counted(summary.grown, 'trace')}."
    if summary.held:
        yield f"Already there: {counted(summary.held, 'trace')}."
    if summary.in_progress:
        yield f"Still in progress, and left for the next pull: {counted(summary.in_progress, 'trace')}."
    for loss in summary.losses[:_MOST_LOSSES]:
        yield f"LOSS {loss}"
    if lost := sum(loss.count for loss in summary.losses):
        yield f"No check of {folder} can pass until a later pull makes good {lost:,} loss{'es' * (lost > 1)}."
