"""Reads the log record into which Bedrock AgentCore moves all of a span's content.

The record no longer says which attributes or events held the content, so it is given back as GenAI events.
"""

from typing import Any

from msgspec.structs import replace

from otel_evals.telemetry.formats.fields import Json
from otel_evals.telemetry.records import LogRecord

_DETAILS = "gen_ai.client.inference.operation.details"
_ROLES = ("system", "user", "assistant", "tool")


def content_events(log: LogRecord) -> list[LogRecord]:
    """Returns the events that such a record stands for, or none if it is of another kind."""
    sides = {side: _messages(log.body, side) for side in ("input", "output")}
    if not any(sides.values()) or log.attributes.get("event.name") != log.scope:
        return []
    events = [event for side, messages in sides.items() for event in _events(side, messages, log.scope)]
    # The events keep their order, and two that say the same are not taken for a resent one.
    return [
        replace(log, event_name=name, time=log.time + number, body=None, attributes=attributes)
        for number, (name, attributes) in enumerate(events)
    ]


def _messages(body: Any, side: str) -> list[Json]:
    holder = body.get(side) if isinstance(body, dict) else None
    messages = holder.get("messages") if isinstance(holder, dict) else None
    return [one for one in messages if isinstance(one, dict)] if isinstance(messages, list) else []


def _events(side: str, messages: list[Json], scope: str) -> list[tuple[str, Json]]:
    if len(messages) == 1 and isinstance(text := messages[0].get("content"), str):
        if scope.startswith("openinference."):
            return [(_DETAILS, {f"{side}.value": text})]
        if scope == "opentelemetry.instrumentation.langchain":
            return [(_DETAILS, {f"traceloop.entity.{side}": text})]
    return [_event(side, message) for message in messages]


def _event(side: str, message: Json) -> tuple[str, Json]:
    content, role = message.get("content"), message.get("role")
    if not isinstance(content, dict):  # An object is the attributes of a span event, as Strands writes them.
        content = {"message" if side == "output" else "content": content}
    if "message" in content:
        return "gen_ai.choice", content
    return f"gen_ai.{role if role in _ROLES else 'user'}.message", content
