"""Reads a prompt from its end, since only the last few of its messages are new in each model call."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

from msgspec import Raw, Struct, json

from otel_evals.dialects.indexed import LazyList
from otel_evals.dialects.messages import Message, continued, read_messages, read_prompt
from otel_evals.dialects.special_tools import RESULT_HEADING
from otel_evals.dialects.values import at, parsed
from otel_evals.telemetry.records import Deferred, decoded

_SHORT_TEXT = 600
_LONG_TEXT = 4000
_SHORT_LIST = 2
_RECENT_TURNS = 2
_SUMMARY = (
    r"(?i:(?:here is (?:a|the) )?(?:summary of (?:the |our )?(?:previous |earlier )?conversation"
    r"|(?:previous )?conversation summary)\b[^\n]{0,30}[:\n])|This session is being continued from"
)
# Frameworks speak in the user's role: ADK for other agents, ReAct loops for tools, Claude Code for its jobs.
_NOTICE = re.compile(
    rf"For context:(?:\s*\[|\s*$| below is a transcript)|<task-notification>|{RESULT_HEADING}|{_SUMMARY}"
)


class _AgentState(Struct, gc=False):
    """A whole request, or LangGraph's state."""

    messages: list[Raw]


_split = json.Decoder(list[Raw] | _AgentState).decode


class Opening(Struct, gc=False):
    """What the end of a prompt says about the turn that it belongs to."""

    inputs: list[str]
    """The user's latest messages, in order. They are several when no other message lies between them."""
    is_fresh: bool
    """Nothing follows them, so the agent's work on them starts here."""
    notices: list[str]
    """What the framework said in the user's role after them."""
    has_history: bool = False
    """Some dialogue comes before them."""
    previous_answer: str | None = None
    previous_input: str | None = None


def is_notice(text: str) -> bool:
    """Says whether a framework wrote this message in the user's role."""
    return _NOTICE.match(text) is not None


def is_summary(text: str) -> bool:
    """Returns whether a framework wrote this text in place of the conversation's earlier messages."""
    return re.search(rf"(?m)^[#<\[ ]{{0,4}}(?:{_SUMMARY})", text) is not None


def user_text(message: Message) -> str | None:
    """Returns the user's own words in a message, if it holds any."""
    text = message.text
    return text if text and message.role == "user" and not message.results and not is_notice(text) else None


def read_backwards(value: Any, role: str = "user") -> Iterator[Message] | None:
    """Returns the messages in a value from last to first, each decoded when it is reached, or None.

    `role` is for content that names none.
    """
    value = decoded(value)
    items = _items(value, _SHORT_TEXT)
    if items is None:
        messages = read_messages(value, role)
        return reversed(messages) if messages else None
    lazily = _backwards(items, role)
    last = next(lazily, None)
    return None if last is None else chain((last,), lazily)


def _backwards(items: Sequence[Any], role: str) -> Iterator[Message]:
    for item in reversed(items):
        yield from reversed(read_messages(str(item, "utf-8") if type(item) is Raw else item, role))


class _RecentReader:
    """Reads prompts. In a tool loop each is the one before with more at its end, and only that is decoded."""

    def __init__(self) -> None:
        self._latest: tuple[Any, list[Message] | None] = None, None

    def __call__(self, value: Any) -> list[Message] | None:
        """Returns a prompt's first message and its last two turns, or the whole of a short one."""
        earlier, messages = self._latest
        added = _items_after(value, earlier) if messages else None
        if messages and added and all(type(item) is dict and not _is_an_input(item) for item in added):
            messages = continued(messages, added)
        else:
            messages = _read_recent(value)
        self._latest = value, messages
        return messages


read_recent = _RecentReader()


def _items_after(value: Any, earlier: Any) -> list[Any] | None:
    """Returns the further items, if `value` is a list that goes on from `earlier` and is read as that was."""
    if type(value) is str and type(earlier) is str:
        end = len(earlier) - 1
        if value[end - 1 : end + 1] != "}," or len(earlier) <= _LONG_TEXT < len(value):
            return None
        rest = (
            parsed(f"[{value[end + 1 :]}")
            if earlier[end] == "]" and value.startswith(earlier[:end])
            else None
        )
        return rest if type(rest) is list else None
    return (
        value.items_after(earlier) if isinstance(value, Deferred) and isinstance(earlier, Deferred) else None
    )


def _read_recent(value: Any) -> list[Message] | None:
    value = decoded(value)
    items = _items(value, _LONG_TEXT)
    if items is None:
        return read_prompt(value)
    recent, turns, is_input = [], 0, False
    for place in range(len(items) - 1, 0, -1):
        recent.append(item := _decoded(items[place]))
        precedes_input, is_input = is_input, _is_an_input(item)
        turns += is_input and not precedes_input
        if turns == _RECENT_TURNS:
            break
    return read_prompt([_decoded(items[0]), *reversed(recent)])


def _is_an_input(item: Any) -> bool:
    role = item.get("role") if type(item) is dict else at(item, "role")
    return role not in ("assistant", "tool") and any(map(user_text, read_messages(item, "user")))


def _items(value: Any, shortest: int) -> Sequence[Any] | None:
    """Returns the items of a list of messages, still encoded, if it is worth reading in part."""
    if type(value) is LazyList:
        return value
    if type(value) is str and len(value) > shortest:
        try:
            whole = _split(value)
        except (ValueError, RecursionError):
            return None
        value = whole if isinstance(whole, list) else whole.messages
    return value if type(value) is list and len(value) > _SHORT_LIST else None


def _decoded(item: Any) -> Any:
    return parsed(str(item, "utf-8")) if type(item) is Raw else item


def opening_of(backwards: Iterator[Message]) -> Opening | None:
    """Reads a prompt back to the user's previous message. Returns None if its text was not recorded."""
    opening = Opening([], True, [])
    is_recorded = has_wordless_input = False
    for message in backwards:
        if message.role == "system":
            continue
        is_recorded = is_recorded or bool(message.text)
        if text := user_text(message):
            opening.inputs.insert(0, text)
        elif _is_wordless_input(message):
            has_wordless_input = opening.is_fresh
        # A message with no words is a picture after an answer, and an approval after a request.
        elif opening.inputs or (has_wordless_input and _is_an_answer(message)):
            _read_history(opening, message, backwards)
            break
        else:
            opening.is_fresh = has_wordless_input = False
            if message.role == "user" and message.text and is_notice(message.text):
                opening.notices.insert(0, message.text)
    return opening if is_recorded else None


def _read_history(opening: Opening, latest: Message, earlier: Iterator[Message]) -> None:
    opening.has_history = True
    opening.previous_answer = latest.text if _is_an_answer(latest) else None
    opening.previous_input = next(filter(None, map(user_text, earlier)), None)


def _is_wordless_input(message: Message) -> bool:
    return message.role == "user" and message.text is None and not message.results


def _is_an_answer(message: Message) -> bool:
    return message.role == "assistant" and (message.text is not None or not message.requests)
