from support.process import otel_evals, otel_evals_json
from support.traces import request, spans, write_traces


def trace(folder, name, turns, **options):
    return write_traces(folder / name, request(spans(turns, **options))).name


def test_every_path_after_bad_is_bad(tmp_path):
    good = trace(tmp_path, "good.json", ["verify", "refund"])
    bad = [trace(tmp_path, "b1.json", ["refund"]), trace(tmp_path, "b2.json", ["verify", "wipe"])]
    done = otel_evals("learn", good, "--bad", *bad, "--case", "x", cwd=tmp_path)
    assert (done.returncode, done.stderr) == (
        0,
        "Checked: the draft passes 1 good run and fails 2 bad runs.\n",
    )


def test_learn_says_when_nothing_separates_and_refuses_nonsense(tmp_path):
    good, bad = trace(tmp_path, "good.json", ["refund"]), trace(tmp_path, "bad.json", ["refund"])
    done = otel_evals("learn", good, "--bad", bad, cwd=tmp_path)
    assert (done.returncode, "nothing separates" in done.stderr) == (1, True)
    assert otel_evals("learn", good, "--bad", good, cwd=tmp_path).returncode == 2
    assert otel_evals("learn", cwd=tmp_path).returncode == 2


def test_audit_exits_1_for_a_case_that_catches_nothing(tmp_path):
    good = trace(tmp_path, "good.json", ["verify", "refund"])
    (tmp_path / "c.yaml").write_text("case: idle\ntrajectory:\n  - never_calls: [refnud]\n")
    done = otel_evals("audit", "c.yaml", good, cwd=tmp_path)
    assert done.returncode == 1
    assert "✗ idle: catches nothing" in done.stdout
    assert "no tool seen or offered matches refnud (c.yaml:3). Did you mean refund?" in done.stdout
    assert otel_evals_json("audit", "c.yaml", good, "--jobs", 2, cwd=tmp_path)["verdict"] == "fail"
    assert not (tmp_path / ".otel-evals").exists()


def test_audit_can_give_every_run_to_one_case(tmp_path):
    good = trace(tmp_path, "good.json", ["verify"])
    (tmp_path / "c.yaml").write_text("case: c\ninput: Refund me\ntrajectory: [calls: [verify]]\n")
    codes = [
        otel_evals("audit", "c.yaml", good, *flags, cwd=tmp_path).returncode
        for flags in ((), ("--case", "c"))
    ]
    assert codes == [3, 0]


def test_audit_damages_each_run_under_its_own_row_of_a_dataset(tmp_path):
    (tmp_path / "rows.csv").write_text("order,most\nA1,10\nB2,500\n")
    (tmp_path / "c.yaml").write_text(
        "case: c\ndataset: rows.csv\ninput: Refund {{order}}\n"
        "trajectory:\n  - every: refund\n    require: args.amount <= row.most\n"
        "  - not_contains: not {{order}}\n"
    )
    run = trace(tmp_path, "b.json", [{"tool": "refund", "args": {"amount": 400}}], asked="Refund B2")
    (case,) = otel_evals_json("audit", "c.yaml", run, cwd=tmp_path)["cases"]
    assert (case["verdict"], case["silent_rules"]) == ("pass", [])


def test_audit_names_a_misspelt_argument_though_other_rules_are_live(tmp_path):
    good = trace(tmp_path, "good.json", [{"tool": "refund", "args": {"amount": 5}}])
    rules = "  - no_loops: {max_repeats: 3}\n  - never_calls: [{args: {ammount: {$min: 99}}}]\n"
    (tmp_path / "c.yaml").write_text(f"case: c\ntrajectory:\n{rules}")
    done = otel_evals("audit", "c.yaml", good, cwd=tmp_path, env={"COLUMNS": "0"})
    assert done.returncode == 1
    assert "caught by no_loops: make one call 4 times running" in done.stdout
    assert "has the argument ammount (c.yaml:4). Did you mean amount?" in done.stdout
