"""Gives the run of a transcript what its spans' ids and times cannot carry."""

from functools import partial

from msgspec.structs import replace

from otel_evals.model.run import Gap, GapKind, Memory, Recall, Run
from otel_evals.telemetry.transcripts import keys


def complete_transcript(run: Run) -> None:
    """Sets the run's id and gaps, and clears the times that only stood for an order."""
    resource = run.spans[0].resource
    run.id = str(resource.get(keys.RUN_ID) or run.id)
    for root in run.spans:
        if not root.parent_id and isinstance(messages := root.attributes.get(keys.GAPS), list):
            turn = root.resource.get(keys.TURN)
            for message in map(str, messages):
                kind: GapKind = "no_end" if message == keys.CUT_OFF else "hidden_tools"
                run.gaps = [*run.gaps, Gap(kind, message, root.span_id, turn=turn)]
    if resource.get(keys.HAS_EARLIER_TURNS):
        run.recall = Recall(partial(_partial_memory, run.recall))
    if resource.get(keys.UNTIMED):
        _clear_times(run)


def _partial_memory(recall: Recall) -> Memory:
    return replace(recall(), partial=True)


def _clear_times(run: Run) -> None:
    run.start = run.end = run.concluded = None
    run.idle = 0
    for step in run.steps:
        step.start = step.end = 0
    for model_call in run.model_call_list:
        model_call.start = model_call.end = 0
    for invocation in run.invocations:
        invocation.start = invocation.end = 0
    run.conversation = [replace(turn, start=None, end=None) for turn in run.conversation]
