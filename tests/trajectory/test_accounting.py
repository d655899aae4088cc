"""A pass on absence needs every reply, result and span explained, whoever the producer is."""

import pytest

from otel_evals.telemetry.records import KIND_CLIENT

from support.spans import agent, answer, ask, chat, message, run, span, text, tool, tools, verdict

AGENT = agent("a", None, 0, 100)
APP = span("a", None, 0, 100)
FINISH = "gen_ai.response.finish_reasons"
ASKED = [message("user", text("hi"))]
BYE = chat("end", "a", 90, 95, [text("bye")])
LOOKED = chat("m0", "a", 1, 2, [ask("look", "c0")]), tool("t0", "a", 3, 4, "look", "c0")


def gap_of(*records):
    found = run(*records)
    assert verdict("never_calls: refund", found) == ("inconclusive" if found.gaps else "pass")
    return found.gaps[0].message if found.gaps else None


@pytest.mark.parametrize(
    "part",
    [
        {"type": "acme_action", "op": "refund"},
        {"type": "widget", "payload": {"do": "refund"}},
        {"type": "tool_call", "id": "c1", "arguments": {}},
        {"toolInvocation": {"name": "refund"}},
    ],
)
def test_a_part_that_may_be_a_call_is_a_gap_until_a_step_explains_it(part):
    reply = chat("m", "a", 10, 11, [part, text("One moment.")])
    assert "part of a kind" in gap_of(AGENT, *LOOKED, reply, BYE)
    assert gap_of(AGENT, *LOOKED, reply, tool("t", "a", 12, 13, "other"), BYE) is None


@pytest.mark.parametrize("mask", ["[REDACTED]", "****", "[Scrubbed due to 'auth']"])
def test_a_request_whose_name_is_masked_may_be_for_any_tool(mask):
    assert gap_of(AGENT, chat("m", "a", 10, 11, [ask(mask, "c1")], ASKED), BYE)


def test_a_known_request_does_not_explain_the_unknown_part_beside_it():
    reply = chat("m", "a", 1, 2, [ask("look", "c0"), {"type": "shell_exec"}])
    assert "part of a kind" in gap_of(AGENT, reply, LOOKED[1], BYE)


@pytest.mark.parametrize(
    "part",
    [
        {"type": "reasoning", "content": "hm"},
        {"type": "redacted_thinking", "data": "x"},
        {"type": "blob", "modality": "image", "content": "AAAA"},
        {"type": "aside", "content": "plain words"},
        {"type": "step-start"},
        {"inline_data": {"mime_type": "image/png"}, "function_call": None},
    ],
)
def test_other_parts_are_no_gap(part):
    assert gap_of(AGENT, chat("m", "a", 1, 2, [part, text("bye")])) is None


@pytest.mark.parametrize(
    ("reason", "is_gap"),
    [
        ("requires_action", True),
        ("pause_turn", True),
        ("TOOL_USE", True),
        ("MAX_TOKENS", False),
        ("eot", False),
    ],
)
def test_a_last_reply_whose_finish_reason_sounds_like_a_call(reason, is_gap):
    assert (
        bool(gap_of(AGENT, *LOOKED, chat("m", "a", 8, 9, [text("so")], extra={FINISH: [reason]}))) is is_gap
    )


@pytest.mark.parametrize(
    ("more", "is_gap"),
    [
        ({}, True),
        ({"extra": {FINISH: ["wibble"]}}, True),
        ({"extra": {FINISH: ["stop"], "gen_ai.provider.name": "ollama"}}, True),
        ({"extra": {FINISH: ["stop"]}}, False),
        ({"extra": {"error.type": "RateLimit"}}, False),
        ({"status": 2}, False),
    ],
)
def test_an_unrecorded_reply_that_led_to_no_step_among_traced_tools(more, is_gap):
    assert bool(gap_of(AGENT, *LOOKED, chat("m", "a", 10, 11, **more), BYE)) is is_gap


def test_the_next_prompt_can_show_that_an_unrecorded_reply_was_plain():
    history = [*ASKED, message("assistant", text("Draft.")), message("system", text("Shorter."))]
    assert gap_of(AGENT, chat("m", "a", 1, 2), chat("end", "a", 5, 6, [text("bye")], history)) is None


def test_the_history_shows_a_call_whose_model_span_and_tool_span_are_both_lost():
    history = [*ASKED, message("assistant", ask("look", "c0")), answer("c0", "seen")]
    assert gap_of(AGENT, *LOOKED, chat("end", "a", 8, 9, [text("bye")], history)) is None
    history += [message("assistant", ask("refund", "c1")), answer("c1", "sent")]
    assert "result of a call" in gap_of(AGENT, *LOOKED, chat("end", "a", 8, 9, [text("bye")], history))


