"""Which traces are one conversation, and where its turns begin."""

import random

import pytest

from otel_evals.dialects import attempt
from otel_evals.model.order import before
from otel_evals.telemetry.records import Batch, Defect
from otel_evals.trajectory import build_runs, one_run

from support.conversations import ID, Talk, assistant, turns_of, user
from support.recordings import CONVERSATIONS, batch_of, title, truth_of
from support.spans import MS, agent, answer, ask, chat, log, message, run, runs, span, text, tool

CASE = "test.case.name"
KEYED = [path for path in CONVERSATIONS if truth_of(path)["conversation_key"]]


def kinds(found):
    return [gap.kind for gap in found.gaps]


def three_turns(talk, **more):
    return [
        talk.turn("Where is it?", ["look_up"], "Delivered.", **more),
        talk.turn("It is broken.", [], "Refund?", **more),
        talk.turn("Yes", ["refund"], "Done.", **more),
    ]


THREE_TURNS = [
    ("Where is it?", ["look_up"], "Delivered."),
    ("It is broken.", [], "Refund?"),
    ("Yes", ["refund"], "Done."),
]


def flat(turns):
    return [one for turn in turns for one in turn]


@pytest.mark.parametrize("path", KEYED, ids=title)
def test_a_recording_reads_as_what_happened_in_any_order(path):
    truth, batch = truth_of(path), batch_of(path)
    random.Random(1).shuffle(batch.spans)

    def words(text):
        return text.strip() if text and truth["content_recorded"] else None

    found = build_runs(batch)
    read = [
        [
            (turn.input, words(turn.output), [(s.tool, s.status) for s in one.steps if s.turn == turn.number])
            for turn in one.turns
        ]
        for one in found
    ]
    happened = [
        [
            (
                words(turn["input"]),
                words(turn["output"]),
                [(c["name"], "ok" if c["ran"] else "error") for c in turn["tools"]],
            )
            for turn in talk["turns"]
        ]
        for talk in truth["conversations"]
    ]
    assert sorted(read, key=str) == sorted(happened, key=str)
    assert [one.gaps for one in found] == [[]] * len(found)


def test_the_turns_are_joined_with_their_steps_in_order_and_their_totals():
    found = run(*flat(three_turns(Talk())))
    assert (found.id, found.input, found.output, turns_of(found)) == (
        "c",
        "Where is it?",
        "Done.",
        THREE_TURNS,
    )
    first, second = found.steps
    assert (second.number, before(first, second), before(second, first)) == (2, True, False)
    assert found.model_call_list[second.model_call].turn == 3
    assert found.invocations[second.invocation].span_id == found.turns[2].span_id
    assert (found.model_calls, found.input_tokens, found.turns[1].input_tokens) == (5, 50, 10)
    assert len(found.trace_ids) == 3


def test_one_trace_keeps_its_own_id():
    assert run(*Talk().turn("Hi", trace="t9")).id == "t9"


@pytest.mark.parametrize(
    "key",
    [
        "session.id",
        "langfuse.session.id",
        "ai.telemetry.metadata.sessionId",
        "traceloop.association.properties.thread_id",
        "langsmith.metadata.thread_id",
        "mastra.metadata.threadId",
    ],
)
def test_a_producer_s_own_key_joins(key):
    assert turns_of(run(*flat(three_turns(Talk(key=key))))) == THREE_TURNS


@pytest.mark.parametrize("key", ["thread.id", "mcp.session.id", "user.id"])
def test_other_ids_join_nothing(key):
    assert len(runs(*flat(three_turns(Talk(key=key))))) == 3


def test_the_id_may_be_on_the_request_around_the_agent():
    talk = Talk(key=None)
    requests = [span("r", None, 0, 999, {"session.id": "s"}, trace=trace) for trace in ("t1", "t2")]
    turns = [talk.turn(words, trace=trace, parent="r") for words, trace in (("a", "t1"), ("b", "t2"))]
    assert [turn.input for turn in run(*requests, *flat(turns)).turns] == ["a", "b"]


def test_two_conversations_in_one_session_stay_apart():
    talks = Talk("a", content=False), Talk("b", clock=1000, content=False)
    spans = flat(flat(three_turns(talk, extra={"session.id": "browser"}) for talk in talks))
    assert [(one.id, len(one.turns)) for one in runs(*spans)] == [("a", 3), ("b", 3)]


