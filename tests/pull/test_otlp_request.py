"""What is written to the store reads back as the same spans."""

import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from otel_evals.pull.otlp_request import as_request
from otel_evals.telemetry.formats import otlp_json
from otel_evals.telemetry.records import Event, Link, Span, decoded

from support.recordings import batch_of, recording

SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text() | st.binary()
VALUES = st.recursive(
    SCALARS, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=8
)


def read_back(spans):
    return sorted(otlp_json.decode(as_request(spans)).spans, key=lambda span: span.span_id)


@pytest.mark.parametrize("name", ["strands/tool-error", "claude-code/red-tests", "langgraph-double/good"])
def test_recorded_spans(name):
    spans = batch_of(recording(name)).spans
    assert read_back(spans) == sorted(spans, key=lambda span: span.span_id)


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.dictionaries(st.text(), VALUES, max_size=3))
def test_any_attributes_and_ids_that_are_not_hex(values):
    events, links = [Event("e", 1, values)], [Link("ab" * 16, "cd" * 8, values)]
    span = Span("order-17", "time-12_chatcmpl", "", "n", 1, 2, values, values, events=events, links=links)
    assert read_back([span]) == [span]


def test_values_that_json_cannot_hold_as_they_are():
    (span,) = read_back([Span("a1", "b1", "", "n", 1, 2, {"nan": math.nan, "half": "cut \ud83d"}, {})])
    assert math.isnan(decoded(span.attributes["nan"]))
    assert span.attributes["half"] == "cut \ufffd"