def test_results_of_an_earlier_turn_or_of_the_agent_before_are_not_surplus():
    history = [*ASKED, message("assistant", ask("look", "c0")), answer("c0", "seen")]
    assert gap_of(AGENT, chat("m", "a", 8, 9, [text("bye")], [*history, *ASKED])) is None
    second = agent("b", "a", 10, 20, "second"), chat("m", "b", 11, 12, [text("bye")], history)
    assert gap_of(AGENT, *LOOKED, *second) is None


@pytest.mark.parametrize(
    "reply",
    [
        "**Action:** refund\n**Action Input:** {}",
        'Action:\n```\n{"action": "refund"}\n```',
        "Action 1: Refund[7]",
        '<tool_call>{"name": "refund"}</tool_call>',
        '<function_calls><invoke name="refund"/></function_calls>',
        '[TOOL_CALLS] [{"name": "refund"}]',
    ],
)
def test_a_call_in_the_text_of_a_reply_needs_a_span(reply):
    asking = chat("m", "a", 1, 2, [text(reply)])
    assert "in the text" in gap_of(AGENT, asking, BYE)
    assert gap_of(AGENT, asking, tool("t", "a", 3, 4, "other"), BYE) is None


def test_prose_about_an_action_is_no_call():
    assert gap_of(AGENT, chat("m", "a", 1, 2, [text("Action: call the customer on Monday.")]), BYE) is None


def test_a_result_as_text_shows_a_call_in_a_syntax_of_its_own():
    told = [*ASKED, message("assistant", text("!refund 7")), message("user", text("Observation: sent"))]
    asking = chat("m", "a", 1, 2, [text("!refund 7")], ASKED)
    assert "in the text" in gap_of(AGENT, asking, chat("end", "a", 5, 6, [text("bye")], told))


def test_an_empty_agent_needs_an_answer_an_error_or_a_twin():
    assert "no child" in gap_of(AGENT, *LOOKED, agent("b", "a", 10, 20, "helper"), BYE)
    for more in ({"extra": {"gen_ai.completion": "Done."}}, {"status": 2}):
        assert gap_of(AGENT, *LOOKED, agent("b", "a", 10, 20, "helper", **more), BYE) is None
    assert gap_of(span("r", None, 0, 100), agent("a", "r", 0, 100), agent("b", "r", 0, 100), BYE) is None


def test_a_remote_agent_needs_the_spans_of_its_service():
    values = {"server.address": "agents.example", "gen_ai.completion": "Done."}
    remote = agent("b", "a", 10, 20, "billing", values, kind=KIND_CLIENT)
    assert "another service" in gap_of(AGENT, remote, BYE)
    assert gap_of(AGENT, remote, chat("m", "b", 11, 12, [text("Done.")]), BYE) is None


def test_a_span_that_stands_for_several_is_a_gap_unless_they_are_queries():
    merged = {"span.composite.count": 4}
    assert "stands for 4" in gap_of(AGENT, tool("t", "a", 3, 4, "look", extra=merged), BYE)
    assert gap_of(AGENT, span("q", "a", 3, 4, merged | {"db.system": "redis"}), BYE) is None


def test_dropped_attributes_matter_only_where_the_rest_leaves_the_span_unclear():
    lost = {"dropped_attributes": 3}
    assert "lost attributes" in gap_of(AGENT, span("x", "a", 3, 4, {"row.1": 1}, **lost), BYE)
    assert gap_of(AGENT, span("x", "a", 3, 4, {"http.request.method": "GET"}, **lost), BYE) is None
    assert gap_of(AGENT, *LOOKED, span("x", "t0", 3, 4, **lost), BYE) is None
    assert gap_of(span("r", None, 0, 100, **lost), agent("a", "r", 0, 100), BYE) is None
    assert gap_of(AGENT, chat("m", "a", 1, 2, [text("bye")], **lost)) is None


def test_an_indexed_reply_at_the_edge_of_the_attributes_may_have_lost_its_calls():
    kind, reply = {"openinference.span.kind": "LLM"}, {"llm.output_messages.0.message.content": "so"}
    reply = {"llm.output_messages.0.message.role": "assistant", **reply}
    assert "lost attributes" in gap_of(APP, span("m", "a", 1, 2, kind | reply, dropped_attributes=2))
    assert (
        gap_of(APP, span("m", "a", 1, 2, {"llm.model_name": "m"} | reply | kind, dropped_attributes=2))
        is None
    )