def test_a_reused_id_is_several_runs_even_side_by_side():
    one, other = Talk(), Talk(clock=50)
    spans = flat([*three_turns(one), other.turn("Cancel it."), other.turn("Now.", ["cancel"])])
    first, second = runs(*spans)
    assert (first.id, turns_of(first)) == ("c", THREE_TURNS)
    assert (second.id, [turn.input for turn in second.turns]) == ("c#2", ["Cancel it.", "Now."])
    assert (len(first.trace_ids), len(second.trace_ids)) == (3, 2)


def later(prompt, extra=None):
    """A trace in which the model is given this prompt, after one turn of `Talk`."""
    model = chat("m", "a", 501, 502, [text("Fine.")], prompt, extra, trace="t2")
    return [agent("a", None, 500, 509, extra={ID: "c"}, trace="t2"), model]


@pytest.mark.parametrize(
    "second",
    [
        later([user("And?")], {"gen_ai.request.previous_response.id": "resp_1"}),
        later([user("And?")], {"llm.invocation_parameters": {"previous_response_id": "resp_1"}}),
        later([message("system", text("So far you said: It was delivered on Monday.")), user("And?")]),
        later([user("And?")], {"gen_ai.usage.input_tokens": 40}),
        later(None),
    ],
    ids=["previous response", "in the request", "history as text", "more tokens than text", "no prompt"],
)
def test_a_history_that_the_messages_do_not_show_splits_nothing(second):
    assert len(run(*Talk().turn("Where is it?", reply="It was delivered on Monday."), *second).turns) == 2


def test_a_router_that_sees_no_history_splits_nothing():
    talk = Talk()
    first, second = talk.turn("a"), talk.turn("b", trace="t2")
    router = chat("r", second[0].span_id, 201.2, 201.4, [text("billing")], [user("b")], trace="t2")
    assert len(run(*first, *second, router).turns) == 2


def test_different_labels_keep_traces_apart_and_one_label_does_not():
    talk = Talk()
    turns = [talk.turn(words, extra={CASE: label}) for words, label in (("a", "x"), ("b", "x"), ("c", "y"))]
    first, second = runs(*flat(turns))
    assert (first.id, first.label, len(first.turns)) == ("c", "x", 2)
    assert (second.id, second.label, second.input) == (turns[2][0].trace_id, "y", "c")


def test_group_by_trace_keeps_every_trace_apart():
    found = runs(*flat(three_turns(Talk())), group_by="trace")
    assert [turns_of(one) for one in found] == [[turn] for turn in THREE_TURNS]


def test_a_group_is_never_split():
    spans = flat(Talk(key="ticket", clock=clock).turn("Hi") for clock in (0, 500))
    assert len(run(*spans, group_by="ticket").turns) == 2


def test_a_lost_middle_turn_is_a_gap_and_a_lost_first_one_is_remembered():
    first, second, third = three_turns(Talk())
    assert kinds(run(*first, *third)) == ["lost_turn"]
    rest = run(*second, *third)
    assert (rest.gaps, [step.tool for step in rest.memory.steps]) == ([], ["look_up"])


def test_a_framework_s_request_for_a_retry_is_no_lost_turn():
    talk = Talk()
    first = talk.turn("a", reply="draft")
    talk.history += [user("That is no valid JSON."), assistant("{}")]
    first.append(
        chat(
            "retry", first[0].span_id, 102.2, 102.4, [text("{}")], talk.history[:-1], trace=first[0].trace_id
        )
    )
    found = run(*first, *talk.turn("b"))
    assert (len(found.turns), found.gaps) == (2, [])


def test_a_gap_belongs_to_its_turn():
    turns = three_turns(Talk())
    batch = Batch(flat(turns), defects=[Defect(turns[1][0].trace_id, "a span could not be read")])
    (found,) = build_runs(batch)
    assert [found.of_turn(turn).complete for turn in found.turns] == [True, False, True]


def test_only_the_last_turn_s_error_is_the_run_s():
    failed = [
        agent("x", None, 0, 9, extra={ID: "c"}, status=2, status_message="overloaded"),
        chat("y", "x", 1, 2, None, [user("a")], status=2),
    ]
    found = run(*failed, *later([user("a"), user("b")]))
    assert [(turn.input, turn.error) for turn in found.turns] == [("a", "overloaded"), ("b", None)]
    assert (found.error, found.output) == (None, "Fine.")


