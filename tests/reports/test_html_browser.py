"""The page in a real Chromium. Every test also fails on a console message, a script error or a request."""

import pytest
from playwright.sync_api import expect

from otel_evals.model.redaction import MASK_SECRETS
from otel_evals.reports.html import render_report

from support import reports
from support.browser import chromium, needs_chromium
from support.process import otel_evals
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
    page = visit(report, color_scheme=scheme, viewport={"width": 360, "height": 700})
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
