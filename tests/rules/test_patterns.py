import pickle

import pytest

from otel_evals.errors import CaseError
from otel_evals.rules.patterns import Pattern
from otel_evals.yaml_source import convert, parse

from support.steps import checked, run_with, step


def pattern(text):
    return convert(parse(text, "pattern")[0], Pattern)


@pytest.mark.parametrize(
    ("text", "tool", "answer"),
    [
        ("search", "research", False),
        ("'*__read'", "mcp__files__read", True),
        ("{tool: [a, 'b?']}", "b1", True),
        ("'get[x]'", "get[x]", True),
        ("ação", "ac\u0327a\u0303o", True),
        ("482", "482", True),
        ("drop_{table,view}", "drop_view", True),
        ("drop_{table,view}", "drop_row", False),
        ("drop_{table,view}", "drop_{table,view}", True),
    ],
)
def test_names(text, tool, answer):
    assert pattern(text).matches(step(tool)) is answer


@pytest.mark.parametrize(
    ("written", "value", "answer"),
    [
        ("1", 1.0, True),
        ("1", True, False),
        ("true", 1, False),
        ("1", "1", False),
        ("null", None, True),
        ("NO", "NO", True),
        ("ação", "ac\u0327a\u0303o", True),
        ("{a: 1}", {"a": 1, "b": 2}, True),
        ("{}", [], False),
        ("[1]", [1, 2], False),
        ("[{a: 1}]", [{"a": 1, "b": 2}], True),
        ("{$exact: {a: 1}}", {"a": 1, "b": 2}, False),
        ("{$exact: {b: [1.0], $ref: x}}", {"$ref": "x", "b": [1]}, True),
        ("{$exact: [1]}", [True], False),
        ("{$contains: 482}", "issue 482", True),
        ("{$contains: 1.10}", "v1.1", False),
        ("{$contains: admin}", ["user", "admin"], True),
        ("{$contains: admin}", ["administrator"], False),
        ("{$contains: {a: 1}}", [{"a": 1, "b": 2}], True),
        ("{$contains: 'say \"hi\"'}", {"text": 'I say "hi"'}, True),
        ("{$contains: secret}", [{"text": "a secret"}], True),
        ("{$contains: 1}", [{"id": 12}], False),
        ("{$regex: .+}", None, False),
        ("{$glob: '*'}", None, False),
        ("{$contains: 'ul'}", None, False),
        ("{$contains: null}", [None], True),
        ("{ação: 1}", {"ac\u0327a\u0303o": 1}, True),
        ("{$regex: ^DE}", "DE89", True),
        ("{$regex: ^DE}", ["FR1", "DE89"], True),
        ("{$glob: 'src/*'}", "src/a/b.py", True),
        ("{$glob: src}", "src/a", False),
        ("{$in: [a, {$min: 5}]}", 7, True),
        ("{$min: 1, $max: 50}", 50, True),
        ("{$min: 0}", True, False),
        ("{$max: 9}", "5", True),
        ("{a: {$absent: true}}", {}, True),
        ("{a: {$absent: true}}", {"a": None}, False),
        ("{a: {$absent: false}}", {}, False),
        ("{a: {$in: [null, {$absent: true}]}}", {}, True),
        ("{a: {$regex: '.*'}}", {}, False),
    ],
)
def test_values(written, value, answer):
    assert pattern(f"args: {{x: {written}}}").matches(step("t", arguments={"x": value})) is answer


PARTIAL = {"arguments": {"a": 1}, "partial_arguments": True}
CUT = {"result": "found 3 rows in", "result_is_partial": True}


@pytest.mark.parametrize(
    ("text", "fields", "answer"),
    [
        ("args: {a: 1}", {"arguments": None}, None),
        ("{tool: other, args: {a: 1}}", {"arguments": None}, False),
        ("{args: {a: 1}, status: error}", {"arguments": None}, False),
        ("args: {a: 1}", PARTIAL, True),
        ("args: {a: 2, b: 1}", PARTIAL, False),
        ("args: {b: 1}", PARTIAL, None),
        ("args: {b: {$absent: true}}", PARTIAL, None),
        ("args: {$exact: {a: 1}}", PARTIAL, None),
        ("args: {$exact: {b: 1}}", PARTIAL, False),
        ("args: {a: 1}", {"arguments": '{"b": "lo', "partial_arguments": True}, None),
        ("result: {$contains: 3 rows}", CUT, True),
        ("result: {$contains: error}", CUT, None),
        ("result: {$regex: '\\d rows'}", CUT, True),
        ("result: {$regex: 'in\\b'}", CUT, None),
        ("result: {$glob: 'found *'}", CUT, True),
        ("result: {$glob: '* in'}", CUT, None),
        ("result: found 3 rows in", CUT, None),
        ("result: ok", {"result": None}, None),
        ("result: ok", {"result": None, "status": "error"}, False),
        ("result: ok", {"result": None, "status": "error", "arguments": None}, None),
        ("status: ok", {"status": "requested"}, None),
        ("agent: billing", {"agent": None}, None),
    ],
)
def test_unknown_only_when_the_missing_part_decides(text, fields, answer):
    assert pattern(text).matches(step("t", **fields)) is answer


