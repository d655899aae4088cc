"""When live verdicts are given, and that they are those of a replay. The clock is the tests' own."""

import gc
import json
import os
import random
import tracemalloc

import pytest

from otel_evals import read_runs
from otel_evals.cases import parse_cases
from otel_evals.evaluate import Evaluator
from otel_evals.receiver.request import Export
from otel_evals.receiver.store import Store
from otel_evals.trajectory import Reading
from otel_evals.watch import checker as watch_module
from otel_evals.watch.checker import LiveChecker

from support.process import FIXTURES
from support.receiving import as_json
from support.traces import request, spans, write_traces

CASES = "case: safe\ntrajectory: [{never_calls: [delete]}]"
SETTLE = 6


class Live:
    def __init__(self, folder, cases=CASES, started=0, **reading):
        self.store = Store(folder)
        self.evaluator = Evaluator(parse_cases(cases, folder))
        self.checker = LiveChecker(folder, self.evaluator, Reading(**reading), SETTLE, started)
        self.now = started

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.store.__exit__(*error)
        self.checker.close()

    def send(self, sent):
        sent = sent if isinstance(sent, dict) else request(sent)
        self.store.append(Export("logs" if "resourceLogs" in sent else "traces", "json", as_json(sent)))
        return self.verdicts(0)

    def verdicts(self, seconds):
        self.now += seconds
        settled = self.checker.update(self.now)
        while self.checker.caught_up_at is None:
            settled += self.checker.update(self.now)
        return settled

    def after(self, seconds):
        return [(one.run.results[0].result.verdict, *one.corrects) for one in self.verdicts(seconds)]

    def states(self):
        return dict(self.checker.index.counts_by_state())

    def settled(self):
        return {run.judged.id: run.judged.results for run in self.checker.index.settled_runs()}

    def replayed(self):
        return {run.id: self.evaluator.judge(run).results for run in read_runs(self.store.folder)}


def turn(tool, number, conversation="chat"):
    run = spans([tool], asked=f"message {number}", attributes={"gen_ai.conversation.id": conversation})
    times = "startTimeUnixNano", "endTimeUnixNano"
    return [span | {key: str(int(span[key]) + number * 10**10) for key in times} for span in run]


@pytest.fixture(params=["in memory", "read again"])
def live(request, tmp_path, monkeypatch):
    if request.param == "read again":
        monkeypatch.setattr(watch_module, "_RECENT_BYTES", 0)
    with Live(tmp_path) as live:
        yield live


def test_an_ended_run_is_told_once_when_it_has_gone_quiet(live):
    live.send(spans(["search"]))
    assert live.after(SETTLE - 1) == []
    assert live.after(1) == [("pass",)]
    assert live.after(1000) == []


def test_a_slow_tool_does_not_split_a_run(live):
    run = spans(["delete", "slow"])
    live.send(run[:3])
    assert (live.after(3000), live.states()) == ([], {"pending": 1})
    live.send(run[3:])
    assert live.after(SETTLE) == [("fail",)]


def test_a_busy_run_shows_its_steps_so_far_without_going_quiet(live):
    run = spans(["a", "b", "c", "d"])
    for span in run[:-2]:
        live.send([span])
        live.after(SETTLE - 1)
    row, _ = live.checker.index.find(run[0]["traceId"])
    assert (row.state, row.steps) == ("pending", 4)


def test_a_batch_that_follows_the_root_is_waited_for(live):
    first, deletion, *rest = spans(["delete"])
    live.send([first, *rest])
    assert live.after(5) == []
    live.send([deletion])
    assert live.after(5) == []
    assert live.after(1) == [("fail",)]


def test_a_late_span_corrects_the_verdict_and_a_resent_one_does_not(live):
    first, deletion, *rest = spans(["delete"])
    live.send(rest)
    assert live.after(600) == [("pass",)]
    live.send(rest)
    assert live.after(600) == []
    live.send([deletion])
    assert live.after(SETTLE) == [("fail", first["traceId"])]


def test_a_late_span_that_shows_a_loss_withdraws_a_pass(live):
    run = spans(["search"])
    live.send(run)
    assert live.after(SETTLE) == [("pass",)]
    live.send([run[1] | {"spanId": "c" * 16, "parentSpanId": "d" * 16}])
    assert live.after(600) == [("inconclusive", run[0]["traceId"])]


def test_an_agent_under_a_parent_that_may_still_come_is_given_longer(live):
    *inner, agent = spans(["search"])
    live.send([*inner, agent | {"parentSpanId": "c" * 16}])
    assert live.after(SETTLE) == []
    assert live.after(4 * SETTLE) == [("pass",)]


def test_a_run_with_part_of_it_moved_out_of_the_store_is_not_called_green(tmp_path, monkeypatch):
    monkeypatch.setattr(watch_module, "_RECENT_BYTES", 0)
    run = spans(["delete"])
    with Live(tmp_path) as live:
        live.send(run[:2])
        live.store.files[0].unlink()
        live.send(run[2:])
        assert live.after(600) == [("inconclusive",)]
        assert [loss.kind for loss in live.checker.follower.losses] == ["removed_file"]


def test_a_run_that_never_ends_is_checked_as_it_stands_after_an_hour(live):
    live.send(spans(["search"], root=False))
    assert live.after(3600) == [("inconclusive",)]


