"""Reads a store folder while it grows, with the same readers as `check`."""

import itertools
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct, field
from msgspec.structs import replace

from otel_evals.errors import TraceError
from otel_evals.telemetry.files.notes import Notes
from otel_evals.telemetry.files.reader import END, read_records
from otel_evals.telemetry.files.sources import Found, TraceFile, find_sources
from otel_evals.telemetry.losses import Loss
from otel_evals.telemetry.records import Batch

_SECONDS_BETWEEN_LISTINGS = 1.0
_SECONDS_A_RUN_MAY_STRADDLE = 3600


class Address(NamedTuple):
    """Where a record lies: the number of its file, and its offsets."""

    file: int
    start: int
    stop: int


class Arrival(NamedTuple):
    """A record that is read for the first time."""

    address: Address
    batch: Batch
    size: int
    heard: float
    """When it arrived. For what the store held at the start, that is when its file last changed."""


class _File(Struct):
    number: int
    source: TraceFile
    modified: float
    earlier_bytes: int
    """How much of it was there at the start."""
    offset: int = 0
    size_read: int = 0
    notes: Notes = field(default_factory=Notes)
    losses: list[Loss] = field(default_factory=list)

    @property
    def grows(self) -> bool:
        """Whether it is a store's own file, which is only ever appended to."""
        return self.source.acknowledged is not None


class Follower:
    """Gives each record of a folder once. Files may be added, rewritten or moved away at any moment."""

    def __init__(self, folder: Path, started: float) -> None:
        self._folder = folder
        self._started = started
        self._files: dict[str, _File] = {}
        self._sources: dict[int, TraceFile] = {}
        self._numbers = itertools.count()
        self._found = Found([], [])
        self._listed = (0.0, 0)
        self._is_first_look = True

    @property
    def losses(self) -> list[Loss]:
        """The losses in the store's ledgers, and the bytes that could not be read."""
        return [*self._found.losses, *(loss for file in list(self._files.values()) for loss in file.losses)]

    def refresh(self) -> dict[int, bool]:
        """Looks at the folder again. Returns the files to forget, each with whether its records are gone."""
        self._list()
        forgotten = {}
        present = {source.location: source for source in self._found.sources}
        for location in present.keys() | self._files.keys():
            status = _status(location) if location in present else None
            known = self._files.get(location)
            if known and (status is None or _was_rewritten(known, status)):
                forgotten[known.number] = status is None or known.grows
                del self._files[location], self._sources[known.number]
            if status is not None:
                self._note(replace(present[location], size=status.st_size), status.st_mtime)
        self._is_first_look = False
        return forgotten

    def unread(self, now: float) -> Iterator[Arrival]:
        """Yields what the files have gained, but for files too old to hold part of a run in progress."""
        for file in self._behind(old=False):
            yield from self._read(file, now)

    def unread_old(self) -> Iterator[Arrival]:
        """Yields the records of the old files, the newest file first."""
        for file in reversed(self._behind(old=True)):
            yield from self._read(file, self._started)

    def reread(self, address: Address) -> Batch:
        """Returns a record again, or an empty batch if it has left the store. Any thread may call this."""
        batch = Batch()
        if source := self._sources.get(address.file):
            for record in read_records(source, Notes(), [(address.start, address.start + 1)]):
                batch.extend(record.batch)
        return batch

    def _list(self) -> None:
        status = _status(self._folder)
        listed_at, listed_state = self._listed
        state = status.st_mtime_ns if status else 0
        if state != listed_state or time.monotonic() >= listed_at + _SECONDS_BETWEEN_LISTINGS:
            with suppress(TraceError):  # A file went while it was listed, so the next look tries again.
                self._found = find_sources([str(self._folder)], None) if status else Found([], [])
                self._listed = time.monotonic(), state

    def _note(self, source: TraceFile, modified: float) -> None:
        if not (file := self._files.get(source.location)):
            # The file system's clock may differ from ours, so a later file is never taken for an earlier one.
            earlier_bytes = source.size if self._is_first_look and modified < self._started else 0
            file = self._files[source.location] = _File(next(self._numbers), source, modified, earlier_bytes)
        file.source = self._sources[file.number] = source

    def _behind(self, *, old: bool) -> list[_File]:
        since = self._started - _SECONDS_A_RUN_MAY_STRADDLE
        behind = (file for file in self._files.values() if file.size_read < file.source.size)
        chosen = (f for f in behind if old == (f.modified < since and f.size_read < f.earlier_bytes))
        return sorted(chosen, key=lambda file: (file.modified, file.source.name))

    def _read(self, file: _File, now: float) -> Iterator[Arrival]:
        source = file.source
        for record in read_records(source, file.notes, [(file.offset, source.size if file.grows else END)]):
            if file.number not in self._sources:
                return
            file.offset = record.stop
            is_earlier = file.earlier_bytes and (record.start < file.earlier_bytes or not file.grows)
            address = Address(file.number, record.start, record.stop)
            yield Arrival(address, record.batch, record.size, file.modified if is_earlier else now)
        file.size_read = source.size
        if sum(times for _, times in file.notes.lost.values()) > sum(loss.count for loss in file.losses):
            file.losses = file.notes.describe()[1]


def _status(path: str | Path) -> os.stat_result | None:
    try:
        return os.stat(path)
    except OSError:
        return None


def _was_rewritten(file: _File, status: os.stat_result) -> bool:
    if file.grows:
        return status.st_size < file.source.size
    return (status.st_size, status.st_mtime) != (file.source.size, file.modified)
