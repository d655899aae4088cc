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
