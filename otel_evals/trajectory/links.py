"""Finds what ties a trace to others: a conversation id, or the calls that its producer scatters."""

import hashlib
from collections.abc import Sequence

from otel_evals.dialects.builtin.conversations import SESSION_ID, as_conversation_id
from otel_evals.dialects.messages import Message
from otel_evals.dialects.providers import is_message_id
from otel_evals.dialects.values import as_name
from otel_evals.trajectory.grouping import CALL, RESPONSE
from otel_evals.trajectory.span_tree import Node

SHORTEST_RANDOM_ID = 16
_TOGETHER = 100_000_000


def conversation_ids(nodes: list[Node]) -> set[str]:
    """Returns the ids of the conversations that a trace is part of. A sub-agent's own id is none of them."""
    carriers = [node for node in nodes if node.plan.conversation]
    # An agent's own id is more exact than the session of the request around it.
    outer = [
        node for node in carriers if node.role != "other" and (node.up is None or node.up.role == "workflow")
    ]
    if found := {name for node in outer if (name := as_conversation_id(node.read(node.plan.conversation)))}:
        return found
    for node in carriers:
        if not _is_inside_a_tool(node) and (name := as_conversation_id(node.read(node.plan.conversation))):
            return {name}
    name = as_conversation_id(nodes[0].span.resource.get(SESSION_ID)) if nodes else None
    return {name} if name else set()


def _is_inside_a_tool(node: Node) -> bool:
    up = node.up
    while up is not None and up.role != "tool":
        up = up.up
    return up is not None


def call_links(nodes: list[Node]) -> set[str]:
    """Returns the links of a trace with no agent span to the traces that hold the rest of its loop."""
    links = set()
    has_only_tools = all(node.role != "model" for node in nodes)
    for node in nodes:
        if node.role == "other":
            continue
        if has_only_tools:
            # A gateway records a call in a trace of its own, and links to the caller's span.
            links |= {link.trace_id for link in node.span.links} - {"", node.span.trace_id}
        # A conversation id is tie enough, unless the call has no span around it: its tools may lack it.
        if node.plan.conversation and (node.is_log or node.plan.rootless or node.top is not node.span):
            continue
        if node.role == "model":
            links |= _request_links(node) | _response_links(node)
        elif call_id := as_name(node.read(node.plan.call_id)):
            links |= _links_for([call_id], None)
    return links


def since_the_user_spoke(prompt: Sequence[Message]) -> Sequence[Message]:
    """Returns the messages of this turn, without the conversation's earlier turns."""
    for index in range(len(prompt), 0, -1):
        message = prompt[index - 1]
        if message.role == "user" and message.text is not None and not message.results:
            return prompt[index:]
    return prompt


def _request_links(model: Node) -> set[str]:
    ids = [result.id for message in since_the_user_spoke(model.recent_prompt()) for result in message.results]
    ids += [request.id for message in model.reply() for request in message.requests]
    if all(len(call_id) >= SHORTEST_RANDOM_ID for call_id in ids if call_id):
        return _links_for(ids, None)
    asked = next(
        (message.text for message in model.prompt() if message.role == "user" and message.text), None
    )
    instance = model.span.resource.get("service.instance.id")
    return _links_for(ids, asked and f"{instance} {asked}")


def _response_links(model: Node) -> set[str]:
    """Returns the links that join a model call to the second trace that Anthropic's SDK makes of it.

    Mocks repeat an id, so the spans must also start together.
    """
    response_id = as_name(model.read(model.plan.response_id)) or ""
    if not is_message_id(response_id) or len(response_id) < SHORTEST_RANDOM_ID:
        return set()
    moment = model.span.start // _TOGETHER
    return {f"{RESPONSE}{response_id}:{near}" for near in (moment, moment + 1)}


def _links_for(call_ids: Sequence[str | None], context: str | None) -> set[str]:
    """Returns a link for each call id.

    Local models and mocks number their calls, so a short id ties only calls with the same context.
    """
    salt = context and hashlib.sha256(context.encode(errors="replace")).hexdigest()[:16]
    return {
        f"{CALL}{call_id}" if len(call_id) >= SHORTEST_RANDOM_ID else f"{CALL}{call_id}:{salt}"
        for call_id in call_ids
        if call_id and (salt or len(call_id) >= SHORTEST_RANDOM_ID)
    }
