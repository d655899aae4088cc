"""Settles the calls that waited for the user's approval. A pause is no step, and a denial is an error."""

from bisect import bisect_left, bisect_right
from itertools import pairwise

from otel_evals.dialects.approvals import (
    asks_for_approval,
    ended_in_a_pause,
    has_spans_for_pauses,
    is_denial,
    raised_a_pause,
)
from otel_evals.dialects.messages import Request
from otel_evals.dialects.special_tools import gives_the_answer
from otel_evals.dialects.values import as_name
from otel_evals.telemetry.records import STATUS_ERROR
from otel_evals.trajectory.dialogue import Dialogue
from otel_evals.trajectory.model_calls import ModelCallRecord
from otel_evals.trajectory.requests import Asked
from otel_evals.trajectory.span_tree import Node
from otel_evals.trajectory.tool_calls import Call

_DENIED = "the user denied the call"


def mark_pauses(calls: list[Call], model_calls: list[ModelCallRecord]) -> bool:
    """Gives the role `not_run` to the spans of calls that only paused, and says whether there were any."""
    unsure = [call for call in calls if type(call.result) is not str]
    if not unsure:
        return False
    paused = [call for call in unsure if _shows_a_pause(call)]
    if calls[0].scope != calls[-1].scope or len(unsure) > 1:
        paused += _entered_again(calls, model_calls)
    for call in paused:
        for node in call.nodes:
            node.role = "not_run"
    return bool(paused)


def _shows_a_pause(call: Call) -> bool:
    if call.result is not None:
        return asks_for_approval(call.result)
    return any(map(_raised_a_pause, call.nodes))


def _raised_a_pause(node: Node) -> bool:
    span = node.span
    return bool(span.events or span.status == STATUS_ERROR) and raised_a_pause(span, node.values)


def _entered_again(calls: list[Call], model_calls: list[ModelCallRecord]) -> list[Call]:
    """Returns the calls with no outcome that a later invocation took up before the model said any more."""
    starts = [model_call.start for model_call in model_calls]
    asking = {model_call.scope for model_call in model_calls}
    waiting: dict[tuple[str, str | None, int], list[Call]] = {}
    paused = []
    for call in sorted(calls, key=lambda call: call.start):
        if not call.nodes or call.nodes[0].is_log:
            continue
        earlier = waiting.setdefault((call.name, call.id, bisect_right(starts, call.start)), [])
        if earlier and earlier[0].scope != call.scope and _resumes(call, earlier[0]):
            paused.append(earlier.pop(0))
        elif call.result is None and call.status == "ok" and call.scope in asking:
            earlier.append(call)
    return paused


def _resumes(call: Call, earlier: Call) -> bool:
    agent, earlier_agent = call.nodes[0].up, earlier.nodes[0].up
    if agent is None or earlier_agent is None:
        return call.id is not None and earlier.end <= call.start
    return earlier_agent.span.end <= agent.span.start and agent.name() == earlier_agent.name()


def drop_paused_requests(nodes: list[Node], model_calls: list[ModelCallRecord], calls: list[Call]) -> bool:
    """Removes the last reply's unanswered requests if they wait for the user, and says whether they do."""
    last = len(model_calls) - 1
    if not calls or calls[-1].status != "requested" or calls[-1].model_call != last:
        return False
    if not any(_is_a_pause(node) for node in nodes if node.span.end >= model_calls[last].end):
        return False
    while calls and calls[-1].status == "requested" and calls[-1].model_call == last:
        calls.pop()
    return True


def _is_a_pause(node: Node) -> bool:
    return _raised_a_pause(node) or (node.role == "agent" and ended_in_a_pause(node.values))


def without_waiting(asked: list[Asked], nodes: list[Node], dialogue: Dialogue) -> list[Asked]:
    """Leaves out the requests whose span says that they did not run, until the model is told an outcome."""
    not_run = {as_name(node.read(node.plan.call_id)) for node in nodes if node.role == "not_run"} - {None}

    def has_outcome(index: int, place: int, request: Request) -> bool:
        result = dialogue.result(index, place, request.id)
        return (
            result is not None and not asks_for_approval(result.value) and not gives_the_answer(request.name)
        )

    return [one for one in asked if one[2].id not in not_run or has_outcome(*one)]


def waiting_time(enclosing: list[Node]) -> int:
    """Returns the nanoseconds that passed between an agent's pause and its resume in another trace."""
    outermost = sorted((node for node in enclosing if node.up is None), key=lambda node: node.span.start)
    return sum(
        max(0, resumed.span.start - paused.span.end)
        for paused, resumed in pairwise(outermost)
        if paused.span.trace_id != resumed.span.trace_id and paused.name() == resumed.name()
    )


def mark_denials(calls: list[Call], model_calls: list[ModelCallRecord]) -> None:
    """Makes an error of each call that the user refused, once the calls have what the model was told."""
    for call in calls:
        if call.status == "error":
            continue
        if call.nodes and type(call.result) is not dict and call.nodes[0].plan.result:
            continue  # Text that the tool returned itself is its own business.
        if is_denial(call.result):
            call.status, call.error = "error", _DENIED
        elif call.nodes and not call.nodes[0].plan.result and call.nodes[0].plan.arguments:
            _settle_span_without_result(call, model_calls)


def _settle_span_without_result(call: Call, model_calls: list[ModelCallRecord]) -> None:
    """Marks a paused call as denied or as still waiting. An approved one would have had a second span."""
    node = call.nodes[0]
    if node.role != "tool" or node.up is None or not has_spans_for_pauses(node.span):
        return
    later = bisect_left(model_calls, call.end, key=lambda model_call: model_call.start)
    if later == len(model_calls):
        call.status = "requested"
    elif (
        (agent := model_calls[later].nodes[0].up) and agent is not node.up and agent.name() == node.up.name()
    ):
        call.status, call.error = "error", _DENIED
