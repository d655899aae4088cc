"""`only_offered_tools` and `valid_arguments`, on traces that record the tools' definitions."""

import json
import random

import pytest
from jsonschema import Draft202012Validator

from otel_evals.rules.steps.recorded_schemas import plainly_fits

from support.steps import checked
from support.traces import run_of

OFFERED, VALID = "only_offered_tools: true", "valid_arguments: true"
SCHEMA = {
    "type": "object",
    "properties": {
        "order_id": {"type": "string"},
        "amount": {"type": "number", "minimum": 0},
        "note": {"type": ["string", "null"]},
    },
    "required": ["order_id", "amount", "note"],
    "additionalProperties": False,
}
REFUND = {"type": "function", "name": "refund", "parameters": SCHEMA}
GOOD = {"order_id": "A1", "amount": 5, "note": "late"}


def offering(definitions, *calls, **options):
    text = definitions if isinstance(definitions, str) else json.dumps(definitions)
    return run_of(list(calls), attributes={"gen_ai.tool.definitions": text}, **options)


def test_a_tool_that_was_not_offered_gets_the_nearest_name():
    run = offering([REFUND], {"tool": "refunds", "error": True})
    assert (
        checked(OFFERED, run).message
        == "refunds at step 1 was not offered to the model. Did you mean 'refund'?"
    )
    assert checked(VALID, run).outcome == "pass"


@pytest.mark.parametrize("tool", ["refund", "mcp__shop__refund", "Shop.refund", "shop-refund"])
def test_a_prefix_makes_no_other_tool(tool):
    assert checked(OFFERED, offering([REFUND], tool)).outcome == "pass"


@pytest.mark.parametrize(
    "definitions",
    [
        [],
        json.dumps([REFUND, {"name": "delete"}])[:-9],
        [REFUND, "[REDACTED]"],
        [REFUND, {"type": "mcp", "name": "mcp"}],
        [REFUND, {"type": "function", "name": "ToolSearch", "description": "Loads more tools."}],
    ],
)
def test_definitions_that_may_lack_the_tool_decide_nothing(definitions):
    run = offering(definitions, "delete")
    assert (checked(OFFERED, run).outcome, checked(VALID, run).outcome) == ("inconclusive", "inconclusive")


def test_a_sub_agent_is_not_held_to_its_callers_tools():
    run = offering([REFUND], {"tool": "tester", "agent": "tester", "inner": ["run_tests"]})
    assert [step.tool for step in run.steps] == ["tester", "run_tests"]
    assert checked(OFFERED, run).outcome == "inconclusive"
    assert checked(f"{OFFERED}, among: tester", run).outcome == "pass"


@pytest.mark.parametrize(
    ("arguments", "if_it_ran", "if_it_failed"),
    [
        (GOOD, "pass", "pass"),
        (GOOD | {"amount": -1}, "fail", "fail"),
        (GOOD | {"amount": "all"}, "fail", "fail"),
        ({"amount": 5, "note": ""}, "fail", "fail"),
        (GOOD | {"amount": "5"}, "pass", "fail"),
        (GOOD | {"tool_context": "<Context>"}, "pass", "fail"),
        ({"order_id": "A1", "amount": 5}, "pass", "fail"),
        (GOOD | {"amount": "[REDACTED]"}, "inconclusive", "inconclusive"),
    ],
)
def test_what_a_framework_may_have_changed_counts_only_in_a_failed_call(arguments, if_it_ran, if_it_failed):
    runs = (
        offering([REFUND], {"tool": "refund", "args": arguments, "error": error}) for error in (False, True)
    )
    assert [checked(VALID, run).outcome for run in runs] == [if_it_ran, if_it_failed]


def test_a_tool_without_a_schema_is_known_only_to_take_nothing():
    runs = (offering([{"name": "take"}], {"tool": "take", "args": args}) for args in ({}, {"n": 1}))
    assert [checked(VALID, run).outcome for run in runs] == ["pass", "inconclusive"]


def test_the_failure_names_the_argument_and_can_be_withheld():
    run = offering([REFUND], {"tool": "refund", "args": GOOD | {"amount": "plenty"}})
    assert checked(VALID, run).message.endswith("schema: amount: 'plenty' is not of type 'number'")
    assert "plenty" not in checked(VALID, run, content=False).message


@pytest.mark.parametrize(
    ("schema", "outcome"),
    [
        ({"type": "OBJECT", "properties": {"n": {"type": "INTEGER", "minimum": None}}}, "fail"),
        ({"$defs": {"N": {"type": "integer"}}, "properties": {"n": {"$ref": "#/$defs/N"}}}, "fail"),
        ({"properties": {"n": {"$ref": "file:///nowhere/n.json"}}}, "inconclusive"),
        ({"properties": {"n": {"$ref": "#/properties/n"}}}, "inconclusive"),
        ({"properties": {"n": {"type": "int"}}}, "inconclusive"),
        ({"properties": 7}, "inconclusive"),
    ],
)
def test_schemas_as_producers_write_them(schema, outcome):
    run = offering([{"name": "take", "parameters": schema}], {"tool": "take", "args": {"n": "many"}})
    assert checked(VALID, run).outcome == outcome


def test_the_shortcut_never_accepts_what_jsonschema_refuses():
    rng = random.Random(0)

    def value(depth):
        inner = [[value(depth - 1)], {rng.choice("ab"): value(depth - 1)}] if depth else []
        return rng.choice(["a", "b", 1, 1.5, True, None, [], {}, *inner, *inner])

    def schema(depth):
        keywords = {
            "type": rng.choice(["string", "integer", "number", "boolean", "array", "object", "null"]),
            "enum": ["a", 1],
            "required": ["a"],
            "additionalProperties": False,
            "minimum": 2,
        }
        if depth:
            keywords |= {"items": schema(depth - 1), "properties": {"a": schema(depth - 1)}}
        return {key: one for key, one in keywords.items() if rng.random() < 0.3}

    accepted = [pair for pair in ((schema(2), value(2)) for _ in range(3000)) if plainly_fits(*pair[::-1])]
    assert len(accepted) > 500
    assert all(Draft202012Validator(one).is_valid(instance) for one, instance in accepted)
