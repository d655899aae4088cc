"""Adds the calls that only the messages show, as in a hand-written tool loop."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from operator import attrgetter

from otel_evals.dialects.messages import Message, Request
from otel_evals.dialects.resolver import Plan
from otel_evals.dialects.special_tools import gives_the_answer, handoff_tool, is_handoff, is_refusal
from otel_evals.dialects.unknown_spans import tool_named_by
from otel_evals.dialects.values import parsed
from otel_evals.model.run import UNNAMED_TOOL, Status
from otel_evals.telemetry.records import STATUS_ERROR
from otel_evals.trajectory.agents import Scope, same_name
from otel_evals.trajectory.dialogue import Dialogue, take_result
from otel_evals.trajectory.links import since_the_user_spoke
from otel_evals.trajectory.model_calls import ModelCallRecord
from otel_evals.trajectory.requests import Asked
from otel_evals.trajectory.span_tree import Node
from otel_evals.trajectory.tool_calls import Call, is_prefixed

_MOST_COMPARED = 256
_by_end = attrgetter("span.end")


def is_the_answer(call: Call, answer: str | None) -> bool:
    """Returns whether the call only carries the answer: LangChain offers an output schema as a tool."""
    return call.status == "requested" and answer is not None and parsed(answer) == call.arguments


def add_asked_calls(
    asked: list[Asked], calls: list[Call], scopes: list[Scope], dialogue: Dialogue, *, has_tool_spans: bool
) -> None:
    """Makes a call of each request that has no span: one that ran if anything shows it, else `requested`."""
    delegates = _Delegates(scopes, calls)
    handoffs = {call.model_call: call for call in calls if is_handoff(call.name)}
    for index, position, request in asked:
        model_call, following = dialogue.model_calls[index], dialogue.following(index)
        result = dialogue.result(index, position, request.id)
        if result is None and gives_the_answer(request.name):
            continue
        is_hosted = any(result is one for one in model_call.results)
        call = _call_without_span(request, *_interval(model_call, position, following, is_hosted), model_call)
        call.model_call, call.position = index, position
        # Some producers write nothing, or empty text, for a call that takes no arguments.
        if call.arguments == "" and dialogue.arguments(index, request.id) is not None:
            call.arguments = None
        if call.lacks_arguments:
            call.offer_arguments(dialogue.arguments(index, request.id))
        calls.append(call)
        if result:
            take_result(call, result)
        if delegates.claim(len(calls) - 1, model_call, following) or is_hosted:
            continue
        if is_handoff(call.name) and index in handoffs:
            # Only one handoff of a reply is carried out. The SDK marks that one's span as the error.
            call.status, handoffs[index].status, handoffs[index].error = "error", "ok", None
        elif result is None:
            call.status = "requested"
        elif call.status == "ok" and (has_tool_spans or _traces_tools(scopes[model_call.scope])):
            call.status = _status_without_a_span(call)


def _interval(
    model_call: ModelCallRecord, position: int, following: ModelCallRecord | None, is_hosted: bool
) -> tuple[int, int]:
    """Returns when a requested call ran. A provider runs its own tools in turn, while it replies."""
    if not is_hosted:
        return model_call.end, max(following.start if following else 0, model_call.end)
    width = (model_call.end - model_call.start) // len(model_call.requests)
    return model_call.start + position * width, model_call.start + (position + 1) * width


def _traces_tools(scope: Scope) -> bool:
    return scope.node is not None and any(dialect.traces_tools for dialect in scope.node.plan.dialects)


def _status_without_a_span(call: Call) -> Status:
    """Returns the status of an answered call, where its producer would have given it a span had it run."""
    if is_refusal(call.result):
        return "error"
    return "ok" if is_handoff(call.name) or gives_the_answer(call.name) else "requested"


def _call_without_span(request: Request, start: int, end: int, model_call: ModelCallRecord) -> Call:
    inside = model_call.nodes[0].call
    call = Call(request.name, start, end, model_call.scope, nodes=[], inside=inside, id=request.id)
    call.offer_arguments(request.arguments)
    return call


class _Delegates:
    """Holds the agents that no tool span started. One named like a request shows that it was carried out."""

    def __init__(self, scopes: list[Scope], calls: list[Call]) -> None:
        self._calls = calls
        self._by_tool: dict[str, list[tuple[int, int, Scope]]] = {}
        for index, scope in enumerate(scopes):
            if scope.name and scope.node and not (scope.node.up and scope.node.up.role == "tool"):
                self._by_tool.setdefault(handoff_tool(scope.name), []).append(
                    (scope.node.span.start, index, scope)
                )
        for candidates in self._by_tool.values():
            candidates.sort()
        self._members: dict[int, list[Call]] = {}
        for call in calls if self._by_tool else ():
            self._members.setdefault(call.scope, []).append(call)

    def claim(self, number: int, model_call: ModelCallRecord, following: ModelCallRecord | None) -> bool:
        """Ties the call to the agent that it started, and returns whether there is one."""
        call = self._calls[number]
        candidates = self._by_tool.get(call.name) or self._by_tool.get(handoff_tool(call.name)) or []
        place = bisect_left(candidates, (model_call.start,))
        if place == len(candidates) or (following and candidates[place][0] > following.start):
            return False
        _, index, scope = candidates.pop(place)
        assert scope.node is not None
        span = scope.node.span
        if scope.name and same_name(call.name, scope.name):
            call.start, call.end, call.nodes = span.start, span.end, [scope.node]
            call.offer_result(scope.node.read(scope.node.plan.answer))
            for member in self._members.get(index, ()):
                if member.inside == call.inside:
                    member.inside = number
        else:
            call.end = max(call.start, min(call.end, span.start))
        return True


def mark_failures_of_unknown_spans(nodes: list[Node], calls: list[Call]) -> None:
    """Fails each call known only from messages whose last span, of no known convention, says it failed."""
    unknown = sorted((node for node in nodes if node.plan.speaks_of_tools), key=_by_end)
    if not any(map(_has_failed, unknown)):
        return
    names = Counter((call.start, call.name) for call in calls)
    for call in calls:
        if call.nodes or call.status != "ok" or not call.id:
            continue
        first, last = (bisect_left(unknown, time, key=_by_end) for time in (call.start, call.end + 1))
        during = unknown[first:last][:_MOST_COMPARED]
        own = [node for node in during if call.id in node.values.values()]
        if not own and names[call.start, call.name] == 1:
            own = [
                one for one in during if is_prefixed(tool_named_by(one.values) or one.span.name, call.name)
            ]
        if own and _has_failed(own[-1]):
            call.status, call.error = "error", own[-1].error()


def _has_failed(node: Node) -> bool:
    return node.span.status == STATUS_ERROR or bool(node.read(node.plan.failed))


def add_refused_calls(model_calls: list[ModelCallRecord], calls: list[Call]) -> None:
    """Adds a failed, nameless call for each request that left neither a span nor a log record.

    Only where logs are seen to arrive too, since a lost span alone looks the same.
    """
    dialogue = Dialogue(model_calls)
    starts = sorted((call.scope, call.start) for call in calls)
    for index, model_call in enumerate(model_calls):
        first, following = model_call.nodes[0], dialogue.following(index)
        if not any(dialect.omits_refusals for dialect in first.plan.dialects) or following is None:
            continue
        ran = bisect_left(starts, (model_call.scope, model_call.start)) < bisect_left(
            starts, (model_call.scope, following.start)
        )
        if not ran and model_call.nodes[-1].is_log and model_call.finished_to_ask():
            calls.append(
                _call_without_span(Request(None, UNNAMED_TOOL), model_call.end, following.start, model_call)
            )
            calls[-1].model_call, calls[-1].status = index, "error"


def add_remembered_calls(
    model_calls: list[ModelCallRecord], calls: list[Call], *, whole_history: bool
) -> None:
    """Adds the calls that only a later prompt's history shows, because no reply that asked was recorded.

    The first prompt's history is an earlier run's, unless nothing marks where this one began.
    """
    known = {call.id for call in calls}
    asked: dict[int | None, list[Call]] = {}
    for call in calls:
        asked.setdefault(call.model_call, []).append(call)
    previous: dict[int, tuple[int, Sequence[Call]]] = {}
    for index, model_call in enumerate(model_calls):
        is_opening = model_call.nodes[0].is_known_to_open_a_turn()
        history = () if is_opening else since_the_user_spoke(model_call.prompt())
        if model_call.scope not in previous and not whole_history:
            known |= {request.id for message in history for request in message.requests}
        since, pending = previous.get(model_call.scope, (model_call.start, ()))
        # What the previous reply asked for came first, so it keeps the first half of the interval.
        remembered = _calls_in(
            history, known, (since + model_call.start + 1) // 2 if pending else since, model_call
        )
        for call in pending if remembered else ():
            call.end = max(call.start, min(call.end, remembered[0].start))
        calls += remembered
        previous[model_call.scope] = model_call.end, asked.get(index, ())


def _calls_in(
    history: Sequence[Message], known: set[str | None], since: int, model_call: ModelCallRecord
) -> list[Call]:
    """Returns the answered requests that are not `known`, spread in order from `since` to the model call."""
    results = {result.id: result for message in history for result in message.results}
    if results.keys() <= known:
        return []
    rounds = [
        fresh
        for message in history
        if (fresh := [r for r in message.requests if r.id and r.id not in known and r.id in results])
    ]
    width = max((model_call.start - since) // max(len(rounds), 1), 1)
    calls = []
    for place, requests in enumerate(rounds, -len(rounds)):
        for request in requests:
            known.add(request.id)
            calls.append(
                _call_without_span(
                    request,
                    model_call.start + place * width,
                    model_call.start + (place + 1) * width,
                    model_call,
                )
            )
            take_result(calls[-1], results[request.id])
    return calls


def calls_in_reply(agent: Node, known: Sequence[Call] = ()) -> list[Call]:
    """Returns the calls among an agent's own messages, but for the tools of the `known` calls."""
    reply, end = since_the_user_spoke(agent.reply()), agent.span.end
    names = {call.name for call in known}
    requests = [request for message in reply for request in message.requests]
    seen = {call.id for call in known if call.id} | {r.id for r in requests if r.id and r.name in names}
    model_call, taken = ModelCallRecord([agent], end, end, agent.scope), set[str | None](seen)
    calls = _calls_in(reply, taken, agent.span.start, model_call)
    for request in requests:
        if request.id not in taken and request.name not in names and not gives_the_answer(request.name):
            calls.append(_call_without_span(request, agent.span.start, end, model_call))
            calls[-1].status = "requested"
    return calls


