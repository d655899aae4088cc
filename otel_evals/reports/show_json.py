"""Defines what `show --format json` prints. A released field is kept for good."""

from collections.abc import Iterable, Iterator
from typing import Any, Literal

from msgspec import Struct, field

from otel_evals.model.attempt import ChangedFile
from otel_evals.model.run import Gap, Run, Status, Step
from otel_evals.reports.common.diagnosis import Lack, lacks
from otel_evals.reports.json_output import encoded, with_list
from otel_evals.telemetry.losses import Loss


class ShownStep(Struct, kw_only=True, gc=False):
    """One tool call. What was not recorded is null."""

    number: int
    """From 1, in start order. Messages and `check` results name steps by it."""
    turn: int
    """The number of the turn that it belongs to."""
    tool: str
    arguments: Any
    result: Any
    status: Status
    error: str | None
    exit_code: int | None
    agent: str | None
    parent: int | None
    """The number of the step that this one runs inside."""
    span_id: str | None
    start: float | None
    """Seconds since the epoch."""
    end: float | None


class ShownTurn(Struct, gc=False):
    """One message of the user, and the agent's answer to it. What was not recorded is null."""

    number: int
    """From 1."""
    input: str | None
    output: str | None


class ShownRun(Struct, kw_only=True, gc=False):
    """An agent's work on one turn, or on a conversation of several. What was not recorded is null."""

    id: str
    trace_ids: list[str]
    label: str | None
    """The case that the telemetry says this run belongs to."""
    dialects: list[str]
    agent: str | None
    input: str | None
    output: str | None
    complete: bool
    gaps: list[Gap]
    lacks: list[Lack]
    failure: str | None
    """How the agent's process crashed or timed out, when otel-evals started it."""
    error: str | None
    """The recorded error that ended the agent before it answered."""
    model_calls: int | None
    input_tokens: int | None
    output_tokens: int | None
    start: float | None
    """Seconds since the epoch."""
    end: float | None
    changed_files: list[ChangedFile] | None
    """What really changed in its workspace, when `otel-evals run` gave it one."""
    turns: list[ShownTurn]
    steps: list[ShownStep]


class Shown(Struct, kw_only=True):
    """The runs found in some traces, in order of start time."""

    version: Literal[1] = 1
    traces_without_agent: int
    losses: list[Loss] = field(default_factory=list)
    """Evidence in the traces that is in no run."""
    warnings: list[str]
    runs: list[ShownRun] = field(default_factory=list)


def document(head: Shown, runs: Iterable[bytes]) -> Iterator[bytes]:
    """Yields `head` with the runs that `as_json` encoded."""
    yield from with_list(head, "runs", ([run] for run in runs))
    yield b"\n"


def as_json(run: Run) -> bytes:
    """Encodes a run, which is already redacted."""
    shown = ShownRun(
        id=run.id,
        trace_ids=list(run.trace_ids),
        label=run.label,
        dialects=list(run.dialects),
        agent=run.agent,
        input=run.input,
        output=run.output,
        complete=run.complete,
        gaps=list(run.gaps),
        lacks=lacks(run),
        failure=run.failure,
        error=run.error,
        model_calls=run.model_calls,
        input_tokens=run.input_tokens,
        output_tokens=run.output_tokens,
        start=_seconds(run.start),
        end=_seconds(run.end),
        changed_files=list(run.attempt.changes.files) if run.attempt and run.attempt.changes else None,
        turns=[ShownTurn(turn.number, turn.input, turn.output) for turn in run.turns],
        steps=[_step(step) for step in run.steps],
    )
    return encoded(shown)


def _step(step: Step) -> ShownStep:
    return ShownStep(
        number=step.number,
        turn=step.turn,
        tool=step.tool,
        arguments=step.arguments,
        result=step.result,
        status=step.status,
        error=step.error,
        exit_code=step.exit_code,
        agent=step.agent,
        parent=step.parent.number if step.parent else None,
        span_id=step.span_id,
        start=_seconds(step.start),
        end=_seconds(step.end),
    )


def _seconds(nanoseconds: int | None) -> float | None:
    """Returns seconds, as JavaScript and jq cannot read nanoseconds since the epoch exactly."""
    return round(nanoseconds / 1e9, 6) if nanoseconds else None
