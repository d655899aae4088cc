"""Reading a store while it is being written."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from otel_evals.receiver.request import Export
from otel_evals.receiver.store import read_record
from otel_evals.telemetry.files.ledger import STORE_FILE_NAME

Place = tuple[str, int]
"""A file's name, and the offset of a record in it."""


def store_files(folder: Path) -> list[str]:
    try:
        return sorted(filter(STORE_FILE_NAME.fullmatch, os.listdir(folder)))
    except OSError:
        return []


class Follower:
    """Files may be moved away at any moment to make room, so one that has gone is passed over."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._offsets: dict[str, int] = {}

    def unread(self, names: Iterable[str]) -> Iterator[tuple[Place, Export]]:
        """The whole records that these files have gained, up to their present sizes."""
        for name, size in [(name, self._size(name)) for name in names]:
            offset = self._offsets.get(name, 0)
            if offset >= size:
                continue
            with suppress(OSError), open(self._folder / name, "rb") as file:
                file.seek(offset)
                while offset < size and (export := read_record(file, name)):
                    yield (name, offset), export
                    offset = self._offsets[name] = file.tell()

    def reread(self, place: Place) -> Export | None:
        name, offset = place
        with suppress(OSError), open(self._folder / name, "rb") as file:
            file.seek(offset)
            return read_record(file, name)
        return None

    def _size(self, name: str) -> int:
        try:
            return (self._folder / name).stat().st_size
        except OSError:
            return 0
