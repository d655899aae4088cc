"""Rebuilds one turn of a run from its spans and log records."""

from collections.abc import Sequence
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from otel_evals.dialects.resolver import Plan, producer_of
from otel_evals.model.run import Gap, Recall, Run
from otel_evals.trajectory.accounting import hidden_tools
from otel_evals.trajectory.agents import Scope, assign_scopes
from otel_evals.trajectory.approvals import (
    drop_paused_requests,
    mark_denials,
    mark_pauses,
    waiting_time,
    without_waiting,
)
from otel_evals.trajectory.cut_results import mark_cut_results
from otel_evals.trajectory.dialogue import Dialogue, fill_from_messages
from otel_evals.trajectory.gaps import lost_parent, missing_end
from otel_evals.trajectory.inferred_calls import (
    add_asked_calls,
    add_calls_of_agents,
    add_calls_of_loops,
    add_refused_calls,
    add_remembered_calls,
    client_loops,
    is_the_answer,
    mark_failures_of_unknown_spans,
)
from otel_evals.trajectory.input_and_answer import fatal_error, final_answer, user_messages
from otel_evals.trajectory.invocations import (
    final_invocations,
    join_single_model_calls,
    lacks_model_calls,
    token_totals,
)
from otel_evals.trajectory.memory import remember
from otel_evals.trajectory.model_calls import ModelCallRecord, merged_model_calls
from otel_evals.trajectory.offered_tools import read_offers, records_offers, unrecorded_tools
from otel_evals.trajectory.ordering import numbered_steps
from otel_evals.trajectory.requests import pair_requests
from otel_evals.trajectory.span_tree import Node
from otel_evals.trajectory.tool_calls import Call, merged_calls
from otel_evals.trajectory.workflow_replays import without_replays


class Work(Struct, gc=False):
    """What the agents did in one turn, while it is being rebuilt."""

    nodes: list[Node]
    """Spans with parents first, then log records in order of time."""
    gaps: Sequence[Gap]
    """At first, those already found in its traces."""
    process_ended: bool
    has_tool_spans: bool = False
    """The producer is seen to write a span for a tool call, so one without a span may not have run."""
    active: list[Node] = []
    """The nodes that have a role."""
    enclosing: list[Node] = []
    """The agent and workflow spans that no tool call started."""
    logs: list[Node] = []
    plans: frozenset[Plan] = frozenset()
    scopes: list[Scope] = []
    model_calls: list[ModelCallRecord] = []
    calls: list[Call] = []
    has_client_loops: bool = False
    """A model's client ran a whole tool loop in one span."""
    is_first: bool = True
    """No turn of the run comes before."""
    outer: list[Node] = []
    """The spans that may hold the input and the answer."""
    answer: str | None = None
    no_end: Gap | None = None


def begin_turns(works: Sequence[Work]) -> None:
    """Collects the agents, model calls and tool calls that have spans or log records of their own.

    The turns are unrelated. All go through a stage before the next begins, which is a fifth faster than
    turn by turn, because the stage's code stays in the processor's cache.
    """
    for stage in (_read_agents, _read_tool_calls, _read_model_calls, _settle_calls):
        for work in works:
            stage(work)


def finish_turns(works: Sequence[Work]) -> list[Run]:
    """Returns the run of each turn that was begun, with the id of its first trace."""
    for stage in (_place_calls, _read_messages, _complete_calls, _read_ending, _add_gaps):
        for work in works:
            stage(work)
    runs = list(map(_as_run, works))
    for addition in (_count_usage, _add_input_and_ending):
        for run, work in zip(runs, works, strict=True):
            addition(run, work)
    return runs


def _read_ending(work: Work) -> None:
    """Finds the answer, and whether the turn is seen to have ended."""
    model_calls, calls = work.model_calls, work.calls
    work.outer = _outer_spans(work.nodes, work.enclosing, work.scopes)
    is_paused = drop_paused_requests(work.nodes, model_calls, calls)
    work.answer = None if is_paused else final_answer(work.outer, model_calls, calls)
    if calls and is_the_answer(calls[-1], work.answer):
        calls.pop()
    work.no_end = missing_end(work.active, model_calls, calls, process_ended=work.process_ended)