def add_calls_of_agents(scopes: list[Scope], model_calls: list[ModelCallRecord], calls: list[Call]) -> None:
    """Adds the calls that only an agent's own messages show, as when the agent is hosted."""
    if model_calls and not [one for one in model_calls if not one.requests and one.text is None]:
        return
    has_tool_spans = any(call.nodes for call in calls)
    for agent in (scope.node for scope in scopes):
        if agent is None or agent.role != "agent" or not agent.plan.reply or agent.plan.runs_tools:
            continue
        hosted = {one.id for message in agent.reply() if message.requests for one in message.results}
        for call in calls_in_reply(agent, calls):
            if has_tool_spans and call.status == "ok" and call.id not in hosted:
                call.status = _status_without_a_span(call)
            calls.append(call)


def client_loops(active: list[Node], plans: frozenset[Plan]) -> list[Node]:
    """Returns the spans in which a model's client ran a whole tool loop."""
    for plan in plans:
        if plan.runs_tools:
            return [node for node in active if node.plan.runs_tools and node.role == "agent"]
    return []


def add_calls_of_loops(loops: list[Node], active: list[Node], calls: list[Call]) -> None:
    """Adds the calls in each loop's messages, unless its tools have spans of their own."""
    with_tool_spans = {id(node.up) for node in active if node.role == "tool"}
    for loop in loops:
        if id(loop) not in with_tool_spans:
            calls += calls_in_reply(loop)
