"""A real Dask scheduler with worker processes, on loopback."""

import shutil
import socket
from functools import partial

import pytest
from distributed import LocalCluster

from otel_evals.errors import OtelEvalsError, TraceError
from otel_evals.replay import dask_pool as cluster_module

from support import replaying
from support.process import FIXTURES, otel_evals_json
from support.replaying import TINY, conversations, day_of_spans, in_requests, replayed, scattered
from support.traces import write_traces

LOOPBACK = {
    "host": "127.0.0.1",
    "dashboard_address": None,
    "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
}


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dask")
    with LocalCluster(n_workers=2, threads_per_worker=1, local_directory=folder, **LOOPBACK) as cluster:
        yield cluster.scheduler_address


@pytest.fixture
def day(tmp_path):
    (tmp_path / "day").mkdir()
    requests = in_requests(scattered(day_of_spans(3), 3), 7)
    write_traces(tmp_path / "day" / "1.jsonl", *requests[:20])
    write_traces(tmp_path / "day" / "2.jsonl", *requests[20:])
    return tmp_path / "day"


def test_a_cluster_gives_the_same_results_though_a_worker_is_killed_midway(address, day, tmp_path):
    function = partial(replaying.die_once, tmp_path / "died")
    results = replayed(day.as_uri(), function=function, group_by="session", cluster=address, sizes=TINY)
    assert (tmp_path / "died").exists()
    assert results == replayed(day, group_by="session")


def test_a_cluster_joins_the_same_conversations(address, tmp_path):
    path = write_traces(tmp_path / "talks.jsonl", *scattered(conversations(12), 1))
    assert replayed(path.as_uri(), cluster=address, sizes=TINY) == replayed(path)


def test_check_prints_the_same_cases_from_a_cluster(address, day, tmp_path):
    (tmp_path / "cases.yaml").write_text("case: short\ntrajectory: [max_steps: 3]\n")
    alone = otel_evals_json("check", "cases.yaml", day, cwd=tmp_path)
    together = otel_evals_json("check", "cases.yaml", day.as_uri(), "--cluster", address, cwd=tmp_path)
    assert alone["summary"]["runs"]["fail"]
    assert (together["cases"], together["summary"]) == (alone["cases"], alone["summary"])


def test_a_cluster_reports_the_same_on_conversations_transcripts_and_losses(address, tmp_path):
    traces = tmp_path / "traces"
    shutil.copytree(FIXTURES / "transcripts", traces / "transcripts", ignore=shutil.ignore_patterns("*.md"))
    for producer in ("pydantic-ai", "openai-plain"):
        shutil.copy(FIXTURES / "conversations" / producer / "good.jsonl", traces / f"{producer}.jsonl")
    whole = (FIXTURES / "producers/google-adk/good.jsonl").read_bytes()
    (traces / "torn.jsonl").write_bytes(whole[:-200])
    (traces / "garbled.pb").write_bytes(b"\xff" * 100)
    (tmp_path / "cases.yaml").write_text(
        "case: policy\nmatch: all\ntrajectory: [max_steps: 1, no_loops: true]\n"
    )
    alone = otel_evals_json("check", "cases.yaml", traces, cwd=tmp_path)
    assert len({loss["kind"] for loss in alone["losses"]}) == 3
    assert any(run.get("turns") for run in alone["cases"][0]["runs"])
    assert otel_evals_json("check", "cases.yaml", traces, "--cluster", address, cwd=tmp_path) == alone
    # With tiny tasks, each file and each part of one goes to a worker of its own.
    assert replayed(traces, cluster=address, sizes=TINY) == replayed(traces)


def test_a_damaged_file_is_reported_from_the_worker_that_met_it(address, day):
    with (day / "1.jsonl").open("a") as file:
        file.write("oops\n")
    _, remarks, _ = replayed(day, cluster=address, sizes=TINY)
    assert any(remark.startswith("lost: ") and "1.jsonl, line 21" in remark for remark in remarks)


def test_a_pipe_is_refused(address):
    with pytest.raises(TraceError, match="cannot read a pipe"):
        replayed("-", cluster=address)


def test_a_cluster_with_no_workers_is_given_up(day, monkeypatch):
    monkeypatch.setattr(cluster_module, "WORKERLESS_SECONDS", 0)
    with LocalCluster(n_workers=0, **LOOPBACK) as empty, pytest.raises(OtelEvalsError, match="no worker"):
        replayed(day, cluster=empty.scheduler_address)


def test_an_absent_scheduler_is_a_clear_error(day, monkeypatch):
    monkeypatch.setattr(cluster_module, "CONNECT_SECONDS", 0.2)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        with pytest.raises(OtelEvalsError, match="cannot reach a Dask scheduler"):
            replayed(day, cluster=f"tcp://127.0.0.1:{ours.getsockname()[1]}")
