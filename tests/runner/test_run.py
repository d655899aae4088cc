"""`otel-evals run` as a process, with real agents."""

import contextlib
import json
import os
import re
import signal
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import psutil
import pytest
from opentelemetry.propagate import extract
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from support.process import COMMAND, environment, otel_evals
from support.receiving import SDK_AGENT, eventually, free_port, logs_request
from support.running import python, replayed, run, verdicts
from support.sdk_agent import act, exporter
from support.traces import request, spans, wire_attributes

CASES = """
cases:
  - case: finds
    input: search; edit
    trajectory: [{exactly: [search, edit]}]
    assertions: [{contains: All done}]
  - {case: wipes, input: delete, trajectory: [{calls: [delete]}]}
  - {case: safe, match: all, trajectory: [{never_calls: [delete]}]}
"""
ONE_CASE = "{case: safe, input: go, trajectory: [{never_calls: [delete]}]}"
SEND = """
import json, os, sys, urllib.request
def send(body):
    url = os.environ["OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"]
    urllib.request.urlopen(urllib.request.Request(url, body.encode(), {"Content-Type": "application/json"}))
"""
GOOD_RUN = f"send({json.dumps(request(spans(['search'])))!r})"
BAD_RUN = f"send({json.dumps(request(spans(['delete'])))!r})"
# One child stays in the group and ignores SIGTERM. One leaves the session, as coding agents' shells do.
FAMILY = """
import os, signal, subprocess, sys, time
signal.signal(signal.SIGTERM, signal.SIG_IGN)
children = [subprocess.Popen(["sleep", "600"], start_new_session=apart) for apart in (False, True)]
print("about to go wrong", file=sys.stderr, flush=True)
with open("pids.part", "w") as pids:
    print(os.getpid(), *(child.pid for child in children), file=pids)
os.rename("pids.part", "pids")
signal.signal(signal.SIGTERM, signal.SIG_DFL)
"""
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux hands orphans to their ancestor")


