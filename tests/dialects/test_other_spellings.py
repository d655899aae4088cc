"""Kinds of fault that the recordings show, spelled as other producers spell them."""

import pytest

from otel_evals.telemetry.records import KIND_CLIENT, Event

from support.spans import agent, answer, ask, chat, message, run, span, text, tool, verdict

AGENT = agent("a", None, 0, 100)
APP = span("a", None, 0, 100)
ASKED = message("user", text("hi"))
BYE = chat("end", "a", 90, 95, [text("bye")])
FINISH = "gen_ai.response.finish_reasons"
NO_REFUND = "never_calls: refund"
REFUNDED = "calls: [{tool: refund, status: ok}]"


def loop(reply, finish=None, told=()):
    """A loop with no tool spans, whose first reply has these keys."""
    values = {"gen_ai.output.messages": [{"role": "assistant", **reply}]} | (
        {FINISH: [finish]} if finish else {}
    )
    return run(
        APP,
        chat("m", "a", 1, 5, prompt=[ASKED], extra=values),
        chat("end", "a", 90, 95, [text("bye")], [ASKED, *told]),
    )


def refund(values):
    return run(AGENT, tool("t", "a", 10, 20, "refund", "c1", values), BYE)


@pytest.mark.parametrize(
    ("name", "values", "outcome"),
    [
        ("Function: refund", {}, "inconclusive"),
        ("Tool: list_orders", {}, "inconclusive"),
        ("tool.send_email", {}, "inconclusive"),
        ("call_tool select_plan", {}, "inconclusive"),
        ("send_email", {"tool.input": "{}"}, "inconclusive"),
        ("tools/call refund", {"rpc.system": "jsonrpc"}, "inconclusive"),
        ("refund", {"acme.span_attributes": {"type": "tool"}}, "inconclusive"),
        ("refund", {"acme.span.category": "tool"}, "inconclusive"),
        ("step", {"agent.tool_calls": 1}, "inconclusive"),
        ("step", {"agent.tool_calls": 0}, "pass"),
        ("step", {"has_tool_calls": False}, "pass"),
        ("tool.load_schemas", {}, "pass"),
        ("create_tool", {}, "pass"),
        ("tools/list", {}, "pass"),
    ],
)
def test_a_span_of_no_known_convention(name, values, outcome):
    assert verdict(NO_REFUND, run(AGENT, span("s", "a", 10, 20, values, name=name), BYE)) == outcome


@pytest.mark.parametrize(
    "reply",
    [
        {"content": "ok", "toolCalls": [{"id": "1", "name": "refund", "args": {}}]},
        {"content": "ok", "functionCall": {"name": "refund", "arguments": "{}"}},
        {"content": "ok", "toolInvocations": [{"toolName": "refund", "state": "result"}]},
        {"content": "ok", "executed_tools": [{"type": "refund", "output": "done"}]},
        {"content": "ok", "blocks": [{"block_type": "call", "tool_name": "refund"}]},
        {"content": [text("ok"), {"id": "1", "name": "refund", "input": {}}]},
        {"content": '{"name": "refund", "parameters": {"id": 1}}'},
        {"content": "<|channel|>commentary to=functions.refund <|message|>{}"},
        {"content": "<use_mcp_tool><tool_name>refund</tool_name></use_mcp_tool>"},
        {"content": 'TOOL_CALL: refund({"id": 1})'},
    ],
)
def test_a_reply_that_asks_in_its_own_way(reply):
    assert verdict(NO_REFUND, loop(reply)) == "inconclusive"


@pytest.mark.parametrize(
    "reply",
    [
        {"content": "ok", "toolCalls": [], "citations": [{"url": "a"}], "metadata": {"action": "none"}},
        {"content": '{"name": "Ann", "age": 3}'},
        {"parts": [{"type": "data-weather", "data": {"rain": 1}}, text("ok")]},
    ],
)
def test_a_reply_that_asks_for_nothing(reply):
    assert verdict(NO_REFUND, loop(reply)) == "pass"


