"""A nested value is the same whether it is decoded at once or later."""

import json

import pytest

from otel_evals.telemetry.formats.otlp_values import DeferredJson, read_value


@pytest.mark.parametrize("kind", ["kvlistValue", "arrayValue"])
@pytest.mark.parametrize("content", ["null", None, [], {}, {"values": []}])
def test_an_odd_member_is_read_alike(kind, content):
    array = {"values": [{kind: content}]}
    assert DeferredJson("arrayValue", json.dumps(array).encode()).decode() == read_value(
        {"arrayValue": array}
    )
