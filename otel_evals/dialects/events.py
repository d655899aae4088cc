"""Folds a span's events and attached log records into one flat mapping with its attributes."""

from collections.abc import Iterable
from typing import Any

from otel_evals.dialects.messages import read_messages
from otel_evals.dialects.values import as_name, at, parsed
from otel_evals.telemetry.records import Attributes, LogRecord, Span, decoded

PROMPT_EVENTS = "events:prompt"
REPLY_EVENTS = "events:reply"
"""The one-message events of GenAI 1.28 to 1.36, as lists of (role, fields)."""

_DETAILS = "gen_ai.client.inference.operation.details"
_CHOICE = "gen_ai.choice"
_ROLES = {f"gen_ai.{role}.message": role for role in ("system", "user", "assistant", "tool")}


def event_name(log: LogRecord) -> str:
    """Returns the record's name. Codex keeps it in the older attribute, and a location in the field."""
    return as_name(log.attributes.get("event.name")) or log.event_name


def describes_a_model_call(log: LogRecord) -> bool:
    name = event_name(log)
    return name in (_DETAILS, _CHOICE) or name in _ROLES


def flattened(span: Span, logs: Iterable[LogRecord]) -> Attributes:
    """Returns the span's attributes, with those of its events and logs as "EVENT:KEY"."""
    values = dict(span.attributes)
    for event in span.events:
        _fold(values, event.name, event.attributes)
    for log in logs:
        name = event_name(log)
        body = parsed(log.body) if name == _CHOICE or name in _ROLES else None
        _fold(values, name, log.attributes | body if isinstance(body, dict) else log.attributes)
    return values


def _fold(values: Attributes, name: str, fields: Attributes) -> None:
    if name == _DETAILS:
        for key, value in fields.items():
            values.setdefault(key, value)
        return
    if name == _CHOICE:
        values.setdefault(REPLY_EVENTS, []).append(("assistant", fields))
    elif name in _ROLES:
        values.setdefault(PROMPT_EVENTS, []).append((_ROLES[name], fields))
    for key, value in fields.items():
        values[f"{name}:{key}"] = value


def event_messages(events: list[tuple[str, Attributes]]) -> list[dict[str, Any]]:
    """Returns the messages that one-message events hold."""
    if sum(role == "user" for role, _ in events) == 1:
        # Node gives a prompt's records one timestamp, so their order is only that of their arrival.
        events = sorted(events, key=lambda event: event[0] not in ("system", "user"))
    return [
        _event_message(role, {key: decoded(value) for key, value in fields.items()})
        for role, fields in events
    ]


def _event_message(role: str, fields: Attributes) -> dict[str, Any]:
    # Azure's SDKs put the whole body in one attribute.
    body = parsed(fields.get("gen_ai.event.content"))
    message = {**fields, **(body if isinstance(body, dict) else {}), "role": role}
    inner = message.pop("message", None)
    if isinstance(inner, dict) or at(inner, "role") == role:
        message |= parsed(inner)
    elif inner is not None:
        message["content"] = inner
    # Strands writes a list of parts as JSON text. Other JSON is what the message said.
    parts = parsed(message.get("content"))
    if isinstance(parts, list) and read_messages(parts, role):
        message["content"] = parts
    return message
