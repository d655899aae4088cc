"""A prompt that goes on from the one before is read as it would be alone."""

import json
import random

import pytest

from otel_evals.dialects.history import read_recent
from otel_evals.telemetry.formats import otlp_json_typed, otlp_proto

from support.spans import answer, ask, message, text
from support.wire import as_json, as_protobuf


def any_value(value):
    if isinstance(value, list):
        return {"arrayValue": {"values": list(map(any_value, value))}}
    if isinstance(value, dict):
        return {"kvlistValue": {"values": [{"key": k, "value": any_value(v)} for k, v in value.items()]}}
    return {"stringValue": value}


def logged(messages):
    return {"resourceLogs": [{"scopeLogs": [{"logRecords": [{"body": any_value(messages)}]}]}]}


FORMS = {
    "text": json.dumps,
    "json": lambda one: otlp_json_typed.decode(as_json(logged(one), separators=",:")).logs[0].body,
    "protobuf": lambda one: otlp_proto.decode(as_protobuf(logged(one)), "logs").logs[0].body,
}


def some_message(rng, number):
    words = "word " * rng.choice([1, 200])
    return rng.choice(
        [
            message("user", text(words)),
            message("assistant", text(words)),
            message("assistant", ask("look", f"call_{number}", query=words)),
            message("tool", answer(f"call_{number - 1}", words)),
            # These two amend the message before them.
            message("user", answer(f"call_{number - 2}", words)),
            message("assistant", answer(f"call_{number - 1}", words)),
        ]
    )


@pytest.mark.parametrize("form", FORMS)
def test_only_the_new_end_needs_reading(form):
    rng = random.Random(5)
    for _ in range(30):
        history = [some_message(rng, number) for number in range(16)]
        prompts = [FORMS[form](history[:length]) for length in sorted(rng.sample(range(1, 17), 10))]
        in_turn = list(map(read_recent, prompts))
        assert in_turn == list(map(read_recent, reversed(prompts)))[::-1]


@pytest.mark.parametrize("form", ["json", "protobuf"])
def test_a_nested_list_gives_its_further_items(form):
    first, longer, other = (FORMS[form]([{"n": one} for one in names]) for names in ("ab", "abcd", "axcd"))
    assert longer.items_after(first) == [{"n": "c"}, {"n": "d"}]
    assert [other.items_after(first), first.items_after(longer), first.items_after(first)] == [None] * 3
