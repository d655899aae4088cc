"""Results that wait on disk give the reports that those in memory do."""

import pytest

from otel_evals.cases import load_cases
from otel_evals.evaluate import Evaluator
from otel_evals.history.summary import summarize
from otel_evals.replay import Replay
from otel_evals.reports.context import ReportContext
from otel_evals.reports.registry import reporters_to
from otel_evals.trajectory import Reading

from support.replaying import TINY, day_of_spans, in_requests, scattered
from support.traces import write_traces

CASES = "case: short\nmatch: all\ntrajectory: [max_steps: 3, calls: [misspelt]]\n"


def rendered(report, replay):
    context = ReportContext(runs=replay.runs)
    reporters = reporters_to("stdout") | reporters_to("file")
    outputs = {name: reporter.render(report, context) for name, reporter in reporters.items()}
    return {name: one if isinstance(one, str) else b"".join(one) for name, one in outputs.items()}


@pytest.mark.parametrize("shuffled", [False, True])
def test_every_report_is_the_same_from_disk(tmp_path, shuffled):
    day = day_of_spans(seed=4, runs=400)
    traces = write_traces(tmp_path / "day.jsonl", *in_requests(scattered(day, 1) if shuffled else day, 40))
    (tmp_path / "cases.yaml").write_text(CASES)
    evaluator = Evaluator(load_cases(tmp_path / "cases.yaml"))
    with Replay([str(traces)], Reading(), jobs=1) as replay:
        in_memory = evaluator.report(replay.map(evaluator.judge))
        expected = rendered(in_memory, replay)
    with Replay([str(traces)], Reading(), jobs=1, sizes=TINY) as replay:
        tally = evaluator.tally(replay.stream(evaluator.judge_all), most_held=5)
        on_disk = evaluator.report_on(tally, losses=(), allow_loss=False, warnings=(), traces_without_agent=0)
        assert type(on_disk.cases[0].runs) is not list
        assert rendered(on_disk, replay) == expected
    assert summarize(on_disk) == summarize(in_memory)
