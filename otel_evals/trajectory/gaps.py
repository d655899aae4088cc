"""Signs that a run's telemetry is not all there."""

import re

from otel_evals.dialects.values import is_cut_json
from otel_evals.model.run import UNNAMED_TOOL, Gap
from otel_evals.telemetry.records import KIND_CLIENT, STATUS_ERROR
from otel_evals.trajectory.agents import Scope
from otel_evals.trajectory.inferred_calls import gives_the_answer
from otel_evals.trajectory.links import since_the_user_spoke
from otel_evals.trajectory.model_calls import ModelCallRecord, last_own_model_call
from otel_evals.trajectory.span_tree import Node, has_remote_parent
from otel_evals.trajectory.tool_calls import Call

_ENCLOSING = ("agent", "workflow")
_BARE_CALL = "it is one model call with no content and no span around it, so it may be part of a longer run"
_HANDED_OVER = "it ends with {}, and the next agent is not in its trace (--group-by joins traces)"
_CUT_SHORT = "the messages that show its calls were cut short (see OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT)"
_NOT_NAMED = "the model asked for a tool that the telemetry does not name"
_RAN_UNNAMED = "a tool ran that the telemetry does not name"
_NO_REPLY = "its end was never seen (there is no root span, and no last model reply that asks for no tool)"


def missing_end(
    nodes: list[Node], model_calls: list[ModelCallRecord], calls: list[Call], *, process_ended: bool
) -> Gap | None:
    """`nodes` have a role. `process_ended` says that the runner saw the agent exit well."""
    if not model_calls and calls and _hands_over(last := max(calls, key=lambda call: call.start)):
        return Gap("no_end", _HANDED_OVER.format(last.name))
    unrooted, scattered = _without_a_root(nodes, calls)
    loose = [node for node in unrooted if node.role not in _ENCLOSING]
    for node in loose:
        if (lost := node.top.parent_id) and not has_remote_parent(node.top) and not node.plan.rootless:
            return Gap("no_end", f"its end was never seen (span {lost} is missing)", lost)
    stranded = [node for node in unrooted if len(unrooted) > 1 or not has_remote_parent(node.top)]
    if not (loose or stranded or scattered) or (not loose and stranded and stranded[0].role == "workflow"):
        return None
    replied = _ends_with_a_reply(model_calls, calls)
    if replied and not (process_ended or calls) and len(model_calls) == 1 and _is_a_bare_call(model_calls[0]):
        return Gap("no_end", _BARE_CALL)
    if replied is None:
        # One agent span whose parent lives in another process is a whole run, unless it left work to do.
        replied = process_ended or (len(stranded) == 1 and not loose)
    return None if replied else Gap("no_end", _NO_REPLY)


def _without_a_root(nodes: list[Node], calls: list[Call]) -> tuple[list[Node], bool]:
    """The outermost nodes of traces with no root, and whether the run is many traces with no agent span."""
    outermost = [node for node in nodes if node.up is None and node.role not in ("prompt", "reply")]
    spans = [node for node in outermost if not (node.is_log or _is_a_detached_copy(node, calls))]
    rooted = {node.top.trace_id for node in spans if not node.top.parent_id and _is_under_a_root(node)}
    scattered = len(rooted) > 1 and not any(node.role in _ENCLOSING for node in spans)
    return [node for node in spans if node.top.trace_id not in rooted] if spans else outermost, scattered


def _is_a_detached_copy(node: Node, calls: list[Call]) -> bool:
    """An MCP server's account of a call, in a trace of its own, is no work left outside the agent."""
    return node.role == "tool" and not node.span.parent_id and calls[node.call].nodes[0].up is not None


def _is_a_bare_call(model_call: ModelCallRecord) -> bool:
    """With no content, the last call of a loop that has no span around it looks like a whole run."""
    node = model_call.nodes[0]
    if node.up or model_call.reply_recorded or node.plan.rootless or node.read(node.plan.conversation):
        return False
    return not model_call.prompt()


def _hands_over(call: Call) -> bool:
    """AutoGen's swarm gives each agent a trace of its own, and records no model calls."""
    return call.name.startswith("transfer_to_") and not re.search("user|human", call.name)


def _is_under_a_root(node: Node) -> bool:
    """A lone model or tool span is the root of its trace, but not of a run."""
    return node.role in _ENCLOSING or not (node.top is node.span or node.plan.rootless)


