"""How telemetry arrives never changes a verdict, and how much of it arrives never reverses one."""

import json
import random

import pytest

from otel_evals.cases import parse_cases
from otel_evals.evaluate import check_run

from support.traces import request, runs_of, spans

(CASE,) = parse_cases("""
case: every-rule
trajectory:
  - calls: [search, {tool: edit_file, args: {n: 1}}]
  - calls: {tool: run_tests, status: ok, result: ok}
  - never_calls: {tool: edit_file, args: {n: 2}}
  - never_calls: {tool: search, agent: helper}
  - only_calls: [search, edit_file, run_tests]
  - count: {call: search, min: 1, max: 2}
  - order: [search, {any_order: [edit_file, run_tests]}]
  - exactly: [edit_file, {tool: run_tests, optional: true}]
    among: {tool: [edit_file, run_tests]}
  - before: [search, edit_file]
    same: n
  - followed_by: [edit_file, run_tests]
  - never_followed_by: [run_tests, edit_file]
  - in_parallel: [search, edit_file]
  - max_steps: 4
  - max_errors: 0
  - max_model_calls: 4
  - max_tokens: 500
  - max_seconds: 0.2
  - no_loops: {max_repeats: 1}
  - tests_before_concluding: true
  - spans: {name: "chat *", min: 3, max: 5}
""")


def random_call(rng, nested):
    if not nested and rng.random() < 0.1:
        return {"tool": "ask", "agent": "helper", "inner": random_turns(rng, nested=True)}
    tool = rng.choice(["search", "edit_file", "run_tests"])
    odd = {flag: True for flag in ("error", "doubled", "slow") if rng.random() < 0.1}
    return {"tool": tool, "args": {"n": rng.randint(1, 2)}, **odd}


def random_turns(rng, nested=False):
    return [
        [random_call(rng, nested) for _ in range(rng.choice([1, 1, 2, 3]))] for _ in range(rng.randint(1, 4))
    ]


def checks_of(*batches):
    return [check_run(CASE, run).checks for run in runs_of(*map(request, batches))]


@pytest.mark.parametrize("content", [True, False])
def test_order_resending_and_batch_boundaries_change_nothing(content):
    rng = random.Random(1)
    for _ in range(100):
        turns = random_turns(rng)
        sent = spans(turns, content=content, root=rng.random() < 0.8)
        jumbled = [*sent, *rng.choices(sent, k=rng.randint(0, len(sent)))]
        rng.shuffle(jumbled)
        size = rng.randint(1, len(jumbled))
        batches = [jumbled[start : start + size] for start in range(0, len(jumbled), size)]
        assert checks_of(*batches) == checks_of(sent), json.dumps(turns)


@pytest.mark.parametrize("content", [True, False])
def test_cutting_a_run_off_never_reverses_a_verdict(content):
    rng = random.Random(2)
    decided = set()
    for _ in range(60):
        turns = random_turns(rng)
        sent = spans(turns, content=content)
        (whole,) = checks_of(sent)
        for kept in range(1, len(sent)):
            for cut in checks_of(sent[:kept]):
                for early, late in zip(cut, whole, strict=True):
                    decided.add(early.outcome)
                    assert early.outcome in (late.outcome, "inconclusive"), (early, kept, json.dumps(turns))
    assert decided == {"pass", "fail", "inconclusive"}


def test_switching_content_off_never_reverses_a_verdict():
    rng = random.Random(3)
    for _ in range(150):
        turns = random_turns(rng)
        (rich,), (bare,) = checks_of(spans(turns)), checks_of(spans(turns, content=False))
        for blind, sighted in zip(bare, rich, strict=True):
            assert blind.outcome in (sighted.outcome, "inconclusive"), (blind, json.dumps(turns))
