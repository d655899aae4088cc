"""The case in fixtures/example, through the command line."""

import json

import pytest

from support.judge import judge_server, scored
from support.process import FIXTURES, otel_evals, otel_evals_json

EXAMPLE = FIXTURES / "example"


def checks_of(report):
    return {check["rule"]: check for check in report["cases"][0]["runs"][0]["checks"]}


@pytest.mark.parametrize(
    ("trace", "code", "failures"),
    [
        ("good", 0, set()),
        ("untested", 1, {"calls", "tests_before_concluding", "exactly"}),
        ("edited-after-tests", 1, {"tests_before_concluding"}),
        ("wrong-file", 1, {"touches_file", "not_contains", "leaves_unchanged"}),
        ("cut-off", 3, set()),
    ],
)
def test_each_trace(tmp_path, trace, code, failures):
    traces = EXAMPLE / f"{trace}.jsonl"
    done = otel_evals("check", "--format", "json", EXAMPLE / "case.yaml", traces, cwd=tmp_path)
    checks = checks_of(json.loads(done.stdout))
    assert done.returncode == code
    assert {name for name, check in checks.items() if check["outcome"] == "fail"} == failures
    undecided = {name for name, check in checks.items() if check["outcome"] == "inconclusive"}
    # The edit was seen before the trace was cut off, which settles touches_file.
    assert undecided == (set(checks) - {"touches_file"} if trace == "cut-off" else {"rubric"})


def test_portuguese_keys_mean_the_same(tmp_path):
    traces = sorted(EXAMPLE.glob("*.jsonl"))
    english, portuguese = (
        otel_evals_json("check", EXAMPLE / name, *traces, cwd=tmp_path)["cases"][0]
        for name in ("case.yaml", "caso.yaml")
    )
    assert len(english["runs"]) == len(traces)
    assert (english["runs"], english["fingerprint"]) == (portuguese["runs"], portuguese["fingerprint"])


def test_the_judge_is_recorded_for_review_and_skipped_after_a_failure(tmp_path):
    case = tmp_path / "case.yaml"
    case.write_text((EXAMPLE / "case.yaml").read_text() + "judge_model: {model: judge}\n")
    traces = [EXAMPLE / "good.jsonl", EXAMPLE / "untested.jsonl"]
    with judge_server(scored(0.1, "It says too little.")) as server:
        options = {"cwd": tmp_path, "env": {"OPENAI_BASE_URL": server.url}}
        shown = otel_evals_json("check", case, *traces, **options)
        withheld = otel_evals_json("check", "--no-content", case, *traces, **options)
    assert len(server.requests) == 1
    rubric = checks_of(shown)["rubric"]
    assert (rubric["severity"], rubric["outcome"]) == ("review", "fail")
    assert rubric["judgement"]["reason"] == "It says too little."
    assert shown["cases"][0]["runs"][0]["verdict"] == "pass"
    assert checks_of(withheld)["rubric"]["judgement"]["score"] == 0.1
    assert "too little" not in json.dumps(withheld)
