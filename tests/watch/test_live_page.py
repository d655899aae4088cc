"""The page of a real `serve`, in a real Chromium. Every test also fails on a script error or a dialog."""

import os
import re

import psutil
import pytest
from playwright.sync_api import expect

from support.browser import chromium, needs_chromium
from support.judge import judge_server, scored
from support.process import otel_evals
from support.receiving import Serve, call, free_port, post
from support.traces import request, spans, wire_attributes, write_traces

pytestmark = [needs_chromium, pytest.mark.skipif(os.name != "posix", reason="uses POSIX signals")]
expect.set_options(timeout=30_000)

CASE = "case: safe\nmatch: all\ntrajectory: [{never_calls: [delete]}]\n"
QUICK = "cases.yaml", "--store", "store", "--settle", "0.1"
MARKUP = "</script><img src=x onerror=alert(1)>{{7*7}}"


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def visit(browser, tmp_path):
    (tmp_path / "cases.yaml").write_text(CASE)
    contexts, complaints = [], []

    def visit(server, fragment="", **options):
        contexts.append(browser.new_context(**options))
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: complaints.append(error.stack))
        page.on("dialog", lambda dialog: complaints.append(dialog.message))
        page.goto(f"http://127.0.0.1:{server.http}/{fragment}")
        return page

    yield visit
    for context in contexts:
        context.close()
    assert not complaints


def send(server, *runs, **options):
    assert post(server.http, request([span for run in runs for span in run]), **options).status == 200


def id_of(run):
    return run[0]["traceId"]


def verdict(page):
    return page.get_by_role("heading", level=1)


def rows(page):
    return page.locator(".feed tbody tr")


def test_the_page_follows_the_store_from_nothing_to_a_failure(visit, tmp_path):
    bad = spans([{"tool": "delete", "args": {"path": MARKUP}}], asked=MARKUP)
    with Serve(*QUICK, cwd=tmp_path) as server:
        page = visit(server)
        expect(verdict(page)).to_have_text("Waiting")
        expect(page.locator(".command")).to_contain_text(f"ENDPOINT=http://127.0.0.1:{server.http}")
        expect(page.locator(".endpoints")).to_contain_text(f"127.0.0.1:{server.grpc}")
        send(server, spans(["search"]), spans(["search"]))
        expect(verdict(page)).to_have_text("Passed")
        send(server, bad)
        expect(verdict(page)).to_have_text("Failed")
        expect(page.locator(".standing")).to_contain_text("3 runs (1 failed, 2 passed)")
        expect(rows(page).first).to_contain_text(MARKUP)
        rows(page).first.get_by_role("link").first.click()
        expect(page.locator(".chip.pointed .label")).to_have_text(["delete"])
        page.get_by_role("link", name="Against a passing run").click()
        expect(page.locator(".aligned")).to_contain_text("search")
        page.get_by_role("link", name="Paths").click()
        expect(page.locator(".routes li")).to_have_count(2)
        page.get_by_role("link", name="All 3 runs").click()
        expect(rows(page)).to_have_count(3)


def test_a_run_is_pending_until_it_settles_and_then_opens_with_its_verdict(visit, tmp_path):
    *children, root = run = spans(["search"])
    with Serve(*QUICK, cwd=tmp_path) as server:
        send(server, spans(["search"]))
        send(server, children)
        page = visit(server, f"#run={id_of(run)}")
        expect(page.locator(".standing")).to_contain_text("1 run (1 passed); 1 run pending")
        expect(verdict(page)).to_have_text("Pending")
        expect(page.locator(".chip .label")).to_have_text(["search"])
        expect(page.locator(".sign.pass")).to_have_count(0)
        expect(page.get_by_role("main")).not_to_contain_text("incomplete")
        expect(page.locator(".said.reply", has_text="not recorded")).to_have_count(0)
        page.locator("#step-1 summary").click()
        send(server, [root])
        expect(verdict(page)).to_have_text("Passed")
        expect(page.locator(".run-heading .sign.pass")).to_be_visible()
        expect(page.locator("#step-1 .body")).to_be_visible()


def test_the_reader_stays_with_a_conversation_that_gains_a_turn(visit, tmp_path):
    chat = {"gen_ai.conversation.id": "chat-1"}
    first, second = (
        spans(["search"], asked="a", attributes=chat),
        spans(["delete"], asked="b", attributes=chat),
    )
    with Serve(*QUICK, cwd=tmp_path) as server:
        send(server, first)
        page = visit(server, f"#case=safe&run={id_of(first)}")
        expect(verdict(page)).to_have_text("Passed")
        send(server, later(second))
        expect(page.locator(".chip .label")).to_have_text(["search", "delete"])
        expect(page.locator(".standing")).to_contain_text("1 run (1 failed)")
        assert page.url.endswith("run=chat-1")


def later(run):
    times = "startTimeUnixNano", "endTimeUnixNano"
    return [span | {key: str(int(span[key]) + 10**10) for key in times} for span in run]


