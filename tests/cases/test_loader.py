import pickle
import re

import pytest

from otel_evals.cases import load_cases, parse_cases
from otel_evals.errors import CaseError
from otel_evals.evaluate import check_run
from otel_evals.rules.registry import RULES

from support.steps import case_with, run_with, step

RULE = "trajectory: [max_steps: 1]\n"


def test_default_rules_come_first_and_other_keys_override():
    first, second = parse_cases("""
        defaults:
          min_pass_rate: 0.5
          tags: slow
          proxy: [max_steps: 1]
        cases:
          - case: 12
            holdout: yes
            trajectory:
              - calls: a
                among: {agent: tester}
              - severity: review
                no_loops: true
          - {case: b, min_pass_rate: 1}
    """)
    assert (first.name, first.line, first.holdout, first.tags, first.min_pass_rate) == (
        "12",
        7,
        True,
        ("slow",),
        0.5,
    )
    assert [(c.info.text, c.info.severity, c.info.line) for c in first.checks] == [
        ("max_steps: 1", "warn", 5),
        ("calls: a, among: {agent: tester}", "block", 10),
        ("no_loops: true", "review", 13),
    ]
    assert (second.min_pass_rate, len(second.checks)) == (1, 1)
    assert pickle.loads(pickle.dumps(first)) == first


def test_a_folder_is_read_in_order_without_hidden_files(tmp_path):
    for name in ("b.YML", "a/z.yaml", ".github/ci.yaml", "._b.yaml", "notes.txt"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(f"case: {name}\n{RULE}")
    assert [case.name for case in load_cases(tmp_path)] == ["a/z.yaml", "b.YML"]
    (tmp_path / "empty.yaml").write_text("# to be written\n")
    with pytest.raises(CaseError, match=r"empty\.yaml: no cases"):
        load_cases(tmp_path)


def test_one_name_in_two_files_names_both(tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.yaml").write_text(f"case: c\n{RULE}")
    with pytest.raises(CaseError, match=r"b\.yaml:1: there is already a case named 'c', at .*a\.yaml:1"):
        load_cases(tmp_path)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(CaseError, match=r"nowhere\.yaml: No such file"):
        load_cases(tmp_path / "nowhere.yaml")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("# nothing", ": no cases were found"),
        ("cases: []", ": no cases were found"),
        ("- case: c", "1: a case file must be a mapping"),
        (RULE, "1: a case needs the key 'case'"),
        ("case: c\ntrajectory:", "1: the case 'c' has no rules"),
        ("case: c\ntrajetória: []", "2: unknown key 'trajetória' in a case. Did you mean 'trajetoria'?"),
        ("case: c\nmax_steps: 3", "2: the rule 'max_steps' must be an item of a section"),
        ("case: c\ncaso: d", "2: the key 'case' is given twice"),
        (f"case: c\n{RULE}min_pass_rate: 80", "3: min_pass_rate must be at most 1"),
        (f"case: c\n{RULE}match: {{}}", "3: match needs agent, input or attributes"),
        (f"case: c\n{RULE}input: ' '", "input must not be empty"),
        (f"case: c\n{RULE}input: #482 is broken", "3: input has no value"),
        (f"{RULE}cases: []", "1: 'trajectory' cannot stand beside `cases`"),
        (f"defaults: {{}}\n---\ncase: c\n{RULE}", "1: `defaults` needs `cases` beside it"),
        ("defaults: {case: c}\ncases: []", "1: unknown key 'case' in defaults"),
    ],
)
def test_a_bad_file_is_refused(text, message):
    with pytest.raises(CaseError, match=re.escape(message)):
        parse_cases(text)


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("max_step: 3", "unknown rule 'max_step'. Did you mean 'max_steps'?"),
        ("max_steps:3", "with a space after the colon"),
        ("max_steps: -1", "must be at least 0"),
        ("{max_steps: 1, calls: a}", "start each with its own dash"),
        ("severity: warn", "names no rule"),
        ("{max_steps: 1, severty: warn}", "Did you mean 'severity'?"),
        ("{max_steps: 1, severity: error}", "must be block or warn or review"),
        ("{max_tokens: 1, among: a}", "max_tokens reads none"),
        ("{calls: a, same: id}", "unknown key 'same' in the rule calls"),
        ("no_loops: no", "`no_loops: false` would check nothing"),
        ("calls: []", "must not be empty"),
        ("calls: [{}]", "an empty pattern"),
        ("calls: [[a, b]]", "write {tool: [a, b]}"),
        ("calls: {tool: a, optional: true}", "unknown key 'optional' in a pattern"),
        ("calls: {tool: a, result: null}", "result has no value"),
        ("calls: {args: {n: {$mim: 1}}}", "Did you mean '$min'?"),
        ("calls: {args: {n: {$min: 2, $max: 1}}}", "nothing can match"),
        ("calls: {result: {$regex: '('}}", "not a valid regular expression"),
        ("never_calls: git push, rm", "is one name. For several, write a list"),
        ("never_calls: [command:git push]", "needs a space after the colon"),
        ("never_calls: [“drop_*”]", "curly quotes"),
        ("never_calls: drop,rm", "is one name. For several, write a list"),
        ("never_calls:\n      -drop", "needs a space after the dash"),
        ("never_calls: {tool: [“drop”]}", "curly quotes"),
        ("never_calls: {args: {id:5}}", "'id:5' has no value"),
        ("never_calls: {args: {q: hello, world}}", "'world' has no value"),
        ("never_calls: {arguments: {}}", "Did you mean 'args'?"),
        ("not_contains: Order #12", "YAML would drop everything from the #"),
        ("json_schema: {require: [a]}", "Did you mean 'required'?"),
        ("json_schema: {items: {max_length: 3}}", "Did you mean 'maxLength'?"),
        ("count: {call: a, max: }", "max has no value"),
        ("{max_steps: 1, among: }", "among has no value"),
        ("count: {call: a, min: 2, max: 1}", "no run can pass"),
        ("order: [a, [b, c]]", "write {any_order: [a, b]}"),
        ("order: [a, optional: true]", "`optional` goes inside the pattern"),
        ("order: [anyorder: [a]]", "Did you mean 'any_order'?"),
        ("before: [a]", "a list of 2 items"),
        ("in_parallel: a", "needs at least 2 items"),
    ],
)
def test_a_bad_rule_is_refused_at_its_line(rule, message):
    with pytest.raises(CaseError, match=f":3: .*{re.escape(message)}"):
        parse_cases(f"case: c\ntrajectory:\n  - {rule}")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("line", ["input: ação #482", "contract:\n- calls:\n    result: Issue #482"])