@pytest.fixture
def nowhere():
    """An address of our own at which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


def run_until_timed_out(folder, *arguments):
    """On a busy machine the agent needs a longer time-out to get as far as writing `pids`."""
    for timeout in (0.5, 2, 8, 32):
        report = run(folder, ONE_CASE, "--timeout", timeout, *arguments)
        if (folder / "pids").exists():
            break
    return report


def survivors(folder):
    return [pid for pid in map(int, (folder / "pids").read_text().split()) if psutil.pid_exists(pid)]


def test_each_attempt_is_one_run_whatever_the_inherited_settings(tmp_path, nowhere):
    inherited = {
        "OTEL_SDK_DISABLED": "true",
        "OTEL_TRACES_SAMPLER": "always_off",
        "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": nowhere,
        "OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT": "1",
        "OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT": "3",
        "OTEL_BSP_MAX_QUEUE_SIZE": "1",
        "http_proxy": nowhere,
        "no_proxy": "",
    }
    options = "--repeat", 2, "--jobs", 2, "--store", "store"
    report = run(tmp_path, CASES, *options, "--", *SDK_AGENT, "{input}", env=inherited)
    assert verdicts(report) == {
        "finds": ["pass", "pass"],
        "wipes": ["pass", "pass"],
        "safe": ["fail", "fail", "pass", "pass"],
    }
    assert report == replayed(tmp_path)

    options = "--protocol", "grpc", "--select", "finds", "--store", "store"
    again = run(tmp_path, CASES, *options, "--", *SDK_AGENT, "{input}", env=inherited)
    assert verdicts(again) == {"finds": ["pass"]}


def test_the_input_arrives_untouched(tmp_path):
    text = "Olá; $(touch gone) 'a' \"b\" {endpoint} \\1\nsecond line"
    cases = json.dumps({"case": "echo", "input": text, "trajectory": [{"max_steps": 1}]})
    code = "import json, os, sys; json.dump([sys.argv[1:], dict(os.environ)], open('seen', 'w'))"
    run(
        tmp_path,
        cases,
        "--",
        *python(code),
        "--ask={input}",
        "{endpoint}",
        "{other}",
        env={"TRACEPARENT": "x"},
    )
    arguments, variables = json.loads((tmp_path / "seen").read_text())
    assert arguments == [f"--ask={text}", variables["OTEL_EXPORTER_OTLP_ENDPOINT"], "{other}"]
    assert (variables["OTEL_EVALS_INPUT"], variables["OTEL_EVALS_CASE"]) == (text, "echo")
    assert "TRACEPARENT" not in variables


def test_a_policy_is_launched_when_there_is_nothing_else(tmp_path):
    assert verdicts(run(tmp_path, CASES, "--select", "safe", "--", *python(SEND + GOOD_RUN))) == {
        "safe": ["pass"]
    }


def test_a_suite_of_policies_starts_the_agent_once_for_each_repeat(tmp_path):
    policies = """
    defaults: {match: all}
    cases:
      - {case: short, trajectory: [{max_steps: 3}]}
      - {case: safe, trajectory: [{never_calls: [delete]}]}
    """
    report = run(tmp_path, policies, "--repeat", "3", "--", *python(SEND + BAD_RUN))
    assert verdicts(report) == {"short": ["pass"] * 3, "safe": ["fail"] * 3}


def test_no_telemetry_is_inconclusive_with_the_likely_causes(tmp_path):
    report = run(tmp_path, ONE_CASE, "--", *python("print('done')"))
    assert verdicts(report) == {"safe": ["inconclusive"]}
    assert "--protocol grpc" in report["warnings"][0]


def test_an_attempt_with_a_refused_request_is_not_green(tmp_path):
    code = f"{SEND}{GOOD_RUN}\ntry: send('{{broken')\nexcept OSError: pass"
    report = run(tmp_path, ONE_CASE, "--", *python(code))
    assert verdicts(report) == {"safe": ["inconclusive"]}
    assert "not valid JSON" in report["losses"][0]["message"]


def test_a_child_that_flushes_after_the_agent_has_gone_is_heard(tmp_path):
    # It is ready before the agent goes, and sends when its standard input closes.
    late = f"{SEND}send('{{}}'); print(flush=True); sys.stdin.read()\n{BAD_RUN}"
    start = f"child = Popen({python(late)!r}, stdin=PIPE, stdout=PIPE); child.stdout.readline(); os._exit(0)"
    code = f"{SEND}{GOOD_RUN}\nfrom subprocess import PIPE, Popen; {start}"
    assert verdicts(run(tmp_path, ONE_CASE, "--", *python(code))) == {"safe": ["fail"]}


@on_linux
@pytest.mark.parametrize("failure", ["exited with code 3", "timed out after"])
def test_a_crash_or_time_out_fails_and_leaves_no_process(tmp_path, failure):
    if "timed out" in failure:
        report = run_until_timed_out(tmp_path, "--", *python(FAMILY + "time.sleep(600)"))
    else:
        report = run(tmp_path, ONE_CASE, "--", *python(FAMILY + "sys.exit(3)"))
    (result,) = report["cases"][0]["runs"]
    assert result["verdict"] == "fail"
    assert failure in result["failure"]
    assert "about to go wrong" in result["failure"]
    assert survivors(tmp_path) == []


@on_linux
def test_daemons_that_no_attempt_can_claim_end_with_the_round(tmp_path):
    script = "(setsid env -i sleep 600 & echo $! >> pids); exec sleep 600"
    run_until_timed_out(tmp_path, "--repeat", 3, "--jobs", 3, "--", "sh", "-c", script)
    assert survivors(tmp_path) == []


@on_linux
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_round_is_never_green(tmp_path, number):
    (tmp_path / "cases.yaml").write_text(ONE_CASE)
    first_passes = f"{SEND}{GOOD_RUN}\nif not os.path.exists('once'): open('once', 'w'); sys.exit()"
    agent = python(first_passes + FAMILY.replace("SIG_IGN", "SIG_DFL") + "time.sleep(600)")
    command = [*COMMAND, "run", "cases.yaml", "--repeat", "3", "--store", "store", "--", *agent]
    with subprocess.Popen(command, cwd=tmp_path, env=environment()) as process:
        try:
            eventually((tmp_path / "pids").exists)
        finally:
            process.send_signal(number)
    left = survivors(tmp_path)
    for pid in left:
        os.kill(pid, signal.SIGKILL)
    assert number == signal.SIGKILL or (process.returncode, left) == (128 + number, [])
    report = replayed(tmp_path)
    assert verdicts(report) == {"safe": ["inconclusive", "inconclusive", "pass"]}
    assert {loss["kind"] for loss in report["losses"]} == {"unfinished_attempt"}


@on_linux
def test_a_child_that_had_to_be_killed_leaves_a_gap(tmp_path):
    code = f"{SEND}{GOOD_RUN}\nimport subprocess; subprocess.Popen(['sleep', '600'])"
    report = run(tmp_path, ONE_CASE, "--store", "store", "--", *python(code))
    assert verdicts(report) == verdicts(replayed(tmp_path)) == {"safe": ["inconclusive"]}
    assert "sleep outlived the agent" in json.dumps(report)


@pytest.mark.parametrize(
    ("cases", "agent", "complaint"),
    [
        (ONE_CASE, ["./no such agent"], "cannot start './no such agent'"),
        (ONE_CASE.replace("input: go, ", ""), [*SDK_AGENT, "{input}"], "'safe' has no input"),
    ],
)
def test_a_command_that_cannot_work_is_bad_usage(tmp_path, cases, agent, complaint):
    (tmp_path / "cases.yaml").write_text(cases)
    done = otel_evals("run", "cases.yaml", "--", *agent, cwd=tmp_path)
    assert done.returncode == 2
    assert complaint in done.stderr


@pytest.mark.skipif(os.name != "posix", reason="uses a POSIX limit")
def test_a_store_that_cannot_be_written_ends_the_round_without_a_verdict(tmp_path):
    import resource

    (tmp_path / "cases.yaml").write_text(ONE_CASE)
    code = f"{SEND}try: {GOOD_RUN}\nexcept OSError: pass"
    done = otel_evals(
        *("run", "cases.yaml", "--", *python(code)),
        cwd=tmp_path,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1500, 1500)),
    )
    assert (done.returncode, done.stdout) == (2, "")
    assert "cannot write to the store" in done.stderr


def test_a_running_service_is_told_apart_by_traceparent(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    port, provider = free_port(), TracerProvider()
    sender = exporter("http", endpoint=f"http://127.0.0.1:{port}/v1/traces")
    provider.add_span_processor(BatchSpanProcessor(sender, schedule_delay_millis=300))

    class Service(BaseHTTPRequestHandler):
        def do_GET(self):
            tracer = provider.get_tracer("service")
            act(tracer, ["delete"])  # Somebody else's request.
            act(tracer, self.headers["Tools"].replace(";", "").split(), extract(self.headers))
            self.send_response(200)
            self.end_headers()

    client = (
        "import sys, urllib.request as web; url, tools, parent = sys.argv[1:]; "
        "web.urlopen(web.Request(url, headers={'tools': tools, 'traceparent': parent})); print('All done')"
    )
    with HTTPServer(("127.0.0.1", 0), Service) as service:
        threading.Thread(target=service.serve_forever, args=[0.01]).start()
        try:
            agent = [*python(client), f"http://127.0.0.1:{service.server_port}", "{input}", "{traceparent}"]
            report = run(tmp_path, CASES, "--port", port, "--settle", 2, "--jobs", 2, "--", *agent)
        finally:
            service.shutdown()
            provider.shutdown()
    assert verdicts(report) == {"finds": ["pass"], "wipes": ["pass"], "safe": ["fail", "pass"]}


def run_on_a_port(folder, *requests):
    """The command stands in for a service, and sends these with TRACE replaced by the attempt's id."""
    own = "body.replace('TRACE', os.environ['OTEL_EVALS_ATTEMPT'])"
    code = f"{SEND}for body in {list(map(json.dumps, requests))!r}: send({own})"
    return run(folder, ONE_CASE, "--port", free_port(), "--settle", 0.01, "--", *python(code))


