import gc
import gzip
import io
import multiprocessing
import os
import random
import sys
import tempfile
import weakref
from functools import partial

import pytest
import zstandard
from msgspec.structs import replace

from otel_evals.errors import OtelEvalsError, TraceError
from otel_evals.replay import Replay, partition, pool, processes
from otel_evals.telemetry.formats import otlp_json
from otel_evals.telemetry.records import Batch
from otel_evals.trajectory import Reading, build_runs

from support import replaying
from support.process import FIXTURES
from support.replaying import TINY, conversations, day_of_spans, in_requests, replayed, scattered, summary
from support.traces import request, spans, write_traces
from support.wire import as_lines, as_protobuf, framed

DAY = day_of_spans(seed=1)
WRITERS = [
    as_lines,
    lambda requests: framed(map(as_protobuf, requests)),
    lambda requests: gzip.compress(as_lines(requests)),
    lambda requests: framed(zstandard.compress(as_protobuf(one)) for one in requests),
]


def in_memory(requests, group_by=None):
    batch = Batch()
    for one in requests:
        batch.extend(otlp_json.read(one))
    return [summary(run) for run in build_runs(batch, Reading(group_by=group_by))]


@pytest.fixture
def day(tmp_path):
    return write_traces(tmp_path / "day.jsonl", *in_requests(DAY, 7))


@pytest.fixture
def scattered_day(tmp_path):
    return write_traces(tmp_path / "scattered.jsonl", *in_requests(scattered(DAY, 2), 7))


@pytest.fixture
def records_read(monkeypatch):
    """The offset of each record that this process decodes."""
    offsets, real = [], partition.read_records

    def counting(*arguments):
        for record in real(*arguments):
            offsets.append(record.start)
            yield record

    monkeypatch.setattr(partition, "read_records", counting)
    return offsets


@pytest.mark.parametrize("seed", range(24))
def test_results_depend_on_neither_order_nor_files_nor_sizes(tmp_path, seed):
    rng = random.Random(seed)
    wire_spans = day_of_spans(seed, runs=20)
    requests = in_requests(scattered(wire_spans, seed) if seed % 2 else wire_spans, rng.choice([1, 5, 30]))
    cuts = [0, *sorted(rng.sample(range(1, len(requests)), rng.randrange(4))), len(requests)]
    for number in range(len(cuts) - 1):
        (tmp_path / str(number)).write_bytes(rng.choice(WRITERS)(requests[cuts[number] : cuts[number + 1]]))
    sizes = partition.Sizes(
        **{name: rng.choice([1, 4_000, 30_000, 10**6]) for name in TINY.__struct_fields__}
    )
    group_by = rng.choice([None, "session"])
    results, warnings, left_out = replayed(tmp_path, group_by=group_by, jobs=1, sizes=sizes)
    assert (results, warnings, left_out.traces) == (in_memory([request(wire_spans)], group_by), [], 5)


@pytest.mark.parametrize(
    "recording", sorted(FIXTURES.glob("producers/*/good.jsonl")), ids=lambda p: p.parent.name
)
def test_real_recordings_give_the_same_runs_a_record_at_a_time(recording):
    smallest = partition.Sizes(**dict.fromkeys(TINY.__struct_fields__, 1))
    whole = replayed(recording)
    assert whole[0]
    assert replayed(recording, jobs=1, sizes=smallest) == whole


@pytest.mark.parametrize("method", sorted({"fork", "spawn"} & set(multiprocessing.get_all_start_methods())))
def test_worker_processes_give_the_same_results(scattered_day, monkeypatch, method):
    monkeypatch.setattr(processes, "_start_method", lambda: method)
    results, warnings, _ = replayed(scattered_day, group_by="session", jobs=2, sizes=TINY)
    assert (results, warnings) == (in_memory([request(DAY)], "session"), [])
    assert not multiprocessing.active_children()


def test_a_large_input_is_spread_over_workers(day):
    assert len(set(replayed(day, function=replaying.process_id, jobs=2, sizes=TINY)[0]) - {os.getpid()}) == 2


