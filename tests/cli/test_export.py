"""--export-results, with our own receiver as the backend."""

import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import grpc
import pytest
from opentelemetry.proto.collector.logs.v1 import logs_service_pb2, logs_service_pb2_grpc

from support.process import otel_evals
from support.receiving import Serve, stored
from support.traces import request, spans, write_traces

CASE = "case: c\ntrajectory:\n  - never_calls: [b]\nproxy:\n  - max_steps: 5\n"


def export(folder, *runs, options=(), **settings):
    (folder / "c.yaml").write_text(CASE)
    write_traces(folder / "t.jsonl", *map(request, runs))
    env = {f"OTEL_EXPORTER_OTLP_{name}": value for name, value in settings.items()}
    return otel_evals("check", "c.yaml", "t.jsonl", "--export-results", *options, cwd=folder, env=env)


def commit(folder):
    git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    for words in (["init", "-q"], ["commit", "-q", "--allow-empty", "-m", "Start"]):
        subprocess.run([*git, *words], cwd=folder, check=True)
    return subprocess.check_output([*git, "rev-parse", "HEAD"], cwd=folder, text=True).strip()


@pytest.mark.parametrize("protocol", ["http/protobuf", "grpc"])
def test_each_check_arrives_on_the_span_of_its_run(tmp_path, protocol):
    bad, revision = spans(["a", "b"]), commit(tmp_path)
    with Serve("--store", "store", cwd=tmp_path) as backend:
        endpoint = f"http://127.0.0.1:{backend.grpc if protocol == 'grpc' else backend.http}"
        done = export(tmp_path, bad, options=["--label", "v2"], ENDPOINT=endpoint, PROTOCOL=protocol)
    assert (done.returncode, done.stderr) == (1, "")
    failed, passed = stored(tmp_path / "store").logs
    for event in (failed, passed):
        assert event.event_name == "gen_ai.evaluation.result"
        assert (event.trace_id, event.span_id) == (bad[-1]["traceId"], bad[-1]["spanId"])
        keys = "test.case.name", "vcs.ref.head.revision", "otel_evals.label", "service.name"
        assert [event.get(key) for key in keys] == ["c", revision, "v2", "otel-evals"]
    keys = [f"gen_ai.evaluation.{key}" for key in ("name", "score.label", "score.value")]
    assert [failed.get(key) for key in keys] == ["never_calls", "fail", 0.0]
    assert [passed.get(key) for key in keys] == ["max_steps", "pass", 1.0]
    assert failed.get("otel_evals.span_ids") == [bad[3]["spanId"]]


def test_a_loss_arrives_ahead_of_the_passes(tmp_path):
    with Serve("--store", "store", cwd=tmp_path) as backend:
        stray = [{"name": "execute_tool b"}]
        done = export(tmp_path, spans(["a"]), stray, ENDPOINT=f"http://127.0.0.1:{backend.http}")
    assert (done.returncode, done.stderr) == (3, "")
    lost, *checks = stored(tmp_path / "store").logs
    assert (lost.get("gen_ai.evaluation.name"), lost.get("otel_evals.severity")) == ("loss", "block")
    assert lost.get("gen_ai.evaluation.explanation").startswith("t.jsonl, line 2")
    assert [check.get("gen_ai.evaluation.score.label") for check in checks] == ["pass", "pass"]


def test_more_events_than_the_sdk_would_queue_all_arrive(tmp_path):
    with Serve("--store", "store", cwd=tmp_path) as backend:
        endpoint = f"http://127.0.0.1:{backend.http}/v1/logs"
        done = export(tmp_path, *(spans([]) for _ in range(1500)), LOGS_ENDPOINT=endpoint)
    assert (done.returncode, done.stderr) == (0, "")
    events = stored(tmp_path / "store").logs
    assert (
        len({(event.trace_id, event.get("gen_ai.evaluation.name")) for event in events})
        == len(events)
        == 3000
    )


def test_a_refused_export_warns_and_leaves_the_verdict(tmp_path):
    with Serve("--token", "needed", cwd=tmp_path) as backend:
        done = export(tmp_path, spans(["a"]), ENDPOINT=f"http://127.0.0.1:{backend.http}")
    assert done.returncode == 0
    assert "warning: 2 of 2 results were not exported" in done.stderr


def test_an_endpoint_that_is_down_warns_and_leaves_the_verdict(tmp_path):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        done = export(
            tmp_path, spans(["a"]), ENDPOINT=f"http://127.0.0.1:{deaf.getsockname()[1]}", TIMEOUT="0.5"
        )
    assert done.returncode == 0
    assert "warning: 2 of 2 results were not exported" in done.stderr
    assert "Traceback" not in done.stderr


@contextmanager
def http_backend(reply):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(reply.SerializeToString())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield server.server_port
        server.shutdown()


@contextmanager
def grpc_backend(reply):
    class Service(logs_service_pb2_grpc.LogsServiceServicer):
        def Export(self, request, context):
            return reply

    server = grpc.server(ThreadPoolExecutor(1))
    logs_service_pb2_grpc.add_LogsServiceServicer_to_server(Service(), server)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    yield port
    server.stop(0)


@pytest.mark.parametrize(("protocol", "backend"), [("http/protobuf", http_backend), ("grpc", grpc_backend)])
def test_a_partial_success_is_told(tmp_path, protocol, backend):
    partial = {"rejected_log_records": 1, "error_message": "too old"}
    with backend(logs_service_pb2.ExportLogsServiceResponse(partial_success=partial)) as port:
        done = export(tmp_path, spans(["a"]), ENDPOINT=f"http://127.0.0.1:{port}", PROTOCOL=protocol)
    assert done.returncode == 0
    assert "warning: the endpoint rejected 1 of 2 exported results: too old" in done.stderr
