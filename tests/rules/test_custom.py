import sys

import pytest

from otel_evals.errors import CaseError
from otel_evals.evaluate import check_run
from otel_evals.model.redaction import NO_CONTENT

from support.process import otel_evals_json
from support.steps import case_with, run_with
from support.traces import request, spans, write_traces


@pytest.fixture(autouse=True)
def _own_import_path(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))


def case_of(folder, body):
    folder.mkdir(exist_ok=True)
    (folder / "checks.py").write_text(f"def check(run):\n    {body}\n")
    return case_with("python: checks:check", folder)


@pytest.mark.parametrize(
    ("body", "outcome", "message"),
    [
        ("return run.steps[0].tool == 'a'", "pass", ""),
        ("return False", "fail", "checks:check returned False"),
        ("return False, 'too rude'", "fail", "too rude"),
        ("assert not run.steps, 'has steps'", "fail", "failed at checks.py:2: has steps"),
        ("assert run.steps", "inconclusive", "If it only asserts, end it with `return True`"),
        ("return None, 'no answer'", "inconclusive", "no answer"),
        ("return 'no'", "inconclusive", "returned a str"),
        ("return __import__('re').match('a', 'a')", "inconclusive", "a re.Match, not True"),
        ("return run.output.lower()", "inconclusive", "raised AttributeError at checks.py:2"),
        ("raise SystemExit(0)", "inconclusive", "raised SystemExit"),
    ],
)
def test_answers(tmp_path, body, outcome, message):
    (check,) = check_run(case_of(tmp_path, body), run_with("a")).checks
    assert check.outcome == outcome
    assert message in check.message


def test_its_message_is_content(tmp_path):
    case = case_of(tmp_path, "return False, run.output")
    assert check_run(case, run_with(output="secret"), NO_CONTENT).checks[0].message == "[withheld]"


def test_two_folders_may_each_have_a_module_of_one_name(tmp_path):
    cases = case_of(tmp_path / "one", "return True"), case_of(tmp_path / "two", "return False")
    assert [check_run(case, run_with()).verdict for case in cases] == ["pass", "fail"]


@pytest.mark.parametrize(
    ("reference", "message"),
    [
        ("checks.py", "must be module:function"),
        ("nowhere:check", "No module named 'nowhere'. Modules are looked for beside the case file"),
        ("checks:other", "has no attribute 'other'"),
        ("checks:__name__", "is not a function"),
        ("asyncio:sleep", "is async"),
    ],
)
def test_a_function_that_cannot_be_found_refuses_the_case(tmp_path, reference, message):
    case_of(tmp_path, "return True")
    with pytest.raises(CaseError, match=message):
        case_with({"python": reference}, tmp_path)


def test_it_is_found_in_the_working_directory_and_its_printing_spares_the_report(tmp_path):
    (tmp_path / "limits.py").write_text("MOST = 1\n")
    (tmp_path / "mine.py").write_text(
        "import limits\ndef short(run):\n    print(run)\n    return len(run.steps) <= limits.MOST"
    )
    (tmp_path / "cases").mkdir()
    (tmp_path / "cases/c.yaml").write_text("case: c\ntrajectory:\n  - python: mine:short\n")
    write_traces(tmp_path / "t.jsonl", request(spans(["a"])), request(spans(["a", "b"])))
    report = otel_evals_json("check", "cases", "t.jsonl", cwd=tmp_path)
    assert report["summary"]["runs"] == {"pass": 1, "fail": 1, "inconclusive": 0}


def test_a_function_takes_a_name_and_parameters(tmp_path):
    (tmp_path / "limits.py").write_text("def at_most(run, steps):\n    return len(run.steps) <= steps\n")
    one, two = (
        case_with(f"python: limits:at_most, params: {{steps: {n}}}, name: brief", tmp_path) for n in (1, 2)
    )
    checks = [check_run(case, run_with("a", "b")).checks[0] for case in (one, two)]
    assert [(check.rule, check.outcome) for check in checks] == [("brief", "fail"), ("brief", "pass")]
    unnamed = case_with("python: limits:at_most, params: {steps: 1}", tmp_path)
    assert unnamed.fingerprint == one.fingerprint != two.fingerprint
    with pytest.raises(CaseError, match="missing a required argument: 'steps'"):
        case_with("python: limits:at_most, params: {step: 1}", tmp_path)
