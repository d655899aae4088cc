"""Defines the conversation that every transcript format builds, message by message.

Times are nanoseconds since the epoch, and 0 where the file has none.
"""

import re
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from msgspec import Struct, field

from otel_evals.telemetry.formats.fields import Json

NO_CALL = "the transcript has the result of a call that it does not show"
_SOUNDS_LIKE_A_CALL = re.compile(r"tool|call|function|exec|command|invo[ck]", re.IGNORECASE)
_CALL_KEYS = frozenset(
    ("tool", "tool_name", "toolName", "tool_calls", "toolCalls", "function", "functionCall", "function_call")
)
_ARGUMENT_KEYS = ("input", "arguments", "args")
_CALL_ID_KEYS = ("call_id", "callID", "tool_use_id", "toolUseId", "toolUseID", "tool_call_id", "id")


class TranscriptUsage(Struct, gc=False):
    """The tokens of one model call. `input` includes the cached ones, and `output` those of reasoning."""

    input: int
    output: int
    cached: int = 0
    cache_written: int = 0
    cost: float | None = None

    @staticmethod
    def total(parts: "Sequence[TranscriptUsage]") -> "TranscriptUsage":
        counts = ((part.input, part.output, part.cached, part.cache_written) for part in parts)
        return TranscriptUsage(*map(sum, zip(*counts, strict=True)))


class TranscriptCall(Struct, eq=False, gc=False):
    """A tool call. Until `is_done`, it was only asked for."""

    id: str
    name: str
    arguments: Any
    start: int = 0
    end: int = 0
    is_done: bool = False
    result: Any = None
    is_cut: bool = False
    """The file holds only part of the result."""
    failed: bool = False
    exit_code: int | None = None
    runs_alone: bool = False
    """The agent runs it after the earlier calls of its reply, and before the later ones."""
    starts_agent: bool = False
    """It started a sub-agent that may have made calls."""
    agent_ids: Sequence[str] = ()
    """The ids of the sub-agents that it started or spoke to."""
    subagent_calls: int = 0
    """How many calls it says that they made."""
    subagents: "Sequence[tuple[Transcript, TranscriptTurn]]" = ()

    def finish(self, result: Any, time: int = 0, *, failed: bool = False) -> None:
        self.is_done, self.result, self.end, self.failed = True, result, time, failed or self.failed


class TranscriptReply(Struct, eq=False, gc=False):
    """One reply of the model."""

    time: int = 0
    model: str = ""
    id: str = ""
    text: str = ""
    calls: list[TranscriptCall] = field(default_factory=list)
    usage: TranscriptUsage | None = None


class TranscriptTurn(Struct, eq=False, gc=False):
    """One message of the user, and the agent's work on it."""

    inputs: list[str]
    """That message, and any that the user added while the agent worked. Empty if it is not in the file."""
    start: int = 0
    replies: list[TranscriptReply] = field(default_factory=list)
    notices: Sequence[str] = ()
    """The reports of background work that woke the agent."""
    context: Sequence[str] = ()
    """System prompts, and what the harness told the model in the user's name."""
    answer: str | None = None
    """Set only where the answer is not the last reply's text."""
    error: str = ""
    gaps: Sequence[str] = ()
    subagents: "Sequence[tuple[Transcript, TranscriptTurn]]" = ()
    """The work of sub-agents that no call of this turn started."""


