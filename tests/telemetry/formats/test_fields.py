import pytest

from otel_evals.telemetry.formats import fields

MOMENT = 1_790_000_000_123_456_789


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        (MOMENT, MOMENT),
        (str(MOMENT), MOMENT),
        ([1_790_000_000, 123_456_789], MOMENT),
        ("2026-09-21T14:13:20.123456789Z", MOMENT),
        ("2026-09-21T11:13:20.123456789-03:00", MOMENT),
        ("2026-09-21 14:13:20.123456", MOMENT - 789),
        ("2026-09-21T14:13:20Z", MOMENT - 123_456_789),
        (1_790_000_000.123456, MOMENT - 789),
        (1_790_000_000_123, MOMENT - 456_789),
        (1_790_000_000_123_456, MOMENT - 789),
        (2_000_000_000, 2_000_000_000),
        (None, 0),
        ("", 0),
    ],
)
def test_times_are_exact(written, expected):
    assert fields.instant(written, "it") == expected


@pytest.mark.parametrize(
    "written",
    ["noon", -1, True, float("nan"), float("inf"), 2**64, [1], ["a", 1], {}, "1969-01-01T00:00:00Z"],
)
def test_what_is_no_time_is_refused(written):
    with pytest.raises(ValueError, match="the start is not"):
        fields.instant(written, "the start")


@pytest.mark.parametrize("written", ["00000000000000ab", "0x00000000000000AB", "ab", 0xAB, "AAAAAAAAAKs="])
def test_ids_have_one_spelling(written):
    assert fields.span_id(written) == "00000000000000ab"


@pytest.mark.parametrize("written", [None, "", 0, "0", "0x0000000000000000", "AAAAAAAAAAA="])
def test_a_missing_id_is_empty(written):
    assert fields.span_id(written) == ""


def test_an_id_of_another_kind_is_kept():
    assert fields.trace_id("Run-7") == "Run-7"


def test_an_unknown_status_does_not_pass_for_success():
    assert [fields.status(name) for name in ("StatusCode.ERROR", "STATUS_CODE_ERROR", "error", 2)] == [2] * 4
    with pytest.raises(ValueError, match="status"):
        fields.status("exploded")
