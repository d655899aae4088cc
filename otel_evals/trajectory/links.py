"""What ties together the traces of a producer that scatters one invocation over many."""

import hashlib
from collections.abc import Sequence

from otel_evals.dialects.messages import Message
from otel_evals.dialects.values import as_name
from otel_evals.trajectory.grouping import CONVERSATION
from otel_evals.trajectory.span_tree import Node

SHORTEST_RANDOM_ID = 16
_TOGETHER = 100_000_000


def links_of(nodes: list[Node]) -> set[str]:
    """The conversation and call ids of a trace with no agent span."""
    for node in nodes:
        if node.role in ("agent", "workflow"):
            return set()
    links = set()
    for node in nodes:
        if node.role == "other":
            continue
        if conversation := as_name(node.read(node.plan.conversation)):
            links.add(CONVERSATION + conversation)
        elif node.role == "model":
            links |= _call_links(node) | _response_links(node)
        elif call_id := as_name(node.read(node.plan.call_id)):
            links |= _links_for([call_id], None)
    return links


def since_the_user_spoke(prompt: Sequence[Message]) -> Sequence[Message]:
    """The history of this invocation, without the conversation's earlier turns."""
    for index in range(len(prompt), 0, -1):
        message = prompt[index - 1]
        if message.role == "user" and message.text is not None and not message.results:
            return prompt[index:]
    return prompt


def _call_links(model: Node) -> set[str]:
    prompt = model.prompt()
    ids = [result.id for message in since_the_user_spoke(prompt) for result in message.results]
    ids += [request.id for message in model.reply() for request in message.requests]
    asked = next((message.text for message in prompt if message.role == "user" and message.text), None)
    instance = model.span.resource.get("service.instance.id")
    return _links_for(ids, asked and f"{instance} {asked}")


def _response_links(model: Node) -> set[str]:
    """Anthropic's SDK traces a call itself, and beside an instrumentor's span that is a second trace.

    Mocks repeat an id, so the spans must also start together.
    """
    response_id = as_name(model.read(model.plan.response_id)) or ""
    if not response_id.startswith("msg_") or len(response_id) < SHORTEST_RANDOM_ID:
        return set()
    moment = model.span.start // _TOGETHER
    return {f"response:{response_id}:{near}" for near in (moment, moment + 1)}


def _links_for(call_ids: Sequence[str | None], context: str | None) -> set[str]:
    """Local models and mocks number their calls, so a short id ties only calls with the same context."""
    salt = context and hashlib.sha256(context.encode(errors="replace")).hexdigest()[:16]
    return {
        f"call:{call_id}" if len(call_id) >= SHORTEST_RANDOM_ID else f"call:{call_id}:{salt}"
        for call_id in call_ids
        if call_id and (salt or len(call_id) >= SHORTEST_RANDOM_ID)
    }
