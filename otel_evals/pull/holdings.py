"""Finds which spans a store already holds, by reading its files. There is no index that could go stale."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from otel_evals.errors import TraceError
from otel_evals.pull.backends.base import ListedTrace
from otel_evals.receiver.store import read_record
from otel_evals.telemetry.files.ledger import STORE_FILE_NAME
from otel_evals.telemetry.records import Span

_ROUNDING = 2_000_000
"""Searches give a start and a duration in milliseconds."""


class _HeldTrace(Struct, gc=False):
    span_ids: bytearray
    """Each ends in a line feed. A set of texts would take six times the memory."""
    end: int = 0


class Holdings:
    """The ids of the spans in a store folder."""

    def __init__(self, folder: Path) -> None:
        self._traces: dict[str, _HeldTrace] = {}
        for path in folder.iterdir():
            if (name := STORE_FILE_NAME.fullmatch(path.name)) and name[2] == "traces":
                for spans in _requests_in(path):
                    self.add(self.new_among(spans))

    def covers(self, listed: ListedTrace) -> bool:
        """Returns whether the trace is held, and the search shows nothing more of it."""
        held = self._traces.get(listed.id)
        return bool(
            held
            and listed.spans <= held.span_ids.count(b"\n")
            and listed.end <= held.end + _ROUNDING
            and f"{listed.span_id}\n".encode(errors="replace") in held.span_ids
        )

    def has(self, trace_id: str) -> bool:
        return trace_id in self._traces

    def new_among(self, spans: list[Span]) -> list[Span]:
        """Returns the spans that are not held."""
        known = {
            trace_id: set(held.span_ids.decode().split("\n"))
            for trace_id in {span.trace_id for span in spans}
            if (held := self._traces.get(trace_id))
        }
        return [span for span in spans if span.span_id not in known.get(span.trace_id, ())]

    def add(self, spans: Iterable[Span]) -> None:
        """Notes that these new spans are now held."""
        for span in {(span.trace_id, span.span_id): span for span in spans}.values():
            held = self._traces.setdefault(span.trace_id, _HeldTrace(bytearray()))
            held.span_ids += f"{span.span_id}\n".encode()
            held.end = max(held.end, span.end)


def _requests_in(path: Path) -> Iterator[list[Span]]:
    """Leaves out a torn or damaged record, so that its trace is pulled again."""
    with path.open("rb") as file:
        while export := read_record(file, path.name):
            with suppress(TraceError):
                yield export.decode().spans