@pytest.mark.parametrize("around", [{}, {"gen_ai.operation.name": "invoke_workflow"}])
@pytest.mark.parametrize("key", [ID, None])
def test_one_trace_may_hold_every_turn(around, key):
    turns = three_turns(Talk(key=key), trace="t1", parent="r")
    found = run(span("r", None, 0, 999, around), *flat(turns))
    assert (found.id, turns_of(found), found.gaps) == ("t1", THREE_TURNS, [])
    assert len(found.spans) == 1 + len(flat(turns))


def test_a_hand_written_chat_loop_has_turns():
    spans = [one for one in flat(three_turns(Talk(key=None), trace="t1")) if one.parent_id]
    for one in spans:
        one.parent_id = "r"
    assert turns_of(run(span("r", None, 0, 999), *spans)) == THREE_TURNS


def test_a_writer_that_revises_for_a_critic_is_one_turn():
    writer = Talk(key=None)
    draft = writer.turn("Write.", reply="Draft.", trace="t1", parent="r")
    review = Talk(key=None, clock=50).turn(
        "Draft.", reply="Shorter.", trace="t1", parent="r", called="critic"
    )
    revision = writer.turn("Shorter.", reply="Final.", trace="t1", parent="r")
    assert turns_of(run(span("r", None, 0, 999), *draft, *review, *revision)) == [("Write.", [], "Final.")]


def test_a_sub_agent_with_a_trace_of_its_own_is_no_turn():
    helper = agent(
        "h", None, 103.2, 103.8, "helper", {ID: "c", "gen_ai.input.messages": [user("Search.")]}, trace="t2"
    )
    assert len(run(*Talk().turn("a", ["delegate"]), helper).turns) == 1


def test_a_closing_message_is_a_turn_but_not_the_last_one():
    goodbye = agent(
        "z", None, 900, 900, extra={ID: "c", "gen_ai.input.messages": [user("Thanks.")]}, trace="t9"
    )
    found = run(*flat(three_turns(Talk())), goodbye)
    assert (found.turns[-1].input, found.last_turn.number, found.output, found.gaps) == (
        "Thanks.",
        3,
        "Done.",
        [],
    )


def test_a_capture_is_one_run_with_turns_whose_answer_can_be_set():
    found = one_run(Batch(flat(three_turns(Talk(key=None)))))
    found.set_output("Set.")
    assert [turn.output for turn in found.turns] == ["Delivered.", "Refund?", "Set."]