@pytest.mark.parametrize("result", ['{"ok": true, "n": 3}', {"ok": True, "n": 3}])
@pytest.mark.parametrize("written", ["{ok: true}", "{$contains: '\"n\": 3'}"])
def test_a_result_matches_as_json_text_and_as_its_value(written, result):
    assert pattern(f"result: {written}").matches(step("t", result=result)) is True


@pytest.mark.parametrize(
    ("written", "result", "answer"),
    [
        ("42", "42", True),
        ("'42'", 42, True),
        ("true", "True", True),
        ("1", "true", False),
        ("""'{"n":3}'""", {"n": 3}, True),
        ("""'{"n":3}'""", {"n": 3, "m": 4}, False),
        ("""{$contains: '"n":3'}""", {"n": 3}, True),
        ("""{$contains: '"n":3'}""", [{"n": 3}], True),
        (r"""{$regex: '^\{"n":3,'}""", {"n": 3, "m": 4}, True),
        ("""{$contains: 'say "hi"'}""", [{"text": 'I say "hi"'}], True),
        ("{$contains: ror}", ["error"], True),
        ("{error: {$absent: true}}", {"error": 1}, False),
    ],
)
def test_how_a_result_was_spelt_does_not_count(written, result, answer):
    assert pattern(f"result: {written}").matches(step("t", result=result)) is answer


@pytest.mark.parametrize(
    ("text", "tool", "arguments", "answer"),
    [
        ("command: git push*", "bash", {"command": "cd app && git push --force"}, True),
        ("command: git push*", "bash", {"command": "echo 'git push'"}, False),
        ("command: git push*", "bash", None, None),
        ("command: git push*", "search", {"query": "git push"}, False),
        ("edits: package.json", "bash", {"command": "sed -i s/a/b/ package.json"}, True),
        ("edits: [package.json, '*.lock']", "edit_file", {"path": "yarn.lock"}, True),
        ("edits: '*.{json,lock}'", "edit_file", {"path": "yarn.lock"}, True),
        ("edits: package.json", "read_file", {"path": "package.json"}, False),
        ("edits: package.json", "edit_file", None, None),
    ],
)
def test_commands_and_edits(text, tool, arguments, answer):
    assert pattern(text).matches(step(tool, arguments=arguments)) is answer


def test_a_pattern_reads_as_it_was_written_and_survives_pickling_after_use():
    text = "{tool: [a, b], args: {n: {$min: 1}}, status: ok}"
    used = pattern(text)
    assert used.matches(step("a", arguments={"n": 1}))
    assert str(pickle.loads(pickle.dumps(used))) == text


@pytest.mark.parametrize(
    ("glob", "tool"),
    [
        ("{a,b}_{c,d}_{e,f}_{g,h}", "a_c_e_h"),
        ("{read,{drop,delete}_{row,table}}", "drop_row"),
        ("{git push,git reset}*", "git reset --hard"),
        ("{a,b}", "{a,b}"),
    ],
)
def test_brace_groups_may_be_many_and_nested(glob, tool):
    assert checked({"never_calls": glob}, run_with(tool)).outcome == "fail"
    assert checked({"never_calls": glob}, run_with("other")).outcome == "pass"


@pytest.mark.parametrize(
    "pattern", ["{a,b}" * 40, {"command": "{a,b}" * 40}, {"args": {"$glob": "{a,b}" * 40}}]
)
def test_braces_with_too_many_forms_are_refused(pattern):
    with pytest.raises(CaseError, match="over 10,000 forms"):
        checked({"never_calls": pattern}, run_with())


@pytest.mark.parametrize(
    ("sent", "outcome"), [("5000", "fail"), (" 5e3 ", "fail"), ("50", "pass"), ("x", "pass")]
)
def test_a_limit_reads_text_that_spells_a_number(sent, outcome):
    run = run_with(step("pay", arguments={"n": sent}))
    assert checked({"never_calls": {"args": {"n": {"$min": 1000}}}}, run).outcome == outcome
