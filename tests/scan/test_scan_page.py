"""The page of a scan in a real Chromium."""

from playwright.sync_api import expect

from support.browser import chromium, needs_chromium
from support.process import otel_evals
from support.traces import request, spans, write_traces

MARKUP = "<img src=x onerror=alert(1)>"


@needs_chromium
def test_the_overview_leads_to_every_example(tmp_path):
    runs = [spans([MARKUP] * 3), spans([MARKUP] * 4), spans([f"tool_{n}" for n in range(40)])]
    write_traces(tmp_path / "t.jsonl", *map(request, [*runs, *(spans(["search"]) for _ in range(30))]))
    otel_evals("scan", "t.jsonl", "--by", "model", "--html", "scan.html", cwd=tmp_path)
    complaints = []
    with chromium() as browser:
        page = browser.new_page()
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", lambda error: complaints.append(error.stack))
        page.goto((tmp_path / "scan.html").as_uri())
        main = page.get_by_role("main")
        expect(page.get_by_role("banner")).to_contain_text("33 runs, 3 with findings")
        expect(main.locator(".groups")).to_contain_text("loop 2, outlier 1")
        expect(main.locator(".tools")).to_contain_text(MARKUP)

        main.get_by_role("link", name="loop").click()
        expect(main).to_contain_text("1 of 2")
        expect(main).to_contain_text(f"{MARKUP} was called")
        page.get_by_role("navigation").get_by_role("link", name="outlier").click()
        expect(main).to_contain_text("it took 40 steps")
        page.get_by_role("link", name="Overview").click()
        main.get_by_role("link", name="Example").click()
        expect(main.get_by_role("heading", level=2)).to_contain_text("Run ")
    assert not complaints
