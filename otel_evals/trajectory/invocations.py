"""Gives agent invocations their final form, and counts the tokens that they spent."""

from otel_evals.dialects.values import as_integer
from otel_evals.model.run import Invocation
from otel_evals.telemetry.records import KIND_CLIENT
from otel_evals.trajectory.agents import Scope
from otel_evals.trajectory.model_calls import ModelCallRecord
from otel_evals.trajectory.span_tree import CLOCK_STEP, Node, has_remote_parent
from otel_evals.trajectory.tool_calls import Call


def join_single_model_calls(
    scopes: list[Scope], model_calls: list[ModelCallRecord], calls: list[Call]
) -> None:
    """Makes one invocation of a loop around an SDK's one-step call, which has an agent span each time."""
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
        if first != index and ended <= node.span.end and ended - CLOCK_STEP < node.span.start:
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
    """Returns the run's invocations, and each scope's index among them.

    A second instrumentation leaves an empty copy of an invocation, which is dropped.
    """
    if len(scopes) == 1 and (agent := scopes[0].node):
        return [Invocation(scopes[0].name, agent.span.span_id, agent.span.start, agent.span.end)], [0]
    spans = [scope.node.span if scope.node else None for scope in scopes]
    extents = [[span.start, span.end] if span else None for span in spans]
    busy = _extents_with_work(extents, model_calls, calls)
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


def _extents_with_work(
    extents: list[list[int] | None], model_calls: list[ModelCallRecord], calls: list[Call]
) -> set[int]:
    """Stretches each scope over its members, and returns the scopes that have any."""
    members: list[ModelCallRecord | Call] = [*model_calls, *calls]
    for member in members:
        start, end = extents[member.scope] or (member.start, member.end)
        extents[member.scope] = [min(start, member.start), max(end, member.end)]
    return {member.scope for member in members}


def lacks_model_calls(
    nodes: list[Node], scopes: list[Scope], model_calls: list[ModelCallRecord], calls: list[Call]
) -> bool:
    """Returns whether some model calls are known to have no span."""
    if not model_calls:
        return False
    if _has_tokens_to_spare(scopes, model_calls):
        return True
    if len(scopes) == 1 or {call.scope for call in calls} <= {one.scope for one in model_calls}:
        return False
    # An agent ran tools with no model call of its own, and a request is seen whose parent is lost.
    tops = (node.span for node in nodes if node.top is node.span and node.role == "other")
    return any(span.parent_id and span.kind == KIND_CLIENT and not has_remote_parent(span) for span in tops)


def _has_tokens_to_spare(scopes: list[Scope], model_calls: list[ModelCallRecord]) -> bool:
    """Returns whether an agent reports more output tokens than all the run's model calls together."""
    agents = [scope.node for scope in scopes if scope.node and scope.node.plan.output_tokens]
    if not agents:
        return False
    counts = [model_call.output_tokens for model_call in model_calls]
    if None in counts:
        return False
    counted = sum(filter(None, counts))
    return any(
        (_tokens_of(agent)[1] or 0) > counted and not any(one.running_tokens for one in agent.plan.dialects)
        for agent in agents
    )


def token_totals(
    scopes: list[Scope], model_calls: list[ModelCallRecord]
) -> tuple[int | None, int | None, bool]:
    """Returns the input tokens, the output tokens, and whether some went unrecorded."""
    inputs = [model_call.input_tokens for model_call in model_calls if model_call.input_tokens is not None]
    outputs = [model_call.output_tokens for model_call in model_calls if model_call.output_tokens is not None]
    if len(scopes) == 1 and len(inputs) == len(outputs) == len(model_calls) > 0:
        return sum(inputs), sum(outputs), False
    totals, covered = _totals_of_agents(scopes, model_calls)
    inputs += [taken for taken, _ in totals]
    outputs += [given for _, given in totals if given is not None]
    if not (inputs or outputs):
        return None, None, False
    is_partial = len(outputs) < len(inputs) or any(
        None in (one.input_tokens, one.output_tokens) and one.scope not in covered and not one.failed
        for one in model_calls
    )
    return sum(inputs) if inputs else None, sum(outputs) if outputs else None, is_partial


def _totals_of_agents(
    scopes: list[Scope], model_calls: list[ModelCallRecord]
) -> tuple[list[tuple[int, int | None]], set[int]]:
    """Returns the token totals of the agents whose model calls have none, and the scopes that they cover."""
    counted = {model_call.scope for model_call in model_calls if model_call.input_tokens is not None}
    for index in reversed(range(len(scopes))):
        if index in counted and (caller := scopes[index].caller) is not None:
            counted.add(caller)
    counted_names = {scopes[index].name for index in counted}
    totals, covered = [], set[int]()
    for index, scope in enumerate(scopes):
        if scope.caller in covered:
            covered.add(index)
        elif scope.node and scope.name not in counted_names:
            taken, given = _tokens_of(scope.node)
            if taken is not None:
                totals.append((taken, given))
                if not any(dialect.own_tokens for dialect in scope.node.plan.dialects):
                    covered.add(index)
    return totals, covered


def _tokens_of(agent: Node) -> tuple[int | None, int | None]:
    taken, given = agent.read(agent.plan.input_tokens), agent.read(agent.plan.output_tokens)
    return as_integer(taken) or None, as_integer(given) or None
