"""A command that gives no verdict leaves no green report behind."""

import pytest

from support.process import otel_evals
from support.traces import request, spans, write_traces

REPORTS = "--junit", "r.xml", "--markdown=r.md", "--html", "r.html"


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "c.yaml").write_text("case: c\nmatch: all\ntrajectory:\n  - calls: [a]\n")
    write_traces(tmp_path / "t.jsonl", request(spans(["a"])))
    return tmp_path


@pytest.mark.parametrize(
    "mistake", [["c.yaml", "missing.jsonl"], ["--jobs", "none", "c.yaml", "t.jsonl"], ["--jbos", "c.yaml"]]
)
def test_earlier_reports_are_gone_after_exit_2(folder, mistake):
    assert otel_evals("check", "c.yaml", "t.jsonl", *REPORTS, cwd=folder).returncode == 0
    assert len(list(folder.glob("r.*"))) == 3
    assert otel_evals("check", *mistake, *REPORTS, cwd=folder).returncode == 2
    assert not list(folder.glob("r.*"))


def test_a_report_is_taken_back_when_a_later_one_cannot_be_written(folder):
    done = otel_evals("check", "c.yaml", "t.jsonl", "--junit", "r.xml", "--markdown", "/dev/full", cwd=folder)
    assert done.returncode == 2
    assert not (folder / "r.xml").exists()


def test_a_mistyped_line_or_help_removes_nothing_else(folder):
    (folder / "notes.md").write_text("mine")
    (folder / "r.md").write_text("### otel-evals: passed")
    assert otel_evals("check", "--markdown", "notes.md", "t.jsonl", cwd=folder).returncode == 2
    assert otel_evals("check", "--markdown", "r.md", "--help", cwd=folder).returncode == 0
    assert {path.name for path in folder.glob("*.md")} == {"notes.md", "r.md"}
