"""Makes the JSON Schemas of the case file and the JSON outputs from their types.

`python -m otel_evals.reports.schemas schemas` rewrites the published ones.
"""

import json
import sys
from pathlib import Path
from typing import Any

import msgspec

from otel_evals.audit import results as audit
from otel_evals.cases.schema import case_file_schema
from otel_evals.history import reading, reviewing, summary
from otel_evals.model import comparison, results, run, usage, variants
from otel_evals.reports import history_json, show_json
from otel_evals.reports.common import diagnosis
from otel_evals.scan import summary as scan_summary
from otel_evals.yaml_source.schema import field_docstrings

_OUTPUTS: dict[str, tuple[type, str]] = {
    "check": (results.Report, "check, run and serve"),
    "matrix": (variants.MatrixReport, "run --matrix"),
    "scan": (scan_summary.Scan, "scan"),
    "show": (show_json.Shown, "show"),
    "history": (history_json.History, "history"),
    "trend": (history_json.Trend, "history CASE"),
    "compare": (history_json.Compared, "compare"),
    "review": (history_json.Review, "review"),
    "audit": (audit.Audit, "audit"),
}
_DEFINED_IN = (
    comparison,
    results,
    run,
    usage,
    variants,
    reading,
    reviewing,
    summary,
    audit,
    diagnosis,
    history_json,
    show_json,
    scan_summary,
)
NAMES = ("case", *_OUTPUTS)


def file_name(name: str) -> str:
    """Returns the name of a published schema's file."""
    return f"{name}.schema.json"


def text(name: str) -> str:
    """Returns one of the schemas in `NAMES` as JSON."""
    schema = case_file_schema() if name == "case" else _of_output(*_OUTPUTS[name])
    return json.dumps(schema, indent=2, ensure_ascii=False) + "\n"


def _of_output(kind: type, commands: str) -> dict[str, Any]:
    title = f"The output of otel-evals {commands} with --format json"
    header = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": title}
    schema = msgspec.json.schema(kind)
    for module in _DEFINED_IN:
        for name in schema["$defs"].keys() & vars(module).keys():
            for field, note in field_docstrings(getattr(module, name)).items():
                schema["$defs"][name]["properties"][field]["description"] = " ".join(note.split())
    return header | schema


if __name__ == "__main__":
    (folder,) = sys.argv[1:]
    for each in NAMES:
        Path(folder, file_name(each)).write_text(text(each), encoding="utf-8", newline="\n")
