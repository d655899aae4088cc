import re

import pytest
from jsonschema import Draft202012Validator

from otel_evals.cases.schema import case_file_schema
from otel_evals.rules.registry import RULES
from otel_evals.yaml_source import parse

from support.process import FIXTURES, ROOT

SCHEMA = case_file_schema()


def errors(text):
    validator = Draft202012Validator(SCHEMA)
    return [
        error.message for document in parse(text, "text") for error in validator.iter_errors(document.plain())
    ]


def test_it_is_a_valid_schema_that_describes_every_rule():
    Draft202012Validator.check_schema(SCHEMA)
    for name in RULES:
        assert SCHEMA["$defs"][f"rule.{name}"]["properties"][name]["description"]
    assert "must pass" in SCHEMA["$defs"]["Case"]["properties"]["min_pass_rate"]["description"]


def test_the_case_files_of_the_manual_and_the_fixtures_fit():
    pages = "\n".join(page.read_text(encoding="utf-8") for page in (ROOT / "docs").rglob("*.md"))
    texts = re.findall(r"^```yaml\n(?!#)(.*?)^```", pages, re.DOTALL | re.MULTILINE)
    texts += [path.read_text(encoding="utf-8") for path in FIXTURES.glob("example/**/*.yaml")]
    assert len(texts) > 15
    for text in texts:
        assert not errors(text), text


@pytest.mark.parametrize(
    "text",
    [
        "trajectory: [max_steps: 1]",
        "{case: c, caso: c}",
        "{case: c, trajectory: [any_of: [max_step: 1]]}",
        "{case: c, trajectory: [{calls: a, when: {max_step: 1}}]}",
        "{case: c, trajectory: [{calls: a, turn: first}]}",
        "{case: c, trajectory: [max_step: 1]}",
        "{case: c, trajectory: [max_steps: -1]}",
        "{case: c, trajectory: [{max_tokens: 1, among: a}]}",
        "{case: c, trajectory: [calls: {tool: a, optional: true}]}",
        "{case: c, trajectory: [{python: 'a:b', _folders: []}]}",
        "{cases: [{case: c, min_pass_rate: 2}]}",
    ],
)
def test_mistakes_do_not_fit(text):
    assert errors(text)
