"""What the live check remembers of each trace. It is on disk, so memory does not grow with their number."""

import sqlite3
from collections.abc import Iterable, Mapping, Sequence

from msgspec import Struct

from otel_evals.telemetry.records import Batch
from otel_evals.trajectory.span_tree import has_remote_parent
from otel_evals.watch.store_reader import Place

_SCHEMA = """
PRAGMA journal_mode = OFF;
CREATE TABLE traces (key TEXT PRIMARY KEY, heard REAL, size INT, rooted INT) WITHOUT ROWID;
CREATE TABLE parts (key TEXT, file TEXT, start INT, PRIMARY KEY (key, file, start)) WITHOUT ROWID;
CREATE TABLE waiting (key TEXT PRIMARY KEY, due REAL, held BLOB);
CREATE INDEX waiting_by_due ON waiting (due);
CREATE TABLE links (key TEXT, link TEXT, PRIMARY KEY (key, link)) WITHOUT ROWID;
CREATE INDEX links_by_link ON links (link);
CREATE TABLE told (key TEXT, run TEXT, digest INT, PRIMARY KEY (key, run)) WITHOUT ROWID;
"""


class Entry(Struct, frozen=True):
    key: str
    heard: float
    """When its latest record was read."""
    size: int
    """Spans and log records."""
    rooted: bool
    held: bytes | None = None
    """Its verdicts, if they were reached early and nothing has arrived since."""


def has_root(batch: Batch) -> bool:
    return any(not span.parent_id or has_remote_parent(span) for span in batch.spans)


class Ledger:
    def __init__(self) -> None:
        # With no name, SQLite uses a temporary file that goes even if the process is killed.
        self._database = sqlite3.connect("")
        self._database.executescript(_SCHEMA)

    def close(self) -> None:
        self._database.close()

    def add(self, place: Place, parts: Mapping[str, Batch], heard: float, due: float) -> None:
        execute = self._database.executemany
        execute(
            "INSERT INTO traces VALUES (?, ?, ?, ?) ON CONFLICT (key) DO UPDATE "
            "SET heard = excluded.heard, size = size + excluded.size, rooted = rooted OR excluded.rooted",
            [(key, heard, len(part.spans) + len(part.logs), has_root(part)) for key, part in parts.items()],
        )
        execute("INSERT INTO parts VALUES (?, ?, ?)", [(key, *place) for key in parts])
        execute("REPLACE INTO waiting VALUES (?, ?, NULL)", [(key, due) for key in parts])

    def places(self, key: str) -> list[Place]:
        return self._database.execute("SELECT file, start FROM parts WHERE key = ?", [key]).fetchall()

    def entries(self, keys: Iterable[str]) -> list[Entry]:
        """A key that no trace has is left out."""
        query = "SELECT * FROM traces WHERE key = ?"
        return [Entry(*row) for key in keys for row in self._database.execute(query, [key])]

    def due(self, now: float, most: int) -> list[Entry]:
        query = (
            "SELECT traces.*, held FROM waiting JOIN traces USING (key) WHERE due <= ? ORDER BY due LIMIT ?"
        )
        return [Entry(*row) for row in self._database.execute(query, [now, most])]

    def hold(self, key: str, verdicts: bytes) -> None:
        self._database.execute("UPDATE waiting SET held = ? WHERE key = ?", [verdicts, key])

    def wait(self, key: str, due: float) -> None:
        self._database.execute("REPLACE INTO waiting VALUES (?, ?, NULL)", [key, due])

    def stop_waiting(self, keys: Iterable[str]) -> None:
        self._database.executemany("DELETE FROM waiting WHERE key = ?", [[key] for key in keys])

    def link(self, key: str, links: Sequence[str]) -> None:
        self._database.execute("DELETE FROM links WHERE key = ?", [key])
        self._database.executemany("REPLACE INTO links VALUES (?, ?)", [(key, link) for link in links])

    def links_around(self, key: str) -> dict[str, list[str]]:
        """The links of every trace that a chain of links leads to from `key`."""
        query = "SELECT key, link FROM links WHERE key = :name OR link = :name"
        found: dict[str, dict[str, None]] = {}
        seen, names = {key}, [key]
        while names:
            for trace, link in self._database.execute(query, {"name": names.pop()}).fetchall():
                found.setdefault(trace, {})[link] = None
                names += {trace, link} - seen
                seen |= {trace, link}
        return {trace: list(links) for trace, links in found.items()}

    def told(self, keys: Iterable[str]) -> dict[str, int]:
        """The runs of these traces whose verdicts were printed, each with a digest of what was said."""
        query = "SELECT run, digest FROM told WHERE key = ?"
        return {run: digest for key in keys for run, digest in self._database.execute(query, [key])}

    def tell(self, keys: Sequence[str], digests: Mapping[str, int]) -> None:
        execute = self._database.executemany
        execute("DELETE FROM told WHERE key = ?", [[key] for key in keys])
        execute("INSERT INTO told VALUES (?, ?, ?)", [(keys[0], *pair) for pair in digests.items()])
