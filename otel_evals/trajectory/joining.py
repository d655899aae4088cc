"""Rebuilds a conversation turn by turn, and joins the turns into one run."""

from collections.abc import Mapping, Sequence
from functools import partial

from msgspec.structs import replace

from otel_evals.dialects.builtin.conversations import is_transcript
from otel_evals.model.run import Gap, Invocation, Memory, ModelCall, Recall, Run, Step, Turn
from otel_evals.telemetry.records import STATUS_ERROR
from otel_evals.trajectory.input_and_answer import user_messages
from otel_evals.trajectory.rebuild import Work, begin_turns, finish_turns, is_a_run
from otel_evals.trajectory.span_tree import Node
from otel_evals.trajectory.turns import Conversation, TurnNodes

_LOST_TURN = "a turn, or the end of one, is missing before turn {}"
_UNANSWERED = "nothing follows the user's last message"


TraceGaps = Mapping[str, Sequence[Gap]]
"""The gaps that were already found in a conversation's traces, by the trace's key."""


def rebuild_conversations(
    conversations: Sequence[tuple[Conversation, TraceGaps]], *, process_ended: bool = False
) -> list[Run | None]:
    """Returns each conversation as a run, or None if no agent did anything in it."""
    planned = [_turns_to_read(*one, process_ended=process_ended) for one in conversations]
    begin_turns([work for works in planned for work in works.values()])
    begun = list(map(_turns_with_work, planned))
    finished = iter(finish_turns([work for works in begun for work in works.values()]))
    return [
        _as_one_run(conversation, gaps, dict(zip(works, finished, strict=False)))
        for (conversation, gaps), works in zip(conversations, begun, strict=True)
    ]


def _is_one_turn(conversation: Conversation) -> bool:
    return len(conversation.turns) == 1 and not conversation.shared


def _turns_to_read(
    conversation: Conversation, gaps: TraceGaps, *, process_ended: bool
) -> dict[TurnNodes, Work]:
    """Returns the unread work of each turn, but for a last one that is only the user's message."""
    turns = conversation.turns
    if _is_one_turn(conversation):
        known = [gap for own in gaps.values() for gap in own]
        return {turns[0]: Work(turns[0].nodes, known, process_ended)}
    has_tool_spans = any(node.role == "tool" for turn in turns for node in turn.nodes)
    turns = turns[:-1] if _is_a_closing_message(turns[-1].nodes) else turns
    return {turn: Work(turn.nodes, (), process_ended, has_tool_spans) for turn in turns}


def _turns_with_work(works: dict[TurnNodes, Work]) -> dict[TurnNodes, Work]:
    """Returns the turns in which something happened, and marks the first of them."""
    kept: dict[TurnNodes, Work] = {}
    for turn, work in works.items():
        if is_a_run(work):
            work.is_first = not kept
            kept[turn] = work
    return kept


def _as_one_run(conversation: Conversation, gaps: TraceGaps, runs: dict[TurnNodes, Run]) -> Run | None:
    """Joins the turns in which something happened, and a last message with no work."""
    last = conversation.turns[-1]
    if not runs or _is_one_turn(conversation):
        return runs.get(last)
    is_closed = last not in runs and _is_a_closing_message(last.nodes)
    if last not in runs:
        runs[last] = _message_alone(last.nodes, [] if is_closed else [Gap("no_end", _UNANSWERED)])
    run = join_turns(list(runs.values()), has_closing=is_closed)
    run.gaps = [*_gaps_between(runs), *_gaps_by_turn(gaps, list(runs)), *run.gaps]
    run.spans = [*(node.span for node in conversation.shared if not node.is_log), *run.spans]
    return run


def _gaps_between(runs: dict[TurnNodes, Run]) -> list[Gap]:
    return [
        Gap("lost_turn", _LOST_TURN.format(number), run.span_id)
        for number, (turn, run) in enumerate(runs.items(), 1)
        if turn.follows_lost_turn
    ]


def _gaps_by_turn(gaps: TraceGaps, turns: list[TurnNodes]) -> list[Gap]:
    """Returns the gaps of the traces, each with its turn if its trace holds only one."""
    numbers: dict[str, int | None] = {}
    for number, turn in enumerate(turns if gaps else (), 1):
        for trace_id in {node.span.trace_id for node in turn.nodes}:
            numbers[trace_id] = None if trace_id in numbers else number
    return [replace(gap, turn=numbers.get(key)) for key, own in gaps.items() for gap in own]


def _is_a_closing_message(nodes: list[Node]) -> bool:
    """Says whether a turn is only the user's last word.

    A live agent's span that lasts a while and has nothing under it has more likely lost its children.
    """
    if len(nodes) != 1:
        return False
    node, span = nodes[0], nodes[0].span
    if node.role != "agent" or span.status == STATUS_ERROR or node.reply() or node.read(node.plan.answer):
        return False
    return node.opening() is not None and (span.start == span.end or is_transcript(span))


