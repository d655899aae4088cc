"""What a run's telemetry lacks, which rules that can leave undecided, and how to record it."""

from collections.abc import Iterator

from msgspec import Struct

from otel_evals.model.run import Evidence, Run, Step
from otel_evals.model.text import counted

_NEEDED_BY: dict[Evidence, str] = {
    "tools": "every rule on steps, unless the steps that were seen decide it",
    "end": "every rule that a further step could change, such as never_calls and max_steps",
    "arguments": "patterns with args or same, no_loops, rules on edited files, tests run through a shell",
    "results": "patterns with result, no_loops, references_exist, the verdict in tests_before_concluding",
    "input": "binding to a case by its input, references_exist",
    "output": "every rule on the answer, such as contains, json_schema and rubric",
    "model_calls": "max_model_calls",
    "tokens": "max_tokens",
}


class Lack(Struct, frozen=True, gc=False):
    """Evidence that a run's telemetry does not hold."""

    evidence: Evidence
    message: str
    affects: str
    """The rules that may be inconclusive for want of it."""
    setting: str | None
    """How the run's producer is made to record it, where that is known."""


def lacks(run: Run) -> list[Lack]:
    return [
        Lack(evidence, message, _NEEDED_BY[evidence], run.settings.get(evidence))
        for evidence, message in _missing(run)
    ]


def _missing(run: Run) -> Iterator[tuple[Evidence, str]]:
    hidden = [gap.kind in ("hidden_tools", "no_telemetry") for gap in run.gaps]
    if any(hidden):
        yield "tools", "tool calls"
    if not all(hidden):
        yield "end", "the end of the run" if run.gaps[0].kind == "no_end" else "part of the run"
    if without := [step for step in run.steps if step.arguments is None or step.partial_arguments]:
        yield "arguments", _of_steps("arguments", without, run)
    succeeded = (step for step in run.steps if step.status == "ok")
    if without := [step for step in succeeded if step.result is None or step.partial_result]:
        yield "results", _of_steps("results", without, run)
    if run.input is None:
        yield "input", "the user's input"
    # An incomplete run may never have given one.
    if run.output is None and run.complete:
        yield "output", "the final answer"
    if not run.turns:
        yield "model_calls", "model calls"
    if run.input_tokens is None and run.output_tokens is None:
        yield "tokens", "token usage"
    elif run.partial_tokens:
        yield "tokens", "the token usage of some model calls"


def _of_steps(noun: str, steps: list[Step], run: Run) -> str:
    if all(getattr(step, "arguments" if noun == "arguments" else "result") is None for step in steps):
        whole = ""
    else:
        whole = "whole "
    if len(steps) == len(run.steps):
        return f"{whole}tool {noun}"
    which = f"step {steps[0].number}" if len(steps) == 1 else counted(len(steps), "step")
    return f"the {whole}{noun} of {which}"
