"""Reads datasets as spreadsheets save them, and keeps each cell as text."""

import json

import pytest

from otel_evals.cases import parse_cases
from otel_evals.errors import CaseError
from otel_evals.evaluate import Evaluator
from otel_evals.model.redaction import MASK_SECRETS, NO_CONTENT

from support.traces import run_of

CLEAN = 'id,note,total\nA1,"late, broken",38.5\nB2,fine,12\n'


def load(folder, content, rules="[{max_steps: 1}]", name="rows.csv", **keys):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    more = "".join(f"{key}: {value}\n" for key, value in keys.items())
    (case,) = parse_cases(
        f'case: c\ndataset: {name}\ninput: "Order {{{{id}}}}"\ntrajectory: {rules}\n{more}', folder
    )
    return case


def outcome(folder, cell, rule, *steps):
    (row,) = load(folder, f'id,cell\n1,"{cell.replace(chr(34), chr(34) * 2)}"', json.dumps([rule])).rows
    return row.checks[0].rule.check(run_of(list(steps))).outcome


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "id;note;total\r\nA1;late, broken;38,5\r\n;;\r\nB2;fine;12\r\n;;\r\n",
        "sep=;\nid;note;total\nA1;late, broken;38.5\nB2;fine;12",
        "id\tnote\ttotal\nA1\tlate, broken\t38.5\nB2\tfine\t12\n",
        '\n id , note, total,,\nA1, "late, broken", 38.5,,\n\nB2, fine, 12,,\n',
        CLEAN.replace("\n", "\r"),
    ],
)
def test_a_saved_spreadsheet_gives_the_same_rows(tmp_path, saved):
    clean, other = (load(tmp_path, text) for text in (CLEAN, saved))
    assert [(one.row.key, one.inputs) for one in other.rows] == [
        (one.row.key, one.inputs) for one in clean.rows
    ]
    assert other.fingerprint == clean.fingerprint


@pytest.mark.parametrize(
    ("name", "content", "complaint"),
    [
        ("rows.csv", "id\n", "has no rows"),
        ("rows.csv", "id,id\n1,2", "rows.csv:1: two columns"),
        ("rows.csv", "id\n1\n2,3", "rows.csv:3: 2 cells"),
        ("rows.csv", 'id\n"open\n2', "rows.csv:2: not valid CSV"),
        ("rows.csv", "id\n1\né".encode("cp1252"), "rows.csv:3: not UTF-8"),
        ("rows.jsonl", '{"id": 1}\n{"id": ', "rows.jsonl:2: not one JSON object"),
        ("rows.jsonl", '{"id": 1}\n{"name": 2}', "no column 'id'.*rows.jsonl:2"),
        ("rows.csv", "id;total\n1;1.200", "rows.csv:2: 1.200 can be read two ways"),
        ("rows.csv", "id,total\n1,5\n,5", "no input in id.*rows.csv:3"),
        ("rows.xlsx", "PK", "must be a .csv"),
    ],
)
def test_a_bad_dataset_is_refused_with_its_place(tmp_path, name, content, complaint):
    with pytest.raises(CaseError, match=complaint):
        load(tmp_path, content, name=name)


@pytest.mark.parametrize(
    "saved",
    [
        'ID,Total\n1,"1,200"\n2,0.5',
        "id;total\n1;1.200\n2;0,5",
        "id;total\n1;1\xa0200,00\n2;0,5",
        "id;total\n1;1,200\n2;0.5",
    ],
)
def test_a_number_is_read_as_the_spreadsheet_formats_it(tmp_path, saved):
    rows = load(tmp_path, saved, json.dumps([{"calls": [pays("{{total}}")]}])).rows
    for row, total in zip(rows, (1200, 0.5), strict=True):
        assert [row.checks[0].rule.check(run_of([pays(one)])).outcome for one in (total, 1.2)] == [
            "pass",
            "fail",
        ]


def pays(value):
    return {"tool": "pay", "args": {"value": value}}


@pytest.mark.parametrize(
    ("cell", "rule", "passes", "fails"),
    [
        ("p*", {"calls": ["{{cell}}"]}, {"tool": "p*"}, {"tool": "pay"}),
        ("{a,b}", {"calls": ["x{{cell}}*"]}, {"tool": "x{a,b}y"}, {"tool": "xa"}),
        ("a.c(", {"calls": [pays({"$regex": "^{{cell}}$"})]}, pays("a.c("), pays("abc(")),
        ("38.50", {"calls": [pays("{{cell}}")]}, pays(38.5), pays(385)),
        ("38.50", {"calls": [pays("{{cell}}")]}, pays("38.50"), pays("38.51")),
        ("007", {"calls": [pays("{{cell}}")]}, pays("007"), pays("7")),
        ("40", {"calls": [pays({"$max": "{{cell}}"})]}, pays(40), pays(41)),
        ("40", {"every": "pay", "require": "args.value <= row.cell"}, pays(40), pays(41)),
        ("' or '", {"every": "pay", "require": "args.value == '{{cell}}'"}, pays("' or '"), pays("")),
    ],
)
def test_a_cell_adds_no_glob_regular_expression_or_code(tmp_path, cell, rule, passes, fails):
    assert [outcome(tmp_path, cell, rule, step) for step in (passes, fails)] == ["pass", "fail"]


def test_a_report_repeats_only_the_runs_own_cells_and_none_without_content(tmp_path):
    rules = '[{calls: [{tool: note, args: {text: "{{note}}"}}], because: "{{note}} must be noted"}]'
    case = load(tmp_path, CLEAN, rules)

    def reported(redaction):
        evaluator = Evaluator([case], redaction=redaction)
        return repr(evaluator.report([evaluator.judge(run_of(["search"], asked="Order B2"))]).cases)

    shown, withheld = reported(MASK_SECRETS), reported(NO_CONTENT)
    assert [text in shown for text in ("fine", "broken", "{{note}} must")] == [True, False, True]
    assert [text in withheld for text in ("fine", "broken", "'fail'")] == [False, False, True]
