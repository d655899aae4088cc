"""Writes the store, a folder of standard OTLP files. Later releases must open what this one writes.

A file is named START-WRITER-NUMBER.SIGNAL.jsonl, with one JSON request a line, or .pb, with each protobuf
request after its length in 4 big-endian bytes. The Collector's file exporter writes the same.
"""

import codecs
import io
import itertools
import os
import threading
import time
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import TracebackType
from typing import BinaryIO, Self

from msgspec import Struct

from otel_evals.errors import OtelEvalsError
from otel_evals.receiver.request import Encoding, Export, Signal
from otel_evals.telemetry.files.binary import PREFIX_BYTES
from otel_evals.telemetry.files.ledger import Ledger
from otel_evals.telemetry.limits import MAX_RECORD_BYTES, MIB

LARGEST_REQUEST = 128 * MIB
"""A much longer record's length would begin with a tab or a line feed, and its file would pass for text."""

_ROTATE_BYTES = 64 * MIB
_SECONDS_BETWEEN_MEASURES = 1.0
_EMPTY_GROUP = b"\n\0"
_SUFFIXES: dict[Encoding, str] = {"json": "jsonl", "protobuf": "pb"}


class StoreError(OtelEvalsError):
    """A request that could not be written. Nothing of it stays in the store."""


def _record(export: Export) -> bytes:
    if export.encoding == "protobuf":
        # Readers know a file by its first byte. Fields may come in any order, but an empty group can lead.
        body = export.body if export.body.startswith(_EMPTY_GROUP[:1]) else _EMPTY_GROUP + export.body
        return len(body).to_bytes(PREFIX_BYTES, "big") + body
    # In valid JSON a line break can only be white space.
    return export.body.removeprefix(codecs.BOM_UTF8).replace(b"\n", b"").replace(b"\r", b"") + b"\n"


def read_record(file: BinaryIO, name: str) -> Export | None:
    """Reads the next request of the store file `name`. Returns None if it is not yet wholly written."""
    signal: Signal = "logs" if ".logs." in name else "traces"
    if name.endswith(_SUFFIXES["json"]):
        line = file.readline(MAX_RECORD_BYTES)
        return Export(signal, "json", line) if line.endswith(b"\n") else None
    prefix = file.read(PREFIX_BYTES)
    size = int.from_bytes(prefix, "big")
    body = file.read(min(size, MAX_RECORD_BYTES))
    return Export(signal, "protobuf", body) if len(prefix) == PREFIX_BYTES and len(body) == size else None


def size_of_store(folder: Path) -> int:
    """Returns the bytes of the trace files in a folder. Ledgers are left out: they are never refused."""
    size = 0
    for entry in os.scandir(folder):
        with suppress(FileNotFoundError):
            size += entry.stat().st_size if entry.is_file() and not entry.name.endswith(".ledger") else 0
    return size


class _OpenFile(Struct):
    path: Path
    file: io.FileIO
    size: int = 0
    """The bytes that were acknowledged."""

    def is_intact(self) -> bool:
        """Tells whether its name still leads to this file, with all that was written to it."""
        try:
            found = self.path.stat()
        except OSError:
            return False
        return found.st_size == self.size and os.path.samestat(found, os.fstat(self.file.fileno()))


class Store:
    """Appends requests to files of its own, so a record torn by an earlier kill stays its file's last.

    Traces hold prompts, so the folder and the files are created for their owner alone.
    """

    def __init__(self, folder: Path, *, cap: int | None = None, rotate_at: int = _ROTATE_BYTES) -> None:
        self.folder = folder
        self.ledger = Ledger(folder)
        self.files: list[Path] = []
        """The trace files of this writer."""
        self._cap = cap
        self._rotate_at = rotate_at
        self._open: dict[tuple[Signal, Encoding], _OpenFile] = {}
        self._numbers = itertools.count(1)
        self._lock = threading.Lock()
        try:
            self._measure()
            probe = folder / f".{self.ledger.writer}"
            probe.touch()
            probe.unlink()
        except OSError as error:
            raise StoreError(f"cannot use {folder} as a store: {error.strerror}") from error

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: object, traceback: TracebackType | None) -> None:
        with self._lock:
            self._close_all()

    def append(self, export: Export) -> None:
        """Writes a request. When this returns the system has it, and killing the process cannot lose it."""
        record = _record(export)
        with self._lock:
            try:
                self._claim(len(record))
                self._write((export.signal, export.encoding), record)
            except OSError as error:
                self._close_all()  # The user will move files away to make room, which is then no loss.
                raise StoreError(f"cannot write to the store: {error.strerror}") from error
            self._size += len(record)

    def check_files(self) -> None:
        """Closes each open file that was cut, replaced or removed. The ledger records what that lost."""
        with self._lock:
            for stream in [stream for stream, held in self._open.items() if not held.is_intact()]:
                self._close(stream)

    def _measure(self) -> None:
        self.folder.mkdir(0o700, parents=True, exist_ok=True)
        self._measured = time.monotonic()
        self._size = size_of_store(self.folder)

    def _claim(self, size: int) -> None:
        """Refuses new data at the cap. Nothing is deleted, since all that is here was acknowledged."""
        if self._cap is None or self._size + size <= self._cap:
            return
        if time.monotonic() - self._measured >= _SECONDS_BETWEEN_MEASURES:
            self._measure()  # Files may have been moved away to make room.
        if self._size + size > self._cap:
            self._close_all()
            raise StoreError("the store has reached its size cap: move files out of it, or raise the cap")

    def _write(self, stream: tuple[Signal, Encoding], record: bytes) -> None:
        held = self._file_for(stream, len(record))
        try:
            rest = memoryview(record)
            while rest:
                rest = rest[held.file.write(rest) :]
        except OSError:
            self._roll_back(stream)
            raise
        held.size += len(record)

    def _roll_back(self, stream: tuple[Signal, Encoding]) -> None:
        """Cuts off a torn record, and leaves the file for good in case that fails too."""
        held = self._open[stream]
        with suppress(OSError):
            held.file.truncate(held.size)
        self._close(stream)
        if not held.size:
            self.files.remove(held.path)
            held.path.unlink()

    def _file_for(self, stream: tuple[Signal, Encoding], size: int) -> _OpenFile:
        held = self._open.get(stream)
        if held and (held.size + size > self._rotate_at or not held.is_intact()):
            self._close(stream)
        if stream not in self._open:
            signal, encoding = stream
            name = f"{self.ledger.writer}-{next(self._numbers):06}.{signal}.{_SUFFIXES[encoding]}"
            path = self.folder / name
            self.folder.mkdir(0o700, parents=True, exist_ok=True)
            self._open[stream] = _OpenFile(path, io.FileIO(path, "x", opener=partial(os.open, mode=0o600)))
            self.files.append(path)
            self.ledger.opened(path)
        return self._open[stream]

    def _close(self, stream: tuple[Signal, Encoding]) -> None:
        held = self._open.pop(stream)
        with suppress(OSError), held.file:
            os.fsync(held.file.fileno())
        self.ledger.closed(held.path, held.size)

    def _close_all(self) -> None:
        for stream in list(self._open):
            self._close(stream)
