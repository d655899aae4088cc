"""A conversation reads as one: who said what, and the steps between."""

from otel_evals import check, explain
from otel_evals.cases import parse_cases
from otel_evals.model.redaction import NO_CONTENT
from otel_evals.model.run import Invocation, Turn
from otel_evals.reports import tree
from otel_evals.reports.common.layout import Layout

from support.steps import run_with, step

POLICY = """
case: refunds
match: all
trajectory:
  - every: issue_refund
    given: {order: {tool: look_up_order, same: [order_id]}}
    require: args.amount <= order.result.total
    because: A refund never exceeds what was paid.
"""


def conversation():
    look = step("look_up_order", arguments={"order_id": "A1"}, result={"total": 38.5})
    refund = step("issue_refund", arguments={"order_id": "A1", "amount": 385}, turn=3, invocation=2)
    turns = [
        Turn(1, "Where is order A1?", "It was delivered.", start=10),
        Turn(2, "It is broken.", "Shall I refund $38.50?", start=20),
        Turn(3, "Yes, please.", "Done.", start=30),
    ]
    invocations = [Invocation("support", None, turn.start, turn.start + 5) for turn in turns]
    return run_with(look, refund, conversation=turns, invocations=invocations)


def words(text):
    return [" ".join(line.partition("span ")[0].split()) for line in text.splitlines()]


def test_a_failure_shows_the_reason_the_values_and_the_turns():
    lines = words(explain(check(parse_cases(POLICY, "."), conversation())))
    assert lines[3] == "require: A refund never exceeds what was paid."
    assert lines[4].startswith("args.amount <= order.result.total is false: 385 <= 38.5")
    assert lines[5:10] == [
        'turn 1 "Where is order A1?"',
        '▶ 1 look_up_order order_id="A1"',
        'answer "Shall I refund $38.50?"',
        'turn 3 "Yes, please."',
        '▶ 2 issue_refund order_id="A1" amount=385',
    ]


def test_show_puts_each_agent_and_step_in_its_turn():
    assert words(tree.render(conversation(), layout=Layout()))[7:14] == [
        "turn 2",
        "input It is broken.",
        "answer Shall I refund $38.50?",
        "turn 3",
        "input Yes, please.",
        "support",
        '└─ 2 issue_refund order_id="A1" amount=385 → ok',
    ]
    assert "broken" not in tree.render(NO_CONTENT.run(conversation()), layout=Layout())
