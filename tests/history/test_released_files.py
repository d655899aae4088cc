"""What an earlier release wrote must still open, whole, and mean the same."""

import json
import shutil

import pytest

from support.process import FIXTURES, otel_evals_json

GOOD = ["verify_identity", "refund"]
ADVICE = {"affects", "setting"}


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


def is_within(old, new):
    """Returns whether `new` holds all that `old` does. Later releases may add keys."""
    if isinstance(old, dict) and isinstance(new, dict):
        return all(key in new and (key in ADVICE or is_within(old[key], new[key])) for key in old)
    if isinstance(old, list) and isinstance(new, list):
        return len(old) == len(new) and all(map(is_within, old, new))
    return old == new


@pytest.mark.parametrize(
    ("printed", "command"),
    [
        ("history", "history --history history.db"),
        ("trend", "history refund --history history.db"),
        ("compare", "compare first second --history history.db"),
        ("review", "review --redo --history history.db"),
        ("run-store", "show run-store"),
        ("serve-store", "show serve-store"),
        ("mixed-store", "show mixed-store"),
    ],
)
def test_all_that_the_release_read_in_its_files_is_still_read(released, printed, command):
    then = json.loads((FIXTURES / f"released/v1/printed/{printed}.json").read_bytes())
    assert is_within(then, released(*command.split()))


def test_no_fingerprint_has_moved_and_known_failures_stay_known(released):
    baseline = "every-rule/baseline.json"
    then = json.loads((FIXTURES / "released/v1" / baseline).read_bytes())
    now = released("check", "every-rule/cases.yaml", "mixed-store", "--baseline", baseline)
    assert [case["fingerprint"] for case in now["cases"]] == [case["fingerprint"] for case in then["cases"]]
    assert [case["counts"] for case in now["cases"]] == [case["counts"] for case in then["cases"]]
    assert not [case for case in now["comparison"]["cases"] if case["newly_failing"]]
