"""The decoder that learns attribute keys reads what the plain one does, whichever keys come."""

import random

from otel_evals.telemetry.formats import otlp_json, otlp_json_typed

from support.traces import request, wire_attributes
from support.wire import as_json


def test_known_and_new_keys_are_read_alike(monkeypatch):
    monkeypatch.setattr(otlp_json_typed, "_BYTES_BEFORE_LEARNING", 0)
    monkeypatch.setattr(otlp_json_typed, "_decode_request", otlp_json_typed._LearningDecoder())
    rng = random.Random(2)
    for number in range(200):
        keys = rng.sample(["", "é", 'a"b', *(f"key.{n}" for n in range(number // 4))], 3)
        span = {
            "traceId": "a" * 32,
            "spanId": "b" * 16,
            "attributes": wire_attributes(dict.fromkeys(keys, "x")),
        }
        assert otlp_json_typed.decode(as_json(request([span]))) == otlp_json.read(request([span]))
