import json

import pytest

from otel_evals.errors import CaseError
from otel_evals.model.redaction import NO_CONTENT
from otel_evals.model.text import unmarked

from support.answers import answered, finding, outcome, rule
from support.judge import judge_server

SMALL = {"json_schema": {"type": "object", "required": ["n"], "properties": {"n": {"maximum": 5}}}}


@pytest.mark.parametrize(
    "answer",
    [
        '\ufeff {"n": 3}\r\n',
        'Here:\r\n```JSON\r\n{"n": 3}\r\n```\r\nDone.',
        '```\n{"n": 3}\n```',
        '```json\n{"n": 3}',
        'Result: ```json {"n": 3}```',
        '```{"n": 3}```',
        '```json title="a.json"\n{"n": 3}\n```',
        '1. It gave:\n   ~~~json\n   {"n": 3}\n   ~~~',
        '```sh\ncurl x\n```\n```json\n{"n": 3}\n```\n```\n200\n```',
        '```json\n{"n": 3, "code": "```py\\nx\\n```"}\n```',
        '{"n": 3, "note": "see: ```json [] ```"}',
    ],
)
def test_json_as_models_write_it(answer):
    assert (outcome({"output_is_json": True}, answer), outcome(SMALL, answer)) == ("pass", "pass")


@pytest.mark.parametrize(
    "answer",
    [
        "",
        '{"n": NaN}',
        '{"n": -Infinity}',
        '{"n": 3,}',
        "{'n': 3}",
        'It is {"n": 3}',
        "```python\n42\n```",
        '```json\n{"n": 3}\n```\n```json\n{"n": \n```',
    ],
)
def test_what_is_not_json(answer):
    assert (outcome({"output_is_json": True}, answer), outcome(SMALL, answer)) == ("fail", "fail")


def test_every_json_block_must_fit():
    assert outcome(SMALL, '```json\n{"n": 9}\n```\n```json\n{"n": 3}\n```') == "fail"


def test_a_misfit_is_located_and_can_be_withheld():
    message = finding(SMALL, '{"n": 987}').message
    assert unmarked(message) == "the answer breaks `maximum` at $.n: 987 is greater than the maximum of 5"
    assert "987" not in NO_CONTENT.message(message)


def test_endless_nesting_is_inconclusive():
    assert outcome({"output_is_json": True}, "[" * 100_000) == "inconclusive"
    assert outcome({"json_schema": {"$ref": "#"}}, "1") == "inconclusive"


@pytest.mark.parametrize(
    ("schema", "fits", "misfits"),
    [
        ({"multipleOf": 0.01}, "19.99", "19.995"),
        ({"$schema": "https://json-schema.org/draft-07/schema", "multipleOf": 0.1}, "0.3", "1e999"),
        (
            {"$schema": "http://json-schema.org/draft-04/schema#", "maximum": 5, "exclusiveMaximum": True},
            "4",
            "5",
        ),
        ({"enum": ["na\u0303o"]}, '"não"', '"nao"'),
        ({"$defs": {"n": {"type": "integer"}}, "items": {"$ref": "#/$defs/n"}}, "[1]", '["1"]'),
        (
            {"$id": "https://example.com/t", "type": "array", "items": {"$ref": "https://example.com/t"}},
            "[[]]",
            "[1]",
        ),
        ({"$ref": "https://json-schema.org/draft/2020-12/schema"}, '{"type": "null"}', '{"type": 1}'),
        ({"properties": {"$ref": {"const": {"$ref": "nowhere"}}}}, "{}", '{"$ref": 1}'),
        ({"properties": {"a": False}}, "{}", '{"a": 1}'),
    ],
)
def test_schemas(schema, fits, misfits):
    assert [outcome({"json_schema": schema}, answer) for answer in (fits, misfits)] == ["pass", "fail"]


def test_schema_files_are_read_beside_the_case_when_it_loads(tmp_path):
    folder = tmp_path / "os meus é"
    folder.mkdir()
    files = {
        "order.json": {"items": {"$ref": "parts.json#/$defs/n"}},
        "parts.json": {"$defs": {"n": {"maximum": 5}}},
    }
    for name, schema in files.items():
        (folder / name).write_text(json.dumps(schema), encoding="utf-8-sig")
    loaded = rule({"json_schema": "os meus é/order.json"}, tmp_path)
    for name in files:
        (folder / name).unlink()
    assert [loaded.check(answered(answer)).outcome for answer in ("[1]", "[9]")] == ["pass", "fail"]


def test_a_remote_reference_is_refused_and_never_fetched():
    with judge_server() as server:
        connections = []
        server.verify_request = lambda *request: connections.append(request)
        for schema in (server.url, {"anyOf": [True, {"properties": {"a": {"$ref": server.url}}}]}):
            with pytest.raises(CaseError, match="never fetched"):
                rule({"json_schema": schema})
    assert connections == []


@pytest.mark.parametrize(
    ("schema", "cause"),
    [
        ("absent.json", "cannot read"),
        ("broken.json", "is not JSON"),
        ({"$ref": "absent.json"}, "cannot read"),
        ({"$ref": "#/$defs/absent"}, "points at nothing"),
        ({"$ref": "#absent"}, "points at nothing"),
        ({"type": "text"}, "not a valid JSON Schema"),
        ({"pattern": "("}, "not a valid JSON Schema"),
        ({"parts": {"a": {"type": "text"}}, "$ref": "#/parts/a"}, "not a valid JSON Schema"),
        ({"$schema": "mine"}, "no known draft"),
    ],
)
def test_an_unusable_schema_refuses_the_case(tmp_path, schema, cause):
    (tmp_path / "broken.json").write_text("{")
    with pytest.raises(CaseError, match=cause):
        rule({"json_schema": schema}, tmp_path)


def test_a_bad_expression_that_an_old_draft_lets_through_is_inconclusive():
    schema = {"$schema": "http://json-schema.org/draft-04/schema#", "patternProperties": {"(": {}}}
    assert outcome({"json_schema": schema}, '{"a": 1}') == "inconclusive"
