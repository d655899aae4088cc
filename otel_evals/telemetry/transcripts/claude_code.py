"""Reads Claude Code's session files, and what `--output-format stream-json` prints."""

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
    add_gap,
    text_of,
)

NAME = "Claude Code"
TYPICAL_KEYS = "parentUuid isSidechain toolUseResult leafUuid"
ONE_PER_FILE = True

_AGENT_TOOLS = ("Task", "Agent")
# It runs these side by side, and every other call by itself.
_CONCURRENT_TOOLS = frozenset((*_AGENT_TOOLS, "Read", "Grep", "Glob", "LS", "WebFetch", "WebSearch"))
# Some of these repeat calls, or list the tools on offer.
_BOOKKEEPING = frozenset(
    {"system", "summary", "file-history-snapshot", "queue-operation", "last-prompt", "stream_event"}
    | {
        "api-request",
        "api-request-blob",
        "api-request-shape",
        "tools-used",
        "tool_progress",
        "tool_use_summary",
    }
)
_OPENING_LINES = (
    *("summary", "system", "attachment", "progress", "queue-operation", "last-prompt"),
    *("custom-title", "ai-title", "mode", "permission-mode"),
)
_ATTACHED_TEXT = (
    *("file", "directory", "nested_memory", "edited_text_file", "selected_lines_in_ide"),
    *("environment", "session_context", "hook_additional_context"),
)
_ADDED_BY_THE_HARNESS = re.compile(
    r"\s*<(system-reminder|ide_opened_file|ide_selection)>.*?</\1>\s*", re.DOTALL
)
_LOCAL_ACTIVITY = ("<local-command-", "<bash-input>", "<bash-stdout>", "<bash-stderr>", "<user-memory-input>")
_NOTICES = ("<task-notification>", "<bash-notification>", "<agent-notification>", "<teammate-message")
_NO_MESSAGE = ("Stop hook feedback:", "Caveat: The messages below", "This session is being continued from")
_COMMAND = re.compile(r"<command-(?:name|args)>([^<]*)")
_EXIT_CODE = re.compile(r"(?:Error: )?Exit code (-?\d{1,10})\b")
_CUT_OUTPUT = re.compile(r"\A<persisted-output>|\.\.\. \[\d+ (?:lines|characters) truncated\] \.\.\.")
_UNSEEN_CALL = "a tool call started whose request is not in the transcript"


def recognises(line: Json) -> bool:
    kind = line.get("type")
    if kind in ("user", "assistant"):
        return isinstance(line.get("message"), dict)
    if "session_id" in line:
        return kind == "system" and line.get("subtype") == "init"
    # Other exports have a `type` and a `sessionId` too, as Langfuse's observations do.
    return kind == "file-history-snapshot" or (
        kind in _OPENING_LINES and ("sessionId" in line or "leafUuid" in line)
    )


def read(lines: Iterable[Any]) -> Transcript:
    session = _Session()
    session.main.transcript.read_each(lines, session.add, "a line")
    return session.finish()


def starts_a_turn(line: Json) -> bool:
    """Returns whether the line is surely a message of the user to the main agent."""
    if line.get("type") != "user" or line.get("isSidechain") or line.get("parent_tool_use_id"):
        return False
    content = fields.at(line, "message", "content")
    return not _results_in(content) and _classify(line, _own_words(content)) == "message"


def _results_in(content: Any) -> list[Json]:
    blocks = content if isinstance(content, list) else ()
    return [block for block in blocks if isinstance(block, dict) and block.get("type") == "tool_result"]


def _own_words(content: Any) -> str:
    text, start = text_of(content), 0
    while added := _ADDED_BY_THE_HARNESS.match(text, start):
        start = added.end()
    # A picture with no words is a message too.
    return text[start:] or ("[image]" if fields.at(content, 0, "type") == "image" else "")


def _classify(line: Json, words: str) -> str:
    """Returns what a `user` line with no result is. Most are not the user's message."""
    if words.startswith(_NOTICES):
        return "notice"
    if line.get("isMeta") or line.get("isCompactSummary") or line.get("isSynthetic") or not words:
        return "context"
    if words.startswith("[Request interrupted"):
        return "interruption"
    if words.startswith(("<command-name>", "<command-message>")):
        return "command"
    if words.startswith(_LOCAL_ACTIVITY):
        return "local"
    return "context" if words.startswith(_NO_MESSAGE) else "message"


