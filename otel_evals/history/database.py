"""Defines the history's SQLite schema, and opens the file safely beside other processes."""

import errno
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from otel_evals.errors import OtelEvalsError

DEFAULT_PATH = Path(".otel-evals/history.db")
_APPLICATION_ID = int.from_bytes(b"OtEv")
_LOCK_WAIT_SECONDS = 10

# Entry N takes a file from version N to N + 1. A released entry is never edited.
_MIGRATIONS = (
    (
        f"PRAGMA application_id = {_APPLICATION_ID}",
        """CREATE TABLE rounds (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            recorded_at TEXT NOT NULL,
            git_commit TEXT,
            label TEXT,
            verdict TEXT NOT NULL,
            passed INTEGER NOT NULL,
            failed INTEGER NOT NULL,
            inconclusive INTEGER NOT NULL,
            models TEXT NOT NULL
        )""",
        """CREATE TABLE cases (
            round INTEGER NOT NULL REFERENCES rounds,
            name TEXT NOT NULL,
            fingerprint TEXT NOT NULL,
            verdict TEXT NOT NULL,
            passed INTEGER NOT NULL,
            failed INTEGER NOT NULL,
            inconclusive INTEGER NOT NULL,
            min_pass_rate REAL NOT NULL,
            policy INTEGER NOT NULL,
            holdout INTEGER NOT NULL,
            rules TEXT NOT NULL,
            PRIMARY KEY (name, round)
        )""",
        "CREATE INDEX cases_by_round ON cases (round)",
        """CREATE TABLE items (
            round INTEGER NOT NULL REFERENCES rounds,
            case_name TEXT NOT NULL,
            run TEXT NOT NULL,
            rule TEXT NOT NULL,
            judge TEXT NOT NULL,
            outcome TEXT NOT NULL,
            message TEXT NOT NULL,
            score REAL,
            reason TEXT,
            PRIMARY KEY (case_name, run, rule, judge)
        )""",
        """CREATE TABLE decisions (
            case_name TEXT NOT NULL,
            run TEXT NOT NULL,
            rule TEXT NOT NULL,
            outcome TEXT NOT NULL,
            decided_at TEXT NOT NULL,
            PRIMARY KEY (case_name, run, rule)
        )""",
    ),
    (
        "ALTER TABLE rounds ADD COLUMN losses TEXT NOT NULL DEFAULT '[]'",
        "ALTER TABLE rounds ADD COLUMN losses_allowed INTEGER NOT NULL DEFAULT 0",
        "ALTER TABLE cases ADD COLUMN crashed INTEGER",
        "ALTER TABLE cases ADD COLUMN usage TEXT NOT NULL DEFAULT '{}'",
        "ALTER TABLE cases ADD COLUMN dataset_rows TEXT NOT NULL DEFAULT '{}'",
    ),
)


class HistoryError(OtelEvalsError):
    """A history file that cannot be read or written."""


@contextmanager
def opened(path: Path, *, write: bool = False) -> Iterator[sqlite3.Connection]:
    """Opens one transaction on the history, at the current schema. Only a writer changes the file."""
    try:
        if write:
            _create(path)
        elif not path.exists():
            raise HistoryError(f"{path}: no history yet. `check`, `run` and `serve` record one")
        with ExitStack() as stack:
            connection = stack.enter_context(closing(_connect(path)))
            if not write and _version(connection, path) < len(_MIGRATIONS):
                # Reading changes nothing: the file may be read-only, or shared with an older release.
                copy = stack.enter_context(closing(_connect(":memory:")))
                connection.backup(copy)
                connection = copy
            with connection:
                # SQLite waits for a write lock only when it is asked for at the start of the transaction.
                connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                _migrate(connection, path)
                yield connection
    except (sqlite3.Error, OSError, UnicodeError) as error:
        reason = error.strerror if isinstance(error, OSError) else error
        raise HistoryError(f"{path}: {reason}") from error


def _connect(path: Path | str) -> sqlite3.Connection:
    connection = sqlite3.connect(path, timeout=_LOCK_WAIT_SECONDS, isolation_level=None)
    connection.row_factory = sqlite3.Row
    return connection


def _create(path: Path) -> None:
    """Creates the file for its owner alone, since messages quote traces. One that exists keeps its mode."""
    folder = path.parent
    if folder.is_file():
        raise NotADirectoryError(errno.ENOTDIR, f"{folder} is a file, not a folder")
    folder.mkdir(0o700, parents=True, exist_ok=True)
    if not path.exists():
        path.touch(0o600)
    ignore = folder / ".gitignore"
    if folder.name == DEFAULT_PATH.parent.name and not ignore.exists():
        ignore.write_text("*\n", encoding="utf-8")


def _version(connection: sqlite3.Connection, path: Path) -> int:
    version, application, tables = connection.execute(
        "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_user_version, pragma_application_id"
    ).fetchone()
    if application != _APPLICATION_ID and (version or application or tables):
        raise HistoryError(f"{path}: this database is not an otel-evals history")
    if version > len(_MIGRATIONS):
        raise HistoryError(
            f"{path}: a newer otel-evals wrote this history (schema {version}; this release knows "
            f"{len(_MIGRATIONS)}). Upgrade otel-evals, or name another file with --history"
        )
    return int(version)


def _migrate(connection: sqlite3.Connection, path: Path) -> None:
    for version in range(_version(connection, path), len(_MIGRATIONS)):
        for statement in _MIGRATIONS[version]:
            connection.execute(statement)
        connection.execute(f"PRAGMA user_version = {version + 1}")
