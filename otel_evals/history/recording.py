"""Writes a round to the history. Nothing is stored that the report does not hold."""

import sqlite3
import subprocess
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import TypeVar

import msgspec

from otel_evals.history.database import HistoryError, opened
from otel_evals.history.reading import last_judged
from otel_evals.history.summary import CaseSummary, judge_change, summarize
from otel_evals.model.results import CheckResult, Report
from otel_evals.model.text import printable

MAX_ITEMS = 200
"""The most judgements, and the most warnings, that one round keeps for review."""
_MAX_TEXT = 500
_MAX_LOSSES = 20

_T = TypeVar("_T")
_Item = tuple[str, str, str, CheckResult]
"""A check with its case, its run and its rule's text."""


def record_round(report: Report, path: Path, *, label: str | None) -> str | None:
    """Adds a round. Returns a warning if it could not be written, or if the judge model changed."""
    cases = summarize(report).cases
    items, commit = _items(report, cases), git_commit()
    try:
        with opened(path, write=True) as connection:
            judged = [(last_judged(connection, case.case), case) for case in cases if case.judges]
            round_id = _insert_round(connection, report, commit, label)
            _insert_cases(connection, round_id, report, cases)
            _insert_items(connection, round_id, items)
    except HistoryError as error:
        return f"this round was not recorded in the history: {error}"
    return judge_change((before, after) for before, after in judged if before)


def now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def git_commit() -> str | None:
    try:
        done = subprocess.run(
            ["git", "rev-parse", "--verify", "HEAD"], capture_output=True, check=True, timeout=5
        )
    except (OSError, subprocess.SubprocessError):
        return None
    return done.stdout.decode().strip()


def _items(report: Report, summaries: Sequence[CaseSummary]) -> list[_Item]:
    judgements: list[_Item] = []
    warnings: list[_Item] = []
    for case, summary in zip(report.cases, summaries, strict=True):
        for place, rule in enumerate(summary.rules):
            if rule.judges:
                runs = [run for run in case.runs if run.checks[place].judgement]
                judgements += [(case.case, run.id, rule.text, run.checks[place]) for run in _sample(runs)]
            elif rule.severity != "block" and rule.counts.failed:
                runs = [run for run in case.runs if run.checks[place].outcome == "fail"]
                warnings += [(case.case, run.id, rule.text, run.checks[place]) for run in _sample(runs)]
    return _sample(judgements) + _sample(warnings)


def _sample(values: list[_T]) -> list[_T]:
    """Returns an even spread, blind to the outcome, so that agreement measured on it is not skewed."""
    if len(values) <= MAX_ITEMS:
        return values
    return [values[place * len(values) // MAX_ITEMS] for place in range(MAX_ITEMS)]


def _insert_round(
    connection: sqlite3.Connection, report: Report, commit: str | None, label: str | None
) -> int:
    runs, models = report.summary.runs, msgspec.json.encode(report.summary.models).decode()
    losses = msgspec.json.encode(report.losses[:_MAX_LOSSES]).decode()
    counts = runs.passed, runs.failed, runs.inconclusive
    cursor = connection.execute(
        "INSERT INTO rounds VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        (now(), commit, label, report.verdict, *counts, models, losses, report.losses_allowed),
    )
    assert cursor.lastrowid is not None
    return cursor.lastrowid


def _insert_cases(
    connection: sqlite3.Connection, round_id: int, report: Report, cases: Sequence[CaseSummary]
) -> None:
    rows = [
        (
            round_id,
            case.case,
            case.fingerprint,
            result.verdict,
            *msgspec.structs.astuple(case.counts),
            case.min_pass_rate,
            case.policy,
            case.holdout,
            msgspec.json.encode(case.rules).decode(),
            case.crashed,
            msgspec.json.encode(case.usage).decode(),
            msgspec.json.encode(case.rows).decode(),
        )
        for result, case in zip(report.cases, cases, strict=True)
    ]
    connection.executemany("INSERT INTO cases VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)


def _insert_items(connection: sqlite3.Connection, round_id: int, items: Sequence[_Item]) -> None:
    rows = []
    for case, run, rule, check in items:
        judgement = check.judgement
        judge, score = (judgement.model, judgement.score) if judgement else ("", None)
        reason = printable(judgement.reason, _MAX_TEXT) if judgement and judgement.reason else None
        message = printable(check.message, _MAX_TEXT)
        rows.append((round_id, case, run, rule, judge, check.outcome, message, score, reason))
    # Checking the same traces again moves their items to the new round and takes no more room.
    connection.executemany("INSERT OR REPLACE INTO items VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)
