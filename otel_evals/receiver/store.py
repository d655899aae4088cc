"""The store: a folder of standard OTLP files. Later releases must open what this one writes.

A file is named START-WRITER-NUMBER.SIGNAL.jsonl, with one JSON request a line, or .pb, with each protobuf
request after its length in 4 big-endian bytes. The Collector's file exporter writes the same.
"""

import codecs
import io
import itertools
import os
import re
import secrets
import threading
import time
from contextlib import suppress
from pathlib import Path
from types import TracebackType
from typing import BinaryIO, Self

from otel_evals.errors import OtelEvalsError
from otel_evals.receiver.request import Encoding, Export, Signal
from otel_evals.telemetry.files.binary import PREFIX_BYTES
from otel_evals.telemetry.limits import MAX_RECORD_BYTES, MIB

LARGEST_REQUEST = 128 * MIB
"""A much longer record's length would begin with a tab or a line feed, and its file would pass for text."""

_ROTATE_BYTES = 64 * MIB
_SECONDS_BETWEEN_MEASURES = 1.0
_EMPTY_GROUP = b"\n\0"
_SUFFIXES: dict[Encoding, str] = {"json": "jsonl", "protobuf": "pb"}
FILE_NAME = re.compile(r"\d{8}T\d{6}Z-[0-9a-f]{8}-\d+\.(traces|logs)\.(jsonl|pb)")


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
    """The request at the position of the store file `name`. None if it is not yet wholly written."""
    signal: Signal = "logs" if ".logs." in name else "traces"
    if name.endswith(_SUFFIXES["json"]):
        line = file.readline(MAX_RECORD_BYTES)
        return Export(signal, "json", line) if line.endswith(b"\n") else None
    prefix = file.read(PREFIX_BYTES)
    size = int.from_bytes(prefix, "big")
    body = file.read(min(size, MAX_RECORD_BYTES))
    return Export(signal, "protobuf", body) if len(prefix) == PREFIX_BYTES and len(body) == size else None


class Store:
    """Appends only to files that it made, so a record torn by an earlier kill stays its file's last."""

    def __init__(self, folder: Path, *, cap: int | None = None, rotate_at: int = _ROTATE_BYTES) -> None:
        self.folder = folder
        self.files: list[Path] = []
        """Those of this writer."""
        self._cap = cap
        self._rotate_at = rotate_at
        self._writer = f"{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}-{secrets.token_hex(4)}"
        self._open: dict[tuple[Signal, Encoding], io.FileIO] = {}
        self._numbers = itertools.count(1)
        self._lock = threading.Lock()
        try:
            self._measure()
            probe = folder / f".{self._writer}"
            probe.touch()
            probe.unlink()
        except OSError as error:
            raise StoreError(f"cannot use {folder} as a store: {error.strerror}") from error

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: object, traceback: TracebackType | None) -> None:
        with self._lock:
            for stream in list(self._open):
                self._close(stream)

    def append(self, export: Export) -> None:
        """When this returns the system has the bytes, and killing the process cannot lose them."""
        record = _record(export)
        with self._lock:
            try:
                self._claim(len(record))
                self._write((export.signal, export.encoding), record)
            except OSError as error:
                raise StoreError(f"cannot write to the store: {error.strerror}") from error
            self._size += len(record)

    def _measure(self) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        self._measured = time.monotonic()
        self._size = sum(path.stat().st_size for path in self.folder.iterdir() if path.is_file())

    def _claim(self, size: int) -> None:
        """The cap refuses new data and deletes none: all that is here was acknowledged."""
        if self._cap is None or self._size + size <= self._cap:
            return
        if time.monotonic() - self._measured >= _SECONDS_BETWEEN_MEASURES:
            self._measure()  # Files may have been moved away to make room.
        if self._size + size > self._cap:
            raise StoreError("the store has reached its size cap: move files out of it, or raise the cap")

    def _write(self, stream: tuple[Signal, Encoding], record: bytes) -> None:
        file = self._file_for(stream, len(record))
        start = file.tell()
        try:
            rest = memoryview(record)
            while rest:
                rest = rest[file.write(rest) :]
        except OSError:
            self._roll_back(stream, start)
            raise

    def _roll_back(self, stream: tuple[Signal, Encoding], start: int) -> None:
        """The file is left for good, so nothing follows a torn record even if it cannot be cut off."""
        file = self._open[stream]
        with suppress(OSError):
            file.truncate(start)
        self._close(stream)
        if start == 0:
            self.files.remove(Path(file.name))
            os.unlink(file.name)

    def _file_for(self, stream: tuple[Signal, Encoding], size: int) -> io.FileIO:
        file = self._open.get(stream)
        # A file that was moved or deleted would take acknowledged data out of the store with it.
        if file and (file.tell() + size > self._rotate_at or not os.path.exists(file.name)):
            self._close(stream)
        if stream not in self._open:
            signal, encoding = stream
            path = self.folder / f"{self._writer}-{next(self._numbers):06}.{signal}.{_SUFFIXES[encoding]}"
            self.folder.mkdir(parents=True, exist_ok=True)
            self._open[stream] = io.FileIO(str(path), "x")
            self.files.append(path)
        return self._open[stream]

    def _close(self, stream: tuple[Signal, Encoding]) -> None:
        with suppress(OSError), self._open.pop(stream) as file:
            os.fsync(file.fileno())
