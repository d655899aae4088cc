"""Tokens and cost, however a producer itemises them."""

import pytest

from support.spans import agent, chat, run, span, text, verdict

APP = span("a", None, 0, 100)


def usage(**counts):
    return {f"gen_ai.usage.{name.replace('__', '.')}": count for name, count in counts.items()}


def model_call(values):
    return chat("m", "a", 1, 2, [text("bye")], extra=values)


@pytest.mark.parametrize(
    ("more", "totals"),
    [
        (usage(cache_read__input_tokens=80, reasoning__output_tokens=5, total_tokens=120), (100, 20)),
        (usage(cache_read_input_tokens=900, cache_creation_input_tokens=50), (1050, 20)),
        (usage(cache_read_input_tokens=80, total_tokens=200), (180, 20)),
        (usage(reasoning_tokens=300), (100, 320)),
        (usage(total_tokens=500), (100, 400)),
        (usage(total_tokens=0), (100, 20)),
    ],
)
def test_cached_and_reasoning_tokens_count_once(more, totals):
    found = run(APP, model_call(usage(input_tokens=100, output_tokens=20) | more))
    assert (found.input_tokens, found.output_tokens) == totals


def test_zero_tokens_are_unrecorded():
    counted = chat("m0", "a", 3, 4, [text("so")], extra=usage(input_tokens=100, output_tokens=20))
    found = run(APP, model_call(usage(input_tokens=0, output_tokens=0)), counted)
    assert (verdict("max_tokens: 500", found), verdict("max_tokens: 50", found)) == ("inconclusive", "fail")


def test_an_agent_that_reports_more_than_its_model_calls_has_lost_one():
    own = model_call(usage(input_tokens=100, output_tokens=20))
    for output_tokens, outcome in ((20, "pass"), (45, "inconclusive")):
        outer = agent("a", None, 0, 9, extra=usage(input_tokens=100, output_tokens=output_tokens))
        assert verdict("max_model_calls: 1", run(outer, own)) == outcome


@pytest.mark.parametrize("model", ["whisper-1", "gpt-4o-mini-tts", "cohere.embed-english-v3", "rerank-v3.5"])
def test_speech_and_embeddings_are_no_model_calls(model):
    other = span("x", "a", 5, 6, {"gen_ai.request.model": model})
    assert run(APP, model_call({}), other).model_calls == 1


def test_a_model_call_carries_its_provider_cost_and_cached_tokens():
    values = {
        "openinference.span.kind": "LLM",
        "llm.provider": "anthropic",
        "llm.cost.total": 0.02,
        "llm.token_count.prompt": 100,
        "llm.token_count.prompt_details.cache_read": 60,
        "llm.token_count.prompt_details.cache_write": 30,
    }
    (call,) = run(APP, span("m", "a", 1, 2, values)).model_call_list
    assert (call.provider, call.cost, call.cached_tokens, call.cache_write_tokens) == (
        "anthropic",
        0.02,
        60,
        30,
    )


@pytest.mark.parametrize("cost", [0, -1, "NaN", "free"])
def test_a_cost_that_is_no_price_is_unrecorded(cost):
    assert run(APP, model_call(usage(cost=cost))).model_call_list[0].cost is None
