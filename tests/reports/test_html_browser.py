"""The page in a real Chromium. Every test also fails on a console message, a script error or a request."""

import json
import re
import sys

import pytest
from playwright.sync_api import expect

from otel_evals.model.attempt import AttemptRecord, ChangedFile, Verification, WorkspaceChanges
from otel_evals.model.redaction import MASK_SECRETS, NO_CONTENT
from otel_evals.reports.html import render_report

from support import reports
from support.browser import chromium, needs_chromium
from support.judge import judge_server, scored
from support.pages import data_of, page_for
from support.process import FIXTURES, otel_evals
from support.recordings import recording
from support.steps import run_with, step
from support.traces import request, spans, write_traces

CASES = """
cases:
  - {case: delegates, trajectory: [{calls: [ask]}]}
  - {case: unseen, holdout: true, trajectory: [{calls: [search]}]}
  - {case: cut off, trajectory: [{never_calls: [delete]}]}
  - {case: "fixes & tests", trajectory: [{never_calls: [delete]}, {no_loops: true}]}
"""
SEARCH = {"tool": "search", "args": {"query": "covers"}, "result": "two matches"}
GOOD, DELETES = spans([SEARCH, "edit", "test"]), spans([SEARCH, "delete", "edit"])
LOOPS = spans([SEARCH, SEARCH, SEARCH, "edit", "test"])
MARKUP = "</script><!--<script><img src=x onerror=alert(1)><style>*{display:none}</style>{{7*7}}\u202e"
PHONE = {"width": 360, "height": 700}
EXAMPLES = FIXTURES.parent / "examples"

pytestmark = needs_chromium


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def visit(browser):
    contexts, complaints = [], []

    def visit(url, **options):
        contexts.append(browser.new_context(**options))
        page = contexts[-1].new_page()
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", lambda error: complaints.append(error.stack))
        page.on("dialog", lambda dialog: complaints.append(dialog.message))
        page.on("request", lambda sent: sent.is_navigation_request() or complaints.append(sent.url))
        page.goto(url)
        return page

    yield visit
    for context in contexts:
        context.close()
    assert not complaints


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """The second of two rounds, in which one case broke."""
    folder = tmp_path_factory.mktemp("report")
    (folder / "cases.yaml").write_text(CASES)
    steady = [
        request(
            spans([["left", "right"], {"tool": "ask", "agent": "tester", "inner": ["test"]}]), "delegates"
        ),
        request(spans(["search"]), "unseen"),
        request(spans(["search", "edit"], root=False, content=False), "cut off"),
        request(GOOD, "fixes & tests"),
        request(spans(["stray"]), "no such case"),
    ]
    write_traces(folder / "old.jsonl", *steady)
    write_traces(folder / "new.jsonl", *steady, *(request(run, "fixes & tests") for run in (DELETES, LOOPS)))
    check = "check", "cases.yaml", "--holdout"
    old = otel_evals(*check, "old.jsonl", "--format", "json", "--label", "first", cwd=folder)
    (folder / "old.json").write_text(old.stdout, encoding="utf-8")
    new = otel_evals(*check, "new.jsonl", "--baseline", "old.json", "--html", "report.html", cwd=folder)
    assert new.returncode == 1, new.stderr
    return (folder / "report.html").as_uri()


def id_of(run):
    return run[0]["traceId"]


def saved(folder, page):
    (folder / "page.html").write_text(page, encoding="utf-8")
    return (folder / "page.html").as_uri()


def tab_to(page, selector):
    for _ in range(60):
        page.keyboard.press("Tab")
        if page.evaluate("selector => document.activeElement.matches(selector)", selector):
            return
    pytest.fail(f"the keyboard does not reach {selector}")


def each_view(page):
    for tab in page.locator(".tabs a").all():
        tab.click()
        expect(tab).to_have_attribute("aria-current", "page")
        yield tab.inner_text()


def test_it_opens_on_the_worst_run_of_the_worst_case(visit, report):
    page = visit(report)
    cases = page.get_by_role("list", name="Cases", exact=True).locator(".name")
    expect(cases).to_contain_text(["fixes & tests broke", "cut off", "delegates"])
    expect(page.get_by_role("list", name="Held-out cases")).to_contain_text("unseen")
    expect(page.locator(".case-heading")).to_contain_text("33% passed, 95% interval 6–79%")
    expect(page.locator(".baseline")).to_contain_text("Broke · was 1/1")
    expect(page.locator(".check.fail")).to_contain_text("never_calls")
    expect(page.locator(".chip.pointed .label")).to_have_text(["delete"])


