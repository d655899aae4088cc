"""What a pull leaves in its folder, from every backend and after every kind of trouble."""

import itertools
import time
import warnings

import pytest

import otel_evals
from otel_evals.pull import transfer
from otel_evals.pull.backends import BACKENDS
from otel_evals.pull.backends.base import ListedTrace, Window, by_halving
from otel_evals.pull.client import BackendError
from otel_evals.telemetry.files.ledger import read_account

from support import backends, traces
from support.backends import FAKES, PROJECT, trace_at
from support.receiving import stored

NOW = int(time.time())
HOUR = 3600


@pytest.fixture(params=FAKES, ids=lambda kind: kind.__name__)
def server(request):
    with request.param() as fake:
        yield fake


@pytest.fixture
def phoenix():
    with backends.FakePhoenix() as fake:
        yield fake


def pull(server, folder, since=24 * HOUR, project=PROJECT):
    backend = BACKENDS[server.name](server.url, project, {})
    return transfer.pull(
        backend, Window(NOW - since, NOW + HOUR), folder, (NOW - HOUR) * 10**9, lambda *_: None
    )


def span_ids(folder):
    return sorted(span.span_id for span in stored(folder).spans)


def all_span_ids(server):
    return sorted(span["spanId"] for spans in server.traces.values() for span in spans)


def losses(folder):
    return list(read_account(folder).losses.values())


def steps_of(runs):
    return {
        run.id: (run.complete, run.output, [(one.tool, one.arguments, one.status) for one in run.steps])
        for run in runs
    }


def test_every_page_is_pulled_once_and_reads_as_it_was_sent(server, tmp_path):
    long = ["search_file"] * 6 + [{"tool": "edit_file", "args": {"content": "x" * 300}, "error": True}]
    server.add(trace_at(NOW - HOUR, long))
    for number in range(23):
        server.add(trace_at(NOW - 100 - 600 * number, ["search_file"]))
    assert pull(server, tmp_path) == transfer.PullSummary(new=24)
    sent = traces.runs_of(*map(traces.request, server.traces.values()))
    assert steps_of(otel_evals.read_runs(tmp_path)) == steps_of(sent)

    files = sorted(tmp_path.iterdir())
    server.asked.clear()
    assert pull(server, tmp_path) == transfer.PullSummary(held=24)
    assert sorted(tmp_path.iterdir()) == files
    assert not any(one in path for one in server.traces for path, _ in server.asked)

    server.add(trace_at(NOW - 50))
    assert pull(server, tmp_path) == transfer.PullSummary(new=1, held=24)
    assert span_ids(tmp_path) == all_span_ids(server)


def test_a_trace_in_progress_is_picked_up_when_the_window_has_passed_it(server, tmp_path):
    *steps, root = trace_at(NOW - 600)
    server.add(steps)
    for _ in range(2):
        assert pull(server, tmp_path) == transfer.PullSummary(in_progress=1)
        assert (span_ids(tmp_path), losses(tmp_path)) == ([], [])
    server.add([root])
    assert pull(server, tmp_path, since=60) == transfer.PullSummary(new=1)
    assert span_ids(tmp_path) == all_span_ids(server)
    assert read_account(tmp_path).expected == []


def test_a_run_that_crashed_long_ago_is_pulled_with_its_gap_and_completed_if_it_does_end(server, tmp_path):
    spans = trace_at(NOW - 2 * HOUR)
    server.add(spans[:-2])
    assert pull(server, tmp_path) == transfer.PullSummary(new=1)
    assert [run.complete for run in otel_evals.read_runs(tmp_path)] == [False]
    server.add([spans[-2], spans[-1] | {"endTimeUnixNano": str((NOW - 60) * 10**9)}])
    assert pull(server, tmp_path) == transfer.PullSummary(grown=1)
    assert span_ids(tmp_path) == all_span_ids(server)


def test_a_trace_that_was_not_fetched_is_a_loss_until_a_later_pull_gets_it(server, tmp_path):
    server.add(trace_at(NOW - 700))
    broken = server.add(trace_at(NOW - 600))
    server.interfere = lambda path: broken in path and (500, "out of memory")
    for _ in range(2):
        (loss,) = pull(server, tmp_path).losses
        assert (loss.kind, broken in loss.where) == ("unfetched_trace", True)
        assert losses(tmp_path) == [loss]
    with warnings.catch_warnings(action="ignore"):
        report = otel_evals.check(
            otel_evals.cases.parse_cases("{case: a, trajectory: [max_steps: 9]}"), tmp_path
        )
    assert (report.verdict, list(report.losses)) == ("inconclusive", [loss])
    server.interfere = lambda path: None
    assert pull(server, tmp_path, since=60) == transfer.PullSummary(new=1)
    assert (span_ids(tmp_path), losses(tmp_path)) == (all_span_ids(server), [])


def test_a_trace_that_is_gone_when_it_is_fetched_is_a_loss(server, tmp_path):
    gone = server.add(trace_at(NOW - 600))
    server.interfere = lambda path: gone in path and server.traces.clear()
    assert [loss.kind for loss in pull(server, tmp_path).losses] == ["unfetched_trace"]


