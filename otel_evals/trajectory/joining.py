"""Rebuilds a conversation turn by turn, and joins the turns into one run."""

from collections.abc import Mapping, Sequence
from functools import partial

from msgspec.structs import replace

from otel_evals.dialects.builtin.conversations import is_transcript
from otel_evals.model.run import Gap, Invocation, Memory, ModelCall, Recall, Run, Step, Turn
from otel_evals.telemetry.records import STATUS_ERROR
from otel_evals.trajectory.conversation import user_messages
from otel_evals.trajectory.rebuild import rebuild
from otel_evals.trajectory.span_tree import Node
from otel_evals.trajectory.turns import Conversation

_LOST_TURN = "the telemetry of the turn before turn {} is missing"
_UNANSWERED = "nothing follows the user's last message"


def rebuild_conversation(
    conversation: Conversation, gaps: Mapping[str, Sequence[Gap]], *, process_ended: bool = False
) -> Run | None:
    """Returns the conversation as a run, or None if no agent did anything.

    `gaps` are those already found in its traces, by the trace's key.
    """
    turns = conversation.turns
    if len(turns) == 1 and not conversation.shared:
        return rebuild(
            turns[0].nodes, [gap for own in gaps.values() for gap in own], process_ended=process_ended
        )
    runs: list[Run] = []
    whole_gaps: list[Gap] = []
    numbers: dict[str, int | None] = {}
    closing = turns[-1] if _is_a_closing_message(turns[-1].nodes) else None
    has_tool_spans = any(node.role == "tool" for turn in turns for node in turn.nodes)
    rebuild_turn = partial(rebuild, process_ended=process_ended, has_tool_spans=has_tool_spans)
    for turn in turns:
        run = None if turn is closing else rebuild_turn(turn.nodes, [])
        if run is None and turn is turns[-1] and runs:
            run = _message_alone(turn.nodes, [] if turn is closing else [Gap("no_end", _UNANSWERED)])
        if run is None:
            continue
        runs.append(run)
        if turn.follows_lost_turn:
            whole_gaps.append(Gap("lost_turn", _LOST_TURN.format(len(runs)), run.span_id))
        for trace_id in {node.span.trace_id for node in turn.nodes} if gaps else ():
            numbers[trace_id] = None if trace_id in numbers else len(runs)
    if not runs:
        return None
    whole_gaps += [replace(gap, turn=numbers.get(key)) for key, own in gaps.items() for gap in own]
    run = _joined(runs, whole_gaps, has_closing=closing is not None and len(runs) > 1)
    run.spans = [*(node.span for node in conversation.shared if not node.is_log), *run.spans]
    return run


def _is_a_closing_message(nodes: list[Node]) -> bool:
    """A live agent's span that lasts a while and has nothing under it has more likely lost its children."""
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


def _joined(runs: list[Run], gaps: list[Gap], *, has_closing: bool) -> Run:
    """Returns one run with a turn for each of `runs`, whose steps and model calls it takes over."""
    worked = runs[:-1] if has_closing else runs
    first, last = runs[0], worked[-1]
    input_tokens = [run.input_tokens for run in worked if run.input_tokens is not None]
    output_tokens = [run.output_tokens for run in worked if run.output_tokens is not None]
    lacks_tokens = len(input_tokens) < len(worked) or any(run.partial_tokens for run in worked)
    whole = replace(
        first,
        output=last.output,
        error=last.error,
        conversation=_turns(runs, has_closing=has_closing),
        recall=Recall(partial(_memory, [run.recall for run in runs])),
        gaps=[*gaps, *(replace(gap, turn=number) for number, run in enumerate(runs, 1) for gap in run.gaps)],
        partial_model_calls=any(
            run.partial_model_calls or bool(run.model_call_list) != bool(first.model_call_list)
            for run in worked
        ),
        input_tokens=sum(input_tokens) if input_tokens else None,
        output_tokens=sum(output_tokens) if output_tokens else None,
        partial_tokens=lacks_tokens and bool(input_tokens or output_tokens),
        end=max((run.end for run in worked if run.end), default=None),
        concluded=last.concluded,
        idle=0,
        start=first.start if all(run.start for run in worked) else None,
        unrecorded_tools=tuple(dict.fromkeys(name for run in runs for name in run.unrecorded_tools)),
        spans=[span for run in runs for span in run.spans],
    )
    if any(run.settings is not first.settings for run in worked):
        whole.dialects = tuple(dict.fromkeys(name for run in runs for name in run.dialects))
        whole.settings = {kind: text for run in reversed(runs) for kind, text in run.settings.items()}
    whole.idle = max(0, (whole.duration or 0) - sum(run.duration or 0 for run in runs))
    _take_over_calls(whole, runs)
    return whole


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