def test_search_and_filters(visit, report):
    page = visit(report)
    names, search = page.locator(".entry .name"), page.get_by_role("searchbox")
    page.get_by_role("radio", name="Passed").check()
    expect(names).to_have_text(["delegates", "unseen"])
    search.fill("ASK")
    expect(names).to_have_text(["delegates"])
    search.fill("nothing like it")
    expect(page.locator("#sidebar").get_by_role("status")).to_have_text("Nothing matches.")
    page.get_by_role("radio", name="All").check()
    search.fill(id_of(LOOPS))
    names.click()
    expect(page.locator(".run-heading")).to_contain_text(id_of(LOOPS))
    page.get_by_role("link", name="All 3 runs").click()
    page.get_by_role("radio", name="no_loops").check()
    expect(page.locator(".runs tbody tr")).to_contain_text(["search was called 3 times"])
    expect(page.locator(".runs tbody tr")).to_have_count(1)


def test_each_run_has_a_link(visit, report):
    page = visit(f"{report}#run={id_of(LOOPS)}")
    expect(page.locator(".loop-label")).to_have_text("↻ loop, 3 times")
    page.get_by_role("link", name="Next").click()
    page.reload()
    expect(page.locator(".run-heading")).to_contain_text(id_of(GOOD))
    page.go_back()
    expect(page.locator(".run-heading")).to_contain_text(id_of(LOOPS))
    page.get_by_role("list", name="Runs with no case").get_by_role("link").click()
    expect(page.locator(".chip .label")).to_have_text(["stray"])
    page.goto(f"{report}#run=%zz&view=constructor")
    expect(page.get_by_role("main")).to_contain_text("does not list")


@pytest.mark.parametrize(
    ("rule", "labels"),
    [
        ("no_loops: true", ["loop, 3 times", "repeated 3 times"]),
        ("no_loops: {ignore: search}", ["repeated 3 times", "loop, 3 times"]),
        ("no_loops: {max_repeats: 3}", ["repeated 3 times (allowed)"] * 2),
        ("max_steps: 9", ["loop, 3 times (not checked)"] * 2),
    ],
)
def test_loop_marks_follow_the_verdict_of_the_case(visit, tmp_path, rule, labels):
    (tmp_path / "case.yaml").write_text(f"{{case: twice, trajectory: [{{{rule}}}]}}")
    write_traces(tmp_path / "run.jsonl", request(spans([SEARCH] * 3 + [SEARCH | {"tool": "read"}] * 3)))
    otel_evals("check", "case.yaml", "run.jsonl", "--html", "page.html", cwd=tmp_path)
    page = visit((tmp_path / "page.html").as_uri())
    expect(page.locator(".loop-label")).to_have_text([f"↻ {label}" for label in labels])


def test_show_names_what_it_could_not_read(tmp_path):
    traces = write_traces(tmp_path / "run.jsonl", request(GOOD), request(DELETES))
    traces.write_text(traces.read_text()[:-50])
    otel_evals("show", "run.jsonl", "--html", "page.html", cwd=tmp_path)
    assert re.search(
        r"Lost evidence</summary>\s*<ul><li>run.jsonl", (tmp_path / "page.html").read_text("utf-8")
    )


def test_long_arguments_leave_room_for_the_result(visit, tmp_path):
    write_traces(tmp_path / "run.jsonl", request(spans([SEARCH | {"args": {"query": "long " * 60}}])))
    otel_evals("show", "run.jsonl", "--html", "page.html", cwd=tmp_path)
    page = visit((tmp_path / "page.html").as_uri())
    expect(page.get_by_text("→ two matches")).to_be_in_viewport(ratio=0.99)


def test_the_keyboard_alone_reaches_a_result_and_another_case(visit, report):
    page = visit(report)
    tab_to(page, ".chip.pointed")
    page.keyboard.press("ArrowLeft")
    page.keyboard.press("Enter")
    expect(page.locator("#step-1 pre")).to_have_text(["covers", "two matches"])
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Space")
    expect(page.locator("#step-2 .body")).to_contain_text("never_calls")
    page.keyboard.press("/")
    tab_to(page, ".entry")
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(page.get_by_role("main")).to_be_focused()
    expect(page.locator(".callout")).to_contain_text(["The trace is incomplete", "tool arguments"])