def _ends_with_a_reply(model_calls: list[ModelCallRecord], calls: list[Call]) -> bool | None:
    """Whether the last thing seen is an answer. None when the telemetry does not say."""
    last = last_own_model_call(model_calls)
    final = max((call for call in calls if call.inside < 0), key=lambda call: call.start, default=None)
    if final and gives_the_answer(final.name):
        return True
    if last is None:
        return None
    if last.reply_recorded and last.nodes[-1].role != "reply":
        return all(gives_the_answer(request.name) for request in last.requests) or bool(
            last.results and last.text
        )
    if final and final.start > last.start:
        return False
    asked = last.finished_to_ask()
    return None if asked is None else not asked


def lost_parent(calls: list[Call], *, is_enclosed: bool) -> Gap | None:
    """The lost span may have been an agent's or another call's, with more steps under it.

    A remote parent is normal only where no agent span shows that the caller is part of the run.
    """
    for call in calls:
        if not call.nodes or call.nodes[0].top is not (span := call.nodes[0].span):
            continue
        if span.parent_id and (is_enclosed or not has_remote_parent(span)) and call.nodes[0].role != "agent":
            return Gap("lost_parent", f"the parent of span {span.span_id} is missing", span.parent_id)
    return None


def hidden_tools(model_calls: list[ModelCallRecord], calls: list[Call], scopes: list[Scope]) -> Gap | None:
    """Tools that surely ran, or were asked for, where the telemetry does not even name them."""
    if not model_calls and not calls:
        return _remote_agent(scopes)
    if (not calls or not calls[0].nodes) and (gap := _missing_from_messages(model_calls, calls, scopes)):
        return gap
    for call in calls:
        if call.name == UNNAMED_TOOL and call.nodes:
            return Gap("hidden_tools", _RAN_UNNAMED, call.nodes[0].span.span_id)
    silent = [
        index
        for index, model_call in enumerate(model_calls)
        if not model_call.requests and model_call.text is None
    ]
    if not silent:
        return None
    followed = {call.model_call for call in calls}
    for index in silent:
        model_call = model_calls[index]
        # A handoff or a managed agent leaves no tool span: the next model call is another agent's.
        delegated = index + 1 < len(model_calls) and model_calls[index + 1].scope != model_call.scope
        if (
            index not in followed
            and not delegated
            and model_call.finished_to_ask()
            and not _remembered(model_call, calls)
        ):
            return _hidden(_NOT_NAMED, model_call)
    return None


def _missing_from_messages(
    model_calls: list[ModelCallRecord], calls: list[Call], scopes: list[Scope]
) -> Gap | None:
    """With no tool spans, messages are the only evidence, and these signs show that they lack a call."""
    for model_call in model_calls:
        if omission := model_call.nodes[0].read(model_call.nodes[0].plan.omission):
            return _hidden(omission, model_call)
        has_only_text = model_call.text is not None and not model_call.requests
        if has_only_text and model_call.finished_to_ask() and not _remembered(model_call, calls):
            return _hidden(_NOT_NAMED, model_call)
    # An instrumentation that records agents would have recorded their tools.
    if (
        any(scope.node for scope in scopes)
        or model_calls[0].nodes[0].plan.rootless
        or model_calls[0].nodes[0].is_log
    ):
        return None
    for model_call in model_calls:
        if not (model_call.reply_recorded and model_call.prompt()) and any(
            map(is_cut_json, model_call.nodes[0].values.values())
        ):
            return _hidden(_CUT_SHORT, model_call)
    if all(model_call.reply_recorded for model_call in model_calls) and any(
        c.model_call is None and c.start >= model_calls[0].start for c in calls
    ):
        return _hidden("the history shows a model call whose span is missing", model_calls[0])
    known = {call.id for call in calls}
    for message in since_the_user_spoke(model_calls[0].prompt()):
        if any(result.id not in known for result in message.results):
            return _hidden(
                "the model was given the result of a call that the telemetry lacks", model_calls[0]
            )
    for model_call in () if calls else model_calls[:-1]:
        failed = model_call.nodes[0].span.status == STATUS_ERROR
        if not (model_call.reply_recorded or failed) and model_call.finished_to_ask() is None:
            return _hidden("nothing shows whether the model asked for a tool", model_call)
    return None


def _hidden(message: str, model_call: ModelCallRecord) -> Gap:
    return Gap("hidden_tools", message, model_call.nodes[0].span.span_id or None)


def _remembered(model_call: ModelCallRecord, calls: list[Call]) -> bool:
    return any(
        not call.nodes and call.model_call is None and call.scope == model_call.scope for call in calls[-1:]
    )


def _remote_agent(scopes: list[Scope]) -> Gap | None:
    for scope in scopes:
        if scope.node and scope.node.span.kind == KIND_CLIENT and "server.address" in scope.node.values:
            message = "the agent ran on another service, and none of that service's spans arrived"
            return Gap("hidden_tools", message, scope.node.span.span_id)
    return None
