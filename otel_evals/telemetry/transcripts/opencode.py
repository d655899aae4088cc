"""Reads the JSON that `opencode export` prints."""

from collections.abc import Iterable
from typing import Any

from otel_evals.telemetry.formats import fields
from otel_evals.telemetry.formats.fields import Json, first
from otel_evals.telemetry.transcripts.transcript import (
    Transcript,
    TranscriptCall,
    TranscriptReply,
    TranscriptUsage,
)

NAME = "OpenCode"
TYPICAL_KEYS = "sessionID messageID providerID modelID callID"
ONE_PER_FILE = False

_BOOKKEEPING = ("reasoning", "patch", "snapshot", "file", "agent", "retry", "compaction")
_REFUSALS = ("The user ", "Error: The user ", "Tool execution aborted")
_NO_TOOL_PART = "a reply asked for a tool, but the transcript does not show the call"
_MILLISECOND, _SECOND = 10**6, 10**9


def recognises(document: Json) -> bool:
    return isinstance(document.get("messages"), list) and (
        str(fields.at(document, "info", "id")).startswith("ses_")
        or fields.at(document, "messages", 0, "info", "role") is not None
    )


def read(documents: Iterable[Any]) -> Transcript:
    (document,) = documents
    session_id = fields.at(document, "info", "id")
    transcript = Transcript("opencode", session_id if isinstance(session_id, str) else "")
    transcript.read_each(document["messages"], lambda message: _add_message(transcript, message), "a message")
    return transcript


def _add_message(transcript: Transcript, message: Json) -> None:
    info, parts = (
        fields.mapping(message.get("info"), "`info`"),
        fields.objects(message.get("parts"), "`parts`"),
    )
    if info.get("role") == "user":
        _add_user_message(transcript, parts, _time(info, "created"))
    elif info.get("role") == "assistant":
        _add_assistant_message(transcript, info, parts)
    else:
        raise ValueError("its role is neither `user` nor `assistant`")


def _add_user_message(transcript: Transcript, parts: list[Json], time: int) -> None:
    own, added = list[str](), list[str]()
    for part in parts:
        if part.get("type") in ("text", "subtask") and not part.get("ignored"):
            (added if part.get("synthetic") else own).append(
                fields.text(first(part, "text", "prompt"), "a text")
            )
    if own:
        transcript.start_turn("\n".join(own), time)
    transcript.add_context("\n".join(added))


def _add_assistant_message(transcript: Transcript, info: Json, parts: list[Json]) -> None:
    model, created = fields.text(info.get("modelID"), "the model"), _time(info, "created")
    previous = transcript.turn.replies[-1] if transcript.turn.replies else None
    reply = transcript.add_reply(created, model)
    for part in parts:
        kind = fields.text(part.get("type"), "a part's type")
        if kind == "step-start" and reply.usage:  # Early versions keep a whole turn in one message.
            reply = transcript.add_reply(created, model)
        elif kind == "step-finish":
            reply.usage = _usage(part)
        elif kind == "text":
            reply.text += fields.text(part.get("text"), "a text")
        elif kind == "tool":
            _add_call(transcript, reply, part)
        elif kind not in (*_BOOKKEEPING, "step-start"):
            transcript.add_unknown("a part", kind, part)
    reply.usage = reply.usage or _usage(info)
    if not reply.calls:
        reply.time = _time(info, "completed")
    if info.get("finish") == "tool-calls" and not any(part.get("type") == "tool" for part in parts):
        transcript.add_gap(_NO_TOOL_PART)
    if info.get("summary") is True:  # It compacts the history, and is no answer.
        reply.text = previous.text if previous and not previous.calls else ""
    else:
        _end_message(transcript, info, reply)


def _end_message(transcript: Transcript, info: Json, reply: TranscriptReply) -> None:
    """Notes whether the turn is over. The agent also stops when the user refuses a call."""
    error = fields.mapping(info.get("error"), "`error`")
    is_over = bool(_time(info, "completed")) and info.get("finish") != "tool-calls"
    was_refused = any(call.failed and str(call.result).startswith(_REFUSALS) for call in reply.calls)
    transcript.is_finished = bool(error) or is_over or was_refused
    if error and error.get("name") != "MessageAbortedError":
        transcript.turn.error = str(fields.at(error, "data", "message") or error.get("name"))


def _add_call(transcript: Transcript, reply: TranscriptReply, part: Json) -> None:
    state = fields.mapping(part.get("state"), "a call's state")
    metadata = fields.mapping(state.get("metadata"), "a call's metadata")
    call_id, name = fields.text(part.get("callID"), "an id"), fields.text(part.get("tool"), "a name")
    call = transcript.add_call(
        reply, TranscriptCall(call_id, name, state.get("input"), _time(state, "start"))
    )
    reply.text = ""
    if state.get("status") in ("completed", "error"):
        # It turns a call of an unknown tool into one of `invalid`, which then succeeds.
        failed = state["status"] == "error" or name == "invalid"
        call.finish(first(state, "output", "error"), _time(state, "end"), failed=failed)
    # A command that fails still has the status `completed`.
    call.exit_code = fields.whole_number(metadata.get("exit"))
    call.is_cut = metadata.get("truncated") is True
    if name == "task":
        child = fields.text(metadata.get("sessionId"), "the sub-agent's id")
        call.starts_agent, call.agent_ids = bool(child) or not call.failed, (child,) if child else ()


def _time(holder: Json, name: str) -> int:
    time = fields.at(holder, "time", name)
    return fields.scaled(time, _SECOND if fields.is_in_seconds(time) else _MILLISECOND, "a time")


def _usage(holder: Json) -> TranscriptUsage | None:
    tokens = fields.mapping(holder.get("tokens"), "`tokens`")
    paths = (("input",), ("cache", "read"), ("cache", "write"), ("output",), ("reasoning",), ("total",))
    fresh, cached, written, output, reasoning, total = (
        fields.count(fields.at(tokens, *path), "a count of tokens") for path in paths
    )
    given, cost = fresh + cached + written, holder.get("cost")
    if not given:
        return None
    # Whether `output` includes reasoning depends on the version and the provider.
    output += 0 if total == given + output else reasoning
    return TranscriptUsage(given, output, cached, written, cost if type(cost) is float else None)
