"""Results that a producer wraps. An envelope's ids differ from call to call, and would hide a loop."""

import pytest

from support.spans import agent, answer, ask, chat, run, text, tool

RESULT = "gen_ai.tool.call.result"
CALL_ID = "call_0123456789abcdef"
AGENT = agent("a", None, 0, 100)


def step_of(values, scope=""):
    (step,) = run(AGENT, tool("t", "a", 1, 2, "look", extra=values, scope=scope)).steps
    return step


@pytest.mark.parametrize(
    ("printed", "result", "status"),
    [
        ("content='a\\nb' name='look' id='lc_1' tool_call_id='c1'", "a\nb", "ok"),
        ("content=\"it's name='x'\" name='look' tool_call_id='c1'", "it's name='x'", "ok"),
        ("content=[{'type': 'text', 'text': 'found'}] name='look' tool_call_id='c1'", "found", "ok"),
        ("content='no' name='look' tool_call_id='c1' artifact={'a': 1} status='error'", "no", "error"),
        ("content='only looks like one'", "content='only looks like one'", "ok"),
    ],
)
def test_a_printed_tool_message_is_opened(printed, result, status):
    step = step_of({RESULT: printed}, "openlit.instrumentation.langchain")
    assert (step.result, step.status) == (result, status)


@pytest.mark.parametrize(
    ("recorded", "result"),
    [
        ({"id": CALL_ID, "value": "found"}, "found"),
        (f"Outcome(id={CALL_ID}, value=found)", "found"),
        ({"id": "order-7"}, {"id": "order-7"}),
    ],
)
def test_a_result_that_holds_its_call_id_gives_way_to_what_the_model_was_told(recorded, result):
    found = run(
        AGENT,
        chat("m1", "a", 1, 2, [ask("look", CALL_ID)]),
        tool("t", "a", 3, 4, "look", CALL_ID, {RESULT: recorded}),
        chat("m2", "a", 5, 6, [text("bye")], [answer(CALL_ID, "found")]),
    )
    assert found.steps[0].result == result


def test_a_result_that_ag2_shortened_is_partial():
    step = step_of({"ag2.span.type": "tool", RESULT: "12 passed, 1 f...[truncated]"})
    assert step.partial_result