def test_among_many_runs_the_newest_is_first_and_any_is_found_and_drawn(visit, tmp_path):
    oldest, newest = spans(["rare_tool"]), spans(["delete"])
    with Serve(*QUICK, cwd=tmp_path) as server:
        send(server, oldest)
        send(server, *(later(spans([])) for _ in range(400)))
        page = visit(server)
        expect(page.get_by_role("status")).to_have_text("Latest 200 of 401 runs, newest first.")
        page.get_by_role("button", name="Show more").click()
        expect(rows(page)).to_have_count(400)
        send(server, newest)
        expect(rows(page).first).to_contain_text("never_calls")
        page.get_by_text("Failed (1)").click(force=True)
        expect(rows(page)).to_have_count(1)
        page.get_by_text("All (402)").click(force=True)
        for typed in ("RARE_TOOL", f"{id_of(oldest)[:8]}…{id_of(oldest)[-4:]}"):
            page.get_by_role("searchbox").fill(typed)
            expect(rows(page).last).to_contain_text(id_of(oldest)[-4:])
        page.get_by_role("searchbox").fill("rare")
        expect(rows(page)).to_have_count(1)
        rows(page).get_by_role("link").first.click()
        expect(page.locator(".chip .label")).to_have_text(["rare_tool"])
        page.go_back()
        expect(page.get_by_role("searchbox")).to_have_value("rare")


def test_an_update_and_a_reload_keep_the_readers_place(visit, tmp_path):
    run = spans([f"tool_{number}" for number in range(40)])
    with Serve(*QUICK, cwd=tmp_path) as server:
        send(server, run, spans([]))
        page = visit(server, f"#case=safe&run={id_of(run)}", color_scheme="light")
        expect(verdict(page)).to_have_text("Passed")
        page.get_by_role("button", name="Dark").click()
        page.locator("#step-35 summary").click()
        send(server, spans(["delete"]))
        expect(verdict(page)).to_have_text("Failed")
        expect(page.locator("#step-35 summary")).to_be_focused()
        for _ in ("updated", "reloaded"):
            expect(page.locator("#step-35 summary")).to_be_in_viewport()
            expect(page.locator("#step-35 .body")).to_be_visible()
            expect(page.locator("html")).to_have_attribute("data-theme", "dark")
            page.reload()


def test_the_page_says_when_the_server_is_gone_and_follows_it_after_a_restart(visit, tmp_path):
    arguments = *QUICK, "--http-port", free_port()
    with Serve(*arguments, cwd=tmp_path) as first:
        send(first, spans(["search"]))
        page = visit(first)
        expect(verdict(page)).to_have_text("Passed")
        assert first.stop() == 0
    expect(verdict(page)).to_have_text("Disconnected")
    expect(page.get_by_role("alert")).to_contain_text("does not answer")
    with Serve(*arguments, cwd=tmp_path) as second:
        expect(verdict(page)).to_have_text("Inconclusive")
        expect(page.locator("#losses")).to_contain_text("nothing has arrived since it started")
        expect(page.get_by_role("alert")).to_be_hidden()
        send(second, spans(["delete"]))
        expect(page.locator(".standing")).to_contain_text("2 runs (1 failed, 1 passed)")
        children = psutil.Process(second.process.pid).children()
        next(child for child in children if "spawn_main" in " ".join(child.cmdline())).kill()
        expect(page.get_by_role("alert")).to_contain_text("the live check has ended")


def test_a_saved_case_applies_to_stored_runs_and_a_broken_one_is_named(visit, tmp_path):
    with Serve(*QUICK, cwd=tmp_path) as server:
        send(server, spans(["search"]))
        page = visit(server)
        expect(verdict(page)).to_have_text("Passed")
        (tmp_path / "cases.yaml").write_text(CASE.replace("delete", "search"))
        expect(verdict(page)).to_have_text("Failed")
        (tmp_path / "cases.yaml").write_text("case: [")
        expect(page.locator(".notices")).to_contain_text(
            re.compile("last good ones still apply: cases.yaml:")
        )
        expect(verdict(page)).to_have_text("Failed")
        assert server.stop() == 1
    assert "✗ fail  safe" in server.stdout


def test_refused_data_is_announced_and_is_no_green(visit, tmp_path):
    with Serve(*QUICK, "--max-store", "10KB", cwd=tmp_path) as server:
        send(server, spans(["search"]))
        page = visit(server)
        expect(verdict(page)).to_have_text("Passed")
        assert post(server.http, request(spans(["delete"], output="x" * 10_000))).status == 503
        expect(page.get_by_role("alert")).to_contain_text("Data is being refused: the store has reached")
        expect(verdict(page)).to_have_text("Inconclusive")
        expect(page.locator("#losses")).to_contain_text("size cap")
        assert server.stop() == 3


def test_the_verdict_under_a_baseline_is_the_one_that_serve_exits_with(visit, tmp_path):
    write_traces(tmp_path / "old.jsonl", request(spans(["delete"])))
    old = otel_evals("check", "cases.yaml", "old.jsonl", "--format", "json", cwd=tmp_path)
    (tmp_path / "old.json").write_text(old.stdout, encoding="utf-8")
    with Serve(*QUICK, "--baseline", "old.json", "--only-regressions", cwd=tmp_path) as server:
        send(server, spans(["delete"]))
        page = visit(server)
        expect(verdict(page)).to_have_text("Passed")
        expect(page.locator("#sidebar")).to_contain_text("known failure")
        assert server.stop() == 0


