"""Turns the files, folders and URLs that the user named into a list of files to read."""

import io
import os
import re
import shutil
import stat
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path, PurePath
from typing import Any, BinaryIO

from msgspec import Struct, field
from msgspec.structs import replace

from otel_evals.errors import MissingExtraError, OtelEvalsError, TraceError
from otel_evals.telemetry.files.agent_folders import side_files
from otel_evals.telemetry.files.companions import find_companions
from otel_evals.telemetry.files.ledger import LEDGER_NAME, STORE_FILE_NAME, read_ledgers
from otel_evals.telemetry.limits import MIB
from otel_evals.telemetry.losses import Loss

STANDARD_INPUT = "-"

# These may quote a trace without being one.
_PROSE_AND_CODE = {".md", ".rst", ".html", ".xml", ".yaml", ".yml", ".py", ".js", ".mjs", ".ts", ".go", ".sh"}
_CHECKSUMS = {".sha1", ".sha256", ".sha512", ".md5", ".crc", ".sig", ".asc"}
# Rotation, compression and downloads add suffixes of their own.
_TRACE_NAME = re.compile(r"\.(?:jsonl?|ndjson|pb|binpb|protobuf|otlp)(?:$|[.-])", re.IGNORECASE)


class TraceFile(Struct, frozen=True, gc=False):
    """A file to read."""

    name: str
    """As the user knows it."""
    location: str
    """An absolute path or an fsspec URL."""
    size: int
    in_folder: bool = False
    acknowledged: int | None = None
    """For a file of our own store, the bytes known to have been acknowledged. A torn tail may follow them."""
    companions: "tuple[TraceFile, ...]" = ()
    """For a transcript, the files of its sub-agents, which are read as part of it."""

    def open(self) -> BinaryIO:
        if is_url(self.location):
            filesystem, path = _filesystem(self.location)
            # fsspec's own readline is slow and takes no limit.
            return io.BufferedReader(filesystem.open(path, "rb"), MIB)
        return open(self.location, "rb", buffering=min(MIB, self.size + 4096))


class Found(Struct):
    """The files to read, and what was noticed in listing them."""

    sources: list[TraceFile]
    warnings: list[str]
    losses: list[Loss] = field(default_factory=list)


def is_url(name: str) -> bool:
    return "://" in name


def is_named_like_a_trace(name: str) -> bool:
    return _TRACE_NAME.search(os.path.basename(name)) is not None


def unreadable(name: str, error: OSError) -> TraceError:
    reason = "no such file or folder" if isinstance(error, FileNotFoundError) else error.strerror or error
    return TraceError(f"{name}: cannot be read: {reason}")


def find_sources(names: Sequence[str], scratch: Callable[[], Path] | None) -> Found:
    """Lists each file once. Pipes are copied to `scratch`, since a run may have to be read again."""
    found = Found([], [])
    sources: dict[str, TraceFile] = {}
    for number, name in enumerate(dict.fromkeys(names)):
        try:
            if is_url(name):
                more = _at_url(name, found.warnings)
            elif name != STANDARD_INPUT and os.path.isdir(name):
                more = list(_in_folder(name, found))
            elif name != STANDARD_INPUT and stat.S_ISREG(os.stat(name).st_mode):
                more = [_local(name, in_folder=False)]
            elif scratch is None:
                raise TraceError(f"{name}: a cluster's workers cannot read a pipe. Save it to a file first")
            else:
                more = [_spooled(name, scratch() / f"input-{number}")]
        except OSError as error:
            raise unreadable(error.filename or name, error) from None
        if not more:
            found.warnings.append(f"{name}: holds no trace files")
        for source in more:
            if source.location not in sources or not source.in_folder:
                sources[source.location] = source
    found.sources = with_companions(_apply_ledgers(list(sources.values()), found.losses))
    return found


def with_companions(sources: list[TraceFile]) -> list[TraceFile]:
    """Returns `sources` with each sub-agent's file moved to the transcript that it belongs to."""
    found = find_companions(
        source.location for source in sources if source.size and not is_url(source.location)
    )
    if not found:
        return sources
    taken = {path for paths in found.values() for path in paths}
    return [
        replace(source, companions=tuple(TraceFile(one, one, _size_of(one) or 0) for one in own))
        if (own := found.get(source.location))
        else source
        for source in sources
        if source.location not in taken
    ]


