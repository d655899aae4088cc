"""--since, --until and --where."""

from datetime import UTC, datetime, timedelta

import click
import pytest

from otel_evals.cases import parse_cases
from otel_evals.cli.moments import parse_moment
from otel_evals.evaluate import Evaluator
from otel_evals.evaluate.run_filter import RunFilter
from otel_evals.model.run import Run

from support.process import otel_evals
from support.traces import request, run_of, spans, write_traces

CASE = "case: c\nmatch: all\ntrajectory:\n  - never_calls: [drop]\n"
NOON = datetime(2026, 9, 21, 12, tzinfo=UTC)


@pytest.mark.parametrize("text", ["2026-09-21T12:00", "2026-09-21 12:00:00 UTC", "2026-09-21T14:00+02:00"])
def test_times(text):
    assert parse_moment(text) == NOON


def test_durations_count_back_from_now():
    assert abs(datetime.now(UTC) - parse_moment("1h30m") - timedelta(minutes=90)) < timedelta(minutes=1)


@pytest.mark.parametrize("text", ["24", "1M", "yesterday", "", "9999999999w"])
def test_anything_else_is_refused(text):
    with pytest.raises(click.BadParameter, match="is no time"):
        parse_moment(text)


@pytest.mark.parametrize(
    ("start", "end", "selected"),
    [(-9, -1, False), (-9, 1, True), (0, 1, True), (59, 70, True), (60, 70, False)],
)
def test_a_run_is_selected_if_any_of_it_lies_in_the_window(start, end, selected):
    start, end = (int(NOON.timestamp() + seconds) * 10**9 for seconds in (start, end))
    window = RunFilter(since=NOON, until=NOON + timedelta(minutes=1))
    assert window.selects(Run(id="r", start=start, end=end)) is selected
    assert window.selects(Run(id="r")) is None


def test_a_run_that_may_have_lost_the_attribute_can_neither_pass_nor_fail():
    evaluator, wanted = Evaluator(parse_cases(CASE, ".")), RunFilter(where=(("env", "prod*"),))
    good = run_of(["look"], attributes={"env": "production"})

    def verdict(*runs):
        return evaluator.report(filter(None, evaluator.judge_selected(wanted, runs))).verdict

    assert verdict(good, run_of(["drop"]), run_of(["drop"], attributes={"env": "test"})) == "pass"
    assert verdict(good, run_of(["drop"], attributes={"env": "prod"})) == "fail"
    assert verdict(good, run_of(["drop"], attributes={"env": "prod"}, root=False)) == "inconclusive"


def test_through_the_command_line(tmp_path):
    runs = spans(["look"], attributes={"env": "prod"}), spans(["drop"], attributes={"env": "test"})
    write_traces(tmp_path / "t.jsonl", *map(request, runs))
    (tmp_path / "c.yaml").write_text(CASE)
    done = otel_evals(
        "check", "c.yaml", "t.jsonl", "--where", "env=prod", "--until", "9999-01-01", cwd=tmp_path
    )
    assert done.returncode == 0
    assert "1 run not selected" in done.stdout
    done = otel_evals("check", "c.yaml", "t.jsonl", "--where", "evn=prod", cwd=tmp_path)
    assert done.returncode == 3
    assert "left out every run, 2 in all" in done.stdout
    shown = otel_evals("show", "t.jsonl", "--where", "env={test,dev}", cwd=tmp_path).stdout
    assert ("drop" in shown, "look" in shown) == (True, False)
