"""What the user asked, and what the agent answered."""

from collections.abc import Iterable, Sequence

from otel_evals.dialects.messages import Message
from otel_evals.dialects.values import as_arguments, is_cut_json, recorded, unless_too_deep
from otel_evals.model.text import as_text
from otel_evals.telemetry.records import STATUS_ERROR
from otel_evals.trajectory.inferred_calls import gives_the_answer
from otel_evals.trajectory.model_calls import ModelCallRecord, last_own_model_call
from otel_evals.trajectory.span_tree import Node
from otel_evals.trajectory.tool_calls import Call


def user_messages(
    prompt_logs: list[Node], enclosing: list[Node], model_calls: list[ModelCallRecord]
) -> list[str]:
    """What the user said, in order. `enclosing` are the spans around the run's own agent, outermost first."""
    for nodes in (prompt_logs, enclosing):
        if said := [text for node in nodes if node.plan.prompt for text in _user_texts(node.prompt())]:
            return said
    # Each agent's first prompt holds what it was asked. The later ones only repeat that.
    openings: dict[int, ModelCallRecord] = {}
    for model_call in model_calls:
        if model_call.scope not in openings and model_call.nodes[0].call < 0 and not model_call.is_aside:
            openings[model_call.scope] = model_call
    return [text for model_call in openings.values() for text in _user_texts(model_call.prompt())]


def _user_texts(prompt: Iterable[Message]) -> list[str]:
    return [message.text for message in prompt if message.role == "user" and message.text]


def final_answer(enclosing: list[Node], model_calls: list[ModelCallRecord], calls: list[Call]) -> str | None:
    """The agent's own last message if it has one, since a grader or a guardrail may call a model later."""
    latest_first = _closing_spans(enclosing, calls) if len(enclosing) > 1 else enclosing
    for node in latest_first:
        if node.plan.reply and (text := _closing_text(node.reply())) is not None:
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
    """The last two to end. One that ran during a tool call is a sub-agent's, wherever its span hangs."""
    last, other = sorted(enclosing, key=lambda node: -node.span.end)[:2]
    start, end = other.span.start, other.span.end
    is_inner = any(call.start < start and end < call.end for call in calls)
    return [last] if is_inner else [last, other]


def fatal_error(enclosing: list[Node], model_calls: list[ModelCallRecord]) -> str | None:
    """Why there is no answer, if the outermost span or the last model call failed."""
    last = last_own_model_call(model_calls)
    for node in (*enclosing[:1], *(last.nodes if last else ())):
        if node.span.status == STATUS_ERROR:
            return node.error() or "no reason was recorded"
    return None


def _closing_text(reply: Sequence[Message]) -> str | None:
    return reply[-1].text if reply and reply[-1].role == "assistant" and reply[-1].text else None


def _answer_given_as_a_call(model_call: ModelCallRecord) -> str | None:
    for request in model_call.requests:
        if gives_the_answer(request.name) and (arguments := as_arguments(request.arguments)) is not None:
            return as_text(arguments.get("answer", arguments) if isinstance(arguments, dict) else arguments)
    return None
