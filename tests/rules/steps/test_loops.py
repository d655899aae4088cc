import random

import pytest

from otel_evals.rules.patterns import Pattern
from otel_evals.rules.steps.loops import Looping, NoLoops

from support.shell import in_sequence, step
from support.traces import run_of


def call(tool, result="ok", **arguments):
    return {"tool": tool, "args": arguments, "result": result}


def checked(turns, recording=None, **options):
    return NoLoops(no_loops=Looping(**options)).check(run_of(turns, **recording or {}))


def fix(version):
    return call("edit_file", path="a.py", version=version)


@pytest.mark.parametrize(
    ("turns", "options", "expected"),
    [
        (["s", "s"], {}, "pass"),
        (["s", "s"], {"max_repeats": 1}, "fail"),
        (["s"] * 3, {"max_repeats": 3}, "pass"),
        (list("abcde") * 3, {}, "fail"),
        (list("abcdef") * 3, {}, "pass"),
        (list("ababa"), {}, "pass"),
        ([call("s", q=n) for n in range(3)], {}, "pass"),
        ([call("s", f"{n}%") for n in range(3)], {}, "pass"),
        ([{"tool": "s", "error": True}] * 3, {}, "fail"),
        ([{"tool": "s", "error": True}, {"tool": "s", "error": True}, "s"], {}, "pass"),
        ([["a", "b"], ["b", "a"], ["a", "b"]], {}, "fail"),
        ([fix(1), "run_tests", fix(2), "run_tests", fix(3), "run_tests"], {}, "pass"),
        ([{"tool": "ask", "args": {"n": n}, "agent": "x", "inner": ["read"]} for n in range(3)], {}, "pass"),
        (["s"] * 3, {"ignore": (Pattern(tool=("s",)),)}, "pass"),
        (["s", call("t", n=1), "s", call("t", n=2), "s"], {"ignore": (Pattern(tool=("t",)),)}, "fail"),
        (["s", "s", {"tool": "s", "requested": True}], {}, "inconclusive"),
        (["s", {"tool": "t", "requested": True}, "s", "s"], {}, "inconclusive"),
        (list("sasbs"), {}, "pass"),
        (list("sasbs"), {"consecutive": False}, "fail"),
        (["s", "a", "s", fix(1), "s"], {"consecutive": False}, "pass"),
        (["s", "a", "s", call("bash", command="$X"), "s"], {"consecutive": False}, "inconclusive"),
    ],
)
def test_loops(turns, options, expected):
    assert checked(turns, **options).outcome == expected


@pytest.mark.parametrize(
    "result",
    [
        "1 failed in 0.{}s",
        "done ({}ms)",
        "took 1m{}.5s",
        "2026-01-02T03:04:0{}Z refused",
        "[12:00:0{}] refused",
        '{{"error": "x", "duration_ms": {}}}',
        "Chunk ID: a{0}\nWall time: 0.{0} seconds\nProcess exited with code 1",
    ],
)
def test_timings_are_no_change(result):
    assert checked([call("t", result.format(n)) for n in range(3)]).outcome == "fail"


@pytest.mark.parametrize("result", ["{} failed in 1s", "{} sheep", "free on 2026-01-0{}", "retried {} times"])
def test_other_numbers_are(result):
    assert checked([call("t", result.format(n)) for n in range(3)]).outcome == "pass"


@pytest.mark.parametrize(
    ("turn", "expected"),
    [
        (call("write_stdin", "Process running with session ID 7", session_id=7), "pass"),
        (call("write_stdin", "Process exited with code 0", session_id=7), "fail"),
        (call("BashOutput", "<status>running</status>", bash_id="a"), "pass"),
        (call("execute_bash", "", command=""), "pass"),
        (call("bash", "", command="sleep 30; tail -1 build.log"), "pass"),
        (call("bash", "pending", command="gh pr checks 4"), "pass"),
        (call("bash", "1 failed", command="sleep 1; pytest"), "fail"),
        (call("get_job", '{"status": "running"}', id=1), "pass"),
        (call("get_job", '{"status": "done"}', id=1), "fail"),
        (call("search", "running shoes, 3 results", q="a"), "fail"),
    ],
)
def test_polling_a_running_process_is_no_loop(turn, expected):
    assert checked([turn] * 4).outcome == expected


def test_a_failure_names_the_cycle_and_its_steps():
    finding = checked(["x", *"ab" * 3])
    assert (
        finding.message
        == "the cycle a, b ran 3 times from step 2 to step 7 with the same arguments and results"
    )
    assert [each.number for each in finding.steps] == [2, 3, 4]


def test_missing_evidence():
    assert checked(list("abc"), {"content": False}).outcome == "pass"
    assert "arguments were not" in checked(list("sss"), {"content": False}).message
    assert "results were not" in checked([call("s", None)] * 3).message
    assert checked(list("abc"), {"root": False}).outcome == "inconclusive"
    assert checked(list("sss"), {"root": False}).outcome == "fail"


def test_the_search_agrees_with_trying_every_window():
    rng = random.Random(2)
    for _ in range(2000):
        calls = [(rng.choice("ab"), rng.choice("xxxxy")) for _ in range(rng.randint(0, 20))]
        limit = rng.randint(1, 3)
        loops = any(
            calls[at : at + period * (limit + 1)] == calls[at : at + period] * (limit + 1)
            for period in range(1, 6)
            for at in range(len(calls))
        )
        run = in_sequence([step(tool, {}, result) for tool, result in calls])
        assert NoLoops(no_loops=Looping(max_repeats=limit)).check(run).outcome == (
            "fail" if loops else "pass"
        )


def refused(old="a"):
    return {"tool": "edit_file", "args": {"path": "a.py", "old": old}, "result": "Error: no such text"}


@pytest.mark.parametrize(
    ("turns", "expected"),
    [
        ([refused(), "read_file", refused(), "search", refused()], "fail"),
        ([refused(), "read_file", refused("b"), "search", refused()], "pass"),
        ([refused(), refused(), {"tool": "edit_file", "args": {"path": "a.py"}}, refused()], "pass"),
        ([refused(), refused(), {"tool": "bash", "args": {"command": "echo > a.py"}}, refused()], "pass"),
    ],
)
def test_an_edit_that_is_refused_three_times_with_no_edit_between(turns, expected):
    assert NoLoops(no_loops=True).check(run_of(turns)).outcome == expected
