"""Looks for signs that a run's end, or a span above one of its calls, is missing."""

from otel_evals.dialects.special_tools import gives_the_answer, is_handoff
from otel_evals.model.run import Gap
from otel_evals.trajectory.model_calls import ModelCallRecord, last_own_model_call
from otel_evals.trajectory.span_tree import Node, has_remote_parent
from otel_evals.trajectory.tool_calls import Call, is_served

_ENCLOSING = ("agent", "workflow")
_BARE_CALL = "it is one model call with no content and no span around it, so it may be part of a longer run"
_HANDED_OVER = "it ends with {}, and the next agent is not in its trace (--group-by joins traces)"
_NO_REPLY = "its end was never seen (there is no root span, and no last model reply that asks for no tool)"


def missing_end(
    nodes: list[Node], model_calls: list[ModelCallRecord], calls: list[Call], *, process_ended: bool
) -> Gap | None:
    """Returns a gap unless the run is seen to have ended.

    `nodes` have a role. `process_ended` says that the runner saw the agent exit well.
    """
    # AutoGen's swarm gives each agent a trace of its own, and records no model calls.
    if not model_calls and (handoff := _closing_handoff(calls)):
        return Gap("no_end", _HANDED_OVER.format(handoff.name))
    unrooted, is_scattered = _without_a_root(nodes, calls)
    if not (unrooted or is_scattered):
        return None
    loose_work = [node for node in unrooted if node.role not in _ENCLOSING]
    if lost := _lost_root(loose_work):
        return Gap("no_end", f"its end was never seen (span {lost} is missing)", lost)
    if not loose_work and not is_scattered and _covers_the_run(unrooted):
        return None
    replied = _ends_with_a_reply(model_calls, calls)
    if replied and not (process_ended or calls) and len(model_calls) == 1 and _is_a_bare_call(model_calls[0]):
        return Gap("no_end", _BARE_CALL)
    if replied is None:
        # One agent span whose parent is missing is a whole run, unless it left work to do.
        replied = process_ended or (len(unrooted) == 1 and not loose_work)
    return None if replied else Gap("no_end", _NO_REPLY)


def _closing_handoff(calls: list[Call]) -> Call | None:
    """Returns the last call, if it hands the work to another agent. A bank's transfer has arguments."""
    last = max(calls, key=lambda call: call.start, default=None)
    return last if last and is_handoff(last.name) and not last.arguments else None


def _lost_root(loose_work: list[Node]) -> str | None:
    """Returns the id of a missing span in the same process that some of this work hangs under."""
    lost = (node.top for node in loose_work if not node.plan.rootless)
    return next((span.parent_id for span in lost if span.parent_id and not has_remote_parent(span)), None)


def _covers_the_run(enclosing: list[Node]) -> bool:
    """Returns whether these spans with no root are a workflow, or one agent that another service called."""
    return enclosing[0].role == "workflow" or (len(enclosing) == 1 and has_remote_parent(enclosing[0].top))


def _without_a_root(nodes: list[Node], calls: list[Call]) -> tuple[list[Node], bool]:
    """Returns the outermost nodes of traces with no root, and whether the run is many agentless traces."""
    outermost = [node for node in nodes if node.up is None and node.role not in ("prompt", "reply")]
    if len(outermost) == 1 and _is_a_rooted_agent(outermost[0]):
        return [], False
    spans = [node for node in outermost if not (node.is_log or _is_a_detached_copy(node, calls))]
    rooted = {node.top.trace_id for node in spans if not node.top.parent_id and _is_under_a_root(node)}
    scattered = len(rooted) > 1 and not any(node.role in _ENCLOSING for node in spans)
    return [node for node in spans if node.top.trace_id not in rooted] if spans else outermost, scattered


def _is_a_rooted_agent(node: Node) -> bool:
    return node.role in _ENCLOSING and not (node.is_log or node.top.parent_id)


def _is_a_detached_copy(node: Node, calls: list[Call]) -> bool:
    """Returns whether this only repeats, in a trace of its own, a call that an agent made."""
    is_detached = node.role == "tool" and (not node.span.parent_id or is_served(node))
    return is_detached and calls[node.call].nodes[0].up is not None


def _is_a_bare_call(model_call: ModelCallRecord) -> bool:
    """Returns whether the call has no content and no span around it, like the last of an untraced loop."""
    node = model_call.nodes[0]
    if node.up or model_call.reply_recorded or node.plan.rootless or node.read(node.plan.conversation):
        return False
    return not model_call.prompt()


def _is_under_a_root(node: Node) -> bool:
    """Returns whether a span covers its whole run, which a lone model or tool span does not."""
    return node.role in _ENCLOSING or not (node.top is node.span or node.plan.rootless)


def _ends_with_a_reply(model_calls: list[ModelCallRecord], calls: list[Call]) -> bool | None:
    """Returns whether the last thing seen is an answer, or None when the telemetry does not say."""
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
    """Returns a gap if a call's parent is missing, since that span may have had more steps under it.

    A remote parent is normal only where no agent span shows that the caller is part of the run.
    """
    for call in calls:
        if not call.nodes or call.nodes[0].top is not (span := call.nodes[0].span):
            continue
        if span.parent_id and (is_enclosed or not has_remote_parent(span)) and call.nodes[0].role != "agent":
            return Gap("lost_parent", f"the parent of span {span.span_id} is missing", span.parent_id)
    return None
