"""Finds what changed in a folder, without following symbolic links or reading what git would ignore."""

import difflib
import filecmp
import os
import stat
from collections import Counter
from collections.abc import Collection, Iterator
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
        self._answers: dict[str, bool] = {}

    def ignores(self, path: str) -> bool:
        """Returns whether the path is ignored. A folder's path ends with a slash."""
        if path not in self._answers:  # Each attempt asks about every file twice, and matching is slow.
            self._answers[path] = self._matches(path)
        return self._answers[path]

    def _matches(self, path: str) -> bool:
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
                elif (entry.is_symlink() or entry.is_file()) and (stamp := _stamp(entry.path)):
                    yield path, stamp


class Original:
    """Notes the state of a workspace, to tell later what was written to it and not to a copy.

    `left_out` holds the store and the reports, which are no part of it even if they lie in it.
    """

    def __init__(self, folder: Path, left_out: Collection[Path] = ()) -> None:
        self.folder = folder.resolve()
        self.left_out = [path.resolve() for path in left_out]
        self.rules = IgnoreRules(self.folder)
        self._before = set(walk(self.folder, self.rules))

    def changed_paths(self) -> list[str]:
        paths = {path for path, stamp in self._before ^ set(walk(self.folder, self.rules)) if stamp}
        return sorted(
            _valid_unicode(path)
            for path in paths
            if not any(map((self.folder / path).is_relative_to, self.left_out))
        )


class ChangeFinder:
    """Notes the state of a fresh copy, and later compares the files that were touched with the original's."""

    def __init__(self, original: Original, copy: Path) -> None:
        self._original = original.folder
        self._copy = copy
        # The original's rules hold, or an agent could hide a change by editing .gitignore.
        self._rules = original.rules
        self._before = dict(walk(copy, self._rules))
        self._sources = {path: _stamp(original.folder / path) for path in self._before}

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
        original, copy = self._original / path, self._copy / path
        if old and _stamp(original) != self._sources[path]:  # It no longer holds what was copied.
            return ChangedFile(name, 0, compared=False)
        before, after = _content(original, old), _content(copy, new)
        if before is None or after is None:
            is_same = old and new and _git_mode(old) == _git_mode(new) and _hold_the_same(original, copy)
            return None if is_same else ChangedFile(name, 0, compared=False)
        if old and new and before == after and _git_mode(old) == _git_mode(new):
            return None
        if before == after or b"\0" in before or b"\0" in after:
            return ChangedFile(name, 0)
        sides = f"a/{name}" if old else "/dev/null", f"b/{name}" if new else "/dev/null"
        return _changed_text(name, before, after, sides)


def _changed_text(name: str, before: bytes, after: bytes, sides: tuple[str, str]) -> ChangedFile:
    """Returns a text file's change with its diff, in which `sides` name the two versions."""
    old_lines, new_lines = _lines(before), _lines(after)
    if len(old_lines) + len(new_lines) > _MOST_LINES_DIFFED:  # difflib can take quadratic time.
        removed, added = Counter(old_lines), Counter(new_lines)
        return ChangedFile(name, (removed - added).total() + (added - removed).total())
    diff = list(difflib.unified_diff(old_lines, new_lines, *sides))
    text = "".join(
        line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in diff
    )
    return ChangedFile(name, sum(line[0] in "+-" for line in diff[2:]), text)


def _stamp(path: str | Path) -> Stamp | None:
    try:
        s = os.lstat(path)
    except OSError:
        return None
    return Stamp(s.st_mode, s.st_size, s.st_ino, s.st_mtime_ns, s.st_ctime_ns)


def _hold_the_same(one: Path, other: Path) -> bool:
    with suppress(OSError):
        return filecmp.cmp(one, other, shallow=False)
    return False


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
