"""What a turn that is seen alone remembers."""

import pytest

from otel_evals.model.order import before
from otel_evals.trajectory import Reading, build_runs

from support.conversations import Talk, assistant, user
from support.recordings import CONVERSATIONS, batch_of, title
from support.spans import agent, answer, ask, chat, message, run, text


def alone(prompt, extra=None):
    return run(agent("a", None, 0, 9), chat("m", "a", 1, 2, [text("Fine.")], prompt, extra))


@pytest.mark.parametrize("path", [path for path in CONVERSATIONS if path.stem == "good"], ids=title)
def test_a_recorded_last_turn_remembers_the_first_two(path):
    last = build_runs(batch_of(path), Reading(group_by="trace"))[-1]
    (remembered,), (refund,) = last.memory.steps, last.steps
    assert last.input == "Yes, please refund it."
    assert [(turn.number, turn.input[:8]) for turn in last.memory.turns] == [
        (-1, "Where is"),
        (0, "It arriv"),
    ]
    assert last.memory.turns[-1].output.strip().endswith("Shall I go ahead?")
    assert (remembered.tool, remembered.arguments, remembered.turn) == (
        "look_up_order",
        {"order_id": "A1042"},
        -1,
    )
    assert "38.5" in str(remembered.result)
    assert before(remembered, refund)
    assert [prompt[:17] for prompt in last.memory.system_prompts] == ["You are a support"]


def test_a_first_turn_remembers_nothing():
    memory = run(*Talk().turn("Hi", ["look_up"])).memory
    assert (list(memory.turns), list(memory.steps), memory.partial) == ([], [], False)


def test_remembered_steps_keep_their_order_and_their_outcomes():
    together = message("assistant", ask("a", "1"), ask("b", "2"))
    history = [together, answer("2", "Error: no"), answer("1", "ok"), message("assistant", ask("c", "3"))]
    a, b, c = alone([user("Go."), *history, assistant("Done."), user("And?")]).memory.steps
    assert [step.status for step in (a, b, c)] == ["ok", "error", "requested"]
    assert (before(a, b), before(b, a), before(b, c)) == (False, False, True)


def test_a_history_that_the_provider_keeps_is_partial():
    assert alone([user("And?")], {"gen_ai.request.previous_response.id": "resp_1"}).memory.partial


@pytest.mark.parametrize("instructions", ["Be brief.", [text("Be brief.")], ["Be brief."]])
def test_a_system_prompt_is_read_in_each_shape(instructions):
    assert alone([user("Hi")], {"gen_ai.system_instructions": instructions}).memory.system_prompts == [
        "Be brief."
    ]
