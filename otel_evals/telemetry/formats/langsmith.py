"""Reads LangSmith's runs: from `list_runs`, the API or a bulk export, or as its client posts them.

Each becomes a span with the keys of LangSmith's own OpenTelemetry export.
"""

from collections.abc import Iterator
from typing import Any

from otel_evals.telemetry.formats import fields
from otel_evals.telemetry.formats.fields import Json, first
from otel_evals.telemetry.records import STATUS_ERROR, STATUS_UNSET, Batch, Defect, Span

NAME = "LangSmith"
TYPICAL_KEYS = "run_type parent_run_id dotted_order child_runs"

_OPERATIONS = {"llm": "chat", "tool": "execute_tool", "embedding": "embeddings", "retriever": "retrieval"}
_USAGE_PATHS = (
    ("outputs", "usage_metadata"),
    ("outputs", "generations", 0, 0, "message", "kwargs", "usage_metadata"),
    ("outputs", "llm_output", "token_usage"),
    ("extra", "metadata", "usage_metadata"),
    ("outputs", "usage"),
    (),
)


def recognises(run: Json) -> bool:
    return _is_operation(run) or (
        "run_type" in run and "start_time" in run and ("id" in run or "run_id" in run)
    )


def needs_its_file(record: Json) -> bool:
    """Returns whether this line makes sense only with the others: it is half of a run, or lists children."""
    return _is_operation(record) or (recognises(record) and bool(record.get("child_run_ids")))


def _is_operation(record: Json) -> bool:
    return record.get("operation") in ("post", "patch") and record.keys() >= {"id", "trace_id"}


def read(records: list[Json]) -> Batch:
    runs = _merge(_with_children(records))
    batch = fields.collect(runs, _span, _trace_id, "a LangSmith run")
    batch.defects += [
        Defect(span.trace_id, "LangSmith's export is partial: a run was still in progress")
        for span in batch.spans
        if not span.end
    ]
    if len(runs) > 1:  # A run that was saved alone has its children in other files.
        ids = {span.span_id for span in batch.spans}
        batch.defects += [
            Defect(_trace_id(run), "LangSmith's export is partial: a run lists children that are not in it")
            for run in runs
            if isinstance(children := run.get("child_run_ids"), list)
            and not ids.issuperset(map(str, children))
        ]
    return batch


def _with_children(runs: list[Json]) -> Iterator[Json]:
    waiting = runs[::-1]
    while waiting:
        yield (run := waiting.pop())
        if isinstance(children := run.get("child_runs"), list):
            inherited = {"trace_id": _trace_id(run), "parent_run_id": first(run, "id", "run_id")}
            waiting += [
                inherited | _without_nulls(child) if isinstance(child, dict) else inherited
                for child in children
            ]


def _merge(runs: Iterator[Json]) -> list[Json]:
    merged: dict[str | int, Json] = {}
    for number, run in enumerate(runs):
        run_id = first(run, "id", "run_id")
        merged.setdefault(run_id if isinstance(run_id, str) else number, {}).update(_without_nulls(run))
    return list(merged.values())


def _without_nulls(run: Json) -> Json:
    return {key: value for key, value in run.items() if value is not None}


def _trace_id(run: Json) -> str:
    """Returns the id of the trace, which is that of its root run."""
    value = run.get("trace_id") or (None if run.get("parent_run_id") else first(run, "id", "run_id"))
    return value if isinstance(value, str) else ""


def _span(run: Json) -> Span:
    kind = fields.text(run.get("run_type"), "`run_type`")
    if not kind:
        raise ValueError("it has no `run_type`")
    error = fields.as_json_text(run.get("error") or "")
    return Span(
        trace_id=_trace_id(run),
        span_id=fields.text(first(run, "id", "run_id"), "the id"),
        parent_id=fields.text(run.get("parent_run_id"), "`parent_run_id`"),
        name=fields.text(run.get("name"), "`name`"),
        start=fields.instant(run.get("start_time"), "the start"),
        end=fields.instant(run.get("end_time"), "the end"),
        attributes=_without_nulls(_attributes(run, kind)),
        resource={},
        scope="langsmith",
        status=STATUS_ERROR if error or run.get("status") == "error" else STATUS_UNSET,
        status_message=error,
    )


def _attributes(run: Json, kind: str) -> Json:
    metadata = fields.mapping(fields.at(run, "extra", "metadata") or run.get("metadata"), "the metadata")
    inputs, outputs = (fields.from_json_text(run.get(key)) for key in ("inputs", "outputs"))
    values = {f"langsmith.metadata.{key}": value for key, value in metadata.items()} | {
        "langsmith.span.kind": kind,
        "gen_ai.operation.name": _OPERATIONS.get(kind, "chain"),
        "gen_ai.conversation.id": first(metadata, "thread_id", "session_id", "conversation_id"),
        "test.case.name": metadata.get("test.case.name"),
    }
    if kind == "tool":
        values |= {
            "gen_ai.tool.name": run.get("name"),
            "gen_ai.tool.call.id": fields.at(run, "extra", "tool_call_id"),
        }
        inputs = _arguments(inputs)
    elif kind == "llm":
        request = fields.mapping(fields.at(run, "extra", "invocation_params"), "`invocation_params`")
        values |= {
            "gen_ai.request.model": metadata.get("ls_model_name") or first(request, "model", "model_name"),
            "gen_ai.tool.definitions": request.get("tools"),
            "gen_ai.usage.input_tokens": _tokens(run, "input_tokens", "prompt_tokens"),
            "gen_ai.usage.output_tokens": _tokens(run, "output_tokens", "completion_tokens"),
        }
    # Hidden content is written as {}. Where the result is there, empty arguments are real.
    if inputs or (inputs is not None and outputs):
        values["gen_ai.prompt"] = fields.as_json_text(inputs)
    if outputs:
        values["gen_ai.completion"] = fields.as_json_text(outputs)
    return values


def _arguments(inputs: Any) -> Any:
    """Returns a tool's arguments, which LangChain's tracer writes as their repr under `input`."""
    text = inputs.get("input") if isinstance(inputs, dict) and len(inputs) == 1 else None
    return text if isinstance(text, str) and text.startswith("{") else inputs


def _tokens(run: Json, *keys: str) -> Any:
    return next(filter(None, (fields.at(run, *path, key) for path in _USAGE_PATHS for key in keys)), None)