class _Thread:
    """The lines of one agent: the main one, or a sub-agent."""

    def __init__(self, transcript: Transcript) -> None:
        self.transcript = transcript
        self._reply: TranscriptReply | None = None
        self._reply_key: Any = None
        self._command: tuple[str, int] | None = None
        """A slash command, which starts a turn only if the model replies to it."""
        self._early_results: dict[str, tuple[Json, Any, int, TranscriptTurn]] = {}
        """A quick tool's result can be written before its call."""

    def add(self, line: Json) -> None:
        message = fields.mapping(line.get("message"), "`message`")
        if "content" not in message:
            raise ValueError("its message has no content")
        time = fields.instant(line.get("timestamp"), "`timestamp`")
        if line["type"] == "assistant":
            self._add_reply(line, message, time)
        elif results := _results_in(message["content"]):
            for block in results:
                self._add_result(block, first(line, "toolUseResult", "tool_use_result"), time)
        else:
            self._add_user_line(line, message["content"], time)

    def add_queued(self, content: Any) -> None:
        """Adds a message that reached the agent while it worked."""
        words, turn = _own_words(content), self.transcript.turn
        if words.startswith("<task-notification>"):
            turn.notices = (*turn.notices, words)
        elif words.startswith(_NOTICES):
            self.transcript.add_context(words)
        elif words:
            turn.inputs.append(words)

    def _add_user_line(self, line: Json, content: Any, time: int) -> None:
        transcript, words = self.transcript, _own_words(content)
        kind = _classify(line, words)
        if kind == "message":
            transcript.start_turn(words, time)
            self._reply = self._command = None
        elif kind == "command":
            self._command = " ".join(filter(None, _COMMAND.findall(words))), time
        elif kind == "interruption":
            transcript.is_finished = True
        elif kind == "notice":
            self.add_queued(content)
        elif kind == "local":
            self._command = None
        elif line.get("isCompactSummary") and not transcript.turns:
            transcript.has_earlier_turns = True
        if kind in ("context", "local") or (kind == "message" and words != content):
            transcript.add_context(text_of(content))

    def _add_reply(self, line: Json, message: Json, time: int) -> None:
        transcript, model = self.transcript, fields.text(message.get("model"), "the model")
        if model == "<synthetic>" and not (line.get("isApiErrorMessage") or line.get("error")):
            return
        if self._command:
            transcript.start_turn(*self._command)
            self._reply = self._command = None
        if model == "<synthetic>":
            transcript.turn.error = text_of(message["content"]) or "the model's API gave an error"
            transcript.is_finished = True
            return
        # A reply is written one block a line, each with the reply's id and its usage so far.
        key = message.get("id"), line.get("requestId")
        if self._reply is None or key != self._reply_key:
            self._reply, self._reply_key = transcript.add_reply(time, model), key
            self._reply.id = fields.text(message.get("id"), "the id")
        reply, known = self._reply, len(self._reply.calls)
        provider_messages.add_content(transcript, reply, message["content"], time)
        reply.usage = provider_messages.anthropic_usage(message.get("usage")) or reply.usage
        for call in reply.calls[known:]:
            call.runs_alone, call.starts_agent = call.name not in _CONCURRENT_TOOLS, call.name in _AGENT_TOOLS
        if not reply.calls:
            reply.time = time
        is_answer = bool(reply.text) or message.get("stop_reason") == "end_turn"
        transcript.is_finished = is_answer and message.get("stop_reason") != "tool_use"
        for call in reply.calls[known:] if self._early_results else ():
            if early := self._early_results.pop(call.id, None):
                self._add_result(*early[:3])

    def finish(self) -> Transcript:
        for *_, turn in self._early_results.values():
            add_gap(turn, NO_CALL)
        return self.transcript

    def _add_result(self, block: Json, details: Any, time: int) -> None:
        call_id = fields.text(block.get("tool_use_id"), "a result's id")
        if not self.transcript.has_call(call_id):
            self._early_results[call_id] = block, details, time, self.transcript.turn
            return
        call = provider_messages.add_tool_result(self.transcript, block, time, failed=False)
        self.transcript.is_finished = False
        if self._reply and self._reply.id in ("", "REDACTED"):
            self._reply = None  # With no id to go by, a result ends the reply.
        if call is not None:
            _read_details(call, details if isinstance(details, dict) else {})


def _read_details(call: TranscriptCall, details: Json) -> None:
    text = call.result if isinstance(call.result, str) else ""
    if call.failed and (code := _EXIT_CODE.match(text)):
        call.exit_code = int(code[1])
    if ("truncated] ..." in text or text.startswith("<")) and _CUT_OUTPUT.search(text):
        call.is_cut = True
    if isinstance(agent_id := details.get("runId" if call.name == "Workflow" else "agentId"), str):
        call.agent_ids, call.starts_agent = (agent_id,), True
    if details.get("totalToolUseCount") == 0 or text.startswith(
        ("<tool_use_error>", "Agent type '", "Permission ")
    ):
        call.starts_agent = False  # There are no calls to miss.
    elif isinstance(count := details.get("totalToolUseCount"), int):
        call.subagent_calls = count


