from msgspec.structs import replace

from otel_evals.reports import tree
from otel_evals.reports.common.diagnosis import lacks, summary
from otel_evals.reports.common.layout import Layout, cells

from support.reports import HOSTILE, acts_on_a_log
from support.traces import run_of


def drawn(run, **layout):
    return tree.render(run, layout=Layout(**layout)).splitlines()


def test_agents_steps_and_their_marks():
    turns = [
        [{"tool": "read", "args": {"path": "a.ts"}}, {"tool": "read", "args": {"path": "b.ts"}}],
        {"tool": "ask", "agent": "tester", "inner": [{"tool": "test", "error": True}]},
        {"tool": "edit", "result": "two\n  lines"},
    ]
    lines = drawn(run_of(turns, asked="Fix it", label="fix"))
    assert lines[0].endswith("  case fix")
    assert "5 steps · 6 model calls · 720 tokens" in lines[1]
    assert lines[2:] == [
        "  input   Fix it",
        "  main",
        '  ├─ 1  read  (parallel)  path="a.ts"  → ok',
        '  ├─ 2  read  (parallel)  path="b.ts"  → ok',
        "  ├─ 3  ask   → ok",
        "  │  └─ tester",
        "  │     └─ 4  test  (error)  → failed",
        "  └─ 5  edit  → two lines",
        "  answer  done",
    ]


def test_a_cut_off_run_shows_its_gap_and_its_requested_call():
    text = "\n".join(drawn(run_of(["a", {"tool": "b", "requested": True}], root=False)))
    assert "2  b  (requested, never seen to run)" in text
    assert "? incomplete: " in text


def test_what_is_lacking_names_its_rules_and_its_setting():
    run = replace(
        run_of(["a"], content=False), settings=dict.fromkeys(["arguments", "results"], "set CAPTURE=1")
    )
    assert [lack.evidence for lack in lacks(run)] == ["arguments", "results", "input", "output"]
    assert not lacks(run_of(["a"], asked="hello"))
    text = "\n".join(summary([lacks(run), lacks(run), []], Layout()))
    assert "tool arguments (in 2 of 3 runs): args, same" in text
    assert text.count("To record it: set CAPTURE=1") == 1


def test_long_values_fit_the_terminal():
    run = run_of([{"tool": "a", "args": {"q": "値" * 500}, "result": "r" * 500}], asked="w " * 500)
    assert max(map(cells, drawn(run, width=60, wraps=True))) <= 60


def test_deep_delegation_stays_narrow():
    turns = ["leaf"]
    for depth in range(60):
        turns = [{"tool": "ask", "agent": f"a{depth}", "inner": turns}]
    lines = drawn(run_of(turns))
    assert sum("ask" in line for line in lines) == 60
    assert max(map(cells, lines)) <= 100


def test_trace_text_has_no_effect():
    inner = [{"tool": HOSTILE, "args": {HOSTILE: HOSTILE}, "result": HOSTILE}]
    run = run_of(
        [{"tool": "ask", "agent": HOSTILE, "inner": inner}], asked=HOSTILE, output=HOSTILE, label=HOSTILE
    )
    run.id, run.invocations[0].agent = HOSTILE, "::error::x"
    assert not acts_on_a_log("\n".join(drawn(run)))


def test_agents_that_work_side_by_side_are_marked():
    run = run_of([{"tool": "ask", "agent": name, "inner": []} for name in ("one", "two")])
    assert "(parallel)" not in "".join(drawn(run))
    run.invocations[1].end = run.invocations[2].end
    assert [line.split()[-2] for line in drawn(run) if line.endswith("(parallel)")] == ["one", "two"]
