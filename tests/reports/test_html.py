"""What the page holds, read without a browser."""

import json
import random
import re
from itertools import combinations

import pytest

from otel_evals.model.order import before
from otel_evals.model.redaction import MASK_SECRETS, NO_CONTENT
from otel_evals.model.run import Invocation, ModelCall
from otel_evals.reports.html import render_report, render_runs
from otel_evals.trajectory import build_runs

from support import reports
from support.pages import data_of, page_for
from support.recordings import RECORDINGS, batch_of, reading_of, recording
from support.steps import conversation, run_with, step
from support.traces import run_of


def drawing_of(run, content=True):
    return data_of(render_runs([run], redaction=MASK_SECRETS if content else NO_CONTENT))["drawings"][0]


def marks_of(drawing):
    return {m["of"]: m for lane in drawing["lanes"] for m in lane["marks"] if m["kind"] == "step"}


def assert_nothing_is_covered(drawing):
    for lane in drawing["lanes"]:
        cells = [(m["row"], column) for m in lane["marks"] for column in range(m["first"], m["last"] + 1)]
        assert len(cells) == len(set(cells))


def test_the_timeline_of_every_recording_agrees_with_the_order_that_rules_use():
    for path in RECORDINGS:
        runs = build_runs(batch_of(path), reading_of(path))[:1]
        for run in runs:
            drawing = drawing_of(run)
            marks = marks_of(drawing)
            assert sorted(marks) == [one.number for one in run.steps], path
            assert_nothing_is_covered(drawing)
            for one, other in combinations(run.steps, 2):
                if one.closed != other.opened and not (one.parent or other.parent):
                    apart = marks[one.number]["last"] < marks[other.number]["first"]
                    assert apart == before(one, other), path


@pytest.mark.parametrize("seed", range(10))
def test_calls_share_a_column_exactly_when_they_overlap(seed):
    chance = random.Random(seed)
    starts = sorted(chance.randrange(1, 60) for _ in range(25))
    run = run_with(*(step("t", (start, start + chance.randrange(1, 9))) for start in starts))
    drawing = drawing_of(run)
    marks = marks_of(drawing)
    assert_nothing_is_covered(drawing)
    for one, other in combinations(run.steps, 2):
        assert (marks[one.number]["last"] < marks[other.number]["first"]) == (one.end <= other.start)


def test_model_turns_order_calls_when_the_clock_stands_still():
    steps = [
        step("a", (5, 5), model_call=0),
        step("b", (5, 5), model_call=0),
        step("c", (5, 5), model_call=1),
    ]
    (lane,) = drawing_of(run_with(*steps, agent="main", model_call_list=[ModelCall(None, 5, 5)] * 2))["lanes"]
    placed = [(mark["kind"], mark["first"]) for mark in lane["marks"]]
    assert placed == [("model", 0), ("step", 1), ("step", 1), ("model", 2), ("step", 3)]


def test_a_model_call_that_stays_open_is_drawn_before_its_tools():
    path = recording("codex/good")
    (run,) = build_runs(batch_of(path), reading_of(path))
    assert {mark["row"] for mark in drawing_of(run)["lanes"][0]["marks"]} == {0}


def test_loops_are_marked_whole_and_doubt_is_kept():
    turns = ["plan", *["a", "b"] * 3, "end"]
    assert drawing_of(run_of(turns))["loops"] == [{"steps": [2, 3, 4, 5, 6, 7], "times": 3, "sure": True}]
    assert [loop["sure"] for loop in drawing_of(run_of(["a"] * 3, content=False))["loops"]] == [False]
    assert not drawing_of(run_of(["a", "a"]))["loops"]


def test_a_long_run_keeps_its_ends_and_the_step_that_failed_it():
    steps = (step("delete" if n == 31_000 else "read", arguments={"n": n}) for n in range(1, 50_001))
    page = page_for({"never_calls": ["delete"]}, [run_with(*steps)])
    (drawing,) = data_of(page)["drawings"]
    numbers = [one["number"] for one in drawing["steps"]]
    skipped = sum(mark["of"] for mark in drawing["lanes"][0]["marks"] if mark["kind"] == "skip")
    assert {1, 30_999, 31_000, 31_001, 50_000} <= set(numbers)
    assert len(numbers) + skipped == 50_000
    assert len(page) < 400_000
    assert "Only some steps are drawn of 1 long run" in page


def test_of_many_runs_few_are_read_again_and_a_rare_failure_is_among_them():
    runs = [run_with("delete" if n == 2_345 else "read", id=f"r{n}") for n in range(3_000)]
    asked = []
    page = page_for({"never_calls": ["delete"]}, runs, asked)
    (case,) = data_of(page)["cases"]
    assert len(asked) == 1
    assert len(asked[0]) < 1_400
    assert (len(case["runs"]), case["runs"][0]["id"]) == (3_000, "r2345")
    assert "r2345" in {drawing["id"] for drawing in data_of(page)["drawings"]}
    assert "delete" in case["paths"]["tools"]
    assert "Steps are drawn for 300 of 3,000 runs" in page


def test_the_graph_of_a_large_case_is_not_misled_by_runs_that_take_turns():
    runs = [run_with("ab"[n % 2], id=f"r{n}") for n in range(2_000)]
    routes = data_of(page_for({"calls": ["c"]}, runs))["cases"][0]["paths"]["routes"]
    assert [450 < route["runs"]["fail"] < 550 for route in routes] == [True, True]


