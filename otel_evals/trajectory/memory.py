"""Reads what a run remembers: the earlier turns in its first prompt's history, and its system prompts."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from otel_evals.dialects.approvals import is_denial
from otel_evals.dialects.history import user_text
from otel_evals.dialects.messages import Message, Request, Result, read_messages
from otel_evals.dialects.values import as_arguments, parsed, recorded
from otel_evals.model.run import Memory, Step, Turn
from otel_evals.trajectory.dialogue import take_result
from otel_evals.trajectory.input_and_answer import first_model_calls
from otel_evals.trajectory.model_calls import ModelCallRecord
from otel_evals.trajectory.ordering import numbered_steps
from otel_evals.trajectory.span_tree import Node
from otel_evals.trajectory.tool_calls import Call


def remember(
    agents: list[Node], model_calls: list[ModelCallRecord], calls: list[Call], *, with_history: bool
) -> Memory:
    """Returns the memory of one turn, given its outer agent spans and all that it did itself.

    A turn that follows others in its run needs no history, and then has only its system prompts.
    """
    firsts = first_model_calls(model_calls)
    nodes = [*(node for one in firsts for node in one.nodes), *agents]
    if not with_history:
        return Memory(system_prompts=_system_prompts(nodes, Node.recent_prompt))
    own = [node for node in nodes if node.call < 0]
    # A router or a guardrail may call a model first, with the latest message alone.
    prompt = max((node.prompt() for node in own), key=_dialogue_length, default=())
    history = [message for message in prompt if message.role != "system"]
    turns, rounds = _read_history(history)
    starts_midway = bool(history and history[0].results)
    has_unread_calls = bool(turns) and any(message.unread for message in history)
    return Memory(
        turns=turns,
        steps=_steps(rounds, calls),
        system_prompts=_system_prompts(nodes, Node.prompt),
        partial=starts_midway
        or has_unread_calls
        or any(node.read(node.plan.kept_history) for node in own[:1]),
    )


def _dialogue_length(prompt: Sequence[Message]) -> int:
    return sum(message.role == "assistant" for message in prompt)


_CallsOfReply = tuple[int, list[tuple[Request, Result | None]]]
"""The requests of one reply with their results, after the number of their turn."""


def _read_history(history: list[Message]) -> tuple[list[Turn], list[_CallsOfReply]]:
    """Returns the turns before the user's latest message, and every reply that asked for tools."""
    parts: list[list[Message]] = []
    for message in history:
        if not parts or (user_text(message) and not user_text(parts[-1][-1])):
            parts.append([])
        parts[-1].append(message)
    turns, rounds = [], []
    for number, messages in enumerate(parts, 2 - len(parts)):
        inputs = [text for message in messages if (text := user_text(message))]
        answers = [message.text for message in messages if message.role == "assistant"]
        turns.append(
            Turn(
                number,
                inputs[0] if inputs else None,
                answers[-1] if answers else None,
                added_inputs=inputs[1:],
            )
        )
        rounds += [(number, pairs) for pairs in _requests_with_results(messages)]
    return turns[:-1], rounds


def _requests_with_results(messages: list[Message]) -> Iterator[list[tuple[Request, Result | None]]]:
    replies: list[tuple[list[Request], list[Result]]] = []
    for message in messages:
        # OpenAI's Responses API makes a message of each request in a reply.
        if message.requests and (not replies or replies[-1][1]):
            replies.append(([], []))
        if replies:
            replies[-1][0].extend(message.requests)
            replies[-1][1].extend(message.results)
    for requests, results in replies:
        by_id = {result.id: result for result in results if result.id}
        in_order = results if len(results) == len(requests) else [None] * len(requests)
        # Gemini's requests and results have no ids.
        yield [(one, by_id.get(one.id or "", other)) for one, other in zip(requests, in_order, strict=True)]


def _steps(rounds: list[_CallsOfReply], own_calls: list[Call]) -> list[Step]:
    """Returns the remembered calls as steps, without those that the run has as its own."""
    own = {call.id or call.name for call in own_calls if call.id or call.model_call is None}
    calls, turns = [], []
    for place, (turn, pairs) in enumerate(rounds):
        for request, result in pairs:
            if turn <= 0 or own.isdisjoint((request.id, request.name)):
                calls.append(_call(request, result, place))
                turns.append(turn)
    return [
        replace(
            step,
            number=step.number - len(calls),
            turn=turn,
            opened=2 * (call.start - len(rounds)) - 2,
            closed=2 * (call.start - len(rounds)) - 1,
            start=0,
            end=0,
        )
        for step, call, turn in zip(numbered_steps(calls, [None], [0]), calls, turns, strict=True)
    ]


def _call(request: Request, result: Result | None, place: int) -> Call:
    call = Call(
        request.name, place, place + 1, 0, [], id=request.id, arguments=as_arguments(request.arguments)
    )
    if result is None:
        call.status = "requested"
        return call
    take_result(call, result)
    # Most formats have no flag for a failure.
    if is_denial(call.result) or (type(call.result) is str and call.result.startswith("Error")):
        call.status = "error"
    return call


def _system_prompts(nodes: list[Node], prompt_of: Callable[[Node], Sequence[Message]]) -> list[str]:
    texts: list[str | None] = []
    for node in nodes:
        texts += _instructions(recorded(node.read(node.plan.instructions)))
        texts += [message.text for message in prompt_of(node) if message.role == "system"]
    return [text for text in dict.fromkeys(texts) if text]


def _instructions(value: Any) -> list[str | None]:
    """Returns the system prompts, recorded as plain text or as a list of texts or of message parts."""
    whole = parsed(value)
    if type(whole) is list and all(type(item) is str for item in whole):
        return [*whole]
    return [message.text for message in read_messages(whole, "system")] or [
        value if type(value) is str else None
    ]
