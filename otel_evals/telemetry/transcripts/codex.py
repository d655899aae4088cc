"""Reads Codex's rollout files, which lie under `~/.codex/sessions`."""

import re
from collections.abc import Iterable
from typing import Any

from otel_evals.telemetry.formats import fields
from otel_evals.telemetry.formats.fields import Json, first
from otel_evals.telemetry.transcripts import provider_messages
from otel_evals.telemetry.transcripts.transcript import (
    NO_CALL,
    Transcript,
    TranscriptCall,
    TranscriptReply,
    TranscriptTurn,
    TranscriptUsage,
    add_gap,
    may_hold_a_call,
    result_of,
    text_of,
)

NAME = "Codex"
TYPICAL_KEYS = "session_meta response_item turn_context event_msg"
ONE_PER_FILE = True

# `compacted` repeats earlier items as the new history.
_BOOKKEEPING = ("compacted", "world_state", "token_usage_record", "inter_agent_communication_metadata")
# Their settings and messages can look like calls.
_SILENT_EVENTS = ("agent_message", "task_started", "thread_settings_applied", "guardian_assessment")
_ADDED_BY_THE_HARNESS = ("<", "# AGENTS.md instructions", "Warning: ")
_REFUSAL = re.compile(
    r"unsupported (?:custom tool )?call|failed to parse function arguments|execution error: |Script failed\n"
    r"|(?:apply_patch verification|exec_command|write_stdin|collab spawn) failed"
    r"|(?:Wall time: .*\n)?aborted(?: by user|$)|(?:patch|exec command) rejected"
)
_CUT_OUTPUT = re.compile(r"…\d+ (?:tokens|chars) truncated…|\[\.\.\. (?:omitted \d+|output truncated)")
_UUID_7 = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-7")
_COPYING_TAKES = 10**9
_NESTED = "exec-"
"""The start of the ids of the calls that a script makes in code mode."""


def recognises(line: Json) -> bool:
    kinds = ("session_meta", "response_item", "turn_context", "event_msg")
    return (line.get("type") in kinds and "payload" in line) or line.get("record_type") == "state"


def read(lines: Iterable[Any]) -> Transcript:
    rollout = _Rollout()
    rollout.transcript.read_each(lines, rollout.add, "a line")
    rollout.count_tokens(is_last=True)
    for call_id, turn in rollout.unmatched.items():
        if not rollout.transcript.has_call(call_id):
            add_gap(turn, NO_CALL)
    return rollout.transcript


