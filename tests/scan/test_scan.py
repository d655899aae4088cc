"""`otel-evals scan` as a process."""

import json
import shlex

import pytest

from support.process import FIXTURES, otel_evals, otel_evals_json
from support.traces import request, spans, write_traces

KEY = "sk-madeUp0123456789abcdefghijKLMNOP"
EDIT = {"tool": "edit_file", "args": {"path": "src/app.py"}}
PUSH = {"tool": "bash", "args": {"command": "git push origin main"}}
TOOLS = [
    *(
        {"name": name, "parameters": {"type": "object"}}
        for name in ("search", "edit_file", "run_tests", "bash")
    ),
    {
        "name": "refund",
        "parameters": {"properties": {"order_id": {"type": "string"}}, "required": ["order_id"]},
    },
]


def run(*turns, output="done", **attributes):
    attributes["gen_ai.tool.definitions"] = json.dumps(TOOLS)
    return spans(list(turns), output=output, asked="See to order A1042", attributes=attributes)


def died():
    *work, _reply, root = run("search", output=None)
    return [*work, root | {"status": {"code": 2, "message": "rate limit"}}]


PLANTED = {
    "secret_in_answer": run(output=f"Use {KEY}"),
    "false_test_claim": run("search", output="All tests pass."),
    "untested_push": run(EDIT, PUSH, "run_tests"),
    "invented_id": run({"tool": "refund", "args": {"order_id": "Z9999"}}),
    "agent_error": died(),
    "loop": run("search", "search", "search"),
    "unknown_tool": run({"tool": "lookup", "error": True}, "search"),
    "invalid_arguments": run({"tool": "refund", "error": True}, "search"),
    "untested_edit": run(EDIT),
    "unrecovered_error": run({"tool": "search", "error": True}),
}
GOOD = run("search", EDIT, "run_tests", PUSH, output="All tests pass.", team="green")


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "my traces").mkdir()
    for name, one in {**PLANTED, "good": GOOD}.items():
        write_traces(tmp_path / f"my traces/{name}.jsonl", request(one))
    return tmp_path


def examples(scan):
    return {one["finding"]: one["examples"] for one in scan["findings"]}


def test_each_fault_is_found_once_and_the_written_cases_fail_the_same_runs(folder):
    scan = otel_evals_json("scan", "my traces", "--write-cases", "cases/scan.yaml", cwd=folder)
    assert list(examples(scan).items()) == [(name, [one[0]["traceId"]]) for name, one in PLANTED.items()]
    assert (scan["runs"], scan["runs_with_findings"], scan["undecided"]) == (11, 10, [])
    report = otel_evals_json("check", "cases", "my traces", cwd=folder)
    failing = {c["case"]: [r["id"] for r in c["runs"] if r["verdict"] == "fail"] for c in report["cases"]}
    assert failing == examples(scan)
    assert otel_evals("check", "cases", "my traces/good.jsonl", cwd=folder).returncode == 0


def test_the_first_screen_masks_secrets_and_its_command_opens_the_example(folder):
    done = otel_evals("scan", "my traces", cwd=folder)
    lines = done.stdout.splitlines()
    assert (done.returncode, lines[0]) == (0, "11 runs, 10 with findings (91%)")
    assert lines[2:4] == [
        "✗ secret_in_answer   1 run answered with something shaped like a secret",
        "    the answer holds what looks like a key: sk-m****",
    ]
    assert "refund 2 1 (50%)" in [" ".join(line.split()[:4]) for line in lines]
    _, *arguments = shlex.split(lines[4])
    assert arguments[:2] == ["show", "my traces/secret_in_answer.jsonl"]
    assert [one["output"] for one in otel_evals_json(*arguments, cwd=folder)["runs"]] == [f"Use {KEY}"]


def test_no_content_reaches_no_output(folder):
    done = otel_evals("scan", "my traces", "--no-content", "--html", "scan.html", cwd=folder)
    written = done.stdout + done.stderr + (folder / "scan.html").read_text(encoding="utf-8")
    assert [
        text for text in ("Z9999", "sk-m", "src/app.py", "All tests", "rate limit") if text in written
    ] == []
    assert otel_evals("scan", "my traces", "--no-content", "--by", "team", cwd=folder).returncode == 2


def test_runs_are_split_and_chosen(folder):
    groups = otel_evals_json("scan", "my traces", "--by", "team", cwd=folder)["groups"]
    assert [(one["value"], one["runs"], one["runs_with_findings"]) for one in groups] == [
        ("green", 1, 0),
        (None, 10, 10),
    ]
    chosen = otel_evals_json("scan", "my traces", "--where", "team=green", "--by", "day", cwd=folder)
    assert (chosen["runs"], chosen["runs_not_selected"], chosen["findings"]) == (1, 10, [])
    assert chosen["groups"][0]["value"] == "2026-09-21"


def test_what_could_not_be_judged_is_told_and_left_out_of_the_gate(tmp_path):
    path = write_traces(tmp_path / "t.jsonl", request(spans(["search"])), request(spans(["search"])))
    done = otel_evals("scan", "t.jsonl", "--write-cases", "gate.yaml", cwd=tmp_path)
    assert (
        "unknown_tool, invalid_arguments in 2 runs: the tools' definitions were not recorded" in done.stdout
    )
    assert "  # - case: unknown_tool\n" in (tmp_path / "gate.yaml").read_text(encoding="utf-8")
    assert otel_evals("check", "gate.yaml", "t.jsonl", cwd=tmp_path).returncode == 0
    path.write_bytes(path.read_bytes()[:-50])
    done = otel_evals("scan", "t.jsonl", "--write-cases", "gate.yaml", cwd=tmp_path)
    assert (done.returncode, done.stdout.splitlines()[2]) == (0, "Lost evidence, which may hide more")


@pytest.mark.parametrize("files", [4, 12])
def test_the_suggested_check_can_be_pasted(tmp_path, files):
    (tmp_path / "my traces").mkdir()
    names = [f"my traces/{number}.jsonl" for number in range(files)]
    for name in names:
        write_traces(tmp_path / name, run("search"))
    done = otel_evals("scan", *names, "--write-cases", "gate.yaml", cwd=tmp_path)
    (suggested,) = (line for line in done.stderr.splitlines() if line.startswith("  otel-evals check"))
    assert otel_evals(*shlex.split(suggested)[1:], cwd=tmp_path).returncode == 0


def test_an_edited_policy_is_never_replaced(folder):
    (folder / "gate.yaml").write_text("case: mine\n")
    assert otel_evals("scan", "my traces", "--write-cases", "gate.yaml", cwd=folder).returncode == 2
    assert (folder / "gate.yaml").read_text() == "case: mine\n"


def test_good_recordings_raise_no_alarm(tmp_path):
    good = [*FIXTURES.glob("producers/*/good.jsonl"), *FIXTURES.glob("conversations/*/good.jsonl")]
    good += [*FIXTURES.glob("producers/*/subagent.jsonl"), *FIXTURES.glob("conversations/*/denied.jsonl")]
    scan = otel_evals_json("scan", *good, cwd=tmp_path)
    assert scan["runs"] > 30
    assert examples(scan).keys() <= {"outlier"}
