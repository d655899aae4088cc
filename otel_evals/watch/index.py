"""Keeps what the live checker knows of each trace and run in a temporary database, not in memory."""

import pickle
import sqlite3
import threading
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

from msgspec import Struct

from otel_evals.evaluate import JudgedRun
from otel_evals.reports.html.live import Feed, RunRow, View
from otel_evals.reports.html.paths import Path, tools_on
from otel_evals.telemetry.records import Batch
from otel_evals.trajectory.span_tree import has_remote_parent
from otel_evals.watch.follower import Address

# The traces that are assembled together form a group, which is named after its first trace.
_SCHEMA = """
PRAGMA journal_mode = OFF;
CREATE TABLE traces (
    key TEXT PRIMARY KEY, heard REAL, size INT, rooted INT, cut INT DEFAULT 0,
    assemble_at REAL, group_key TEXT, without_agent INT DEFAULT 0, loss TEXT, loss_settles_at REAL
) WITHOUT ROWID;
CREATE INDEX traces_to_assemble ON traces (assemble_at) WHERE assemble_at IS NOT NULL;
CREATE INDEX lost_traces ON traces (loss_settles_at) WHERE loss IS NOT NULL;
CREATE INDEX traces_by_group ON traces (group_key);
CREATE TABLE parts (key TEXT, file INT, start INT, stop INT, PRIMARY KEY (key, file, start)) WITHOUT ROWID;
CREATE TABLE links (key TEXT, link TEXT, PRIMARY KEY (key, link)) WITHOUT ROWID;
CREATE INDEX links_by_link ON links (link);
CREATE TABLE runs (
    serial INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT, group_key TEXT, time REAL, start REAL,
    state TEXT, settle_at REAL, words TEXT, run BLOB
);
CREATE INDEX runs_by_id ON runs (id);
CREATE INDEX runs_by_group ON runs (group_key);
CREATE INDEX runs_by_time ON runs (time, start);
CREATE INDEX runs_by_state ON runs (state);
CREATE INDEX runs_to_settle ON runs (settle_at) WHERE settle_at IS NOT NULL;
CREATE TABLE results (serial INT, name TEXT, verdict TEXT, PRIMARY KEY (serial, name)) WITHOUT ROWID;
CREATE TRIGGER drop_results AFTER DELETE ON runs BEGIN DELETE FROM results WHERE serial = old.serial; END;
CREATE TABLE announced (id TEXT PRIMARY KEY, group_key TEXT, digest INT) WITHOUT ROWID;
CREATE INDEX announced_by_group ON announced (group_key);
"""
_LONG_TRACE = 2000
_UNSETTLE = "UPDATE runs SET state = 'pending', settle_at = NULL"
_GROUP_OF_TRACE = "(SELECT group_key FROM traces WHERE key = ?)"


class TraceEntry(Struct, frozen=True):
    """What is known of a trace without reading it."""

    key: str
    heard: float
    """When its latest record arrived."""
    size: int
    """The number of its spans and log records."""
    rooted: bool
    cut: bool
    """Some of its records have left the store."""


class LiveRun(Struct, frozen=True):
    """What is kept of a run. Its steps are read again from the store when someone opens it."""

    row: RunRow
    path: Path
    judged: JudgedRun | None
    heard: float
    awaits_judge: bool = False


