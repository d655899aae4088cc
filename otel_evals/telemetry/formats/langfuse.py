"""Reads Langfuse's observations: a download from the UI, a reply of the API, or a bulk export.

Each becomes the span that Langfuse ingested, as far as it kept that, plus Langfuse's own OpenTelemetry keys.
"""

from typing import Any

from otel_evals.telemetry.defects import attribute_defects
from otel_evals.telemetry.formats import fields
from otel_evals.telemetry.formats.fields import Json, first
from otel_evals.telemetry.records import (
    FLAGS_OF_A_REMOTE_PARENT,
    STATUS_ERROR,
    STATUS_UNSET,
    Attributes,
    Batch,
    Defect,
    Span,
)

NAME = "Langfuse"
TYPICAL_KEYS = "observations parentObservationId projectId htmlPath GENERATION"

_TYPES = (
    *("SPAN", "GENERATION", "EVENT", "AGENT", "TOOL"),
    *("CHAIN", "RETRIEVER", "EVALUATOR", "EMBEDDING", "GUARDRAIL"),
)
_OTEL_SECTIONS = ("attributes", "resourceAttributes", "scope")
_BLANKS: tuple[Any, ...] = (None, "", "{}", {}, [])


def recognises(document: Json) -> bool:
    return any(map(_is_observation, _observations(document)))


def _is_observation(value: Any) -> bool:
    return (
        isinstance(value, dict)
        and value.get("type") in _TYPES
        and "id" in value
        and (value.keys() >= {"traceId", "startTime"} or value.keys() >= {"trace_id", "start_time"})
    )


def _observations(document: Json) -> list[Any]:
    if _is_observation(document):
        return [document]
    trace = document.get("trace")
    inner = trace.get("observations") if isinstance(trace, dict) else None
    lists = (inner, document.get("observations"), document.get("data"))
    return [item for items in lists if isinstance(items, list) for item in items]


def read(documents: list[Json]) -> Batch:
    batch = Batch()
    for document in documents:
        if _is_observation(document):
            batch.extend(_spans([document], {}))
        else:
            batch.extend(_download(document))
    return batch


def _download(document: Json) -> Batch:
    batch = _spans(_once_each(_observations(document)), _trace_of(document))
    if _has_other_pages(document.get("meta")):
        batch.defects.append(Defect("", "Langfuse's export is partial: it is one page of several"))
    return attribute_defects(batch)


def _has_other_pages(meta: Any) -> bool:
    if not isinstance(meta, dict):
        return False
    return bool(meta.get("cursor")) or first(meta, "totalPages", "total_pages") not in (None, 0, 1)


def _trace_of(document: Json) -> Json:
    trace = document.get("trace")
    if not isinstance(trace, dict):
        return document  # The API's trace holds its observations.
    # The UI encodes the trace's input and output once more than it does an observation's.
    return trace | {key: _one_layer_less(trace.get(key)) for key in ("input", "output")}


def _one_layer_less(value: Any) -> Any:
    inner = fields.from_json_text(value)
    return inner if isinstance(inner, str) else value


def _once_each(observations: list[Any]) -> list[Any]:
    """Merges the UI's two listings of an observation, of which the one under the trace has no content."""
    merged: dict[tuple[str, str], Json] = {}
    unidentified = []
    for one in observations:
        if isinstance(one, dict) and isinstance(one.get("id"), str):
            known = merged.setdefault((_trace_id(one), one["id"]), {})
            known |= {
                key: value for key, value in one.items() if known.get(key) is None or value not in _BLANKS
            }
        else:
            unidentified.append(one)
    return [*merged.values(), *unidentified]


def _trace_id(observation: Json) -> str:
    value = first(observation, "traceId", "trace_id")
    return value if isinstance(value, str) else ""


def _spans(observations: list[Any], trace: Json) -> Batch:
    of_trace, _ = _split_metadata(trace.get("metadata"))
    resource = of_trace["resourceAttributes"]
    return fields.collect(
        observations, lambda one: _span(one, trace, resource), _trace_id, "a Langfuse observation"
    )


