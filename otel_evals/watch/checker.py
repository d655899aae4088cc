"""Verdicts on the runs in a growing store, each once it has ended and gone quiet."""

import pickle
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from msgspec import Struct

from otel_evals.errors import TraceError
from otel_evals.evaluate import Evaluator, JudgedRun
from otel_evals.model.run import GapKind, Run
from otel_evals.receiver.request import Export
from otel_evals.telemetry.limits import MIB
from otel_evals.telemetry.records import Batch
from otel_evals.trajectory import Reading, Trace, assemble, file_by_trace, group_traces, read_trace
from otel_evals.watch.store_reader import Follower, Place
from otel_evals.watch.trace_index import Entry, Ledger, has_root

_PATIENCE = 5
"""How many times longer we wait when a run only seems to have ended."""

_RECENT_BYTES, _RECENT_REQUESTS = 8 * MIB, 1000
_TRACES_AT_ONCE, _RECORDS_AT_ONCE = 1000, 10_000
# Larger ones are left to the final check: a trace that never ends must not be read again and again.
_LARGEST_RUN, _LARGEST_WITHOUT_ROOT = 150_000, 10_000


class Verdict(Struct, frozen=True):
    run: JudgedRun
    corrects: tuple[str, ...] = ()
    """The ids of the runs whose earlier verdicts this one replaces."""


class Watch:
    """Only the latest requests stay decoded. Older spans are read again from the store when needed."""

    def __init__(self, follower: Follower, evaluator: Evaluator, reading: Reading, settle: float) -> None:
        self._follower = follower
        self._evaluator = evaluator
        self._reading = reading
        self._settle = settle
        self._ledger = Ledger()
        self._recent: dict[Place, tuple[dict[str, Batch], int]] = {}
        self._recent_bytes = 0

    def close(self) -> None:
        self._ledger.close()

    def read(self, files: Iterable[str], now: float) -> None:
        for place, export in self._follower.unread(files):
            parts = _by_trace(export)
            self._ledger.add(place, parts, now, now + self._settle)
            self._recent[place] = parts, len(export.body)
            self._recent_bytes += len(export.body)
            for key, part in parts.items():
                if has_root(part):
                    self._judge_early(key)
            while self._recent_bytes > _RECENT_BYTES or len(self._recent) > _RECENT_REQUESTS:
                self._recent_bytes -= self._recent.pop(next(iter(self._recent)))[1]

    def verdicts(self, now: float) -> Iterator[Verdict]:
        """`now` is when the last `read` began, so a trace that seems quiet has nothing in a backlog."""
        while entries := _first_load(self._ledger.due(now, _TRACES_AT_ONCE)):
            self._ledger.stop_waiting(entry.key for entry in entries)
            traces = self._traces(e.key for e in entries if e.held is None and not _too_large([e]))
            done: set[str] = set()
            for entry in entries:
                if entry.key not in done:
                    group = self._group(entry)
                    done.update(member.key for member in group)
                    yield from self._verdicts_of(group, traces, now)

    def _judge_early(self, key: str) -> None:
        """The usual trace is judged while its spans are at hand, and only the verdict waits."""
        if not all(place in self._recent for place in self._ledger.places(key)):
            return
        trace = self._traces([key])[key]
        if not trace.links:
            runs = assemble([trace], self._reading)
            if all(run.complete for run in runs):
                self._ledger.hold(key, pickle.dumps([self._evaluator.judge(run) for run in runs]))

    def _group(self, entry: Entry) -> list[Entry]:
        links = self._ledger.links_around(entry.key)
        keys = next((keys for keys in group_traces(links) if entry.key in keys), None) if links else None
        return self._ledger.entries(keys) if keys else [entry]

    def _verdicts_of(self, group: list[Entry], at_hand: dict[str, Trace], now: float) -> Iterator[Verdict]:
        keys, heard = [member.key for member in group], max(member.heard for member in group)
        if group[0].held is not None:
            yield from self._news(keys, pickle.loads(group[0].held))
            return
        if heard + self._settle > now or _too_large(group):
            return
        at_hand = at_hand | self._traces(key for key in keys if key not in at_hand)
        traces = [at_hand[key] for key in keys if key in at_hand]
        if len(traces) < len(keys):
            return
        runs = assemble(traces, self._reading)
        # A verdict that was told must be corrected even by a span that puts the end in doubt.
        ended = runs if self._ledger.told(keys) else [run for run in runs if not _has_gap(run, "no_end")]
        # More may come: a parent is still open, or the producer starts a trace for each call.
        doubtful = (
            not all(member.rooted for member in group)
            or any(trace.links for trace in traces)
            or any(_has_gap(run, "no_end", "lost_parent") for run in ended)
        )
        if ended and doubtful and (due := heard + _PATIENCE * self._settle) > now:
            self._ledger.wait(keys[0], due)
        elif ended:
            yield from self._news(keys, [self._evaluator.judge(run) for run in ended])

    def _news(self, keys: Sequence[str], runs: Sequence[JudgedRun]) -> Iterator[Verdict]:
        told = self._ledger.told(keys)
        digests = {run.id: _digest(run) for run in runs}
        merged = tuple(run_id for run_id in told if run_id not in digests)
        self._ledger.tell(keys, digests)
        for run in runs:
            if merged or told.get(run.id) != digests[run.id]:
                yield Verdict(run, (run.id, *merged) if run.id in told else merged)
                merged = ()

    def _traces(self, keys: Iterable[str]) -> dict[str, Trace]:
        """A trace is left out if part of it has left the store: what remains could pass wrongly."""
        wanted: dict[Place, list[str]] = defaultdict(list)
        batches: dict[str, Batch] = {}
        for key in keys:
            batches[key] = Batch()
            for place in self._ledger.places(key):
                wanted[place].append(key)
        lost = set()
        for place in sorted(wanted):
            parts = (
                self._recent[place][0] if place in self._recent else _by_trace(self._follower.reread(place))
            )
            for key in wanted[place]:
                if key in parts:
                    batches[key].extend(parts[key])
                else:
                    lost.add(key)
        traces = {key: read_trace(key, batches[key], self._reading) for key in batches if key not in lost}
        for key, trace in traces.items():
            self._ledger.link(key, trace.links)
        return traces


def _by_trace(export: Export | None) -> dict[str, Batch]:
    parts: dict[str, Batch] = {}
    if export:
        with suppress(TraceError):  # Damaged since it was written, which the final check reports.
            file_by_trace(export.decode(), parts)
    return parts


def _first_load(entries: list[Entry]) -> list[Entry]:
    """As many of the first entries as fit in memory together."""
    size = 0
    for count, entry in enumerate(entries, 1):
        size += entry.size
        if size >= _RECORDS_AT_ONCE:
            return entries[:count]
    return entries


def _too_large(group: Sequence[Entry]) -> bool:
    unrooted = sum(member.size for member in group if not member.rooted)
    return unrooted > _LARGEST_WITHOUT_ROOT or sum(member.size for member in group) > _LARGEST_RUN


def _has_gap(run: Run, *kinds: GapKind) -> bool:
    return any(gap.kind in kinds for gap in run.gaps)


def _digest(run: JudgedRun) -> int:
    return hash(
        tuple(
            (one.case, one.result.verdict, *(check.outcome for check in one.result.checks))
            for one in run.results
        )
    )
