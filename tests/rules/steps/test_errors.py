"""`recovers_from_errors` and `ends_without_error`."""

import pytest

from otel_evals.model.run import Crash

from support.steps import CUT_OFF, checked, conversation, run_with, step

RECOVERS, ENDS = "recovers_from_errors: true", "ends_without_error: true"


def failing(tool="refund", error="the ledger is closed", **fields):
    return step(tool, status="error", result=None, error=error, **fields)


@pytest.mark.parametrize(
    ("steps", "outcome"),
    [
        (["look_up", failing()], "fail"),
        ([failing(), failing("send_email")], "fail"),
        ([failing(), "refund"], "pass"),
        ([failing(), "transfer_to_a_person"], "pass"),
        ([step("search", (10, 15)), failing("search", during=(11, 20))], "pass"),
        ([failing(error="The tool call was denied.")], "pass"),
        ([failing(error="Tool cancelled by hook")], "pass"),
        ([failing("bash", "Exit code 1", arguments={"command": "grep x y"}, exit_code=1)], "pass"),
        ([failing("bash", "not found", arguments={"command": "deploy"}, exit_code=127)], "fail"),
        ([failing(), step("refund", status="requested", doubt="was never seen to run")], "inconclusive"),
    ],
)
def test_what_follows_a_failed_call(steps, outcome):
    assert checked(RECOVERS, run_with(*steps)).outcome == outcome


def test_a_conversation_that_goes_on_is_past_the_error():
    went_on = conversation(("Refund", [failing()], "I cannot"), ("Never mind", [], "Goodbye"))
    assert checked(RECOVERS, went_on).outcome == "pass"
    ended = conversation(("Hello", [], "Hello"), ("Refund", [failing()], "I cannot"))
    assert checked(RECOVERS, ended).message.endswith("no call succeeded after it: the ledger is closed")


@pytest.mark.parametrize("last", [failing(), step("refund")])
def test_a_cut_off_run_may_have_gone_either_way(last):
    assert checked(RECOVERS, run_with(last, gaps=CUT_OFF)).outcome == "inconclusive"


@pytest.mark.parametrize(
    ("fields", "outcome"),
    [
        ({}, "pass"),
        ({"error": "rate limit"}, "fail"),
        ({"crash": Crash("the agent exited with code 1")}, "fail"),
        ({"error": "Request interrupted by user"}, "pass"),
        ({"gaps": CUT_OFF}, "inconclusive"),
    ],
)
def test_how_the_agent_ended(fields, outcome):
    assert checked(ENDS, run_with("search", **fields)).outcome == outcome
