"""Reads the SQLite database in which OpenCode keeps all its sessions."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from otel_evals.telemetry.files.pieces import Piece
from otel_evals.telemetry.files.problems import DamageError
from otel_evals.telemetry.formats.fields import from_json_text
from otel_evals.telemetry.transcripts import opencode, registry
from otel_evals.telemetry.transcripts.transcript import Transcript

_MAIN_SESSIONS = """
    SELECT rowid, id FROM session
    WHERE rowid >= ? AND rowid < ? AND (parent_id IS NULL OR parent_id NOT IN (SELECT id FROM session))
    ORDER BY rowid"""
_WITH_DESCENDANTS = """
    WITH RECURSIVE family(id) AS (
        SELECT ? UNION SELECT session.id FROM session, family WHERE session.parent_id = family.id
    ) SELECT id FROM family"""
_MESSAGES = "SELECT id, data FROM message WHERE session_id = ? ORDER BY time_created, id"
_PARTS = "SELECT data FROM part WHERE message_id = ? ORDER BY id"
_HAS_NEWER_TABLE = "SELECT 1 FROM sqlite_master WHERE name = 'session_message'"
_NEWER_ROWS = "SELECT type, data FROM session_message WHERE session_id = ?"
_TYPICAL_SESSION_BYTES = 256 * 1024


def read_sessions(path: str, start: int, stop: int) -> Iterator[Piece]:
    """Yields each session with its sub-agents. A row's number stands in for its offset."""
    try:
        with closing(sqlite3.connect(f"{Path(path).absolute().as_uri()}?mode=ro", uri=True)) as database:
            database.execute("BEGIN")  # OpenCode may be writing.
            for row, main_id in database.execute(_MAIN_SESSIONS, (start, stop)).fetchall():
                family = database.execute(_WITH_DESCENDANTS, (main_id,)).fetchall()
                main, *subagents = (_read_session(database, str(one)) for (one,) in family)
                batch = registry.to_batch(opencode, main, subagents, main.id, 0)
                yield Piece(row, row + 1, "foreign", batch, _TYPICAL_SESSION_BYTES)
    except sqlite3.Error as error:
        raise DamageError(0, f"OpenCode's database cannot be read: {error}") from None


def _read_session(database: sqlite3.Connection, session_id: str) -> Transcript:
    messages = [
        {"info": from_json_text(info), "parts": _parts(database, message_id)}
        for message_id, info in database.execute(_MESSAGES, (session_id,))
    ]
    transcript = opencode.read([{"info": {"id": session_id}, "messages": messages}])
    transcript.file_name = session_id
    if database.execute(_HAS_NEWER_TABLE).fetchone():  # It is meant to replace the two that are read.
        for kind, data in database.execute(_NEWER_ROWS, (session_id,)):
            transcript.add_unknown("a message", str(kind), {"type": kind, "data": from_json_text(data)})
    return transcript


def _parts(database: sqlite3.Connection, message_id: str) -> list[Any]:
    return [from_json_text(data) for (data,) in database.execute(_PARTS, (message_id,))]