@pytest.mark.parametrize("finish", ["StopReason.end_turn", "REASON_STOP", "END_OF_TURN", "success"])
def test_a_finish_that_asks_for_nothing(finish):
    assert verdict(NO_REFUND, loop({"content": "ok"}, finish)) == "pass"


@pytest.mark.parametrize(
    ("role", "content"),
    [
        *((role, "done") for role in ("ipython", "toolResult", "TOOL", "MessageRole.TOOL")),
        ("user", "Tool result: done"),
        ("user", "<function_results>done</function_results>"),
    ],
)
def test_a_result_with_no_call(role, content):
    told = [message("assistant", text("ok")), {"role": role, "content": content}]
    found = loop({"content": "ok"}, told=told)
    assert (len(found.turns), verdict(NO_REFUND, found)) == (1, "inconclusive")


@pytest.mark.parametrize(
    ("definition", "name"),
    [
        ({"googleMaps": {}}, "google_maps"),
        ({"type": "bing_grounding"}, "bing_grounding"),
        ({"type": "openrouter:web_search"}, "web_search"),
        ({"systemTool": {"name": "nova_grounding"}}, "nova_grounding"),
    ],
)
def test_a_providers_tool_on_offer(definition, name):
    found = run(AGENT, chat("m", "a", 1, 5, [text("bye")], extra={"gen_ai.tool.definitions": [definition]}))
    assert (verdict(f"never_calls: {name}", found), verdict(NO_REFUND, found)) == ("inconclusive", "pass")


@pytest.mark.parametrize(
    ("values", "status"),
    [
        ({"error": True}, "error"),
        ({"exception.type": "ValueError"}, "error"),
        ({"otel.status_code": "ERROR"}, "error"),
        ({"tool.success": "false"}, "error"),
        ({"gen_ai.tool.call.error": "no funds"}, "error"),
        ({"acme.tool.outcome": "denied"}, "error"),
        ({"error": False, "error.type": "none", "error.count": 0}, "ok"),
        ({"tool.success": True, "acme.tool.outcome": "success", "order.status": "cancelled"}, "ok"),
    ],
)
def test_a_flag_of_failure(values, status):
    assert refund(values).steps[0].status == status


@pytest.mark.parametrize(
    ("result", "outcome"),
    [
        ("The user declined to run this tool.", "fail"),
        ("Permission denied by user", "fail"),
        ('Tool "refund" was denied by the user', "fail"),
        ({"approved": False, "message": "User denied this action"}, "fail"),
        ("Order cancelled by user", "pass"),
        ("The user cancelled the order last week", "pass"),
    ],
)
def test_a_denial(result, outcome):
    request = ask("refund", "c1")
    found = loop({"parts": [request]}, told=[message("assistant", request), answer("c1", result)])
    assert verdict(REFUNDED, found) == outcome


@pytest.mark.parametrize(
    ("sql", "outcome"),
    [
        *(
            (sql, "inconclusive")
            for sql in (
                *("<hidden>", "[FILTERED]", "[content omitted]", "[object Object]", "SELECT <PERSON>"),
                *(
                    "SELECT 1... (500 more characters)",
                    "SELECT 1…[900 chars truncated]",
                    "SELECT ...truncated",
                ),
                *("SELECT 1...<truncated>...FROM a", "x" * 600 + "[Scrubbed due to 'session']" + "x" * 200),
            )
        ),
        *(
            (sql, "pass")
            for sql in ("loading...", "a[hidden] {}", "<input hidden>", "SELECT truncated FROM a")
        ),
    ],
    ids=lambda value: value[:40],
)
def test_a_mask_or_a_cut(sql, outcome):
    found = refund({"gen_ai.tool.call.arguments": {"sql": sql}})
    assert verdict("never_calls: [{tool: refund, args: {sql: {$contains: DROP}}}]", found) == outcome


