"""Builds the run of an attempt of `otel-evals run`, from its telemetry and the runner's record of it."""

from collections.abc import Sequence

import msgspec
from msgspec.structs import replace

from otel_evals.dialects import attempt as marks
from otel_evals.dialects.values import as_integer, as_name
from otel_evals.model.attempt import AttemptRecord
from otel_evals.model.run import Crash, Gap, Run
from otel_evals.model.text import listed, printable
from otel_evals.telemetry.records import LogRecord
from otel_evals.trajectory.joining import join_turns
from otel_evals.trajectory.single_run import single_run
from otel_evals.trajectory.span_tree import Node
from otel_evals.trajectory.trace import Trace, gaps_of, nodes_of

_UNFINISHED = Gap("no_end", "otel-evals run stopped before the attempt ended")
_UNREADABLE = Gap("malformed", "the record that otel-evals run made of the attempt cannot be read")


def attempt_run(traces: Sequence[Trace]) -> Run:
    """Returns all that one attempt sent as one run."""
    record, log = _latest_record(traces)
    failure = _text(log, marks.FAILURE)
    finished = log is not None and not _text(log, marks.UNFINISHED)
    nodes, gaps = nodes_of(traces), gaps_of(traces)
    if record and record.turns:
        run = _conversation(nodes, record, last_ended=finished and not failure)
        run.gaps = [*(gap for own in gaps.values() for gap in own), *run.gaps]
    else:
        run = single_run(nodes, gaps, process_ended=finished and not failure)
        run.set_input(_text(log, marks.INPUT) or run.input)
        if run.output is None and not failure:
            run.set_output(_text(log, marks.STDOUT))
    run.attempt = record
    run.label = _text(log, marks.CASE) or next((as_name(span.get(marks.CASE)) for span in run.spans), None)
    run.start = run.start or (log.time if log else None)
    run.gaps = [*_runner_gaps(log, record, finished=finished), *run.gaps]
    if failure:
        run.crash = Crash(failure, _text(log, marks.STDERR))
    return run


def _latest_record(traces: Sequence[Trace]) -> tuple[AttemptRecord | None, LogRecord | None]:
    """Returns the runner's latest account of the attempt, and the log record that holds it."""
    logs = [(_record(log), log) for trace in traces for log in trace.attempt_logs]
    return max(logs, key=lambda pair: pair[0].revision if pair[0] else 0, default=(None, None))


def _conversation(nodes: list[Node], record: AttemptRecord, *, last_ended: bool) -> Run:
    """Returns a run with one turn for each start of the command, whatever the telemetry shows of turns."""
    by_turn: dict[int | None, list[Node]] = {}
    for node in nodes:
        by_turn.setdefault(as_integer(node.span.resource.get(marks.TURN)), []).append(node)
    runs = []
    for number, turn in enumerate(record.turns, 1):
        ended = last_ended or number < len(record.turns)
        run = single_run(by_turn.get(number, []), {}, process_ended=ended, one_turn=True)
        run.gaps = [
            replace(gap, message=f"{gap.message} in turn {number}") if gap.kind == "no_telemetry" else gap
            for gap in run.gaps
        ]
        run.set_input(turn.input)
        if run.output is None and ended:
            run.set_output(turn.stdout)
        runs.append(run)
    return join_turns(runs, has_closing=False)


def _runner_gaps(log: LogRecord | None, record: AttemptRecord | None, *, finished: bool) -> list[Gap]:
    gaps = [] if finished else [_UNFINISHED]
    if log and not record:
        gaps.append(_UNREADABLE)
    if refused := _text(log, marks.REFUSED):
        gaps.append(Gap("malformed", f"a request that it sent was refused: {refused}"))
    if record and record.killed:
        names = printable(listed(sorted(set(record.killed))))
        gaps.append(
            Gap("no_end", f"{names} outlived the agent and had to be killed, perhaps with spans unsent")
        )
    return gaps


def _record(log: LogRecord) -> AttemptRecord | None:
    try:
        return msgspec.json.decode(_text(log, marks.RECORD) or "{}", type=AttemptRecord)
    except ValueError:
        return None


def _text(log: LogRecord | None, key: str) -> str | None:
    value = log.get(key) if log else None
    return value if isinstance(value, str) and value else None