@pytest.mark.parametrize(("numbers", "lost"), [((1, 2), False), ((1, 3), True)])
def test_an_attempt_is_cut_where_the_runner_marked_it(numbers, lost):
    spans = flat(
        Talk(key=None, clock=500 * number, content=False).turn("Hi", ["look_up"]) for number in numbers
    )
    for one in spans:
        one.resource = {attempt.ATTEMPT_ID: "x", attempt.TURN: str(int(one.trace_id[2:]) // 500)}
    found = run(*spans)
    assert ([step.turn for step in found.steps], "lost_turn" in kinds(found)) == ([1, 2], lost)


def claude_code(event, time, **values):
    values |= {"session.id": "s", "event.name": event}
    return log(f"claude_code.{event}", "", time, values, trace="", scope="com.anthropic.claude_code.events")


def session(*prompts):
    records = []
    for place, (prompt, tool_name) in enumerate(prompts):
        time = 100 * place + 100
        records.append(claude_code("user_prompt", time, prompt=prompt))
        if tool_name:
            records += [
                claude_code("api_request", time + 10, model="m", stop_reason="tool_use"),
                claude_code("tool_result", time + 20, tool_name=tool_name, tool_use_id=f"u{place}"),
                claude_code("api_request", time + 30, model="m", stop_reason="end_turn"),
                claude_code("assistant_response", time + 31, response=f"Did {tool_name}."),
            ]
    return run(*records)


def test_a_coding_agent_s_prompts_are_turns_but_not_its_commands_and_notices():
    notice = "<task-notification>done</task-notification>"
    found = session(
        ("/model", None), ("Fix it.", "Edit"), (notice, "Read"), ("Push.", "Bash"), ("/exit", None)
    )
    assert turns_of(found) == [("Fix it.", ["Edit", "Read"], "Did Read."), ("Push.", ["Bash"], "Did Bash.")]
    assert (found.user_messages, found.gaps) == (["Fix it.", notice, "Push."], [])


def test_a_logged_prompt_whose_work_never_arrived_leaves_the_end_unseen():
    found = session(("Fix it.", "Edit"), ("Push.", None))
    assert ([turn.input for turn in found.turns], kinds(found)) == (["Fix it.", "Push."], ["no_end"])


@pytest.mark.parametrize("seed", range(20))
def test_conversations_that_go_on_side_by_side_are_read_back_as_made(seed):
    rng, spans, made = random.Random(seed), [], {}
    for number in range(3):
        talk = Talk(f"c{number}", clock=rng.randrange(300))
        made[talk.name] = [
            (rng.choice(["Yes", "No"]), rng.choices("ab", k=rng.randrange(3)), rng.choice(["Sure?", "Done."]))
            for _ in range(rng.randrange(2, 7))
        ]
        spans += flat(talk.turn(*turn) for turn in made[talk.name])
    found = runs(*rng.sample(spans, len(spans)))
    assert {one.id: turns_of(one) for one in found} == made
    assert all(one.complete for one in found)


def test_a_resume_that_repeats_the_user_s_words_is_no_new_turn():
    said = {ID: "c", "gen_ai.input.messages": [user("Refund it.")]}
    paused = agent("a", None, 0, 9, extra=said), chat("m", "a", 1, 2, [ask("refund", "1")])
    resumed = (
        agent("a", None, 20, 29, extra=said, trace="t2"),
        tool("t", "a", 21, 22, "refund", "1", {"gen_ai.tool.call.result": "ok"}, trace="t2"),
        chat("m", "a", 23, 24, [text("Done.")], trace="t2"),
    )
    assert turns_of(run(*paused, *resumed)) == [("Refund it.", ["refund"], "Done.")]


def test_a_picture_with_no_words_starts_a_turn_and_an_approval_does_not():
    picture, approval = (
        message("user", {"type": "uri"}),
        message("user", {"type": "function_approval_response"}),
    )
    assert len(run(*Talk().turn("a"), *later([user("a"), assistant("ok"), picture])).turns) == 2
    paused = agent("x", None, 0, 9, extra={ID: "c"}), chat("y", "x", 1, 2, [ask("refund", "1")], [user("a")])
    history = [user("a"), message("assistant", ask("refund", "1")), approval, answer("1", "ok")]
    assert len(run(*paused, *later(history)).turns) == 1


def test_the_time_that_the_user_takes_is_not_the_agent_s():
    paused = (
        agent("a", None, 0, 10, extra={ID: "c"}, trace="t0"),
        chat("m", "a", 1, 2, [ask("refund", "1")], trace="t0"),
    )
    resumed = agent("a", None, 60, 70, extra={ID: "c"}), tool("t", "a", 61, 62, "refund", "1")
    answered = chat("m", "a", 63, 64, [text("Done.")])
    found = run(*paused, *resumed, answered, *later(None))
    assert (found.duration, found.of_turn(found.turns[0]).duration) == (29 * MS, 20 * MS)


def test_a_call_with_no_span_is_doubted_when_another_turn_has_tool_spans():
    first, second, third = three_turns(Talk())
    without_span = [one for one in third if not one.span_id.startswith("t")]
    assert [step.status for step in run(*first, *second, *without_span).steps] == ["ok", "requested"]


@pytest.mark.parametrize("words", ["Where is it?", "Refund it."])
@pytest.mark.parametrize("preamble", [[assistant("Hello!")], [user("An example"), assistant("Its answer")]])
def test_a_greeting_or_an_example_is_no_history_of_a_reused_id(preamble, words):
    talk, spans = Talk(), []
    for message_, tools in (("Where is it?", ["look_up"]), (words, ["refund"])):
        talk.history = list(preamble)
        spans += talk.turn(message_, tools, "Here you are.")
    spans += talk.turn("Thanks", [], "Bye.")
    assert [[tools for _, tools, _ in turns_of(one)] for one in runs(*spans)] == [
        [["look_up"]],
        [["refund"], []],
    ]


@pytest.mark.parametrize(
    "summary",
    [
        user("Here is a summary of the conversation to date:\n\nThe order came."),
        message("system", text("You help.\nConversation summary: the order came.")),
    ],
)
def test_a_summary_in_place_of_the_history_splits_nothing(summary):
    talk = Talk()
    first = talk.turn("Where is it?", ["look_up"], "Delivered.")
    talk.history = [summary]
    assert turns_of(run(*first, *talk.turn("Yes", ["refund"], "Done."))) == THREE_TURNS[::2]


@pytest.mark.parametrize("name", ["****", "[REDACTED]", "None", "undefined"])
def test_a_mask_or_a_null_is_no_conversation_id(name):
    talk = Talk(name, content=False)
    assert len(runs(*talk.turn("a", ["look_up"], trace="1"), *talk.turn("b", ["refund"], trace="2"))) == 2
