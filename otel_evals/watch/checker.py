"""Checks the runs in a growing store, and settles each verdict once its run has ended and gone quiet."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import deepcopy
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from otel_evals.evaluate import Evaluator, JudgedRun
from otel_evals.evaluate.unknown_names import Vocabulary
from otel_evals.model.portions import portions
from otel_evals.model.redaction import Redaction
from otel_evals.model.run import Gap, GapKind, Run
from otel_evals.reports.html.live import run_row
from otel_evals.reports.html.paths import path_of
from otel_evals.telemetry.limits import MIB
from otel_evals.telemetry.records import Batch, Defect
from otel_evals.trajectory import (
    Reading,
    Trace,
    assemble,
    assemble_all,
    file_by_trace,
    group_traces,
    read_trace,
)
from otel_evals.trajectory.grouping import ATTEMPT, CONVERSATION, GROUP
from otel_evals.trajectory.losses import kind_of_loss
from otel_evals.trajectory.reading import EACH_TRACE
from otel_evals.watch.follower import Address, Arrival, Follower
from otel_evals.watch.index import LiveRun, RunIndex, TraceEntry

_PATIENCE = 5
"""How many times longer we wait when a run only seems to have ended."""

_SECONDS_FOR_AN_END = 3600
"""After so long a silence, a run with no end is checked as it stands."""

_SECONDS_A_SLICE = 0.25
_RECENT_BYTES, _RECENT_RECORDS = 8 * MIB, 1000
_TRACES_AT_ONCE, _SPANS_AT_ONCE, _RUNS_AT_ONCE = 200, 10_000, 1000
_SPANS_JUDGED_AT_ONCE = 700
# Larger ones are left to the final check: a trace that never ends must not be read again and again.
_LARGEST_RUN, _LARGEST_WITHOUT_ROOT = 150_000, 10_000
_NO_NAMES = Vocabulary()
_CUT = Gap("malformed", "some of its records have left the store")
_TOO_LARGE = Gap("no_end", "it is too large to be checked before serve stops")


class SettledRun(Struct, frozen=True):
    """A verdict that is new, or that differs from the one given before."""

    run: JudgedRun
    corrects: tuple[str, ...] = ()
    """The ids of the runs whose earlier verdicts this one replaces."""
    turns: int = 1
    awaits_judge: bool = False
    """A rubric is still open, as the judge is asked only in the final check."""


class LiveChecker:
    """Keeps every run of a store checked, as `check` would. Times are seconds since the epoch.

    Only the latest records stay decoded. Older ones are read again from the store when they are needed.
    """

    def __init__(
        self, folder: Path, evaluator: Evaluator | None, reading: Reading, settle: float, started: float
    ) -> None:
        self.evaluator = evaluator
        self.follower = Follower(folder, started)
        self.index = RunIndex()
        self.caught_up_at: float | None = None
        """When the last update began, if that left nothing in the store unchecked."""
        self.vocabulary = self._growing_vocabulary = _NO_NAMES
        """The names seen in all runs up to the last update. It is a copy, for other threads to read."""
        self._reading = reading
        self._settle = settle
        self._started = started
        self._cases_changed = False
        self._recent: dict[Address, tuple[dict[str, Batch], int]] = {}
        self._recent_bytes = 0
        self._old: Iterator[Arrival] | None = None

    @property
    def redaction(self) -> Redaction:
        return self.evaluator.redaction if self.evaluator else self._reading.redaction

    @property
    def unknown_group_by(self) -> str | None:
        """The attribute of --group-by, if no trace has it. The final check would refuse that."""
        attribute = self._reading.group_by
        is_known = attribute in (None, EACH_TRACE) or any(map(self.index.has_link, (GROUP, ATTEMPT)))
        return None if is_known else attribute

    def close(self) -> None:
        self.index.close()

    def change_cases(self, evaluator: Evaluator, now: float) -> None:
        """Makes every run pending until it has been checked against the new cases."""
        with self.index.lock:
            self.evaluator, self.caught_up_at, self._cases_changed = evaluator, None, True
            self.index.unsettle_all(now)

    def update(self, now: float) -> list[SettledRun]:
        """Reads what has arrived and returns the verdicts that settled. A backlog takes several calls."""
        for file, gone in self.follower.refresh().items():
            self.index.forget_file(file, gone=gone)
        for arrival in self.follower.unread(now):
            self._add(arrival)
        deadline = time.monotonic() + _SECONDS_A_SLICE
        caught_up = self._assemble_due(now, deadline) and self._read_old(now, deadline)
        self.vocabulary = deepcopy(self._growing_vocabulary)
        settled = self.index.settle(now, _RUNS_AT_ONCE)
        self.caught_up_at = now if caught_up and len(settled) < _RUNS_AT_ONCE else None
        return [one for run, group in settled if (one := self._announcement(run, group))]

    def read_runs(self, keys: Sequence[str]) -> list[Run]:
        """Returns the runs of a group of traces, read from the store. Any thread may call this."""
        group = self.index.entries(keys)
        if _is_too_large(group):
            return [Run(id=keys[0], gaps=[_TOO_LARGE])]
        return assemble(list(self._traces(group, self._reread).values()), self._reading)

    def read_records(self, keys: Iterable[str]) -> dict[str, Batch]:
        """Returns the records of some traces, read from the store. Any thread may call this."""
        return self._records(keys, self._reread)

    def _add(self, arrival: Arrival) -> None:
        parts = _by_trace(arrival.batch)
        self.index.add(arrival.address, parts, arrival.heard, arrival.heard + self._settle)
        self._recent[arrival.address] = parts, arrival.size
        self._recent_bytes += arrival.size
        if self._recent_bytes > _RECENT_BYTES or len(self._recent) > _RECENT_RECORDS:
            # New traces are assembled while their records are at hand. Only their verdicts wait.
            self._assemble_due(0, float("inf"))
            while self._recent_bytes > _RECENT_BYTES // 2 or len(self._recent) > _RECENT_RECORDS // 2:
                self._recent_bytes -= self._recent.pop(next(iter(self._recent)))[1]

    def _read_old(self, now: float, deadline: float) -> bool:
        """Reads more of the files that were old at the start. Returns whether all are now assembled."""
        self._old = self._old or self.follower.unread_old()
        for arrival in self._old:
            self._add(arrival)
            if time.monotonic() > deadline:
                return False
        self._old = None
        return self._assemble_due(now, deadline)

    def _assemble_due(self, now: float, deadline: float) -> bool:
        """Returns whether it got through all the traces that are due."""
        while due := self.index.to_assemble(now, _TRACES_AT_ONCE):
            entries = next(portions(due, lambda entry: entry.size, _SPANS_AT_ONCE))
            at_hand = self._linked_traces([entry for entry in entries if not _is_too_large([entry])])
            for groups in portions(self._readable_groups(entries), _size, _SPANS_JUDGED_AT_ONCE):
                self._assemble(groups, at_hand)
            if time.monotonic() > deadline:
                return False
        return True

    def _readable_groups(self, entries: list[TraceEntry]) -> Iterator[list[TraceEntry]]:
        """Yields the groups of these traces. One that is too large gets a run that says so instead."""
        done: set[str] = set()
        for entry in entries:
            if entry.key in done:
                continue
            group = self._group_of(entry)
            keys = [member.key for member in group]
            done.update(keys)
            if _is_too_large(group):
                (unread,) = self._judge([Run(id=keys[0], gaps=[_TOO_LARGE])]).items()
                live = self._live_run(*unread, max(one.heard for one in group))
                self.index.replace_runs(keys, [(live, None)], ())
            else:
                yield group

    def _group_of(self, entry: TraceEntry) -> list[TraceEntry]:
        groups = group_traces(self.index.links_around(entry.key))
        keys = next((keys for keys in groups if entry.key in keys), None)
        return self.index.entries(keys) if keys else [entry]

    def _assemble(self, groups: list[list[TraceEntry]], at_hand: dict[str, Trace]) -> None:
        members = [member for group in groups for member in group]
        # Assembling changes a trace's nodes, so each is used once.
        traces = {member.key: at_hand.pop(member.key) for member in members if member.key in at_hand}
        traces |= self._traces([member for member in members if member.key not in traces], self._parts)
        assembled = assemble_all([[traces[one.key] for one in group] for group in groups], self._reading)
        judged = self._judge([run for runs in assembled for run in runs])
        for group, runs in zip(groups, assembled, strict=True):
            self._keep(group, {run: judged[run] for run in runs}, traces)

    def _judge(self, runs: list[Run]) -> dict[Run, JudgedRun | None]:
        if self.evaluator is None:
            return dict.fromkeys(runs)
        return dict(zip(runs, self.evaluator.judge_all(runs), strict=True))

    def _keep(
        self, group: list[TraceEntry], runs: dict[Run, JudgedRun | None], traces: dict[str, Trace]
    ) -> None:
        """Puts a group's runs in the index, or notes why it has none."""
        entries = {member.key: member for member in group}
        keys = list(entries)
        with_spans = [key for key in keys if any(not node.is_log for node in traces[key].nodes)]
        scheduled = [self._scheduled(run, judged, entries, traces) for run, judged in runs.items()]
        lost = {} if runs else {key: kind for key in keys if (kind := kind_of_loss(traces[key]))}
        with self.index.lock:
            self.index.replace_runs(keys, scheduled, () if runs else with_spans)
            # Log records usually arrive before the spans that make them a run.
            self.index.note_losses(lost, max(one.heard for one in group) + _PATIENCE * self._settle)

    def _scheduled(
        self, run: Run, judged: JudgedRun | None, group: dict[str, TraceEntry], traces: dict[str, Trace]
    ) -> tuple[LiveRun, float]:
        """Returns the checked run and when it settles. The group's other runs do not hold it up."""
        own = [group[key] for key in run.trace_ids if key in group]
        logs = [entry for key, entry in group.items() if key.startswith((ATTEMPT, CONVERSATION))]
        heard = max(entry.heard for entry in [*own, *logs] or group.values())
        return self._live_run(run, judged, heard), heard + self._quiet_needed(run, own, traces)

    def _quiet_needed(self, run: Run, own: Sequence[TraceEntry], traces: dict[str, Trace]) -> float:
        """Returns how many seconds of silence settle a run."""
        rooted = all(entry.rooted for entry in own)
        if _has_gap(run, "no_end"):
            # A verdict that was given must be corrected soon, even by a span that puts the end in doubt.
            if not (own and rooted and self.index.was_announced(own[0].key)):
                return max(_SECONDS_FOR_AN_END, _PATIENCE * self._settle)
        elif (
            own
            and rooted
            and not _has_gap(run, "lost_parent")
            and all(_is_whole_turn(traces[e.key]) for e in own)
        ):
            return self._settle
        return _PATIENCE * self._settle

    def _live_run(self, run: Run, judged: JudgedRun | None, heard: float) -> LiveRun:
        awaits_judge = judged is not None and any(checked.questions for checked in judged.results)
        if judged:
            self._growing_vocabulary = judged.vocabulary  # It is shared, so no stored run needs a copy.
            unasked = (replace(checked, questions=(), redaction=None) for checked in judged.results)
            judged = replace(judged, results=tuple(unasked), vocabulary=_NO_NAMES)
        # When a run of an earlier start arrived is not recorded, but it was soon after its end.
        arrived = min(heard, run.end / 1e9) if heard < self._started and run.end else heard
        row = run_row(run, judged, arrived, self.redaction)
        return LiveRun(row, path_of(run), judged, heard, awaits_judge)

    def _announcement(self, run: LiveRun, group: str) -> SettledRun | None:
        """Returns a settled run's verdict, unless it was given already or predates this start."""
        if run.judged is None:
            return None
        digest = _digest(run.judged, run.row.turns)
        replaced = self.index.announce(run.row.id, group, digest)
        is_of_an_earlier_start = run.heard < self._started and not (self._cases_changed and replaced)
        if is_of_an_earlier_start or replaced == {run.row.id: digest}:
            return None
        return SettledRun(run.judged, tuple(replaced), run.row.turns, run.awaits_judge)

    def _linked_traces(self, entries: Sequence[TraceEntry]) -> dict[str, Trace]:
        traces = self._traces(entries, self._parts)
        for key, trace in traces.items():
            self.index.link(key, trace.links)
        return traces

    def _traces(
        self, entries: Sequence[TraceEntry], parts_at: Callable[[Address], dict[str, Batch]]
    ) -> dict[str, Trace]:
        batches = self._records((entry.key for entry in entries), parts_at)
        traces = {key: read_trace(key, batch, self._reading) for key, batch in batches.items()}
        for entry in entries:
            if entry.cut:  # What remains could pass wrongly.
                traces[entry.key].gaps.append(_CUT)
        return traces

    def _records(
        self, keys: Iterable[str], parts_at: Callable[[Address], dict[str, Batch]]
    ) -> dict[str, Batch]:
        batches = {key: Batch() for key in keys}
        wanted: dict[Address, list[str]] = defaultdict(list)
        for key in batches:
            for address in self.index.addresses(key):
                wanted[address].append(key)
        for address in sorted(wanted):
            parts = parts_at(address)
            for key in wanted[address]:
                batches[key].extend(parts.get(key) or Batch(defects=[Defect(key, _CUT.message)]))
        return batches

    def _parts(self, address: Address) -> dict[str, Batch]:
        return self._recent[address][0] if address in self._recent else self._reread(address)

    def _reread(self, address: Address) -> dict[str, Batch]:
        return _by_trace(self.follower.reread(address))