def test_agents_have_lanes_and_parallel_calls_stand_together(visit, report):
    page = visit(f"{report}#case=delegates")
    expect(page.locator(".agent")).to_have_text(["main", "tester"])
    expect(page.locator(".grid .model")).to_have_count(5)
    left, right, ask, test = (chip.bounding_box() for chip in page.locator(".chip").all())
    assert left["x"] == right["x"] < ask["x"] < test["x"]
    assert test["x"] + test["width"] < ask["x"] + ask["width"]
    assert left["y"] == ask["y"] < right["y"] < test["y"]


def test_a_failing_run_is_aligned_with_a_passing_one(visit, report):
    page = visit(report)
    page.get_by_role("link", name="Against a passing run").click()
    expect(page.locator(".difference")).to_have_text(
        ["", "only in this run", "", "only in the passing run", ""]
    )
    expect(page.get_by_role("main")).to_contain_text("differ at step 2, where only this run called delete")


def test_paths_and_history(visit, report):
    page = visit(f"{report}#view=paths")
    expect(page.get_by_role("main")).to_contain_text("Drawn from all 3 runs")
    expect(page.locator(".node text")).to_have_text(["start", "search", "delete", "edit", "test", "end"])
    expect(page.locator(".link.fail")).to_have_count(4)
    page.get_by_role("link", name="History").click()
    expect(page.locator(".trend circle title")).to_have_text(["first: 1/1 passed", "#2: 1/3 passed"])


CONTRAST = """() => {
  const channels = (colour) => colour.match(/[\\d.]+/g).map(Number);
  const linear = (value) => (value <= 10 ? value / 3294 : ((value / 255 + 0.055) / 1.055) ** 2.4);
  const light = ([r, g, b]) => 0.2126 * linear(r) + 0.7152 * linear(g) + 0.0722 * linear(b) + 0.05;
  const behind = (element) => {
    const colour = channels(getComputedStyle(element).backgroundColor);
    return colour.length === 3 ? colour : behind(element.parentElement);
  };
  const ratios = [...document.body.querySelectorAll("*")]
    .filter((one) => one.checkVisibility() && [...one.childNodes].some((node) => node.data?.trim()))
    .map((one) => light(channels(getComputedStyle(one).color)) / light(behind(one)));
  return Math.min(...ratios.map((ratio) => Math.max(ratio, 1 / ratio)));
}"""


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_every_view_is_legible_on_a_phone(visit, report, scheme):
    page = visit(report, color_scheme=scheme, viewport=PHONE)
    for view in each_view(page):
        assert page.evaluate(CONTRAST) >= 4.5, view
        assert page.evaluate("() => document.documentElement.scrollWidth") <= 360, view
    for white in (scheme == "light", scheme == "dark"):
        colour = page.evaluate("() => getComputedStyle(document.body).backgroundColor")
        assert (colour == "rgb(255, 255, 255)") == white
        page.get_by_role("button", name="Dark").click()


def test_markup_stays_text_in_every_view(visit, tmp_path):
    said = step(MARKUP, arguments={MARKUP: MARKUP}, result=MARKUP, error=MARKUP, agent=MARKUP)
    runs = [run_with(said, id=MARKUP, input=MARKUP, output=MARKUP), run_with("plain", id="__proto__")]
    failed = reports.run(reports.check("fail", MARKUP, steps=(1,)), id=MARKUP, crash=reports.Crash(MARKUP))
    case = reports.case(MARKUP, failed, reports.run(reports.check(), id="__proto__"), file=MARKUP)
    report = reports.report(case, warnings=[MARKUP, reports.HOSTILE, MARKUP])
    page = visit(
        saved(tmp_path, render_report(report, lambda ids: iter(runs), trends={}, redaction=MASK_SECRETS))
    )
    page.locator(".chip").click()
    expect(page.locator("#step-1 pre")).to_have_text([MARKUP.replace("\u202e", "\\u202e")] * 3)
    for view in each_view(page):
        assert [page.locator(tag).count() for tag in ("img", "script", "style")] == [0, 2, 1], view
        assert "\u202e" not in page.locator("body").text_content()


def test_the_policy_stops_a_script_that_was_added_to_the_file(browser, tmp_path):
    html = render_report(
        reports.report(reports.case("c")), lambda ids: iter(()), trends={}, redaction=MASK_SECRETS
    )
    with browser.new_page() as page:
        page.goto(saved(tmp_path, html.replace("</body>", "<script>window.added = 1</script></body>")))
        expect(page.get_by_role("main")).to_contain_text("No run belongs to this case")
        assert page.evaluate("() => window.added") is None


def test_without_scripts_the_verdicts_remain(visit, report):
    page = visit(report, java_script_enabled=False)
    assert "fixes & tests (fail): never_calls" in page.locator("body").inner_text()