def _apply_ledgers(sources: list[TraceFile], losses: list[Loss]) -> list[TraceFile]:
    """Adds the losses in the ledgers among `sources` to `losses`, and returns the other sources."""
    ledgers: defaultdict[str, dict[str, TraceFile]] = defaultdict(dict)
    for source in sources:
        folder, name = os.path.split(source.location)
        if LEDGER_NAME.fullmatch(name):
            ledgers[folder][name] = source
        elif not source.in_folder and (stored := STORE_FILE_NAME.fullmatch(name)):
            # A shell's `store/*.jsonl` must not leave the writer's losses behind.
            beside = os.path.join(folder, f"{stored[1]}.ledger")
            if (size := _size_of(beside)) is not None:
                ledgers[folder].setdefault(f"{stored[1]}.ledger", TraceFile(beside, beside, size))
    acknowledged: dict[str, int] = {}
    for folder, files in ledgers.items():
        contents = ((file.name, _read_whole(file)) for file in files.values())
        account = read_ledgers(contents, partial(_size_of, folder))
        losses += account.losses.values()
        acknowledged |= account.acknowledged
    named = ((source, os.path.basename(source.location)) for source in sources)
    return [
        replace(source, acknowledged=acknowledged.get(name, 0)) if STORE_FILE_NAME.fullmatch(name) else source
        for source, name in named
        if not LEDGER_NAME.fullmatch(name)
    ]


def _size_of(*parts: str) -> int | None:
    location = os.path.join(*parts)
    try:
        if is_url(location):
            filesystem, path = _filesystem(location)
            return int(filesystem.size(path))
        return os.path.getsize(location)
    except OSError:
        return None


def _read_whole(source: TraceFile) -> bytes:
    try:
        with source.open() as file:
            return file.read()
    except OSError as error:
        raise unreadable(source.name, error) from None


def _local(name: str, *, in_folder: bool) -> TraceFile:
    return TraceFile(name, os.path.realpath(name), os.path.getsize(name), in_folder)


def _spooled(name: str, path: Path) -> TraceFile:
    with path.open("wb") as copy:
        if name == STANDARD_INPUT:
            name = "standard input"
            if sys.stdin is None:
                raise TraceError(f"{name}: cannot be read: it is closed")
            shutil.copyfileobj(sys.stdin.buffer, copy, MIB)
        else:
            with open(name, "rb") as pipe:
                shutil.copyfileobj(pipe, copy, MIB)
    return TraceFile(name, str(path), path.stat().st_size)


def _passed_over(relative: str, shown: str, warnings: list[str]) -> bool:
    path = PurePath(relative)
    if any(part.startswith(".") for part in path.parts):
        # macOS leaves a `._NAME` beside each file that it copies.
        if os.path.isdir(shown) or (is_named_like_a_trace(path.name) and not path.name.startswith("._")):
            warnings.append(f"{shown}: skipped, hidden")
    elif path.suffix.lower() in _PROSE_AND_CODE | _CHECKSUMS:
        warnings.append(f"{shown}: skipped, not a trace file")
    else:
        return False
    return True


def _in_folder(root: str, found: Found) -> Iterator[TraceFile]:
    waiting, visited = [root], set()
    while waiting:
        folder = waiting.pop(0)
        if (real := os.path.realpath(folder)) in visited:
            continue
        visited.add(real)
        entries = {entry.name: entry for entry in os.scandir(folder)}
        for name in sorted(entries.keys() - side_files(folder, entries)):
            entry = entries[name]
            if entry.is_dir() and not entry.name.startswith("."):
                waiting.append(entry.path)
            elif _passed_over(entry.name, entry.path, found.warnings):
                continue
            elif entry.is_file():
                yield _local(entry.path, in_folder=True)
            elif is_named_like_a_trace(entry.name):
                reason = "cannot be read: it is a broken link, or not a regular file"
                found.losses.append(Loss("unreadable_file", entry.path, reason))
            else:
                found.warnings.append(f"{entry.path}: skipped, not a regular file")


def _filesystem(url: str) -> tuple[Any, str]:
    try:
        import fsspec
    except ImportError:
        raise MissingExtraError.of("Reading traces from a URL", "cluster") from None
    return fsspec.url_to_fs(url)  # type: ignore[no-any-return]


def _at_url(url: str, warnings: list[str]) -> list[TraceFile]:
    try:
        return list(_listed(url, warnings))
    except (OtelEvalsError, OSError):
        raise
    except Exception as error:  # noqa: BLE001 - each store's plug-in has its own errors, as for credentials
        raise TraceError(f"{url}: cannot be read: {error}") from None


def _listed(url: str, warnings: list[str]) -> Iterator[TraceFile]:
    filesystem, path = _filesystem(url)
    if "*" in path:
        listed, root = filesystem.glob(path, detail=True), path[: path.rfind("/", 0, path.index("*")) + 1]
    elif (details := filesystem.info(path))["type"] == "directory":
        listed, root = filesystem.find(path, detail=True), path
    elif details["size"] is None:
        raise TraceError(f"{url}: cannot be read: the server does not give its size. Download it first")
    else:
        yield TraceFile(url, url, details["size"])
        return
    for member, details in sorted(listed.items()):
        address = filesystem.unstrip_protocol(member)
        if details["type"] == "file" and not _passed_over(member.removeprefix(root), address, warnings):
            yield TraceFile(address, address, details["size"], in_folder=True)
