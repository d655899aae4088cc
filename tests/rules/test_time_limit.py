import json
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from otel_evals.cases import parse_cases
from otel_evals.evaluate import Evaluator
from otel_evals.rules import time_limit

from support.steps import checked, run_with, step

pytestmark = pytest.mark.skipif(not hasattr(signal, "SIGVTALRM"), reason="there is no limit on Windows")

EXPLOSIVE = "^(a+)+$"
FUSE = "a" * 80 + "!"


@pytest.fixture(autouse=True)
def _short_limit(monkeypatch):
    monkeypatch.setattr(time_limit, "MAX_SECONDS", 0.05)


@pytest.mark.parametrize(
    ("rule", "answer"),
    [
        ({"matches": EXPLOSIVE}, FUSE),
        ({"not_matches": EXPLOSIVE}, FUSE),
        ({"occurrences": {"pattern": EXPLOSIVE, "max": 0}}, FUSE),
        ({"references_exist": {"pattern": EXPLOSIVE}}, FUSE),
        ({"json_schema": {"pattern": EXPLOSIVE}}, json.dumps(FUSE)),
        pytest.param(
            {"json_schema": {"uniqueItems": True}}, json.dumps([{"n": n} for n in range(20_000)]), id="list"
        ),
        ({"never_calls": {"result": {"$regex": EXPLOSIVE}}}, ""),
        ({"max_steps": 0, "among": {"result": {"$regex": EXPLOSIVE}}}, ""),
    ],
)
def test_a_search_that_would_not_end_is_inconclusive(rule, answer):
    check = checked(rule, run_with(step("t", result=FUSE), output=answer))
    assert check.outcome == "inconclusive"
    assert "took over 0.05 s" in check.message
    assert signal.getitimer(signal.ITIMER_VIRTUAL) == (0, 0)


def test_a_match_that_would_not_end_may_bind_the_run():
    cases = parse_cases(
        {"case": "c", "match": {"input": {"$regex": EXPLOSIVE}}, "contract": {"max_steps": 0}}
    )
    (result,) = Evaluator(cases).judge(run_with("a", input=FUSE)).results
    assert result.result.verdict == "inconclusive"


def test_rules_still_work_outside_the_main_thread():
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(checked, {"matches": "a"}, run_with(output="a")).result().outcome == "pass"
