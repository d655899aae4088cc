"""Notices when attempts that have no workspace change the folder that they share."""

import hashlib
import os
import stat
import time
from itertools import islice
from pathlib import Path

from otel_evals.coding.steps import edits_of
from otel_evals.model.run import Run
from otel_evals.runner.folder_changes import IgnoreRules, walk
from otel_evals.telemetry.limits import MIB

_MOST_FILES_HASHED = 5000
_MOST_BYTES_HASHED = 64 * MIB
_CLOCK_TICK = 20_000_000
"""File times come from a coarse clock, which lags by up to this many nanoseconds."""


class SharedFolder:
    """Remembers a folder as it is when the round begins: by content, or past a limit by file times."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder.resolve()
        self._began = time.time_ns() - _CLOCK_TICK
        self._digests: dict[Path, bytes | None] = {}
        found = list(islice(walk(self._folder, IgnoreRules(self._folder)), _MOST_FILES_HASHED))
        self._all_seen = len(found) < _MOST_FILES_HASHED
        self._unhashed: set[Path] = set()
        room = _MOST_BYTES_HASHED
        for path, stamp in found:
            if stamp and stat.S_ISREG(stamp.mode) and stamp.size <= room:
                room -= stamp.size
                self._digests[self._folder / path] = _digest(self._folder / path)
            else:
                self._unhashed.add(self._folder / path)

    def changed_by(self, run: Run) -> str | None:
        """Returns a file of the folder that the run records an edit of, and that really changed."""
        for name in dict.fromkeys(path for step in run.steps for path in edits_of(step).paths):
            try:
                path = (self._folder / name).resolve()
                if self._folder in path.parents and self._has_changed(path):
                    return path.relative_to(self._folder).as_posix()
            except (OSError, ValueError, RuntimeError):  # A trace can name what no file system would take.
                continue
        return None

    def _has_changed(self, path: Path) -> bool:
        if path in self._digests:
            return _digest(path) != self._digests[path]
        if path.is_dir() or not os.path.lexists(path):
            inside = [known for known in self._digests if path in known.parents]
            if inside or (self._all_seen and path not in self._unhashed):
                return any(not known.exists() for known in inside)
            # It may have been removed, which changes the time of the folder that held it.
            path = next(parent for parent in (path, *path.parents) if parent.exists())
        elif self._all_seen and self._unhashed.isdisjoint((path, *path.parents)):
            return True
        return path.lstat().st_ctime_ns >= self._began


def _digest(path: Path) -> bytes | None:
    if not path.is_file():
        return None
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").digest()
    except OSError:
        return None
