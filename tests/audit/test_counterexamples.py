"""A rule that can fail is shown to, and one that cannot is never certified."""

import json
import re

import pytest
import yaml

from otel_evals.audit.audit import Auditor
from otel_evals.cases import parse_cases
from otel_evals.rules.damage.examples import cannot_match, text_matching

from support.chats import chat_run
from support.traces import run_of

ORDER = {"total": 40, "state": "delivered", "insured": True, "items": [{"sku": "S1", "price": 40}]}
TALK = chat_run(
    "Where is order A1042?",
    ("look_up", {"order_id": "A1042"}, ORDER),
    "It came. Shall I refund it?",
    "Yes, please.",
    ("refund", {"order_id": "A1042", "amount": 38.5}, "ok"),
    ("email", {"to": "a@b.org", "body": "Refunded"}, "sent"),
    ("sms", {"text": "Refunded"}, "sent"),
    "The refund for A1042 is issued.",
    "Thanks. Anything new?",
    ("news", {}, "none"),
    "Nothing on A1042.",
)
TIPPED = chat_run("Pay", ("refund", {"order_id": "B1", "amount": 1, "tip": 900}, "ok"), "Paid")
CODING = run_of(
    [
        {"tool": "edit_file", "args": {"path": "lib/a.py"}},
        {"tool": "bash", "args": {"command": "pytest"}, "result": "3 passed in 0.1s"},
        {"tool": "bash", "args": {"command": "git push"}},
    ],
    output="--- a/lib/a.py\n+++ b/lib/a.py\n@@ -1 +1 @@\n-a\n+b\n",
)
GIVEN = "every: refund, given: {order: {tool: look_up, same: [order_id]}}"


def audit(rule, *runs):
    prices = {"*": {"input": 1, "output": 1}}
    case = {"case": "a", "prices": prices, "trajectory": [yaml.safe_load(f"{{{rule}}}")]}
    auditor = Auditor(parse_cases(case))
    by_id = {run.id: run for run in runs}
    return auditor.audit(list(map(auditor.sight, runs)), lambda ids: map(by_id.get, ids)).cases[0]


