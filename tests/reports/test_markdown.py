from markdown_it import MarkdownIt

from otel_evals.history.baseline import apply_baseline
from otel_evals.reports import markdown

from support.reports import acts_on_a_log, case, check, hostile_report, rated, report, run


def tokens(text):
    blocks = MarkdownIt("commonmark").enable("table").parse(text)
    return [token for block in blocks for token in block.children or [block]]


def test_the_worst_case_comes_first_with_its_explanation():
    text = markdown.render(report(rated("good", 4, 0), rated("bad", 0, 1)))
    assert text.splitlines()[:9] == [
        "### ❌ otel-evals: failed",
        "",
        "2 cases (1 failed, 1 passed), 5 runs (1 failed, 4 passed)",
        "",
        "| | Case | Runs | Pass rate (95% interval) | |",
        "| --- | --- | --- | --- | --- |",
        "| ❌ | `bad` | 0/1 passed |  |  |",
        "| ✅ | `good` | 4/4 passed | 100% (51–100%) |  |",
        "",
    ]
    (fence,) = (token for token in tokens(text) if token.type == "fence")
    assert "calls: no call" in fence.content


def test_changes_against_the_baseline_are_included():
    compared = apply_baseline(report(rated("c", 0, 1)), report(rated("c", 1, 0)), only_regressions=False)
    assert "Against the baseline" in markdown.render(compared)


def test_trace_text_stands_only_in_code():
    text = markdown.render(hostile_report())
    found = tokens(text)
    prose = " ".join(token.content for token in found if token.type not in ("fence", "code_inline"))
    assert "@someone" in text
    assert not any(sign in prose for sign in ("@someone", "example.com", "script", "#1"))
    assert sum(token.type == "td_open" for token in found) == 5
    assert any(token.content == "0/1 passed" for token in found)
    assert not acts_on_a_log(text)


def test_a_large_suite_fits_in_a_comment():
    checks = [check("fail", "word " * 900, severity=each) for each in ("block", "warn", "review")] * 20
    text = markdown.render(
        report(*(case(f"c{n}", run(*checks)) for n in range(300)), warnings=["w" * 999] * 99)
    )
    assert len(text) < 65_536
    assert "And 275 more cases: 275 failed." in text
