import pickle

import pytest

from otel_evals.errors import CaseError
from otel_evals.model.redaction import NO_CONTENT
from otel_evals.model.text import unmarked

from support.answers import answered, finding, outcome, rule

DECOMPOSED = "correc\u0327a\u0303o"


@pytest.mark.parametrize(
    ("entry", "answer", "expected"),
    [
        ({"contains": ["fixed", "import"]}, "I fixed the import.", "pass"),
        ({"contains": ["fixed", "tested"]}, "I fixed the import.", "fail"),
        ({"contains": "Fixed"}, "fixed", "fail"),
        ({"contains": "correção"}, DECOMPOSED, "pass"),
        ({"not_contains": ["TODO", DECOMPOSED]}, "correção", "fail"),
        ({"not_contains": "TODO"}, "", "pass"),
        ({"matches": [r"T-\d+", "(?i)see"]}, "See T-1.", "pass"),
        ({"matches": ["T-1", "^T"]}, "See T-1.", "fail"),
        ({"not_matches": DECOMPOSED}, "correção", "fail"),
        ({"not_matches": r"\d{4}"}, "123", "pass"),
        ({"not_empty": True}, " \r\n\u00a0\u200b\ufeff", "fail"),
        ({"not_empty": True}, "0", "pass"),
        ({"max_length": 8}, DECOMPOSED, "pass"),
        ({"max_length": 7}, DECOMPOSED, "fail"),
        ({"occurrences": {"pattern": "—", "max": 1}}, "a — b — c", "fail"),
        ({"occurrences": {"pattern": "x*", "max": 0}}, "abc", "pass"),
        ({"occurrences": {"pattern": "(a)(b)", "min": 2}}, "ab ab", "pass"),
    ],
)
def test_outcomes(entry, answer, expected):
    assert outcome(entry, answer) == expected


def test_a_forbidden_match_is_located_and_can_be_withheld():
    message = finding({"not_matches": r"sk-\w+"}, "Your key:\nsk-secret").message
    assert '"sk-secret" on line 2' in unmarked(message)
    assert "secret" not in NO_CONTENT.message(message)


@pytest.mark.parametrize(
    "entry",
    [
        {"contains": []},
        {"not_contains": ""},
        {"matches": "("},
        {"occurrences": {"pattern": ""}},
        {"occurrences": {"pattern": "a", "min": 2, "max": 1}},
    ],
)
def test_senseless_rules_are_refused(entry):
    with pytest.raises(CaseError):
        rule(entry)


EVERY_ANSWER_RULE = {
    **dict.fromkeys(["output_is_diff", "output_is_json", "not_empty"], True),
    **dict.fromkeys(
        ["touches_file", "leaves_unchanged", "contains", "not_contains", "matches", "not_matches"], "x"
    ),
    **dict.fromkeys(["lines_changed", "words", "readability", "sentence_length", "repetition"], (0, 1)),
    "max_files_touched": 1,
    "max_length": 1,
    "json_schema": {"type": "object"},
    "references_exist": {"pattern": "x"},
    "occurrences": {"pattern": "x", "max": 1},
}


@pytest.mark.parametrize(("name", "value"), EVERY_ANSWER_RULE.items())
def test_an_unrecorded_answer_decides_nothing(name, value):
    found = finding({name: value}, answered(None, settings={"output": "set CAPTURE=1"}))
    assert found.outcome == "inconclusive"
    assert found.setting == "set CAPTURE=1"


@pytest.mark.parametrize(("name", "value"), EVERY_ANSWER_RULE.items())
def test_a_used_rule_still_reaches_a_worker_process(name, value):
    loaded, run = rule({name: value}), answered('{"x": "\ud800"}')
    assert loaded.check(run) == pickle.loads(pickle.dumps(loaded)).check(run)
