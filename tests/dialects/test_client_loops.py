"""Model clients that run the whole tool loop inside one span."""

import pytest

from otel_evals.trajectory import build_runs

from support.recordings import batch_of, recording
from support.spans import agent, ask, chat, message, run, span, text, tool, tools

APP = span("app", None, 0, 100)
GEMINI = {"gen_ai.operation.name": "generate_content"}
ASKED = [message("user", text("hi"))]


def response(span_id, start, *history):
    said = {"content": {"role": "model", "parts": [{"text": "bye"}]}}
    output = {"candidates": [said], "automatic_function_calling_history": [*history]}
    values = {"openinference.span.kind": "LLM", "output.value": output}
    return span(span_id, "app", start, start + 9, values, scope="openinference.instrumentation.google_genai")


def exchange(name):
    return (
        {"role": "user", "parts": [{"text": "hi"}]},
        {"role": "model", "parts": [{"function_call": {"name": name, "args": {}}}]},
        {"role": "user", "parts": [{"function_response": {"name": name, "response": {"result": "ok"}}}]},
    )


@pytest.mark.parametrize("name", ["google-genai-otel", "google-genai-openinference"])
def test_the_last_calls_tokens_are_not_taken_for_the_whole(name):
    (found,) = build_runs(batch_of(recording(f"{name}/good")))
    assert (found.input_tokens, found.partial_tokens) == (100, True)


def test_each_loop_adds_its_own_calls_and_not_the_chats_earlier_ones():
    first, second = exchange("look"), exchange("edit")
    found = run(APP, response("m1", 1, *first), response("m2", 20), response("m3", 40, *first, *second))
    assert (tools(found), found.complete) == (["look", "edit"], True)


def test_a_frameworks_tool_span_under_a_streaming_call_is_no_loop():
    scope = "opentelemetry.instrumentation.google_genai"
    model = chat("m", "a", 1, 9, [ask("look")], extra=GEMINI, scope=scope)
    assert run(agent("a", None, 0, 10), model, tool("t", "m", 2, 3, "look")).model_calls == 1


@pytest.mark.parametrize(
    ("scope", "values", "complete"),
    [
        ("opentelemetry.instrumentation.google_generativeai", {}, True),
        ("opentelemetry.instrumentation.google_generativeai", {"gen_ai.tool.definitions": ["look"]}, False),
        ("openlit.instrumentation.google_ai_studio", {}, False),
    ],
)
def test_an_instrumentation_that_cannot_see_the_loop_leaves_a_gap(scope, values, complete):
    model = chat("m", "app", 1, 2, [text("bye")], ASKED, GEMINI | values, scope=scope)
    assert run(APP, model).complete is complete
