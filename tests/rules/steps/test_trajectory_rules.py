"""What the trajectory rules say, on traces as the product rebuilds them."""

import pytest

from otel_evals.model.run import ModelCall

from support.steps import checked, run_with, step
from support.traces import run_of

BILLING = {"tool": "ask", "agent": "billing", "inner": ["sql", "api"]}


def call(tool, **args):
    return {"tool": tool, "args": args}


@pytest.mark.parametrize(
    ("turns", "rule"),
    [
        (["search", "edit"], "calls: [edit, search]"),
        ([call("s", q=1, k=2), call("s", q=1)], "calls: [{args: {q: 1}}, {args: {q: 1, k: 2}}]"),
        ([{"tool": "s", "error": True}], "calls: s"),
        (["a", {"tool": "b", "requested": True}], "never_calls: drop"),
        (["a", "a"], "only_calls: [a, b]"),
        (["a"], "count: {call: b, max: 0}"),
        (["s", "c", "x", "b", "z"], "order: [s, {any_order: [b, c]}, z]"),
        ([BILLING, "reply"], "order: [ask, {any_order: [api, sql]}, reply]"),
        ([["a", "b"], "c"], "exactly: [b, a, {tool: x, optional: true}, c]"),
        (["a", {"tool": "b", "requested": True}], "exactly: [a, {tool: b, optional: true}]"),
        ([], "exactly: []"),
        (["a", BILLING], "exactly: [sql, api], among: {agent: billing}"),
        ([["a", "b"]], "in_parallel: [b, a]"),
        ([call("verify", id=2), call("refund", id=2.0)], "before: [verify, refund], same: id"),
        ([BILLING], "followed_by: [ask, sql]"),
        ([call("read", id=1), call("send", id=2)], "never_followed_by: [read, send], same: id"),
        (["a"], "max_tokens: 240"),
        (["a"], "max_seconds: 1"),
        (["a"], "max_model_calls: 2"),
        (["a"], "spans: {name: 'chat *', attributes: {service.name: example}, min: 2, max: 2}"),
    ],
)
def test_a_good_run_passes(turns, rule):
    assert checked(rule, run_of(turns)).outcome == "pass"


@pytest.mark.parametrize(
    ("turns", "rule", "message", "steps"),
    [
        (
            ["a", "a", "b"],
            "calls: [c, d]",
            "c was never called; the calls were a (2 times), b. Also missing: d",
            (),
        ),
        (["s"], "calls: [s, s]", "expected 2 calls to s, found 1", (1,)),
        (["s"], "calls: [s, '*']", "* has no call of its own", (1,)),
        (
            [call("pay", n=5, note="x")],
            "calls: {tool: pay, args: {n: 6}}",
            'had the arguments {"n": 5}',
            (1,),
        ),
        ([{"tool": "s", "error": True}], "calls: {tool: s, status: ok}", "s at step 1 failed", (1,)),
        (["s"], "calls: {tool: s, result: found}", "s at step 1 returned ok", (1,)),
        ([BILLING], "calls: {tool: sql, agent: main}", "sql at step 2 was called by billing", (2,)),
        (["a", "drop_table"], "never_calls: 'drop_*'", "drop_table at step 2 is forbidden by drop_*", (2,)),
        (["a", "b"], "only_calls: [a]", "b at step 2 is not allowed; the allowed calls are a", (2,)),
        (["a", "a", "a"], "count: {call: a, min: 1, max: 2}", "expected 1 to 2 calls to a, found 3", (3,)),
        (["a"], "count: {call: b}", "expected at least 1 call, but b was never called", ()),
        (["b", "a"], "order: [a, b]", "expected b after a at step 2, but b at step 1 came before it", (2, 1)),
        ([["a", "b"]], "order: [a, b]", "b at step 2 overlapped it", (1, 2)),
        (["a", "c"], "exactly: [a, b]", "expected b after a at step 1, but found c at step 2", (2,)),
        (["a", "b"], "exactly: [a]", "expected no call after a at step 1, but found b at step 2", (2,)),
        (["a"], "exactly: [a, b]", "expected b after a at step 1, but no call followed", (1,)),
        ([], "exactly: [a]", "expected a first, but there were no calls", ()),
        ([call("a", n=1)], "exactly: {tool: a, args: {n: 2}}", 'had the arguments {"n": 1}', (1,)),
        (["a", "b"], "in_parallel: [a, b]", "neither came from one model reply nor overlapped", (1, 2)),
        ([BILLING], "in_parallel: [ask, sql]", "neither came from one model reply", (1, 2)),
        (["refund", "verify"], "before: [verify, refund]", "verify at step 2 came later", (1, 2)),
        ([call("v", id=1), call("r", id=2)], "before: [v, r], same: id", 'v at step 1 had {"id": 1}', (2, 1)),
        (["v", "r"], "before: [v, r], same: id", "it has no argument named id", (2,)),
        (
            ["lock", "free", "lock"],
            "followed_by: [lock, free]",
            "lock at step 3 has no free after it",
            (3, 2),
        ),
        (
            ["read", "send"],
            "never_followed_by: [read, send]",
            "send at step 2 came after read at step 1",
            (1, 2),
        ),
        (["a", "b", "c"], "max_steps: 1", "3 steps, over the limit of 1; the calls were a, b, c", (2,)),
        (["a", {"tool": "b", "error": True}], "max_errors: 0", "1 failed call, over the limit of 0", (2,)),
        (["a"], "max_model_calls: 1", "2 model calls, over the limit of 1", ()),
        (["a"], "max_tokens: 239", "240 tokens (200 in, 40 out), over the limit of 239", ()),
        (["a"], "max_seconds: 0.01", "the slowest call was a at step 1", (1,)),
        (
            ["a"],
            "spans: {name: guard}",
            "expected at least 1 span named guard, found 0; the spans are named",
            (),
        ),
        (["a"], "spans: {attributes: {service.name: shop}}", "service.name was example", ()),
    ],
)
def test_a_failure_says_what_happened_and_where(turns, rule, message, steps):
    check = checked(rule, run_of(turns))
    assert (check.outcome, check.steps) == ("fail", steps)
    assert message in check.message