class _Rollout:
    """Follows one file. Items hold the work, and events say which messages were the user's."""

    def __init__(self) -> None:
        self.transcript = Transcript("codex")
        self._model = ""
        self._reply: TranscriptReply | None = None
        """The reply that the model's next item would belong to."""
        self._unconfirmed: tuple[str, int] | None = None
        """A message in the user's role that no event has named yet."""
        self._forked_at = 0
        """Not 0 while the lines are a copy of another session's."""
        self._total: Any = None
        self.unmatched: dict[str, TranscriptTurn] = {}
        """The ids of the calls that an event told of while no item had asked for them."""
        self._uncounted: list[TranscriptUsage] = []

    def add(self, line: Json) -> None:
        kind = fields.text(line.get("type"), "`type`")
        if "payload" not in line:  # The earliest versions write bare items.
            return self._add_item(line, 0) if kind else None
        payload = fields.mapping(line["payload"], "`payload`")
        time = fields.instant(line.get("timestamp"), "`timestamp`")
        if self._forked_at and self._is_copied(payload, time):
            return None
        if kind == "response_item":
            self._add_item(payload, time)
        elif kind == "event_msg":
            self._add_event(payload, time)
        elif kind == "session_meta":
            self._add_session(payload, time)
        elif kind == "turn_context":
            self._model = fields.text(payload.get("model"), "the model")
        elif kind not in _BOOKKEEPING:
            self.transcript.add_unknown("a line", kind, line)
        return None

    def _add_session(self, session: Json, time: int) -> None:
        if self.transcript.id:
            return  # It was resumed.
        self.transcript.id = fields.text(session.get("id"), "the session id")
        self.transcript.add_context(text_of(first(session, "base_instructions", "instructions")))
        if session.get("forked_from_id"):
            self.transcript.has_earlier_turns, self._forked_at = True, time

    def _is_copied(self, payload: Json, time: int) -> bool:
        """Returns whether a line is one of its parent's, which a fork starts with and stamps anew."""
        if payload.get("type") == "task_started":
            turn_id, own_id = str(payload.get("turn_id")), self.transcript.id
            # Such ids sort by their time of creation.
            are_ordered = _UUID_7.match(turn_id) and _UUID_7.match(own_id)
            is_own = turn_id[:13] >= own_id[:13] if are_ordered else time > self._forked_at + 5_000_000
        else:
            is_own = time > self._forked_at + _COPYING_TAKES
        if is_own:
            self._forked_at = 0
        elif payload.get("type") == "token_count":
            self._total = fields.at(payload, "info", "total_token_usage") or self._total
        return not is_own

    def _add_item(self, item: Json, time: int) -> None:
        kind, transcript = fields.text(item.get("type"), "an item's type"), self.transcript
        if kind == "message" and item.get("role") == "assistant":
            reply = self._open_reply(time)
            reply.text = ""  # Only the last of its messages can be the answer.
            provider_messages.add_content(transcript, reply, item.get("content"), time)
            transcript.is_finished = item.get("phase") != "commentary"
        elif kind in ("message", "agent_message"):
            text = text_of(item.get("content"))
            transcript.add_context(text)
            if item.get("role", "user") == "user" and not text.startswith(_ADDED_BY_THE_HARNESS):
                self._unconfirmed = None if self._is_latest_input(text) else (text, time)
        elif kind == "reasoning":
            self._open_reply(time)
        elif kind in provider_messages.SILENT_ITEMS or kind == "ghost_snapshot":
            return
        elif kind.endswith("_call"):
            call = provider_messages.add_call_item(transcript, self._open_reply(time), item, time)
            call.runs_alone = call.name == "apply_patch"
        elif kind.endswith("_call_output"):
            self._add_output(item, time)
        else:
            transcript.add_unknown("an item", kind, item)

    def _open_reply(self, time: int) -> TranscriptReply:
        if self._unconfirmed and self.transcript.is_finished:
            self._start_turn(*self._unconfirmed)
        self._unconfirmed, self.transcript.is_finished = None, False
        if self._reply is None:
            self._reply = self.transcript.add_reply(time, self._model)
            self.count_tokens()
        elif not self._reply.calls:
            self._reply.time = time
        return self._reply

    def _is_latest_input(self, text: str) -> bool:
        turns = self.transcript.turns
        return bool(turns) and turns[-1].inputs == [text] and not turns[-1].replies

    def _start_turn(self, text: str, time: int) -> None:
        if not self._is_latest_input(text):
            self.count_tokens(is_last=True)
            self.transcript.start_turn(text, time)
        self._reply = self._unconfirmed = None

    def _add_output(self, item: Json, time: int) -> None:
        output = item.get("output")
        failed = fields.at(output, "success") is False
        result = result_of(output.get("content", output) if isinstance(output, dict) else output)
        text = result if isinstance(result, str) else ""
        failed = failed or _REFUSAL.match(text) is not None
        self._reply = None
        call = self.transcript.add_result(
            fields.text(item.get("call_id"), "an id"), result, time, failed=failed
        )
        if call is None:
            return
        call.is_cut = "truncated" in text and _CUT_OUTPUT.search(text) is not None
        if text.startswith('{"output":') or call.name == "spawn_agent":
            details = fields.from_json_text(text)
            _set_exit_code(call, fields.at(details, "metadata", "exit_code"))
            _add_agent(call, fields.at(details, "agent_id"))
            call.starts_agent = call.name == "spawn_agent" and not call.failed

    def _add_event(self, event: Json, time: int) -> None:
        kind, transcript = fields.text(event.get("type"), "an event's type"), self.transcript
        if kind == "token_count":
            self._add_tokens(fields.mapping(event.get("info"), "`info`"))
        elif kind == "user_message":
            self._start_turn(fields.text(event.get("message"), "the message"), time)
        elif kind == "item_completed" and fields.at(event, "item", "type") == "UserMessage":
            self._start_turn(text_of(event["item"].get("content")), time)
        elif kind in ("task_complete", "turn_complete", "turn_aborted", "error"):
            transcript.is_finished, self._reply = True, None
            if error := event.get("message") if kind == "error" else fields.at(event, "error", "message"):
                transcript.turn.error = str(error)
        elif kind == "item_completed":
            self._add_outcome(fields.mapping(event.get("item"), "`item`"), time)
        elif kind.endswith("_end") or kind == "sub_agent_activity":
            self._add_outcome(event, time)
        elif kind not in _SILENT_EVENTS:
            transcript.add_unknown("an event", kind, event)

    def _add_outcome(self, event: Json, time: int) -> None:
        """Takes from an event what the call's output leaves out, or a call that a script made."""
        call_id = str(first(event, "call_id", "event_id", "id"))
        call = self.transcript.waiting_call(call_id)
        if call is None and call_id.startswith(_NESTED) and self._reply:
            call = _nested_call(event, call_id, time)
            if call is not None:
                self.transcript.add_call(self._reply, call)
        if call is None:
            if _is_the_agents_own_call(event, call_id):
                self.unmatched[call_id] = self.transcript.turn
            return
        _set_exit_code(call, event.get("exit_code"))
        receivers = event.get("receiver_thread_ids")
        _add_agent(call, first(event, "new_thread_id", "agent_thread_id") or fields.at(receivers, 0))
        call.failed = call.failed or bool(
            event.get("success") is False
            or event.get("status") in ("failed", "declined")
            or fields.at(event, "result", "Err")
            or fields.at(event, "result", "Ok", "isError")
        )

    def _add_tokens(self, info: Json) -> None:
        total = info.get("total_token_usage")
        if total is None or total == self._total:
            return  # The same count is written again with each change of the rate limits.
        self._total, last = total, fields.mapping(info.get("last_token_usage"), "the usage")
        keys = ("input_tokens", "output_tokens", "cached_input_tokens", "cache_write_input_tokens")
        self._uncounted.append(TranscriptUsage(*(fields.count(last.get(key), f"`{key}`") for key in keys)))
        self.count_tokens()

    def count_tokens(self, *, is_last: bool = False) -> None:
        """Gives the waiting counts to the latest reply. Versions write them before it or after it."""
        turns = self.transcript.turns
        reply = turns[-1].replies[-1] if turns and turns[-1].replies else None
        if self._uncounted and reply and (reply.usage is None or is_last):
            reply.usage = TranscriptUsage.total([*self._uncounted, *filter(None, [reply.usage])])
            self._uncounted = []


