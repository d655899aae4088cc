"""The manual's examples work, and its links lead somewhere."""

import re
import shutil
import subprocess
import sys
import tomllib

import pytest

from otel_evals.cases import parse_cases
from otel_evals.dialects.custom import load_convention

from support import spans
from support.process import FIXTURES, ROOT, environment, otel_evals
from support.traces import run_of

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md")), ROOT / "fixtures/README.md"]
# What the Python examples leave to the reader.
AGENT = """
from opentelemetry import trace

class agent:
    def run_sync(request):
        span = trace.get_tracer("agent").start_as_current_span
        with span("invoke_agent fixer"):
            for tool in ("search_file", "edit_file"):
                with span(f"execute_tool {tool}"):
                    pass
            with span("invoke_agent tester"), span("execute_tool run_tests") as tests:
                tests.set_attribute("gen_ai.tool.call.result", "3 passed")
"""
CASE = "{case: fix, trajectory: [{tests_before_concluding: true}]}"


def blocks(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE
    )


def anchors(page):
    headings = re.findall(r"^#+ (.+)$", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    broken = []
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert not broken


def test_the_conventions_load(tmp_path):
    texts = [text for page in PAGES for text in blocks(page, "yaml") if text.startswith("# convention.yaml")]
    assert texts
    for text in texts:
        (tmp_path / "convention.yaml").write_text(text, encoding="utf-8")
        assert load_convention(tmp_path / "convention.yaml").markers


def test_the_architecture_page_has_the_layers_that_are_enforced():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    enforced = settings["tool"]["importlinter"]["contracts"][0]["layers"]
    page = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| (`.+?`) \|", page.partition("## Layers")[2].partition("\n## ")[0], re.MULTILINE)
    assert [set(re.findall(r"\w+", row)) for row in rows] == [set(row.split(" | ")) for row in enforced[::-1]]


def test_the_dialect_and_the_rule_of_the_architecture_page():
    names = {}
    for source in blocks(ROOT / "docs/architecture.md", "python"):
        exec(source, names)
    action = {"acme.kind": "action", "acme.action": "look", "acme.request": {"params": {"q": 1}}}
    run = spans.run(spans.span("a", None, 0, 1, action), conventions=(names["DIALECT"],))
    assert [(step.tool, step.arguments) for step in run.steps] == [("look", {"q": 1})]
    delegating = run_of([{"tool": "ask", "agent": "tester", "inner": []}])
    outcomes = [names["MaxAgents"](max_agents=limit).check(delegating).outcome for limit in (1, 2)]
    assert outcomes == ["fail", "pass"]


def python(*arguments, cwd):
    command = [sys.executable, "-W", "error::UserWarning", *arguments]
    done = subprocess.run(command, cwd=cwd, env=environment(), capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_examples_of_the_python_page(tmp_path):
    fixture, capturing, files = blocks(ROOT / "docs/reference/python.md", "python")
    (tmp_path / "cases.yaml").write_text(CASE)
    (tmp_path / "test_example.py").write_text(AGENT + fixture)
    (tmp_path / "traces").mkdir()
    shutil.copy(FIXTURES / "producers/pydantic-ai/stale-tests.jsonl", tmp_path / "traces")
    assert "1 passed" in python("-m", "pytest", "-q", cwd=tmp_path)
    assert python("-c", f"{AGENT}{capturing}print(len(captured.run.steps))", cwd=tmp_path) == "3\n"
    assert python("-c", files, cwd=tmp_path) == "fix fail\n"


def test_the_exporter_of_the_frameworks_page_reaches_run(tmp_path):
    (exporting,) = blocks(ROOT / "docs/reference/frameworks.md", "python")
    (tmp_path / "cases.yaml").write_text(CASE)
    (tmp_path / "agent.py").write_text(f"{exporting}{AGENT}agent.run_sync('Fix it')")
    done = otel_evals("run", "cases.yaml", "--", sys.executable, "agent.py", cwd=tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_function_of_the_rules_page():
    names = {}
    exec(*blocks(ROOT / "docs/reference/rules.md", "python"), names)
    quote, pay, overpay = (
        {"tool": tool, "args": {"amount": amount}} for tool, amount in (("quote", 5), ("pay", 5), ("pay", 9))
    )
    runs = run_of([quote, pay]), run_of([quote, overpay]), run_of([quote, pay], content=False)
    assert [names["pays_what_it_quoted"](run)[0] for run in runs] == [True, False, None]


def test_every_case_in_the_manual_loads(tmp_path):
    texts = [text for page in PAGES for text in blocks(page, "yaml") if not text.startswith("#")]
    assert len(texts) > 15
    for text in texts:
        assert parse_cases(text, ROOT), text
