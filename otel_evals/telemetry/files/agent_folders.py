"""Knows what coding agents keep beside their transcripts.

A tool's saved output can be anything, such as a trace that the agent looked at. It is no run and no loss.
"""

import os
import re
from collections.abc import Collection

OPENCODE_DATABASE = re.compile(r"opencode(?:-[\w.-]+)?\.db")

_UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_SESSION_ID = re.compile(_UUID)
_CLAUDE_CODE_PARTS = {"subagents", "tool-results", "session-memory", "workflows"}
# An entry that shows whose folder it is, and the entries that this agent leaves there.
_SIDE_FILES = (
    (re.compile(rf"{_UUID}\.jsonl"), re.compile(r"memory|sessions-index\.json")),  # Claude Code
    (
        re.compile(r"\.project_root|chats"),  # Gemini CLI
        re.compile(
            r"\.project_root|logs\.json|shell_history|tool[-_]outputs?|checkpoints|checkpoint-.*\.json"
        ),
    ),
    (
        OPENCODE_DATABASE,
        re.compile(r"auth\.json|bin|log|repos|snapshot|storage|tool-output|worktree|.*\.db-(?:shm|wal)"),
    ),
)


def side_files(folder: str, names: Collection[str]) -> set[str]:
    """Returns the entries of a folder that an agent left there and that are not to be read alone."""
    found = {name for name in filter(_SESSION_ID.fullmatch, names) if _is_session_folder(folder, name)}
    if _SESSION_ID.fullmatch(os.path.basename(folder)) and "tool-results" in names:
        found.add("tool-results")  # Claude Code deletes an old session's file before its folder.
    for sign, others in _SIDE_FILES:
        if any(map(sign.fullmatch, names)):
            found.update(filter(others.fullmatch, names))
    return found


def _is_session_folder(folder: str, name: str) -> bool:
    """Returns whether this is Claude Code's folder for a session, whose sub-agents are read with its file."""
    path = os.path.join(folder, name)
    return (
        os.path.isfile(f"{path}.jsonl")
        and os.path.isdir(path)
        and not _CLAUDE_CODE_PARTS.isdisjoint(os.listdir(path))
    )