@pytest.mark.parametrize(
    "rule",
    [
        "calls: {tool: a, args: {n: 1}}",
        "never_calls: {args: {n: 1}}",
        "only_calls: {args: {n: 1}}",
        "count: {call: {args: {n: 1}}, max: 1}",
        "order: [a, {args: {n: 1}}]",
        "exactly: [a, {args: {n: 1}}]",
        "before: [a, b], same: n",
        "never_followed_by: [a, b], same: n",
        "max_steps: 1, among: {args: {n: 1}}",
    ],
)
def test_unrecorded_arguments_are_named_with_the_setting_that_records_them(rule):
    run = run_of(["a", "b"], content=False)
    check = checked(rule, run)
    assert check.outcome == "inconclusive"
    assert "were not recorded" in check.message
    assert run.settings["arguments"] in check.message


@pytest.mark.parametrize(
    ("rule", "outcome"),
    [
        ("calls: a", "pass"),
        ("order: [a, b]", "pass"),
        ("never_calls: a", "fail"),
        ("exactly: [b, a]", "fail"),
        ("max_steps: 1", "fail"),
        ("max_tokens: 100", "fail"),
        ("calls: c", "inconclusive"),
        ("exactly: [a, x, b]", "inconclusive"),
        ("before: [x, a]", "inconclusive"),
        ("max_steps: 2", "inconclusive"),
        ("max_seconds: 99", "inconclusive"),
        ("spans: {name: guard}", "inconclusive"),
    ],
)
def test_a_cut_off_run_decides_only_what_no_lost_step_could_change(rule, outcome):
    check = checked(rule, run_of(["a", "b"], root=False))
    assert check.outcome == outcome
    assert ("the run is incomplete" in check.message) == (outcome == "inconclusive")


@pytest.mark.parametrize(
    "rule",
    [
        "order: [a, b]",
        "exactly: [b, a]",
        "before: [a, b]",
        "never_followed_by: [a, b]",
        "in_parallel: [a, b]",
    ],
)
def test_tied_clocks_are_named(rule):
    check = checked(rule, run_with(step("a", (1, 2)), step("b", (2, 3))))
    assert check.outcome == "inconclusive"
    assert "the clock is too coarse to order a at step 1 and b at step 2" in check.message


def test_steps_one_after_another_may_share_a_turn_that_was_not_recorded():
    assert checked("in_parallel: [a, b]", run_with("a", "b")).outcome == "inconclusive"
    assert (
        checked("in_parallel: [a, b]", run_with("a", "b", model_call_list=[ModelCall(None, 16, 18)])).outcome
        == "fail"
    )


