"""`no_invented_ids`."""

import pytest

from otel_evals.model.run import Memory, Offer, Recall, Turn

from support.steps import CUT_OFF, checked, conversation, run_with, step

RULE = "no_invented_ids: true"
ASKED = "Refund order A-1042 and ticket 55120 to my card ending in 7334"
UUID = "3f2b8c1e-9d4a-4e7b-8c55-0a1b2c3d4e5f"


def outcome_of(*steps, **fields):
    return checked(RULE, run_with(*steps, **{"input": ASKED} | fields)).outcome


@pytest.mark.parametrize(
    ("tool", "arguments", "status", "outcome"),
    [
        ("refund", {"order_id": "A-1042"}, "ok", "pass"),
        ("refund", {"order_id": "a1042"}, "error", "pass"),
        ("refund", {"order_id": "Z9999"}, "ok", "fail"),
        ("refund", {"order_id": "A-104"}, "ok", "fail"),
        ("refund", {"lines": [{"orderId": 99881}]}, "ok", "fail"),
        ("refund", {"order_ids": ["A-1042", "B-2000"]}, "ok", "fail"),
        ("close", {"ticket_id": "TICKET-55120"}, "ok", "pass"),
        ("refund", {"payment_id": "card_7334"}, "error", "fail"),
        ("refund", {"paid": "Z9999", "user_id": "me", "page_id": 2}, "ok", "pass"),
        ("refund", {"request_id": "req-20250101"}, "ok", "pass"),
        ("create_order", {"order_id": "Z9999"}, "ok", "pass"),
        ("create_refund", {"order_id": "Z9999"}, "ok", "fail"),
        ("TodoWrite", {"todos": [{"id": "step-1"}]}, "ok", "pass"),
        ("get_project", {"project_id": UUID}, "ok", "inconclusive"),
        ("get_project", {"project_id": UUID}, "error", "fail"),
    ],
)
def test_one_call(tool, arguments, status, outcome):
    assert outcome_of(step(tool, arguments=arguments, status=status)) == outcome


def refund():
    return step("refund", arguments={"order_id": "Z9999"})


def test_where_else_an_id_may_come_from():
    assert outcome_of(step("list_orders", result={"orders": ["Z9999"]}), refund()) == "pass"
    assert outcome_of(refund(), step("list_orders", result={"orders": ["Z9999"]})) == "fail"
    assert outcome_of(step("create_order", arguments={"id": "Z9999"}), refund()) == "pass"
    assert outcome_of(refund(), recall=Recall(Memory(turns=[Turn(0, "Hello", "I see Z9999")]))) == "pass"


@pytest.mark.parametrize(
    ("schema", "outcome"), [({"enum": ["Z9999"]}, "pass"), ({"description": "such as Z9999"}, "fail")]
)
def test_a_schema_gives_its_choices_but_not_its_examples(schema, outcome):
    offer = Offer("a", {"refund": {"properties": {"order_id": schema}}})
    assert outcome_of(refund(), read_offers=lambda _: iter([offer])) == outcome


def test_missing_evidence_decides_nothing():
    assert outcome_of(refund(), input=None) == "inconclusive"
    assert outcome_of(refund(), gaps=CUT_OFF) == "inconclusive"
    assert outcome_of(step("list_orders", result=None), refund()) == "inconclusive"
    assert outcome_of(step("bash", arguments={"command": "ls"}), refund()) == "inconclusive"


@pytest.mark.parametrize(
    ("said", "passed", "outcome"),
    [
        ("order 7042", "ORD-7042", "pass"),
        ("order A7042", "7042", "pass"),
        ("order ord 70-42.", "ORD7042", "pass"),
        ("order seven zero four two", "7042", "pass"),
        ("order 7, 0, 4, 2", "7042", "pass"),
        ("order 72", "ORD-00072", "pass"),
        ("orders 7040 to 7045", "7042", "pass"),
        ("open /f?node=70%3A42", "70:42", "pass"),
        ("查询订单\uff17\uff10\uff14\uff12的状态", "ORD-7042", "pass"),
        ("주문 A7042를 취소해줘", "A7042", "pass"),
        ("order 17042", "ORD-7042", "fail"),
        ("order 70, 42", "ORD-7042", "fail"),
    ],
)
@pytest.mark.parametrize("earlier_turns", [0, 40])
def test_another_spelling_is_judged_alike_however_long_the_conversation(said, passed, outcome, earlier_turns):
    def turn(message, order_id):
        return message, [step("get_order", arguments={"order_id": order_id})], "Done."

    earlier = (turn(f"order {5000 + n}", f"ORD-{5000 + n}") for n in range(earlier_turns))
    run = conversation(*earlier, turn(said, passed), (f"It was {passed}.", [], "Yes."))
    assert checked("no_invented_ids: true", run).outcome == outcome