@pytest.mark.parametrize("alone", [False, True], ids=["among the attempt's", "in a request of its own"])
def test_on_a_shared_port_a_span_with_no_trace_id_is_missed(tmp_path, alone):
    own = [{**span, "traceId": "TRACE"} for span in spans(["search"])]
    lost = [{**spans(["delete"])[1], "traceId": ""}]
    report = run_on_a_port(tmp_path, *map(request, [own, lost] if alone else [own + lost]))
    assert verdicts(report) == {"safe": ["inconclusive"]}


def test_on_a_shared_port_logs_that_name_only_a_conversation_are_a_loss(tmp_path):
    own = [{**span, "traceId": "TRACE"} for span in spans(["search"])]
    logs = logs_request({"attributes": wire_attributes({"gen_ai.conversation.id": "c"})}, {"eventName": "up"})
    report = run_on_a_port(tmp_path, request(own), logs)
    assert (report["verdict"], verdicts(report)) == ("inconclusive", {"safe": ["pass"]})
    assert [loss["kind"] for loss in report["losses"]] == ["untraced_logs"]


def test_no_telemetry_is_not_green_even_for_a_case_that_reads_only_the_answer(tmp_path):
    report = run(tmp_path, "case: greet\nassertions: [contains: hi]\n", "--", *python("print('hi')"))
    assert verdicts(report) == {"greet": ["inconclusive"]}


@pytest.mark.skipif(os.name != "posix", reason="uses a pseudo-terminal")
def test_a_terminal_shows_progress_and_the_time_left(tmp_path):
    (tmp_path / "cases.yaml").write_text(ONE_CASE)
    screen, terminal = os.openpty()
    command = [*COMMAND, "run", "cases.yaml", "--repeat", "3", "--", *python(SEND + GOOD_RUN)]
    with subprocess.Popen(command, cwd=tmp_path, env=environment(TERM="xterm"), stderr=terminal) as process:
        os.close(terminal)
        shown = b""
        with open(screen, "rb", 0) as file, contextlib.suppress(OSError):  # Linux ends it with EIO.
            while piece := file.read(4096):
                shown += piece
    assert re.search(r"2/3\S* attempts.*\d:\d\d.*left", shown.decode())
    assert process.returncode == 0
