"""Telemetry with only model spans, which must show each tool call or admit that it may lack one."""

import pytest

from otel_evals.telemetry.records import KIND_CLIENT, KIND_SERVER

from support.spans import agent, answer, ask, chat, message, run, runs, span, text, tool, tools

APP = span("app", None, 0, 100)
FINISH = "gen_ai.response.finish_reasons"
ASKED = [message("user", text("hi"))]


def gaps(found):
    return [gap.kind for gap in found.gaps]


def test_text_beside_a_request_that_was_not_recorded_is_a_gap():
    asking = chat("m1", "app", 1, 2, [text("Let me see.")], extra={FINISH: ["tool_call"]})
    assert gaps(run(APP, asking, chat("m2", "app", 5, 6, [text("bye")]))) == ["hidden_tools"]


@pytest.mark.parametrize(
    ("values", "complete"),
    [
        ({FINISH: ["stop"]}, True),
        ({}, False),
        ({FINISH: ["completed"]}, False),
        ({FINISH: ["stop"], "gen_ai.operation.name": "generate_content"}, False),
        ({"anthropic.message.stop_reason": "end_turn"}, True),
        ({"anthropic.message.stop_reason": "tool_use"}, False),
        ({"gen_ai.response.finish_reason": "FinishReason.TOOL_CALLS"}, False),
    ],
)
def test_without_content_only_a_telling_finish_reason_rules_tools_out(values, complete):
    last = chat("m2", "app", 5, 6, extra={FINISH: ["stop"]})
    assert run(APP, chat("m1", "app", 1, 2, extra=values), last).complete is complete


def test_openinference_says_stop_for_every_call_to_the_responses_api():
    values = {"openinference.span.kind": "LLM", "llm.finish_reason": "stop"}
    calls = [span(f"m{n}", "app", n, n + 1, values, name="Response") for n in (1, 5)]
    assert gaps(run(APP, *calls)) == ["hidden_tools"]


def test_a_result_whose_request_is_nowhere_is_a_gap():
    assert gaps(run(chat("m", None, 1, 2, [text("bye")], [answer("c1", "found")]))) == ["hidden_tools"]


def test_a_lone_model_call_is_a_whole_run_only_with_its_content():
    assert gaps(run(chat("m", None, 1, 2, extra={FINISH: ["stop"]}))) == ["no_end"]
    assert run(chat("m", None, 1, 2, [text("bye")], ASKED)).complete


def test_a_request_under_its_item_id_gets_the_result_that_follows():
    found = run(
        APP,
        chat("m1", "app", 1, 2, [ask("look", "fc_1")], ASKED),
        chat("m2", "app", 5, 6, [text("bye")], [answer("call_1", "found")]),
    )
    assert [(step.result, step.status) for step in found.steps] == [("found", "ok")]


def test_calls_listed_beside_the_parts_are_requests():
    call = {"id": "c1", "type": "function", "function": {"name": "look", "arguments": "{}"}}
    reply = {"gen_ai.output.messages": [{"role": "assistant", "parts": [], "tool_calls": [call]}]}
    assert tools(run(APP, chat("m", "app", 1, 2, extra=reply))) == ["look"]


def test_a_whole_responses_request_gives_the_input():
    values = {"langfuse.observation.type": "generation", "langfuse.observation.output": "bye"}
    for asked in ("hi", [{"role": "user", "content": "hi"}]):
        found = run(span("m", None, 1, 2, values | {"langfuse.observation.input": {"input": asked}}))
        assert found.input == "hi"


def test_a_repeated_response_id_joins_only_calls_that_start_together():
    same = {"gen_ai.response.id": "msg_0123456789abcdef"}
    calls = [chat(f"m{n}", None, n, n + 50, [text("bye")], ASKED, same, trace=f"t{n}") for n in (0, 2, 900)]
    assert [found.model_calls for found in runs(*calls)] == [1, 1]


def test_an_mcp_servers_own_trace_repeats_no_step():
    session = {"resource": {"session": "s"}}
    served = {"mcp.method.name": "tools/call", "gen_ai.tool.call.result": "found"}
    found = run(
        agent("a", None, 0, 9, **session),
        tool("t", "a", 1, 4, "look", "c1", **session),
        tool("s", None, 2, 3, "look", extra=served, trace="t2", kind=KIND_SERVER, **session),
        chat("m", "a", 5, 6, [text("bye")], **session),
        group_by="session",
    )
    assert [(step.span_id, step.result) for step in found.steps] == [("t", "found")]
    assert found.complete


def test_a_model_call_under_a_gateways_own_operation_name_counts():
    values = {"gen_ai.operation.name": "acompletion", "gen_ai.request.model": "m"}
    assert tools(run(APP, chat("m", "app", 1, 2, [ask("deploy", "c1")], extra=values))) == ["deploy"]


def test_the_responses_apis_own_tools_are_steps():
    items = [
        {"type": "web_search_call", "id": "ws_1", "status": "completed", "action": {"query": "x"}},
        {"type": "mcp_call", "id": "mcp_1", "name": "delete", "arguments": "{}", "error": "refused"},
        {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "bye"}]},
    ]
    reply = {"gen_ai.output.messages": {"object": "response", "output": items}}
    found = run(APP, chat("m", "app", 1, 2, extra=reply))
    assert [(step.tool, step.arguments, step.status) for step in found.steps] == [
        ("web_search", {"query": "x"}, "ok"),
        ("delete", {}, "error"),
    ]
    assert found.output == "bye"


def test_a_hosted_agents_unanswered_request_may_have_run():
    reply = {"gen_ai.output.messages": [message("assistant", ask("deploy", "c1"))]}
    (step,) = run(agent("a", None, 0, 9, extra=reply)).steps
    assert (step.tool, step.status) == ("deploy", "requested")


def test_a_word_after_the_tools_name_in_the_span_name_is_left_out():
    assert tools(run(APP, span("t", "app", 1, 2, name="execute_tool load_skill pdf"))) == ["load_skill"]


@pytest.mark.parametrize(("parent", "partial"), [("lost", True), ("a", False)])
def test_a_request_under_a_lost_span_shows_that_an_agents_tokens_are_missing(parent, partial):
    usage = {"gen_ai.usage.input_tokens": 5, "gen_ai.usage.output_tokens": 1}
    found = run(
        agent("a", None, 0, 100),
        span("http", parent, 1, 2, kind=KIND_CLIENT),
        tool("t", "a", 3, 9, "delegate"),
        chat("m", "t", 4, 5, [text("done")], extra=usage),
    )
    assert (found.partial_tokens, found.partial_model_calls) == (partial, partial)


def test_a_sub_agent_whose_span_hangs_beside_its_tool_call_does_not_give_the_answer():
    found = run(
        agent("a", None, 0, 100),
        tool("t", "a", 3, 9, "delegate"),
        span(
            "w",
            "a",
            4,
            8,
            {
                "gen_ai.operation.name": "invoke_workflow",
                "gen_ai.output.messages": [message("ai", text("no"))],
            },
        ),
        chat("m", "a", 10, 11, [text("bye")]),
    )
    assert found.output == "bye"


def test_an_empty_reply_that_asked_for_a_tool_is_a_gap_though_other_tools_have_spans():
    asks = [chat(f"m{n}", "a", n, n + 1, [text("")], extra={FINISH: ["tool-calls"]}) for n in (1, 5)]
    rest = agent("a", None, 0, 20), tool("t", "a", 3, 4, "search"), chat("m9", "a", 9, 10, [text("bye")])
    assert (gaps(run(*rest, asks[0])), gaps(run(*rest, *asks))) == ([], ["hidden_tools"])
