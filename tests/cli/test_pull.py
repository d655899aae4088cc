"""`otel-evals pull` as a process."""

import itertools
import subprocess
import threading
import time

import pytest

from support.backends import PROJECT, WEB_PAGE, FakeMlflow, trace_at
from support.process import COMMAND, environment, otel_evals
from support.receiving import eventually

KEY = "sk-4f9a7c1e"


@pytest.fixture
def mlflow():
    with FakeMlflow() as server:
        yield server


def arguments(server, *more):
    return ["pull", server.name, server.url, "--project", PROJECT, "--store", "store", *more]


def test_a_killed_pull_cannot_pass_a_check_until_it_is_resumed(mlflow, tmp_path):
    for number in range(20):
        mlflow.add(trace_at(time.time() - 600 - number))
    (tmp_path / "case.yaml").write_text("{case: fix, trajectory: [tests_before_concluding: true]}")
    fetches, released = itertools.count(), threading.Event()
    mlflow.interfere = lambda path: "batchGet" in path and next(fetches) >= 12 and released.wait() and None
    with subprocess.Popen([*COMMAND, *arguments(mlflow)], cwd=tmp_path, env=environment()) as process:
        eventually(lambda: sum("batchGet" in path for path, _ in mlflow.asked) > 12)
        process.kill()
    released.set()
    checked = otel_evals("check", "case.yaml", "store", cwd=tmp_path)
    assert (checked.returncode, "the pull stopped before fetching it" in checked.stdout) == (3, True)
    resumed = otel_evals(*arguments(mlflow), cwd=tmp_path)
    assert (resumed.returncode, resumed.stderr) == (0, "")
    assert sum(len(path.read_bytes().splitlines()) for path in tmp_path.glob("store/*.jsonl")) == 20
    checked = otel_evals("check", "case.yaml", "store", cwd=tmp_path)
    assert (checked.returncode, checked.stderr) == (0, "")


def test_a_loss_exits_3_and_no_key_reaches_a_file_or_a_message(mlflow, tmp_path):
    mlflow.add(trace_at(time.time() - 900))
    mlflow.add(trace_at(time.time() - 800)[:-1])
    refused = mlflow.add(trace_at(time.time() - 700))
    mlflow.interfere = lambda path: refused in path and (400, {"message": f"{KEY} may not read it"})
    done = otel_evals(*arguments(mlflow, "--header", f"X-Api-Key={KEY}"), cwd=tmp_path)
    assert (done.returncode, done.stderr) == (3, "")
    assert done.stdout.splitlines() == [
        "Pulled 1 new trace of MLflow experiment 'shop' into store.",
        "Still in progress, and left for the next pull: 1 trace.",
        f"LOSS MLflow experiment shop, trace {refused}: not fetched whole: "
        "/api/3.0/mlflow/traces/batchGet gave HTTP 400: *** may not read it",
        "No check of store can pass until a later pull makes good 1 loss.",
    ]
    assert {headers["X-Api-Key"] for _, headers in mlflow.asked} == {KEY}
    assert not any(KEY in path.read_text() for path in tmp_path.glob("store/*"))


@pytest.mark.parametrize(
    ("reply", "more", "said"),
    [
        (None, ["--project", "shoop"], "it has no experiment 'shoop'. Did you mean 'shop'?"),
        ((401, ""), [], "HTTP 401. No credentials were sent: set MLFLOW_TRACKING_TOKEN"),
        (WEB_PAGE, [], "gave a web page, not JSON"),
        (None, ["--header", "Authorization:Bearer", KEY], "Write a header as one quoted argument"),
        (None, ["--until", "2d"], "must be earlier than --until"),
    ],
)
def test_a_mistake_exits_2_and_is_explained(mlflow, tmp_path, reply, more, said):
    mlflow.interfere = lambda path: reply
    done = otel_evals(*arguments(mlflow, *more), cwd=tmp_path)
    assert (done.returncode, done.stdout) == (2, "")
    assert said in done.stderr
    assert KEY not in done.stderr
    assert not list(tmp_path.glob("store/*"))
