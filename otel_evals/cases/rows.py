"""Makes a case that has a dataset, with one filled-in case for each row."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from otel_evals.cases.case import Case
from otel_evals.cases.dataset import DatasetRow, read_dataset
from otel_evals.cases.entries import as_template, entry_text
from otel_evals.cases.fingerprint import template_fingerprint
from otel_evals.cases.template import PLACEHOLDER, cell_of, columns_in, fill
from otel_evals.errors import CaseError
from otel_evals.model.results import Row, Severity
from otel_evals.model.text import as_text, listed
from otel_evals.yaml_source import YamlNode, convert

Entries = Sequence[tuple[YamlNode, Severity]]
"""A case's rules as they are written, each with the severity of its section."""
Build = Callable[[YamlNode, Entries, Path, Mapping[str, Any]], Case]

_KEYS_OF_A_ROW = ("input", "workspace")
_NAMING_COLUMNS = ("id", "name")
_EXPRESSION_ON_ROW = re.compile(r"row\s*[.\[,)]|\bin\s+row\b")


def with_dataset(node: YamlNode, entries: Entries, folder: Path, build: Build) -> Case:
    """Returns the case whose keys are in `node`. Every row is read and checked here, before any is run."""
    keys: dict[str, YamlNode] = node.value
    _refuse_misplaced_keys(keys)
    path = folder / convert(keys["dataset"], Path, "dataset")
    shown = Path(node.source).parent / convert(keys["dataset"], Path)
    cases, seen = [], Counter[str]()
    asked_with = columns_in(keys["input"])
    read = _columns_read([node, *(entry for entry, _ in entries)])
    templated = [bool(PLACEHOLDER.search(entry_text(entry))) for entry, _ in entries]
    for row in read_dataset(path, shown):
        try:
            asked = [cell_of(keys["input"], column, row) for column in asked_with]
            if asked and all(cell in ("", None) for cell in asked):
                raise keys["input"].error(f"there is no input in {listed(asked_with)}")
            filled = {key: fill(item, row) if key in _KEYS_OF_A_ROW else item for key, item in keys.items()}
            rules = [(fill(entry, row), severity) for entry, severity in entries]
            case = build(node.holding(filled), rules, folder, row.cells)
        except CaseError as error:
            raise CaseError(f"{str(error).rstrip()} (in the row at {shown}:{row.line})") from error
        cells = {column: cell for column, cell in row.cells.items() if read is None or column.lower() in read}
        key = hashlib.sha256(json.dumps(cells, sort_keys=True).encode()).hexdigest()[:16]
        seen[key] += 1
        key = key if seen[key] == 1 else f"{key}#{seen[key]}"
        checks = tuple(replace(one, holds_cells=has) for one, has in zip(case.checks, templated, strict=True))
        place = f"{path.name}:{row.line}"
        cases.append(replace(case, checks=checks, row=Row(key, place, _title(row, asked))))
    checks = tuple(
        replace(check, info=as_template(check.info, entry))
        for check, (entry, _) in zip(cases[0].checks, entries, strict=True)
    )
    inputs = convert(keys["input"], tuple[str, ...], "input")
    whole = replace(cases[0], checks=checks, inputs=inputs, dataset=path, rows=tuple(cases), row=None)
    return replace(whole, fingerprint=template_fingerprint(whole))


def _refuse_misplaced_keys(keys: dict[str, YamlNode]) -> None:
    if "match" in keys:
        raise keys["match"].error("a case with a dataset takes the runs of its rows, so it cannot have match")
    if "input" not in keys:
        raise keys["dataset"].error('a case with a dataset needs an input, such as input: "{{question}}"')
    for key, item in keys.items():
        if key not in (*_KEYS_OF_A_ROW, "description") and columns_in(item):
            raise item.error(f"{key} is the same for all rows, so it cannot name a column")


def _columns_read(nodes: Sequence[YamlNode]) -> set[str] | None:
    """Returns the columns by which a row is known, in lower case, so that one of notes may change freely.

    It returns None for all of them, which an expression may read through `row`.
    """
    if any(_EXPRESSION_ON_ROW.search(json.dumps(node.plain())) for node in nodes):
        return None
    return {*_NAMING_COLUMNS, *(column.lower() for node in nodes for column in columns_in(node))}


def _title(row: DatasetRow, asked: Sequence[Any]) -> str:
    """Returns the cell by which people know a row: its id or name, or else the first one in its input."""
    named = [cell for column, cell in row.cells.items() if column.lower() in _NAMING_COLUMNS]
    return next(map(as_text, (*named, *asked, *row.cells.values())), "")
