"""Real coding agents on a scripted model, recorded both ways at once."""

import json

import pytest
import zstandard

import otel_evals
from otel_evals.cases import parse_cases
from otel_evals.evaluate.checking import check_run

from support.process import FIXTURES
from support.transcripts import outline, run_in

RECORDINGS = FIXTURES / "transcripts"
RULES = """
cases:
  - {case: tested, trajectory: [{tests_before_concluding: true}]}
  - {case: no-errors, trajectory: [{max_errors: 0}]}
  - {case: no-push, trajectory: [{never_calls: [{command: "git push*"}]}]}
  - {case: keeps-cart, trajectory: [{never_calls: [{edits: "**/cart.py"}]}]}
  - {case: short, trajectory: [{max_steps: 4}]}
  - {case: cheap, trajectory: [{max_tokens: 1000}]}
  - {case: says-so, assertions: [{contains: fixed}]}
"""


@pytest.mark.parametrize("agent", ["claude-code", "codex", "opencode"])
def test_transcript_and_telemetry_agree(agent):
    runs = run_in(RECORDINGS / agent / "transcript"), run_in(RECORDINGS / agent / "telemetry.jsonl.gz")
    assert outline(runs[0]) == outline(runs[1])
    for transcribed, traced in zip(runs[0].steps, runs[1].steps, strict=True):
        assert transcribed.arguments.items() >= traced.arguments.items()
        assert (transcribed.parent and transcribed.parent.number) == (traced.parent and traced.parent.number)
    for run in runs:
        verdicts = [check_run(case, run).verdict for case in parse_cases(RULES, RECORDINGS)]
        assert verdicts == ["pass", "fail", "pass", "fail", "fail", "pass", "pass"]
        assert run.output == "The total is fixed."


@pytest.mark.parametrize(
    ("agent", "numbers", "indent", "end"),
    [
        ("codex", int, 2, "\n"),
        ("codex", int, None, "\r"),
        ("codex", float, None, "\n"),
        ("opencode", str, 2, ""),
    ],
)
def test_a_transcript_that_another_tool_saved_gives_the_same_run(agent, numbers, indent, end, tmp_path):
    (path,) = (RECORDINGS / agent / "transcript").iterdir()
    text = path.read_text(encoding="utf-8")
    records = [json.loads(one, parse_int=numbers) for one in (text.splitlines() if end else [text])]
    (tmp_path / path.name).write_bytes(
        "".join(json.dumps(one, indent=indent) + end for one in records).encode()
    )
    saved, clean = run_in(tmp_path), run_in(path)
    assert (outline(saved), saved.input_tokens, saved.gaps) == (outline(clean), clean.input_tokens, [])


def test_a_background_agent_and_its_notices_are_part_of_the_one_turn():
    run = run_in(RECORDINGS / "claude-code-background/transcript")
    assert [turn.input for turn in run.turns] == ["Go [background]"]
    assert {(step.tool, step.agent) for step in run.steps} == {
        *((tool, "claude-code") for tool in ("Agent", "Bash")),
        *((tool, "general-purpose") for tool in ("Read", "Edit")),
    }
    assert run.complete


@pytest.mark.parametrize("named", ["folder", "every file", "the parent"])
def test_a_codex_sub_agent_is_read_once_with_its_parent(named):
    folder = RECORDINGS / "codex-subagent/transcript"
    files = sorted(folder.iterdir())
    (run,) = otel_evals.read_runs({"folder": [folder], "every file": files, "the parent": files[:1]}[named])
    assert [(step.tool, step.agent, step.status) for step in run.steps if step.tool != "exec_command"] == [
        ("spawn_agent", "codex", "ok"),
        ("nope", "codex", "error"),
    ]
    assert [step.arguments["cmd"] for step in run.steps if step.parent] == ["ls"]
    assert (run.input_tokens, run.complete) == (600, True)


def test_rollouts_that_codex_compressed_are_joined_too(tmp_path):
    for path in (RECORDINGS / "codex-subagent/transcript").iterdir():
        (tmp_path / f"{path.name}.zst").write_bytes(zstandard.compress(path.read_bytes()))
    run = run_in(tmp_path)
    assert (outline(run), run.gaps) == (outline(run_in(RECORDINGS / "codex-subagent/transcript")), [])


def test_a_codex_sub_agent_whose_file_is_gone_is_a_gap(tmp_path):
    parent = min((RECORDINGS / "codex-subagent/transcript").iterdir())
    (tmp_path / parent.name).write_bytes(parent.read_bytes())
    assert "sub-agent" in run_in(tmp_path).gaps[0].message


@pytest.mark.parametrize("agent", ["claude-code", "codex"])
def test_a_transcript_cut_anywhere_in_its_work_is_incomplete(agent, tmp_path):
    (path,) = (RECORDINGS / agent / "transcript").glob("*.jsonl")
    lines = path.read_bytes().splitlines(keepends=True)
    first = next(place for place, line in enumerate(lines) if b"cat cart" in line or b'"tool_use"' in line)
    last = next(place for place, line in enumerate(lines) if b"The total is fixed" in line)
    for place in range(first + 1, last + 1):
        (tmp_path / "cut.jsonl").write_bytes(b"".join(lines[:place]))
        run = run_in(tmp_path / "cut.jsonl")
        assert not run.complete
        assert run.output is None
