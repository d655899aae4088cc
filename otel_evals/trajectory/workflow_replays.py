"""Drops the spans that a durable workflow writes again when it replays its history after a restart."""

from otel_evals.dialects.values import as_name
from otel_evals.trajectory.model_calls import ModelCallRecord
from otel_evals.trajectory.span_tree import Node
from otel_evals.trajectory.tool_calls import Call, without_merged


def without_replays(
    nodes: list[Node], model_calls: list[ModelCallRecord], calls: list[Call]
) -> tuple[list[ModelCallRecord], list[Call]]:
    """Returns the model calls and tool calls, without those that repeat an earlier invocation's.

    Mocks repeat ids too, so a replay must also have the same prompt, arguments and result.
    """
    firsts: dict[tuple[str | None, ...], ModelCallRecord] = {}
    replayed: dict[tuple[int, str | None], int] = {}
    kept = []
    for model_call in model_calls:
        node = model_call.nodes[0]
        response_id = as_name(node.read(node.plan.response_id))
        first = firsts.setdefault((response_id, *(one.id for one in model_call.requests)), model_call)
        if response_id and first.scope != model_call.scope and _repeats(model_call, first):
            replayed |= {(model_call.scope, request.id): first.scope for request in model_call.requests}
        else:
            kept.append(model_call)
    if not replayed:
        return model_calls, calls
    originals = {(call.scope, call.id): index for index, call in reversed(list(enumerate(calls)))}
    merged_into = list(range(len(calls)))
    for index, call in enumerate(calls):
        original = originals.get((replayed.get((call.scope, call.id), -1), call.id))
        if call.id and original is not None and _ended_alike(call, calls[original]):
            merged_into[index] = merged_into[original]
    return kept, without_merged(calls, merged_into, nodes)


def _repeats(model_call: ModelCallRecord, first: ModelCallRecord) -> bool:
    is_same_reply = bool(first.requests) and model_call.requests == first.requests
    return is_same_reply and first.end <= model_call.start and model_call.prompt() == first.prompt()


def _ended_alike(call: Call, other: Call) -> bool:
    return (call.arguments, call.result, call.status) == (other.arguments, other.result, other.status)
