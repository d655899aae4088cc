"""Calls and results that only the messages show, as in a hand-written tool loop."""

import re
from bisect import bisect_left
from collections.abc import Sequence

from otel_evals.dialects.messages import Message, Request
from otel_evals.dialects.resolver import Plan
from otel_evals.dialects.values import as_arguments, handoff_tool, parsed
from otel_evals.model.run import UNNAMED_TOOL
from otel_evals.trajectory.agents import Scope, same_name
from otel_evals.trajectory.dialogue import Dialogue, take_result
from otel_evals.trajectory.links import since_the_user_spoke
from otel_evals.trajectory.model_calls import ModelCallRecord
from otel_evals.trajectory.requests import Asked
from otel_evals.trajectory.span_tree import Node
from otel_evals.trajectory.tool_calls import Call

# What a framework tells the model about a call that it would not start, and so gave no span.
_REFUSAL = re.compile(r"(?:an )?error\b", re.IGNORECASE)


def gives_the_answer(tool: str) -> bool:
    """smolagents and Pydantic AI have the model give its answer as a tool call."""
    return tool == "final_answer" or tool.startswith("final_result")


def is_the_answer(call: Call, answer: str | None) -> bool:
    """LangChain gets structured output by offering its schema as a tool, which nothing runs."""
    return call.status == "requested" and answer is not None and parsed(answer) == call.arguments


def add_asked_calls(asked: list[Asked], calls: list[Call], scopes: list[Scope], dialogue: Dialogue) -> None:
    """Make a call of each request that has no span: one that ran if anything shows it, else `requested`."""
    delegates, tools_are_traced = _Delegates(scopes, calls), bool(calls)
    for index, position, request in asked:
        model_call, following = dialogue.model_calls[index], dialogue.following(index)
        result = dialogue.result(index, request.id, request.name, position)
        if result is None and gives_the_answer(request.name):
            continue
        end = max(following.start if following else model_call.end, model_call.end)
        call = _unspanned(request, model_call.end, end, model_call)
        call.model_call, call.position = index, position
        # Some producers write nothing, or empty text, for a call that takes no arguments.
        if call.arguments in (None, "") and (repeated := dialogue.arguments(index, request.id)) is not None:
            call.arguments = repeated
        calls.append(call)
        if result:
            take_result(call, result)
            if tools_are_traced and isinstance(call.result, str) and _REFUSAL.match(call.result):
                call.status = "error"
        if not delegates.claim(len(calls) - 1, model_call, following) and not result:
            call.status = "requested"


def _unspanned(request: Request, start: int, end: int, model_call: ModelCallRecord) -> Call:
    inside = model_call.nodes[0].call
    return Call(
        request.name, start, end, model_call.scope, [], inside, request.id, as_arguments(request.arguments)
    )


class _Delegates:
    """Agents that no tool span started. One named like a request shows that the request was carried out."""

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


def add_refused_calls(model_calls: list[ModelCallRecord], calls: list[Call]) -> None:
    """Add a failed, nameless call for each request that left neither a span nor a log record.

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
            calls.append(_unspanned(Request(None, UNNAMED_TOOL), model_call.end, following.start, model_call))
            calls[-1].model_call, calls[-1].status = index, "error"


def add_remembered_calls(
    model_calls: list[ModelCallRecord], calls: list[Call], *, whole_history: bool
) -> None:
    """Add the calls that only a later prompt's history shows, because no reply that asked was recorded.

    The first prompt's history is an earlier run's, unless nothing marks where this one began.
    """
    known = {call.id for call in calls}
    asked: dict[int | None, list[Call]] = {}
    for call in calls:
        asked.setdefault(call.model_call, []).append(call)
    previous: dict[int, tuple[int, Sequence[Call]]] = {}
    for index, model_call in enumerate(model_calls):
        history = since_the_user_spoke(model_call.prompt())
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
    """The answered requests in `history` that are not `known`, spread in order from `since` to the turn."""
    results = {result.id: result for message in history for result in message.results}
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
                _unspanned(
                    request,
                    model_call.start + place * width,
                    model_call.start + (place + 1) * width,
                    model_call,
                )
            )
            take_result(calls[-1], results[request.id])
    return calls


def hosted_calls(agent: Node) -> list[Call]:
    """A hosted agent's span may be all there is, with its calls among its messages."""
    reply, end = agent.reply(), agent.span.end
    model_call, known = ModelCallRecord([agent], end, end, agent.scope), set[str | None]()
    calls = _calls_in(reply, known, agent.span.start, model_call)
    for request in (request for message in reply for request in message.requests):
        if request.id not in known and not gives_the_answer(request.name):
            calls.append(_unspanned(request, agent.span.start, end, model_call))
            calls[-1].status = "requested"
    return calls


def client_loops(active: list[Node], plans: frozenset[Plan]) -> list[Node]:
    """The spans in which a model's client ran a whole tool loop."""
    for plan in plans:
        if plan.runs_tools:
            return [node for node in active if node.plan.runs_tools and node.role == "agent"]
    return []


def add_calls_of_loops(loops: list[Node], active: list[Node], calls: list[Call]) -> None:
    """Where the tools have spans of their own, the loop's messages would only repeat them."""
    with_tool_spans = {id(node.up) for node in active if node.role == "tool"}
    for loop in loops:
        if id(loop) not in with_tool_spans:
            calls += hosted_calls(loop)