def _add_input_and_ending(run: Run, work: Work) -> None:
    outer, model_calls = work.outer, work.model_calls
    run.recall = Recall(partial(remember, outer, model_calls, work.calls, with_history=work.is_first))
    if work.no_end:
        run.concluded = None
    else:
        run.output = work.answer
        run.error = fatal_error(outer, model_calls, answered=work.answer is not None)
    inputs = user_messages(
        work.logs and [log for log in work.logs if log.role == "prompt"], outer, model_calls
    )
    run.input = inputs[0] if inputs else None
    if len(inputs) > 1:
        run.conversation = [replace(run.turns[0], added_inputs=inputs[1:])]


def _read_agents(work: Work) -> None:
    work.active = [node for node in work.nodes if node.role != "other"]
    work.scopes = assign_scopes(work.active)
    work.plans = frozenset([node.plan for node in work.active])


def _read_tool_calls(work: Work) -> None:
    work.calls = merged_calls(work.active)
    work.has_tool_spans = work.has_tool_spans or bool(work.calls)


def _read_model_calls(work: Work) -> None:
    models = [node for node in work.active if node.role == "model" and not node.is_log]
    logs = []
    if work.nodes[-1].is_log:
        work.logs = [node for node in work.active if node.is_log]
        logs = [log for log in work.logs if log.role in ("model", "reply")]
    work.model_calls = merged_model_calls(models, logs)


def _settle_calls(work: Work) -> None:
    """Drops the calls that only paused, and finds the spans that are inside no call."""
    if mark_pauses(work.calls, work.model_calls):
        work.calls = merged_calls(work.active)
    work.enclosing = [node for node in work.active if node.role in ("agent", "workflow") and node.call < 0]


def _place_calls(work: Work) -> None:
    """Gives each call its agent."""
    if len(work.scopes) > 1:
        work.model_calls, work.calls = without_replays(work.active, work.model_calls, work.calls)
    scopes, model_calls, calls = work.scopes, work.model_calls, work.calls
    if work.logs:
        _place_logs(scopes, model_calls, calls)
    if len(scopes) > 1:
        join_single_model_calls(scopes, model_calls, calls)


def _complete_calls(work: Work) -> None:
    """Adds the calls that only loops and logs show, and marks those that failed or were cut."""
    model_calls, calls = work.model_calls, work.calls
    if loops := client_loops(work.active, work.plans):
        work.has_client_loops = True
        add_calls_of_loops(loops, work.active, calls)
    if work.logs:
        add_refused_calls(model_calls, calls)
    if calls and not calls[-1].nodes:
        mark_failures_of_unknown_spans(work.nodes, calls)
    mark_denials(calls, model_calls)
    if calls:  # The last prompt repeats every result, so it is cut if any of them is.
        mark_cut_results(calls, [*work.enclosing[:1], *(model_calls[-1].nodes if model_calls else ())])


def _add_gaps(work: Work) -> None:
    found = (
        work.no_end,
        lost_parent(work.calls, is_enclosed=bool(work.enclosing)),
        hidden_tools(work.nodes, work.scopes, work.model_calls, work.calls),
    )
    work.gaps = [*work.gaps, *filter(None, found)]


def _as_run(work: Work) -> Run:
    """Returns the work in its final form, as yet without its input, answer and tokens."""
    outer = work.outer
    invocations, invocation_of = final_invocations(work.scopes, work.model_calls, work.calls)
    first = (outer[0] if len(outer) == 1 else min(outer or work.active, key=_traced_and_earliest)).span
    start, end, concluded = _extent(work.active, work.enclosing)
    dialects, settings = producer_of(work.plans)
    return Run(
        id=first.trace_id,
        agent=_main_agent(work.scopes, work.enclosing),
        steps=numbered_steps(work.calls, [scope.name for scope in work.scopes], invocation_of),
        invocations=invocations,
        model_call_list=[one.as_model_call(invocation_of[one.scope]) for one in work.model_calls],
        gaps=work.gaps,
        unrecorded_tools=unrecorded_tools(work.model_calls, work.calls, work.plans),
        read_offers=read_offers if records_offers(work.plans) else None,
        start=start,
        end=end,
        concluded=concluded,
        idle=waiting_time(work.enclosing) if len(work.enclosing) > 1 else 0,
        span_id=first.span_id or None,
        dialects=dialects,
        settings=settings,
        spans=[node.span for node in work.nodes if not node.is_log],
    )


