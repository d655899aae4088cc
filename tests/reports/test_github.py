import re
from pathlib import Path

from otel_evals.reports.github import annotations

from support.reports import case, check, hostile_report, rated, report, run


def test_each_problem_is_on_the_line_of_its_rule(tmp_path):
    checks = check(), check("fail", "100% wrong"), check("fail", "long", rule="words", severity="warn")
    file = str(tmp_path / "evals" / "a,b.yaml")
    assert list(annotations(report(case("c", run(*checks), file=file), case("d", file=file)), tmp_path)) == [
        "::error file=evals/a%2Cb.yaml,line=15,title=c%3A calls failed::calls: 100%25 wrong%0A  run r1\n",
        "::error file=evals/a%2Cb.yaml,line=1,title=d%3A inconclusive::no run belongs to this case\n",
        "::warning file=evals/a%2Cb.yaml,line=16,title=c%3A words failed::words: long%0A  run r1\n",
    ]


def test_a_tolerated_failure_is_no_error():
    assert not list(annotations(report(rated("c", 1, 1, verdict="pass")), Path()))


def test_no_more_than_github_shows():
    assert len(list(annotations(report(*(rated(f"c{n}", 0, 1) for n in range(50))), Path()))) == 10


def test_trace_text_starts_no_command_and_sets_no_property():
    lines = "".join(annotations(hostile_report(), Path())).splitlines()
    assert len(lines) == 3
    for line in lines:
        assert re.match(r"::(error|warning) file=[^,:]*,line=\d+,title=[^,:]*::", line)
        assert line.isprintable()
        assert "##[" not in line
