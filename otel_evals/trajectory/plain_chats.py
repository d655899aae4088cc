"""Builds the run of a plain message list in one pass, about four times faster than turn by turn.

Chats have many short turns, and most of what `rebuild` looks for in each cannot occur in them. Whatever is
not plain is left to it, and a test holds the two to the same result.
"""

from typing import Any

from otel_evals.dialects.approvals import asks_for_approval
from otel_evals.dialects.history import is_notice
from otel_evals.dialects.resolver import producer_of
from otel_evals.dialects.special_tools import MASKED_NAMES
from otel_evals.dialects.values import MASK_INITIALS, recorded
from otel_evals.model.run import Invocation, Memory, ModelCall, Recall, Run, Turn
from otel_evals.telemetry.records import Span
from otel_evals.telemetry.transcripts import keys
from otel_evals.trajectory.approvals import mark_denials
from otel_evals.trajectory.offered_tools import read_offers, records_offers
from otel_evals.trajectory.ordering import numbered_steps
from otel_evals.trajectory.span_tree import Node
from otel_evals.trajectory.tool_calls import merged_calls
from otel_evals.trajectory.trace import Trace

_SCOPE = f"{keys.SCOPE}.message_list"


def plain_chat(trace: Trace) -> Run | None:
    """Returns the run of a message list that has no gap and an answer in each turn, or else None."""
    nodes = trace.nodes
    if not nodes or nodes[0].span.scope != _SCOPE or trace.gaps or trace.links:
        return None
    chat = _Chat(nodes)
    turns = [chat.turn(number) for number in range(1, len(chat.by_turn) + 1)]
    calls = merged_calls(chat.tools)
    # A reply that neither asks for a tool nor ends its turn may spell a call in its text.
    if None in turns or len(set(chat.askers)) + chat.answers < len(chat.model_calls):
        return None
    if any(
        call.result is None or call.name in MASKED_NAMES or asks_for_approval(call.result) for call in calls
    ):
        return None
    mark_denials(calls, [])
    for call, asker in zip(calls, chat.askers, strict=True):
        call.model_call = asker
    root, agent = nodes[0].span, nodes[0].name()
    steps = numbered_steps(calls, [agent] * len(turns), list(range(len(turns))))
    for step in steps:
        step.turn, step.start, step.end = step.invocation + 1, 0, 0
    plans = frozenset([node.plan for node in nodes])
    dialects, settings = producer_of(plans)
    run = Run(
        id=str(root.resource.get(keys.RUN_ID)),
        trace_ids=[trace.key],
        agent=agent,
        conversation=list(filter(None, turns)),
        recall=Recall(Memory(system_prompts=list(dict.fromkeys(chat.system_prompts)))),
        steps=steps,
        invocations=chat.invocations,
        model_call_list=chat.model_calls,
        gaps=[],
        read_offers=read_offers if records_offers(plans) else None,
        span_id=root.span_id,
        dialects=dialects,
        settings=settings,
        spans=[span for spans in chat.by_turn for span in spans],
    )
    run.input, run.output = run.turns[0].input, run.last_turn.output
    return run


class _Chat:
    """Sorts a chat's nodes into turns. They come with all the roots first, and then in order."""

    def __init__(self, nodes: list[Node]) -> None:
        self.by_turn: list[list[Span]] = []
        self.tools: list[Node] = []
        self.askers: list[int] = []
        """For each of `tools`, the index of the model call that asked for it."""
        self.model_calls: list[ModelCall] = []
        self.invocations: list[Invocation] = []
        self.system_prompts: list[str] = []
        self.answers = 0
        for node in nodes:
            span = node.span
            if node.up is None:
                node.scope = len(self.by_turn)
                self.by_turn.append([span])
                continue
            node.scope = scope = node.up.scope
            self.by_turn[scope].append(span)
            if node.role == "tool":
                self.tools.append(node)
                self.askers.append(len(self.model_calls) - 1)
            else:
                model = span.attributes.get("gen_ai.response.model")
                self.model_calls.append(ModelCall(span.span_id, 0, 0, scope, model, turn=scope + 1))

    def turn(self, number: int) -> Turn | None:
        """Returns the turn, or None if it is not plain."""
        spans = self.by_turn[number - 1]
        root, last = spans[0], spans[-1]
        values = root.attributes
        text = _only_text(values.get("gen_ai.input.messages"))
        if text is None or is_notice(text) or keys.GAPS in values:
            return None
        if last is root:
            is_closing = 1 < number == len(self.by_turn) and "gen_ai.system_instructions" not in values
            return Turn(number, text, closing=True, spans=spans) if is_closing else None
        # A turn may end with a call, as when the agent hands the user over.
        answer = _only_text(last.attributes.get("gen_ai.output.messages"))
        if answer is None and last.name == "chat":
            return None
        self.answers += answer is not None
        self.system_prompts += filter(None, values.get("gen_ai.system_instructions", ()))
        self.invocations.append(Invocation(values.get("gen_ai.agent.name"), root.span_id, 0, 0))
        return Turn(number, text, answer, span_id=root.span_id, spans=spans)


def _only_text(messages: Any) -> str | None:
    try:
        (message,) = messages
        (part,) = message["parts"]
        text = part["content"]
    except (TypeError, ValueError, KeyError):
        return None
    if type(text) is not str or not text:
        return None
    # Some clients write a reply's calls as a JSON list in its text.
    return text if text[0] not in MASK_INITIALS or (recorded(text) and not text.startswith('[{"')) else None
