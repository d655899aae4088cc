"""Keeps a person's decisions on judgements and warnings, and counts how often those agreed.

A decision is about one run under one rule, whoever judged it. So when another model judges the same
runs, it is scored against the decisions already made.
"""

from pathlib import Path
from typing import Literal

from msgspec import Struct

from otel_evals.history.database import opened
from otel_evals.history.recording import now
from otel_evals.history.statistics import interval
from otel_evals.model.results import Outcome

Decision = Literal["pass", "fail"]


class Item(Struct, frozen=True, kw_only=True):
    """A judgement or a warning."""

    round: int
    case: str
    run: str
    rule: str
    judge: str | None
    """The model that answered. None for a warning."""
    outcome: Outcome
    message: str
    score: float | None
    reason: str | None
    decision: Decision | None


class Agreement(Struct, frozen=True, kw_only=True):
    """How often one judge model, or the warnings, agreed with the person."""

    judge: str | None
    """None for the warnings."""
    decided: int
    agreed: int
    interval: tuple[float, float]
    too_lenient: int
    """It passed a run that the person failed."""
    too_strict: int


def items(path: Path, *, case: str | None = None, decided_too: bool = False) -> list[Item]:
    """Returns an item for each run and rule: latest round first, and judgements before warnings."""
    with opened(path) as connection:
        # Beside max(), SQLite takes the other columns from the row that holds the maximum.
        rows = connection.execute(
            """SELECT max(round) AS round, case_name AS "case", run, rule, nullif(judge, '') AS judge,
                items.outcome, message, score, reason, decisions.outcome AS decision
            FROM items LEFT JOIN decisions USING (case_name, run, rule)
            WHERE (:decided_too OR decisions.outcome IS NULL) AND (:case IS NULL OR case_name = :case)
            GROUP BY case_name, run, rule ORDER BY max(round) DESC, items.judge = '', items.rowid""",
            {"case": case, "decided_too": decided_too},
        )
        return [Item(**row) for row in rows]


def decide(path: Path, item: Item, decision: Decision) -> None:
    with opened(path, write=True) as connection:
        connection.execute(
            "INSERT OR REPLACE INTO decisions VALUES (?, ?, ?, ?, ?)",
            (item.case, item.run, item.rule, decision, now()),
        )


def agreement(path: Path, *, case: str | None = None) -> list[Agreement]:
    """Returns the agreement for each judge model, and then for the warnings."""
    with opened(path) as connection:
        rows = connection.execute(
            """SELECT nullif(judge, '') AS judge, count(*) AS decided,
                sum(items.outcome = decisions.outcome) AS agreed,
                sum(items.outcome = 'pass' AND decisions.outcome = 'fail') AS too_lenient,
                sum(items.outcome = 'fail' AND decisions.outcome = 'pass') AS too_strict
            FROM items JOIN decisions USING (case_name, run, rule)
            WHERE :case IS NULL OR case_name = :case
            GROUP BY items.judge ORDER BY items.judge = '', items.judge""",
            {"case": case},
        )
        return [Agreement(**row, interval=interval(row["agreed"], row["decided"])) for row in rows]
