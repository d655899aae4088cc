import json
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from otel_evals.cases import parse_cases
from otel_evals.evaluate import Evaluator
from otel_evals.rules import time_limit

from support.steps import checked, run_with, step

EXPLOSIVE = "^(a|aa)+$"
FUSE = "a" * 80 + "!"


@pytest.fixture(autouse=True)
def _short_limit(monkeypatch):
    monkeypatch.setattr(time_limit, "MAX_SECONDS", 0.05)
    monkeypatch.setattr(time_limit, "_stops", Counter())


@pytest.mark.parametrize(
    ("rule", "answer"),
    [
        ({"matches": EXPLOSIVE}, FUSE),
        ({"not_matches": EXPLOSIVE}, FUSE),
        ({"occurrences": {"pattern": EXPLOSIVE, "max": 0}}, FUSE),
        ({"references_exist": {"pattern": EXPLOSIVE}}, FUSE),
        ({"json_schema": {"pattern": EXPLOSIVE}}, json.dumps(FUSE)),
        *(
            ({"json_schema": {**first, "patternProperties": {EXPLOSIVE: {}}}}, json.dumps({FUSE: 1}))
            for first in ({}, {"additionalProperties": False}, {"unevaluatedProperties": False})
        ),
        ({"json_schema": {"allOf": [{"items": {"$ref": "#"}}] * 2}}, "[" * 40 + "]" * 40),
        ({"never_calls": {"result": {"$regex": EXPLOSIVE}}}, ""),
        ({"max_steps": 0, "among": {"result": {"$regex": EXPLOSIVE}}}, ""),
    ],
)
def test_a_search_that_would_not_end_is_inconclusive(rule, answer):
    with ThreadPoolExecutor(1) as pool:
        check = pool.submit(checked, rule, run_with(step("t", result=FUSE), output=answer)).result()
    assert check.outcome == "inconclusive"
    assert "took too long" in check.message


def test_a_match_that_would_not_end_may_bind_the_run():
    cases = parse_cases(
        {"case": "c", "match": {"input": {"$regex": EXPLOSIVE}}, "contract": {"max_steps": 0}}
    )
    (result,) = Evaluator(cases).judge(run_with("a", input=FUSE)).results
    assert result.result.verdict == "inconclusive"


def test_a_stopped_expression_gets_less_time_but_still_judges_other_runs():
    for _ in range(4):
        assert checked({"matches": EXPLOSIVE}, run_with(output=FUSE)).outcome == "inconclusive"
    assert time_limit._allowance(EXPLOSIVE) == 0.01
    assert time_limit._allowance("another") == 0.05
    assert checked({"matches": EXPLOSIVE}, run_with(output="aaa")).outcome == "pass"


def test_unique_items_are_not_compared_pair_by_pair():
    items = [{"n": n} for n in range(20_000)]
    rule = {"json_schema": {"uniqueItems": True}}
    assert checked(rule, run_with(output=json.dumps(items))).outcome == "pass"
    assert checked(rule, run_with(output=json.dumps([*items, {"n": 1.0}]))).outcome == "fail"


def test_braces_that_are_text_to_python_stay_text():
    assert checked({"matches": "/users/{i}"}, run_with(output="/users/{i}")).outcome == "pass"
    assert checked({"matches": "/users/{i}"}, run_with(output="/users/7")).outcome == "fail"
