"""What the user asked, and what the agent answered."""

from collections.abc import Iterable, Sequence

from otel_evals.dialects.messages import Message
from otel_evals.dialects.values import as_arguments, recorded, unless_too_deep
from otel_evals.model.text import as_text
from otel_evals.trajectory.nodes import Node
from otel_evals.trajectory.turns import Turn
from otel_evals.trajectory.unspanned import gives_the_answer


def first_user_message(prompt_logs: list[Node], enclosing: list[Node], turns: list[Turn]) -> str | None:
    """`enclosing` are the spans around the run's own agent, outermost first."""
    for node in (*prompt_logs, *enclosing):
        if node.plan.prompt and (text := _user_text(node.prompt())):
            return text
    first = next((turn for turn in turns if not turn.is_aside), None)
    return _user_text(first.prompt()) if first else None


def _user_text(prompt: Iterable[Message]) -> str | None:
    return next((message.text for message in prompt if message.role == "user" and message.text), None)


def final_answer(enclosing: list[Node], turns: list[Turn]) -> str | None:
    """The agent's own last message if it has one, since a grader or a guardrail may call a model later."""
    latest_first = sorted(enclosing, key=lambda node: -node.span.end) if len(enclosing) > 1 else enclosing
    for node in latest_first[:2]:
        if node.plan.reply and (text := _closing_text(node.reply())) is not None:
            return text
    last = next((turn for turn in reversed(turns) if turn.nodes[0].call < 0 and not turn.is_aside), None)
    if last and last.text is not None and (not last.requests or last.results):
        return last.text
    for node in latest_first[:2]:
        if (answer := unless_too_deep(recorded(node.read(node.plan.answer)))) is not None:
            return as_text(answer)
    return _answer_given_as_a_call(last) if last else None


def _closing_text(reply: Sequence[Message]) -> str | None:
    return reply[-1].text if reply and reply[-1].role == "assistant" and reply[-1].text else None


def _answer_given_as_a_call(turn: Turn) -> str | None:
    for request in turn.requests:
        if gives_the_answer(request.name) and (arguments := as_arguments(request.arguments)) is not None:
            return as_text(arguments.get("answer", arguments) if isinstance(arguments, dict) else arguments)
    return None