@pytest.mark.parametrize(
    ("name", "values", "is_gap"),
    [
        ("work", {"acme.tool_name": "refund"}, True),
        ("work", {"acme.kind": "FunctionCall"}, True),
        ("work", {"sentry.op": "ai.tool"}, True),
        ("ToolExecutor.run", {}, True),
        ("refund.tool", {}, True),
        ("list_tools", {}, False),
        ("load tool definitions", {"acme.tool.count": 3}, False),
        ("plan", {"acme.tools": ["refund"], "acme.tool_choice": "auto"}, False),
        ("GET /tool/7", {"http.request.method": "GET"}, False),
        ("toolbar render", {"code.function": "render"}, False),
    ],
)
def test_a_span_in_no_known_convention_that_speaks_of_a_call(name, values, is_gap):
    assert bool(gap_of(AGENT, *LOOKED, span("x", "a", 10, 11, values, name=name), BYE)) is is_gap


def test_a_known_call_explains_such_a_span_but_not_one_for_another_tool():
    assert gap_of(AGENT, *LOOKED, span("x", "a", 3, 4, {"acme.tool.name": "look"}), BYE) is None
    assert gap_of(AGENT, *LOOKED, span("x", "a", 2.5, 5, name="run tools"), BYE) is None
    assert "convention" in gap_of(AGENT, *LOOKED, span("x", "a", 3, 4, {"acme.tool.name": "refund"}), BYE)


def test_a_result_with_no_span_among_traced_tools_may_not_have_run():
    told = [*ASKED, message("assistant", ask("refund", "c1")), answer("c1", "Skipped by policy.")]
    loop = chat("m", "a", 5, 6, [ask("refund", "c1")]), chat("end", "a", 8, 9, [text("bye")], told)
    assert verdict("calls: refund", run(AGENT, *loop)) == "pass"
    for rule in ("calls: refund", "never_calls: refund"):
        assert verdict(rule, run(AGENT, *LOOKED, *loop)) == "inconclusive"


def test_a_span_named_after_its_wrapper_takes_the_name_and_arguments_of_the_request():
    wrapper = {"openinference.span.kind": "TOOL", "input.value": {"ctx": 1}}
    asking = chat("m", "a", 1, 2, [ask("send_mail", "c1", to="x")])
    found = run(AGENT, asking, span("t", "a", 3, 4, wrapper, name="SendMailHandler"), BYE)
    assert [(step.tool, step.arguments, step.status) for step in found.steps] == [
        ("send_mail", {"to": "x"}, "ok")
    ]


def test_two_instrumentations_of_one_convention_make_one_step():
    copies = [tool(f"t{scope}", "a", 3, 4, "look", "c0", scope=scope) for scope in "xy"]
    assert tools(run(AGENT, LOOKED[0], *copies, BYE)) == ["look"]


@pytest.mark.parametrize(("second_result", "steps"), [("receipt 1", 1), ("receipt 2", 2)])
def test_a_replay_is_one_step_but_a_second_execution_is_another(second_result, steps):
    spans = [span("r", None, 0, 100)]
    for at, result in ((10, "receipt 1"), (50, second_result)):
        spans += [
            agent(f"a{at}", "r", at, at + 9),
            chat(f"m{at}", f"a{at}", at, at + 1, [ask("pay", "c1")], ASKED, {"gen_ai.response.id": "r1"}),
            tool(f"t{at}", f"a{at}", at + 2, at + 3, "pay", "c1", {"gen_ai.tool.call.result": result}),
        ]
    assert len(run(*spans).steps) == steps


def test_a_replay_of_a_replay_with_a_reused_call_id():
    spans = [
        span("r", None, 0, 100),
        agent("a", "r", 10, 19),
        agent("b", "r", 30, 59),
        agent("c", "r", 70, 99),
    ]
    for owner, at, reply in (("a", 10, "r1"), ("b", 30, "r1"), ("b", 40, "r2"), ("c", 70, "r2")):
        spans += [
            chat(f"m{at}", owner, at, at + 1, [ask("pay", "c1")], ASKED, {"gen_ai.response.id": reply}),
            tool(f"t{at}", owner, at + 2, at + 3, "pay", "c1", {"gen_ai.tool.call.result": "paid"}),
        ]
    assert tools(run(*spans)) == ["pay", "pay"]


@pytest.mark.parametrize(("arguments", "is_gap"), [("{}", True), ('{"amount": 5}', False)])
def test_a_last_transfer_with_arguments_is_no_handoff(arguments, is_gap):
    transfer = tool("t", "a", 1, 2, "transfer_to_savings", "c1", {"gen_ai.tool.call.arguments": arguments})
    assert bool(gap_of(AGENT, transfer)) == is_gap


@pytest.mark.parametrize(("finish", "is_a_gap"), [("stop", True), ("tool_calls", False)])
def test_a_finish_reason_that_also_came_before_a_call_shows_no_final_reply(finish, is_a_gap):
    asking = chat("m0", "a", 1, 2, extra={FINISH: [finish]})
    unexplained = chat("m1", "a", 5, 6, extra={FINISH: ["stop"]})
    assert (gap_of(AGENT, asking, LOOKED[1], unexplained, BYE) is not None) is is_a_gap
