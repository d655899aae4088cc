"""Knows what coding agents keep beside their transcripts.

A tool's saved output can be anything, such as a trace that the agent looked at. It is no run and no loss.
"""

import os
import re
from collections.abc import Collection
from pathlib import PurePath

OPENCODE_DATABASE = re.compile(r"opencode(?:-[\w.-]+)?\.db")

_UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_SESSION_ID = re.compile(_UUID)
_CLAUDE_CODE_PARTS = {"subagents", "tool-results", "session-memory", "workflows"}
# How an agent's folder is named, an entry that it always has, and what else the agent leaves there.
# The name matters: in a folder of the user's own, `logs.json` or `memory` may well be telemetry.
_SIDE_FILES = (
    ("projects/*", rf"{_UUID}\.jsonl", r"memory|sessions-index\.json"),  # Claude Code
    (
        ".gemini/tmp/*",
        r"\.project_root|chats|logs\.json",
        r"\.project_root|logs\.json|shell_history|tool[-_]outputs?|checkpoints|checkpoint-.*\.json",
    ),
    (
        "opencode",
        OPENCODE_DATABASE.pattern,
        r"auth\.json|bin|log|repos|snapshot|storage|tool-output|worktree|.*\.db-(?:shm|wal)",
    ),
)


def side_files(folder: str, names: Collection[str]) -> set[str]:
    """Returns the entries of a folder that an agent left there and that are not to be read alone."""
    found = {name for name in filter(_SESSION_ID.fullmatch, names) if _is_session_folder(folder, name)}
    if _SESSION_ID.fullmatch(os.path.basename(folder)) and "tool-results" in names:
        found.add("tool-results")  # Claude Code deletes an old session's file before its folder.
    path = PurePath(os.path.abspath(folder))
    for glob, sign, others in _SIDE_FILES:
        if path.match(glob) and any(re.fullmatch(sign, name) for name in names):
            found.update(name for name in names if re.fullmatch(others, name))
    return found


def _is_session_folder(folder: str, name: str) -> bool:
    """Returns whether this is Claude Code's folder for a session, whose sub-agents are read with its file."""
    path = os.path.join(folder, name)
    return (
        os.path.isfile(f"{path}.jsonl")
        and os.path.isdir(path)
        and not _CLAUDE_CODE_PARTS.isdisjoint(os.listdir(path))
    )
