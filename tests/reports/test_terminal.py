import pytest

from otel_evals.history.baseline import apply_baseline
from otel_evals.model.results import MissingEvidence
from otel_evals.model.run import Crash
from otel_evals.reports import terminal
from otel_evals.reports.common.layout import Layout, cells
from otel_evals.reports.context import ReportContext

from support.reports import acts_on_a_log, case, check, hostile_report, rated, report, run, step

STALE = run(
    check(
        "fail", "lib/covers.ts was edited after the last test run", rule="tests_before_concluding", steps=(3,)
    ),
    excerpt=[
        step(1, "search_file", 'query="covers"'),
        step(2, "run_tests", "3 passed"),
        step(3, "edit_file", 'path="lib/covers.ts"'),
    ],
)


def text(result, **layout):
    return terminal.render(result, ReportContext(layout=Layout(**layout))).rstrip("\n")


def test_one_line_a_case_then_the_failures_then_the_totals():
    result = report(rated("greet", 1, 0), case("fix-broken-import", STALE), case("refund"))
    assert text(result).splitlines() == [
        "✓ greet              1/1 passed",
        "✗ fix-broken-import  0/1 passed",
        "? refund             no run",
        "",
        "✗ fix-broken-import                                   cases/import.yaml:14",
        "  tests_before_concluding: lib/covers.ts was edited after the last test run",
        '    1  search_file  query="covers"',
        "    2  run_tests    3 passed",
        '  ▶ 3  edit_file    path="lib/covers.ts"              span 5b8e1c0a9f3d2e47',
        "    run r1",
        "",
        "✗ Failed: 3 cases (1 failed, 1 inconclusive, 1 passed), 2 runs (1 failed, 1 passed)",
    ]


def test_explain_is_the_same_block():
    failed = case("fix-broken-import", STALE)
    assert terminal.explain(failed, STALE).splitlines() == text(report(failed)).splitlines()[2:8]
    assert terminal.explain(failed, run(check())) == ""


def test_runs_that_differ_only_in_figures_are_told_once():
    runs = [run(check("fail", f"{n} steps, over the limit", figure=n), id=f"r{n}") for n in range(10_000)]
    shown = text(report(case("c", *runs)))
    assert shown.count("over the limit") == 1
    assert "run r0 and 9,999 more like it" in shown


def test_many_ways_and_many_cases_are_capped():
    runs = [run(check("fail", f"called {chr(0x4E00 + n)}")) for n in range(50)]
    shown = text(report(*(case(f"c{n}", *runs) for n in range(100))))
    assert "… and 47 runs with other messages" in shown
    assert "… and 80 more cases" in shown
    assert len(shown.splitlines()) < 300


def test_warnings_and_review_items_come_apart_from_failures():
    checks = (
        check("fail", "wordy", severity="review"),
        check("fail", "long", severity="warn"),
        check("fail", "bad"),
    )
    shown = text(report(case("c", run(*checks))))
    order = ["1 warning, 1 for review", "calls: bad", "Warnings", "calls: long", "For review", "calls: wordy"]
    assert sorted(order, key=shown.index) == order


def test_a_setting_is_told_once():
    undecided = check("inconclusive", missing=MissingEvidence("no arguments", setting="set CAPTURE=true"))
    shown = text(report(case("a", run(undecided, undecided)), case("b", run(undecided))))
    assert shown.count("no arguments") == 3
    assert shown.count("To record it: set CAPTURE=true") == 1


def test_rates_have_intervals_and_held_out_cases_stand_apart():
    tolerant = rated("flaky", 36, 4, verdict="pass", min_pass_rate=0.8)
    shown = text(report(rated("secret", 1, 0, holdout=True), tolerant, pass_hat_k={"1": 0.9, "2": 0.8077}))
    assert shown.splitlines()[:4] == [
        "✓ flaky   36/40 passed  90% (77–96%)  needs 80%",
        "",
        "Held out",
        "✓ secret  1/1 passed",
    ]
    assert "Tolerated by min_pass_rate" in shown
    assert "pass^1 0.900  pass^2 0.808 (without held-out cases)" in shown
    assert "1 case (1 passed), 1 held-out case (1 passed)" in shown


def test_pass_hat_k_stops_at_its_first_zero():
    falling = {"1": 0.4, "2": 0.1, "3": 0.0, "4": 0.0, "5": 0.0}
    assert "pass^1 0.400  pass^2 0.100  pass^3 0.000\n" in text(report(rated("c", 2, 3), pass_hat_k=falling))


def test_pass_hat_k_says_that_it_leaves_out_a_failed_policy():
    failed = report(rated("c", 2, 0), rated("safe", 1, 1, policy=True), pass_hat_k={"1": 1.0, "2": 1.0})
    assert "pass^1 1.000  pass^2 1.000 (without policies)\n✗ Failed" in text(failed)


def test_one_failure_in_a_thousand_is_not_100_percent():
    assert "999/1,000 passed  99%" in text(report(rated("c", 999, 1)))


def test_a_known_failure_is_not_drawn_as_a_failure():
    before = report(rated("old", 0, 1))
    shown = text(apply_baseline(before, before, only_regressions=True))
    assert "✗" not in shown
    assert shown.startswith("· old  0/1 passed  known failure")
    assert shown.endswith("1 known failure let through")


def test_a_crash_shows_the_end_of_standard_error():
    crashed = run(check(), crash=Crash("it exited with 1", "Traceback\nKeyError: 'x'"))
    assert "  agent: it exited with 1\n    │ Traceback\n    │ KeyError: 'x'\n" in text(
        report(case("c", crashed))
    )


@pytest.mark.parametrize("width", [44, 60, 80])
def test_lines_fit_the_terminal(width):
    wordy = check("fail", "a long message " * 20, steps=(2,))
    result = report(case("c", run(wordy, excerpt=[step(1, "検索", "値" * 60), step(2, "edit", "x" * 90)])))
    assert max(map(cells, text(result, width=width, wraps=True).splitlines())) <= width


@pytest.mark.parametrize("width", range(20, 100, 7))
def test_trace_text_has_no_effect_wherever_lines_wrap(width):
    assert not acts_on_a_log(text(hostile_report(), width=width, wraps=True))
