"""`otel-evals serve` as a process."""

import json
import os
import signal
import socket

import psutil
import pytest

from support.process import FIXTURES, otel_evals, otel_evals_json
from support.receiving import Serve, as_protobuf, call, eventually, grpc_export, post
from support.traces import request, spans

pytestmark = pytest.mark.skipif(os.name != "posix", reason="stops the server with POSIX signals")


@pytest.fixture(autouse=True)
def cases(tmp_path):
    (tmp_path / "cases.yaml").write_text("case: safe\ntrajectory: [{never_calls: [delete]}]")


def test_verdicts_come_live_and_ctrl_c_gives_the_verdict_of_a_replay(tmp_path):
    good, bad = spans(["search"]), spans(["delete"])
    arguments = (
        "cases.yaml",
        "--store",
        "store",
        "--settle",
        "0.1",
        "--format",
        "json",
        "--junit",
        "junit.xml",
    )
    with Serve(*arguments, cwd=tmp_path, start_new_session=True) as server:
        post(server.http, request(good))
        grpc_export(server.grpc, as_protobuf(request(bad)))
        eventually(lambda: "never_calls" in server.stderr)
        eventually(lambda: f"✓ pass  safe  run {good[0]['traceId']}" in server.stderr)
        assert f"✗ fail  safe  run {bad[0]['traceId']}" in server.stderr
        post(server.http, request(spans(["search"], root=False)))
        os.killpg(server.process.pid, signal.SIGINT)
        assert server.process.wait(60) == 1
    assert "Traceback" not in server.stderr
    report = json.loads(server.stdout)
    assert report["summary"]["runs"] == {"pass": 1, "fail": 1, "inconclusive": 1}
    assert report == otel_evals_json("check", "cases.yaml", "store", cwd=tmp_path)
    assert "delete" in (tmp_path / "junit.xml").read_text(encoding="utf-8")


def test_a_run_that_straddles_a_kill_is_judged_whole(tmp_path):
    finished, straddling = spans(["search"]), spans(["delete"])
    arguments = "cases.yaml", "--store", "store", "--settle", "0.1"
    with Serve(*arguments, cwd=tmp_path) as first:
        post(first.http, request(finished + straddling[:2]))
        helpers = psutil.Process(first.process.pid).children()
    with Serve(*arguments, cwd=tmp_path) as second:
        post(second.http, request(straddling[2:]))
        eventually(lambda: f"✗ fail  safe  run {straddling[0]['traceId']}" in second.stdout)
        assert finished[0]["traceId"] not in second.stdout
        assert second.stop() == 1
    assert "already holds counts" in second.stderr
    assert helpers
    assert not psutil.wait_procs(helpers, timeout=60)[1]


def test_nothing_received_is_inconclusive_and_refusals_are_reported(tmp_path):
    temporary = tmp_path / "temporary"
    temporary.mkdir()
    env = {"OTEL_EVALS_TOKEN": "sesame\n", "TMPDIR": str(temporary)}
    with Serve("cases.yaml", "--format", "json", cwd=tmp_path, env=env) as server:
        assert post(server.http, b"{}", headers={"Authorization": "Bearer sesame"}).status == 200
        assert [post(server.http, request(spans([]))).status for _ in range(3)] == [401] * 3
        assert server.stop() == 3
    assert server.stderr.count("refused a request") == 1
    assert json.loads(server.stdout)["warnings"] == [
        "3 requests refused and lost: the bearer token is missing or wrong"
    ]
    assert not list(temporary.iterdir())


@pytest.mark.parametrize(("arguments", "code"), [((), 0), (("cases.yaml",), 1)], ids=["no cases", "cases"])
def test_the_page_follows_the_store(tmp_path, arguments, code):
    run = spans(["delete"])
    with Serve(*arguments, cwd=tmp_path) as server:
        assert call(server.http, "GET", "/").status == 200
        post(server.http, request(run))
        page = call(server.http, "GET", "/")
        assert page.headers.get_content_type() == "text/html"
        assert run[0]["traceId"].encode() in page.body
        assert server.stop() == code


def test_refusals_for_different_reasons_are_not_all_put_down_to_one(tmp_path):
    with Serve(cwd=tmp_path) as server:
        assert [post(server.http, body).status for body in (b"[]", b"{", b"[]")] == [400] * 3
        assert server.stop() == 0
    assert "3 requests refused and lost: not an OTLP request" in server.stderr
    assert "(1 of them for another reason)" in server.stderr


def test_a_busy_port_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        done = otel_evals("serve", "--http-port", port, "--grpc-port", 0, cwd=tmp_path)
    assert done.returncode == 2
    assert f"port {port} for OTLP/HTTP is in use" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["--host", "0.0.0.0"], "OTEL_EVALS_TOKEN"),
        (["--token", " "], "not empty"),
        (["--tls-cert", "cases.yaml"], "go together"),
        (["--max-store", "lots"], "not a size"),
        (["--settle", "soon"], "not a number of seconds"),
        (["--max-request", "200MiB"], "128MiB at most"),
        ([""], "CASES is empty"),
        (["--junit", "junit.xml"], "need CASES"),
    ],
)
def test_unsafe_or_pointless_options_are_refused(tmp_path, arguments, complaint):
    done = otel_evals("serve", "--http-port", 0, "--grpc-port", 0, *arguments, cwd=tmp_path)
    assert done.returncode == 2
    assert complaint in done.stderr


def test_a_store_of_the_first_release_still_opens(tmp_path):
    report = otel_evals_json("check", "cases.yaml", FIXTURES / "released/v1/mixed-store", cwd=tmp_path)
    assert [run["verdict"] for run in report["cases"][0]["runs"]] == ["pass", "fail", "pass", "fail"]
    assert report["cases"][0]["runs"][-1]["failure"].startswith("the agent exited with code 3")