def _message_alone(nodes: list[Node], gaps: list[Gap]) -> Run:
    inputs = user_messages([], nodes, [])
    return Run(
        id="",
        input=inputs[0] if inputs else None,
        gaps=gaps,
        spans=[node.span for node in nodes if not node.is_log],
    )


def join_turns(runs: list[Run], *, has_closing: bool) -> Run:
    """Returns one run with a turn for each of `runs`, whose steps and model calls it takes over."""
    worked = runs[:-1] if has_closing else runs
    whole = replace(
        runs[0],
        output=worked[-1].output,
        error=worked[-1].error,
        conversation=_turns(runs, has_closing=has_closing),
        recall=Recall(partial(_memory, [run.recall for run in runs])),
        gaps=[replace(gap, turn=number) for number, run in enumerate(runs, 1) for gap in run.gaps],
        unrecorded_tools=tuple(dict.fromkeys(name for run in runs for name in run.unrecorded_tools)),
        read_offers=next(filter(None, (run.read_offers for run in runs)), None),
        spans=[span for run in runs for span in run.spans],
    )
    if any(run.settings is not whole.settings for run in worked):
        whole.dialects = tuple(dict.fromkeys(name for run in runs for name in run.dialects))
        whole.settings = {kind: text for run in reversed(runs) for kind, text in run.settings.items()}
    _add_up_usage(whole, worked)
    _add_up_time(whole, worked)
    _take_over_calls(whole, runs)
    return whole


def _add_up_usage(whole: Run, runs: list[Run]) -> None:
    inputs = [run.input_tokens for run in runs if run.input_tokens is not None]
    outputs = [run.output_tokens for run in runs if run.output_tokens is not None]
    whole.input_tokens, whole.output_tokens = (
        sum(inputs) if inputs else None,
        sum(outputs) if outputs else None,
    )
    lacks_tokens = len(inputs) < len(runs) or any(run.partial_tokens for run in runs)
    whole.partial_tokens = lacks_tokens and bool(inputs or outputs)
    only_some_have_any = len({bool(run.model_call_list) for run in runs}) > 1
    whole.partial_model_calls = only_some_have_any or any(run.partial_model_calls for run in runs)


def _add_up_time(whole: Run, runs: list[Run]) -> None:
    durations = [run.duration for run in runs if run.duration is not None]
    whole.end, whole.concluded = max((run.end for run in runs if run.end), default=None), runs[-1].concluded
    if whole.start and whole.end and len(durations) == len(runs):
        whole.idle = max(0, whole.end - whole.start - sum(durations))
    else:
        whole.end = None


def _turns(runs: list[Run], *, has_closing: bool) -> list[Turn]:
    turns: list[Turn] = []
    for number, run in enumerate(runs, 1):
        turn = replace(run.turns[0], number=number, closing=has_closing and number == len(runs))
        if turns and turn.added_inputs:
            # The history still holds the messages of a turn that failed, with no answer after them.
            earlier, inputs = (turns[-1].input, *turns[-1].added_inputs), (turn.input, *turn.added_inputs)
            fresh = [text for text in inputs[:-1] if text not in earlier] + [inputs[-1]]
            turn = replace(turn, input=fresh[0], added_inputs=[text for text in fresh[1:] if text])
        turns.append(turn)
    return turns


def _take_over_calls(whole: Run, runs: list[Run]) -> None:
    """Gives `whole` the steps, model calls and invocations of all the turns, numbered throughout."""
    steps, model_calls, invocations = list[Step](), list[ModelCall](), list[Invocation]()
    clock = 0
    for number, run in enumerate(runs, 1):
        shift = clock - min((step.opened for step in run.steps), default=0)
        for step in run.steps:
            step.turn = number
            step.number += len(steps)
            step.invocation += len(invocations)
            step.model_call = None if step.model_call is None else step.model_call + len(model_calls)
            step.opened, step.closed = step.opened + shift, step.closed + shift
            clock = max(clock, step.opened + 1, step.closed + 1)
        for model_call in run.model_call_list:
            model_call.turn = number
            model_call.invocation += len(invocations)
        for invocation in run.invocations:
            invocation.caller = None if invocation.caller is None else invocation.caller + len(invocations)
        steps += run.steps
        model_calls += run.model_call_list
        invocations += run.invocations
    whole.steps, whole.model_call_list, whole.invocations = steps, model_calls, invocations


def _memory(recalls: list[Recall]) -> Memory:
    """Returns what the first turn remembers, with the system prompts of all."""
    prompts = dict.fromkeys(text for recall in recalls for text in recall().system_prompts)
    return replace(recalls[0](), system_prompts=list(prompts))
