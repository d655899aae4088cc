"""Reads Phoenix's spans, from a reply of `/v1/projects/P/spans` or the rows of a dataframe."""

import math
import re
from collections.abc import Iterator
from typing import Any

from otel_evals.telemetry.formats import fields, flat_spans
from otel_evals.telemetry.formats.fields import Json
from otel_evals.telemetry.limits import MAX_NESTING
from otel_evals.telemetry.records import Attributes, Batch, Span

NAME = "Phoenix"
TYPICAL_KEYS = "span_kind openinference next_cursor status_message"

_KINDS = (
    *("AGENT", "CHAIN", "EMBEDDING", "EVALUATOR", "GUARDRAIL", "LLM"),
    *("PROMPT", "RERANKER", "RETRIEVER", "TOOL", "UNKNOWN"),
)
_METADATA = "metadata."
_ENTITY = re.compile(r"^entity\.(\d{1,3})\.")


def recognises(record: Json) -> bool:
    return "context.span_id" in record or (
        record.get("span_kind") in _KINDS and flat_spans.recognises(record)
    )


def read(records: list[Json]) -> Batch:
    return fields.collect(map(_without_columns, records), _span, flat_spans.trace_of, "a Phoenix span")


def _without_columns(row: Json) -> Json:
    """Turns a dataframe's row, where pandas fills each empty cell, into the API's shape."""
    if "context.span_id" not in row:
        return row
    cells = {
        column: value
        for column, value in row.items()
        if value is not None and not (isinstance(value, float) and math.isnan(value))
    }
    return cells | {
        group: {
            column.removeprefix(f"{group}."): cells[column]
            for column in cells
            if column.startswith(f"{group}.")
        }
        for group in ("context", "attributes")
    }


def _span(record: Json) -> Span:
    span = flat_spans.span(record)
    span.attributes = values = dict(
        pair for key, value in span.attributes.items() for pair in _flatten(key, value)
    )
    if record.get("span_kind") not in (None, "UNKNOWN"):
        values.setdefault("openinference.span.kind", record["span_kind"])
    if metadata := _metadata(values):
        values.setdefault("metadata", metadata)
    if "entity.0.type" in values and "monocle_apptrace.version" in values:
        # Phoenix keeps numbered keys as a list, and so counts Monocle's from 0.
        span.attributes = {
            _ENTITY.sub(lambda found: f"entity.{int(found[1]) + 1}.", key): one for key, one in values.items()
        }
    return span


def _flatten(key: str, value: Any, depth: int = 0) -> Iterator[tuple[str, Any]]:
    """Yields the dotted keys that the instrumentation sent."""
    if depth > MAX_NESTING or key.endswith(fields.JSON_VALUES):
        yield key, value
    elif isinstance(value, dict):
        for name, inner in value.items():
            yield from _flatten(f"{key}.{name}", inner, depth + 1)
    elif key.startswith("llm.") and isinstance(value, list) and all(isinstance(one, dict) for one in value):
        for index, inner in enumerate(value):
            yield from _flatten(f"{key}.{index}", inner, depth + 1)
    elif value is not None:
        yield key, value


def _metadata(values: Attributes) -> Json:
    """Rebuilds the one `metadata` attribute, which the API spreads over many keys."""
    return {key.removeprefix(_METADATA): value for key, value in values.items() if key.startswith(_METADATA)}
