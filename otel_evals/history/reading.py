"""Reads rounds back from the history."""

import sqlite3
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import asdict

from otel_evals.errors import nearest
from otel_evals.history.database import HistoryError, opened
from otel_evals.history.summary import CaseSummary, RoundSummary, RowSummary, RuleSummary
from otel_evals.model.results import Outcome, RunCounts
from otel_evals.model.text import printable
from otel_evals.model.usage import Usage
from otel_evals.telemetry.losses import Loss

_T = TypeVar("_T")


class CaseRecord(Struct, frozen=True, kw_only=True):
    """One case in one round."""

    case: str
    verdict: Outcome
    runs: RunCounts
    interval: tuple[float, float]
    """The 95% interval of the pass rate."""
    fingerprint: str
    """Records with different fingerprints measure different things."""
    holdout: bool
    rules: tuple[RuleSummary, ...]


class RecordedRound(Struct, frozen=True, kw_only=True):
    """One `check`, `run` or `serve`."""

    id: int
    recorded_at: str
    """In UTC, as ISO 8601."""
    commit: str | None
    label: str | None
    verdict: Outcome
    runs: RunCounts
    models: list[str]
    cases: list[CaseRecord]
    losses: list[Loss]
    """The first few of its losses."""


class TrendPoint(CaseRecord, frozen=True, kw_only=True):
    """One case in one round, with the round's heading."""

    id: int
    """The round's."""
    recorded_at: str
    commit: str | None
    label: str | None


def rounds(path: Path, last: int) -> list[RecordedRound]:
    """Returns the latest rounds, oldest first."""
    with opened(path) as connection:
        rows = connection.execute("SELECT * FROM rounds ORDER BY id DESC LIMIT ?", (last,)).fetchall()
        return [_round(connection, row) for row in reversed(rows)]


def trend(path: Path, case: str, last: int) -> list[TrendPoint]:
    """Returns the latest rounds that hold a case, oldest first."""
    with opened(path) as connection:
        return _trend(connection, case, last)


def trends(path: Path, cases: Iterable[str], last: int) -> dict[str, list[TrendPoint]]:
    """Returns each case's trend, for a report to draw. A history that cannot be read gives none."""
    try:
        with opened(path) as connection:
            return {case: _trend(connection, case, last) for case in cases}
    except HistoryError:
        return {}


def require_case(path: Path, case: str) -> None:
    with opened(path) as connection:
        names = [name for (name,) in connection.execute("SELECT DISTINCT name FROM cases")]
    if case not in names:
        hint = "".join(f". The nearest is {name}" for name in nearest(case, names, likeness=0))
        raise HistoryError(f"{path}: no round has a case named {case}{hint}")


def find_round(path: Path, name: str) -> tuple[RecordedRound, RoundSummary]:
    """Returns the round with this id, or else the latest with this label, or else at this commit."""
    with opened(path) as connection:
        row = connection.execute(
            """SELECT * FROM rounds
            WHERE CAST(id AS TEXT) = :name OR label = :name
                OR (length(:name) >= 7 AND instr(git_commit, :name) = 1)
            ORDER BY CAST(id AS TEXT) = :name DESC, label IS :name DESC, id DESC""",
            {"name": name},
        ).fetchone()
        if row is None:
            raise HistoryError(
                f"{path}: no round has the id, label or commit {printable(name, 80)}. "
                "`otel-evals history` lists them"
            )
        found = _round(connection, row)
        cases = [_case(case) for case in _cases_of(connection, row)]
        return found, RoundSummary(cases, found.models, found.losses, bool(row["losses_allowed"]))


def last_judged(connection: sqlite3.Connection, case: str) -> CaseSummary | None:
    """Returns a case as of the latest round in which a judge answered for it."""
    rows = connection.execute("SELECT * FROM cases WHERE name = ? ORDER BY round DESC", (case,))
    return next((summary for summary in map(_case, rows) if summary.judges), None)


def _trend(connection: sqlite3.Connection, name: str, last: int) -> list[TrendPoint]:
    rows = connection.execute(
        """SELECT cases.*, id, recorded_at, git_commit, label FROM cases JOIN rounds ON id = round
        WHERE name = ? ORDER BY round DESC LIMIT ?""",
        (name, last),
    ).fetchall()
    return [TrendPoint(**asdict(_record(row)), **_heading(row)) for row in reversed(rows)]


def _record(row: sqlite3.Row) -> CaseRecord:
    case = _case(row)
    return CaseRecord(
        case=case.case,
        verdict=row["verdict"],
        runs=case.counts,
        interval=case.standing.interval,
        fingerprint=case.fingerprint,
        holdout=case.holdout,
        rules=case.rules,
    )


def _round(connection: sqlite3.Connection, row: sqlite3.Row) -> RecordedRound:
    return RecordedRound(
        **_heading(row),
        verdict=row["verdict"],
        runs=_counts(row),
        models=_decode(row["models"], list[str]),
        cases=[_record(case) for case in _cases_of(connection, row)],
        losses=_decode(row["losses"], list[Loss]),
    )


def _cases_of(connection: sqlite3.Connection, round_row: sqlite3.Row) -> sqlite3.Cursor:
    return connection.execute("SELECT * FROM cases WHERE round = ? ORDER BY rowid", (round_row["id"],))


def _case(row: sqlite3.Row) -> CaseSummary:
    rules = _decode(row["rules"], tuple[RuleSummary, ...])
    # Schema 1 did not count crashes, but they are the failures that no rule explains.
    unexplained = row["failed"] - sum(rule.counts.failed for rule in rules if rule.severity == "block")
    return CaseSummary(
        case=row["name"],
        fingerprint=row["fingerprint"],
        counts=_counts(row),
        min_pass_rate=row["min_pass_rate"],
        policy=bool(row["policy"]),
        holdout=bool(row["holdout"]),
        rules=rules,
        crashed=max(0, unexplained) if row["crashed"] is None else row["crashed"],
        usage=_decode(row["usage"], Usage),
        rows=_decode(row["dataset_rows"], dict[str, RowSummary]),
    )


def _heading(row: sqlite3.Row) -> dict[str, Any]:
    return {
        "id": row["id"],
        "recorded_at": row["recorded_at"],
        "commit": row["git_commit"],
        "label": row["label"],
    }


def _counts(row: sqlite3.Row) -> RunCounts:
    return RunCounts(row["passed"], row["failed"], row["inconclusive"])


def _decode(text: str, kind: type[_T]) -> _T:
    try:
        return msgspec.json.decode(text, type=kind)
    except msgspec.DecodeError as error:
        raise sqlite3.DataError(f"a round is damaged ({error})") from error