def _by_trace(batch: Batch) -> dict[str, Batch]:
    parts: dict[str, Batch] = {}
    file_by_trace(batch, parts)
    return parts


def _size(group: Sequence[TraceEntry]) -> int:
    return sum(member.size for member in group)


def _is_too_large(group: Sequence[TraceEntry]) -> bool:
    unrooted = sum(member.size for member in group if not member.rooted)
    return unrooted > _LARGEST_WITHOUT_ROOT or _size(group) > _LARGEST_RUN


def _is_whole_turn(trace: Trace) -> bool:
    """Tells whether a trace needs no other to answer the user. Some producers start one for each call."""
    if not trace.links:
        return True
    has_agent = any(node.role in ("agent", "workflow") for node in trace.nodes)
    return has_agent and all(link.startswith(CONVERSATION) for link in trace.links)


def _has_gap(run: Run, kind: GapKind) -> bool:
    return any(gap.kind == kind for gap in run.gaps)


def _digest(run: JudgedRun, turns: int) -> int:
    """Returns a number that changes when there is something new to say about a run."""
    results = (
        (
            one.case,
            one.result.verdict,
            *((c.rule, c.outcome) for c in one.result.checks if c.outcome != "pass"),
        )
        for one in run.results
    )
    return hash((turns, *results))
