import pytest

from otel_evals.errors import CaseError
from otel_evals.model.redaction import NO_CONTENT
from otel_evals.model.run import Turn
from otel_evals.model.text import unmarked

from support.answers import LOST, NEVER_RAN, answered, finding, outcome, rule, step

TICKETS = {"references_exist": {"pattern": r"\b(T)-\d+"}}
FILES = {"references_exist": {"pattern": r"(?<=<)[^>]+", "root": "repo"}}


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"result": "T-12 is open"}, "pass"),
        ({"result": "T-123 is open"}, "fail"),
        ({"result": {"found": [{"text": "open:\nT-12"}]}}, "pass"),
        ({"result": '{"text": "open:\\nT-12"}'}, "pass"),
        ({"result": {"T-12": 1}}, "pass"),
        ({"arguments": {"id": "T-12"}}, "fail"),
        ({"result": None}, "inconclusive"),
        ({"result": None, "status": "error"}, "fail"),
        ({"result": None, "status": "error", "error": "T-12 is locked"}, "pass"),
        ({"result": "T-12 is op", "result_is_partial": True}, "pass"),
        ({"result": "open: T-12", "result_is_partial": True}, "inconclusive"),
        ({"result": "open: T-12... [truncated]", "result_is_partial": True}, "inconclusive"),
        (NEVER_RAN, "inconclusive"),
        ({"result": "T-12", "doubt": "may be another agent's"}, "inconclusive"),
        ({"result": "T-13", "doubt": "may be another agent's"}, "fail"),
    ],
)
def test_a_step_as_the_source(fields, expected):
    assert outcome(TICKETS, answered("See T-12.", step("search", **fields), input="Find it")) == expected


def test_the_input_is_a_source_and_the_cases_stands_in_for_it():
    assert outcome(TICKETS, answered("T-12", input="Close T-12")) == "pass"
    assert outcome(TICKETS, answered("T-12"), input="Close T-12") == "pass"
    assert "no input was recorded" in finding(TICKETS, answered("T-12")).message


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("Close it", "fail"),
        ("Close T-12", "pass"),
        ("Close [REDACTED]", "inconclusive"),
        (None, "inconclusive"),
    ],
)
def test_a_message_that_was_not_all_recorded_may_be_the_source(message, expected):
    turns = [Turn(1, "Hi", output="Hello"), Turn(2, message, output="T-12")]
    assert outcome(TICKETS, answered("T-12", input="Hi", conversation=turns)) == expected
    if message:
        assert outcome(TICKETS, answered("T-12", input=message)) == expected


def test_lost_steps_matter_only_while_a_source_is_wanted():
    found = step("search", result="T-1")
    assert outcome(TICKETS, answered("T-1", found, gaps=[LOST])) == "pass"
    assert outcome(TICKETS, answered("Nothing cited.", gaps=[LOST])) == "pass"
    assert outcome(TICKETS, answered("T-1 T-2", found, gaps=[LOST])) == "inconclusive"


def test_only_invented_references_are_named():
    message = finding(TICKETS, answered("T-1, T-2, T-2", input="T-1")).message
    assert unmarked(message).startswith("the answer cites T-2, found in")
    assert "T-2" not in NO_CONTENT.message(message)


def test_files_must_be_inside_the_root(tmp_path):
    (tmp_path / "repo/docs").mkdir(parents=True)
    (tmp_path / "repo/docs/a.md").touch()
    (tmp_path / "outside.md").touch()
    (tmp_path / "repo/link.md").symlink_to(tmp_path / "outside.md")
    (tmp_path / "repo/loop").symlink_to("loop")
    good = ["docs/a.md", "./docs/../docs/a.md", tmp_path / "repo/docs/a.md"]
    bad = [
        "docs",
        "b.md",
        "../outside.md",
        tmp_path / "outside.md",
        "link.md",
        "loop",
        "a\0",
        "a" * 5000,
        "\ud800",
    ]
    outcomes = [outcome(FILES, f"See <{name}>", folder=tmp_path) for name in good + bad]
    assert outcomes == ["pass"] * len(good) + ["fail"] * len(bad)


def test_a_missing_root_refuses_the_case(tmp_path):
    with pytest.raises(CaseError, match="not a folder"):
        rule(FILES, tmp_path)
