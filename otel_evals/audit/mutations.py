"""Damages a good run in the general ways, which are the same whatever its case says."""

from collections.abc import Iterator, Sequence
from itertools import islice, pairwise
from typing import Any

from msgspec.structs import replace

from otel_evals.coding.steps import edits_of
from otel_evals.coding.tools import kind_of
from otel_evals.model.order import before
from otel_evals.model.run import Run, Step
from otel_evals.rules.damage.editor import ANOTHER_MESSAGE, Damage, RunEditor
from otel_evals.rules.damage.run_edits import altered, inserted, new_step, with_turn, without

_MOST_SITES = 12
# Each damage copies the run, so a long run is damaged in fewer places.
_STEPS_COPIED = 12_000
_CALL = (
    *("tool", "arguments", "result", "status", "exit_code", "error"),
    *("partial_arguments", "result_is_partial", "masked"),
)


def general_damage(editor: RunEditor) -> Iterator[Damage]:
    """Yields copies of the run with steps dropped, repeated, failed or swapped, and with other messages."""
    run, sure = editor.run, editor.steps
    most = max(1, min(_MOST_SITES, _STEPS_COPIED // max(len(run.steps), 1)))
    last_calls = list({step.tool: step for step in sure}.values())
    for step in last_calls[:most]:
        yield from _of_tool(run, step)
    yield from islice(_swaps(run, sure), most)
    yield from _late_edits(editor)
    if run.steps:
        idle = without(run, run.steps)
        idle.spans = [span for span in run.spans if span.span_id == run.span_id]
        yield Damage("drop", "drop every step", idle)
        yield Damage("repeat", "do everything three times", _tripled(editor))
    yield Damage("add", "add an unknown tool", editor.appended([new_step("unknown_tool", {})]))
    yield from editor.spoiling_the_answer()
    if len(run.turns) > 1:
        for turn in run.turns[1:]:
            run = with_turn(run, turn.number, input=ANOTHER_MESSAGE)
        yield Damage("message", "change the user's replies", run)


def _of_tool(run: Run, last: Step) -> Iterator[Damage]:
    """Damages all of a tool's calls at once, or a second call would hide the damage to the first."""
    calls = [step for step in run.steps if step.tool == last.tool]
    yield Damage("drop", f"drop {last.tool}", without(run, calls))
    yield Damage("repeat", f"repeat {last.tool}", inserted(run, last, [last, last], last.turn, beside=True))
    working = [step for step in calls if step.status == "ok"]
    if working:
        yield Damage("fail", f"fail {last.tool}", altered(run, {step: _failure(step) for step in working}))
    given = {step: {"arguments": _others(step.arguments)} for step in calls if step.arguments}
    if given:
        yield Damage("arguments", f"change the arguments of {last.tool}", altered(run, given))


def _failure(step: Step) -> dict[str, Any]:
    exit_code = None if step.exit_code is None else 1
    return {"status": "error", "result": None, "error": "failed", "exit_code": exit_code}


def _others(arguments: Any) -> Any:
    if not isinstance(arguments, dict):
        return "other"
    return {key: _other(value) for key, value in arguments.items()}


def _other(value: Any) -> Any:
    if isinstance(value, bool):
        return not value
    return 10 * value + 1 if isinstance(value, int | float) else "other"


def _swaps(run: Run, steps: Sequence[Step]) -> Iterator[Damage]:
    """Makes two neighbours trade places. Parallel steps have no order to spoil."""
    parents = {step.parent for step in run.steps}
    seen = set()
    for first, second in pairwise(step for step in steps if step not in parents):
        tools = first.tool, second.tool
        if tools[0] != tools[1] and tools not in seen and before(first, second):
            seen.add(tools)
            swapped = altered(run, {first: _call(second), second: _call(first)})
            yield Damage("swap", f"swap {first.tool} and {second.tool}", swapped)


def _call(step: Step) -> dict[str, Any]:
    return {name: getattr(step, name) for name in _CALL}


def _late_edits(editor: RunEditor) -> Iterator[Damage]:
    steps = editor.steps
    if not any(kind_of(step.tool) in ("test", "shell") for step in steps):
        return
    # The run's own tool, which a case may have named in `edits`.
    tool = next((step.tool for step in reversed(steps) if kind_of(step.tool) == "edit"), None)
    if tool or any(edits_of(step).paths for step in steps):
        edit = new_step(tool or "edit_file", {"path": "src/module.py", "content": "changed"})
        yield Damage("late_edit", "edit after the tests", editor.appended([edit]))


def _tripled(editor: RunEditor) -> Run:
    run = editor.run
    longer = editor.appended([*run.steps, *run.steps])
    return replace(
        longer,
        model_call_list=sorted([*longer.model_call_list] * 3, key=lambda call: (call.turn, call.start)),
        input_tokens=run.input_tokens and 3 * run.input_tokens,
        output_tokens=run.output_tokens and 3 * run.output_tokens,
        end=max(longer.end or 0, run.end + 2 * (run.end - run.start)) if run.end and run.start else run.end,
    )