def _is_in_background(call: TranscriptCall) -> bool:
    return bool(fields.at(call.arguments, "run_in_background")) or str(call.result).startswith("Async agent")


class _Session:
    """Hands each line of a file to the agent that it belongs to."""

    def __init__(self) -> None:
        self.main = _Thread(Transcript("claude-code"))
        self._is_subagent_file: bool | None = None
        self._others: dict[str, _Thread] = {}
        self._thread_of_line: dict[str, _Thread] = {}
        self._started: dict[str, TranscriptTurn] = {}

    def add(self, line: Json) -> None:
        kind, transcript = fields.text(line.get("type"), "`type`"), self.main.transcript
        if kind in ("user", "assistant"):
            self._add_message(line)
        elif kind == "attachment":
            self._add_attachment(fields.mapping(line.get("attachment"), "`attachment`"))
        elif kind == "progress":
            self._add_progress(line, fields.mapping(line.get("data"), "`data`"))
        elif kind == "call-started":
            self._started[fields.text(line.get("toolUseId"), "an id")] = transcript.turn
        elif kind == "result" and "session_id" in line:
            transcript.is_finished = True
            if line.get("is_error"):
                transcript.turn.error = str(line.get("result") or line.get("subtype"))
        elif kind not in _BOOKKEEPING:
            transcript.add_unknown("a line", kind, line)

    def _add_message(self, line: Json, thread: _Thread | None = None) -> None:
        uuid = fields.text(line.get("uuid"), "`uuid`")
        if uuid in self._thread_of_line and uuid not in ("", "REDACTED"):
            return
        self._thread_of_line[uuid] = thread = thread or self._thread_for(line)
        thread.add(line)

    def _thread_for(self, line: Json) -> _Thread:
        is_side = line.get("isSidechain") is True
        if self._is_subagent_file is None:
            self._is_subagent_file = is_side
        if is_side and not self._is_subagent_file:  # Early versions keep sub-agents in the main file.
            earlier = self._thread_of_line.get(str(line.get("parentUuid")), self.main)
            name = str(line.get("agentId") or line.get("uuid"))
            return self._other(name) if earlier is self.main or "agentId" in line else earlier
        if call_id := fields.text(line.get("parent_tool_use_id"), "an id"):
            return self._other(call_id)
        session_id = first(line, "agentId" if is_side else "sessionId", "sessionId", "session_id")
        self.main.transcript.id = fields.text(session_id, "the session id") or self.main.transcript.id
        return self.main

    def _other(self, agent_id: str) -> _Thread:
        if agent_id not in self._others:
            self._others[agent_id] = _Thread(Transcript("subagent", agent_id))
        return self._others[agent_id]

    def _add_attachment(self, attachment: Json) -> None:
        transcript = self.main.transcript
        if attachment.get("type") == "queued_command":
            self.main.add_queued(attachment.get("prompt"))
        elif attachment.get("type") in _ATTACHED_TEXT:
            transcript.add_context(fields.as_json_text(attachment).replace("\\n", "\n"))
        elif attachment.get("type") == "max_turns_reached":
            transcript.turn.error, transcript.is_finished = "it reached the limit of --max-turns", True
        else:
            self._look_for_calls("an attachment", attachment)

    def _look_for_calls(self, noun: str, holder: Json) -> None:
        """Notes a gap for an unknown `tool_use` alone, since hooks' commands here also look like calls."""
        if 'tool_use"' in fields.as_json_text(holder):
            self.main.transcript.add_unknown(noun, str(holder.get("type")), holder)

    def _add_progress(self, line: Json, data: Json) -> None:
        """Adds a sub-agent's line, which some versions report as the progress of its call."""
        inner = data.get("message")
        if isinstance(inner, dict) and inner.get("type") in ("user", "assistant"):
            call_id = fields.text(line.get("parentToolUseID"), "an id")
            thread = self._other(fields.text(data.get("agentId"), "`agentId`") or call_id)
            thread.transcript.started_by = call_id
            self._add_message(inner, thread)
        else:
            self._look_for_calls("progress", data)

    def finish(self) -> Transcript:
        transcript = self.main.finish()
        transcript.subagents = [thread.finish() for thread in self._others.values()]
        ended = {call.id for call in transcript.calls() if call.is_done and not _is_in_background(call)}
        for subagent in transcript.subagents:
            if not subagent.is_finished and (subagent.started_by or subagent.id) in ended:
                # Its last reply is only in the result of the call.
                subagent.add_reply(subagent.turn.replies[-1].time if subagent.turn.replies else 0)
                subagent.is_finished = True
        for call_id, turn in self._started.items():
            if not any(one.has_call(call_id) for one in (transcript, *transcript.subagents)):
                add_gap(turn, _UNSEEN_CALL)
        return transcript
