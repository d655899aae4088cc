"""Collects a run's model calls, each counted once however many spans and logs record it."""

from bisect import bisect_right
from collections import deque
from collections.abc import Sequence
from itertools import pairwise
from math import isfinite
from operator import attrgetter
from typing import Any

from msgspec import Struct

from otel_evals.dialects.messages import Message, Request, Result
from otel_evals.dialects.providers import Finish, meaning_of_finish
from otel_evals.dialects.values import as_count, as_integer, as_name, parsed
from otel_evals.model.run import ModelCall
from otel_evals.telemetry.records import STATUS_ERROR
from otel_evals.trajectory.span_tree import Node

_MOST_TELLING: tuple[Finish, ...] = ("asking", "suspect", "unknown", "vague", "final")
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
    unread: int = 0
    """How many parts of its reply we do not understand, and may be tool calls."""
    provider: str | None = None
    cost: float | None = None
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None

    @property
    def failed(self) -> bool:
        return any(node.span.status == STATUS_ERROR or "error.type" in node.values for node in self.nodes)

    @property
    def reply_recorded(self) -> bool:
        return bool(self.requests) or self.text is not None

    @property
    def is_aside(self) -> bool:
        """Returns whether it is housekeeping, such as writing a title, and no part of the dialogue."""
        for node in self.nodes:  # noqa: SIM110 - a generator takes three times as long
            if node.plan.aside and node.plan.aside(node.values):
                return True
        return False

    def prompt(self) -> Sequence[Message]:
        """Returns what the model was given, without the older turns of a long conversation."""
        for node in self.nodes:
            prompt = node.recent_prompt()
            for message in prompt:
                if message.text is not None or message.results:
                    return prompt
        return ()

    def finish(self) -> Finish | None:
        """Returns what the finish reason says about tool calls, or None if none was recorded."""
        for node in self.nodes:
            if meanings := {meaning_of_finish(str(reason)) for reason in _finish_reasons(node) if reason}:
                meaning = min(meanings, key=_MOST_TELLING.index) if len(meanings) > 1 else meanings.pop()
                return "vague" if meaning == "final" and node.plan.vague_finish else meaning
        return None

    def finished_to_ask(self) -> bool | None:
        """Returns whether the finish reason says that tools were asked for, or None if it does not tell."""
        finish = self.finish()
        return finish == "asking" if finish in ("asking", "final") else None

    def as_model_call(self, invocation: int) -> ModelCall:
        """Returns the call in its final form."""
        return ModelCall(
            self.nodes[0].span.span_id or None,
            self.start,
            self.end,
            invocation,
            self.model,
            self.input_tokens,
            self.output_tokens,
            1,
            self.provider,
            self.cost,
            self.cached_tokens,
            self.cache_write_tokens,
        )


def _finish_reasons(node: Node) -> list[Any]:
    reasons = parsed(node.read(node.plan.finish)) or [message.finish for message in node.reply()]
    return reasons if isinstance(reasons, list) else [reasons]


def last_own_model_call(model_calls: list[ModelCallRecord]) -> ModelCallRecord | None:
    """Returns the last call that is neither housekeeping nor made inside a tool."""
    for model_call in reversed(model_calls):
        if model_call.nodes[0].call < 0 and not model_call.is_aside:
            return model_call
    return None


def merged_model_calls(models: list[Node], logs: list[Node]) -> list[ModelCallRecord]:
    """Returns the model calls in start order. `models` have parents first, and `logs` are in time order."""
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


def with_reply_alone(model: Node) -> ModelCallRecord:
    """Returns the call that a span records, with its reply and without its usage."""
    (model_call,) = _innermost([model])
    for node in model_call.nodes:
        if not model_call.requests and (reply := node.reply()):
            _fill_reply(model_call, node, reply)
    return model_call