def test_text_that_a_hash_would_cut_is_refused(tmp_path, encoding, line):
    (tmp_path / "c.yaml").write_text(f"{line}\ncase: c\n{RULE}", encoding)
    with pytest.raises(CaseError, match="YAML would drop everything from the #"):
        load_cases(tmp_path)


def test_a_numbered_comment_may_follow_anything_but_text_to_look_for():
    plain = """case: c
description: a regression
tags: slow
trajectory:
  - never_calls: drop
    severity: warn
  - no_loops: yes
  - leaves_unchanged: package.json
  - contains: "done"
"""
    commented = re.sub(r"(?<!:)\n", " #482\n", plain)
    assert parse_cases(commented) == parse_cases(plain)


@pytest.mark.parametrize(
    "rule",
    [
        "matches: '[[(]'",
        "occurrences: {pattern: a}",
        "never_calls: ['a,b', '-c', {args: {x: null}}]",
        "json_schema: {x-required: 1, example: 1, minContains: 1, nullable: true, properties: {require: {}}}",
    ],
)
def test_what_only_looks_like_a_slip_is_accepted(rule):
    assert case_with(rule).checks[0].info.rule == rule.partition(":")[0]


ODD_VALUES = [
    None,
    True,
    -1,
    0,
    0.5,
    10**400,
    "",
    "a",
    "[",
    "\0",
    "\ud800",
    [],
    [None],
    [[]],
    [1, 2],
    ["a", "b"],
    {},
]
ODD_VALUES += [
    {key: value} for key in ("tool", "args", "pattern", "max", "$ref", "type") for value in ODD_VALUES
]


@pytest.mark.parametrize("name", RULES)
def test_any_value_is_either_refused_or_can_be_checked(name):
    run = run_with("a", step("edit_file", arguments={"path": "a.py"}), output="{}", start=0, end=9)
    refused = 0
    for value in ODD_VALUES:
        try:
            case = case_with({name: value})
        except CaseError:
            refused += 1
        else:
            assert check_run(case, run).checks[0].rule == name
    assert refused


def fingerprint(source, folder="."):
    return parse_cases(source, folder)[0].fingerprint


MEANT = "case: c\ninput: fix it\ntrajectory:\n- max_steps: 8\n- calls: [{tool: a, args: {x: 1, y: 2}}]\n"


@pytest.mark.parametrize(
    "source",
    [
        "caso: d\nentrada: fix it\ncontrato:\n"
        "- chamou_ferramenta: {args: {y: 2, x: 1.0}, tool: [a]}\n- passos_max: 8",
        f"# A note\n{MEANT}tags: [x]\ndescription: why\nholdout: true\nmin_pass_rate: 1",
        {
            "case": "c",
            "input": "fix it",
            "trajectory": [{"max_steps": 8}, {"calls": {"tool": "a", "args": {"x": 1, "y": 2}}}],
        },
    ],
)
def test_rewording_keeps_the_fingerprint(source):
    assert fingerprint(source) == fingerprint(MEANT)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("8", "9"),
        ("x: 1", "x: true"),
        ("fix it", "mend it"),
        ("trajectory", "proxy"),
        ("calls", "never_calls"),
        ("8\n", "8\n  among: a\n"),
        ("case: c", "case: c\nmatch: all"),
        ("case: c", "case: c\nmin_pass_rate: 0.9"),
    ],
)
def test_a_change_of_meaning_changes_the_fingerprint(old, new):
    assert fingerprint(MEANT.replace(old, new)) != fingerprint(MEANT)


def test_a_schema_file_counts_by_its_content_and_not_its_place(tmp_path):
    prints = []
    for folder, kind in (("a", "object"), ("b", "object"), ("c", "array")):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "s.json").write_text(f'{{"type": "{kind}"}}')
        prints.append(fingerprint("case: c\ncontract: [json_schema: s.json]", tmp_path / folder))
    assert prints[0] == prints[1] != prints[2]


def test_an_empty_path_is_not_the_working_folder():
    with pytest.raises(CaseError, match="empty"):
        load_cases("")
