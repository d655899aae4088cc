"""When an agent has ended in an error."""

import pytest

from otel_evals.telemetry.records import STATUS_ERROR, STATUS_OK, Event

from support.spans import EPOCH, agent, ask, chat, run, text, tool

ANSWERED = [chat("m", "r", 1, 2, [text("Done.")])]
BROKE_OFF = [chat("m", "r", 1, 2, [ask("look", "1")]), tool("t", "r", 3, 4, "look", "1")]
UNRECORDED = [chat("m", "r", 1, 2)]
RAISED = {"events": (Event("exception", EPOCH, {"exception.message": "boom"}),)}


@pytest.mark.parametrize(
    ("work", "ending", "error"),
    [
        (ANSWERED, {"status": STATUS_ERROR, "status_message": "tripwire"}, "tripwire"),
        (UNRECORDED, {"status": STATUS_ERROR, "status_message": "tripwire"}, "tripwire"),
        (ANSWERED, {"status": STATUS_ERROR, "status_message": "GeneratorExit()"}, None),
        (BROKE_OFF, {"status": STATUS_ERROR, "status_message": "GeneratorExit()"}, "GeneratorExit()"),
        (BROKE_OFF, {"extra": {"error.type": "Timeout"}}, "Timeout"),
        (BROKE_OFF, RAISED, "boom"),
        (BROKE_OFF, RAISED | {"status": STATUS_OK}, None),
        (ANSWERED, RAISED, None),
        (UNRECORDED, RAISED, None),
    ],
)
def test_the_outermost_span_decides(work, ending, error):
    assert run(agent("r", None, 0, 9, **ending), *work).error == error


def test_a_model_call_that_failed_and_was_tried_again_is_no_error():
    failed = chat("f", "r", 0, 1, status=STATUS_ERROR)
    assert run(agent("r", None, 0, 9), failed, *ANSWERED).error is None
