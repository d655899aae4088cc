"""JSON Schemas of the case file and the JSON outputs, made from the types.

`python -m otel_evals.reports.schemas schemas` rewrites the published ones.
"""

import json
import sys
from pathlib import Path
from typing import Any

import msgspec

from otel_evals.cases.schema import case_file_schema
from otel_evals.model import comparison, results, run
from otel_evals.reports import diagnosis, shown
from otel_evals.yaml_source.schema import field_docstrings

_OUTPUTS: dict[str, tuple[type, str]] = {
    "check": (results.Report, "What otel-evals check, run and serve print with --format json"),
    "show": (shown.Shown, "What otel-evals show prints with --format json"),
}
NAMES = ("case", *_OUTPUTS)


def file_name(name: str) -> str:
    return f"{name}.schema.json"


def text(name: str) -> str:
    schema = case_file_schema() if name == "case" else _of_output(*_OUTPUTS[name])
    return json.dumps(schema, indent=2, ensure_ascii=False) + "\n"


def _of_output(kind: type, title: str) -> dict[str, Any]:
    header = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": title}
    schema = msgspec.json.schema(kind)
    for module in (comparison, results, run, diagnosis, shown):
        for name in schema["$defs"].keys() & vars(module).keys():
            for field, note in field_docstrings(getattr(module, name)).items():
                schema["$defs"][name]["properties"][field]["description"] = " ".join(note.split())
    return header | schema


if __name__ == "__main__":
    (folder,) = sys.argv[1:]
    for each in NAMES:
        Path(folder, file_name(each)).write_text(text(each), encoding="utf-8", newline="\n")
