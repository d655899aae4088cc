"""Pulls from real servers. These take minutes, so only `make test-backends` runs them."""

import subprocess
import time

import pytest

from otel_evals.pull.backends import BACKENDS
from otel_evals.pull.backends.base import Window
from otel_evals.pull.transfer import pull
from otel_evals.telemetry.files.ledger import read_account

from support import real_backends, round_trip, traces
from support.backends import trace_at
from support.process import COMMAND, FIXTURES, environment, otel_evals
from support.receiving import eventually, stored
from support.recordings import batch_of

PAST_A_PAGE = 520
RECORDINGS = [
    "producers/agentscope/tool-error",
    "producers/anthropic-openinference/tool-error",
    "producers/claude-code/good",
    "producers/claude-code/red-tests",
    "producers/codex/red-tests",
    "producers/dspy-openinference/good",
    "producers/gemini-cli/red-tests",
    "producers/google-adk-legacy/good",
    "producers/google-genai-openinference/good",
    "producers/langgraph-mlflow/good",
    "producers/langgraph-otel/loop",
    "producers/langgraph-otel/stale-tests",
    "producers/litellm/good",
    "producers/monocle/good",
    "producers/openai-agents-logfire/good",
    "producers/openai-plain/good",
    "producers/opencode/red-tests",
    "producers/pydantic-ai/skips-tests",
    "producers/strands/tool-error",
    "producers/vercel-ai-6/good",
    "producers/voltagent/good",
    "conversations/google-adk/no-content",
    "conversations/langgraph-openinference/good",
    "conversations/openai-plain/good",
    "conversations/pydantic-ai/good",
    "conversations/strands/good",
]


@pytest.fixture(scope="module", params=["Jaeger", "Mlflow", "Phoenix"])
def server(request, tmp_path_factory):
    real = getattr(real_backends, request.param)(tmp_path_factory.mktemp(request.param))
    real.start()
    yield real
    real.kill()


def arguments(server, project, *more):
    return ["pull", server.name, server.url, "--project", project, "--store", "store", *more]


def span_ids(folder):
    return sorted(span.span_id for span in stored(folder / "store").spans)


def send(server, project, runs):
    spans = [span for run in runs for span in run]
    server.send(project, [traces.request(spans[start : start + 200]) for start in range(0, len(spans), 200)])
    return [span["spanId"] for span in spans]


@pytest.mark.parametrize("name", RECORDINGS)
def test_a_recording_keeps_its_verdicts_or_lacks_its_logs_and_is_inconclusive(server, name, tmp_path):
    path, project = FIXTURES / f"{name}.jsonl", name.replace("/", "-")
    server.send(project, round_trip.traces_of(path))
    backend = BACKENDS[server.name](server.url, project, {})
    summary = pull(backend, Window(1, int(time.time())), tmp_path, time.time_ns(), lambda *_: None)
    sent = batch_of(path)
    assert (summary.new, summary.losses) == (len({span.trace_id for span in sent.spans}), [])
    changes = round_trip.changes(path, tmp_path)
    assert [change for change in changes if change[2] != "inconclusive" or not sent.logs] == []


def test_more_than_a_page_with_the_server_killed_half_way_and_then_a_second_pull(server, tmp_path):
    runs = [trace_at(time.time() - 600 - 7 * number, []) for number in range(PAST_A_PAGE)]
    sent = send(server, "many", [*runs, trace_at(time.time() - 500, ["search_file"] * 510)])
    command = [*COMMAND, *arguments(server, "many")]
    with subprocess.Popen(command, cwd=tmp_path, env=environment(), stdout=subprocess.DEVNULL) as process:
        eventually(lambda: any(tmp_path.glob("store/*.jsonl")), 120)
        server.kill()
    server.start()
    written = {span.trace_id for span in stored(tmp_path / "store").spans}
    assert process.returncode == 3
    assert 0 < len(read_account(tmp_path / "store").losses) == PAST_A_PAGE + 1 - len(written)

    done = otel_evals(*arguments(server, "many"), cwd=tmp_path)
    assert (done.returncode, span_ids(tmp_path)) == (0, sorted(sent)), done.stdout
    assert read_account(tmp_path / "store").losses == {}

    sent += send(server, "many", [trace_at(time.time() - 100)])
    done = otel_evals(*arguments(server, "many"), cwd=tmp_path)
    assert ("Pulled 1 new trace " in done.stdout, span_ids(tmp_path)) == (True, sorted(sent))


def test_a_trace_in_progress_is_picked_up_by_a_pull_whose_window_has_passed_it(server, tmp_path):
    *steps, root = trace_at(time.time() - 600)
    sent = send(server, "running", [steps])
    done = otel_evals(*arguments(server, "running"), cwd=tmp_path)
    assert (done.returncode, "in progress" in done.stdout, span_ids(tmp_path)) == (0, True, [])
    sent += send(server, "running", [[root]])
    done = otel_evals(*arguments(server, "running", "--since", "1m"), cwd=tmp_path)
    assert (done.returncode, span_ids(tmp_path)) == (0, sorted(sent))


def test_a_run_that_crashed_is_pulled_and_so_is_a_root_that_comes_after_all(server, tmp_path):
    *steps, root = trace_at(time.time() - 7200)
    sent = send(server, "crashed", [steps])
    assert (otel_evals(*arguments(server, "crashed"), cwd=tmp_path).returncode, span_ids(tmp_path)) == (
        0,
        sorted(sent),
    )
    sent += send(server, "crashed", [[root]])
    assert (otel_evals(*arguments(server, "crashed"), cwd=tmp_path).returncode, span_ids(tmp_path)) == (
        0,
        sorted(sent),
    )


def test_a_mistyped_project_gets_a_suggestion(server, tmp_path):
    send(server, "checkout", [trace_at(time.time() - 600)])
    done = otel_evals(*arguments(server, "chekout"), cwd=tmp_path)
    assert (done.returncode, "Did you mean 'checkout'?" in done.stderr) == (2, True), done.stderr
