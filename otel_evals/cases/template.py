"""Fills a dataset's row into the `{{column}}` placeholders of a case."""

import json
import re
from typing import Any

from msgspec.structs import replace

from otel_evals.cases.dataset import DatasetRow
from otel_evals.errors import suggestion
from otel_evals.model.text import as_text
from otel_evals.yaml_source import YamlNode
from otel_evals.yaml_source.nodes import MAX_DEPTH, Filling

PLACEHOLDER = re.compile(r"\{\{\s*([^{}\n]+?)\s*\}\}")


def fill(node: YamlNode, row: DatasetRow) -> YamlNode:
    """Returns the node with the row's cells in place. Each filled value remembers which parts are cells."""
    if isinstance(node.value, list):
        return replace(node, value=[fill(item, row) for item in node.value])
    if isinstance(node.value, dict):
        for key, item in node.value.items():
            if PLACEHOLDER.search(key):
                raise item.error(f"{key} is a key, and a column can stand only in a value")
        return replace(node, value={key: fill(item, row) for key, item in node.value.items()})
    if not isinstance(node.value, str) or len(pieces := PLACEHOLDER.split(node.value)) == 1:
        return node
    cells = [cell_of(node, column, row) for column in pieces[1::2]]
    if pieces[::2] == ["", ""]:
        return _whole_value(node, cells[0], MAX_DEPTH)
    pieces[1::2] = map(as_text, cells)
    return replace(node, value="".join(pieces), spelling=None, filling=Filling(node.value, tuple(pieces)))


def columns_in(node: YamlNode) -> list[str]:
    """Returns the columns that a node names, in order."""
    return PLACEHOLDER.findall(json.dumps(node.plain(), ensure_ascii=False))


def cell_of(node: YamlNode, column: str, row: DatasetRow) -> Any:
    """Returns the row's cell in a column, whose name may differ in letter case."""
    names = (
        [column] if column in row.cells else [name for name in row.cells if name.lower() == column.lower()]
    )
    if len(names) != 1:
        raise node.error(f"the dataset has no column {column!r}. {suggestion(column, row.cells)}")
    return row.cells[names[0]]


def _whole_value(template: YamlNode, cell: Any, depth: int) -> YamlNode:
    """Returns a cell that is all of a value. From JSON Lines, it keeps its type."""
    if not depth:
        raise template.error(f"a cell is nested deeper than the limit of {MAX_DEPTH} levels")
    value = cell
    if isinstance(cell, list):
        value = [_whole_value(template, item, depth - 1) for item in cell]
    elif isinstance(cell, dict):
        value = {key: _whole_value(template, item, depth - 1) for key, item in cell.items()}
    is_nested = isinstance(cell, list | dict)
    filling = Filling(template.value, () if is_nested else ("", as_text(cell), ""))
    spelling = None if is_nested or isinstance(cell, str) else as_text(cell)
    return YamlNode(value, template.source, template.line, spelling, filling=filling)
