"""`otel-evals serve` as a process."""

import json
import os
import signal
import socket

import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families

from support.process import FIXTURES, otel_evals, otel_evals_json
from support.receiving import Serve, as_protobuf, call, eventually, grpc_export, post, stored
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


def test_refused_requests_stay_a_loss_and_a_start_that_receives_nothing_is_not_green(tmp_path):
    with Serve("cases.yaml", "--store", "store", cwd=tmp_path) as server:
        post(server.http, request(spans(["search"])))
        post(server.http, b"{")
        assert server.stop() == 3
    (loss,) = otel_evals_json("check", "cases.yaml", "store", cwd=tmp_path)["losses"]
    assert loss["kind"] == "refused_request"
    next((tmp_path / "store").glob("*.ledger")).unlink()
    with Serve("cases.yaml", "--store", "store", "--format", "json", cwd=tmp_path) as server:
        assert server.stop() == 3
    assert [loss["kind"] for loss in json.loads(server.stdout)["losses"]] == ["nothing_received"]


def test_a_check_that_hangs_delays_neither_the_intake_nor_the_page_which_is_not_green(tmp_path):
    (tmp_path / "slow.py").write_text(
        "import multiprocessing, pathlib, time\n"
        "def rule(run):\n"
        "    if run.steps and multiprocessing.parent_process():\n"
        "        pathlib.Path('checking').touch()\n"
        "        time.sleep(600)\n"
        "    return True\n"
    )
    (tmp_path / "cases.yaml").write_text("case: slow\ntrajectory: [{python: 'slow:rule'}]")
    with Serve("cases.yaml", "--settle", "0.1", "--jobs", "1", cwd=tmp_path) as server:
        post(server.http, request(spans([])))
        eventually(lambda: b">Passed</h1>" in call(server.http, "GET", "/").body)
        post(server.http, request(spans(["search"])))
        eventually((tmp_path / "checking").exists)
        eventually(lambda: b">Pending</h1>" in call(server.http, "GET", "/").body)
        assert post(server.http, request(spans([]))).status == 200
        assert server.stop() == 0
    assert "Traceback" not in server.stderr


def test_a_case_that_is_saved_just_before_the_end_decides_the_exit_code(tmp_path):
    with Serve("cases.yaml", cwd=tmp_path) as server:
        post(server.http, request(spans(["search"])))
        (tmp_path / "cases.yaml").write_text("case: safe\ntrajectory: [{never_calls: [search]}]")
        assert server.stop() == 1


def test_the_metrics_count_settled_runs_refusals_and_bytes(tmp_path):
    def scrape():
        families = text_string_to_metric_families(call(server.http, "GET", "/metrics").body.decode())
        return {(one.name, *one.labels.values()): one.value for family in families for one in family.samples}

    with Serve("cases.yaml", "--store", "store", "--settle", "0.1", cwd=tmp_path) as server:
        post(server.http, request(spans(["delete"]) + spans([]) + spans([]) + spans(["a"], root=False)))
        post(server.http, b"{")
        eventually(
            lambda: scrape().get(("otel_evals_losses",)) and scrape()["otel_evals_runs", "safe", "fail"]
        )
        found = scrape()
    assert [found["otel_evals_runs", "safe", one] for one in ("pass", "fail", "inconclusive")] == [2, 1, 0]
    assert found["otel_evals_pending_runs",] == found["otel_evals_refused_requests_total", "400"] == 1
    assert found["otel_evals_store_bytes",] == next((tmp_path / "store").glob("*.jsonl")).stat().st_size


def test_each_result_is_exported_once_when_it_settles_or_else_at_the_end(tmp_path):
    (tmp_path / "backend").mkdir()
    settling, unfinished = spans(["delete"]), spans(["search"], root=False)

    def exported():
        return [log.trace_id for log in stored(tmp_path / "backend/store").logs]

    with Serve("--store", "store", cwd=tmp_path / "backend") as backend:
        env = {"OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{backend.http}", "no_proxy": "127.0.0.1"}
        with Serve("cases.yaml", "--settle", "0.1", "--export-results", cwd=tmp_path, env=env) as server:
            post(server.http, request(settling + unfinished))
            assert eventually(exported) == [settling[0]["traceId"]]
            assert server.stop() == 1
    assert exported() == [settling[0]["traceId"], unfinished[0]["traceId"]]


def test_rows_that_have_no_run_yet_are_not_exported_beside_each_verdict(tmp_path):
    (tmp_path / "backend").mkdir()
    (tmp_path / "cases.yaml").write_text(
        "{case: a, dataset: a.csv, input: '{{q}}', trajectory: [max_steps: 9]}"
    )
    (tmp_path / "a.csv").write_text("q\nhello\ngoodbye\n")

    def exported():
        logs = stored(tmp_path / "backend/store").logs
        return [log.attributes["gen_ai.evaluation.score.label"] for log in logs]

    with Serve("--store", "store", cwd=tmp_path / "backend") as backend:
        env = {"OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{backend.http}", "no_proxy": "127.0.0.1"}
        with Serve("cases.yaml", "--settle", "0.1", "--export-results", cwd=tmp_path, env=env) as server:
            post(server.http, request(spans(["search"], asked="hello")))
            assert eventually(exported) == ["pass"]
            assert server.stop() == 3
    assert exported() == ["pass", "inconclusive"]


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