def _innermost(models: list[Node]) -> list[ModelCallRecord]:
    """Returns a call for each innermost span. One around it is the same call, or holds its retries."""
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
        while outer is not None and outer.role == "model" and inner_counts.get(id(outer), 1) == 1:
            model_call.nodes.append(outer)
            model_call.start = min(model_call.start, outer.span.start)
            outer = outer.up
        model_calls.append(model_call)
    return model_calls


def _with_logs(model_calls: list[ModelCallRecord], logs: list[Node]) -> list[ModelCallRecord]:
    """Adds each log record to the latest call that had begun. Where there are no spans, it is the call."""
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
    """Gives the call whatever this record has and the earlier ones lacked."""
    plan, values = node.plan, node.values
    if plan.input_tokens and model_call.input_tokens is None:
        model_call.input_tokens = as_count(plan.input_tokens(values))
    if plan.output_tokens and model_call.output_tokens is None:
        model_call.output_tokens = as_count(plan.output_tokens(values))
    if plan.model and model_call.model is None:
        model_call.model = as_name(plan.model(values))
    if plan.provider and model_call.provider is None:
        model_call.provider = as_name(plan.provider(values))
    if plan.is_itemised:
        _fill_usage(model_call, node)
    if plan.reply and not model_call.requests and (reply := node.reply()):
        _fill_reply(model_call, node, reply)


def _fill_reply(model_call: ModelCallRecord, node: Node, reply: Sequence[Message]) -> None:
    first = reply[0]
    if len(reply) > 1:
        first = _as_one_message(reply, are_choices=len(_finish_reasons_of_choices(node)) == len(reply))
    if first.unread:
        model_call.unread = max(model_call.unread, first.unread)
    # A second account replaces the first one's text only if it also shows calls.
    if model_call.text is None or first.requests:
        model_call.requests, model_call.results, model_call.text = first.requests, first.results, first.text
    if model_call.text == "" and model_call.finished_to_ask():
        model_call.text = None  # The reply was all requests, whether or not they were recorded.


def _finish_reasons_of_choices(node: Node) -> list[Any]:
    reasons = parsed(node.read(node.plan.finish))
    return reasons if isinstance(reasons, list) else []


def _as_one_message(reply: Sequence[Message], *, are_choices: bool) -> Message:
    """Joins the items or streamed pieces of a reply. Of several choices, the first gives the text."""
    texts = [message for message in reply if message.text is not None]
    if are_choices and not any(message.results for message in reply):
        texts = texts[:1]
    elif sum(bool(message.finish) for message in texts) > 1:
        # Only the last piece of a stream has a finish reason, so these are whole messages.
        texts = texts[-1:]
    return Message(
        role="assistant",
        text="".join(message.text or "" for message in texts) if texts else None,
        requests=[request for message in reply for request in message.requests],
        results=[result for message in reply for result in message.results],
        unread=sum(message.unread for message in reply),
    )


def _fill_usage(model_call: ModelCallRecord, node: Node) -> None:
    """Reads the cost and the kinds of tokens."""
    plan = node.plan
    if plan.cost and model_call.cost is None:
        model_call.cost = _dollars(plan.cost(node.values))
    if plan.cached_tokens and model_call.cached_tokens is None:
        model_call.cached_tokens = as_integer(plan.cached_tokens(node.values))
    if plan.cache_write_tokens and model_call.cache_write_tokens is None:
        model_call.cache_write_tokens = as_integer(plan.cache_write_tokens(node.values))
    reasoning = (plan.reasoning_tokens and as_integer(plan.reasoning_tokens(node.values))) or 0
    total = (plan.total_tokens and as_integer(plan.total_tokens(node.values))) or 0
    _add_uncounted_tokens(model_call, reasoning, total)


def _add_uncounted_tokens(model_call: ModelCallRecord, reasoning: int, total: int) -> None:
    """Adds the cached and reasoning tokens that the two main counts left out."""
    cached = (model_call.cached_tokens or 0) + (model_call.cache_write_tokens or 0)
    taken, given = model_call.input_tokens or 0, model_call.output_tokens or 0
    # A part cannot exceed its whole, and a total above the sum shows that parts were counted apart.
    if cached > taken or (given and 0 < cached <= total - taken - given):
        taken += cached
    if reasoning > given:
        given += reasoning
    if taken and total - taken > given:
        given = total - taken
    model_call.input_tokens, model_call.output_tokens = taken or None, given or None


