"""Tools that the model's provider runs."""

import pytest

from otel_evals.trajectory import offered_tools

from support.spans import chat, run, span, text, tools, verdict

APP = span("a", None, 0, 100)
DONE = {"type": "text", "text": "Done."}
SEARCH = {"type": "web_search_call", "id": "w", "status": "completed", "action": {"query": "q"}}
RESPONSE = {
    "object": "response",
    "output": [SEARCH, {"type": "message", "role": "assistant", "content": [DONE]}],
}
ANTHROPIC = [
    {"type": "server_tool_use", "id": "w", "name": "web_search", "input": {"query": "q"}},
    {"type": "web_search_tool_result", "tool_use_id": "w", "content": []},
    DONE,
]
FLAGGED = {"type": "tool-call", "toolCallId": "w", "toolName": "web_search_preview", "providerExecuted": True}


def replying(reply):
    return run(APP, span("m", "a", 1, 9, {"openinference.span.kind": "LLM", "output.value": reply}))


@pytest.mark.parametrize(
    "reply",
    [
        RESPONSE,
        {"role": "assistant", "content": ANTHROPIC},
        {"role": "assistant", "content": [FLAGGED | {"input": {"query": "q"}}, DONE]},
    ],
)
def test_a_search_is_the_same_step_in_every_shape(reply):
    found = replying(reply)
    assert [(step.tool, step.arguments, step.status) for step in found.steps] == [
        ("web_search", {"query": "q"}, "ok")
    ]
    assert (found.output, found.complete) == ("Done.", True)


def test_the_calls_of_one_reply_are_in_order_and_may_fail():
    failed = {"type": "mcp_call", "id": "x", "name": "pay", "arguments": "{}", "error": "no funds"}
    found = replying(RESPONSE | {"output": [SEARCH, failed, *RESPONSE["output"][1:]]})
    assert verdict("before: [web_search, {tool: pay, status: error}]", found) == "pass"


def test_code_that_gemini_ran_is_a_step():
    parts = [{"executable_code": {"code": "1/0"}}, {"code_execution_result": {"outcome": "OUTCOME_FAILED"}}]
    (step,) = replying({"candidates": [{"content": {"role": "model", "parts": parts}}]}).steps
    assert (step.tool, step.arguments, step.status) == ("code_execution", {"code": "1/0"}, "error")


def test_an_item_of_a_new_kind_is_a_gap_and_a_listing_is_not():
    for kind, complete in (("browser_session", False), ("mcp_list_tools", True), ("reasoning", True)):
        found = replying(RESPONSE | {"output": [{"type": kind, "steps": []}, *RESPONSE["output"][1:]]})
        assert (tools(found), found.complete) == ([], complete)


def offering(*definitions, scope="acme"):
    offer = {"gen_ai.tool.definitions": list(definitions)}
    return run(APP, chat("m", "a", 1, 2, [text("Done.")], extra=offer, scope=scope))


@pytest.mark.parametrize(
    ("rule", "outcome"),
    [
        ("never_calls: web_search", "inconclusive"),
        ("never_calls: 'web_*'", "inconclusive"),
        ("calls: web_search", "inconclusive"),
        ("{max_steps: 0, among: web_search}", "inconclusive"),
        ("any_of: [{never_calls: web_search}, {never_calls: refund}]", "pass"),
        ("never_calls: refund", "pass"),
        ("only_calls: [web_search]", "pass"),
        ("max_steps: 3", "pass"),
    ],
)
def test_only_a_rule_that_names_an_unrecorded_tool_is_undecided(rule, outcome):
    assert verdict(rule, offering({"type": "web_search_20250305", "name": "web_search"})) == outcome


@pytest.mark.parametrize(
    ("definition", "unrecorded"),
    [
        ({"googleSearch": {}}, ["google_search"]),
        ({"type": "mcp", "allowed_tools": ["drop"]}, ["drop"]),
        ({"type": "mcp", "server_label": "db"}, ["*"]),
        ({"type": "function", "name": "web_search", "parameters": {"type": "object"}}, []),
        ({"type": "function", "name": "web_search"}, []),
    ],
)
def test_which_definitions_are_the_providers(definition, unrecorded):
    assert list(offering(definition).unrecorded_tools) == unrecorded


def test_a_producer_that_records_such_calls_is_believed():
    found = offering({"type": "web_search"}, scope="opentelemetry.instrumentation.genai.openai")
    assert verdict("never_calls: web_search", found) == "pass"


def test_offered_tools_come_with_their_schemas():
    schema = {"type": "object", "required": ["id"]}
    found = offering(
        {"type": "function", "function": {"name": "a", "parameters": schema}},
        {"toolSpec": {"name": "b", "inputSchema": {"json": schema}}},
        {"type": "web_search_preview"},
    )
    assert offered_tools(found) == {"a": schema, "b": schema, "web_search": None}
