"""Keeps losses in a store folder, so that a later `check` of the folder agrees with whoever wrote it.

Each writer appends JSON lines to a file of its own, WRITER.ledger. Later releases must open these files.
"""

import os
import re
import secrets
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct, field

from otel_evals.telemetry.losses import Loss

WRITER = r"\d{8}T\d{6}Z-[0-9a-f]{8}"
LEDGER_NAME = re.compile(rf"{WRITER}(\.unwritten)?\.ledger")
STORE_FILE_NAME = re.compile(rf"({WRITER})-\d+\.(traces|logs)\.(jsonl|pb)")


class _Lost(Struct, tag="lost", tag_field="entry"):
    key: str
    loss: Loss


class _Expected(Struct, tag="expected", tag_field="entry"):
    key: str


class _MadeGood(Struct, tag="made_good", tag_field="entry"):
    key: str


class _Opened(Struct, tag="opened", tag_field="entry"):
    file: str


class _Closed(Struct, tag="closed", tag_field="entry"):
    file: str
    size: int


_Entry = _Lost | _Expected | _MadeGood | _Opened | _Closed


class Ledger:
    """Records one writer's losses in a store folder. Any thread may call it, and it never raises.

    An entry survives a kill once its call has returned. The file is made with the first entry.
    """

    def __init__(self, folder: Path) -> None:
        self.writer = f"{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}-{secrets.token_hex(4)}"
        """The prefix for the names of this writer's store files."""
        self.path = folder / f"{self.writer}.ledger"
        self._marker = folder / f"{self.writer}.unwritten.ledger"
        self._open: dict[str, Loss] = {}
        self._unwritten = b""
        self._lock = threading.Lock()

    @property
    def losses(self) -> list[Loss]:
        """This writer's losses that were not made good."""
        with self._lock:
            return list(self._open.values())

    @property
    def files(self) -> list[Path]:
        """The ledger's own files. Reading them as traces gives its losses."""
        return [path for path in (self.path, self._marker) if path.exists()]

    def __contains__(self, key: str) -> bool:
        return key in self._open

    def record(self, key: str, loss: Loss) -> None:
        """Records a loss. `key` names the evidence, such as a request's digest, and counts only once."""
        with self._lock:
            if key not in self._open:
                self._open[key] = loss
                self._write(_Lost(key, loss))

    def expect(self, key: str) -> None:
        """Records evidence that a later writer must come back for. It is no loss, and `make_good` ends it."""
        with self._lock:
            self._write(_Expected(key))

    def make_good(self, key: str) -> None:
        """Records that the evidence is in the store. That cancels its loss in every ledger of the folder."""
        with self._lock:
            self._open.pop(key, None)
            self._write(_MadeGood(key))

    def opened(self, file: Path) -> None:
        """Records a new store file. Its removal is a loss until it is closed."""
        with self._lock:
            self._write(_Opened(file.name))

    def closed(self, file: Path, size: int) -> None:
        """Records that `size` bytes of a store file were acknowledged. Finding fewer in it is a loss."""
        if loss := _shortfall(file.name, size, _size_of(file)):
            self.record(_key_of_file(file.name), loss)
        with self._lock:
            self._write(_Closed(file.name, size))

    def _write(self, entry: _Entry) -> None:
        delayed = bool(self._unwritten)
        self._unwritten += msgspec.json.encode(entry) + b"\n"
        try:
            self.path.parent.mkdir(0o700, parents=True, exist_ok=True)
            with open(self.path, "ab", buffering=0, opener=_owner_only) as file:
                while self._unwritten:
                    self._unwritten = self._unwritten[file.write(self._unwritten) :]
            if delayed:
                self._marker.unlink(missing_ok=True)
        except OSError:
            with suppress(OSError):  # A full disk usually still takes an empty file.
                self._marker.touch(0o600)


class StoreAccount(Struct):
    """What the ledgers of one folder say."""

    losses: dict[str, Loss] = field(default_factory=dict)
    """Those that were not made good, by key."""
    acknowledged: dict[str, int] = field(default_factory=dict)
    """The bytes of each store file that was closed, by its name."""
    expected: list[str] = field(default_factory=list)
    """The keys of the evidence that is still to come."""


def read_ledgers(ledgers: Iterable[tuple[str, bytes]], size_of: Callable[[str], int | None]) -> StoreAccount:
    """Sums up one folder's ledgers, each given as its name and content.

    `size_of` gives the present size of a file in that folder, or None if it is gone.
    """
    account, made_good, held = StoreAccount(), set[str](), set[str]()
    decoder = msgspec.json.Decoder(_Entry)
    for name, content in ledgers:
        unreadable = Loss("unreadable_ledger", name, "the store's record of its losses is incomplete")
        if name.endswith(".unwritten.ledger"):
            account.losses[name] = unreadable
        for line in content.splitlines():
            try:
                entry = decoder.decode(line)
            except ValueError:
                entry = _Lost(name, unreadable)
            match entry:
                case _Lost(key, loss):
                    account.losses.setdefault(key, loss)
                case _Expected(key):
                    account.expected.append(key)
                case _MadeGood(key):
                    made_good.add(key)
                case _Opened(file):
                    held.add(file)
                case _Closed(file, size):
                    account.acknowledged[file] = size
    for file in sorted({*held, *account.acknowledged}):
        found = size_of(file)
        # Moving a closed file out of the store is how room is made in it.
        moved_out = found is None and file in account.acknowledged
        if not moved_out and (short := _shortfall(file, account.acknowledged.get(file, 0), found)):
            account.losses.setdefault(_key_of_file(file), short)
    account.losses = {key: loss for key, loss in account.losses.items() if key not in made_good}
    account.expected = [key for key in account.expected if key not in made_good]
    return account


def read_account(folder: Path) -> StoreAccount:
    """Returns what all the ledgers in a local folder say, such as what an earlier writer left undone."""
    paths = sorted(path for path in folder.glob("*.ledger") if LEDGER_NAME.fullmatch(path.name))
    return read_ledgers(((str(path), path.read_bytes()) for path in paths), lambda n: _size_of(folder / n))


def _shortfall(name: str, acknowledged: int, found: int | None) -> Loss | None:
    if found is None:
        return Loss("removed_file", name, "this store file was removed while it was being written")
    if found < acknowledged:
        return Loss("cut_file", name, f"this store file was cut short of its {acknowledged:,} bytes")
    return None


def _key_of_file(name: str) -> str:
    return f"file:{name}"


def _size_of(path: Path) -> int | None:
    try:
        return path.stat().st_size
    except OSError:
        return None


def _owner_only(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
