"""Reading and checking from Python, and the example agent."""

import sys

import msgspec
import pytest

import otel_evals as api

from support.process import ROOT, otel_evals, otel_evals_json
from support.recordings import recording

CASE = ROOT / "examples/fixer/case.yaml"
STALE = recording("pydantic-ai/stale-tests")


def test_python_and_the_command_line_give_one_report(tmp_path):
    traces = [recording("strands/good"), STALE]
    report = api.check(api.load_cases(CASE), api.read_runs(traces))
    assert msgspec.json.decode(msgspec.json.encode(report)) == otel_evals_json(
        "check", CASE, *traces, cwd=tmp_path
    )
    assert api.explain(report) + "\n" == otel_evals("check", CASE, *traces, cwd=tmp_path).stdout


@pytest.mark.filterwarnings("ignore:lost")
def test_a_loss_follows_the_runs_into_every_check(tmp_path):
    torn = tmp_path / "torn.jsonl"
    torn.write_bytes(recording("strands/good").read_bytes() + b'{"resourceSpans": [{"sco')
    runs = api.read_runs(torn)
    for given in (torn, runs, runs[0], (run for run in runs if run.steps), runs + runs):
        report = api.check(CASE, given)
        assert (report.verdict, [loss.count for loss in report.losses]) == ("inconclusive", [1])
    allowed = api.check(CASE, runs, allow_loss=True)
    assert (allowed.verdict, allowed.losses) == ("pass", report.losses)


def test_reading_leaves_the_callers_garbage_collector_alone(monkeypatch):
    monkeypatch.setattr("gc.disable", lambda: pytest.fail("the collector was paused"))
    assert len(api.read_runs(STALE)) == 1


def test_a_path_stands_for_its_cases_and_held_out_ones_wait_to_be_asked_for(tmp_path):
    cases = tmp_path / "cases.yaml"
    cases.write_text(
        "case: a\ntrajectory: [max_steps: 9]\n---\ncase: b\nholdout: true\ntrajectory: [max_steps: 0]\n"
    )
    (run,) = api.read_runs(STALE)
    assert [api.check(cases, run, **how).verdict for how in ({}, {"holdout": True}, {"case": "b"})] == [
        "pass",
        "fail",
        "fail",
    ]


def test_a_path_stands_for_its_runs():
    assert api.check(CASE, str(STALE)) == api.check(CASE, api.read_runs(STALE))


def test_no_run_is_never_a_pass():
    assert api.check(CASE, []).verdict == "inconclusive"


def test_a_damaged_file_warns_and_a_missing_one_raises(tmp_path):
    torn = tmp_path / "torn.jsonl"
    torn.write_bytes(STALE.read_bytes() + b'{"resourceSpans": [{"sco')
    with pytest.warns(UserWarning, match="torn.jsonl"):
        assert len(api.read_runs(torn)) == 1
    with pytest.raises(api.OtelEvalsError, match=r"absent\.json"):
        api.read_runs(tmp_path / "absent.json")


@pytest.mark.parametrize(("options", "outcome"), [((), "pass"), (("--skip-tests",), "fail")])
def test_the_example_agent_really_fixes_and_tests_its_project(tmp_path, options, outcome):
    agent = [sys.executable, ROOT / "examples/fixer/agent.py", "{input}", *options]
    report = otel_evals_json("run", CASE, "--", *agent, cwd=tmp_path)
    assert [check["outcome"] for check in report["cases"][0]["runs"][0]["checks"]] == [*["pass"] * 5, outcome]