def test_a_long_list_comes_in_pages_and_a_run_that_is_not_drawn_says_so(visit, tmp_path):
    runs = [reports.run(reports.check("fail", "no call"), id=f"r{n}") for n in range(150)]
    html = render_report(
        reports.report(reports.case("c", *runs)),
        lambda ids: iter(()),
        trends={},
        redaction=MASK_SECRETS,
        traces="store",
    )
    page = visit(saved(tmp_path, html) + "#view=runs")
    page.get_by_role("button", name="Show more (50 left)").press("Enter")
    page.keyboard.press("Enter")
    expect(page.locator(".callout")).to_contain_text("otel-evals show store --run r100")


def test_show_draws_a_recording_without_content(visit, tmp_path):
    otel_evals("show", recording("claude-code/stale-tests"), "--html", "r.html", "--no-content", cwd=tmp_path)
    page = visit((tmp_path / "r.html").as_uri())
    expect(page.locator(".chip .label")).to_have_text(["Grep", "Read", "Bash", "Edit"])
    page.locator(".chip").first.click()
    expect(page.locator("#step-1 .value")).to_contain_text(["[withheld]", "not recorded"])


def test_a_case_that_only_the_baseline_has_is_named_once_and_after_the_losses(visit, tmp_path):
    (tmp_path / "cases.yaml").write_text(CASES)
    traces = write_traces(tmp_path / "run.jsonl", request(GOOD, "fixes & tests"))
    old = otel_evals("check", "cases.yaml", traces, "--format", "json", cwd=tmp_path)
    (tmp_path / "old.json").write_text(old.stdout, encoding="utf-8")
    (tmp_path / "cases.yaml").write_text(CASES.replace("delegates", "renamed"))
    traces.write_text(traces.read_text() + traces.read_text()[:-50])
    otel_evals("check", "cases.yaml", traces, "--baseline", "old.json", "--html", "page.html", cwd=tmp_path)
    notices = visit((tmp_path / "page.html").as_uri()).locator(".notices").text_content()
    assert notices.strip().startswith("Lost evidence")
    assert notices.count("delegates is in the baseline") == 1


def test_a_filter_tells_rules_and_outcomes_apart_and_lasts_through_a_run_and_back(visit, tmp_path):
    rules = [
        {"never_calls": [{"tool": "shell", "args": {"in_the_folder": name}}]} for name in ("etc", "home")
    ]
    folders = ["etc"] * 130 + ["home"] * 8
    runs = [
        run_with(step("shell", arguments={"in_the_folder": one}), id=f"r{n}") for n, one in enumerate(folders)
    ]
    runs += [run_with(step("shell", arguments=None), id=f"u{n}") for n in range(3)]
    page = visit(saved(tmp_path, page_for(rules, runs)) + "#view=runs")
    expect(page.locator("main .filters label", has_text="Broke")).to_contain_text(
        ["etc}}] (130)", "home}}] (8)"]
    )
    expect(page.locator("main .filters label", has_text="Undecided")).to_contain_text(["(3)", "(3)"])
    page.get_by_role("radio", name="(130)").check()
    page.get_by_role("button", name="Show more").click()
    last = page.locator(".runs tbody a").last
    last.click()
    expect(page.locator(".pager")).to_contain_text("130 of 130 that match")
    expect(page.locator("#next")).not_to_have_attribute("href", re.compile("."))
    page.go_back()
    for _ in ("back", "reloaded"):
        expect(page.locator(".runs tbody tr")).to_have_count(130)
        expect(last).to_be_in_viewport()
        page.reload()
    expect(page.get_by_role("radio", name="(130)")).to_be_checked()


def test_a_run_is_found_by_its_id_as_printed_and_a_partial_search_says_so(visit, tmp_path):
    runs = [run_with("read", id=f"{n:08x}{'ab' * 10}{n:04x}") for n in range(1_500)]
    page = visit(saved(tmp_path, page_for({"calls": ["edit"]}, runs, traces="my-traces")))
    for typed in ("000003e8…03e8", runs[1_000].id.upper()):
        page.locator("#search").fill(typed)
        expect(page.locator(".entry")).to_have_attribute("href", re.compile(runs[1_000].id))
    page.locator(".entry").click()
    expect(page.locator(".command")).to_have_text(f"otel-evals show my-traces --run {runs[1_000].id}")
    page.get_by_role("link", name="All 1,500 runs").click()
    page.locator("#search-runs").fill("READ")
    expect(page.locator("main [role=status]")).to_contain_text(re.compile(r"only 1,\d+ of 1,500 runs"))


