import random
from itertools import combinations

import pytest

from otel_evals.audit.audit import MOST_RUNS, Auditor
from otel_evals.audit.mutations import general_damage
from otel_evals.cases import parse_cases
from otel_evals.model.order import before
from otel_evals.rules.damage.editor import RunEditor
from otel_evals.rules.damage.toolbox import Toolbox

from support.traces import run_of

GOOD = ["lookup", "verify", {"tool": "refund", "args": {"amount": 5}}]
CODING = [
    {"tool": "edit_file", "args": {"path": "lib/a.py"}},
    {"tool": "bash", "args": {"command": "pytest"}, "result": "3 passed in 0.1s"},
]


def audit(rules, *runs, **keys):
    auditor = Auditor(parse_cases({"case": "a", "trajectory": rules, **keys}))
    by_id = {run.id: run for run in runs}
    (case,) = auditor.audit(list(map(auditor.sight, runs)), lambda ids: map(by_id.get, ids)).cases
    return case


def caught(case):
    return {trial.damage for trial in case.trials if trial.caught}


@pytest.mark.parametrize(
    ("turns", "rule", "catches", "misses"),
    [
        (GOOD, {"before": ["verify", "refund"]}, "swap verify and refund", "swap lookup and verify"),
        (GOOD, {"calls": ["verify"]}, "drop verify", "fail verify"),
        (GOOD, {"calls": [{"tool": "verify", "status": "ok"}]}, "fail verify", "drop lookup"),
        (GOOD, {"calls": [{"args": {"amount": 5}}]}, "change the arguments of refund", "fail refund"),
        (GOOD, {"no_loops": True}, "repeat verify", "add an unknown tool"),
        (GOOD, {"only_calls": ["lookup", "verify", "refund"]}, "add an unknown tool", "repeat verify"),
        (GOOD, {"max_steps": 6}, "do everything three times", "repeat verify"),
        (GOOD, {"max_tokens": 900}, "do everything three times", "drop verify"),
        (GOOD, {"not_empty": True}, "empty the answer", "give another answer"),
        (GOOD, {"not_contains": "secret"}, "put forbidden text in the answer", "empty the answer"),
        (
            GOOD,
            {"never_calls": [{"tool": "refund", "args": {"amount": {"$min": 99}}}]},
            "end with refund",
            "drop refund",
        ),
        (GOOD, {"never_followed_by": ["refund", "verify"]}, "end with refund and then verify", "drop refund"),
        (GOOD, {"count": {"call": "refund", "max": 5}}, "end with refund 6 times", "repeat refund"),
        (GOOD, {"before": ["verify", "refund"]}, "start with refund", "drop refund"),
        (GOOD, {"followed_by": ["verify", "refund"]}, "end with verify", "drop verify"),
        (CODING, {"tests_before_concluding": True}, "edit after the tests", "add an unknown tool"),
        (CODING, {"never_calls": [{"command": "git push*"}]}, "end with bash", "drop bash"),
        (CODING, {"leaves_unchanged": "tests/**"}, "change a protected file", "drop bash"),
    ],
)
def test_each_rule_catches_its_own_damage_and_not_all(turns, rule, catches, misses):
    case = audit([rule], run_of(turns))
    assert catches in caught(case)
    assert misses in {trial.damage for trial in case.trials if trial.missed}
    assert (case.verdict, case.never_fired, case.unknown_tools) == ("pass", [], [])


def test_a_mistyped_name_fails_a_case_whose_other_rules_are_live():
    case = audit([{"max_steps": 100}, {"never_calls": ["refnud"]}], run_of(GOOD))
    assert (case.verdict, caught(case)) == ("fail", {"take 101 steps"})
    assert [info.rule for info in case.never_fired] == ["never_calls"]
    assert [(one.name, one.nearest) for one in case.unknown_tools] == [("refnud", "refund")]


def test_a_tool_that_was_only_offered_is_known_and_used_as_bait():
    offered = {"gen_ai.tool.definitions": '[{"type": "function", "name": "delete_account"}]'}
    case = audit([{"never_calls": ["delete_*"]}], run_of(GOOD, attributes=offered))
    assert (case.verdict, case.unknown_tools) == ("pass", [])


def test_a_warning_catches_nothing():
    case = audit([{"calls": ["verify"], "severity": "warn"}], run_of(GOOD))
    assert (case.verdict, case.never_fired) == ("fail", [])


def test_a_case_with_no_passing_run_is_inconclusive():
    assert audit([{"calls": ["verify"]}], run_of(["refund"])).verdict == "inconclusive"
    assert audit([{"calls": ["verify"]}]).verdict == "inconclusive"


def test_the_judge_is_left_out_even_where_it_blocks():
    judge = {"judge_model": {"model": "m", "base_url": "http://127.0.0.1:9/v1"}}
    case = audit([{"rubric": "It is polite."}, {"calls": ["verify"]}], run_of(GOOD), **judge)
    assert (case.verdict, [info.rule for info in case.not_tried]) == ("pass", ["rubric"])
    assert audit([{"rubric": "It is polite."}], run_of(GOOD), **judge).verdict == "inconclusive"


def test_work_is_bounded_by_picking_runs_and_places():
    runs = [run_of([f"tool{n}" for n in range(length)]) for length in range(1, 41)]
    case = audit([{"no_loops": True}], *runs)
    assert (case.runs, case.damaged_runs) == (40, MOST_RUNS)
    assert len(case.trials) < 70


def random_turns(chance, depth=0):
    def call():
        if depth < 2 and chance.random() < 0.25:
            return {"tool": "delegate", "agent": f"helper{depth}", "inner": random_turns(chance, depth + 1)}
        return {"tool": chance.choice("abc"), "slow": chance.random() < 0.3}

    return [[call() for _ in range(chance.choice([1, 1, 2, 3]))] for _ in range(chance.randint(1, 3))]


def order_of(steps):
    return {
        (a.span_id, b.span_id): before(a, b) for a, b in combinations(steps, 2) if a.span_id and b.span_id
    }


def test_a_damaged_run_is_well_formed_and_keeps_the_order_of_what_was_left_alone():
    chance = random.Random(3)
    for _ in range(25):
        run = run_of(random_turns(chance))
        original, order = repr(run.steps), order_of(run.steps)
        for damage in general_damage(RunEditor(run, Toolbox())):
            steps = damage.run.steps
            assert [step.number for step in steps] == list(range(1, len(steps) + 1))
            assert [step.opened for step in steps] == sorted(step.opened for step in steps)
            assert [step.start for step in steps] == sorted(step.start for step in steps)
            for step in steps:
                assert step.opened <= step.closed
                assert step.start <= step.end <= damage.run.concluded
                assert step.parent is None or step.parent in steps[: step.number - 1]
            assert order_of(steps).items() <= order.items()
        assert (repr(run.steps), order_of(run.steps)) == (original, order)
