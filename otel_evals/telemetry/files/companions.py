"""Finds the files of sub-agents that lie beside a transcript, so that they are read with it and not alone."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from otel_evals.telemetry.files.compression import decompressor_for

_HEAD_BYTES = 64 * 1024
# For files that lie among their parents: the shape of their name, and where their start names the parent.
_NAMES_ITS_PARENT = (
    (re.compile(r"agent-.+\.jsonl"), re.compile(rb'"sessionId": ?"([\w-]+)"')),  # Claude Code 2.0
    (
        re.compile(r"rollout-.+\.jsonl(?:\.zst)?"),
        re.compile(rb'\A[^\n]*?"parent_thread_id": ?"([\w-]+)"'),
    ),  # Codex
    (re.compile(r".*ses_\w+\.json"), re.compile(rb'"parentID": ?"(ses_\w+)"')),  # OpenCode
)
_HARBOR_NAME = re.compile(r"(trajectory)\.(?:cont|summarization|subagent)[\w-]*\.json")
_GEMINI_NAME = re.compile(r"chats[/\\]session-[\w-]+-([0-9a-f]{8})\.jsonl?$")
_ID_IN_A_NAME = re.compile(r"(?:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|ses_\w+)$")


def find_companions(paths: Iterable[str]) -> dict[str, list[str]]:
    """Returns the files that belong to each of `paths` that has any. All paths are absolute."""
    given = [path for path in paths if path.endswith((".json", ".jsonl", ".jsonl.zst"))]
    parent_of: dict[str, str] = {}
    for path in given:
        parent_of |= dict.fromkeys(_in_its_own_folder(path), path)
    named = dict(
        pair for folder in {os.path.dirname(path) for path in given} for pair in _named_parents(folder)
    )
    if named:
        by_id: defaultdict[str, list[str]] = defaultdict(list)
        for path in dict.fromkeys((*given, *named)):
            by_id[_own_id(path)].append(path)
        for child, parent_id in named.items():
            if child not in parent_of and (candidates := [one for one in by_id[parent_id] if one != child]):
                # The same session may have been copied to several folders.
                parent_of[child] = max(candidates, key=lambda one: len(os.path.commonpath([one, child])))
    companions, wanted = defaultdict[str, list[str]](list), set(given)
    for child in sorted(parent_of):
        if head := _highest_ancestor(child, parent_of, wanted):
            companions[head].append(child)
    return companions


def _highest_ancestor(path: str, parent_of: dict[str, str], wanted: set[str]) -> str | None:
    line = [path]
    while (parent := parent_of.get(line[-1])) is not None:
        if parent in line:
            return None
        line.append(parent)
    return next((ancestor for ancestor in reversed(line[1:]) if ancestor in wanted), None)


def _own_id(path: str) -> str:
    stem = os.path.splitext(os.path.basename(path).removesuffix(".zst"))[0]
    found = _ID_IN_A_NAME.search(stem)
    return found[0] if found else os.path.splitext(path)[0] if stem == "trajectory" else stem


def _in_its_own_folder(path: str) -> Iterator[str]:
    """Yields the sub-agents' files that Claude Code or Gemini CLI keeps in a folder for the session."""
    stem = os.path.splitext(path)[0]
    if os.path.isdir(folder := os.path.join(stem, "subagents")):
        yield from map(str, Path(folder).rglob("agent-*.jsonl"))
    elif short_id := _GEMINI_NAME.search(path):
        yield from map(str, Path(path).parent.glob(f"{short_id[1]}*/*.json*"))


def _named_parents(folder: str) -> Iterator[tuple[str, str]]:
    """Yields each file in the folder that names a parent, with that parent's id."""
    try:
        names = os.listdir(folder)
    except OSError:
        return
    for name in names:
        path = os.path.join(folder, name)
        if harbor := _HARBOR_NAME.fullmatch(name):
            yield path, os.path.join(folder, harbor[1])
        for shape, parent in _NAMES_ITS_PARENT:
            if shape.fullmatch(name) and (found := parent.search(_head(path))):
                yield path, found[1].decode()


def _head(path: str) -> bytes:
    try:
        if os.path.isfile(path):
            with open(path, "rb") as file:
                decompress = decompressor_for(file.peek(4))  # Codex compresses old sessions.
                return next(decompress(file), b"") if decompress else file.read(_HEAD_BYTES)
    except (OSError, EOFError, ValueError):
        pass  # Reading the file itself will report it.
    return b""
