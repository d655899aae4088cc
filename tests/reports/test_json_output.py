import json

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from otel_evals.model.results import Report
from otel_evals.reports.json_output import encoded, render

from support.reports import acts_on_a_log, case, hostile_report, rated, report


@pytest.mark.parametrize(
    "result", [report(rated("a", 2, 1), case("no run"), rated("b", 1, 0)), hostile_report()]
)
def test_the_pieces_make_the_report(result):
    data = b"".join(render(result))
    assert msgspec.json.decode(data, type=Report) == result
    assert not acts_on_a_log(data.decode())


def test_no_piece_grows_with_the_number_of_runs():
    few, many = (max(map(len, render(report(rated("c", runs, 0))))) for runs in (500, 5000))
    assert many < 1.1 * few


@pytest.mark.parametrize(
    ("value", "read"),
    [
        (b"\xff\x00", "/wA="),
        ([float("nan"), float("-inf")], [None, None]),
        (2**200, 2**200),
        (
            {"half \ud83d": ["\udc00", b"a", float("nan"), 2**70]},
            {"half \ufffd": ["\ufffd", "YQ==", None, 2**70]},
        ),
        ({1: "a", None: "b", (1, 2): {3}}, {"1": "a", "None": "b", "(1, 2)": [3]}),
    ],
)
def test_any_recorded_value_becomes_strict_json(value, read):
    assert json.loads(encoded(value).decode(), parse_constant=pytest.fail) == read


def test_extreme_values_become_text():
    deep = []
    for _ in range(100_000):
        deep = [deep]
    assert json.loads(encoded({"big": 10**5000}))["big"].startswith("0x")
    assert "nested too deeply" in encoded({"deep": deep}).decode()


@settings(derandomize=True, database=None, deadline=None)
@given(
    st.lists(st.sampled_from(["#", "##", "[", "vso", "\\", '"', "\x7f", "\x9b", "\u202e", "é", "::", "\n"]))
)
def test_defusing_changes_no_value(parts):
    text = "".join(parts)
    data = encoded({text: [text]}).decode()
    assert json.loads(data) == {text: [text]}
    assert not acts_on_a_log(data)