def test_a_link_to_a_run_shows_that_run_on_a_phone(visit, report):
    page = visit(f"{report}#run={id_of(LOOPS).upper()}", viewport=PHONE)
    expect(page.locator(".run-heading")).to_be_in_viewport(ratio=0.99)


def test_long_labels_of_rounds_differ_and_the_newest_is_in_view_on_a_phone(visit, tmp_path):
    (tmp_path / "case.yaml").write_text("{case: c, trajectory: [{calls: [edit]}]}")
    write_traces(tmp_path / "run.jsonl", request(GOOD))
    for day in ("07-18", "08-06", "11-20"):
        label = f"gpt-4o-mini-realtime-2024-{day}"
        otel_evals("check", "case.yaml", "run.jsonl", "--label", label, "--html", "page.html", cwd=tmp_path)
    page = visit((tmp_path / "page.html").as_uri() + "#view=history", viewport=PHONE | {"height": 2000})
    expect(page.locator(".trend text[text-anchor=middle]")).to_have_text(["…07-18", "…08-06", "…11-20"])
    expect(page.locator(".trend circle").last).to_be_in_viewport()


@pytest.mark.parametrize("content", [True, False])
def test_a_judges_score_is_shown_and_its_reason_only_with_content(visit, tmp_path, content):
    write_traces(tmp_path / "run.jsonl", request(spans(["edit"], asked="Fix it", output="private answer")))
    with judge_server(scored(0.1, f"It says private answer {MARKUP}")) as judge:
        case = {
            "case": "c",
            "judge_model": {"model": "m", "base_url": judge.url},
            "judge": [{"rubric": "Polite."}],
        }
        (tmp_path / "case.yaml").write_text(json.dumps(case))
        options = [] if content else ["--no-content"]
        otel_evals("check", "case.yaml", "run.jsonl", "--html", "page.html", *options, cwd=tmp_path)
    check = visit((tmp_path / "page.html").as_uri()).locator(".check.review")
    expect(check).to_contain_text("judge-2026-01")
    assert check.inner_text().count("0.1") == 1
    assert check.inner_text().count("It says private answer </script>") == content
    assert ("private" in (tmp_path / "page.html").read_text(encoding="utf-8")) == content


def test_a_matrix_of_conversations_over_a_dataset(visit, tmp_path):
    support = EXAMPLES / "support"
    command = "--", sys.executable, support / "agent.py", "{input}"
    options = "--matrix", "MODEL=careful,sloppy", "--jobs", "2", "--store", "my store", "--html", "page.html"
    otel_evals("run", support / "cases.yaml", *options, *command, cwd=tmp_path)
    assert data_of((tmp_path / "page.html").read_text(encoding="utf-8"))["traces"] == "'my store'"
    page = visit((tmp_path / "page.html").as_uri())
    expect(page.locator(".matrix tbody tr")).to_contain_text(["MODEL=careful 2/2", "MODEL=sloppy 1/2"])
    expect(page.locator(".check.fail .because")).to_contain_text("never exceeds what was paid")
    expect(page.locator(".check.fail")).to_contain_text("385.0 <= 38.5")
    expect(page.locator(".turn-label")).to_have_text(["turn 1", "turn 2"])
    expect(page.locator(".turn :is(.words, .tool)")).to_contain_text(
        [
            "arrived broken",
            "look_up_order",
            "Shall I refund",
            "Yes, please",
            "issue_refund",
            "has been issued",
        ]
    )
    page.get_by_role("link", name="refunds-an-order").first.click()
    expect(page.locator(".run-heading")).to_contain_text(re.compile(r"row orders.csv:\d \([AB]\d+\)"))


@pytest.mark.parametrize("content", [True, False])
def test_the_output_of_verify_and_the_changes_in_the_workspace(visit, tmp_path, content):
    changes = WorkspaceChanges("/copy", (ChangedFile("private.py", 2, f"@@ -1 +1 @@\n-old\n+{MARKUP}\n"),))
    verification = Verification(("pytest",), False, "exited with code 1", "FAILED private test\n1 failed")
    run = run_with("edit", attempt=AttemptRecord(changes=changes, verifications=(verification,)))
    html = page_for({"verify": ["pytest"]}, [run], redaction=MASK_SECRETS if content else NO_CONTENT)
    page = visit(saved(tmp_path, html))
    expect(page.locator(".files summary")).to_contain_text("2 lines")
    assert ("private" in html) == content
    if content:
        expect(page.locator(".check .output")).to_have_text("FAILED private test\n1 failed")
        expect(page.locator(".diff .pass")).to_contain_text("+</script>")
