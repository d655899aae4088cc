import json

import pytest
from junitparser import JUnitXml

from otel_evals.history import trends

from support.process import FIXTURES, otel_evals, otel_evals_json
from support.reports import HOSTILE, acts_on_a_log
from support.traces import request, spans, write_traces

CASES = """\
defaults:
  trajectory:
    - never_calls: [drop*]
cases:
  - {case: refund, tags: [smoke]}
  - {case: return}
  - {case: secret, holdout: true}
"""


@pytest.fixture
def check(tmp_path):
    """Runs `check` on one run a case, which calls the tool given for it."""
    (tmp_path / "cases.yaml").write_text(CASES)

    def run(*options, env=None, **tools):
        tools = {"refund": "a", "return": "a", "secret": "drop"} | tools
        requests = [request(spans([tool]), name) for name, tool in tools.items() if tool]
        write_traces(tmp_path / "traces.jsonl", *requests)
        return otel_evals("check", "cases.yaml", "traces.jsonl", *options, cwd=tmp_path, env=env)

    return run


def names(done):
    return [case["case"] for case in json.loads(done.stdout)["cases"]]


@pytest.mark.parametrize(("tool", "code"), [("a", 0), ("drop", 1), (None, 3)])
def test_exit_code_and_reports_agree(check, tmp_path, tool, code):
    done = check("--format", "json", "--junit", "new/folder/j.xml", "--markdown", "s.md", refund=tool)
    assert done.returncode == code
    assert json.loads(done.stdout)["verdict"] == {0: "pass", 1: "fail", 3: "inconclusive"}[code]
    suites = JUnitXml.fromfile(str(tmp_path / "new/folder/j.xml"))
    assert (suites.tests, suites.failures, suites.errors) == (2, code == 1, code == 3)
    assert ("passed" in (tmp_path / "s.md").read_text(encoding="utf-8").splitlines()[0]) == (code == 0)


def test_held_out_cases_need_asking_for(check):
    without, asked = check(), check("--holdout")
    assert (without.returncode, without.stderr) == (0, "")
    assert "secret" not in without.stdout
    assert asked.returncode == 1
    assert "Held out\n✗ secret" in asked.stdout


@pytest.mark.parametrize(
    ("options", "chosen"),
    [
        (["--select", "ret*"], ["return"]),
        (["--tag", "smoke"], ["refund"]),
        (["--case", "secret"], ["secret"]),
    ],
)
def test_the_runs_of_unselected_cases_are_no_strays(check, options, chosen):
    done = check("--format", "json", *options)
    assert (names(done), done.stderr) == (chosen, "")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--select", "refund", "--select", "retrun"], "Did you mean 'return'?"),
        (["--tag", "smok"], "Did you mean 'smoke'?"),
        (["--select", "secret"], "add --holdout"),
        (["--only-regressions"], "needs --baseline"),
        (["--junit", "cases.yaml/j.xml"], "cannot write"),
        (["--markdown", ""], "the name of a file"),
        (["--html", "traces.jsonl"], "would be overwritten"),
        (["--junit", "out", "--markdown", "./out"], "a file of their own"),
        (["--export-results"], "OTEL_EXPORTER_OTLP_ENDPOINT"),
        (["missing.jsonl"], "missing.jsonl"),
    ],
)
def test_mistakes_are_refused_with_nothing_written(check, tmp_path, options, message):
    done = check(*options)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["cases.yaml", "traces.jsonl"]


def test_a_case_with_no_run_says_how_runs_find_cases(check):
    assert "No run belongs to refund" in (shown := check(refund=None).stdout)
    assert "test.case.name" in shown


def test_traces_with_no_agent_say_what_they_do_hold(tmp_path):
    (tmp_path / "cases.yaml").write_text(CASES)
    span = spans([])[-1] | {
        "name": "GET /shop",
        "attributes": [{"key": "url.path", "value": {"stringValue": "/"}}],
    }
    write_traces(tmp_path / "t.jsonl", request([span]))
    done = otel_evals("check", "cases.yaml", "t.jsonl", cwd=tmp_path)
    assert done.returncode == 3
    assert "Span names: GET /shop\n  Attribute keys: url.path" in done.stdout
    assert otel_evals_json("show", "t.jsonl", cwd=tmp_path)["traces_without_agent"] == 1


def test_rounds_are_recorded_unless_refused(check, tmp_path):
    check("--no-history")
    assert not (tmp_path / ".otel-evals").exists()
    check("--label", "v2")
    assert len(trends(tmp_path / ".otel-evals/history.db", ["refund"], 5)["refund"]) == 1
    done = check("--history", "cases.yaml/h.db")
    assert done.returncode == 0
    assert "warning: this round was not recorded" in done.stderr


def test_a_baseline_excuses_only_what_already_failed(check, tmp_path):
    (tmp_path / "base.json").write_text(check("--format", "json", refund="drop").stdout, encoding="utf-8")
    options = "--baseline", "base.json", "--only-regressions"
    assert check(*options, "--select", "refund", refund="drop").returncode == 0
    broken = check(*options, refund="drop", **{"return": "drop"})
    assert broken.returncode == 1
    assert "broke since the baseline" in broken.stdout


@pytest.mark.parametrize("output_format", ["text", "json"])
def test_on_github_the_only_commands_are_our_annotations(check, output_format):
    tool = "drop" + HOSTILE
    done = check("--format", output_format, env={"GITHUB_ACTIONS": "true"}, refund=tool, **{HOSTILE: "a"})
    *warnings, annotation = done.stderr.splitlines()
    assert annotation.startswith("::error file=cases.yaml,line=3,title=refund%3A never_calls failed::")
    assert warnings
    assert not acts_on_a_log("\n".join([done.stdout, *warnings]))


def test_a_gap_that_leaves_many_rules_undecided_is_named_once_a_section(tmp_path):
    example = FIXTURES / "example"
    printed = otel_evals("check", example / "case.yaml", example / "cut-off.jsonl", cwd=tmp_path).stdout
    blocking = printed.partition("Warnings, which")[0]
    assert blocking.count("the run is incomplete") > 5
    assert blocking.count("its end was never seen") == 1
