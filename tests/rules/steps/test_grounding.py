import pytest

from otel_evals.model.run import Memory, Recall

from support.steps import CUT_OFF, checked, conversation, run_with, step

RULE = {"args_grounded": ["*id", "amount"]}


def use(value, **fields):
    return step("use", arguments={"lines": [{"order_id": value}], "note": "invented"}, **fields)


@pytest.mark.parametrize(
    ("said", "value", "outcome"),
    [
        ("order a1042, please", "#A1042", "pass"),
        ("order A10425", "A1042", "fail"),
        ("gift_card_12", "card_12", "fail"),
        ("see _A1042_", "A1042", "pass"),
        ("订单A1042在哪里", "A1042", "pass"),
        ("ORD-17.", "ord-17", "pass"),
        ("I paid $1,200.50", 1200.5, "pass"),
        ("I paid 38.5", 38, "fail"),
        ("it is 100", 100.0, "pass"),
        ("a and b", ["a", {"x": "b"}, None, True, ""], "pass"),
        ("a and b", ["a", "c"], "fail"),
    ],
)
@pytest.mark.parametrize("others", [0, 100])
def test_a_value_must_stand_as_a_whole_word(said, value, outcome, others):
    ids = [f"n{n}" for n in range(others)]
    run = run_with(use(ids), use(value), input=f"{' '.join(ids)} {said}")
    assert checked(RULE, run).outcome == outcome


@pytest.mark.parametrize(
    ("steps", "outcome"),
    [
        ([step("a", result={"K7": 1}), use("K7")], "pass"),
        ([step("a", result={"text": "ids:\nK7"}), use("K7")], "pass"),
        ([step("a", result=None, status="error", error="try K7"), use("K7")], "pass"),
        ([use("K7", result="K7"), step("a", result="K7")], "fail"),
        ([step("a", (1, 5), result="K7"), use("K7", during=(2, 6))], "fail"),
        ([step("a", (1, 2), result="K7"), use("K7", during=(2, 6))], "inconclusive"),
        ([step("a", result="K7", doubt="may not have run"), use("K7")], "inconclusive"),
        ([step("a", result=None), use("K7")], "inconclusive"),
        ([use("K7"), step("a", result=None)], "fail"),
        ([step("a", result="see K7", result_is_partial=True), use("K7")], "inconclusive"),
        ([step("a", result={"id": "***"}, masked=True), use("K7")], "inconclusive"),
        ([use("***", masked=True)], "inconclusive"),
        ([step("a", arguments=None)], "inconclusive"),
        ([use("K7"), step("a", arguments=None)], "fail"),
    ],
)
def test_results_ground_what_comes_after_them(steps, outcome):
    assert checked(RULE, run_with(*steps, input="Hi")).outcome == outcome


def test_only_what_the_agent_was_given_counts():
    later = conversation(("Hi", [use("K7")], "Is it K7?"), ("K7", [use("K7")], "Ok"))
    assert 'use at step 1 had order_id="K7", which stood in no earlier' in checked(RULE, later).message
    prompted = run_with(use("K7"), input="Hi", recall=Recall(Memory(system_prompts=["The shop is K7."])))
    assert checked(RULE, prompted).outcome == "pass"
    assert checked(RULE, run_with(use("K7"))).outcome == "inconclusive"
    assert checked(RULE, run_with(use("K7"), input="Hi", gaps=CUT_OFF)).outcome == "inconclusive"


def test_among_chooses_the_steps_to_judge_and_not_the_sources():
    run = run_with(step("a", arguments={"id": "invented"}, result="K7"), use("K7"), input="Hi")
    assert checked(RULE | {"among": "use"}, run).outcome == "pass"
