"""Answers what the live page and the metrics ask, from the live checker's index."""

import time
from collections import Counter
from collections.abc import Callable, Hashable
from functools import lru_cache

from msgspec import Struct
from msgspec.structs import replace

from otel_evals.evaluate import Evaluator
from otel_evals.model.results import Report
from otel_evals.model.run import Run
from otel_evals.model.text import printable
from otel_evals.replay import LeftOut
from otel_evals.reports.html.live import Frame, Overview, ServerState, View, live_frame
from otel_evals.telemetry.losses import Loss
from otel_evals.trajectory.losses import losses_of_traces
from otel_evals.watch.checker import LiveChecker

NOTHING_RECEIVED = Loss(
    "nothing_received",
    "serve",
    "nothing has arrived since it started: check the agent's exporter and endpoint",
)

_JUDGE_WAITS = "the judge is asked only when serve stops, so each rubric is undecided till then"
_SECONDS_BEHIND = 1.0
_SAMPLED_TRACES = 20


class Gate(Struct, frozen=True):
    """The options that decide the exit code, beside the cases."""

    allow_loss: bool
    against_baseline: Callable[[Report, Evaluator], Report]


class Counts(Struct, frozen=True):
    """The figures that the metrics give."""

    cases: list[str]
    by_case: Counter[tuple[str, str]]
    by_state: Counter[str]
    losses: int


class LiveStatus:
    """Reads the state of a checker that another thread updates. It never checks a run itself."""

    def __init__(self, checker: LiveChecker, gate: Gate) -> None:
        self._checker = checker
        self._gate = gate
        self._overview = lru_cache(maxsize=1)(self._sum_up)
        self._runs_read = lru_cache(maxsize=8)(self._read_runs)

    def counts(self) -> Counts:
        checker = self._checker
        with checker.index.lock:
            cases = [case.name for case in checker.evaluator.cases] if checker.evaluator else []
            losses = sum(loss.count for loss in checker.follower.losses) + len(checker.index.lost_traces()[0])
            return Counts(cases, checker.index.counts_by_case(), checker.index.counts_by_state(), losses)

    def frame(self, view: View, server: ServerState, unless: int | None) -> Frame | None:
        """Returns what the page shows at `view`, or None if that is still the frame of version `unless`."""
        checker, index = self._checker, self._checker.index
        losses = tuple(checker.follower.losses)
        caught_up_at = checker.caught_up_at
        is_behind = caught_up_at is None or time.time() > caught_up_at + _SECONDS_BEHIND
        version = hash((index.version, losses, is_behind, server))
        if version == unless:
            return None
        with index.lock:
            feed = index.feed(view) if view.shows_feed else None
            found = index.find(view.run) if view.run else None
        overview = self._overview(index.version, losses, server.has_received)
        opened = found[0] if found else None
        return live_frame(
            version, view, overview, server, is_behind=is_behind, feed=feed, opened=opened, read=self._read
        )

    def _sum_up(self, _version: Hashable, losses: tuple[Loss, ...], has_received: bool) -> Overview:
        index = self._checker.index
        with index.lock:
            evaluator, by_state = self._checker.evaluator, index.counts_by_state()
            pending_cases = {case for case, state in index.counts_by_case() if state == "pending"}
            settled = index.settled_runs() if evaluator else ()
            lost, unsettled_traces = index.lost_traces()
        runs = list(settled)
        losses += tuple(losses_of_traces(lost))
        if evaluator and not has_received and (by_state or losses):  # An empty store speaks for itself.
            losses += (NOTHING_RECEIVED,)
        left_out = self._left_out(describe=not by_state)
        report = None
        if evaluator:
            names = self._checker.vocabulary
            report = evaluator.report(
                (replace(run.judged, vocabulary=names) for run in runs if run.judged),
                losses=losses,
                allow_loss=self._gate.allow_loss,
                warnings=[_JUDGE_WAITS] if any(run.awaits_judge for run in runs) else [],
                traces_without_agent=left_out.traces,
            )
            report = self._gate.against_baseline(report, evaluator)
        return Overview(
            report=report,
            losses=losses,
            paths={run.row.id: run.path for run in runs},
            by_state=by_state,
            pending_cases=pending_cases,
            unsettled_traces=unsettled_traces,
            unknown_group_by=self._checker.unknown_group_by if by_state else None,
            left_out=left_out,
            redaction=self._checker.redaction,
        )

    def _left_out(self, *, describe: bool) -> LeftOut:
        count, keys = self._checker.index.traces_without_agent(_SAMPLED_TRACES if describe else 0)
        spans = [span for batch in self._checker.read_records(keys).values() for span in batch.spans]
        names, attributes = (span.name for span in spans), (key for span in spans for key in span.attributes)
        return LeftOut(count, Counter(names), Counter(attributes))

    def _read(self, run_id: str) -> Run | None:
        found = self._checker.index.find(run_id)
        runs = self._runs_read(found[1]) if found else []
        return next((run for run in runs if printable(run.id) == run_id), None)

    def _read_runs(self, serial: int) -> list[Run]:
        keys = self._checker.index.traces_of(serial)
        return self._checker.read_runs(keys) if keys else []