def test_runs_past_the_list_are_counted():
    runs = [reports.run(reports.check(), id=f"r{n}") for n in range(20_500)]
    page = render_report(
        reports.report(reports.case("c", *runs)), lambda ids: iter(()), trends={}, redaction=MASK_SECRETS
    )
    listed = len(data_of(page)["cases"][0]["runs"])
    assert 20_000 <= listed < 20_500
    assert f"Not listed: {20_500 - listed} runs" in page


def test_links_of_the_graph_count_runs_by_verdict():
    turns = [["find", "edit", "test"], ["find", "edit", "test"], [["find", "grep"], "edit", "edit"]]
    paths = data_of(page_for({"calls": ["test"]}, [run_of(one) for one in turns]))["cases"][0]["paths"]
    names = ["start", *paths["tools"], "end"]
    assert {(names[link["source"]], names[link["target"]]): link["runs"] for link in paths["links"]} == {
        ("start", "find"): {"pass": 2, "fail": 1},
        ("start", "grep"): {"fail": 1},
        ("find", "edit"): {"pass": 2, "fail": 1},
        ("grep", "edit"): {"fail": 1},
        ("edit", "edit"): {"fail": 1},
        ("edit", "test"): {"pass": 2},
        ("edit", "end"): {"fail": 1},
        ("test", "end"): {"pass": 2},
    }
    assert paths["routes"][1]["stages"] == [[["find", "grep"], 1], [["edit"], 2]]


def test_a_long_text_keeps_both_ends_and_says_what_it_lost():
    run = run_with(step("test", arguments={"code": "x" * 10**6, "path": "a.py"}, result=f"A{'.' * 10**6}Z"))
    (drawn,) = drawing_of(run)["steps"]
    (result,) = drawn["result"]
    assert (result["text"][0], result["text"][-1], result["cut"]) == ("A", "Z", 10**6 + 2 - 20_000)
    assert drawn["arguments"][1] == {"name": "path", "text": "a.py", "quoted": True}


@pytest.mark.parametrize("content", [True, False])
def test_content_is_withheld(content):
    said = step("t", arguments={"secret1": "secret2"}, result="secret3", error="secret4")
    run = run_with(said, id="r1", input="secret5", output="secret6")
    report = reports.report(reports.case("c", reports.run(reports.check())))
    redaction = MASK_SECRETS if content else NO_CONTENT
    page = render_report(report, lambda ids: iter([run]), trends={}, redaction=redaction)
    assert len(set(re.findall(r"secret\d", page))) == (6 if content else 0)


def test_odd_values_can_be_written():
    odd = step("\ud800", arguments={1: b"\xff", "n": float("nan"), "big": 10**30}, result="\udfff\x00")
    (drawn,) = drawing_of(run_with(odd, id="\ud800", start=2**70, end=1))["steps"]
    assert (drawn["tool"], drawn["result"][0]["text"]) == ("\\ud800", "\\udfff\\x00")


@pytest.mark.parametrize(("second", "names"), [((15, 60), ["worker", "worker (2)"]), ((35, 60), ["worker"])])
def test_agents_of_one_name_share_a_lane_only_if_they_never_overlap(second, names):
    steps = step("edit", (20, 25), agent="worker"), step("test", (40, 45), agent="worker", invocation=1)
    invocations = [Invocation("worker", None, 10, 30), Invocation("worker", None, *second)]
    assert [lane["agent"] for lane in drawing_of(run_with(*steps, invocations=invocations))["lanes"]] == names


@pytest.mark.parametrize("content", [True, False])
def test_shell_steps_say_which_edits_which_tests_and_which_failed(content):
    commands = {
        "ls src": "a.py",
        "cat missing.py": "Exit code 1\ncat: missing.py: No such file or directory",
        "sed -i s/a/b/ src/a.py": "",
        "python -m pytest -q": "1 failed, 2 passed in 0.1s",
        "pytest": "3 passed in 0.1s",
    }
    steps = (
        step("Bash", arguments={"command": f"cd /home/me/a/very/long/path && {command}"}, result=result)
        for command, result in commands.items()
    )
    drawn = drawing_of(run_with(*steps), content)["steps"]
    marks = [(one.get("exit"), one["coding"].get("edits"), one["coding"].get("tests")) for one in drawn]
    assert marks == [
        (None, None, None),
        (1, None, None),
        (None, True, None),
        (None, None, "failed"),
        (None, None, "passed"),
    ]
    gists = ["ls src", "cat missing.py", "a.py", "pytest -q", "pytest"]
    assert [one["coding"].get("gist") for one in drawn] == (gists if content else [None] * 5)
    assert ("missing" in json.dumps(drawn)) == content


def test_a_long_conversation_keeps_its_ends_and_the_turn_that_failed_it():
    run = conversation(*((f"question {n}", [], "sorry" if n == 600 else "fine") for n in range(1, 1_001)))
    (drawing,) = data_of(page_for({"not_contains": "sorry"}, [run]))["drawings"]
    numbers = [turn["number"] for turn in drawing["turns"]]
    assert {1, 599, 600, 601, 1_000} <= set(numbers)
    assert (len(numbers), drawing["turnCount"]) == (300, 1_000)


def test_the_tools_of_every_listed_run_can_be_searched():
    runs = [run_with("read", *["edit"] * (n % 2), id=f"r{n}") for n in range(400)]
    called = data_of(render_runs(runs, redaction=MASK_SECRETS))["called"]
    assert {tools: len(ids) for tools, ids in called.items()} == {"read": 200, "edit\nread": 200}