def test_a_trace_whose_last_page_fails_is_not_written_in_part(phoenix, tmp_path):
    phoenix.add(trace_at(NOW - 600, ["search_file"] * 8))
    phoenix.interfere = lambda path: "cursor" in path and (200, '{"data": [', {"Content-Length": "99"})
    (loss,) = pull(phoenix, tmp_path).losses
    assert (loss.message, span_ids(tmp_path)) == ("not fetched whole: the reply was cut off", [])


def test_fewer_spans_than_were_listed_are_a_loss(phoenix, tmp_path):
    trace_id = phoenix.add(trace_at(NOW - 600))
    phoenix.interfere = lambda path: trace_id in path and phoenix.traces[trace_id].pop(0) and None
    (loss,) = pull(phoenix, tmp_path).losses
    assert loss.message == "not fetched whole: Phoenix listed 8 spans, and gave 7"


def test_a_trace_that_tempo_calls_partial_is_a_loss(tmp_path):
    with backends.FakeTempo() as tempo:
        trace_id = tempo.add(spans := trace_at(NOW - 600))
        tempo.interfere = lambda path: (
            trace_id in path and {"trace": traces.request(spans), "status": "PARTIAL"}
        )
        (loss,) = pull(tempo, tmp_path, since=30 * 24 * HOUR).losses
    assert "partial" in loss.message
    assert span_ids(tmp_path) == []


def test_mlflow_traces_that_are_kept_as_files_are_pulled(tmp_path):
    with backends.FakeMlflow() as mlflow:
        mlflow.artifacts = [mlflow.add(trace_at(NOW - 600))]
        assert pull(mlflow, tmp_path) == transfer.PullSummary(new=1)
    assert span_ids(tmp_path) == all_span_ids(mlflow)


def test_a_search_that_broke_off_is_a_loss_until_its_window_has_been_searched(phoenix, tmp_path):
    for number in range(15):
        phoenix.add(trace_at(NOW - 600 - number, []))
    phoenix.interfere = lambda path: "cursor" in path and (503, "")
    summary = pull(phoenix, tmp_path)
    assert (summary.new, [loss.kind for loss in summary.losses]) == (10, ["unfinished_search"])
    phoenix.interfere = lambda path: None
    assert pull(phoenix, tmp_path, since=60) == transfer.PullSummary(new=5, held=10)
    assert losses(tmp_path) == []


def test_a_server_that_goes_away_is_not_asked_for_every_trace(phoenix, tmp_path):
    for number in range(60):
        phoenix.add(trace_at(NOW - 600 - number, []))
    fetches = itertools.count()
    phoenix.interfere = lambda path: "otlpv1" in path and next(fetches) >= 5 and (401, "expired")
    summary = pull(phoenix, tmp_path)
    assert (summary.new, len(losses(tmp_path))) == (5, 55)
    assert "expired" in summary.stopped
    assert next(fetches) < 30


def test_traces_that_always_fail_do_not_block_the_rest_for_ever(phoenix, tmp_path):
    bad = [phoenix.add(trace_at(NOW - 600 - number, [])) for number in range(30)][:8]
    phoenix.interfere = lambda path: any(one in path for one in bad) and (502, "")
    assert [pull(phoenix, tmp_path).new for _ in range(2)] == [0, 22]


def test_a_trace_that_has_just_ended_is_written_only_if_it_stays_the_same(phoenix, tmp_path, monkeypatch):
    quiet, (late, *busy) = trace_at(time.time()), trace_at(time.time())
    phoenix.add(quiet)
    phoenix.add(busy)
    monkeypatch.setattr(transfer, "sleep", lambda _: phoenix.add([late]))
    assert pull(phoenix, tmp_path) == transfer.PullSummary(new=1, in_progress=1)
    assert span_ids(tmp_path) == sorted(span["spanId"] for span in quiet)


def test_a_record_that_a_kill_tore_is_pulled_again(phoenix, tmp_path):
    phoenix.add(trace_at(NOW - 600))
    pull(phoenix, tmp_path)
    (file,), (ledger,) = tmp_path.glob("*.jsonl"), tmp_path.glob("*.ledger")
    file.write_bytes(file.read_bytes()[:500])
    ledger.write_text("".join(ledger.read_text().splitlines(keepends=True)[:-2]))
    assert len(losses(tmp_path)) == 1
    assert pull(phoenix, tmp_path) == transfer.PullSummary(new=1)
    assert losses(tmp_path) == []


def test_another_project_leaves_this_ones_losses_alone(tmp_path):
    with backends.FakeTempo() as tempo:
        trace_id = tempo.add(trace_at(NOW - 600))
        tempo.interfere = lambda path: "/traces/" in path and trace_id in path and (400, "")
        pull(tempo, tmp_path)
        assert pull(tempo, tmp_path, project="other") == transfer.PullSummary()
    assert len(losses(tmp_path)) == 1


def test_pages_that_never_end_are_an_error(phoenix, tmp_path):
    phoenix.interfere = lambda path: "/traces" in path and {"data": [], "next_cursor": "again"}
    with pytest.raises(BackendError, match="circle"):
        pull(phoenix, tmp_path)