def _traced_and_earliest(node: Node) -> tuple[bool, int]:
    return not node.span.trace_id, node.span.start


def _count_usage(run: Run, work: Work) -> None:
    """Sets the run's token totals, and whether they and its model calls are only lower bounds."""
    run.input_tokens, run.output_tokens, partial_tokens = token_totals(work.scopes, work.model_calls)
    run.partial_model_calls = work.has_client_loops or lacks_model_calls(
        work.nodes, work.scopes, work.model_calls, work.calls
    )
    run.partial_tokens = partial_tokens or (run.partial_model_calls and run.input_tokens is not None)


def is_a_run(work: Work) -> bool:
    """Returns whether an agent did anything.

    Housekeeping calls are no run, nor are logs that only repeat the token counts of another trace.
    """
    return (
        bool(work.calls)
        or bool([scope for scope in work.scopes if scope.node])
        or any(
            (one.reply_recorded or not one.nodes[0].is_log) and not one.is_aside for one in work.model_calls
        )
        or any(node.role == "not_run" and node.scope >= 0 for node in work.active)
    )


def _place_logs(scopes: list[Scope], model_calls: list[ModelCallRecord], calls: list[Call]) -> None:
    """Gives the main agent each call that only a log record outside any span shows."""
    members: list[ModelCallRecord | Call] = [*model_calls, *calls]
    if not scopes:
        scopes.append(
            Scope(next((model_call.nodes[0].plan.called for model_call in model_calls), None), None, None)
        )
    for member in members:
        member.scope = max(member.scope, 0)


def _read_messages(work: Work) -> None:
    """Completes the calls with what the model asked for and what it was told."""
    scopes, model_calls, calls = work.scopes, work.model_calls, work.calls
    has_calls = bool(calls)
    asked = pair_requests(model_calls, calls)
    dialogue = Dialogue(model_calls)
    fill_from_messages(calls, dialogue)
    if asked:
        asked = without_waiting(asked, work.active, dialogue)
        add_asked_calls(asked, calls, scopes, dialogue, has_tool_spans=work.has_tool_spans)
    if not has_calls:
        add_remembered_calls(model_calls, calls, whole_history=not work.enclosing)
    add_calls_of_agents(scopes, model_calls, calls)


def _outer_spans(nodes: list[Node], enclosing: list[Node], scopes: list[Scope]) -> list[Node]:
    """Returns the spans that may hold the input and the answer, which a sub-agent's do not."""
    if not enclosing:
        return [
            node for node in nodes if node.role == "other" and not node.span.parent_id and node.plan.prompt
        ]
    if len(enclosing) == 1:
        return enclosing

    def has_caller(node: Node) -> bool:
        caller = scopes[node.scope].caller if node.scope >= 0 else None
        return caller is not None and scopes[caller].name is not None

    return [node for node in enclosing if not has_caller(node)]


def _extent(active: list[Node], enclosing: list[Node]) -> tuple[int | None, int | None, int | None]:
    """Returns when the agent started, when the last of its work ended, and when it concluded."""
    start, end, has_loose_work = active[0].span.start, 0, False
    for node in active:
        span = node.span
        start, end = span.start if span.start < start else start, span.end if span.end > end else end
        if node.up is None and node.role in ("model", "tool") and not node.is_log:
            has_loose_work = True
    if not start:
        return None, None, None
    outermost = [node.span.end for node in enclosing if node.up is None]
    return start, max(start, end), end if has_loose_work or not outermost else max(outermost)


def _main_agent(scopes: list[Scope], enclosing: list[Node]) -> str | None:
    """Returns the first named agent that no tool started or, failing that, the workflow."""
    for scope in scopes:
        if scope.name and (scope.node is None or scope.node.call < 0):
            return scope.name
    return next(filter(None, (node.name() for node in enclosing)), None)
