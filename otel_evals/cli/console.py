"""Writes to standard output and standard error, be they a terminal, a pipe or a CI log."""

import codecs
import io
import os
import shutil
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from math import inf
from typing import TYPE_CHECKING, TextIO

import click

from otel_evals.errors import OtelEvalsError
from otel_evals.model.text import counted, printable
from otel_evals.reports.common.layout import ASCII_SIGNS, Layout, inert

if TYPE_CHECKING:
    from rich.progress import Progress

_WIDEST = 120
_MOST_WARNINGS = 20
_PROGRESS_DELAY, _PROGRESS_INTERVAL = 1.0, 0.1


def prepare() -> None:
    """Makes streams that are not UTF-8 write our signs as ASCII, and escape other text."""
    codecs.register_error("ascii_signs", _substitute)
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        if stream is None:  # The process was started with it closed.
            setattr(sys, name, open(os.devnull, "w", encoding="utf-8"))  # noqa: SIM115
        elif isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="ascii_signs")


def _substitute(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    text = error.object[error.start : error.end].translate(ASCII_SIGNS)
    return text.encode("ascii", "backslashreplace").decode(), error.end


def _in_colour(stream: TextIO) -> bool:
    if os.environ.get("NO_COLOR"):
        return False
    return os.environ.get("FORCE_COLOR", "") not in ("", "0") or _is_terminal(stream)


def _is_terminal(stream: TextIO) -> bool:
    return stream.isatty() and os.environ.get("TERM") != "dumb"


def layout() -> Layout:
    """Returns the layout for standard output. In a pipe or a log, messages stay on one line for grep."""
    columns = shutil.get_terminal_size((0, 0)).columns
    if not columns:
        return Layout(colour=_in_colour(sys.stdout))
    return Layout(width=min(columns, _WIDEST), wraps=True, colour=_in_colour(sys.stdout))


def discard(stream: TextIO) -> None:
    """Sends the rest of a stream nowhere, so that Python's last flush does not fail on it."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def write(pieces: Iterable[str] | Iterable[bytes]) -> None:
    """Prints lines of text, or bytes as they are. A reader that leaves early changes no exit code."""
    try:
        for piece in pieces:
            if isinstance(piece, bytes):
                sys.stdout.buffer.write(piece)
            else:
                sys.stdout.write(f"{piece}\n")
        sys.stdout.flush()
    except BrokenPipeError:
        discard(sys.stdout)
    except OSError as cause:
        discard(sys.stdout)
        raise OtelEvalsError(f"cannot write to standard output: {cause.strerror}") from cause


def write_aside(text: str) -> None:
    """Prints trusted text on standard error."""
    try:
        click.echo(text, err=True, nl=False, color=_in_colour(sys.stderr))
    except OSError:
        discard(sys.stderr)


def tell(text: str, label: str = "") -> None:
    """Prints a message, which may hold trace text, on standard error."""
    write_aside(label + "".join(f"{inert(printable(line))}\n" for line in text.rstrip("\n").split("\n")))


def error(text: str) -> None:
    """Prints an error on standard error."""
    tell(text, click.style("error: ", fg="red", bold=True))


def warn(warnings: Sequence[str]) -> None:
    """Prints the first warnings on standard error, and counts the rest."""
    label = click.style("warning: ", fg="yellow")
    for warning in warnings[:_MOST_WARNINGS]:
        tell(printable(warning), label)
    if len(warnings) > _MOST_WARNINGS:
        tell(
            f"{counted(len(warnings) - _MOST_WARNINGS, 'more warning')}: --format json lists them all", label
        )


def _bytes_to_read(total: int) -> str:
    return f"Reading {total / 1e6:,.0f} MB of traces"


@contextmanager
def progress(title: Callable[[int], str] = _bytes_to_read) -> Iterator[Callable[[int, int], None] | None]:
    """Gives a callback for the work done and the work in all, on a terminal. Short work draws nothing."""
    if not _is_terminal(sys.stderr):
        yield None
        return
    due = time.monotonic() + _PROGRESS_DELAY
    bar: Progress | None = None

    def draw(done: int, total: int) -> None:
        nonlocal due, bar
        if total and time.monotonic() >= due:
            bar = bar or stack.enter_context(_progress_bar())
            bar.update(bar.task_ids[0], description=title(total), completed=done, total=total, refresh=True)
            due = time.monotonic() + _PROGRESS_INTERVAL

    with ExitStack() as stack:
        yield draw


@contextmanager
def bar(noun: str, total: int) -> Iterator[Callable[[str], None]]:
    """Yields a function that prints a line and counts one item as done. A terminal also gets a bar."""
    if total < 2 or not _is_terminal(sys.stderr):
        yield tell
        return
    from rich import progress as rich
    from rich.console import Console

    columns = (
        *(rich.BarColumn(), rich.MofNCompleteColumn(), noun),
        *(rich.TimeElapsedColumn(), "so far,", rich.TimeRemainingColumn(), "left"),
    )
    # By default the time left is judged by the last 30 s, in which no slow item may have ended.
    with rich.Progress(
        *columns, console=Console(stderr=True), transient=True, speed_estimate_period=inf
    ) as drawn:
        task = drawn.add_task(noun, total=total)
        drawn.advance(task, 0)  # With this first sample, one item is enough for an estimate.

        def advance(line: str) -> None:
            drawn.console.out(inert(printable(line)), highlight=False)
            drawn.advance(task)

        yield advance


def _progress_bar() -> "Progress":
    # Importing this takes a tenth of the start-up, so a short replay never does.
    from rich.console import Console
    from rich.progress import Progress

    # It draws from no thread of its own, since the replay may still fork its workers.
    bar = Progress(console=Console(stderr=True), transient=True, auto_refresh=False, redirect_stdout=False)
    bar.add_task("")
    return bar
