"""Reads which files and lines the diffs and patches in a text change.

A diff is found by its own lines and not by the fence around it: a diff of a Markdown file holds fences.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise

from msgspec import Struct

from otel_evals.coding.edits.changes import Action, FileChange
from otel_evals.coding.edits.paths import tidy
from otel_evals.model.lazy_regex import lazy_regex

_NULL = "/dev/null"
_BINARY = r"Binary files (.{1,1000}) and (.{1,1000}) differ$"
_GIT_DETAIL = (
    r"(?:old|new|new file|deleted file) mode |(?:rename|copy) (?:from|to) |(?:dis)?similarity index "
    r"|index |GIT binary patch"
)
_START = lazy_regex(rf"([ \t]*)(?:diff --git |--- .*\n\1\+\+\+ |{_BINARY}|@@ -\d)", re.MULTILINE)
_DIFF_LINE = lazy_regex(rf"[-+ \\]|$|@@|diff --git |{_GIT_DETAIL}|{_BINARY}")
_HUNK = lazy_regex(r"@@ -\d{1,9}(?:,\d{1,9})? \+\d{1,9}(?:,\d{1,9})? @@")
_CHANGE_WITHOUT_HUNK = lazy_regex(
    rf"(?:new|new file|deleted file) mode |(?:rename|copy) to |GIT binary patch|{_BINARY}"
)
# What may follow a hunk and only look like a change: a rule, a mail signature, a list after a blank line.
_AFTERWORD = lazy_regex(r"^--(?:-.*| ?)$|\n\n(?:[-+] \S.*\n?| .*\n?|\n)+", re.MULTILINE)
_QUOTED = r'"(?:[^"\\]|\\.)*"'
_TIMESTAMP = lazy_regex(r"\t.*| \d{4}-\d\d-\d\d \d\d:\d\d.*")
_ESCAPE = re.compile(rb"\\([0-3][0-7]{2}|.)")
_ESCAPES = dict(zip(b"abtnvfr", b"\a\b\t\n\v\f\r", strict=True))
# Folders that stand for a side of the comparison: git's own, its mnemonic ones, and those of `diff -r`.
_SIDE = lazy_regex(r"(?:[abciow12]|old|new|orig|original|modified|before|after|[^/]+\.orig)/")
# Codex's own form of patch, between `*** Begin Patch` and `*** End Patch`.
_PATCH_HEADER = lazy_regex(r"^\*\*\* (Add File|Update File|Delete File|Move to): *(.*\S)", re.MULTILINE)
_PATCH_ACTIONS: dict[str, Action] = {"Add File": "write", "Delete File": "remove"}


class Diff(Struct, frozen=True):
    """What all the unified diffs in a text change."""

    paths: tuple[str, ...]
    """Each file once. A rename gives both names, a copy only the new one."""
    lines: int
    """Added plus removed, in the hunks that are well formed."""
    problem: str | None
    """The first reason why it would not apply. It holds none of the text."""


class _Malformed(Exception):
    pass


@lru_cache(maxsize=32)  # Each rule of a case asks about the answers of the same few runs.
def read_diff(text: str) -> Diff | None:
    """Returns all the diffs in `text` as one, or None if it holds none."""
    sections = _sections(text)
    if not sections:
        return None
    paths: dict[str, None] = {}
    lines, problem = 0, None
    for header, *hunks in sections:
        paths.update(dict.fromkeys(path for path in _sides(header) if path))
        try:
            lines += _changed_lines(header, hunks)
        except _Malformed as error:
            problem = problem or str(error)
    return Diff(tuple(paths), lines, problem)


def patch_changes(patch: str) -> list[FileChange]:
    """Returns what a unified diff or Codex's patch changes. Only the headers need be well formed."""
    if headers := _PATCH_HEADER.findall(patch):
        return [FileChange(_PATCH_ACTIONS.get(header, "modify"), tidy(path)) for header, path in headers]
    changes = []
    for header, *_ in _sections(patch):
        old, new = _sides(header)
        if old and old != new:
            changes.append(FileChange("remove", old))
        if new:
            changes.append(FileChange("modify" if old else "write", new))
    return changes


def _sections(text: str) -> list[list[list[str]]]:
    """Returns, for each file that a diff names, the lines of its header and then those of each hunk."""
    if not any(mark in text for mark in ("+++ ", "@@ -", "diff --git ", "Binary files ")):
        return []
    return [
        _cut(lines, [at for at, line in enumerate(lines) if line.startswith("@@")])
        for block in _blocks(text)
        for lines in _files(block)
    ]


def _blocks(text: str) -> Iterator[list[str]]:
    """Yields each block of diff lines, without the indent that a Markdown list gives it."""
    lines = text.removeprefix("\ufeff").replace("\r\n", "\n").removesuffix("\n").split("\n")
    block: list[str] = []
    indent = ""
    for line, following in pairwise([*lines, ""]):
        if block:
            own = line.removeprefix(indent) if line.startswith(indent) else None if line.strip() else ""
            if own is not None and _DIFF_LINE.match(own):
                block.append(own)
                continue
            yield block
            block = []
        if start := _START.match(f"{line}\n{following}"):
            indent = start[1]
            block = [line.removeprefix(indent)]
    if block:
        yield block


