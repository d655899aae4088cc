"""Spans, log records and marks of producers that have no dialect."""

import json

import pytest
from msgspec.structs import replace

from otel_evals.telemetry.records import STATUS_ERROR, Batch, Event
from otel_evals.trajectory import Reading
from otel_evals.trajectory.grouping import count_calls_without_trace
from otel_evals.trajectory.losses import kind_of_loss
from otel_evals.trajectory.trace import read_trace

from support.spans import agent, answer, ask, chat, log, message, run, span, text, tool, tools, verdict

NEVER = "never_calls: [refund]"
STOP = {"gen_ai.response.finish_reasons": "stop"}
ASKED = message("user", text("Refund A1"))
ROOT = agent("a", None, 0, 100, extra={"gen_ai.output.messages": [message("assistant", text("Done"))]})
CALL = {"id": "call_1", "function": {"name": "refund", "arguments": '{"amount": 5}'}}
HISTORY = [
    {"role": "user", "content": "Refund A1"},
    {"role": "assistant", "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "call_1", "content": "sent"},
]


@pytest.mark.parametrize(
    "keys",
    [
        {"type": "function"},
        {"span_type": "Function"},
        {"acme.kind": "action"},
        {"acme.span_attributes": {"type": "function"}},
        {"ag.type.node": "tool"},
    ],
)
def test_a_function_span_is_a_gap_where_no_reply_rules_a_call_out(keys):
    work = span("f", "a", 30, 40, keys, name="refund")
    unrecorded = chat("m1", "a", 10, 20, extra=STOP), chat("m2", "a", 50, 60, extra=STOP)
    assert verdict(NEVER, run(ROOT, work)) == "inconclusive"
    assert verdict(NEVER, run(ROOT, work, *unrecorded)) == "inconclusive"


def test_a_function_span_is_a_helper_where_the_replies_are_accounted_for():
    helper = span("f", "a", 30, 40, {"type": "function"}, name="format_prompt")
    first, last = chat("m1", "a", 10, 20, extra=STOP), chat("m2", "a", 50, 60, extra=STOP)
    for others in (
        [first],
        [last],
        [chat("m1", "a", 10, 20, [text("Hm")]), last],
        [first, tool("t", "a", 22, 28, "look"), last],
        [tool("t", "f", 32, 38, "look")],
    ):
        assert verdict(NEVER, run(ROOT, helper, *others)) == "pass"


def test_an_unread_model_call_is_a_gap_unless_other_spans_show_the_work():
    unread = span("u", "a", 10, 20, {"acme.span_type": "llm"})
    assert verdict(NEVER, run(ROOT, unread)) == "inconclusive"
    assert verdict(NEVER, run(ROOT, unread, tool("t", "a", 30, 40, "look"))) == "pass"
    assert verdict(NEVER, run(ROOT, unread, chat("m", "u", 11, 19, [text("Done")]))) == "pass"


@pytest.mark.parametrize(
    ("event", "keys", "outcome"),
    [
        ("acme.tool.call", {"gen_ai.tool.name": "refund"}, "inconclusive"),
        ("acme.tool_call", {"function_name": "refund"}, "inconclusive"),
        ("task.tool_used", {"tool": "refund"}, "inconclusive"),
        ("", {"tool_name": "refund", "tool_args": "{}"}, "inconclusive"),
        ("acme.tool.call", {"gen_ai.tool.name": "look"}, "pass"),
        ("acme.tool_result", {}, "pass"),
        ("acme.tool.registered", {"tool_name": "refund"}, "pass"),
        ("", {"tool_name": "refund"}, "pass"),
    ],
)
def test_a_call_that_only_a_log_record_shows_is_a_gap(event, keys, outcome):
    found = run(ROOT, tool("t", "a", 10, 20, "look"), log(event, "a", 90, keys))
    assert (tools(found), verdict(NEVER, found)) == (["look"], outcome)


def test_unknown_records_of_calls_outside_any_run_are_a_loss():
    def loss(spans, logs):
        return kind_of_loss(read_trace("t1", Batch(spans, logs), Reading()))

    model, function = (span(kind, None, 0, 1, {"span_type": kind}) for kind in ("LLM", "Function"))
    assert loss([], [log("acme.tool_call", "", 1, {"tool": "refund"})]) == "unknown_logs"
    assert loss([model, function], []) == "unknown_convention"
    assert loss([function], []) is None
    assert count_calls_without_trace(Batch([], [log("task.tool_used", "", 1, trace="")])) == 1


@pytest.mark.parametrize(
    ("keys", "more", "status"),
    [
        ({"tool.function_name": "refund", "tool.result_status": "error"}, {}, "error"),
        ({"acme.tool_call_id": "call_1"}, {"status": STATUS_ERROR}, "error"),
        ({"tool.function_name": "refund", "tool.result_status": "success"}, {}, "ok"),
        ({"tool.function_name": "other"}, {"status": STATUS_ERROR}, "ok"),
    ],
)
def test_an_unknown_span_shows_that_a_call_in_the_messages_failed(keys, more, status):
    request = ask("refund", "call_1")
    found = run(
        ROOT,
        chat("m1", "a", 10, 20, [request], [ASKED]),
        span("f", "a", 30, 40, keys, **more),
        chat(
            "m2", "a", 50, 60, [text("Done")], [ASKED, message("assistant", request), answer("call_1", "x")]
        ),
    )
    assert [step.status for step in found.steps] == [status]


def test_a_permission_check_and_a_summary_of_parallel_calls_are_no_steps():
    check = span("p", "a", 5, 8, {"gen_ai.tool.name": "refund", "gen_ai.tool.call.id": "call_1"})
    summary = tool("s", "a", 21, 22, "(merged tools)", name="execute_tool (merged)")
    found = run(ROOT, check, tool("t", "a", 10, 20, "refund", "call_1"), summary)
    assert [step.span_id for step in found.steps] == ["t"]


def _braintrust(prompt, reply):
    return {
        "braintrust.span_attributes": {"type": "llm"},
        "braintrust.input_json": prompt,
        "braintrust.output_json": [{"message": reply}],
    }


def _sentry(prompt, reply):
    calls = {"gen_ai.response.tool_calls": reply["tool_calls"]} if "tool_calls" in reply else {}
    return {"gen_ai.request.messages": prompt, "gen_ai.response.text": [reply.get("content", "")], **calls}


def _pipecat(prompt, reply):
    return {"input": prompt, **({"output": reply["content"]} if "content" in reply else {})}


def _gateway(prompt, reply):
    envelope = {"completion": reply.get("content", ""), "toolCalls": reply.get("tool_calls", [])}
    return {"gen_ai.prompt": {"messages": prompt}, "gen_ai.completion": envelope}


def _rig(prompt, reply):
    def as_parts(one):
        if one["role"] == "tool":
            result = {"type": "toolresult", "id": "call_1", "content": [{"type": "text", "text": "sent"}]}
            return {"role": "user", "content": [result]}
        return {"role": one["role"], "content": one.get("tool_calls") or [{"text": one["content"]}]}

    return {"gen_ai.input.messages": [*map(as_parts, prompt)], "gen_ai.output.messages": [as_parts(reply)]}


@pytest.mark.parametrize("keys", [_braintrust, _sentry, _pipecat, _gateway, _rig])
def test_a_loop_is_read_from_messages_under_other_keys(keys):
    model = {} if keys is _braintrust else {"gen_ai.operation.name": "chat"}
    found = run(
        span("r", None, 0, 100),
        span("m1", "r", 10, 20, model | keys(HISTORY[:1], HISTORY[1])),
        span("m2", "r", 50, 60, model | keys(HISTORY, {"role": "assistant", "content": "Done"})),
    )
    assert [(s.tool, s.arguments, s.result) for s in found.steps] == [("refund", {"amount": 5}, "sent")]
    assert (found.input, found.output, list(found.gaps)) == ("Refund A1", "Done", [])


def test_a_tools_message_is_an_envelope():
    keys = {
        "traceloop.span.kind": "tool",
        "traceloop.entity.input": [{"role": "tool", "content": '{"amount": 5}'}],
        "traceloop.entity.output": {"role": "tool", "content": "sent"},
    }
    (step,) = run(ROOT, span("t", "a", 10, 20, keys, name="refund.tool")).steps
    assert (step.arguments, step.result) == ({"amount": 5}, "sent")


def test_a_history_that_is_not_understood_may_hold_the_earlier_call():
    unread = message("assistant", {"type": "toolRequest", "toolCall": {"value": {"name": "look"}}})
    prompt = [ASKED, unread, message("assistant", text("Sure?")), message("user", text("Yes"))]
    found = run(
        ROOT, chat("m", "a", 10, 20, [ask("refund", "c")], prompt), tool("t", "a", 30, 40, "refund", "c")
    )
    assert verdict("{every: refund, given: {order: look}, require: order.turn < 9}", found) == "inconclusive"


def _called_with(value, **more):
    keys = {"gen_ai.tool.call.arguments": json.dumps({"command": value, **more})}
    return tool("t", "a", 30, 40, "bash", "call_1", keys)


@pytest.mark.parametrize(
    "value",
    [
        "mail ****@example.com",
        "mail j***@example.com",
        "deploy --target=*** --now",
        "deploy **** --now",
        "cd app\n... [1,200 characters truncated] ...\nmake",
        "cd app …90 chars truncated… make",
    ],
)
@pytest.mark.parametrize("padding", ["", "x" * 600], ids=["short", "long"])
def test_stars_and_cuts_inside_an_argument_are_no_value(value, padding):
    found = run(ROOT, _called_with(value, note=padding))
    assert verdict("never_calls: [{args: {command: {$contains: prod}}}]", found) == "inconclusive"
    assert verdict("never_calls: [{command: '*prod*'}]", found) == "inconclusive"
    assert verdict(f"never_calls: [{{args: {{command: {{$contains: {value[:2]}}}}}}}]", found) == "fail"


@pytest.mark.parametrize(
    "value",
    [
        "charge card ****1234",
        "charge **** **** **** 1234",
        "env | sed 's/=.*/=***/'",
        "post '***Really*** good'",
        "post '**** DONE ****'",
        "post **a****b**",
        "*** Begin Patch\n*** End Patch",
        r'apply("*** Begin Patch\n*** Update File: c.py")',
        'mask = key[:4] + "****"',
        'log("... [9 lines truncated] ...")',
    ],
)
def test_stars_and_cuts_that_the_agent_wrote_stay(value):
    (step,) = run(ROOT, _called_with(value)).steps
    assert (step.arguments, step.masked) == ({"command": value}, False)


def test_a_whole_copy_fills_in_stars():
    request = chat("m", "a", 10, 20, [ask("bash", "call_1", command="deploy prod --now")])
    (step,) = run(ROOT, request, _called_with("deploy **** --now")).steps
    assert (step.arguments, step.masked) == ({"command": "deploy prod --now"}, False)


@pytest.mark.parametrize(
    ("printed", "arguments"),
    [
        ("map[amount:5 order:A1]", None),
        ('Object {"amount": Number(5)}', None),
        ("System.Collections.Generic.Dictionary`2[System.String,System.Object]", None),
        ("com.acme.RefundRequest@1b6d3586", None),
        ('"eyJhbW91bnQiOiA1fQ=="', {"amount": 5}),
        ("eyJhbGciOiJub25lIn0.e30.", "eyJhbGciOiJub25lIn0.e30."),
        ("System.Console.WriteLine(1)", "System.Console.WriteLine(1)"),
    ],
)
def test_arguments_as_other_languages_print_them(printed, arguments):
    call = tool("t", "a", 30, 40, "refund", extra={"gen_ai.tool.call.arguments": printed})
    assert run(ROOT, call).steps[0].arguments == arguments


def test_empty_arguments_give_way_to_those_of_the_request():
    call = tool("t", "a", 30, 40, "refund", "c", {"gen_ai.tool.call.arguments": "{}"})
    (step,) = run(ROOT, chat("m", "a", 10, 20, [ask("refund", "c", amount=5)]), call).steps
    assert step.arguments == {"amount": 5}


@pytest.mark.parametrize(
    "flag", [{"mcp.tool.result.is_error": True}, {"result.isError": True}, {"error_type": "timeout"}]
)
def test_other_flags_of_failure(flag):
    assert run(ROOT, tool("t", "a", 30, 40, "refund", extra=flag)).steps[0].status == "error"


@pytest.mark.parametrize("name", ["acme.tool.refund", "mcp_tool:refund", "agent.tool_call.refund"])
def test_another_word_for_the_operation(name):
    assert tools(run(ROOT, span("t", "a", 30, 40, {"gen_ai.operation.name": "tool_call"}, name=name))) == [
        "refund"
    ]


def test_a_model_span_that_names_the_tool_it_asked_for_is_no_step():
    keys = {"gen_ai.tool.name": "refund", "gen_ai.response.finish_reasons": "tool_calls"}
    assert tools(run(ROOT, span("m", "a", 10, 20, keys), tool("t", "a", 30, 40, "refund"))) == ["refund"]


def test_a_call_that_is_only_an_event_is_a_gap():
    def outcome(name, keys, *others):
        root = replace(ROOT, events=[Event(name=name, time=ROOT.start, attributes=keys)])
        return verdict(NEVER, run(root, *others))

    look = tool("t", "a", 30, 40, "look")
    assert outcome("tool_call: refund", {}) == "inconclusive"
    assert outcome("tool_call", {"name": "refund"}, look) == "inconclusive"
    assert outcome("tool_call", {"name": "look"}, look) == "pass"