def test_a_small_input_starts_no_worker_and_is_parsed_once(scattered_day, records_read):
    results, _, _ = replayed(scattered_day, function=replaying.process_id, group_by="session", jobs=8)
    assert set(results) == {os.getpid()}
    assert len(records_read) == len(set(records_read))


def test_only_records_at_the_edges_of_tasks_are_read_twice(tmp_path, records_read):
    requests = in_requests([span for _ in range(100) for span in spans(["a", "b"])], 10)
    path = write_traces(tmp_path / "t", *requests)
    replayed(path, jobs=1, sizes=replace(TINY, largest_task=path.stat().st_size // 3))
    assert len(requests) < len(records_read) <= len(requests) + 6


def test_scattered_spans_are_shuffled_so_that_no_record_is_read_more_than_twice(scattered_day, records_read):
    assert replayed(scattered_day, jobs=1, sizes=TINY)[0] == in_memory([request(DAY)])
    assert max(map(records_read.count, records_read)) == 2


def test_cycles_made_by_the_function_are_freed_on_the_way_and_the_collector_is_restored(day):
    class Cycle:
        pass

    alive = weakref.WeakSet()

    def litter(run):
        cycle = Cycle()
        cycle.itself = cycle
        alive.add(cycle)
        return len(alive)

    assert max(replayed(day, function=litter, jobs=1, sizes=replace(TINY, largest_task=10**9))[0]) < 15
    assert gc.isenabled()


@pytest.mark.parametrize("sizes", [None, TINY])
def test_runs_can_be_read_again_whole(scattered_day, sizes):
    with Replay([str(scattered_day)], Reading(group_by="session"), jobs=1, sizes=sizes) as replay:
        chosen = replay.map(summary)[::3]
        assert [summary(run) for run in replay.runs(["unknown", *(one[1] for one in chosen)])] == chosen


def test_a_file_rewritten_during_the_replay_is_an_error(day):
    with Replay([str(day)], Reading()) as replay:
        ids = replay.map(lambda run: run.id)
        write_traces(day, request(spans(["other"])))
        with pytest.raises(TraceError, match="changed while it was being read"):
            list(replay.runs(ids))


def test_standard_input_is_spooled_and_nothing_is_left_behind(scattered_day, tmp_path, monkeypatch):
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(scattered_day.read_bytes())))
    assert replayed("-", jobs=1, sizes=TINY)[0] == in_memory([request(DAY)])
    assert not list(scratch.iterdir())


def test_warnings_are_capped_and_name_the_same_lines_for_any_division(tmp_path):
    requests = in_requests(DAY, 7)
    for one in requests[10:]:
        wire_spans = one["resourceSpans"][0]["scopeSpans"][0]["spans"]
        wire_spans[0] = wire_spans[0] | {"endTimeUnixNano": "later"}
    path = tmp_path / "t"
    path.write_bytes(as_lines(requests)[:-20])
    whole = replayed(path)
    assert replayed(path, jobs=2, sizes=TINY) == whole
    results, (loss, *warnings), _ = whole
    assert loss.startswith(f"lost: {path}, line {len(requests)}: the file ends")
    assert warnings[0].startswith(f"{path}, line 11: span ")
    assert warnings[20:] == [f"and {len(requests) - 31} more warnings about the trace files"]
    assert "malformed" in {gap.kind for result in results for gap in result[4]}


def test_the_first_damaged_line_is_reported_for_any_division(day):
    lines = day.read_bytes().splitlines(keepends=True)
    day.write_bytes(b"".join([*lines[:30], b"oops\n", *lines[30:40], b"again\n", *lines[40:]]))
    for options in ({}, {"jobs": 2, "sizes": TINY}):
        results, (loss,), _ = replayed(day, **options)
        assert results == in_memory([request(DAY)])
        assert loss == f"lost: {day}, line 31: not valid JSON, in a file of OTLP records (2 times)"


def test_with_no_run_at_all_the_names_that_were_seen_are_kept(tmp_path):
    path = write_traces(tmp_path / "t", *in_requests([s for s in DAY if s["name"] == "GET /health"], 1))
    results, _, left_out = replayed(path, jobs=1, sizes=TINY)
    assert (results, left_out.traces) == ([], 10)
    assert (left_out.span_names, left_out.attribute_keys) == ({"GET /health": 10}, {"http.route": 10})