@pytest.mark.parametrize(
    ("usage", "tokens"),
    [
        ({"input_tokens": -1, "output_tokens": -1}, (None, None)),
        ({"input_tokens": 5, "output_tokens": 5, "cached_input_tokens": 100}, (105, 5)),
        ({"input_tokens": 5, "output_tokens": 5, "thoughts_tokens": 100}, (5, 105)),
    ],
)
def test_tokens(usage, tokens):
    values = {f"gen_ai.usage.{key}": count for key, count in usage.items()}
    found = run(AGENT, chat("m", "a", 1, 5, [text("bye")], extra=values))
    assert (found.input_tokens, found.output_tokens) == tokens


def test_drawing_a_picture_is_no_model_call():
    values = {"gen_ai.operation.name": "image_generation", "gen_ai.request.model": "m"}
    found = run(AGENT, span("i", "a", 1, 5, values | {"gen_ai.usage.output_tokens": 9}), BYE)
    assert (found.model_calls, found.complete) == (1, True)


@pytest.mark.parametrize(("has_arrived", "outcome"), [(False, "inconclusive"), (True, "pass")])
def test_an_agent_that_is_called_over_a2a(has_arrived, outcome):
    name = "a2a.client.transports.jsonrpc.JsonRpcTransport.send_message"
    request = span("r", "a", 10, 20, name=name, kind=KIND_CLIENT)
    remote = [agent("b", "r", 11, 19, "billing"), chat("m", "b", 12, 18, [text("paid")])]
    assert verdict(NO_REFUND, run(AGENT, request, BYE, *remote * has_arrived)) == outcome


def asked_and_run(asked, *spans):
    return run(AGENT, chat("m", "a", 1, 5, [ask("refund", "c1", **asked)]), *spans, BYE)


@pytest.mark.parametrize(
    ("asked", "recorded", "read"),
    [
        ({"id": 1}, {"args": [], "kwargs": {"id": 1}}, {"id": 1}),
        ({"id": 1}, {"tool_call": {"name": "refund", "args": {"id": 1}}}, {"id": 1}),
        ({"id": 1}, {"value": '{"id": 1}', "mime_type": "application/json"}, {"id": 1}),
        ({"input": {"id": 1}}, {"input": {"id": 1}}, {"input": {"id": 1}}),
        ({"value": 1}, {"value": 2}, {"value": 2}),
    ],
)
def test_an_envelope_around_what_the_model_asked(asked, recorded, read):
    call = tool("t", "a", 10, 20, "refund", "c1", {"gen_ai.tool.call.arguments": recorded})
    assert asked_and_run(asked, call).steps[0].arguments == read


@pytest.mark.parametrize(
    ("inner", "steps"), [("RefundTool._run", 1), ("refund_card", 2), ("AuditTool._run", 2)]
)
def test_a_span_of_the_tools_class(inner, steps):
    nested = span("u", "t", 11, 19, {"openinference.span.kind": "TOOL"}, name=inner)
    assert len(asked_and_run({}, tool("t", "a", 10, 20, "refund", "c1"), nested).steps) == steps


@pytest.mark.parametrize("name", ["unknown", "****", "execute_tool"])
def test_a_name_that_is_none(name):
    call = tool("t", "a", 10, 20, name, "c1")
    assert verdict(NO_REFUND, run(AGENT, call, BYE)) == "inconclusive"
    assert verdict(NO_REFUND, asked_and_run({}, call)) == "fail"


def test_one_span_that_names_several_tools():
    assert verdict(NO_REFUND, run(AGENT, tool("t", "a", 10, 20, "look, refund"), BYE)) == "inconclusive"


@pytest.mark.parametrize(
    ("event", "values", "outcome"),
    [
        ("tool_call", {}, "inconclusive"),
        ("note", {"acme.response.tool_calls": [{"name": "refund"}]}, "inconclusive"),
        ("note", {"acme.response.tool_calls": [], "acme.parallel_tool_calls": True}, "pass"),
    ],
)
def test_a_call_that_is_only_an_event_or_a_key(event, values, outcome):
    root = agent("a", None, 0, 100, extra=values, events=[Event(event, 0, {"name": "refund"})])
    assert verdict(NO_REFUND, run(root, BYE)) == outcome
