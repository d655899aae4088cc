"""Reads Gemini CLI's session files, which are one JSON document or JSON Lines that update one."""

import re
from collections.abc import Iterable
from typing import Any

from otel_evals.telemetry.formats import fields
from otel_evals.telemetry.formats.fields import Json
from otel_evals.telemetry.transcripts.transcript import (
    NO_CALL,
    Transcript,
    TranscriptCall,
    TranscriptReply,
    TranscriptUsage,
    text_of,
)

NAME = "Gemini CLI"
TYPICAL_KEYS = "projectHash lastUpdated toolCalls resultDisplay"
ONE_PER_FILE = True

_AGENT_TOOLS = ("invoke_agent", "delegate_to_agent", "codebase_investigator", "generalist", "cli_help")
_SUBAGENT_END = ("complete_task", "success")
_SERIAL_TOOLS = ("replace", "write_file", "run_shell_command")
_ADDED_BY_THE_HARNESS = ("<session_context>", "<hook_context>", "<state_snapshot>", "System: ")
_EXIT_CODE = re.compile(r"^Exit Code: (-?\d{1,10})$", re.MULTILINE)


def recognises(record: Json) -> bool:
    return "sessionId" in record and (
        "projectHash" in record or fields.at(record, "messages", -1, "type") in ("user", "gemini")
    )


def read(records: Iterable[Any]) -> Transcript:
    """Reads a session. A message is written again whenever it grows, and its last version counts.

    Rewinds and patches change only what the model sees next. The calls that they remove were still made.
    """
    transcript = Transcript("gemini-cli")
    messages: dict[str | int, Any] = {}
    for record in records:
        if not isinstance(record, dict):
            messages[len(messages)] = record  # It makes a gap in the turn where it stands.
        elif "sessionId" in record or "$set" in record:
            transcript.id = str(record.get("sessionId") or transcript.id)
            _add_listed(messages, record)
        elif "$rewindTo" not in record and "$patch" not in record:
            messages[_key(record, messages)] = record
    transcript.read_each(messages.values(), lambda message: _add_message(transcript, message), "a message")
    return transcript


def _add_listed(messages: dict[str | int, Any], record: Json) -> None:
    """Adds the messages of a whole session, or those of a `$set` that are new."""
    listed = record.get("messages") or fields.at(record, "$set", "messages") or []
    for message in listed if isinstance(listed, list) else [None]:
        messages.setdefault(_key(message, messages), message)


def _key(message: Any, messages: dict[str | int, Any]) -> str | int:
    own_id = fields.at(message, "id")
    return own_id if isinstance(own_id, str) and own_id not in ("", "REDACTED") else len(messages)


def _add_message(transcript: Transcript, message: Json) -> None:
    kind, content = fields.text(message.get("type"), "`type`"), message.get("content")
    time = fields.instant(message.get("timestamp"), "`timestamp`")
    if kind == "user":
        text = text_of(content)
        if _parts(content, "functionResponse"):
            if not any(reply.calls for reply in transcript.turn.replies[-1:]):
                transcript.add_gap(NO_CALL)
        elif text and not text.startswith(_ADDED_BY_THE_HARNESS):
            transcript.start_turn(text_of(message.get("displayContent")) or text, time)
        transcript.add_context(text)
    elif kind == "gemini":
        _add_reply(transcript, message, time)
    elif kind == "error" and transcript.turns and not (transcript.is_finished and transcript.turn.replies):
        transcript.turn.error, transcript.is_finished = text_of(content), True
    elif kind == "info" and text_of(content).startswith("Request cancelled"):
        transcript.is_finished = True
    elif kind not in ("info", "warning", "error"):
        transcript.add_unknown("a message", kind, message)


def _parts(content: Any, kind: str) -> list[Json]:
    parts = content if isinstance(content, list) else [content]
    return [part[kind] for part in parts if isinstance(part, dict) and isinstance(part.get(kind), dict)]


def _add_reply(transcript: Transcript, message: Json, time: int) -> None:
    reply = transcript.add_reply(time, fields.text(message.get("model"), "the model"))
    content = message.get("content")
    if isinstance(content, list):
        content = [part for part in content if not fields.at(part, "thought")]
    records = fields.objects(message.get("toolCalls"), "`toolCalls`") or _parts(content, "functionCall")
    for record in records:
        _add_call(transcript, reply, record)
    reply.text = "" if records else text_of(content)
    reply.usage = _usage(fields.mapping(message.get("tokens"), "`tokens`"))
    # A reply is first written empty, and gets its calls later.
    transcript.is_finished = all(map(_ends_the_turn, records)) if records else bool(reply.text)


def _ends_the_turn(call: Json) -> bool:
    """Returns whether the user cancelled the call, or it is the one with which a sub-agent ends."""
    return call.get("status") == "cancelled" or (call.get("name"), call.get("status")) == _SUBAGENT_END


def _add_call(transcript: Transcript, reply: TranscriptReply, record: Json) -> None:
    call_id, name = fields.text(record.get("id"), "an id"), fields.text(record.get("name"), "a name")
    call = transcript.add_call(reply, TranscriptCall(call_id, name, record.get("args")))
    call.runs_alone, status = name in _SERIAL_TOOLS, record.get("status")
    if status in ("success", "error", "cancelled"):
        responses = _parts(record.get("result"), "functionResponse")
        own = next((one for one in responses if one.get("id") == call_id), responses[0] if responses else {})
        response = fields.mapping(own.get("response"), "a response")
        result = fields.first(response, "output", "error") if len(response) == 1 else response or None
        time = fields.instant(record.get("timestamp"), "`timestamp`")
        call.finish(result, time, failed=status != "success" or "error" in response)
    if name == "run_shell_command" and isinstance(call.result, str):
        codes = _EXIT_CODE.findall(call.result[-500:])
        call.exit_code = int(codes[-1]) if codes else None
    if agent_id := fields.text(record.get("agentId"), "`agentId`"):
        call.agent_ids = (agent_id,)
    call.starts_agent = bool(agent_id) or (name in _AGENT_TOOLS and not call.failed)


def _usage(tokens: Json) -> TranscriptUsage | None:
    given, tool, output, thoughts, cached = (
        fields.count(tokens.get(key), f"`{key}`") for key in ("input", "tool", "output", "thoughts", "cached")
    )
    return TranscriptUsage(given + tool, output + thoughts, cached) if tokens else None
