"""Finds what changed in a folder, without following symbolic links or reading what git would ignore."""

import difflib
import os
import stat
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from pathspec import GitIgnoreSpec

from otel_evals.model.attempt import ChangedFile, WorkspaceChanges
from otel_evals.telemetry.limits import MIB

_CACHES = GitIgnoreSpec.from_lines(
    [
        ".git",
        ".otel-evals",
        "__pycache__",
        "*.py[co]",
        ".*_cache",
        ".cache",
        ".hypothesis",
        ".tox",
        ".nox",
        ".coverage",
        ".coverage.*",
        "node_modules",
        ".eslintcache",
        ".nyc_output",
        ".gradle",
        ".DS_Store",
    ]
)
_LARGEST_FILE_COMPARED = 16 * MIB
_MOST_LINES_DIFFED = 20_000
_MOST_DIFF_CHARACTERS = MIB
_MOST_IGNORED_LISTED = 1000


class IgnoreRules:
    """Says which paths are caches, or are named by the `.gitignore` files under a folder."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._specs: dict[str, GitIgnoreSpec | None] = {}

    def ignores(self, path: str) -> bool:
        """Returns whether the path is ignored. A folder's path ends with a slash."""
        if _CACHES.match_file(path):
            return True
        parent = path.rstrip("/")
        while parent:  # As in git, the nearest file that speaks of the path decides.
            parent = parent.rpartition("/")[0]
            spec = self._spec(parent)
            answer = spec.check_file(path[len(parent) :].lstrip("/")).include if spec else None
            if answer is not None:
                return answer
        return False

    def _spec(self, parent: str) -> GitIgnoreSpec | None:
        if parent not in self._specs:
            self._specs[parent] = None
            with suppress(OSError, ValueError):
                text = (self._folder / parent / ".gitignore").read_text("utf-8-sig", "surrogateescape")
                self._specs[parent] = GitIgnoreSpec.from_lines(text.splitlines())
        return self._specs[parent]


class Stamp(NamedTuple):
    """Holds what the file system changes whenever a file is written or replaced."""

    mode: int
    size: int
    inode: int
    modified: int
    changed: int


def walk(folder: Path, rules: IgnoreRules) -> Iterator[tuple[str, Stamp | None]]:
    """Yields each file and link with its stamp, and each ignored file or folder with None."""
    waiting = [] if folder.is_symlink() else [""]
    while waiting:
        parent = waiting.pop()
        with suppress(OSError), os.scandir(folder / parent) as entries:
            for entry in entries:
                is_folder = entry.is_dir(follow_symlinks=False)
                path = f"{parent}{entry.name}/" if is_folder else parent + entry.name
                if rules.ignores(path):
                    yield path.rstrip("/"), None
                elif is_folder:
                    waiting.append(path)
                elif entry.is_symlink() or entry.is_file():
                    with suppress(FileNotFoundError):
                        s = entry.stat(follow_symlinks=False)
                        yield path, Stamp(s.st_mode, s.st_size, s.st_ino, s.st_mtime_ns, s.st_ctime_ns)


class ChangeFinder:
    """Notes the state of a fresh copy, and later compares the files that were touched with the original's."""

    def __init__(self, original: Path, copy: Path) -> None:
        self._original = original
        self._copy = copy
        # The original's rules hold, or an agent could hide a change by editing .gitignore.
        self._rules = IgnoreRules(original)
        self._before = dict(walk(copy, self._rules))

    def changes(self) -> WorkspaceChanges:
        before, after = self._before, dict(walk(self._copy, self._rules))
        files, room = [], _MOST_DIFF_CHARACTERS
        for path in sorted(before.keys() | after.keys()):
            old, new = before.get(path), after.get(path)
            if old != new and (file := self._compare(path, old, new)):
                room -= len(file.diff or "")
                files.append(file if room >= 0 else ChangedFile(file.path, file.lines))
        ignored = sorted({path for path, stamp in (*before.items(), *after.items()) if stamp is None})
        listed = tuple(map(_valid_unicode, ignored[:_MOST_IGNORED_LISTED]))
        return WorkspaceChanges(_valid_unicode(self._copy.as_posix()), tuple(files), listed)

    def _compare(self, path: str, old: Stamp | None, new: Stamp | None) -> ChangedFile | None:
        name = _valid_unicode(path)
        before, after = _content(self._original / path, old), _content(self._copy / path, new)
        if before is None or after is None:
            return ChangedFile(name, 0)
        if old and new and before == after and _git_mode(old) == _git_mode(new):
            return None
        if before == after or b"\0" in before or b"\0" in after:
            return ChangedFile(name, 0)
        old_lines, new_lines = _lines(before), _lines(after)
        if len(old_lines) + len(new_lines) > _MOST_LINES_DIFFED:  # difflib can take quadratic time.
            removed, added = Counter(old_lines), Counter(new_lines)
            return ChangedFile(name, (removed - added).total() + (added - removed).total())
        sides = f"a/{name}" if old else "/dev/null", f"b/{name}" if new else "/dev/null"
        diff = list(difflib.unified_diff(old_lines, new_lines, *sides))
        text = "".join(
            line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in diff
        )
        return ChangedFile(name, sum(line[0] in "+-" for line in diff[2:]), text)


def _content(path: Path, stamp: Stamp | None) -> bytes | None:
    """Returns a file's bytes or a link's target, or None if the file is too large or cannot be read."""
    if stamp is None:
        return b""
    try:
        if stat.S_ISLNK(stamp.mode):
            return os.fsencode(os.readlink(path))
        return path.read_bytes() if stamp.size <= _LARGEST_FILE_COMPARED else None
    except OSError:
        return None


def _git_mode(stamp: Stamp) -> tuple[int, int]:
    return stat.S_IFMT(stamp.mode), stamp.mode & stat.S_IXUSR


def _lines(content: bytes) -> list[str]:
    return [line.decode(errors="backslashreplace") for line in content.splitlines(keepends=True)]


def _valid_unicode(path: str) -> str:
    return os.fsencode(path).decode(errors="backslashreplace")
