"""Model calls, each counted once however many spans and logs record it."""

from bisect import bisect_right
from collections import deque
from collections.abc import Sequence
from itertools import pairwise
from operator import attrgetter

from msgspec import Struct

from otel_evals.dialects.messages import Message, Request, Result
from otel_evals.dialects.values import as_integer, as_name, parsed
from otel_evals.trajectory.span_tree import Node

_ASKING = frozenset({"tool_call", "tool_calls", "tool-calls", "tool_use", "function_call", "toolcalls"})
_MOST_RUNNING = 256
_by_start = attrgetter("start")


class ModelCallRecord(Struct, gc=False):
    """A model call while its run is being rebuilt."""

    nodes: list[Node]
    """The records of it, the one that stands for it first."""
    start: int
    end: int
    scope: int
    requests: Sequence[Request] = ()
    results: Sequence[Result] = ()
    """Of the tools that the provider ran itself."""
    text: str | None = None
    model: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None

    @property
    def reply_recorded(self) -> bool:
        return bool(self.requests) or self.text is not None

    @property
    def is_aside(self) -> bool:
        """Housekeeping, such as writing a session's title. It counts, but is no part of the dialogue."""
        return any(node.read(node.plan.aside) for node in self.nodes)

    def prompt(self) -> Sequence[Message]:
        for node in self.nodes:
            prompt = node.prompt()
            if any(message.text is not None or message.results for message in prompt):
                return prompt
        return ()

    def finished_to_ask(self) -> bool | None:
        """Whether the finish reason says that tools were asked for. None if it does not tell."""
        for node in self.nodes:
            reasons = parsed(node.read(node.plan.finish)) or [message.finish for message in node.reply()]
            # Semantic Kernel writes FinishReason.TOOL_CALLS.
            listed = reasons if isinstance(reasons, list) else [reasons]
            words = {str(reason).lower().removeprefix("finishreason.") for reason in listed if reason}
            if not words.isdisjoint(_ASKING):
                return True
            if words:
                # The Responses API has only a status, which is the same for a reply that asks.
                return None if node.plan.vague_finish or "completed" in words else False
        return None


def last_own_model_call(model_calls: list[ModelCallRecord]) -> ModelCallRecord | None:
    """The last that is neither housekeeping nor made inside a tool."""
    return next(
        (
            model_call
            for model_call in reversed(model_calls)
            if model_call.nodes[0].call < 0 and not model_call.is_aside
        ),
        None,
    )


def merged_model_calls(models: list[Node], logs: list[Node]) -> list[ModelCallRecord]:
    """The model calls in start order. `models` are spans with parents first; `logs` are in order of time."""
    model_calls = _innermost(models)
    model_calls.sort(key=_by_start)
    if logs:
        model_calls = _with_logs(model_calls, logs)
    for model_call in model_calls:
        for node in model_call.nodes:
            _fill(model_call, node)
    latest_end = -1
    for model_call in model_calls:
        if model_call.start < latest_end or model_call.start == model_call.end:
            return _in_dialogue_order(_without_copies(model_calls))
        latest_end = model_call.end
    return model_calls


def _innermost(models: list[Node]) -> list[ModelCallRecord]:
    """A model span around others is the same call, or the client's retries of it."""
    inner_counts: dict[int, int] = {}
    for node in models:
        if node.up and node.up.role == "model":
            inner_counts[id(node.up)] = inner_counts.get(id(node.up), 0) + 1
    model_calls = []
    for node in models:
        if inner_counts and id(node) in inner_counts:
            continue
        span = node.span
        model_call = ModelCallRecord([node], span.start, span.end, node.scope)
        outer = node.up
        while outer is not None and outer.role == "model" and inner_counts[id(outer)] == 1:
            model_call.nodes.append(outer)
            model_call.start = min(model_call.start, outer.span.start)
            outer = outer.up
        model_calls.append(model_call)
    return model_calls


def _with_logs(model_calls: list[ModelCallRecord], logs: list[Node]) -> list[ModelCallRecord]:
    """A log record adds to the latest call that had begun. Where there are no spans, it is the call."""
    if not model_calls:
        model_calls = [
            ModelCallRecord([log], log.span.start, log.span.end, log.scope)
            for log in logs
            if log.role == "model"
        ]
        model_calls.sort(key=_by_start)
        logs = [log for log in logs if log.role != "model"]
    starts = [model_call.start for model_call in model_calls]
    for log in logs:
        # Clocks of whole milliseconds can put the record at the very start of the next call.
        if index := bisect_right(starts, log.span.end - 1):
            model_calls[index - 1].nodes.append(log)
    return model_calls


