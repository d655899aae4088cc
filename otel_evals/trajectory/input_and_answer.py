"""Reads what the user asked in one turn, and the answer or the error that ended it."""

from collections.abc import Iterable

from otel_evals.dialects.approvals import ended_in_a_pause, raised_a_pause
from otel_evals.dialects.special_tools import gives_the_answer
from otel_evals.dialects.values import as_arguments, as_name, is_cut_json, recorded, unless_too_deep
from otel_evals.model.text import as_text
from otel_evals.telemetry.records import STATUS_ERROR, STATUS_UNSET
from otel_evals.trajectory.model_calls import ModelCallRecord, last_own_model_call
from otel_evals.trajectory.span_tree import Node
from otel_evals.trajectory.tool_calls import Call


def user_messages(
    prompt_logs: list[Node], enclosing: list[Node], model_calls: list[ModelCallRecord]
) -> list[str]:
    """Returns the user's messages of one turn, without the earlier turns in a prompt's history.

    `enclosing` are the spans around the run's own agent, outermost first.
    """
    if prompt_logs and (texts := [one.text for log in prompt_logs for one in log.prompt() if one.text]):
        return texts
    openings = [opening for node in enclosing if node.plan.prompt and (opening := node.opening())]
    if texts := [text for opening in openings for text in (*opening.inputs, *opening.notices)]:
        return texts if len(openings) == 1 else list(dict.fromkeys(texts))
    # Each agent's first prompt holds what it was asked. The later ones only repeat that.
    for model_call in first_model_calls(model_calls):
        if model_call.nodes[0].call < 0 and (
            opening := next(filter(None, map(Node.opening, model_call.nodes)), None)
        ):
            texts += [text for text in opening.inputs or opening.notices if text not in texts]
    return texts


def first_model_calls(model_calls: list[ModelCallRecord]) -> Iterable[ModelCallRecord]:
    """Returns each invocation's first model call that is no housekeeping."""
    firsts: dict[int, ModelCallRecord] = {}
    for model_call in model_calls:
        if model_call.scope not in firsts and not model_call.is_aside:
            firsts[model_call.scope] = model_call
    return firsts.values()


def final_answer(enclosing: list[Node], model_calls: list[ModelCallRecord], calls: list[Call]) -> str | None:
    """Returns the answer. The agent's own record comes first, since a guardrail may call a model later."""
    latest_first = _closing_spans(enclosing, calls) if len(enclosing) > 1 else enclosing
    for node in latest_first:
        if node.plan.reply and (text := _closing_text(node)) is not None:
            return text
    last = last_own_model_call(model_calls)
    if last and last.text is not None and (not last.requests or last.results):
        return last.text
    for node in latest_first:
        answer = unless_too_deep(recorded(node.read(node.plan.answer)))
        if answer is not None and not is_cut_json(answer):
            return as_text(answer)
    return _answer_given_as_a_call(last) if last else None


def _closing_spans(enclosing: list[Node], calls: list[Call]) -> list[Node]:
    """Returns the last two to end, unless the other only paused or was a sub-agent of a tool call."""
    last, other = sorted(enclosing, key=lambda node: -node.span.end)[:2]
    start, end = other.span.start, other.span.end
    is_inner = any(call.start < start and end < call.end for call in calls)
    return [last] if is_inner or ended_in_a_pause(other.values) else [last, other]


def fatal_error(enclosing: list[Node], model_calls: list[ModelCallRecord], *, answered: bool) -> str | None:
    """Returns why the agent failed, if its last outermost span did or, with no answer, its last model call.

    The span decides even after a reply, which a guardrail or a validator may have refused.
    """
    last = None if answered else last_own_model_call(model_calls)
    outermost = enclosing
    if len(enclosing) > 1:
        outermost = [min(enclosing, key=lambda node: (node.up is not None, -node.span.end))]
    broke_off = not answered and (last is None or bool(last.requests))
    for node in (*outermost, *(last.nodes if last else ())):
        if _has_failed(node, broke_off=broke_off) and not raised_a_pause(node.span, node.values):
            if answered and _closed_a_stream(node):
                continue
            return node.error() or as_name(node.values.get("error.type")) or "no reason was recorded"
    return None


def _has_failed(node: Node, *, broke_off: bool) -> bool:
    """Returns whether a span failed. An exception alone may have been handled, unless the work broke off."""
    if node.span.status != STATUS_UNSET:
        return node.span.status == STATUS_ERROR
    if node.values.get("error.type"):
        return True
    return broke_off and any(event.name == "exception" for event in node.span.events)


def _closed_a_stream(node: Node) -> bool:
    """Returns whether the error is only Python's for a caller that stopped reading once it had the answer."""
    kinds = (node.values.get("exception:exception.type"), node.values.get("error.type"), node.error())
    return any("GeneratorExit" in kind for kind in kinds if type(kind) is str)


def _closing_text(agent: Node) -> str | None:
    """Returns the text of the last message in an agent's output, which may hold the whole conversation."""
    last = next(agent.read(agent.plan.reply_backwards) or iter(()), None)
    return last.text if last and last.role == "assistant" and last.text else None


def _answer_given_as_a_call(model_call: ModelCallRecord) -> str | None:
    for request in model_call.requests:
        if gives_the_answer(request.name) and (arguments := as_arguments(request.arguments)) is not None:
            return as_text(arguments.get("answer", arguments) if isinstance(arguments, dict) else arguments)
    return None
