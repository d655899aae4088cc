"""What an earlier release wrote must still open, whole, and mean the same."""

import shutil

import pytest

from support.process import FIXTURES, otel_evals_json

GOOD = ["verify_identity", "refund"]


@pytest.fixture
def released(tmp_path):
    """A copy, since opening a history may upgrade it."""
    folder = shutil.copytree(FIXTURES / "released" / "v1", tmp_path / "v1")
    return lambda *arguments: otel_evals_json(*arguments, cwd=folder)


@pytest.mark.parametrize(
    ("store", "paths"), [("run-store", [GOOD, GOOD]), ("serve-store", [["refund"], GOOD])]
)
def test_the_stores(released, store, paths):
    runs = released("show", store)["runs"]
    assert sorted([step["tool"] for step in run["steps"]] for run in runs) == paths
    assert all(run["complete"] for run in runs)
    assert [step["arguments"] for run in runs for step in run["steps"]] == [{"order": 12}] * sum(
        map(len, paths)
    )


def test_the_baseline_still_fits_its_case(released):
    report = released("check", "cases.yaml", "run-store", "--baseline", "baseline.json")
    (case,) = report["comparison"]["cases"]
    assert (report["verdict"], case["change"], case["before"]["passed"]) == ("pass", "steady", 2)


def test_reading_the_history_leaves_it_as_it_is(released, tmp_path):
    assert [one["losses"] for one in released("history", "--history", "history.db")["rounds"]] == [[]] * 3
    assert (tmp_path / "v1/history.db").read_bytes() == (FIXTURES / "released/v1/history.db").read_bytes()


def test_the_history_is_read_and_added_to(released):
    history = ("--history", "history.db")
    released("check", "cases.yaml", "run-store", "--label", "today", *history)
    points = released("history", "refund", *history)["rounds"]
    assert [(point["label"], point["verdict"], point["runs"]["pass"]) for point in points] == [
        ("first", "pass", 2),
        ("second", "fail", 1),
        ("judged", "pass", 2),
        ("today", "pass", 2),
    ]
    assert points[0]["rules"] == points[3]["rules"]
    assert released("compare", "second", "today", *history)["cases"][0]["change"] == "fixed"
    review = released("review", *history)
    assert [(one["judge"], one["agreed"]) for one in review["agreement"]] == [("scripted-judge", 1)]
    assert len(review["items"]) == 4
