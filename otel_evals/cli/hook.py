"""Defines `otel-evals hook`, which sends Claude Code back to work when its last turn fails a case."""

import json
import os
import re
import sys
from collections.abc import Sequence

import click
import msgspec

from otel_evals.cli import console, options
from otel_evals.errors import CaseError, OtelEvalsError
from otel_evals.evaluate import Evaluator
from otel_evals.model.results import Outcome, Report
from otel_evals.model.run import Memory, Recall, Run
from otel_evals.reports.terminal import explain
from otel_evals.telemetry.files.last_turn import read_from, start_of_last_turn
from otel_evals.trajectory import build_runs

_FAILED = "Your last turn failed this project's checks. Put that right, or tell the user why you cannot."
_STILL_FAILING = "otel-evals: the turn still fails, and a turn is blocked only once."
_UNDECIDED = "otel-evals: the transcript leaves a case undecided, so the turn was not blocked."
_NUMBERED_TURN = re.compile(r"\bturn: \d")
_TURN_IN_AN_EXPRESSION = re.compile(r"\bturn\b(?!:)|\.number\b")


class _StopEvent(msgspec.Struct):
    """What Claude Code writes to the hook's standard input."""

    transcript_path: str
    stop_hook_active: bool = False
    last_assistant_message: str | None = None


class _HookCommand(click.Command):
    """Turns bad usage into a message, since Claude Code takes exit code 2 for a block."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except (click.ClickException, OtelEvalsError) as error:
            _reply(_trouble(error))
            ctx.exit(0)


@click.command("hook", cls=_HookCommand)
@click.argument("cases")
def command(cases: str) -> None:
    """Check Claude Code's last turn, as its Stop hook.

    It reads the hook's JSON from standard input. When the turn fails one of CASES, the agent is told why
    and goes on working, once a turn. Missing evidence and errors never block, and are shown to the user.
    It always exits 0.

    \b
    In .claude/settings.json:
      {"hooks": {"Stop": [{"hooks": [{"type": "command",
        "command": "otel-evals hook \\"$CLAUDE_PROJECT_DIR\\"/cases/stop.yaml"}]}]}}
    """
    try:
        event = _read_event()
        evaluator = options.load_evaluator(cases, options.Selection())
        _reply(_decide(_check_last_turn(evaluator, event), may_block=not event.stop_hook_active))
    except Exception as error:  # noqa: BLE001 - not even a bug of ours may hold the agent up
        _reply(_trouble(error))


def _read_event() -> _StopEvent:
    expected = "it reads the JSON of Claude Code's Stop event from standard input"
    if sys.stdin is None or sys.stdin.isatty():
        raise OtelEvalsError(expected)
    try:
        return msgspec.convert(json.loads(sys.stdin.buffer.read()), _StopEvent)
    except ValueError as error:
        raise OtelEvalsError(f"{expected}: {error}") from None


def _check_last_turn(evaluator: Evaluator, event: _StopEvent) -> Report:
    """Reads the last turn alone. Only if a rule then lacks the earlier turns is the whole file read."""
    path = os.path.expanduser(event.transcript_path)
    if not _counts_turns(evaluator) and (offset := start_of_last_turn(path)):
        run = _last_turn(path, offset, event)
        run.recall = recall = _WatchedRecall(run.recall)
        report = evaluator.report([evaluator.judge(run)])
        if not (recall.was_used and _explanations(report, "inconclusive")):
            return report
    return evaluator.report([evaluator.judge(_last_turn(path, 0, event))])


def _last_turn(path: str, offset: int, event: _StopEvent) -> Run:
    (run,) = build_runs(read_from(path, offset, event.last_assistant_message))
    return run.of_turn(run.last_turn)


class _WatchedRecall(Recall):
    """Notes whether any rule looked for earlier turns."""

    was_used = False

    def __call__(self) -> Memory:
        self.was_used = True
        return super().__call__()


def _counts_turns(evaluator: Evaluator) -> bool:
    """Returns whether a rule reads the turn's number, which only the whole file gives."""
    for case in evaluator.cases:
        if any(_NUMBERED_TURN.search(check.text) for check in case.checks):
            raise CaseError(f"case {case.name!r} names a turn by its number, but the hook sees only the last")
    return any(_TURN_IN_AN_EXPRESSION.search(check.text) for case in evaluator.cases for check in case.checks)


def _explanations(report: Report, verdict: Outcome) -> Sequence[str]:
    return [explain(case, run) for case in report.cases for run in case.runs if run.verdict == verdict]


def _decide(report: Report, *, may_block: bool) -> dict[str, str]:
    if failures := _explanations(report, "fail"):
        if may_block:
            return {"decision": "block", "reason": "\n\n".join((_FAILED, *failures))}
        return {"systemMessage": "\n".join((_STILL_FAILING, *failures))}
    doubts = _explanations(report, "inconclusive")
    return {"systemMessage": "\n".join((_UNDECIDED, *doubts))} if doubts else {}


def _trouble(error: Exception) -> dict[str, str]:
    if isinstance(error, click.ClickException):
        reason = error.format_message()
    else:
        reason = str(error) if isinstance(error, OtelEvalsError) else f"it crashed, which is a bug: {error!r}"
    return {"systemMessage": f"otel-evals hook checked nothing: {reason}"}


def _reply(decision: dict[str, str]) -> None:
    if decision:
        console.write([json.dumps(decision)])
