import json

import pytest
from jsonschema import Draft202012Validator, ValidationError

from otel_evals.reports import schemas

from support.process import ROOT, otel_evals_json
from support.traces import request, spans, write_traces


def published(name):
    return json.loads((ROOT / "schemas" / schemas.file_name(name)).read_bytes())


def in_any_order(text):
    """Releases of msgspec differ in the order of a union's members."""
    return json.loads(
        text, object_hook=lambda one: {k: sorted(v, key=str) if k == "anyOf" else v for k, v in one.items()}
    )


@pytest.mark.parametrize("name", schemas.NAMES)
def test_the_published_schema_is_current(name):
    Draft202012Validator.check_schema(published(name))
    assert in_any_order(json.dumps(published(name))) == in_any_order(schemas.text(name)), (
        "Run: python -m otel_evals.reports.schemas schemas"
    )


def test_real_output_fits_its_schema(tmp_path):
    (tmp_path / "c.yaml").write_text(
        "case: c\ntrajectory:\n  - never_calls: [b]\nproxy:\n  - words: [5, 9]\n"
    )
    runs = spans(["a"]), spans(["a", {"tool": "b", "error": True}]), spans(["a"], root=False, content=False)
    write_traces(tmp_path / "t.jsonl", *map(request, runs))
    (tmp_path / "base.json").write_text(
        json.dumps(otel_evals_json("check", "c.yaml", "t.jsonl", cwd=tmp_path))
    )
    outputs = {
        "check": otel_evals_json("check", "c.yaml", "t.jsonl", "--baseline", "base.json", cwd=tmp_path),
        "show": otel_evals_json("show", "t.jsonl", cwd=tmp_path),
        "scan": otel_evals_json("scan", "t.jsonl", "--by", "agent", cwd=tmp_path),
        "history": otel_evals_json("history", cwd=tmp_path),
        "trend": otel_evals_json("history", "c", cwd=tmp_path),
        "compare": otel_evals_json("compare", cwd=tmp_path),
        "review": otel_evals_json("review", cwd=tmp_path),
        "audit": otel_evals_json("audit", "c.yaml", "t.jsonl", cwd=tmp_path),
        "matrix": otel_evals_json("run", "c.yaml", "--matrix", "A=1,2", "--", "true", cwd=tmp_path),
    }
    assert {"case", *outputs} == set(schemas.NAMES)
    for name, output in outputs.items():
        validator = Draft202012Validator(published(name))
        validator.validate(output)
        with pytest.raises(ValidationError):
            validator.validate(output | {"version": 2})
