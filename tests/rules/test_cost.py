import subprocess
import sys

import pytest

from otel_evals.cases import parse_cases
from otel_evals.evaluate import check_run
from otel_evals.model.run import ModelCall, Turn

from support.steps import checked, run_with

NOW = 1_750_000_000 * 10**9
PRICES = {"ours-*": {"input": 1, "output": 10, "cache_read": 0.1}, "ours-free": {"input": 0, "output": 0}}


def spent(limit, *calls, rule="max_cost"):
    usual = {"span_id": None, "start": NOW, "end": NOW, "input_tokens": 100_000, "output_tokens": 10_000}
    run = run_with(model_call_list=[ModelCall(**usual | call) for call in calls])
    (case,) = parse_cases({"prices": PRICES, "cases": [{"case": "c", "trajectory": {rule: limit}}]})
    return check_run(case, run).checks[0]


@pytest.mark.parametrize(
    ("call", "dollars"),
    [
        ({"model": "gpt-4o"}, 0.35),
        ({"model": "openai/gpt-4o", "provider": "litellm"}, 0.35),
        ({"model": "gpt-4o", "cached_tokens": 100_000}, 0.225),
        ({"model": "gpt-4o", "cost": 0.01}, 0.01),
        ({"model": "ours-1"}, 0.2),
        ({"model": "ours-1", "cached_tokens": 50_000}, 0.155),
        ({"model": "ours-free"}, 0),
    ],
)
def test_a_call_costs_what_was_recorded_or_else_its_price(call, dollars):
    assert (spent(dollars, call).outcome, spent(dollars, call).figure) == ("pass", dollars)
    assert spent(f"cost == {dollars}", call, rule="require").outcome == "pass"


def test_an_unknown_price_is_missing_evidence():
    assert "no price is known for scripted" in spent(1, {"model": "scripted"}).message
    assert spent(1, {"model": "gpt-4o", "output_tokens": None}).outcome == "inconclusive"
    assert spent(1).outcome == "inconclusive"
    check = spent(0.3, {"model": "scripted"}, {"model": "gpt-4o"})
    assert (check.outcome, check.message) == ("fail", "the run cost at least $0.35, over the limit of $0.3")


def test_the_users_time_between_turns_does_not_count():
    turns = [Turn(1, start=0, end=10**9), Turn(2, start=60 * 10**9, end=61 * 10**9)]
    assert (
        checked(
            {"max_seconds": 2}, run_with(conversation=turns, start=0, end=61 * 10**9, idle=59 * 10**9)
        ).figure
        == 2
    )


def test_a_plain_case_imports_none_of_the_policy_libraries():
    code = (
        "import sys, otel_evals.cli.check, otel_evals.cases as c;"
        "c.parse_cases('case: c\\ntrajectory: {calls: a}');"
        "print({'simpleeval', 'genai_prices', 'regex'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