def test_a_run_with_no_case_gets_advice_that_works_here(visit, tmp_path):
    (tmp_path / "cases.yaml").write_text(CASE.replace("match: all", "input: refund"))
    run = spans(["search"], asked="hello")
    with Serve(*QUICK, cwd=tmp_path) as server:
        send(server, run)
        page = visit(server, f"#run={id_of(run)}")
        expect(page.get_by_role("main")).to_contain_text("No case takes this run")
        expect(page.locator("body")).not_to_contain_text("--case", use_inner_text=True)
        (tmp_path / "cases.yaml").write_text(CASE)
        expect(page.locator(".run-heading .sign.pass")).to_be_visible()


def test_a_saved_dataset_applies_and_a_row_with_no_run_can_be_opened(visit, tmp_path):
    (tmp_path / "cases.yaml").write_text(CASE.replace("match: all", "dataset: rows.csv\ninput: '{{ask}}'"))
    (tmp_path / "rows.csv").write_text("ask\nhello\n")
    with Serve(*QUICK, cwd=tmp_path) as server:
        send(server, spans(["search"], asked="hello"))
        page = visit(server, "#case=safe")
        expect(verdict(page)).to_have_text("Passed")
        (tmp_path / "rows.csv").write_text("ask\nhello\ngoodbye\n")
        expect(verdict(page)).to_have_text("Inconclusive")
        page.get_by_role("link", name="Example").click()
        expect(page.locator(".run-heading")).to_contain_text("row rows.csv:3 (goodbye)")
        page.get_by_role("link", name="Paths").click()
        expect(page.locator(".routes li")).to_have_count(1)
        assert server.stop() == 3


def test_a_trace_that_shows_an_agent_but_gives_no_run_is_a_loss_here_as_at_the_end(visit, tmp_path):
    attributes = wire_attributes({"acme.tool_call.name": "delete"})
    unknown = {"traceId": "c" * 32, "spanId": "d" * 16, "name": "call tool", "attributes": attributes}
    with Serve(*QUICK, cwd=tmp_path) as server:
        send(server, spans(["search"]))
        page = visit(server)
        expect(verdict(page)).to_have_text("Passed")
        send(server, [unknown])
        expect(verdict(page)).to_have_text("Inconclusive")
        expect(page.locator("#losses")).to_contain_text("no known convention")
        assert b"otel_evals_losses 1.0" in call(server.http, "GET", "/metrics").body
        assert server.stop() == 3


def test_a_group_by_that_no_run_has_is_no_green(visit, tmp_path):
    with Serve(*QUICK, "--group-by", "job", cwd=tmp_path) as server:
        send(server, spans(["search"]))
        page = visit(server)
        expect(page.locator(".feed .sign.pass")).to_be_visible()
        expect(page.locator("#notices")).to_contain_text("Cannot group by job")
        expect(verdict(page)).to_have_text("Pending")
        send(server, spans(["search"], attributes={"job": "7"}))
        expect(verdict(page)).to_have_text("Passed")
        assert server.stop() == 0


def test_a_rubric_is_said_to_wait_for_the_end(visit, tmp_path):
    with judge_server(scored(1)) as judge:
        rubric = f"judge_model: {{model: m, base_url: '{judge.url}'}}\nassertions: [{{rubric: Polite.}}]\n"
        (tmp_path / "cases.yaml").write_text(CASE + rubric)
        with Serve(*QUICK, cwd=tmp_path) as server:
            send(server, spans(["search"], asked="hello"))
            expect(visit(server).locator(".notices")).to_contain_text("asked only when serve stops")
            assert not judge.requests
            assert server.stop() == 0


def test_without_cases_behind_a_token_and_with_no_content(browser, visit, tmp_path):
    token, run = {"Authorization": "Bearer sesame"}, spans(["search"], asked="private words")
    plain = {"traceId": "c" * 32, "spanId": "d" * 16, "attributes": wire_attributes({"http.route": "/"})}
    with Serve("--no-content", "--settle", "0.1", cwd=tmp_path, env={"OTEL_EVALS_TOKEN": "sesame"}) as server:
        with browser.new_page(http_credentials={"username": "me", "password": "wrong"}) as stranger:
            for path in ("", "events", "metrics"):
                assert stranger.goto(f"http://127.0.0.1:{server.http}/{path}").status == 401
        page = visit(server, http_credentials={"username": "me", "password": "sesame"})
        expect(page.get_by_role("main")).to_contain_text("otel-evals serve cases/")
        send(server, [plain], headers=token)
        expect(page.get_by_role("main")).to_contain_text("Attribute keys: http.route")
        send(server, run, headers=token)
        page.locator(".feed .sign.unchecked + a").click()
        expect(page.locator(".chip .label")).to_have_text(["search"])
        assert "private words" not in page.content() + page.request.get(page.url).text()
