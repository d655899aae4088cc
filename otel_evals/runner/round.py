"""A round: start the agent for each attempt, and store what it sends."""

import asyncio
import os
import time
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial

from msgspec import Struct

from otel_evals.errors import OtelEvalsError
from otel_evals.receiver import request_edits
from otel_evals.receiver.access import Access
from otel_evals.receiver.intake import Intake
from otel_evals.receiver.refusals import Refusals
from otel_evals.receiver.request import Export, RefusedError
from otel_evals.receiver.server import Ports, receive
from otel_evals.receiver.signals import stop_signal
from otel_evals.receiver.store import Store, StoreError
from otel_evals.runner.attempts import Attempt, uses
from otel_evals.runner.environment import ATTEMPT_VARIABLE, Protocol, exporting_to
from otel_evals.runner.process import Launcher
from otel_evals.telemetry.records import Batch
from otel_evals.trajectory import file_by_trace

_POLL_SECONDS = 0.05
_LONGEST_WAIT_IN_SETTLES = 5


class Settings(Struct, frozen=True, kw_only=True):
    command: Sequence[str]
    protocol: Protocol
    jobs: int
    timeout: float
    port: int | None
    """One receiver for all attempts, which are then told apart by trace id."""
    settle: float


class Dropped(Struct):
    """What came to the shared port and belonged to no attempt."""

    records: int = 0
    untraced_logs: int = 0
    """Those of them that name a conversation but no trace. They may well be an attempt's."""


class Round:
    """To be made and run inside one event loop."""

    def __init__(
        self, attempts: Sequence[Attempt], settings: Settings, store: Store, refusals: Refusals
    ) -> None:
        self.dropped = Dropped()
        self._attempts = {attempt.id: attempt for attempt in attempts}
        self._settings = settings
        self._store = store
        self._refusals = refusals
        self._inherited = dict(os.environ)
        self._heard = 0.0
        self._stop: asyncio.Future[None] = asyncio.Future()
        self._error: OtelEvalsError | None = None

    async def run(self, ended: Callable[[Attempt], None]) -> int | None:
        """Returns the signal that cut the round short, if one did."""
        interrupted = stop_signal()
        interrupted.add_done_callback(lambda _: self._halt())
        launcher = Launcher(self._settings.timeout, self._stop)
        waiting = iter(self._attempts.values())
        async with AsyncExitStack() as stack:
            stack.push_async_callback(launcher.close)
            shared = None
            if self._settings.port:
                intake = Intake(self._keep_by_trace, self._refuse_all)
                shared = await stack.enter_async_context(self._receive(intake, Access(), self._settings.port))
            jobs = min(self._settings.jobs, len(self._attempts))
            async with asyncio.TaskGroup() as workers:
                for _ in range(jobs):
                    workers.create_task(self._work(waiting, launcher, shared, ended))
            if shared:
                await self._wait_for_batches()
        self._close()
        return interrupted.result() if interrupted.done() else None

    def _halt(self, error: OtelEvalsError | None = None) -> None:
        self._error = self._error or error
        if not self._stop.done():
            self._stop.set_result(None)

    def _close(self) -> None:
        """Attempts that never started are recorded too, so that a replay of the store is not green."""
        if self._error and not self._store.files:
            raise self._error
        for attempt in self._attempts.values():
            if self._settings.port or attempt.ending is None:
                self._record_end(attempt)
        if self._error:
            raise self._error

    async def _work(
        self,
        waiting: Iterator[Attempt],
        launcher: Launcher,
        shared: str | None,
        ended: Callable[[Attempt], None],
    ) -> None:
        while not self._stop.done() and (attempt := next(waiting, None)):
            try:
                if shared:
                    await self._launch(attempt, launcher, shared)
                else:
                    intake = Intake(partial(self._keep, attempt), partial(self._refuse, [attempt]))
                    async with self._receive(intake, Access(host="127.0.0.1"), 0) as endpoint:
                        await self._launch(attempt, launcher, endpoint)
                    self._record_end(attempt)
            except OtelEvalsError as error:
                self._halt(error)
            if not self._stop.done():
                ended(attempt)

    def _record_end(self, attempt: Attempt) -> None:
        self._store.append(attempt.closing_record())

    @asynccontextmanager
    async def _receive(self, intake: Intake, access: Access, port: int) -> AsyncIterator[str]:
        wanted = Ports(grpc=port) if self._settings.protocol == "grpc" else Ports(http=port)
        async with receive(intake, access, wanted) as ports:
            yield access.url(ports.grpc or ports.http or port)

    async def _launch(self, attempt: Attempt, launcher: Launcher, endpoint: str) -> None:
        settings, case = self._settings, attempt.case
        environment = exporting_to(endpoint, settings.protocol, self._inherited)
        environment |= {ATTEMPT_VARIABLE: attempt.id, "OTEL_EVALS_CASE": case.name}
        if case.input is not None:
            environment["OTEL_EVALS_INPUT"] = case.input
        # Unasked, it would hang an agent that reads it under a parent span that never arrives.
        if settings.port or uses(settings.command, "traceparent"):
            environment["TRACEPARENT"] = attempt.traceparent
        attempt.ending = await launcher.run(
            attempt.id, attempt.arguments(settings.command, endpoint), environment
        )

    async def _wait_for_batches(self) -> None:
        """A service sends spans when its batch is due, and we cannot shorten that."""
        settle = self._settings.settle
        self._heard = max(self._heard, time.monotonic())
        deadline = self._heard + _LONGEST_WAIT_IN_SETTLES * settle
        awaited = [one for one in self._attempts.values() if one.ending and not one.ending.failure]
        while not self._stop.done() and (now := time.monotonic()) < deadline:
            if now >= self._heard + settle and all(attempt.answered for attempt in awaited):
                return
            await asyncio.sleep(_POLL_SECONDS)

    def _keep(self, attempt: Attempt, export: Export, batch: Batch) -> None:
        self._store.append(attempt.marked(export))
        attempt.records += len(batch.spans) + len(batch.logs)

    def _keep_by_trace(self, export: Export, batch: Batch) -> None:
        parts: dict[str, Batch] = {}
        file_by_trace(batch, parts)
        for key, part in parts.items():
            if attempt := self._attempts.get(key):
                self._keep(attempt, request_edits.only_trace(export, key), part)
                attempt.answered |= any(span.parent_id == attempt.parent_id for span in part.spans)
                self._heard = time.monotonic()
            else:
                self.dropped.records += len(part.spans) + len(part.logs)
                self.dropped.untraced_logs += sum(not log.trace_id for log in part.logs)
        # An unreadable span with no trace id is in no attempt's share of the request, but may be missed.
        reasons = {defect.trace_id: defect.message for defect in batch.defects}
        for attempt in self._attempts.values() if reasons else ():
            attempt.lost = attempt.lost or reasons.get(attempt.id) or reasons.get("")

    def _refuse(self, attempts: Sequence[Attempt], refusal: RefusedError) -> None:
        if isinstance(refusal.__cause__, StoreError):
            self._halt(refusal.__cause__)  # The exporter may give up, and the loss would not show.
        elif not refusal.retryable:
            for attempt in attempts:
                attempt.lost = str(refusal)
        self._refusals.add(refusal)

    def _refuse_all(self, refusal: RefusedError) -> None:
        self._refuse(list(self._attempts.values()), refusal)
