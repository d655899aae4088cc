"""--no-content: a secret in the prompt, arguments, results and answer reaches nothing that we write.

Keys, and what a `not_matches` found, reach nothing but `show` even without it.
"""

import json

import pytest

from otel_evals import check, explain

from support.process import otel_evals
from support.receiving import Serve
from support.traces import request, spans, write_traces

SECRET = "hunter2"
CASE = r"""
case: private
match: all
trajectory:
  - never_calls: [{tool: read_file, args: {path: {$glob: "*.ts"}}}]
  - calls: [{tool: read_file, args: {path: other}, result: other}]
  - before: [read_file, edit_file]
    same: [path]
  - exactly: [read_file]
  - no_loops: true
  - tests_before_concluding: true
  - max_errors: 0
  - leaves_unchanged: "*.ts"
assertions:
  - not_contains: hunter
  - contains: something else
  - output_is_json: true
  - json_schema: {properties: {key: {type: integer}}, additionalProperties: false}
  - references_exist: {pattern: 'hunt\w+-ref'}
proxy:
  - occurrences: {pattern: 'hunt\w+', max: 0}
  - max_files_touched: 0
  - output_is_diff: true
"""


@pytest.fixture
def folder(tmp_path):
    read = {"tool": "read_file", "args": {"path": f"{SECRET}.ts", SECRET: 1}, "result": SECRET}
    edit = {"tool": "edit_file", "args": {"path": f"lib/{SECRET}.ts"}}
    test = {"tool": "bash", "args": {"command": f"pytest {SECRET}"}, "result": f"1 failed in 0.1s {SECRET}"}
    answers = f"See {SECRET}-ref", json.dumps({"key": SECRET, SECRET: 1})
    runs = [
        spans([read, read, read, {**read, "error": True}, test, edit], asked=SECRET, output=answers[0]),
        spans([edit, test], asked=SECRET, output=answers[1]),
        spans([read, {**edit, "requested": True}], asked=SECRET, root=False),
        spans([read], attributes={"user.email": f"{SECRET}@example.com", "test.case.name": SECRET}),
    ]
    for span in runs[0]:
        span.get("status", {})["message"] = SECRET
    write_traces(tmp_path / "t.jsonl", *map(request, runs))
    (tmp_path / "c.yaml").write_text(CASE)
    return tmp_path


def leaks(folder, done):
    written = {path.name: path.read_bytes() for path in (folder / "out").rglob("*") if path.is_file()}
    written |= {"stdout": done.stdout.encode(), "stderr": done.stderr.encode()}
    return {name.rpartition(".")[2] for name, data in written.items() if SECRET.encode() in data}


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ([], {"stdout", "stderr", "xml", "md", "db", "pb"}),
        (["--no-content"], set()),
        (["--no-content", "--format", "json", "--group-by", "user.email"], set()),
    ],
)
def test_check(folder, options, expected):
    reports = "--junit", "out/j.xml", "--markdown", "out/s.md", "--history", "out/h.db", "--export-results"
    with Serve("--store", "out/events", cwd=folder) as backend:
        env = {"OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{backend.http}", "GITHUB_ACTIONS": "true"}
        done = otel_evals("check", "c.yaml", "t.jsonl", *reports, *options, cwd=folder, env=env)
    assert done.returncode == 1, done.stderr
    assert leaks(folder, done) == expected


@pytest.mark.parametrize("output_format", ["text", "json"])
def test_show(folder, output_format):
    command = "show", "t.jsonl", "--format", output_format
    assert leaks(folder, otel_evals(*command, cwd=folder)) == {"stdout"}
    done = otel_evals(*command, "--no-content", "--group-by", "user.email", cwd=folder)
    assert "edit_file" in done.stdout
    assert not leaks(folder, done)


@pytest.mark.parametrize(("command", "code"), [(["check", "c.yaml"], 1), (["show"], 0)])
def test_the_page(folder, command, code):
    done = otel_evals(
        *command, "t.jsonl", "--html", "out/r.html", "--no-content", "--group-by", "user.email", cwd=folder
    )
    assert done.returncode == code, done.stderr
    assert (folder / "out/r.html").stat().st_size
    assert not leaks(folder, done)


@pytest.mark.parametrize(
    "secret", [f"sk-ant-api03-{SECRET}Qx7{'Zk3' * 30}", f"4111 0000 {SECRET} 0000 {'1234 ' * 30}5"]
)
def test_keys_and_forbidden_texts_are_masked_even_where_they_are_cut(tmp_path, secret):
    steps = [{"tool": "send", "args": {"text": f"{'x ' * pad}{secret}"}, "result": secret} for pad in (0, 12)]
    write_traces(tmp_path / "t.jsonl", request(spans(steps, asked=secret, output=f"It is {secret}")))
    (tmp_path / "c.yaml").write_text(
        "case: calls\nmatch: all\ntrajectory:\n- calls: [{tool: send, result: other}]\n"
        "- {never_calls: [{tool: send, args: {text: {$glob: '*'}}}], severity: warn}\n---\n"
        "case: cards\nmatch: all\nproxy:\n- not_matches: '4111[\\w ]+'\n"
    )
    reports = (
        "--junit",
        "out/j.xml",
        "--markdown",
        "out/s.md",
        "--html",
        "out/r.html",
        "--history",
        "out/h.db",
    )
    for output_format in ("text", "json"):
        command = "check", "c.yaml", "t.jsonl", *reports, "--format", output_format
        done = otel_evals(*command, cwd=tmp_path, env={"GITHUB_ACTIONS": "true"})
        assert done.returncode == 1, done.stderr
        assert f"{secret[:4]}****" in done.stdout
        assert not leaks(tmp_path, done)
    assert SECRET not in explain(check(tmp_path / "c.yaml", tmp_path / "t.jsonl"))
    assert secret in otel_evals("show", "t.jsonl", "--format", "json", cwd=tmp_path).stdout
