"""Reads the rows of a case's dataset, from CSV as spreadsheets save it or from JSON Lines."""

import csv
import io
import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct

from otel_evals.errors import CaseError
from otel_evals.yaml_source.nodes import MAX_BYTES, Numeral

MAX_ROWS = 50_000
_DELIMITERS = ",;\t"
_DELIMITER_LINE = re.compile(r"sep=(.)\n")
_NUMBER = r"-?(?:0|[1-9]\d{0,30}|[1-9]\d{0,2}(?:%s\d{3}){1,10})(?:%s\d{1,30})?(?:[eE][-+]?\d{1,2})?"
_WITH_POINT = re.compile(_NUMBER % (",", r"\."), re.ASCII)
_WITH_COMMA = re.compile(_NUMBER % ("[.\xa0\u202f]", ","), re.ASCII)
_COMMA_TO_POINT = str.maketrans(",", ".", ".\xa0\u202f")


class DatasetRow(Struct, frozen=True):
    """Holds one row of a dataset."""

    line: int
    cells: dict[str, Any]
    """A CSV file gives text, as a Numeral where it spells a number. JSON Lines gives any JSON value."""


def read_dataset(file: Path, path: Path) -> list[DatasetRow]:
    """Returns the rows of a file that are not empty. A CaseError calls the file `path`."""
    readers = {".csv": _csv_rows, ".tsv": _csv_rows, ".jsonl": _json_rows, ".ndjson": _json_rows}
    if path.suffix.lower() not in readers:
        raise CaseError(f"{path}: a dataset must be a .csv, .tsv or .jsonl file")
    rows = []
    for row in readers[path.suffix.lower()](_read_text(file, path), path):
        rows.append(row)
        if len(rows) > MAX_ROWS:
            raise CaseError(f"{path}:{row.line}: more rows than the limit of {MAX_ROWS:,}")
    if not rows:
        raise CaseError(f"{path}: the dataset has no rows")
    return rows


def _read_text(file: Path, path: Path) -> str:
    try:
        if file.stat().st_size > MAX_BYTES:
            raise CaseError(f"{path}: the file is larger than the limit of {MAX_BYTES >> 20} MiB")
        return file.read_text("utf-8-sig")
    except OSError as error:
        raise CaseError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise CaseError(f'{path}:{line}: not UTF-8. In a spreadsheet, save it as "CSV UTF-8"') from error


def _json_rows(text: str, path: Path) -> Iterator[DatasetRow]:
    for line, content in enumerate(text.split("\n"), 1):
        if not content.strip():
            continue
        try:
            cells = json.loads(content)
        except (ValueError, RecursionError) as error:
            reason = (
                f"{error.msg} at column {error.colno}" if isinstance(error, json.JSONDecodeError) else error
            )
            raise CaseError(f"{path}:{line}: not one JSON object on one line: {reason}") from error
        if not isinstance(cells, dict):
            raise CaseError(f"{path}:{line}: a row must be a JSON object, with a key for each column")
        yield DatasetRow(line, cells)


def _csv_rows(text: str, path: Path) -> Iterator[DatasetRow]:
    if declared := _DELIMITER_LINE.match(text):  # Excel's way to name the delimiter.
        delimiter, text = declared[1], text[declared.end() - 1 :]
    else:
        header = re.sub(r'"[^"]*"', "", text.lstrip().partition("\n")[0])
        delimiter = max(_DELIMITERS, key=header.count)
    (first_line, columns), *records = list(_csv_records(text, delimiter, path)) or [(1, [])]
    decimal_comma = delimiter == ";" and _has_decimal_commas(records, path)
    for column in filter(None, columns):
        if columns.count(column) > 1:
            raise CaseError(f"{path}:{first_line}: two columns are named {column!r}")
    for line, record in records:
        if any(record[len(columns) :]):
            raise CaseError(
                f"{path}:{line}: {len(record)} cells, but line {first_line} names {len(columns)} columns. "
                f"The header must come first, and a cell that holds {delimiter!r} needs double quotes"
            )
        padded = [_cell(text, decimal_comma=decimal_comma) for text in record] + [""] * len(columns)
        yield DatasetRow(
            line, {column: cell for column, cell in zip(columns, padded, strict=False) if column}
        )


def _csv_records(text: str, delimiter: str, path: Path) -> Iterator[tuple[int, list[str]]]:
    """Yields each record that is not empty, with the line on which it starts."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_BYTES))
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    line = 1
    try:
        for record in reader:
            if any(cells := [cell.strip() for cell in record]):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise CaseError(f"{path}:{line}: not valid CSV: {error}. Is a double quote left open?") from error


def _has_decimal_commas(records: Sequence[tuple[int, list[str]]], path: Path) -> bool:
    """Returns how a file with semicolons writes numbers. Spreadsheets use them where numbers have commas."""
    marked = [(line, cell) for line, record in records for cell in record if "." in cell or "," in cell]
    readings = {(bool(_WITH_COMMA.fullmatch(cell)), bool(_WITH_POINT.fullmatch(cell))) for _, cell in marked}
    if (True, False) in readings or (False, True) in readings:
        return (True, False) in readings
    for line, cell in marked:
        if "." in cell and _WITH_COMMA.fullmatch(cell):
            plain = cell.translate(_COMMA_TO_POINT)
            raise CaseError(
                f"{path}:{line}: {cell} can be read two ways. Write {plain} or {cell.replace('.', ',')}"
            )
    return True


def _cell(text: str, *, decimal_comma: bool) -> str:
    """Returns a cell, as a Numeral if it spells a number."""
    if decimal_comma and _WITH_COMMA.fullmatch(text):
        return Numeral(text.translate(_COMMA_TO_POINT))
    return Numeral(text) if _WITH_POINT.fullmatch(text) else text
