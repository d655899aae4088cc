"""Calls that wait for the user's approval."""

import pytest

from otel_evals.telemetry.records import Event
from otel_evals.trajectory import Reading, build_runs

from support.conversations import ID, user
from support.recordings import CONVERSATIONS, batch_of, title
from support.spans import agent, answer, ask, chat, message, run, text, tool

RESULT = "gen_ai.tool.call.result"
ASKING = (
    agent("a", None, 0, 9, extra={ID: "c"}),
    chat("m", "a", 1, 2, [ask("refund", "1")], [user("Refund it.")]),
)


def raised(kind):
    return {"status": 2, "events": [Event("exception", 0, {"exception.type": kind})]}


PAUSES = {
    "Pydantic AI": tool("t", "a", 3, 4, "refund", "1", **raised("pydantic_ai.exceptions.ApprovalRequired")),
    "LangGraph": tool("t", "a", 3, 4, "refund", **raised("langgraph.errors.GraphInterrupt")),
    "ADK": tool("t", "a", 3, 4, "refund", "1", {RESULT: {"error": "This tool call requires confirmation."}}),
}


def resumed(told, *spans):
    history = [user("Refund it."), message("assistant", ask("refund", "1")), answer("1", told)]
    last = chat("n", "b", 25, 26, [text("Done.")], history, trace="t2")
    return agent("b", None, 20, 29, extra={ID: "c"}, trace="t2"), last, *spans


def outcomes(found):
    return [(step.tool, step.status, step.doubt) for step in found.steps]


@pytest.mark.parametrize("pause", PAUSES.values(), ids=PAUSES)
def test_a_pause_is_no_step_and_no_error(pause):
    found = run(*ASKING, pause)
    assert (outcomes(found), found.error, found.gaps) == ([], None, [])


@pytest.mark.parametrize(
    "pause", [*PAUSES.values(), tool("t", "a", 3, 4, "refund", "1")], ids=[*PAUSES, "unmarked"]
)
def test_an_approved_call_is_one_step(pause):
    found = run(
        *ASKING, pause, *resumed("ok", tool("u", "b", 21, 22, "refund", "1", {RESULT: "ok"}, trace="t2"))
    )
    assert (outcomes(found), found.steps[0].span_id, len(found.turns)) == ([("refund", "ok", None)], "u", 1)


@pytest.mark.parametrize("pause", [[], *([one] for one in PAUSES.values())], ids=["no span", *PAUSES])
@pytest.mark.parametrize(
    "told",
    [
        "The tool call was denied.",
        "User rejected the tool call for `refund` with id 1",
        "Error: Tool call invocation was rejected by user.",
        {"type": "execution-denied"},
    ],
)
def test_a_denial_is_an_error(pause, told):
    assert outcomes(run(*ASKING, *pause, *resumed(told))) == [("refund", "error", None)]


def test_a_call_that_paused_and_never_ran_is_not_lost_whatever_the_model_was_told():
    (step,) = run(*ASKING, PAUSES["Pydantic AI"], *resumed("Ask a manager first.")).steps
    assert step.status != "ok" or step.doubt


def test_a_real_failure_and_a_tool_s_own_words_stay_as_they_are():
    assert (
        run(*ASKING, tool("t", "a", 3, 4, "refund", "1", **raised("KeyboardInterrupt"))).steps[0].status
        == "error"
    )
    worded = tool("t", "a", 3, 4, "refund", "1", {RESULT: "The user declined the call."})
    assert run(*ASKING, worded).steps[0].status == "ok"


@pytest.mark.parametrize("path", [path for path in CONVERSATIONS if path.stem == "approved"], ids=title)
def test_a_recorded_pause_seen_alone_shows_no_refund(path):
    batch = batch_of(path)
    resumed_at = max(
        span.start for span in batch.spans if span.name.endswith("support") and "workflow" not in span.name
    )
    batch.spans = [span for span in batch.spans if span.start < resumed_at]
    steps = [step for one in build_runs(batch, Reading(group_by="trace")) for step in one.steps]
    refunds = [step.status for step in steps if step.tool == "issue_refund"]
    # OpenAI Agents writes a pause like a call that returned nothing.
    assert refunds == (["requested"] if "openai" in path.parent.name else [])


def test_a_request_for_approval_in_the_agent_s_output_is_a_pause():
    output = [message("assistant", ask("refund", "1"), {"type": "function_approval_request"})]
    assert run(agent("a", None, 0, 9, extra={"gen_ai.output.messages": output}), ASKING[1]).steps == []


@pytest.mark.parametrize("pause", [[], *([one] for one in PAUSES.values())], ids=["no span", *PAUSES])
def test_a_resume_that_only_the_next_turn_s_history_shows_is_a_gap(pause):
    history = [user("Refund it."), message("assistant", ask("refund", "1")), answer("1", "ok")]
    prompt = [*history, message("assistant", text("Done.")), user("Thanks.")]
    thanks = (
        agent("c", None, 50, 59, extra={ID: "c"}, trace="t3"),
        chat("o", "c", 51, 52, [text("Bye.")], prompt, trace="t3"),
    )
    assert [gap.kind for gap in run(*ASKING, *pause, *thanks).gaps] == ["lost_turn"]