def _span(observation: Json, trace: Json, resource: Attributes) -> Span:
    otel, metadata = _split_metadata(observation.get("metadata"))
    parent_id = fields.text(
        first(observation, "parentObservationId", "parent_observation_id"), "the parent id"
    )
    start = fields.instant(first(observation, "startTime", "start_time"), "the start")
    end = fields.instant(first(observation, "endTime", "end_time"), "the end")
    added = _observation_keys(observation, trace, metadata)
    # An application's root may have a parent that was never sent to Langfuse.
    is_root = not parent_id or first(observation, "isRootObservation", "is_root_observation") is True
    if is_root:
        added |= _trace_keys(observation, trace)
    return Span(
        trace_id=_trace_id(observation),
        span_id=fields.text(observation.get("id"), "the id"),
        parent_id=parent_id,
        name=fields.text(observation.get("name"), "the name"),
        start=start,
        end=end or (start if observation.get("type") == "EVENT" else 0),
        attributes=otel["attributes"]
        | {k: fields.as_json_text(v) for k, v in added.items() if v is not None},
        resource=otel["resourceAttributes"] or resource,
        scope=fields.text(otel["scope"].get("name"), "the scope"),
        flags=FLAGS_OF_A_REMOTE_PARENT if is_root and parent_id else 0,
        status=STATUS_ERROR if observation.get("level") == "ERROR" else STATUS_UNSET,
        status_message=fields.text(
            first(observation, "statusMessage", "status_message"), "the status message"
        ),
    )


def _split_metadata(value: Any) -> tuple[dict[str, Json], Any]:
    """Returns what Langfuse kept of the OpenTelemetry span, and the user's own metadata."""
    metadata = fields.from_json_text(value)
    otel: dict[str, Json] = {section: {} for section in _OTEL_SECTIONS}
    if not isinstance(metadata, dict):
        return otel, metadata
    own = {}
    for key, item in metadata.items():
        section, _, name = key.partition(".")
        if section in otel and name:  # Flattened: "attributes.gen_ai.tool.name".
            otel[section][name] = item
        elif section in otel and isinstance(values := fields.from_json_text(item), dict):
            otel[section] |= values
        else:
            own[key] = item
    return otel, own


def _observation_keys(observation: Json, trace: Json, metadata: Any) -> Json:
    model = first(observation, "model", "providedModelName", "provided_model_name")
    usage = first(observation, "usageDetails", "usage_details", "usage")
    parameters = first(observation, "modelParameters", "model_parameters")
    own = metadata if isinstance(metadata, dict) else {}
    return {f"langfuse.observation.metadata.{key}": value for key, value in own.items()} | {
        "langfuse.observation.type": _type(observation),
        "langfuse.observation.input": _content(observation.get("input")),
        "langfuse.observation.output": _content(observation.get("output")),
        "langfuse.observation.model.name": model or None,
        "langfuse.observation.model.parameters": parameters or None,
        "langfuse.observation.usage_details": usage or None,
        "langfuse.observation.metadata": metadata or None,
        "session.id": _of_either(observation, trace, "sessionId", "session_id"),
        "user.id": _of_either(observation, trace, "userId", "user_id"),
    }


def _type(observation: Json) -> str | None:
    """Returns the type. Older LangChain integrations give a tool SPAN, but its output shows what it is."""
    kind, output = fields.text(observation.get("type"), "the type").lower(), observation.get("output")
    if kind == "span" and isinstance(output, str | dict) and "tool_call_id" in str(output):
        message = fields.from_json_text(output)
        message = fields.at(message, "kwargs") or message
        if fields.at(message, "tool_call_id") and message.get("name") == observation.get("name"):
            return "tool"
    return kind or None


def _trace_keys(root: Json, trace: Json) -> Json:
    return {
        "langfuse.trace.name": trace.get("name") or first(root, "traceName", "trace_name") or None,
        "langfuse.trace.input": _content(trace.get("input")),
        "langfuse.trace.output": _content(trace.get("output")),
        "langfuse.trace.metadata": _split_metadata(trace.get("metadata"))[1] or None,
        "langfuse.trace.tags": _of_either(root, trace, "tags"),
    }


def _content(value: Any) -> Any:
    """Returns None for the empty text that bulk exports write where nothing was recorded."""
    return None if value == "" else value


def _of_either(observation: Json, trace: Json, *keys: str) -> Any:
    return first(observation, *keys) or first(trace, *keys) or None
