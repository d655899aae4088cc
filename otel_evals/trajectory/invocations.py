"""Agent invocations in their final form, and the tokens that they spent."""

from otel_evals.dialects.values import as_integer
from otel_evals.model.run import Invocation
from otel_evals.telemetry.records import KIND_CLIENT, STATUS_ERROR
from otel_evals.trajectory.agents import Scope
from otel_evals.trajectory.model_calls import ModelCallRecord
from otel_evals.trajectory.span_tree import Node, has_remote_parent
from otel_evals.trajectory.tool_calls import Call


def join_single_model_calls(
    scopes: list[Scope], model_calls: list[ModelCallRecord], calls: list[Call]
) -> None:
    """A loop written around an SDK's one-step call has an agent span for each turn, and is one invocation."""
    own_model_calls: dict[int, list[ModelCallRecord]] = {}
    for model_call in model_calls:
        own_model_calls.setdefault(model_call.scope, []).append(model_call)
    continued: dict[int, int] = {}
    unfinished: dict[tuple[int, str | None], tuple[int, int]] = {}
    for index, own in own_model_calls.items():
        node = scopes[index].node
        if node is None or node.role != "agent":
            continue
        siblings = (id(node.up), scopes[index].name)
        first, ended = unfinished.pop(siblings, (index, 0))
        if first != index and ended <= node.span.end and ended - 1_000_000 < node.span.start:
            continued[index] = first
        if len(own) == 1 and (own[0].requests or own[0].finished_to_ask()):
            unfinished[siblings] = continued.get(index, index), node.span.end
    members: list[ModelCallRecord | Call] = [*model_calls, *calls]
    for member in members:
        member.scope = continued.get(member.scope, member.scope)
    for scope in scopes:
        if scope.caller in continued:
            scope.caller = continued[scope.caller]


def final_invocations(
    scopes: list[Scope], model_calls: list[ModelCallRecord], calls: list[Call]
) -> tuple[list[Invocation], list[int]]:
    """The run's invocations, and each scope's index among them.

    A second instrumentation leaves an empty copy of an invocation, which is dropped.
    """
    spans = [scope.node.span if scope.node else None for scope in scopes]
    extents = [[span.start, span.end] if span else None for span in spans]
    busy = {0} if len(scopes) == 1 and spans[0] else _stretched(extents, model_calls, calls)
    busy.update(scope.caller for scope in scopes if scope.caller is not None)
    busy_names = {scopes[index].name for index in busy}
    invocations: list[Invocation] = []
    invocation_of = [0] * len(scopes)
    for index, (scope, span, extent) in enumerate(zip(scopes, spans, extents, strict=True)):
        if extent and (index in busy or scope.name not in busy_names):
            invocation_of[index] = len(invocations)
            caller = None if scope.caller is None else invocation_of[scope.caller]
            invocations.append(
                Invocation(scope.name, span.span_id if span else None, extent[0], extent[1], caller)
            )
    return invocations, invocation_of


def _stretched(
    extents: list[list[int] | None], model_calls: list[ModelCallRecord], calls: list[Call]
) -> set[int]:
    """Stretch each scope over its members, and return the scopes that have any."""
    members: list[ModelCallRecord | Call] = [*model_calls, *calls]
    for member in members:
        start, end = extents[member.scope] or (member.start, member.end)
        extents[member.scope] = [min(start, member.start), max(end, member.end)]
    return {member.scope for member in members}


def lacks_model_calls(nodes: list[Node], model_calls: list[ModelCallRecord], calls: list[Call]) -> bool:
    """Whether an agent ran tools with no model call of its own, where a span is known to be lost."""
    if {call.scope for call in calls} <= {model_call.scope for model_call in model_calls}:
        return False
    tops = (node.span for node in nodes if node.top is node.span and node.role == "other")
    return any(span.parent_id and span.kind == KIND_CLIENT and not has_remote_parent(span) for span in tops)


def token_totals(
    scopes: list[Scope], model_calls: list[ModelCallRecord]
) -> tuple[int | None, int | None, bool]:
    """Input tokens, output tokens, and whether some went unrecorded.

    Agent spans repeat the totals of their model calls, so theirs count only where those have none.
    """
    inputs = [model_call.input_tokens for model_call in model_calls if model_call.input_tokens is not None]
    outputs = [model_call.output_tokens for model_call in model_calls if model_call.output_tokens is not None]
    if len(scopes) == 1 and len(inputs) == len(outputs) == len(model_calls) > 0:
        return sum(inputs), sum(outputs), False
    counted = {model_call.scope for model_call in model_calls if model_call.input_tokens is not None}
    for index in reversed(range(len(scopes))):
        if index in counted and (caller := scopes[index].caller) is not None:
            counted.add(caller)
    counted_names = {scopes[index].name for index in counted}
    covered = set()
    for index, scope in enumerate(scopes):
        node = scope.node
        if scope.caller in covered:
            covered.add(index)
        elif node and scope.name not in counted_names:
            spent = [
                as_integer(node.read(getter)) for getter in (node.plan.input_tokens, node.plan.output_tokens)
            ]
            if spent[0] is not None:
                inputs.append(spent[0])
                if spent[1] is not None:
                    outputs.append(spent[1])
                if not any(dialect.own_tokens for dialect in node.plan.dialects):
                    covered.add(index)
    partial = len(outputs) < len(inputs) or any(
        None in (model_call.input_tokens, model_call.output_tokens)
        and model_call.scope not in covered
        and model_call.nodes[0].span.status != STATUS_ERROR
        for model_call in model_calls
    )
    return (
        sum(inputs) if inputs else None,
        sum(outputs) if outputs else None,
        partial and bool(inputs or outputs),
    )