def _files(block: list[str]) -> list[list[str]]:
    starts = []
    in_git_header = False
    for at, line in enumerate(block):
        if line.startswith("diff --git "):
            starts.append(at)
            in_git_header = True
        elif _names_sides(block[at : at + 3]) or re.match(_BINARY, line):
            if not in_git_header:
                starts.append(at)
            in_git_header = False
        elif in_git_header and not re.match(_GIT_DETAIL, line):
            in_git_header = False
    return [section for section in _cut(block, starts) if section]


def _names_sides(lines: list[str]) -> bool:
    """Returns whether a file header starts here, and not the removal of a line that begins with `-- `."""
    old, new, after = [*lines, "", ""][:3]
    if not (old.startswith("--- ") and new.startswith("+++ ")):
        return False
    return after.startswith("@@") or old.startswith(("--- a/", f"--- {_NULL}")) or old[4:] == new[4:]


def _cut(lines: list[str], starts: list[int]) -> list[list[str]]:
    return [lines[start:end] for start, end in pairwise([0, *starts, len(lines)])]


def _changed_lines(header: list[str], hunks: list[list[str]]) -> int:
    if hunks and not any(line.startswith("+++ ") for line in header):
        raise _Malformed("a hunk has no ---/+++ lines to name its file")
    lines = sum(map(_hunk_lines, hunks))
    if not lines and not any(map(_CHANGE_WITHOUT_HUNK.match, header)):
        raise _Malformed("a file is named, but no hunk changes it")
    return lines


def _hunk_lines(lines: list[str]) -> int:
    from unidiff.errors import UnidiffParseError
    from unidiff.patch import PatchSet

    if not _HUNK.match(lines[0]):
        raise _Malformed("a hunk header has no line numbers")
    miscounted = _Malformed("a hunk does not have the number of lines that its header states")
    try:
        hunk = PatchSet(f"{line}\n" for line in ["--- a", "+++ b", *lines])[0][0]
    except UnidiffParseError:
        raise miscounted from None
    # unidiff stops at the stated length and takes any further changes for commentary.
    read = sum(line.diff_line_no is not None for line in hunk)
    rest = _AFTERWORD.sub("\n", "\n".join(["", *lines[1 + read :]]))
    if "\n+" in rest or "\n-" in rest:
        raise miscounted
    return int(hunk.added + hunk.removed)


def _sides(header: list[str]) -> tuple[str | None, str | None]:
    """Returns the file's path before and after the change, or None on a side where there is no file."""

    def named(*prefixes: str) -> list[str]:
        found = (next((line[len(p) :] for line in header if line.startswith(p)), None) for p in prefixes)
        return [_unquoted(name) for name in found if name is not None]

    names = named("rename from ", "rename to ") or named("copy to ")
    if not names:
        sides = named("--- ", "+++ ")
        if header and (len(sides) != 2 or _NULL in sides):
            sides = _first_line_sides(header[0]) or sides
        names = _without_side_folders(*sides) if len(sides) == 2 else []
    old, new = (tidy(name) if name and name != _NULL else None for name in ["", "", *names][-2:])
    if any(line.startswith((f"--- {_NULL}", "new file mode ")) for line in header):
        return None, new
    is_deleted = any(line.startswith((f"+++ {_NULL}", "deleted file mode ")) for line in header)
    return old, None if is_deleted else new


def _first_line_sides(line: str) -> list[str]:
    if binary := re.match(_BINARY, line):
        return [_unquoted(name) for name in binary.groups()]
    if not line.startswith("diff --git "):
        return []
    both = line.removeprefix("diff --git ").strip()
    # git does not quote spaces, but outside a rename its two names are equally long.
    middle = len(both) // 2
    if both[middle : middle + 1] == " ":
        return [_unquoted(both[:middle]), _unquoted(both[middle + 1 :])]
    pair = re.fullmatch(rf"({_QUOTED}|\S+) (.+)", both)
    return [_unquoted(name) for name in pair.groups()] if pair else []


def _without_side_folders(old: str, new: str) -> list[str]:
    if _NULL in (old, new):
        return [old.removeprefix("a/"), new.removeprefix("b/")]
    if old in (f"{new}.orig", f"{new}.bak", f"{new}~"):
        return [new, new]
    old_folder, _, old_rest = old.partition("/")
    new_folder, _, new_rest = new.partition("/")
    if old_folder != new_folder and _SIDE.match(old) and (_SIDE.match(new) or old_rest == new_rest):
        return [old_rest, new_rest]
    return [old, new]


def _unquoted(name: str) -> str:
    """Returns a file's name. Git writes an unusual one as a C string, with bytes outside ASCII in octal."""
    quoted = re.match(_QUOTED, name)
    if not quoted:
        return _TIMESTAMP.sub("", name).strip()
    escaped = quoted[0][1:-1].encode(errors="replace")
    return _ESCAPE.sub(_escaped_byte, escaped).decode(errors="replace")


def _escaped_byte(escape: re.Match[bytes]) -> bytes:
    code = escape[1]
    return bytes([int(code, 8) if len(code) == 3 else _ESCAPES.get(code[0], code[0])])