def test_each_turn_of_a_conversation_replaces_the_verdict_on_those_before(live):
    first, second, third = turn("search", 1), turn("edit", 2), turn("delete", 3)
    live.send(first)
    assert live.after(SETTLE) == [("pass",)]
    live.send(second)
    assert live.states() == {"pending": 1}
    assert live.after(SETTLE) == [("pass", first[0]["traceId"])]
    live.send(third)
    assert live.after(SETTLE) == [("fail", "chat")]
    assert live.settled() == live.replayed()


@pytest.mark.parametrize("seed", range(4))
def test_whatever_the_order_of_arrival_the_runs_are_those_of_a_replay(live, seed):
    choose = random.Random(seed)
    turns = [turn(choose.choice(["search", "delete"]), n, choose.choice("abc")) for n in range(7)]
    waiting = [span for run in (*turns, spans(["search"]), spans(["edit"], root=False)) for span in run]
    choose.shuffle(waiting)
    standing = {}

    def follow(settled):
        for one in settled:
            for replaced in one.corrects:
                del standing[replaced]
            standing[one.run.id] = one.run.results[0].result.verdict

    while waiting:
        follow(live.send([waiting.pop() for _ in range(min(len(waiting), choose.randint(1, 4)))]))
        follow(live.verdicts(choose.choice([0, 1, SETTLE, 100])))
    follow(live.verdicts(3600))
    assert live.settled() == live.replayed()
    assert standing == {run: results[0].result.verdict for run, results in live.replayed().items()}


def test_new_cases_apply_to_stored_runs_and_only_changed_verdicts_are_given_again(live, tmp_path):
    searching = spans(["search"])
    live.send(searching + spans(["edit"]))
    assert live.after(SETTLE) == [("pass",), ("pass",)]
    live.checker.change_cases(Evaluator(parse_cases(CASES.replace("delete", "search"), tmp_path)), live.now)
    assert live.states() == {"pending": 2}
    assert live.after(0) == [("fail", searching[0]["traceId"])]


def test_any_trace_file_in_the_folder_counts_for_as_long_as_it_is_there(tmp_path):
    (tmp_path / "more").mkdir()
    copied = write_traces(tmp_path / "more/copied.jsonl", request(spans(["delete"])))
    os.utime(copied, (1, 1))
    with Live(tmp_path, started=100_000) as live:
        assert (live.after(0), live.states()) == ([], {"fail": 1})
        copied.write_bytes(as_json(request(spans(["search"]))) + b"\n" + as_json(request(spans([])))[:-40])
        live.after(0)
        assert (live.after(SETTLE), live.states()) == ([("pass",)], {"pass": 1})
        assert ["copied.jsonl" in str(loss) for loss in live.checker.follower.losses] == [True]
        copied.unlink()
        assert (live.after(0), live.states(), live.checker.follower.losses) == ([], {}, [])


def test_traces_that_an_attribute_groups_are_one_run_that_later_ones_correct(tmp_path):
    turns = [spans([tool], attributes={"chat": "1"}) for tool in ("search", "edit", "delete")]
    with Live(tmp_path, group_by="chat") as live:
        live.send(turns[0])
        assert live.after(2 * SETTLE) == []
        live.send(turns[1])
        (first,) = live.verdicts(600)
        live.send(turns[2])
        assert live.after(600) == [("fail", first.run.id)]


def in_batches_by_time(path):
    """Each span and log as a request of its own, at the moment when it ended."""
    timed = []
    for line in path.read_text(encoding="utf-8").splitlines():
        for top, groups in json.loads(line).items():
            level, leaf = ("scopeSpans", "spans") if top == "resourceSpans" else ("scopeLogs", "logRecords")
            for group in groups:
                for scope in group[level]:
                    for record in scope.get(leaf, ()):
                        moment = record.get("endTimeUnixNano") or record.get("observedTimeUnixNano", 0)
                        timed.append((int(moment), {top: [group | {level: [scope | {leaf: [record]}]}]}))
    return [sent for _, sent in sorted(timed, key=lambda pair: pair[0])]


@pytest.mark.parametrize(
    "producer", ["gemini-cli", "openai-plain-rootless", "claude-code", "pydantic-ai-mcp"]
)
def test_a_real_run_that_trickles_in_is_told_once_as_a_replay_judges_it(tmp_path, producer):
    recording = FIXTURES / "producers" / producer / "good.jsonl"
    with Live(tmp_path, "case: short\ntrajectory: [{max_steps: 3}]") as live:
        told = []
        for sent in in_batches_by_time(recording):
            told += live.send(sent)
            told += live.verdicts(SETTLE + 1 if "resourceSpans" in sent else 0)
        told += live.verdicts(600)
        assert live.checker.index.lost_traces() == ({}, 0)
    (replayed,) = read_runs(recording)
    assert [verdict.run.results for verdict in told] == [live.evaluator.judge(replayed).results]


def test_memory_stays_flat_when_traces_never_end(tmp_path, monkeypatch):
    monkeypatch.setattr(watch_module, "_RECENT_RECORDS", 2)
    monkeypatch.setattr("otel_evals.evaluate.checking._MOST_SHARED", 0)

    def memory_after(requests):
        for _ in range(requests):
            live.send([span for _ in range(20) for span in spans(["search"], root=False)])
            assert live.after(SETTLE) == []
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    with Live(tmp_path) as live:
        tracemalloc.start()
        try:
            early, late = memory_after(10), memory_after(40)
        finally:
            tracemalloc.stop()
    assert late - early < 100_000