@pytest.mark.parametrize(
    ("rule", "fields", "outcome"),
    [
        ("max_tokens: 10", {}, "inconclusive"),
        ("max_tokens: 10", {"input_tokens": 5}, "inconclusive"),
        ("max_tokens: 10", {"input_tokens": 5, "output_tokens": 1, "partial_tokens": True}, "inconclusive"),
        ("max_tokens: 10", {"input_tokens": 11, "partial_tokens": True}, "fail"),
        (
            "max_model_calls: 1",
            {"model_call_list": [ModelCall(None, 1, 2)], "partial_model_calls": True},
            "inconclusive",
        ),
        (
            "max_model_calls: 0",
            {"model_call_list": [ModelCall(None, 1, 2)], "partial_model_calls": True},
            "fail",
        ),
        ("max_model_calls: 10", {}, "inconclusive"),
        ("max_seconds: 10", {}, "inconclusive"),
        ("spans: {name: guard, max: 0}", {}, "inconclusive"),
    ],
)
def test_a_figure_that_was_not_recorded_is_not_zero(rule, fields, outcome):
    assert checked(rule, run_with("a", **fields)).outcome == outcome


def test_a_dropped_attribute_may_be_the_one_asked_for():
    run = run_of(["a"])
    run.spans[0].dropped_attributes = 1
    assert checked("spans: {attributes: {blocked: true}, max: 0}", run).outcome == "inconclusive"


def test_the_recorded_arguments_of_a_partial_call_can_rule_out_a_pair():
    run = run_with(
        step("v", arguments={"shop": 1}, partial_arguments=True), step("r", arguments={"shop": 2, "id": 1})
    )
    assert checked("before: [v, r], same: [shop, id]", run).outcome == "fail"


@pytest.mark.parametrize("grouped", [False, True])
def test_two_hundred_parallel_calls_are_decided(grouped):
    run = run_with(
        *(step("get", (n, 900 + n), arguments={"n": n}) for n in range(200)), step("y", (2000, 2001))
    )
    gets = [{"tool": "get", "args": {"n": n}} for n in reversed(range(200))]
    gets = [{"any_order": gets}] if grouped else gets
    assert checked({"exactly": [*gets, "y"]}, run).outcome == "pass"
    assert checked({"exactly": [*gets, "z"]}, run).outcome == "fail"


def test_a_search_that_has_to_give_up_is_inconclusive(monkeypatch):
    monkeypatch.setattr("otel_evals.rules.search.precedence.MAX_STATES", 500)
    run = run_with(*(step(f"t{n}", (n, 99)) for n in range(16)), step("y", (100, 101)))
    named = [{"tool": f"t{n}", "optional": True} for n in range(16)]
    check = checked({"exactly": [*["t*"] * 8, *named, "z"]}, run)
    assert check.outcome == "inconclusive"
    assert "too many ways" in check.message


@pytest.mark.parametrize(
    "rule",
    ["order: [a, b, a]", "before: [a, b], same: n", "followed_by: [a, b]", "never_followed_by: [b, z]"],
)
def test_steps_nested_thousands_deep_need_no_recursion(rule):
    steps = []
    for n in range(5000):
        steps.append(
            step("ab"[n % 2], (n, 20_000 - n), arguments={"n": n // 2}, parent=steps[-1] if n else None)
        )
    assert checked(rule, run_with(*steps)).outcome == "pass"


@pytest.mark.parametrize(
    ("turns", "outcome"), [(["a", "b", "a"], "pass"), ([BILLING], "pass"), (["a", ["b", "b"]], "fail")]
)
def test_one_call_at_a_time(turns, outcome):
    assert checked('never_in_parallel: ["*", "*"]', run_of(turns)).outcome == outcome


@pytest.mark.parametrize(("bill", "paired"), [("B1", True), ("B2", False)])
def test_same_pairs_arguments_of_different_names(bill, paired):
    run = run_of([call("look", id="B1"), call("pay", bill_id=bill)])
    for rule, passes in (("before", paired), ("followed_by", paired), ("never_followed_by", not paired)):
        outcome = checked(f"{rule}: [look, pay], same: {{id: bill_id}}", run).outcome
        assert outcome == ("pass" if passes else "fail"), rule


@pytest.mark.parametrize(
    ("rule", "said", "outcome"),
    [
        ("never_calls: {tool: cancel, args: {id: A1}}", "Hi", "inconclusive"),
        ("never_calls: {tool: cancel, args: {id: A2}}", "Hi", "pass"),
        ("calls: {tool: cancel, args: A1}", "Hi", "pass"),
        ("before: [look, cancel], same: id", "Hi", "inconclusive"),
        ("args_grounded: id", "Hi", "inconclusive"),
        ("args_grounded: id", "Cancel A1", "pass"),
    ],
)
def test_a_value_recorded_without_its_name_may_be_the_named_argument(rule, said, outcome):
    run = run_with(step("look", arguments="A1"), step("cancel", arguments="A1"), input=said)
    assert checked(rule, run).outcome == outcome
