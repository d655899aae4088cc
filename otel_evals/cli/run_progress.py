"""Tells the user how `run` is getting on, and why attempts may have sent nothing."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from otel_evals.cli import console
from otel_evals.model.text import counted, listed, printable
from otel_evals.model.variants import label_of
from otel_evals.runner.attempts import Attempt
from otel_evals.runner.folder_changes import Original
from otel_evals.runner.round import Round


@contextmanager
def progress(rounds: Sequence[Round], port: int | None) -> Iterator[Callable[[Round, Attempt], None]]:
    """Yields a function to call as each attempt ends. A terminal also gets a bar with the time left."""
    total = sum(len(one.attempts) for one in rounds)
    numbers = itertools.count(1)
    console.tell(f"Starting {counted(total, 'attempt')}.")
    with console.bar("attempts", total) as advance:

        def ended(one: Round, attempt: Attempt) -> None:
            number = next(numbers)
            name = " ".join(filter(None, (attempt.name, label_of(one.command.variables))))
            advance(f"[{number:{len(str(total))}}/{total}] {name}: {', '.join(_notes(attempt, port))}")
            if port and all(other.ended for other in one.attempts):
                console.tell("Waiting for the service's last spans.")

        yield ended


def _notes(attempt: Attempt, port: int | None) -> Iterator[str]:
    yield f"{attempt.ending.seconds:.1f} s"
    if not port:
        yield f"{counted(attempt.records, 'record')} of telemetry" if attempt.records else "no telemetry"
    if attempt.record.changes:
        yield f"{counted(len(attempt.record.changes.files), 'file')} changed"
    if attempt.ending.failure:
        yield f"the agent {attempt.ending.failure}"


def reached_originals(originals: Iterable[Original]) -> Iterator[str]:
    """Yields a warning for each workspace that changed while its copies were in use."""
    for original in originals:
        if paths := original.changed_paths():
            yield printable(
                f"The workspace {original.folder} itself changed during the round: {listed(paths)}. Later "
                "attempts started from that. If the agent did it, have it work in {workspace}."
            )


def silence_warnings(one: Round, port: int | None) -> Iterator[str]:
    """Yields the likely reasons why attempts that ended well sent nothing."""
    silent = sum(not (attempt.records or attempt.ending.failure) for attempt in one.attempts)
    if not silent:
        return
    protocol = one.command.protocol
    if not port:
        other = "HTTP (leave out --protocol)" if protocol == "grpc" else "gRPC (add --protocol grpc)"
        causes = (
            "The agent may set up no OTLP exporter, have its endpoint written in code, export over "
            f"{other}, or exit without flushing."
        )
    elif one.strays:
        causes = (
            f"{counted(one.strays, 'record')} of other traces arrived, so the command may not pass "
            "{traceparent} on, or the service may not continue that trace."
        )
    else:
        causes = f"The service may not export to port {port} over {protocol}."
    yield f"No telemetry came from {silent:,} of {counted(len(one.attempts), 'attempt')}. {causes}"
