import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from otel_evals.history import DEFAULT_PATH, database, reading, record_round, reviewing, trends
from otel_evals.history.recording import MAX_ITEMS
from otel_evals.history.summary import summarize

from support.rounds import case, report


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path / DEFAULT_PATH


def execute(path, statement):
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute(statement)


def git(*arguments):
    command = ["git", "-c", "user.name=t", "-c", "user.email=t@example.com", *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()


def test_a_round_comes_back_as_it_was_summed_up(path):
    original = report(case("b'; --", 2, 1, words=[1, 2, 300], judge="j"), case("a", 0, holdout=True))
    assert record_round(original, path, label="first") is None
    found, summary = reading.find_round(path, "first")
    assert summary == summarize(original)
    assert (found.id, found.verdict, found.runs, found.commit) == (1, "fail", original.summary.runs, None)


def test_it_notes_the_commit_and_stays_out_of_git(path):
    git("init")
    git("commit", "--allow-empty", "--no-gpg-sign", "-m", "first")
    record_round(report(case("a", 1)), path, label=None)
    commit = git("rev-parse", "HEAD")
    assert reading.find_round(path, commit[:7])[0].commit == commit
    assert git("status", "--porcelain") == ""


def test_another_folder_is_not_hidden_from_git(tmp_path):
    assert record_round(report(case("a", 1)), tmp_path / "a #?%20 ç" / "h.db", label=None) is None
    assert not list(tmp_path.rglob(".gitignore"))


def test_an_id_wins_over_a_label_and_the_latest_label_over_earlier_ones(path):
    for label in ("main", "1", "main"):
        record_round(report(case("a", 1)), path, label=label)
    assert [reading.find_round(path, name)[0].id for name in ("1", "main")] == [1, 3]


def test_trends_hold_the_latest_rounds_of_each_case(path):
    assert trends(path, ["a"], 2) == {}
    for passed in (1, 2, 3):
        record_round(report(case("a", passed, 1)), path, label=None)
    record_round(report(case("b", 1)), path, label=None)
    assert [point.runs.passed for point in trends(path, ["a"], 2)["a"]] == [2, 3]


def test_parallel_writers_lose_nothing_even_when_they_create_the_file(path):
    with ThreadPoolExecutor(12) as pool:
        warnings = pool.map(lambda n: record_round(report(case("a", n)), path, label=str(n)), range(24))
    assert set(warnings) == {None}
    assert sorted(point.runs.passed for point in reading.trend(path, "a", 100)) == list(range(24))


def test_a_big_round_takes_little_room_and_repeating_it_adds_no_items(path):
    big = report(case("a", 5000, words=[500] * 5000, judge="j"))
    for _ in range(3):
        record_round(big, path, label=None)
    assert len(reviewing.items(path)) == 2 * MAX_ITEMS
    assert path.stat().st_size < 150_000


def test_a_change_of_judge_is_flagged_once_across_rounds_without_one(path):
    judges = ["small", "small", None, "big", "big"]
    warnings = [record_round(report(case("a", 1, judge=judge)), path, label=None) for judge in judges]
    assert [bool(warning) for warning in warnings] == [False, False, False, True, False]
    assert "from small to big" in warnings[3]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: execute(path, "PRAGMA user_version = 99"), "a newer otel-evals"),
        (lambda path: execute(path, "PRAGMA application_id = 0"), "not an otel-evals history"),
        (lambda path: path.write_text("my notes " * 50), "not a database"),
    ],
)
def test_a_file_that_is_not_ours_to_write_is_left_untouched(path, spoil, message):
    record_round(report(case("a", 1)), path, label=None)
    spoil(path)
    content = path.read_bytes()
    assert message in record_round(report(case("a", 1)), path, label=None)
    with pytest.raises(database.HistoryError, match=message):
        reading.rounds(path, 5)
    assert path.read_bytes() == content


def test_an_impossible_path_warns(tmp_path):
    (tmp_path / "file").touch()
    assert "not recorded" in record_round(report(case("a", 1)), tmp_path / "file" / "h.db", label=None)


def test_a_later_release_migrates_whole_or_not_at_all(path, monkeypatch):
    record_round(report(case("a", 1)), path, label="old")
    released, step = database._MIGRATIONS, "ALTER TABLE rounds ADD COLUMN branch TEXT"
    monkeypatch.setattr(database, "_MIGRATIONS", (*released, (step, "nonsense")))
    with pytest.raises(database.HistoryError):
        reading.rounds(path, 5)
    monkeypatch.setattr(database, "_MIGRATIONS", (*released, (step,)))
    assert [one.label for one in reading.rounds(path, 5)] == ["old"]