def _is_the_agents_own_call(event: Json, call_id: str) -> bool:
    """Returns whether an item with this id must exist. That of a search has no id."""
    is_exempt = (
        call_id.startswith(_NESTED)
        or event.get("source") == "user_shell"
        or event.get("type") in ("web_search_end", "WebSearch", "sub_agent_activity", "SubAgentActivity")
    )
    return not is_exempt and (event.get("type") == "FileChange" or may_hold_a_call(event, lambda _: False))


def _nested_call(event: Json, call_id: str, time: int) -> TranscriptCall | None:
    """Returns a script's search or MCP call. Its commands and patches are read from the script itself."""
    kind, invocation = event.get("type"), event.get("invocation", event)
    if kind in ("web_search_end", "WebSearch"):
        call = TranscriptCall(call_id, "web_search", event.get("action"), time)
    elif kind in ("mcp_tool_call_end", "McpToolCall") and isinstance(invocation, dict):
        name = f"mcp__{invocation.get('server')}__{invocation.get('tool')}"
        call = TranscriptCall(call_id, name, invocation.get("arguments"), time)
    else:
        return None
    call.finish(fields.at(event, "result", "Ok") or event.get("result"), time)
    return call


def _set_exit_code(call: TranscriptCall, code: Any) -> None:
    if (number := fields.whole_number(code)) is not None:
        call.exit_code = number


def _add_agent(call: TranscriptCall, agent_id: Any) -> None:
    if isinstance(agent_id, str) and call.name == "spawn_agent":
        call.agent_ids = (agent_id,)