class RunIndex:
    """Finds the records of each trace, and the runs that they make. Any thread may call it."""

    def __init__(self) -> None:
        # With no name, SQLite uses a temporary file that goes even if the process is killed.
        self._database = sqlite3.connect("", check_same_thread=False, isolation_level=None)
        self._database.executescript(f"{_SCHEMA} BEGIN;")
        self.lock = threading.RLock()
        """Held for each call. A caller holds it to make several calls see or make one state."""

    def close(self) -> None:
        self._database.close()

    @property
    def version(self) -> int:
        """A number that changes whenever anything here does."""
        with self.lock:
            return self._database.total_changes

    def add(self, address: Address, parts: Mapping[str, Batch], heard: float, later: float) -> None:
        """Notes a record, which unsettles its traces' runs.

        A trace is assembled at once when it is new or gets a root. Otherwise that waits till `later`,
        which each record of a long trace puts off, so that it is not read again and again.
        """
        rows = [
            {"key": key, "size": len(part.spans) + len(part.logs), "rooted": _has_root(part)}
            | {"heard": heard, "later": later, "long": _LONG_TRACE}
            for key, part in parts.items()
        ]
        with self.lock:
            self._query_each(
                """
                INSERT INTO traces (key, heard, size, rooted, assemble_at)
                VALUES (:key, :heard, :size, :rooted, 0)
                ON CONFLICT (key) DO UPDATE SET
                    heard = max(heard, :heard), size = size + :size, rooted = rooted OR :rooted,
                    assemble_at = CASE
                        WHEN :rooted OR assemble_at = 0 THEN 0
                        WHEN size < :long THEN coalesce(assemble_at, :later)
                        ELSE :later
                    END
                """,
                rows,
            )
            self._query_each("REPLACE INTO parts VALUES (?, ?, ?, ?)", [(key, *address) for key in parts])
            self._query_each(f"{_UNSETTLE} WHERE group_key = {_GROUP_OF_TRACE}", [[key] for key in parts])

    def forget_file(self, file: int, *, gone: bool) -> None:
        """Drops a file's records. If they are `gone`, traces that have records elsewhere count as cut."""
        with self.lock:
            keys = self._query("SELECT DISTINCT key FROM parts WHERE file = ?", file)
            self._query("DELETE FROM parts WHERE file = ?", file)
            self._query_each(f"UPDATE traces SET assemble_at = 0 WHERE group_key = {_GROUP_OF_TRACE}", keys)
            self._query_each(f"DELETE FROM runs WHERE group_key = {_GROUP_OF_TRACE}", keys)
            self._query_each(f"UPDATE traces SET assemble_at = 0, cut = cut OR {gone:d} WHERE key = ?", keys)
            emptied = [row for row in keys if not self.addresses(*row)]
            # One that was cut before its end stays known, since the rest of it may still come.
            self._query_each("DELETE FROM traces WHERE key = ? AND (rooted OR NOT cut)", emptied)
            self._query_each("UPDATE traces SET group_key = NULL, loss = NULL WHERE key = ?", emptied)
            self._query_each("DELETE FROM links WHERE key = ?", emptied)

    def unsettle_all(self, now: float) -> None:
        """Has every run assembled and checked anew. Traces that arrive meanwhile go first."""
        with self.lock:
            self._query(_UNSETTLE)
            self._query("UPDATE traces SET assemble_at = coalesce(assemble_at, ?)", now)

    def to_assemble(self, now: float, most: int) -> list[TraceEntry]:
        """Returns the traces whose time to be assembled has come."""
        rows = self._query(
            "SELECT key, heard, size, rooted, cut FROM traces WHERE assemble_at <= ? "
            "ORDER BY assemble_at LIMIT ?",
            now,
            most,
        )
        return [TraceEntry(*row) for row in rows]

    def entries(self, keys: Iterable[str]) -> list[TraceEntry]:
        """Returns the entries of those keys that some trace has."""
        query = "SELECT key, heard, size, rooted, cut FROM traces WHERE key = ?"
        return [TraceEntry(*row) for key in keys for row in self._query(query, key)]

    def addresses(self, key: str) -> list[Address]:
        return [
            Address(*row) for row in self._query("SELECT file, start, stop FROM parts WHERE key = ?", key)
        ]

    def link(self, key: str, links: Sequence[str]) -> None:
        with self.lock:
            self._query("DELETE FROM links WHERE key = ?", key)
            self._query_each("REPLACE INTO links VALUES (?, ?)", [(key, link) for link in links])

    def links_around(self, key: str) -> dict[str, list[str]]:
        """Returns the links of every trace that a chain of links leads to from `key`."""
        found: dict[str, dict[str, None]] = {}
        seen, names = {key}, [key]
        while names:
            name = names.pop()
            for trace, link in self._query("SELECT * FROM links WHERE key = ? OR link = ?", name, name):
                found.setdefault(trace, {})[link] = None
                names += {trace, link} - seen
                seen |= {trace, link}
        return {trace: list(links) for trace, links in found.items()}

    def has_link(self, prefix: str) -> bool:
        """Tells whether any trace has a link that starts like this."""
        return bool(self._query("SELECT 1 FROM links WHERE link GLOB ? LIMIT 1", f"{prefix}*"))

    def was_announced(self, key: str) -> bool:
        """Tells whether a verdict was given on a run of this trace's group."""
        return bool(self._query(f"SELECT 1 FROM announced WHERE group_key = {_GROUP_OF_TRACE} LIMIT 1", key))

    def replace_runs(
        self,
        keys: Sequence[str],
        runs: Sequence[tuple[LiveRun, float | None]],
        without_agent: Collection[str],
    ) -> None:
        """Makes these traces a group with these runs, each pending until the time beside it."""
        group = keys[0]
        with self.lock:
            query = "SELECT group_key FROM traces WHERE key = ? AND group_key IS NOT NULL"
            former = {row for key in keys for row in self._query(query, key)}
            self._query_each("DELETE FROM runs WHERE group_key = ?", [*former, (group,)])
            self._query_each(
                "UPDATE announced SET group_key = ? WHERE group_key = ?", [(group, *g) for g in former]
            )
            # A trace leaves its group when its root shows that it stands alone. The others need new runs.
            self._query_each(
                "UPDATE traces SET assemble_at = 0, group_key = NULL WHERE group_key = ?", former
            )
            self._query_each(
                "UPDATE traces SET assemble_at = NULL, group_key = ?, without_agent = ?, loss = NULL "
                "WHERE key = ?",
                [(group, key in without_agent, key) for key in keys],
            )
            for run, settle_at in runs:
                self._insert(group, run, settle_at)

    def note_losses(self, kinds: Mapping[str, str], settle_at: float) -> None:
        """Notes the kind of loss that each of these traces is, unless it gives a run by `settle_at`."""
        with self.lock:
            self._query_each(
                "UPDATE traces SET loss = ?, loss_settles_at = ? WHERE key = ?",
                [(kind, settle_at, key) for key, kind in kinds.items()],
            )

    def lost_traces(self) -> tuple[dict[str, str], int]:
        """Returns the kind of each settled loss by its trace's key, and how many have yet to settle."""
        rows = self._query("SELECT key, loss, loss_settles_at FROM traces WHERE loss IS NOT NULL")
        settled = {key: kind for key, kind, settles_at in rows if settles_at is None}
        return settled, len(rows) - len(settled)

    def settle(self, now: float, most: int) -> list[tuple[LiveRun, str]]:
        """Settles the runs whose time has come, and returns each with its group, the oldest first."""
        with self.lock:
            self._query(
                "UPDATE traces SET loss_settles_at = NULL WHERE loss IS NOT NULL AND loss_settles_at <= ?",
                now,
            )
            query = (
                "SELECT serial, run, group_key FROM runs WHERE settle_at <= ? ORDER BY settle_at DESC LIMIT ?"
            )
            due = [(serial, pickle.loads(run), group) for serial, run, group in self._query(query, now, most)]
            self._query_each(
                "UPDATE runs SET state = ?, settle_at = NULL WHERE serial = ?",
                [(run.row.state, serial) for serial, run, _ in due],
            )
        return [(run, group) for _, run, group in reversed(due)]

    def announce(self, run_id: str, group: str, digest: int) -> dict[str, int]:
        """Notes a verdict as given. Returns those that it replaces: its run's, and those of joined runs."""
        with self.lock:
            replaced = self._query(
                "SELECT id, digest FROM announced WHERE id = ? "
                "OR group_key = ? AND NOT EXISTS (SELECT 1 FROM runs WHERE runs.id = announced.id)",
                run_id,
                group,
            )
            self._query_each("DELETE FROM announced WHERE id = ?", [row[:1] for row in replaced])
            self._query("INSERT INTO announced VALUES (?, ?, ?)", run_id, group, digest)
        return dict(replaced)

    def settled_runs(self) -> Iterator[LiveRun]:
        """Returns the settled runs as they stand now, the newest first. They are unpacked on demand."""
        rows = self._query("SELECT run FROM runs WHERE state != 'pending' ORDER BY time DESC, start DESC")
        return (pickle.loads(run) for (run,) in rows)

    def find(self, name: str) -> tuple[RunRow, int] | None:
        """Returns a run's row and its serial number, which is new for each assembly.

        `name` is the run's id, the id of one of its traces, or the start of its id.
        """
        for condition in ("id = ?", f"group_key = {_GROUP_OF_TRACE}", "instr(id, ?) = 1"):
            query = f"SELECT run, state, serial FROM runs WHERE {condition} LIMIT 1"
            for run, state, serial in self._query(query, name):
                return pickle.loads(run).row.shown_as(state), serial
        return None

    def traces_of(self, serial: int) -> list[str]:
        """Returns the keys of the group that a run was assembled from."""
        query = "SELECT key FROM traces JOIN runs USING (group_key) WHERE serial = ?"
        return [key for (key,) in self._query(query, serial)]

    def feed(self, view: View) -> Feed:
        """Returns the newest runs that fit the view's case, words and state."""
        conditions = ["instr(words, ?)"] * len(view.words)
        values = list(view.words)
        state = "state"
        if view.case is not None:
            conditions.append("name = ?")
            values.append(view.case)
            state = "CASE state WHEN 'pending' THEN state ELSE verdict END"
        source = "runs" if view.case is None else "runs JOIN results USING (serial)"
        source += f" WHERE {' AND '.join(conditions) or 1}"
        with self.lock:
            counts = dict(self._query(f"SELECT {state}, count(*) FROM {source} GROUP BY 1", *values))
            rows = self._query(
                f"SELECT run, {state} FROM {source} AND ? IN ('', {state}) "
                "ORDER BY time DESC, start DESC LIMIT ?",
                *values,
                view.only,
                view.most,
            )
        return Feed([pickle.loads(run).row.shown_as(state, view.case) for run, state in rows], counts)

    def counts_by_state(self) -> Counter[str]:
        return Counter(dict(self._query("SELECT state, count(*) FROM runs GROUP BY state")))

    def counts_by_case(self) -> Counter[tuple[str, str]]:
        """Counts the runs of each case by their verdict, or as pending."""
        rows = self._query(
            "SELECT name, CASE state WHEN 'pending' THEN state ELSE verdict END, count(*) "
            "FROM results JOIN runs USING (serial) GROUP BY 1, 2"
        )
        return Counter({(case, state): count for case, state, count in rows})

    def traces_without_agent(self, most: int) -> tuple[int, list[str]]:
        """Returns how many traces show no agent, model or tool, and the keys of some."""
        ((count,),) = self._query("SELECT count(*) FROM traces WHERE without_agent")
        return count, [
            key for (key,) in self._query("SELECT key FROM traces WHERE without_agent LIMIT ?", most)
        ]

    def _insert(self, group: str, run: LiveRun, settle_at: float | None) -> None:
        row, judged = run.row, run.judged
        words = "\n".join([row.words, *tools_on(run.path)]).lower()
        start = float(judged.start or 0) if judged else 0
        values = row.id, group, row.time, start, settle_at, words, pickle.dumps(run)
        serial = self._database.execute(
            "INSERT INTO runs VALUES (NULL, ?, ?, ?, ?, 'pending', ?, ?, ?)", values
        ).lastrowid
        results = [(serial, one.case, one.result.verdict) for one in (judged.results if judged else ())]
        self._query_each("REPLACE INTO results VALUES (?, ?, ?)", results)

    def _query(self, query: str, *values: object) -> list[Any]:
        with self.lock:
            return self._database.execute(query, values).fetchall()

    def _query_each(self, query: str, rows: Iterable[Any]) -> None:
        self._database.executemany(query, rows)


def _has_root(batch: Batch) -> bool:
    return any(not span.parent_id or has_remote_parent(span) for span in batch.spans)
