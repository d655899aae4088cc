"""Folds a span's events and attached log records into one flat mapping with its attributes."""

from collections.abc import Iterable
from typing import Any

from otel_evals.dialects.messages import read_messages
from otel_evals.dialects.unknown_spans import logs_a_call
from otel_evals.dialects.values import as_name, at, parsed
from otel_evals.telemetry.records import Attributes, LogRecord, Span, decoded

PROMPT_EVENTS = "events:prompt"
REPLY_EVENTS = "events:reply"
"""The one-message events of GenAI 1.28 to 1.36, as lists of (role, fields)."""

_DETAILS = "gen_ai.client.inference.operation.details"
_CHOICE = "gen_ai.choice"
_CONVERSATION_KEYS = ("gen_ai.conversation.id", "conversation.id", "session.id")
_ROLES = {f"gen_ai.{role}.message": role for role in ("system", "user", "assistant", "tool")}


def event_name(log: LogRecord) -> str:
    """Returns the record's name. Codex keeps it in the older attribute, and a location in the field."""
    return as_name(log.attributes.get("event.name")) or log.event_name


def describes_a_model_call(log: LogRecord) -> bool:
    name = event_name(log)
    return name in (_DETAILS, _CHOICE) or name in _ROLES


def shows_a_call(log: LogRecord) -> bool:
    """Returns whether the record tells of a tool call, or of the model's request for one."""
    name = event_name(log)
    if name.endswith(("gen_ai.tool.message", "tool_result", "tool_call")) or (
        name and logs_a_call(name, log.attributes)
    ):
        return True
    content = (decoded(log.body), log.get("gen_ai.output.messages")) if name.startswith("gen_ai.") else ()
    return "tool_call" in repr(content)


def conversation_of(log: LogRecord) -> str | None:
    """Returns the id of the conversation that the record names, if it names one."""
    return next(filter(None, (as_name(log.get(key)) for key in _CONVERSATION_KEYS)), None)


def flattened(span: Span, logs: Iterable[LogRecord]) -> Attributes:
    """Returns the span's attributes, with those of its events and logs as "EVENT:KEY"."""
    values = dict(span.attributes)
    for event in span.events:
        _fold(values, event.name, event.attributes)
    has_ordered_prompt = PROMPT_EVENTS in values
    for log in logs:
        name = event_name(log)
        body = parsed(log.body) if name == _CHOICE or name in _ROLES else None
        _fold(values, name, log.attributes | body if isinstance(body, dict) else log.attributes)
    if not has_ordered_prompt and PROMPT_EVENTS in values:
        _put_the_user_first(values[PROMPT_EVENTS])
    return values


def _put_the_user_first(logged: list[tuple[str, Attributes]]) -> None:
    """Sorts a prompt of one turn. Node gives its log records one timestamp, so they may come in any order."""
    if sum(role == "user" for role, _ in logged) == 1:
        logged.sort(key=lambda event: event[0] not in ("system", "user"))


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
    if not fields and logs_a_call(name, ()):
        values[f"{name}:"] = True


def event_messages(events: list[tuple[str, Attributes]]) -> list[dict[str, Any]]:
    """Returns the messages that one-message events hold."""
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