def _dollars(value: Any) -> float | None:
    """Returns a recorded cost. Producers write 0 for a model whose price they do not know."""
    try:
        cost = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return cost if cost > 0 and isfinite(cost) else None


def _without_copies(model_calls: list[ModelCallRecord]) -> list[ModelCallRecord]:
    """Merges the spans that two instrumentations made of one call."""
    kept: list[ModelCallRecord] = []
    by_id: dict[str, deque[ModelCallRecord]] = {}
    by_source: dict[tuple[tuple[str, str], bool], deque[ModelCallRecord]] = {}
    for model_call in model_calls:
        ids, source = _response_ids(model_call), _source(model_call.nodes[0])
        groups = [by_id[one] for one in sorted(ids) if one in by_id] + [
            group
            for (other, has_ids), group in by_source.items()
            if other != source and not (ids and has_ids)
        ]
        running = (other for group in groups for other in group if other.end > model_call.start)
        twin = next((other for other in running if _is_copy(model_call, other)), None)
        if twin is None:
            kept.append(model_call)
            by_source.setdefault((source, bool(ids)), deque(maxlen=_MOST_RUNNING)).append(model_call)
        else:
            _merge(model_call, twin)
        for one in ids:
            by_id.setdefault(one, deque(maxlen=_MOST_RUNNING)).append(twin or model_call)
    return kept


def _source(node: Node) -> tuple[str, str]:
    """Returns what tells one instrumentation from another."""
    return node.plan.convention, node.span.scope


def _merge(model_call: ModelCallRecord, twin: ModelCallRecord) -> None:
    if model_call.nodes[0].plan.rank < twin.nodes[0].plan.rank:
        twin.nodes, twin.scope = model_call.nodes + twin.nodes, model_call.scope
    else:
        twin.nodes += model_call.nodes
    if any(request.id for request in model_call.requests) and not any(one.id for one in twin.requests):
        twin.requests = model_call.requests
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
    node = model_call.nodes[0]
    if any(_source(node) == _source(one) for one in other.nodes):
        return False
    if node.plan.convention == other.nodes[0].plan.convention and not _is_the_same_model(model_call, other):
        return False  # One convention has an instrumentation for each provider's client.
    shorter = min(model_call.end - model_call.start, other.end - other.start)
    return 2 * overlap > shorter and _asks_the_same(model_call, other)


def _is_the_same_model(model_call: ModelCallRecord, other: ModelCallRecord) -> bool:
    """Returns whether both name one model, though one may add its provider or its date."""
    one, two = model_call.model, other.model
    return one is not None and two is not None and (one in two or two in one)


def _asks_the_same(model_call: ModelCallRecord, other: ModelCallRecord) -> bool:
    if not (model_call.reply_recorded and other.reply_recorded):
        return True
    ours, theirs = _own_requests(model_call), _own_requests(other)
    return len(ours) == len(theirs) and all(
        one.id == two.id if one.id and two.id else one.name == two.name
        for one, two in zip(ours, theirs, strict=True)
    )


def _own_requests(model_call: ModelCallRecord) -> list[Request]:
    """Returns the requests but for those that the provider ran, which only some instrumentations keep."""
    hosted = {result.id for result in model_call.results}
    return [request for request in model_call.requests if request.id not in hosted]


def _in_dialogue_order(model_calls: list[ModelCallRecord]) -> list[ModelCallRecord]:
    """Sorts the calls. Of those that a coarse clock starts together, the shorter history came first."""
    tied = {
        model_call.start
        for model_call, following in pairwise(model_calls)
        if model_call.start == following.start
    }
    return sorted(
        model_calls,
        key=lambda m: (m.start, len(m.prompt()), not m.requests) if m.start in tied else (m.start,),
    )
