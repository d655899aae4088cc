"""What was acknowledged is what replays, whatever happens to the server."""

import os
import socket
import threading
from contextlib import ExitStack, suppress

import psutil
import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor, SpanExportResult
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from support.process import otel_evals, otel_evals_json
from support.receiving import PROTOBUF, Serve, as_protobuf, eventually, post
from support.sdk_agent import act, exporter
from support.traces import request, spans

pytestmark = pytest.mark.skipif(os.name != "posix", reason="uses POSIX signals and limits")


def export_while_it_lives(process, sender, acknowledged):
    recorded, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(recorded))
    while process.returncode is None:
        recorded.clear()
        act(provider.get_tracer("test"), ["search", "edit"])
        batch = recorded.get_finished_spans()
        with suppress(OSError):  # Older exporters raise when the server has gone.
            if sender.export(batch) == SpanExportResult.SUCCESS:
                acknowledged.append(f"{batch[0].context.trace_id:032x}")
    sender.shutdown()


def load(server, over_http, over_grpc):
    senders = [
        (exporter("http", endpoint=f"http://127.0.0.1:{server.http}/v1/traces", timeout=0.7), over_http),
        (exporter("grpc", endpoint=f"http://127.0.0.1:{server.grpc}", timeout=0.7), over_grpc),
    ]
    threads = [
        threading.Thread(target=export_while_it_lives, args=(server.process, *pair)) for pair in senders
    ]
    for thread in threads:
        thread.start()
    eventually(lambda: min(len(over_http), len(over_grpc)) >= 10)
    return threads


def test_nothing_acknowledged_is_lost_to_sigkill(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    acknowledged = set()
    for _ in range(2):
        over_http, over_grpc = [], []
        with Serve("--store", "store", cwd=tmp_path) as server:
            threads = load(server, over_http, over_grpc)
        for thread in threads:
            thread.join()
        acknowledged.update(over_http, over_grpc)
    runs = otel_evals_json("show", "store", cwd=tmp_path)["runs"]
    assert acknowledged <= {run["id"] for run in runs if run["complete"] and len(run["steps"]) == 2}


@pytest.mark.parametrize("encoding", ["json", "protobuf"])
def test_a_write_that_fails_halfway_is_refused_and_rolled_back(tmp_path, encoding):
    import resource

    def send(run):
        sent = (as_protobuf(request(run)), PROTOBUF) if encoding == "protobuf" else (request(run),)
        return post(server.http, *sent).status

    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))

    runs = [spans(["search"], output="x" * size) for size in (20_000, 40_000, 60_000, 20_000)]
    with Serve("--store", "store", cwd=tmp_path, preexec_fn=small_disk) as server:
        assert [send(run) for run in runs] == [200, 503, 503, 200]
        assert server.stop() == 0
    assert "cannot write to the store: File too large" in server.stderr
    replay = otel_evals("show", "store", cwd=tmp_path)
    assert [run[0]["traceId"] in replay.stdout for run in runs] == [True, False, False, True]
    assert replay.stderr.count("lost: OTLP traces: a request was not accepted") == 2


def test_the_verdict_survives_the_death_of_the_live_check(tmp_path):
    (tmp_path / "cases.yaml").write_text("case: safe\ntrajectory: [{never_calls: [delete]}]")
    with Serve("cases.yaml", cwd=tmp_path) as server:
        children = psutil.Process(server.process.pid).children()
        (watcher,) = [child for child in children if "spawn_main" in " ".join(child.cmdline())]
        watcher.kill()
        eventually(lambda: "the live check has ended" in server.stderr)
        assert post(server.http, request(spans(["delete"]))).status == 200
        assert server.stop() == 1


@pytest.mark.parametrize("protocol", ["http", "grpc"])
def test_more_idle_connections_than_descriptors_stop_neither_the_intake_nor_the_store(tmp_path, protocol):
    import resource

    def few_descriptors():
        resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))

    with Serve("--store", "store", cwd=tmp_path, preexec_fn=few_descriptors) as server, ExitStack() as idle:
        for _ in range(300):
            idle.enter_context(socket.create_connection(("127.0.0.1", getattr(server, protocol))))
        assert post(server.http, request(spans(["search"]))).status == 200
        assert server.stop() == 0
    assert "Traceback" not in server.stderr