class Transcript:
    """One agent's side of a conversation."""

    def __init__(self, agent: str, own_id: str = "") -> None:
        self.agent = agent
        self.id = own_id
        self.turns: list[TranscriptTurn] = []
        self.offered: Any = None
        """The definitions of the agent's tools."""
        self.is_finished = True
        """Whether its last turn is over, by an answer, an error or an interruption."""
        self.has_earlier_turns = False
        """Whether the model had a history that is not among `turns`."""
        self.continued_in = ""
        """The name of the file that holds the rest."""
        self.subagents: list[Transcript] = []
        """Those that its own file holds."""
        self.expected_subagents: list[tuple[TranscriptTurn, list[str]]] = []
        """The names of those that no call started, each with its turn."""
        self.file_name = ""
        self.folder_name = ""
        """For a sub-agent of a Claude Code workflow, this is the id of the workflow's run."""
        self.started_by = ""
        """For a sub-agent, the id of its call."""
        self._waiting: dict[str, deque[TranscriptCall]] = {}
        self._context: list[str] = []

    @property
    def turn(self) -> TranscriptTurn:
        """The latest turn. A file that starts in the middle of one gets a turn with no message."""
        return self.turns[-1] if self.turns else self.start_turn(None)

    def start_turn(self, text: str | None, time: int = 0) -> TranscriptTurn:
        if self.turns and not (self.turns[-1].inputs or self.turns[-1].replies):
            turn = self.turns[-1]  # It was made to hold what came before the first message.
        else:
            self.turns.append(turn := TranscriptTurn([]))
        turn.inputs, turn.start = [] if text is None else [text], time
        if self._context:
            turn.context, self._context = self._context, []
        return turn

    def add_user_message(self, text: str, time: int = 0) -> None:
        """Starts a turn, unless the agent has not yet replied to the message before."""
        if self.turns and not self.turns[-1].replies:
            self.turns[-1].inputs.append(text)
        else:
            self.start_turn(text, time)

    def add_context(self, text: str) -> None:
        if not text:
            return
        if not self.turns:
            self._context.append(text)
        elif isinstance(context := self.turns[-1].context, list):
            context.append(text)
        else:
            self.turns[-1].context = [text]

    def add_reply(self, time: int = 0, model: str = "") -> TranscriptReply:
        turn = self.turn
        turn.error = ""  # The agent got past it.
        turn.replies.append(reply := TranscriptReply(time, model))
        return reply

    def add_call(self, reply: TranscriptReply, call: TranscriptCall) -> TranscriptCall:
        if not call.name:
            raise ValueError("a tool call has no name")
        waiting = self._waiting.get(call.id)
        # Ids get reused, and a result then belongs to the latest reply that has its id.
        if waiting and reply.calls and waiting[-1] in reply.calls[-1:]:
            waiting.append(call)
        else:
            self._waiting[call.id] = deque((call,))
        reply.calls.append(call)
        return call

    def waiting_call(self, call_id: str) -> TranscriptCall | None:
        """Returns the call with this id that has no result yet."""
        waiting = self._waiting.get(call_id)
        while waiting and waiting[0].is_done:
            waiting.popleft()
        return waiting[0] if waiting else None

    def add_result(self, call_id: str, result: Any, time: int = 0, *, failed: bool) -> TranscriptCall | None:
        """Finishes a call and returns it. A result with no id is that of the first call still waiting."""
        call = self.waiting_call(call_id)
        if call is None and not call_id and self.turn.replies:
            call = next((one for one in self.turn.replies[-1].calls if not one.is_done), None)
        if call is not None:
            call.finish(result, time, failed=failed)
        elif not call_id or call_id not in self._waiting:
            self.add_gap(NO_CALL)
        return call

    def has_call(self, call_id: str) -> bool:
        return call_id in self._waiting

    def add_gap(self, message: str) -> None:
        add_gap(self.turn, message)

    def add_unknown(self, noun: str, kind: str, record: Json) -> None:
        """Notes a gap if a record of a kind that is not known may hold a call."""
        if may_hold_a_call(record, self.has_call):
            self.add_gap(
                f"the transcript has {noun} of an unknown kind{_named(kind)}, which may hold a tool call"
            )

    def read_each(self, records: Iterable[Any], read: Callable[[Json], None], noun: str) -> None:
        """Reads each record. One that is malformed becomes a gap and never stops the rest."""
        for record in records:
            try:
                if type(record) is not dict:
                    raise ValueError("it is not a JSON object")
                read(record)
            except ValueError as error:
                self.add_gap(f"{noun} of the transcript could not be read: {error}")

    def calls(self) -> Iterable[TranscriptCall]:
        return (call for turn in self.turns for reply in turn.replies for call in reply.calls)


def add_gap(turn: TranscriptTurn, message: str) -> None:
    if message not in turn.gaps[-20:]:
        turn.gaps = (*turn.gaps[-20:], message)


def _named(kind: str) -> str:
    """Returns the kind for a message if it is a plain word. Anything else may be trace content."""
    return f" (`{kind}`)" if re.fullmatch(r"[A-Za-z_-]{1,40}", kind) else ""


def may_hold_a_call(record: Json, is_known: Callable[[str], bool]) -> bool:
    """Returns whether any object in the record is shaped like a call, other than one already known."""
    waiting: list[Any] = [record]
    while waiting:
        value = waiting.pop()
        if isinstance(value, list):
            waiting += value
        elif isinstance(value, dict):
            if any(isinstance(one := value.get(key), str) and one and is_known(one) for key in _CALL_ID_KEYS):
                continue
            if _is_shaped_like_a_call(value):
                return True
            waiting += value.values()
    return False


def _is_shaped_like_a_call(value: Json) -> bool:
    kind = value.get("type")
    return bool(
        (isinstance(kind, str) and _SOUNDS_LIKE_A_CALL.search(kind))
        or any(value[key] for key in _CALL_KEYS.intersection(value))
        or ("name" in value and any(key in value for key in _ARGUMENT_KEYS))
        or value.keys() & {"call_id", "tool_use_id", "command"}
    )


def text_of(content: Any) -> str:
    """Returns the text of a message or a result, which is a string or a list of parts."""
    if type(content) is str:
        return content
    parts = content if isinstance(content, list) else [content]
    texts = (part.get("text") if isinstance(part, dict) else part for part in parts)
    return "\n".join(
        text.removesuffix("\n") if len(parts) > 1 else text for text in texts if type(text) is str
    )


def result_of(content: Any) -> Any:
    """Returns a result as text if it is text or parts, and otherwise as it is."""
    is_parts = isinstance(content, list) and any(
        isinstance(part, dict) and part.get("type") in ("text", "input_text", "image", "input_image")
        for part in content
    )
    return text_of(content) if is_parts or content is None else content