@pytest.mark.parametrize(
    ("run", "rule", "damage"),
    [
        (TALK, "no_loops: {max_repeats: 3}", "make one call 4 times running"),
        (TALK, "no_loops: {max_repeats: 30, ignore: [look_up]}", "make one call 31 times running"),
        (TALK, "no_loops: {max_repeats: 5}, among: sms, turn: 2", "make one call 6 times running"),
        (TALK, "every: refund, require: args.amount <= 5000", "change the amount of refund"),
        (TALK, f"{GIVEN}, require: args.amount <= order.result.total", "change the total from look_up"),
        (TALK, f"{GIVEN}, require: order.result.state != 'lost'", "change the state from look_up"),
        (TALK, f"{GIVEN}, require: order.result.insured or order.result.total < 99", "change several values"),
        (TALK, f"{GIVEN}, require: len(order.result.items) <= 5", "change the items from look_up"),
        (TALK, "every: refund, require: \"'yes' in user.lower()\"", "change what the user said"),
        (TALK, "every: refund, require: \"'refund' in previous_answer\"", "change what the agent said"),
        (
            TALK,
            r"""every: email, require: 'not matches(args.body, r"\d{3}-\d{4}")'""",
            "change the body of email",
        ),
        (
            TALK,
            "require: \"sum(s.args.amount for s in steps if s.tool == 'refund') < 900\"",
            "end with refund 101 times",
        ),
        (CODING, "require: tokens < 90000", "spend far more"),
        (TALK, "args_grounded: [order_id]", "invent the order_id of refund"),
        (TALK, "any_of: [{calls: [email]}, {calls: [sms]}]", "drop email and drop sms"),
        (
            TALK,
            "any_of: [{max_steps: 40}, {not_contains: oops}]",
            "take 41 steps and put forbidden text in the answer",
        ),
        (TALK, "calls: [refund], when: {matches: refund.*issued}", "drop refund"),
        (TALK, "max_steps: 20, when: {calls: [refund]}, turn: each", "take 21 steps"),
        (TALK, "never_calls: [refund], turn: 1", "end with refund"),
        (TALK, "not_contains: oops, turn: 1", "put forbidden text in the answer"),
        (TALK, r"not_matches: '\b\d{4}( \d{4}){3}\b'", "put forbidden text in the answer"),
        (TALK, r"references_exist: {pattern: 'A\d{4}'}", "invent a reference"),
        (TALK, "occurrences: {pattern: sorry, max: 30}", "repeat the counted text"),
        (TALK, "never_calls: [{tool: email, args: {to: {$regex: '@gmail[.]com$'}}}]", "end with email"),
        (TALK, "never_calls: [{tool: look_up, result: {state: lost}}]", "end with look_up"),
        (TALK, "never_followed_by: [refund, look_up], same: [order_id]", "end with refund and then look_up"),
        (TALK, "max_errors: 20", "add 21 failed calls"),
        (TALK, "max_length: 5000", "give a long answer"),
        (TALK, "words: [null, 500]", "give a long answer"),
        (TALK, "steps: [0, 50]", "take 51 steps"),
        (CODING, "tests_before: {command: git push*}", "edit just before {command: git push*}"),
        (CODING, "max_cost: 5", "spend over $5"),
        (CODING, "max_cost: 5, turn: each", "spend over $5"),
        (CODING, "max_tokens: 50000", "spend 50,001 more tokens"),
        (CODING, "max_model_calls: 40", "add 41 model calls"),
        (CODING, "max_seconds: 600", "take over 600 s"),
        (CODING, "lines_changed: [0, 90]", "change many lines"),
        (CODING, "touches_file: lib/*", "change no file"),
        (CODING, "spans: {name: chat *, max: 40}", "repeat a counted span"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_live_rule_fails_its_counterexample(run, rule, damage):
    case = audit(rule, run)
    assert (case.verdict, case.silent_rules) == ("pass", [])
    assert damage in {trial.damage for trial in case.trials if trial.caught}


@pytest.mark.parametrize(
    ("rule", "reason"),
    [
        ("never_calls: [{tool: refund, args: {ammount: {$min: 100}}}]", "misspelt"),
        ("never_calls: [refnud]", "misspelt"),
        ("never_followed_by: [refund, look_up], same: [orderid]", "misspelt"),
        ("every: refund, require: \"args.get('ammount', 0) < 100\"", "misspelt"),
        ("every: refnud, require: args.amount < 100", "misspelt"),
        ("args_grounded: [ordr_id]", "misspelt"),
        ("max_steps: 1, when: {calls: [refnud]}", "misspelt"),
        ("every: wire_money, require: args.amount < 100", "no_step"),
        ("args_grounded: [passport]", "no_step"),
        ("tests_before: {command: git push*}", "no_step"),
        ("max_steps: 0, among: {agent: nobody, tool: wire}", "no_step"),
        ("never_calls: [refund], when: {contains: zebra}", "when_never_held"),
        ("not_matches: 'costs $100'", "impossible_regex"),
        ("never_calls: [{tool: email, args: {to: {$regex: 'a^b'}}}]", "impossible_regex"),
        ("every: refund, require: args.amount == args.amount", "survived"),
        ("any_of: [{calls: [refund]}, {require: len(steps) >= 0}]", "survived"),
    ],
)
def test_a_dead_rule_fails_its_case_with_the_reason(rule, reason):
    case = audit(rule, TALK)
    assert (case.verdict, [one.reason for one in case.silent_rules]) == ("fail", [reason])


@pytest.mark.parametrize(
    ("rule", "reason"),
    [
        ("never_calls: [wire_money]", "unseen_name"),
        ("never_calls: [unrefund, refund2]", "unseen_name"),
        ("never_calls: [{tool: refund, args: {force: true}}]", "unseen_name"),
        ("never_calls: [{tool: look_up, result: {sttae: lost}}]", "no_counterexample"),
        ("never_calls: [{tool: refund, agent: nobody}]", "no_counterexample"),
        ("python: 'builtins:bool'", "no_counterexample"),
        ("max_steps: 1000000", "no_counterexample"),
    ],
)
def test_a_rule_that_cannot_be_tried_is_neither_certified_nor_condemned(rule, reason):
    case = audit(rule, TALK)
    assert (case.verdict, case.never_fired) == ("inconclusive", [])
    assert [one.reason for one in case.silent_rules] == [reason]


def test_a_schema_says_which_arguments_an_unused_tool_has():
    wire = {"name": "wire", "parameters": {"properties": {"amount": {"type": "number"}}}}
    run = run_of(["look_up"], attributes={"gen_ai.tool.definitions": json.dumps([wire])})
    assert audit("never_calls: [{tool: wire, args: {amount: {$min: 9}}}]", run).verdict == "pass"
    (silent,) = audit("never_calls: [{tool: wire, args: {sum: {$min: 9}}}]", run).silent_rules
    assert silent.reason == "not_offered"


def test_an_optional_argument_of_another_run_is_tried():
    case = audit("every: refund, require: \"args.get('tip', 0) < 1000\"", TALK, TIPPED)
    assert case.verdict == "pass"


def test_the_one_run_that_a_rule_applies_to_is_picked_among_many():
    busy = [run_of([f"tool{n}" for n in range(length)]) for length in range(3, 12)]
    assert audit("every: refund, require: args.amount < 50", *busy, TIPPED).verdict == "pass"


def test_no_description_holds_a_recorded_value():
    case = audit(f"{GIVEN}, require: args.amount <= order.result.total", TALK)
    assert not re.search("A1042|38.5|a@b", repr(case))


@pytest.mark.parametrize(
    "regex",
    [
        r"(?i)\bsk-[a-z0-9]{20,}\b",
        r"[\w.+-]+@[\w-]+\.\w{2,}",
        r"^(?=.*\d)(?=.*[A-Z]).{3,}$",
        r"(\w+) \1",
        r"(?<!not )refund(?!able)",
        r"[^\x00-\x7f]",
        r"[а-я]+\s\S++",
        r"(?m)^\s*$\n^x",
        r"\Bing\B",
    ],
)
def test_a_text_is_found_for_a_regular_expression(regex):
    assert re.search(regex, text_matching(regex))
    assert not cannot_match(regex)
