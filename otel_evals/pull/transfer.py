"""Carries out one pull: lists the traces, fetches those that the store lacks, and writes the whole ones."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from multiprocessing.pool import AsyncResult, ThreadPool
from pathlib import Path
from time import sleep, time_ns

from msgspec import Struct, field

from otel_evals.pull.backends.base import Backend, InProgressError, ListedTrace, Window
from otel_evals.pull.backlog import Backlog
from otel_evals.pull.client import BackendError, UnavailableError
from otel_evals.pull.holdings import Holdings
from otel_evals.pull.otlp_request import as_request
from otel_evals.receiver.request import Export
from otel_evals.receiver.store import LARGEST_REQUEST, Store, StoreError
from otel_evals.telemetry.limits import MIB
from otel_evals.telemetry.losses import Loss, merge_losses
from otel_evals.telemetry.records import FLAGS_OF_A_REMOTE_PARENT, Span

SETTLING_SECONDS = 10.0
"""SDKs export every 5 seconds, so a span of another process may arrive about that long after the root."""

_FETCHES_AT_ONCE = 4
_FAILURES_IN_A_ROW = 8

OnTransfer = Callable[[int, int], None]
"""Is told how many traces have been dealt with, and how many have been found to fetch."""


class PullSummary(Struct):
    """What one pull did. The numbers count traces."""

    new: int = 0
    grown: int = 0
    """Held before, and given spans that reached the backend later."""
    held: int = 0
    in_progress: int = 0
    losses: list[Loss] = field(default_factory=list)
    stopped: str | None = None
    """Why the pull ended early."""


def pull(
    backend: Backend, window: Window, folder: Path, idle_since: int, progress: OnTransfer
) -> PullSummary:
    """Brings a store up to date. Raises BackendError if the backend fails before it has listed anything new.

    A trace that lacks a span is taken as it is if it has been silent since `idle_since`, in nanoseconds.
    """
    with Store(folder) as store:
        try:
            transfer = _Transfer(backend, store, idle_since, progress)
        except OSError as error:
            raise StoreError(f"cannot read the store: {error.filename}: {error.strerror}") from None
        summary = transfer.run(window)
    summary.losses = merge_losses(store.ledger.losses)
    return summary


class _Transfer:
    def __init__(self, backend: Backend, store: Store, idle_since: int, progress: OnTransfer) -> None:
        self.backend = backend
        self.store = store
        self.idle_since = idle_since
        self.progress = progress
        self.holdings = Holdings(store.folder)
        self.backlog = Backlog(backend, store.ledger, store.folder)
        self.summary = PullSummary()
        self.wanted: dict[str, int] = {}
        """The traces to fetch, each with the number of spans that the search showed."""
        self.settling: dict[str, int] = {}
        """The traces that had only just ended, each with the number of spans that it had then."""
        self.done = 0

    def run(self, window: Window) -> PullSummary:
        windows = deque(dict.fromkeys([window, *self.backlog.windows]))
        try:
            self._search(windows)
        except BackendError as error:
            if not self.wanted:
                raise
            for unfinished in windows:
                self.backlog.searching(unfinished)
            self.summary.stopped = str(error)
        for trace_id in self.backlog.traces:
            self._want(ListedTrace(trace_id))
        try:
            # Traces that failed before go last, or a few that always fail could end every pull.
            self._fetch(sorted(self.wanted, key=lambda trace_id: self.backlog.traces.get(trace_id, False)))
            if self.settling:
                sleep(SETTLING_SECONDS)
                self._fetch(list(self.settling))
        except UnavailableError as error:
            self.summary.stopped = str(error)
        return self.summary

    def _search(self, windows: deque[Window]) -> None:
        """Lists the traces to fetch, and removes each window once it has been searched."""
        held = set()
        try:
            while windows:
                for listed in self.backend.search(windows[0]):
                    if self.holdings.covers(listed):
                        held.add(listed.id)
                    else:
                        self.backlog.searching(windows[0])
                        self._want(listed)
                self.backlog.searched(windows.popleft())
        finally:
            self.summary.held = len(held - self.wanted.keys() - self.backlog.traces.keys())

    def _want(self, listed: ListedTrace) -> None:
        self.backlog.listed(listed.id)
        self.wanted[listed.id] = max(self.wanted.get(listed.id, 0), listed.spans)
        self.progress(0, len(self.wanted))

    def _fetch(self, trace_ids: list[str]) -> None:
        """Raises UnavailableError once the server seems gone. The traces not yet fetched stay losses."""
        failures = 0
        for trace_id, fetched in _ahead(self._whole_trace, trace_ids):
            try:
                self._take(trace_id, fetched.get())
                failures = 0
            except InProgressError as running:
                self._leave(trace_id, running.silent_since)
            except BackendError as error:
                self.backlog.failed(trace_id, str(error))
                failures = failures + 1 if isinstance(error, UnavailableError) else 0
                if failures == _FAILURES_IN_A_ROW:
                    raise
            self.done += 1
            self.progress(self.done, len(self.wanted) + len(self.settling))

    def _whole_trace(self, trace_id: str) -> list[Span]:
        batch = self.backend.fetch(trace_id)
        if batch.defects:
            raise BackendError(self.backend.client.quote(batch.defects[0].message))
        if not batch.spans:
            raise BackendError(f"{self.backend.NAME} gave no spans of it")
        if len({span.trace_id for span in batch.spans}) > 1:
            raise BackendError(f"{self.backend.NAME} gave spans of other traces: it may be too old a version")
        if len(batch.spans) < (listed := self.wanted[trace_id]) and not self.backend.COUNTS_REPEATS:
            raise BackendError(f"{self.backend.NAME} listed {listed:,} spans, and gave {len(batch.spans):,}")
        return batch.spans

    def _take(self, trace_id: str, spans: list[Span]) -> None:
        last_seen = max(max(span.start, span.end) for span in spans)
        if last_seen > self.idle_since and _awaits_a_span(spans):
            self._leave(trace_id)
        elif trace_id in self.settling:
            if len(spans) == self.settling[trace_id]:
                self._write(trace_id, spans)
            else:
                self._leave(trace_id)
        elif last_seen > time_ns() - SETTLING_SECONDS * 10**9:
            self.settling[trace_id] = len(spans)
        else:
            self._write(trace_id, spans)

    def _leave(self, trace_id: str, silent_since: int | None = None) -> None:
        if silent_since is not None and silent_since <= self.idle_since:
            self.backlog.failed(trace_id, f"{self.backend.NAME} has no spans of it, and it never ended")
        else:
            self.backlog.running(trace_id)
            self.summary.in_progress += 1

    def _write(self, trace_id: str, spans: list[Span]) -> None:
        if new := self.holdings.new_among(spans):
            body = as_request(new)
            if len(body) > LARGEST_REQUEST:
                raise BackendError(f"it is over {LARGEST_REQUEST // MIB} MiB")
            self.store.append(Export("traces", "json", body))
        if not new:
            self.summary.held += 1
        elif self.holdings.has(new[0].trace_id):
            self.summary.grown += 1
        else:
            self.summary.new += 1
        self.holdings.add(new)
        self.backlog.settle(trace_id)


def _awaits_a_span(spans: list[Span]) -> bool:
    """Returns whether a span is still open. A span is exported when it ends, after its children."""
    present = {"", *(span.span_id for span in spans)}
    return any(
        not span.end
        or (
            span.parent_id not in present
            and span.flags & FLAGS_OF_A_REMOTE_PARENT != FLAGS_OF_A_REMOTE_PARENT
        )
        for span in spans
    )


def _ahead(
    fetch: Callable[[str], list[Span]], trace_ids: Iterable[str]
) -> Iterator[tuple[str, AsyncResult[list[Span]]]]:
    """Yields the fetches in order, with only a few begun ahead, so that traces do not pile up in memory."""
    begun = deque[tuple[str, AsyncResult[list[Span]]]]()
    # With the threads of concurrent.futures, Ctrl-C would wait for a server that hangs.
    with ThreadPool(_FETCHES_AT_ONCE) as pool:
        for trace_id in trace_ids:
            begun.append((trace_id, pool.apply_async(fetch, (trace_id,))))
            if len(begun) == 2 * _FETCHES_AT_ONCE:
                yield begun.popleft()
        yield from begun