def test_progress_rises_to_the_size_of_the_input(day):
    calls = []
    replayed(day, jobs=1, sizes=TINY, progress=lambda done, total: calls.append((done, total)))
    assert len(calls) > 3
    assert calls == sorted(calls)
    assert calls[-1] == (day.stat().st_size,) * 2


def test_progress_moves_within_one_compressed_file(tmp_path):
    noise = random.Random(0)
    runs = [request(spans(["a"], output=noise.randbytes(200_000).hex())) for _ in range(12)]
    path = tmp_path / "day.gz"
    path.write_bytes(gzip.compress(write_traces(path, *runs).read_bytes(), compresslevel=1))
    calls = []
    replayed(path, jobs=2, progress=lambda done, total: calls.append(done / total))
    assert calls == sorted(calls)
    assert len({round(part, 1) for part in calls}) > 5


def test_skipped_files_do_not_push_damage_out_of_sight(tmp_path):
    for number in range(30):
        (tmp_path / f"{number}.md").touch()
    path = write_traces(tmp_path / "z.jsonl", request(spans(["a"])), request(spans(["a"])))
    path.write_bytes(path.read_bytes()[:-9])
    assert "z.jsonl, line 2" in replayed(tmp_path)[1][0]


def test_the_share_of_a_killed_worker_is_done_again(day, tmp_path):
    function = partial(replaying.die_once, tmp_path / "died")
    results, (warning,), _ = replayed(day, function=function, jobs=2, sizes=TINY)
    assert results == in_memory([request(DAY)])
    assert "a worker process died" in warning


def test_workers_that_keep_dying_decide_nothing(day):
    with pytest.raises(OtelEvalsError, match=r"died twice .*\(exit code 0\)"):
        replayed(day, function=replaying.always_exit, jobs=2, sizes=TINY)
    assert not multiprocessing.active_children()


def test_a_crash_in_a_worker_is_raised_with_its_traceback(day):
    with pytest.raises(RuntimeError, match=r"(?s)in crash.*the function's own fault"):
        replayed(day, function=replaying.crash, jobs=2, sizes=TINY)


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_a_full_disk_while_exchanging_is_a_clear_error(scattered_day, monkeypatch):
    monkeypatch.setattr(pool.tempfile, "NamedTemporaryFile", lambda **_: io.FileIO("/dev/full", "w"))
    with pytest.raises(OtelEvalsError, match=r"No space left.*TMPDIR"):
        replayed(scattered_day, jobs=1, sizes=TINY)


@pytest.mark.parametrize("jobs", [1, 2])
@pytest.mark.parametrize("seed", range(3))
def test_conversations_are_joined_for_any_order_and_division(tmp_path, seed, jobs):
    requests = conversations(12)
    whole = replayed(write_traces(tmp_path / "whole.jsonl", *requests))
    assert [len(trace_ids) for _, _, trace_ids, *_ in whole[0]] == [3] * 12
    mixed = write_traces(tmp_path / "mixed.jsonl", *(scattered(requests, seed) if seed else requests))
    assert replayed(mixed, sizes=TINY, jobs=jobs) == whole


def test_conversations_whose_turns_lie_together_are_read_once(tmp_path, records_read):
    path = write_traces(tmp_path / "day.jsonl", *conversations(40))
    sizes = replace(TINY, largest_task=10**9, linked=100_000)
    assert len(replayed(path, sizes=sizes, jobs=1)[0]) == 40
    assert len(records_read) == 120


def test_a_group_by_that_no_trace_has_is_refused(day):
    with pytest.raises(TraceError, match="cannot group by sesion: no span"):
        replayed(day, group_by="sesion")


@pytest.mark.parametrize("agent", ["claude-code", "codex", "gemini-cli"])
def test_a_coding_agents_logs_without_spans_are_not_read_twice(agent, records_read):
    path = FIXTURES / "producers" / agent / "red-tests.jsonl"
    runs, *_ = replayed(path, jobs=1, sizes=partition.Sizes(small_input=0, sweep=1))
    assert len(runs) == 1
    assert len(records_read) == len(set(records_read))
