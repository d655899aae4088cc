"""What the conventions describe and no recording shows."""

import json
import pickle

import pytest

from otel_evals.dialects.custom import load_convention
from otel_evals.dialects.messages import read_messages
from otel_evals.errors import CaseError
from otel_evals.telemetry.records import Event

from support.spans import EPOCH, agent, log, run, runs, span, tool, tools

APP = span("app", None, 0, 100)
CALL = {"id": "c1", "type": "function", "function": {"name": "look", "arguments": '{"q": 1}'}}
ASKED = [{"role": "user", "content": "hi"}]
TOLD = [
    *ASKED,
    {"role": "assistant", "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "c1", "content": "found"},
]


def event(name, **attributes):
    return Event(name, EPOCH, attributes)


def content_events(span_id, start, prompt, completion):
    events = [
        Event("gen_ai.content.prompt", EPOCH, {"gen_ai.prompt": json.dumps(prompt)}),
        Event("gen_ai.content.completion", EPOCH, {"gen_ai.completion": completion}),
    ]
    values = {"gen_ai.system": "openai", "gen_ai.request.model": "m", "gen_ai.usage.prompt_tokens": 10}
    return span(span_id, "app", start, start + 1, values, events=events)


def genai_1_26():
    return content_events("m1", 1, ASKED, json.dumps(TOLD[1:2])), content_events("m2", 5, TOLD, "bye")


def genai_1_30_logs():
    values = {"gen_ai.operation.name": "chat", "gen_ai.usage.input_tokens": "10"}
    return (
        span("m1", "app", 1, 2, values),
        log("gen_ai.user.message", "m1", 1, body={"content": "hi"}),
        log("", "m1", 2, {"event.name": "gen_ai.choice"}, {"message": {}, "tool_calls": [CALL]}),
        span("m2", "app", 5, 6, values),
        log("gen_ai.tool.message", "m2", 5, body={"id": "c1", "content": "found"}),
        log("gen_ai.choice", "m2", 6, body='{"finish_reason": "stop", "message": {"content": "bye"}}'),
    )


def openllmetry_indexed():
    values = {"llm.request.type": "chat", "gen_ai.usage.prompt_tokens": 10}
    values |= {"gen_ai.prompt.0.role": "user", "gen_ai.prompt.0.content": "hi"}
    asking = {f"gen_ai.completion.0.tool_calls.0.{k}": v for k, v in {"id": "c1", **CALL["function"]}.items()}
    told = {
        "gen_ai.prompt.10.role": "tool",
        "gen_ai.prompt.10.tool_call_id": "c1",
        "gen_ai.prompt.10.content": "found",
    }
    told |= {"gen_ai.completion.0.role": "assistant", "gen_ai.completion.0.content": "bye"}
    return span("m1", "app", 1, 2, values | asking), span("m2", "app", 5, 6, values | told)


def openinference_model_spans():
    values = {
        "openinference.span.kind": "LLM",
        "llm.token_count.prompt": 10,
        "input.value": {"messages": ASKED},
    }
    asking = {
        "llm.output_messages.0.message.role": "assistant",
        "llm.output_messages.0.message.contents.0.tool_call.id": "c1",
        "llm.output_messages.0.message.contents.0.tool_call.function.name": "look",
        "llm.output_messages.0.message.contents.0.tool_call.function.arguments": '{"q": 1}',
    }
    told = {"input.value": {"messages": TOLD}, "output.value": "bye"}
    return span("m1", "app", 1, 2, values | asking), span("m2", "app", 5, 6, values | told)


def pydantic_format_2():
    scope = {"scope": "pydantic-ai"}
    asked = {"gen_ai.input.messages": ASKED, "gen_ai.operation.name": "chat", "gen_ai.usage.input_tokens": 10}
    ran = {"gen_ai.tool.name": "look", "tool_arguments": '{"q": 1}', "tool_response": "found"}
    output = {"gen_ai.tool.name": "final_result", "logfire.msg": "running output function: final_result"}
    return (
        span("a", "app", 0, 9, {"agent_name": "x", "final_result": "bye"}, name="agent run", **scope),
        span("m1", "a", 1, 2, asked, **scope),
        span("t", "a", 3, 4, ran, name="running tool", **scope),
        span("p", "t", 3, 3, ran | {"logfire.span_type": "pending_span"}, name="running tool", **scope),
        span("m2", "a", 5, 6, asked, **scope),
        span("o", "a", 7, 8, output, name="running output function", **scope),
    )


@pytest.mark.parametrize(
    "records",
    [genai_1_26, genai_1_30_logs, openllmetry_indexed, openinference_model_spans, pydantic_format_2],
)
def test_one_run_in_each_convention(records):
    found = run(APP, *records())
    assert [(s.tool, s.arguments, s.result, s.status) for s in found.steps] == [
        ("look", {"q": 1}, "found", "ok")
    ]
    assert (found.input, found.output, found.model_calls, found.input_tokens) == ("hi", "bye", 2, 20)
    assert found.complete


@pytest.mark.parametrize(
    "reply",
    [
        {
            "role": "assistant",
            "content": [{"type": "tool_use", "id": "c1", "name": "look", "input": {"q": 1}}],
        },
        {
            "role": "assistant",
            "content": [{"toolUse": {"toolUseId": "c1", "name": "look", "input": {"q": 1}}}],
        },
        {
            "candidates": [
                {"content": {"parts": [{"functionCall": {"id": "c1", "name": "look", "args": {"q": 1}}}]}}
            ]
        },
        {"choices": [{"message": {"role": "assistant", "content": None, "tool_calls": [CALL]}}]},
        {
            "object": "response",
            "output": [{"type": "function_call", "id": "fc", "call_id": "c1", **CALL["function"]}],
        },
        {"lc": 1, "type": "constructor", "kwargs": {"type": "ai", "content": "", "tool_calls": [CALL]}},
    ],
)
def test_requests_are_found_in_each_providers_shape(reply):
    (message,) = read_messages(json.dumps(reply), "assistant")
    assert [(request.id, request.name) for request in message.requests] == [("c1", "look")]


@pytest.mark.parametrize(
    ("recorded", "arguments", "partial"),
    [
        ({"args": [], "kwargs": {"q": 1}}, {"q": 1}, False),
        ({"args": ["x"], "kwargs": {"q": 1}}, {"q": 1}, True),
        ({"input_str": "{'q': 1}", "tags": []}, {"q": 1}, False),
        ({"args": ["-v"]}, {"args": ["-v"]}, False),
    ],
)
def test_traceloop_envelopes(recorded, arguments, partial):
    values = {"traceloop.span.kind": "tool", "traceloop.entity.input": recorded}
    (step,) = run(APP, span("t", "app", 1, 2, values, name="look.tool")).steps
    assert (step.tool, step.arguments, step.partial_arguments) == ("look", arguments, partial)


def test_an_argument_named_like_an_envelope_stays_where_the_convention_has_none():
    own = {"gen_ai.tool.call.arguments": {"args": [], "kwargs": {"q": 1}}}
    assert run(APP, tool("t", "app", 1, 2, "s", extra=own)).steps[0].arguments == {
        "args": [],
        "kwargs": {"q": 1},
    }


def test_an_exception_event_is_a_failure_unless_the_tool_gave_a_result():
    thrown = {"events": [event("exception")]}
    handled = tool("a", "app", 1, 2, "s", extra={"gen_ai.tool.call.result": "fine"}, **thrown)
    failed = tool("b", "app", 3, 4, "s", extra={"error.type": "Timeout"})
    found = run(APP, handled, failed, tool("c", "app", 5, 6, "s", status=1, **thrown))
    assert [step.status for step in found.steps] == ["ok", "error", "error"]


def test_a_tool_span_that_lost_its_attributes_is_known_by_its_name():
    assert tools(run(agent("a", None, 0, 9), span("t", "a", 1, 2, name="execute_tool deploy"))) == ["deploy"]


def test_embeddings_are_no_model_calls():
    old = {"llm.request.type": "embedding", "gen_ai.request.model": "e"}
    assert runs(span("a", None, 0, 1, old)) == []


CONVENTION = """
convention: Ours
tool:
  when: {kind: action}
  name: action.name
  arguments: {event: started, attribute: payload, path: [params]}
  result: action.result
  error: action.failed
agent:
  span: "worker *"
  input: question
  output: reply
"""


def test_a_users_own_convention(tmp_path):
    (tmp_path / "ours.yaml").write_text(CONVENTION)
    convention = pickle.loads(pickle.dumps(load_convention(tmp_path / "ours.yaml")))
    action = {"kind": "Action", "action.name": "look", "action.result": "found", "action.failed": False}
    found = run(
        span("a", None, 0, 9, {"question": "hi", "reply": "bye"}, name="worker one"),
        span("t", "a", 1, 2, action, events=[event("started", payload='{"params": {"q": 1}}')]),
        span("u", "a", 3, 4, {"kind": "action", "action.failed": True}, name="save"),
        conventions=(convention,),
    )
    assert [(s.tool, s.arguments, s.result, s.status) for s in found.steps] == [
        ("look", {"q": 1}, "found", "ok"),
        ("save", None, None, "error"),
    ]
    assert (found.agent, found.input, found.output, found.dialects) == ("worker one", "hi", "bye", ("Ours",))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("tool:\n  span: x\n  argumnts: a\n", r"ours.yaml:3.*arguments"),
        ("tool:\n  name: a\n", "say which spans"),
        ("convention: x\n", "needs tool, agent or model"),
        ("", "one YAML document"),
    ],
)
def test_a_bad_convention_is_refused(tmp_path, text, message):
    (tmp_path / "ours.yaml").write_text(text)
    with pytest.raises(CaseError, match=message):
        load_convention(tmp_path / "ours.yaml")


def test_a_graph_node_with_agent_in_its_name_is_no_agent():
    def observed(span_id, parent, start, name, kind, node):
        values = {
            "langfuse.observation.type": kind,
            "langfuse.observation.metadata.langgraph_node": f'"{node}"',
        }
        return span(span_id, parent, start, 20 - start, values, name=name)

    found = run(
        APP,
        observed("node", "app", 1, "call_agent", "agent", "call_agent"),
        observed("graph", "node", 2, "call_agent", "agent", "call_agent"),
        observed("t", "graph", 3, "look", "tool", "tools"),
    )
    assert [invocation.span_id for invocation in found.invocations] == ["graph"]
