"""Receives the telemetry of a round, and stores each record under the attempt that sent it."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from functools import partial

from otel_evals.errors import OtelEvalsError
from otel_evals.receiver import request_edits
from otel_evals.receiver.access import Access
from otel_evals.receiver.intake import Intake
from otel_evals.receiver.refusals import Refusals
from otel_evals.receiver.request import Export, RefusedError
from otel_evals.receiver.server import Ports, receive
from otel_evals.receiver.store import Store, StoreError
from otel_evals.runner.attempts import Attempt
from otel_evals.runner.environment import Protocol
from otel_evals.runner.reused_ids import ReusedIds
from otel_evals.telemetry.losses import Loss
from otel_evals.telemetry.records import Batch
from otel_evals.trajectory import file_by_trace

_POLL_SECONDS = 0.05
_LONGEST_WAIT_IN_SETTLES = 5
_UNTRACED = (
    "log records of a conversation came with no trace id, which --port needs to tell attempts apart. "
    "Have the service emit them inside the request's span"
)


class Collector:
    """Runs the receivers of one round: one for each attempt, or one port that all of them share.

    `halt` is called when the store cannot be written.
    """

    def __init__(
        self,
        attempts: Sequence[Attempt],
        protocol: Protocol,
        store: Store,
        refusals: Refusals,
        reused_ids: ReusedIds,
        halt: Callable[[OtelEvalsError], None],
    ) -> None:
        self.strays = 0
        """The number of records that came to the shared port and belonged to no attempt."""
        self._attempts = attempts
        self._by_trace = {one.trace_id(turn): (one, turn) for one in attempts for turn in one.turns}
        self._protocol = protocol
        self._store = store
        self._refusals = refusals
        self._reused_ids = reused_ids
        self._halt = halt
        self._heard = 0.0

    @asynccontextmanager
    async def for_attempt(self, attempt: Attempt) -> AsyncIterator[str]:
        """Yields an endpoint at which everything belongs to the attempt's current turn."""

        def keep(export: Export, batch: Batch) -> None:
            self._keep(attempt, attempt.turn, export, batch)

        async with self._receive(keep, [attempt], Access(host="127.0.0.1"), 0) as endpoint:
            yield endpoint

    @asynccontextmanager
    async def on_port(self, port: int) -> AsyncIterator[str]:
        """Yields an endpoint at which attempts are told apart by trace id."""
        async with self._receive(self._keep_by_trace, self._attempts, Access(), port) as endpoint:
            yield endpoint

    async def wait_for_batches(self, settle: float, stop: asyncio.Future[None]) -> None:
        """Waits for a service's last spans. It sends them only when its batch is due."""
        self._heard = max(self._heard, time.monotonic())
        deadline = self._heard + _LONGEST_WAIT_IN_SETTLES * settle
        awaited = [one for one in self._attempts if one.ended and not one.ending.failure]
        while not stop.done() and (now := time.monotonic()) < deadline:
            if now >= self._heard + settle and all(len(one.answered) == len(one.turns) for one in awaited):
                return
            await asyncio.sleep(_POLL_SECONDS)

    @asynccontextmanager
    async def _receive(
        self, keep: Callable[[Export, Batch], None], senders: Sequence[Attempt], access: Access, port: int
    ) -> AsyncIterator[str]:
        intake = Intake(keep, partial(self._note_refusal, senders), ledger=self._store.ledger)
        wanted = Ports(grpc=port) if self._protocol == "grpc" else Ports(http=port)
        async with receive(intake, access, wanted) as ports:
            yield access.url(ports.grpc or ports.http or port)

    def _keep(self, attempt: Attempt, turn: int, export: Export, batch: Batch) -> None:
        export = self._reused_ids.replaced(export, batch, attempt, turn)
        self._store.append(attempt.marked(export, turn))
        attempt.records += len(batch.spans) + len(batch.logs)
        received = attempt.received.setdefault(turn, Batch())
        received.spans += batch.spans
        received.logs += batch.logs

    def _keep_by_trace(self, export: Export, batch: Batch) -> None:
        parts: dict[str, Batch] = {}
        file_by_trace(batch, parts)
        for key, part in parts.items():
            if key in self._by_trace:
                attempt, turn = self._by_trace[key]
                self._keep(attempt, turn, request_edits.only_trace(export, key), part)
                if any(span.parent_id == attempt.parent_id for span in part.spans):
                    attempt.answered.add(turn)
                self._heard = time.monotonic()
                continue
            self.strays += len(part.spans) + len(part.logs)
            if any(not log.trace_id for log in part.logs):
                self._store.ledger.record("untraced_logs", Loss("untraced_logs", "--port", _UNTRACED))
        # An unreadable span with no trace id is in no attempt's share of the request, but may be missed.
        for defect in batch.defects:
            owner = self._by_trace.get(defect.trace_id)
            for attempt in [owner[0]] if owner else () if defect.trace_id else self._attempts:
                attempt.refused = attempt.refused or defect.message

    def _note_refusal(self, senders: Sequence[Attempt], refusal: RefusedError) -> None:
        if isinstance(refusal.__cause__, StoreError):
            self._halt(refusal.__cause__)
        elif not refusal.retryable:
            for attempt in senders:
                attempt.refused = str(refusal)
        self._refusals.add(refusal)
