"""One run gives one verdict, whatever wrote the file."""

import pytest

from support import exports, traces
from support.process import otel_evals_json

CASE = """
case: refund
assertions:
  - contains: reembolso concluído
trajectory:
  - exactly: [find, {tool: pay, status: error}, {tool: pay, args: {cents: 5}, result: paid}, {tool: audit}]
  - in_parallel: [{tool: pay, status: ok}, audit]
  - max_tokens: 480
  - max_seconds: 1
  - never_calls: [delete]
"""
RESOURCE = {"service.name": "shop", "test.case.name": "refund"}
TURNS = [
    "find",
    {"tool": "pay", "error": True},
    [{"tool": "pay", "args": {"cents": 5}, "result": "paid"}, "audit"],
]
RUNS = {
    "pass": lambda: traces.spans(TURNS, output="reembolso concluído"),
    "fail": lambda: traces.spans([*TURNS, "delete"], output="reembolso concluído"),
    "inconclusive": lambda: traces.spans(TURNS, root=False),
}


@pytest.fixture(scope="module")
def checked(tmp_path_factory):
    """A single process reads every file. Each holds a run with a trace id of its own."""
    folder = tmp_path_factory.mktemp("exports")
    (folder / "case.yaml").write_text(CASE, encoding="utf-8")
    (folder / "traces").mkdir()
    ids = {}
    for name, write in exports.WRITERS.items():
        for verdict, record in RUNS.items():
            spans = record()
            (folder / "traces" / f"{verdict}-{name}").write_bytes(write(spans, RESOURCE))
            ids[name, verdict] = spans[0]["traceId"]
    (case,) = otel_evals_json("check", "case.yaml", "traces", cwd=folder)["cases"]
    runs = {run["id"]: run for run in case["runs"]}
    assert len(runs) == len(case["runs"]) <= len(ids)
    return {key: runs.get(trace_id) for key, trace_id in ids.items()}


@pytest.mark.parametrize("name", exports.WRITERS)
def test_every_format_and_framing_agrees(checked, name):
    for verdict in RUNS:
        run, reference = checked[name, verdict], checked["otlp.jsonl", verdict]
        assert run is not None
        assert run["verdict"] == verdict, run["checks"]
        assert [c["outcome"] for c in run["checks"]] == [c["outcome"] for c in reference["checks"]]
