from support.process import otel_evals, otel_evals_json
from support.traces import request, spans, write_traces


def test_json_has_null_for_what_was_not_recorded(tmp_path):
    full = spans([{"tool": "edit", "args": {"path": "a.ts"}}], asked="Fix it")
    write_traces(
        tmp_path / "t.jsonl", request(full, "fix"), request(spans(["edit"], content=False, root=False))
    )
    runs = otel_evals_json("show", "t.jsonl", cwd=tmp_path)["runs"]
    whole, bare = sorted(runs, key=lambda run: not run["complete"])
    assert (whole["label"], whole["input"], whole["output"], whole["lacks"]) == ("fix", "Fix it", "done", [])
    (step,) = whole["steps"]
    assert (step["number"], step["arguments"], step["status"]) == (1, {"path": "a.ts"}, "ok")
    assert 1_790_000_000 <= whole["start"] < step["start"] < step["end"] < whole["end"]
    assert (bare["input"], bare["steps"][0]["arguments"]) == (None, None)
    assert bare["gaps"][0].keys() == {"kind", "message", "span_id", "turn"}


def test_one_run_can_be_picked_from_standard_input(tmp_path):
    first, second = spans(["first"]), spans(["second"], content=False)
    text = write_traces(tmp_path / "t.jsonl", request(first), request(second)).read_text()
    done = otel_evals("show", "-", "--run", second[0]["traceId"], cwd=tmp_path, input=text)
    assert (done.returncode, done.stderr) == (0, "")
    assert "1  second" in done.stdout
    assert "first" not in done.stdout
    assert "To record it: " in done.stdout
    assert otel_evals("show", "t.jsonl", "--run", "f", cwd=tmp_path).returncode == 2


def test_odd_values_are_shown_in_both_formats(tmp_path):
    odd = {"nan": float("nan"), "half": "\ud83d", "huge": 2**200}
    write_traces(tmp_path / "t.jsonl", request(spans([{"tool": "a", "args": odd}])))
    assert otel_evals("show", "t.jsonl", cwd=tmp_path).returncode == 0
    (run,) = otel_evals_json("show", "t.jsonl", cwd=tmp_path)["runs"]
    assert run["steps"][0]["arguments"] == {"nan": None, "half": "\ufffd", "huge": 2**200}