@pytest.mark.parametrize(
    "reply", ["null", "[]", "7", '{"data": 7, "traces": 7}', '{"data": [7], "traces": [7]}']
)
def test_a_reply_of_another_shape_is_an_error_or_a_loss(server, tmp_path, reply):
    trace_id = server.add(trace_at(NOW - 600))
    server.interfere = lambda path: trace_id in path and reply
    assert len(pull(server, tmp_path).losses) == 1
    server.interfere = lambda path: reply
    with pytest.raises(BackendError):
        pull(server, tmp_path)


@pytest.mark.parametrize(("limit", "cap", "seconds"), [(20, 999, 1), (20, 999, 5000), (1000, 20, 5000)])
def test_halving_finds_every_trace(limit, cap, seconds):
    starts = {str(number): number * 7919 % seconds for number in range(500)}

    def ask(window, most):
        found = [ListedTrace(one) for one, start in starts.items() if window.start <= start <= window.end]
        return found[: min(most, cap)]

    assert {listed.id for listed in by_halving(ask, Window(0, 86400), limit)} == set(starts)


def test_a_quiet_cap_that_may_hide_traces_is_a_loss(tmp_path):
    with backends.FakeTempo() as tempo:
        for start in [NOW - 500] * 30 + [NOW - 5000]:
            tempo.add(trace_at(start, ["search_file"]))
        summary = pull(tempo, tmp_path)
    assert (summary.new, [loss.kind for loss in losses(tmp_path)]) == (21, ["unfinished_search"])
    assert "at most 20 traces a search" in summary.stopped


def test_long_runs_at_once_are_not_searched_second_by_second(tmp_path):
    with backends.FakeTempo() as tempo:
        for number in range(12):
            *steps, root = trace_at(NOW - 3000 + number, ["search_file"])
            tempo.add([*steps, root | {"endTimeUnixNano": str((NOW - 1000) * 10**9)}])
        assert pull(tempo, tmp_path) == transfer.PullSummary(new=12)
    assert len(tempo.asked) < 100


def test_a_tempo_with_low_limits_is_searched_within_them(tmp_path):
    with backends.FakeTempo() as tempo:
        tempo.max_duration, tempo.max_result_limit = HOUR, 5
        for number in range(24):
            tempo.add(trace_at(NOW - 100 - 20 * number**2, ["search_file"]))
        assert pull(tempo, tmp_path) == transfer.PullSummary(new=24)
        for _ in range(6):
            tempo.add(trace_at(NOW - 20 * HOUR, ["search_file"]))
        assert [loss.kind for loss in pull(tempo, tmp_path).losses] == ["unfinished_search"]


def test_a_jaeger_that_lists_no_services_may_have_no_traces(tmp_path):
    with backends.FakeJaeger() as jaeger:
        jaeger.interfere = lambda path: "services" in path and backends.WEB_PAGE
        assert pull(jaeger, tmp_path) == transfer.PullSummary()


def test_a_reply_with_status_206_is_a_loss(phoenix, tmp_path):
    trace_id = phoenix.add(trace_at(NOW - 600))
    phoenix.interfere = lambda path: trace_id in path and (206, {"data": []})
    (loss,) = pull(phoenix, tmp_path).losses
    assert loss.message.endswith("the reply is partial")


def test_a_late_observation_is_found_by_a_window_that_holds_no_other(tmp_path):
    with backends.FakeLangfuse() as langfuse:
        spans = trace_at(NOW - 2 * HOUR)
        langfuse.add(spans)
        pull(langfuse, tmp_path)
        times = dict.fromkeys(("startTimeUnixNano", "endTimeUnixNano"), str((NOW - 100) * 10**9))
        langfuse.add([spans[0] | times | {"spanId": "ab" * 8}])
        assert pull(langfuse, tmp_path, since=600) == transfer.PullSummary(grown=1)


def test_tempo_lists_an_id_without_its_leading_zeros(tmp_path):
    with backends.FakeTempo() as tempo:
        tempo.add([span | {"traceId": "00" + "ab" * 15} for span in trace_at(NOW - 600)])
        summaries = [pull(tempo, tmp_path) for _ in range(2)]
    assert summaries == [transfer.PullSummary(new=1), transfer.PullSummary(held=1)]


def test_what_phoenix_renumbers_or_adds_is_not_taken_at_its_word(phoenix, tmp_path):
    reply, root = trace_at(NOW - 600, [])
    added = {"gen_ai.operation.name": "chat", "output.value": '{"model": "gpt-4o"}'}
    renumbered = {"monocle_apptrace.version": "1", "entity.0.type": "workflow", "entity.1.type": "host"}
    root["attributes"] += traces.wire_attributes(renumbered)
    phoenix.add([reply | {"attributes": traces.wire_attributes(added)}, root])
    pull(phoenix, tmp_path)
    assert [run.output for run in otel_evals.read_runs(tmp_path)] == [None]
    (values,) = (span.attributes for span in stored(tmp_path).spans if not span.parent_id)
    assert (values["entity.1.type"], values["entity.2.type"]) == ("workflow", "host")
