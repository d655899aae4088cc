"""Reads a `messages` array of OpenAI's Chat or Responses API, or of Anthropic's."""

import re
from collections.abc import Iterable
from typing import Any

from otel_evals.telemetry.formats import fields
from otel_evals.telemetry.formats.fields import Json
from otel_evals.telemetry.transcripts import provider_messages
from otel_evals.telemetry.transcripts.transcript import (
    Transcript,
    TranscriptCall,
    TranscriptReply,
    result_of,
    text_of,
)

NAME = "OpenAI and Anthropic message lists"
TYPICAL_KEYS = "messages role assistant tool_calls tool_call_id"
ONE_PER_FILE = False

_ROLES = ("system", "developer", "user", "assistant")
_TRIED = 5
"""A list may start with a result or an item, where its history was trimmed."""
_USUAL_KEYS = frozenset(("role", "content", "tool_calls", "function_call", "refusal", "name", "id", "type"))
_RESPONSE_KEYS = frozenset(("choices", "response", "completion", "output"))
_CALL_AS_TEXT = re.compile(
    r"<tool_call>|<function[=_]|<invoke |\[TOOL_CALLS\]|^Action(?: Input)?: ", re.MULTILINE
)
_RESULT_AS_TEXT = ("Observation:", "OBSERVATION:", "<tool_response>", "<returncode>", "API output:")
_AS_TEXT = "the messages hold tool calls as text, which is not read"
_NO_RESULT = "a tool call has no result, so the list of messages is not complete"
_NO_REPLY = "the list of messages has no reply of the assistant"


def recognises(document: Json) -> bool:
    messages = fields.from_json_text(document.get("messages"))  # A table's cell holds them as text.
    return type(messages) is list and any(map(is_message, messages[:_TRIED])) and "spans" not in document


def is_message(record: Any) -> bool:
    return (
        type(record) is dict
        and record.get("role") in _ROLES
        and ("content" in record or "tool_calls" in record)
    )


def read(documents: Iterable[Any]) -> Transcript:
    (document,) = documents
    own_id = document.get("id")
    chat = _Messages(Transcript("assistant", str(own_id) if type(own_id) in (str, int) else ""), document)
    transcript = chat.transcript
    transcript.offered = document.get("tools")
    if "system" in document or "instructions" in document:
        transcript.add_context(text_of(fields.first(document, "system", "instructions")))
    transcript.read_each(fields.from_json_text(document["messages"]), chat.add, "a message")
    for key in _RESPONSE_KEYS.intersection(document):  # A logged request has its last reply beside the list.
        transcript.add_unknown("a key", key, {"": document[key]})
    if not any(turn.replies for turn in transcript.turns):
        transcript.add_gap(_NO_REPLY)
    for turn in transcript.turns if chat.results < chat.calls else ():
        if not all(call.is_done for reply in turn.replies for call in reply.calls):
            turn.gaps = (*turn.gaps, _NO_RESULT)
    return transcript


def _reads_as_an_error(result: Any) -> bool:
    return type(result) is str and result.startswith("Error")


def _spells_a_call(text: str) -> bool:
    return ("<" in text or "Action" in text or "[TOOL" in text) and _CALL_AS_TEXT.search(text) is not None


def _listed_call(record: Json) -> TranscriptCall:
    body = fields.mapping(record.get("function") or record.get("custom") or record, "a call")
    arguments = fields.first(body, "arguments", "input", "args")
    return TranscriptCall(
        fields.text(record.get("id"), "an id"), fields.text(body.get("name"), "a name"), arguments
    )


class _Messages:
    """Follows one list of messages."""

    def __init__(self, transcript: Transcript, document: Json) -> None:
        self.transcript = transcript
        self.calls = self.results = 0
        self._model = model if type(model := document.get("model")) is str else ""
        self._reply: TranscriptReply | None = None
        """The latest reply, until a result or the user follows it."""

    def add(self, message: Json) -> None:
        role = message.get("role")
        if role == "assistant":
            self._add_reply(message)
        elif role == "user":
            self._add_user_message(message.get("content"))
        elif role in ("tool", "function"):
            # SWE-agent writes a list of ids.
            call_id = message.get("tool_call_id") or fields.at(message, "tool_call_ids", 0)
            self._add_result(call_id, message.get("content"), message)
        elif role in ("system", "developer"):
            self.transcript.add_context(text_of(message.get("content")))
        elif role is None and "type" in message:
            self._add_item(message)
        else:
            raise ValueError("its role is not known")

    def _open_reply(self) -> TranscriptReply:
        """Returns the reply in progress, since the Responses API writes each part as an item of its own."""
        self._reply = self._reply or self.transcript.add_reply(0, self._model)
        return self._reply

    def _add_reply(self, message: Json) -> None:
        transcript, content = self.transcript, message.get("content")
        listed = message.get("tool_calls") or message.get("function_call")
        if not listed and not message.keys() <= _USUAL_KEYS:
            # Vercel's AI SDK keeps calls under `toolInvocations`, and LangChain under `additional_kwargs`.
            for key in sorted(message.keys() - _USUAL_KEYS):
                transcript.add_unknown("a key", key, {key: message[key]})
        if not (transcript.turns or listed or isinstance(content, list) or _spells_a_call(text_of(content))):
            transcript.add_context(text_of(content))  # It greets the user, who has not spoken yet.
            return
        if "type" not in message:
            self._reply = None  # In the Chat API, each message is a reply of its own.
        reply = self._open_reply()
        reply.text, known = "", len(reply.calls)
        if content := content or message.get("refusal"):
            provider_messages.add_content(transcript, reply, content)
        if listed:
            for record in fields.objects([listed] if isinstance(listed, dict) else listed, "`tool_calls`"):
                transcript.add_call(reply, _listed_call(record))
            reply.text = ""
        elif _spells_a_call(reply.text):
            transcript.add_gap(_AS_TEXT)
        self.calls += len(reply.calls) - known

    def _add_user_message(self, content: Any) -> None:
        self._reply = None
        if type(content) is list:
            blocks = [block for block in content if isinstance(block, dict)]
            results = [block for block in blocks if block.get("type") == "tool_result"]
            for block in results:
                self._add_result(block.get("tool_use_id"), block.get("content"), block)
            if results:
                self.transcript.add_context(text_of(content))
                return
            for block in blocks:
                if "text" not in block:
                    self.transcript.add_unknown("a block", str(block.get("type")), block)
        text = text_of(content)
        if text.startswith(_RESULT_AS_TEXT):
            self.transcript.add_gap(_AS_TEXT)
        else:
            self.transcript.add_user_message(text)

    def _add_result(self, call_id: Any, content: Any, holder: Json) -> None:
        self._reply = None
        result, flag = content if type(content) is str else result_of(content), holder.get("is_error")
        failed = flag if type(flag) is bool else holder.get("status") == "error" or _reads_as_an_error(result)
        if self.transcript.add_result(fields.text(call_id, "a result's id"), result, failed=failed):
            self.results += 1

    def _add_item(self, item: Json) -> None:
        kind = fields.text(item["type"], "an item's type")
        if kind == "reasoning" or kind in provider_messages.SILENT_ITEMS:
            return
        if kind.endswith("_call"):
            provider_messages.add_call_item(self.transcript, self._open_reply(), item)
            self.calls += 1
        elif kind.endswith("_call_output"):
            self._add_result(item.get("call_id"), item.get("output"), item)
        else:
            self.transcript.add_unknown("an item", kind, item)