def _fill(model_call: ModelCallRecord, node: Node) -> None:
    plan, values = node.plan, node.values
    if plan.input_tokens and model_call.input_tokens is None:
        model_call.input_tokens = as_integer(plan.input_tokens(values))
    if plan.output_tokens and model_call.output_tokens is None:
        model_call.output_tokens = as_integer(plan.output_tokens(values))
    if plan.model and model_call.model is None:
        model_call.model = as_name(plan.model(values))
    if plan.reply and not model_call.requests and model_call.text is None and (reply := plan.reply(values)):
        if len(reply) == 1:
            model_call.requests, model_call.results, model_call.text = (
                reply[0].requests,
                reply[0].results,
                reply[0].text,
            )
        else:
            model_call.requests = [request for message in reply for request in message.requests]
            model_call.results = [result for message in reply for result in message.results]
            model_call.text = _joined_text(reply)
        if model_call.text == "" and model_call.finished_to_ask():
            model_call.text = None  # The reply was all requests, whether or not they were recorded.


def _joined_text(reply: Sequence[Message]) -> str | None:
    """A streamed reply comes as pieces, of which only the last has a finish reason."""
    texts = [message for message in reply if message.text is not None]
    if sum(bool(message.finish) for message in texts) > 1:
        return texts[-1].text
    return "".join(message.text or "" for message in texts) if texts else None


def _without_copies(model_calls: list[ModelCallRecord]) -> list[ModelCallRecord]:
    """Merge the sibling spans that two instrumentations made of one call."""
    kept: list[ModelCallRecord] = []
    by_id: dict[str, deque[ModelCallRecord]] = {}
    by_kind: dict[tuple[str, bool], deque[ModelCallRecord]] = {}
    for model_call in model_calls:
        ids, convention = _response_ids(model_call), model_call.nodes[0].plan.convention
        groups = [by_id[one] for one in sorted(ids) if one in by_id] + [
            group
            for (other, has_ids), group in by_kind.items()
            if other != convention and not (ids and has_ids)
        ]
        running = (other for group in groups for other in group if other.end > model_call.start)
        twin = next((other for other in running if _is_copy(model_call, other)), None)
        if twin is None:
            kept.append(model_call)
            by_kind.setdefault((convention, bool(ids)), deque(maxlen=_MOST_RUNNING)).append(model_call)
        else:
            _merge(model_call, twin)
        for one in ids:
            by_id.setdefault(one, deque(maxlen=_MOST_RUNNING)).append(twin or model_call)
    return kept


def _merge(model_call: ModelCallRecord, twin: ModelCallRecord) -> None:
    if model_call.nodes[0].plan.rank < twin.nodes[0].plan.rank:
        twin.nodes, twin.scope = model_call.nodes + twin.nodes, model_call.scope
    else:
        twin.nodes += model_call.nodes
    for node in model_call.nodes:
        _fill(twin, node)


def _response_ids(model_call: ModelCallRecord) -> set[str]:
    return {found for node in model_call.nodes if (found := as_name(node.read(node.plan.response_id)))}


def _is_copy(model_call: ModelCallRecord, other: ModelCallRecord) -> bool:
    ids, other_ids = _response_ids(model_call), _response_ids(other)
    overlap = min(model_call.end, other.end) - model_call.start
    if ids and other_ids:
        # Mocks give every reply the same id, so the id alone proves nothing.
        return overlap > 0 and not ids.isdisjoint(other_ids) and _asks_the_same(model_call, other)
    conventions = {node.plan.convention for node in other.nodes}
    return (
        model_call.nodes[0].plan.convention not in conventions
        and 2 * overlap > min(model_call.end - model_call.start, other.end - other.start)
        and _asks_the_same(model_call, other)
    )


def _asks_the_same(model_call: ModelCallRecord, other: ModelCallRecord) -> bool:
    if not (model_call.reply_recorded and other.reply_recorded):
        return True
    return [request.id for request in model_call.requests] == [request.id for request in other.requests]


def _in_dialogue_order(model_calls: list[ModelCallRecord]) -> list[ModelCallRecord]:
    """Of calls that a coarse clock starts together, the one with the shorter history came first."""
    tied = {
        model_call.start
        for model_call, following in pairwise(model_calls)
        if model_call.start == following.start
    }
    return sorted(
        model_calls,
        key=lambda t: (t.start, len(t.prompt()), not t.requests) if t.start in tied else (t.start,),
    )
