"""`every` and `given`. The expressions themselves are tested beside their package."""

import pytest
from msgspec.structs import replace

from otel_evals.model.run import Gap, Memory, Recall, Turn

from support.steps import CUT_OFF, checked, conversation, run_with, step

CAPPED = {
    "every": "refund",
    "given": {"order": {"tool": "look", "same": "id"}},
    "require": "args.n <= order.result.n",
}


def look(n, id="A", **fields):
    return step("look", **{"arguments": {"id": id}, "result": {"n": n}} | fields)


def refund(n, **fields):
    return step("refund", arguments={"id": "A", "n": n}, **fields)


@pytest.mark.parametrize(
    ("steps", "outcome", "message"),
    [
        ([look(5), refund(5)], "pass", ""),
        (
            [look(5), refund(6), refund(7)],
            "fail",
            "is false: 6 <= 5, for refund at step 2. In all, 2 calls break the rule",
        ),
        ([look(9), look(1), look(9, "B"), refund(5)], "fail", "5 <= 1"),
        ([refund(5), look(9)], "fail", "there is no order: refund at step 1 has no look with the same id"),
        ([look(9, during=(1, 5)), refund(5, during=(2, 6))], "fail", "overlapped it"),
        ([look(9, during=(1, 2)), refund(5, during=(2, 3))], "inconclusive", "the clock is too coarse"),
        ([look(9), look(1, doubt="may not have run"), refund(5)], "inconclusive", "may not have run"),
        ([look(9), look(8, doubt="may not have run"), refund(5)], "pass", ""),
        ([look(1), look(2, arguments=None), refund(5)], "fail", "5 <= 1"),
        ([look(1, doubt="may not have run"), refund(5)], "fail", "5 <= 1"),
        ([look(9), *(look(9, arguments=None) for _ in range(9)), refund(5)], "inconclusive", "not recorded"),
        ([look(9), look(1, "***", masked=True), refund(5)], "inconclusive", "not recorded"),
        ([look(9, result=None), refund(5)], "inconclusive", "the result of look at step 1 was not recorded"),
        ([look(1), refund(5, doubt="may not have run")], "inconclusive", "may not have run"),
    ],
)
def test_a_given_name_is_the_latest_step_that_fits(steps, outcome, message):
    check = checked(CAPPED, run_with(*steps))
    assert check.outcome == outcome
    assert message in check.message


def test_a_lost_step_may_be_the_given_one():
    assert checked(CAPPED, run_with(look(1), refund(5), gaps=CUT_OFF)).outcome == "inconclusive"
    assert checked(CAPPED, run_with(refund(5), gaps=CUT_OFF)).outcome == "inconclusive"
    both = CAPPED | {"require": "args.n <= order.result.n and args.n < 5"}
    assert checked(both, run_with(refund(5), gaps=CUT_OFF)).outcome == "fail"


@pytest.mark.parametrize(("lost", "outcome"), [(1, "fail"), (2, "inconclusive"), (4, "fail")])
def test_only_a_gap_between_the_two_steps_excuses_a_breach(lost, outcome):
    turns = [("Hi", steps, "Ok") for steps in ([], [look(1)], [refund(5)], [])]
    assert checked(CAPPED, conversation(*turns, gaps=[Gap("no_end", "lost", turn=lost)])).outcome == outcome


def test_remembered_steps_are_used_and_never_judged():
    steps = [
        replace(one, number=n, opened=n, closed=n, turn=0) for n, one in ((-1, refund(99)), (0, look(5)))
    ]
    recall = Recall(Memory(turns=[Turn(0, "Where is A?", "Refund it?")], steps=steps))
    assert checked(CAPPED, run_with(refund(5), recall=recall)).outcome == "pass"
    check = checked(CAPPED, run_with(refund(6), recall=recall))
    assert (check.outcome, check.steps) == ("fail", (1,))
    asked = CAPPED | {"require": "previous_answer == 'Refund it?' and 'Where' in order.user"}
    for rule in (asked, {"before": ["look", "refund"]}, {"args_grounded": "id"}):
        assert checked(rule, run_with(refund(5), recall=recall, input="Yes")).outcome == "pass"
        unseen = run_with(refund(5), recall=Recall(Memory(partial=True)), input="Yes")
        assert checked(rule, unseen).outcome == "inconclusive"


def test_same_pairs_arguments_of_different_names():
    rule = CAPPED | {
        "every": ["refund", "credit"],
        "given": {"order": {"tool": "look", "same": {"id": "order"}}},
    }
    credit = step("credit", arguments={"order": "B", "n": 5})
    assert checked(rule, run_with(look(5, "B"), look(1), credit)).outcome == "pass"
