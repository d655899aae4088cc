"""Writes a transcript as one trace of GenAI spans, with a root span for each turn."""

from otel_evals.telemetry.records import STATUS_ERROR, Attributes, Span
from otel_evals.telemetry.transcripts import keys
from otel_evals.telemetry.transcripts.transcript import (
    Transcript,
    TranscriptCall,
    TranscriptReply,
    TranscriptTurn,
    TranscriptUsage,
)

_TICK = 1000
"""What a span lasts where the file's times do not tell it from the next."""
_LONGEST_ERROR = 2000


def write_spans(transcript: Transcript, trace_id: str, name: str, scope: str) -> list[Span]:
    """Returns the spans of the conversation called `name`."""
    turns = transcript.turns
    if not any(turn.replies or turn.error or turn.gaps or turn.subagents for turn in turns):
        return []  # The user left before the agent did anything.
    if turns[-1].replies and not transcript.is_finished:
        transcript.add_gap(keys.CUT_OFF)
        turns[-1].replies[-1].text = ""  # It was a remark along the way, and no answer.
    resource = _resource(transcript, name)
    writer, clock = _SpanWriter(trace_id, scope, is_timed=keys.UNTIMED not in resource), 0
    for number, turn in enumerate(turns, 1):
        writer.resource, writer.gaps = resource | {keys.TURN: number}, []
        root = writer.add_agent(transcript, turn, "", clock)
        clock = root.end
        if writer.gaps:
            root.attributes[keys.GAPS] = list(dict.fromkeys(writer.gaps))
        if not turn.replies and (turn is not turns[-1] or number == 1):
            # The user spoke again first. With no answer, the span would seem to have lost its children.
            root.attributes["gen_ai.output.messages"] = _message("assistant", "")
    return writer.spans


def _resource(transcript: Transcript, name: str) -> Attributes:
    turns = transcript.turns
    resource: Attributes = {"service.name": transcript.agent, keys.RUN_ID: name}
    times = [reply.time for turn in turns for reply in turn.replies] or [turns[0].start]
    if not all(times):
        resource[keys.UNTIMED] = True
    if transcript.has_earlier_turns or not turns[0].inputs:
        resource[keys.HAS_EARLIER_TURNS] = True
    return resource


def _message(role: str, text: str) -> list[Attributes]:
    return [{"role": role, "parts": [{"type": "text", "content": text}]}]


class _SpanWriter:
    """Makes spans in the order of the file, which is right even where its times go backwards."""

    def __init__(self, trace_id: str, scope: str, *, is_timed: bool) -> None:
        self.spans: list[Span] = []
        self.resource: Attributes = {}
        self.gaps: list[str] = []
        self._trace_id, self._scope, self._is_timed = trace_id, scope, is_timed

    def _after(self, clock: int, time: int) -> int:
        return time if self._is_timed and time > clock else clock + _TICK

    def _add(self, name: str, parent_id: str, start: int, end: int, attributes: Attributes) -> Span:
        span_id = f"{len(self.spans) + 1:016x}"
        span = Span(
            self._trace_id, span_id, parent_id, name, start, end, attributes, self.resource, self._scope
        )
        self.spans.append(span)
        return span

    def add_agent(self, transcript: Transcript, turn: TranscriptTurn, parent_id: str, clock: int) -> Span:
        attributes: Attributes = {
            "gen_ai.operation.name": "invoke_agent",
            "gen_ai.agent.name": transcript.agent,
        }
        if turn.inputs or turn.notices:
            texts = (*turn.inputs, *turn.notices)
            attributes["gen_ai.input.messages"] = [one for text in texts for one in _message("user", text)]
        if turn.context:
            attributes["gen_ai.system_instructions"] = list(turn.context)
        # The turn's last model call may be a sub-agent's.
        answer = turn.replies[-1].text if turn.subagents and turn.replies else None
        if answer := turn.answer or answer:
            attributes["gen_ai.output.messages"] = _message("assistant", answer)
        if transcript.offered:
            attributes["gen_ai.tool.definitions"] = transcript.offered
        clock = self._after(clock, turn.start or (turn.replies[0].time - _TICK if turn.replies else 0))
        span = self._add(f"invoke_agent {transcript.agent}", parent_id, clock, clock, attributes)
        self.gaps += turn.gaps
        for child, child_turn in turn.subagents:
            end = self.add_agent(child, child_turn, span.span_id, span.start).end
            clock = clock if self._is_timed else end
        for reply in turn.replies:
            clock = self._add_reply(reply, span.span_id, clock)
        span.end = clock + _TICK
        if turn.error:
            span.status, span.status_message = STATUS_ERROR, turn.error[:_LONGEST_ERROR]
        return span

    def _add_reply(self, reply: TranscriptReply, parent_id: str, clock: int) -> int:
        """Adds a model call and its tool calls, and returns when the last of them ended."""
        parts = [_request(call) for call in reply.calls]
        if reply.text or not parts:
            parts.append({"type": "text", "content": reply.text})
        attributes: Attributes = {
            "gen_ai.operation.name": "chat",
            "gen_ai.output.messages": [{"role": "assistant", "parts": parts}],
        }
        if reply.model:
            attributes["gen_ai.response.model"] = reply.model
        if reply.usage:
            attributes |= _usage(reply.usage)
        earliest = latest = self._after(clock + _TICK, reply.time)
        self._add("chat", parent_id, clock + _TICK, earliest, attributes)
        for call in reply.calls:
            if call.is_done or call.subagents:
                end = self._add_call(call, parent_id, latest if call.runs_alone else earliest)
                latest = max(latest, end)
                earliest = end if call.runs_alone else earliest
        return latest

    def _add_call(self, call: TranscriptCall, parent_id: str, clock: int) -> int:
        attributes: Attributes = {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": call.name,
            "gen_ai.tool.call.id": call.id or None,
            "gen_ai.tool.call.arguments": call.arguments,
            keys.CUT_RESULT if call.is_cut else "gen_ai.tool.call.result": call.result,
        }
        if call.exit_code is not None:
            attributes["process.exit.code"] = call.exit_code
        start = self._after(clock, call.start)
        span = self._add(
            f"execute_tool {call.name}", parent_id, start, self._after(start, call.end), attributes
        )
        for child, turn in call.subagents:
            end = self.add_agent(child, turn, span.span_id, start if self._is_timed else span.end).end
            if not (self._is_timed and call.end):
                span.end = end + _TICK
        if call.failed:
            span.status = STATUS_ERROR
            span.status_message = call.result[:_LONGEST_ERROR] if isinstance(call.result, str) else ""
        return span.end


def _request(call: TranscriptCall) -> Attributes:
    request = {"type": "tool_call", "id": call.id or None, "name": call.name}
    return request if call.is_done else request | {"arguments": call.arguments}


def _usage(usage: TranscriptUsage) -> Attributes:
    counts: Attributes = {
        "gen_ai.usage.input_tokens": usage.input,
        "gen_ai.usage.output_tokens": usage.output,
        "gen_ai.usage.cache_read.input_tokens": usage.cached,
        "gen_ai.usage.cache_creation.input_tokens": usage.cache_written,
    }
    return counts | {"gen_ai.usage.cost": usage.cost} if usage.cost else counts
