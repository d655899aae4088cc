"""`learn` on incidents about values, and on many unsorted runs."""

import random

import pytest

from otel_evals.cases import parse_cases
from otel_evals.evaluate import check_run
from otel_evals.learn.draft import learn

from support.chats import chat_run, chat_runs
from support.incidents import INCIDENTS, refund_above_the_total
from support.traces import run_of

EDIT = {"tool": "edit_file", "args": {"path": "lib/a.py"}}
TESTS = {"tool": "run_tests", "result": "3 passed"}
KEY = "sk-proj-Zq81hTx0aLm3Nv7Rw2Ys5Kd9"


def verdicts(draft, runs):
    (case,) = parse_cases(draft.text)
    return {check_run(case, run).verdict for run in runs}


@pytest.mark.parametrize("incident", INCIDENTS)
def test_the_rule_of_an_incident_sorts_runs_that_it_never_saw(incident):
    chance = random.Random(0)
    runs = chat_runs([incident(chance, bad) for bad in [False] * 20 + [True] * 8])
    draft = learn(runs[:10], runs[20:22])
    assert (draft.faults, draft.text.count("# catches")) == ([], 1)
    assert (verdicts(draft, runs[:20]), verdicts(draft, runs[20:])) == ({"pass"}, {"fail"})


def test_what_nearly_all_runs_keep_is_proposed_with_its_exceptions():
    loops, skips = run_of(["search"] * 30 + [EDIT, TESTS]), run_of([EDIT])
    draft = learn([loops, *(run_of(["search", EDIT, TESTS]) for _ in range(22)), skips], [])
    assert f"- no_loops: true\n  # except for 1 of 24 runs:\n  #   {loops.id}\n" in draft.text
    assert f"- tests_before_concluding: true\n  # except for 1 of 24 runs:\n  #   {skips.id}\n" in draft.text
    assert "max_steps: 7" in draft.text
    assert (draft.passed, draft.faults, len(draft.warnings)) == (22, [], 2)


def test_a_habit_that_many_runs_break_is_left_out_openly():
    draft = learn([run_of([EDIT, TESTS]), run_of([EDIT])], [])
    assert "# left out, as it passes 1 of 2 good runs: tests_before_concluding: true" in draft.text


def test_many_unsorted_runs_give_the_policies_on_values():
    chance = random.Random(0)
    runs = chat_runs([refund_above_the_total(chance, bad) for bad in [True] + [False] * 59])
    draft = learn(runs, [])
    assert "require: args.amount <= order.result.total\n  # except for 1 of 60 runs:" in draft.text
    assert "args_grounded: [order_id]" in draft.text
    assert (draft.passed, draft.faults) == (59, [])


@pytest.mark.parametrize(
    "key", ["a b", "x) or (1", 'it\'s "#1": no', "__class__", "class", "é\n", "{{a}}", "get"]
)
def test_a_key_from_a_trace_stays_a_key(key):
    def script(amount, total):
        return ["Go", ("get_{a,b}*", {}, {key: total}), ("pay", {key: amount}, "ok"), "Done"]

    runs = chat_runs([script(5, 5), script(70, 90), script(8, 7), script(300, 400), script(51, 50)])
    draft = learn(runs[:2], runs[2:3])
    assert (verdicts(draft, runs[3:4]), verdicts(draft, runs[4:])) == ({"pass"}, {"fail"})


@pytest.mark.parametrize("asked", [f"Use {KEY} to deploy", f"{KEY} is it", "Log in, password: hunter2x9"])
def test_no_secret_reaches_the_draft(asked):
    def run(key, password):
        arguments = {"credential": key, "password": password}
        return chat_run(asked, ("check", {}, {"token": password}), ("deploy", arguments, "ok"), "Done")

    draft = learn([run(KEY, "opensesame")], [run(KEY[:-1], "letmein")])
    assert not any(part in repr(draft).lower() for part in ("zq81", "hunter2", "opensesame", "letmein"))
    assert parse_cases(draft.text)
