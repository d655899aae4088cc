"""Turns a table that names its columns once into rows with keys, as the formats expect them."""

from otel_evals.telemetry.formats import fields
from otel_evals.telemetry.formats.fields import Json


def rows_of(document: Json) -> list[Json] | None:
    """Returns the rows of ClickHouse's `JSONCompact` or of pandas' `columns` and `split`, or else None."""
    if isinstance(ids := document.get("context.span_id"), dict):
        return [{column: fields.at(cells, row) for column, cells in document.items()} for row in ids]
    header, rows = fields.first(document, "columns", "meta"), document.get("data")
    if not (isinstance(header, list) and isinstance(rows, list) and rows):
        return None
    names = [str(fields.at(column, "name") or column) for column in header]
    if not all(isinstance(row, list) and len(row) == len(names) for row in rows):
        return None
    return [dict(zip(names, row, strict=True)) for row in rows]
