"""Runs a round, or one for each variant of a matrix, and stores what the attempts send."""

import asyncio
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AsyncExitStack, nullcontext
from pathlib import Path

from msgspec import Struct

from otel_evals.errors import OtelEvalsError
from otel_evals.receiver.refusals import Refusals
from otel_evals.receiver.stopping import stop_signal
from otel_evals.receiver.store import Store
from otel_evals.runner.attempts import Attempt
from otel_evals.runner.collector import Collector
from otel_evals.runner.command import Command
from otel_evals.runner.execution import Executor
from otel_evals.runner.folder_changes import Original
from otel_evals.runner.reused_ids import ReusedIds
from otel_evals.runner.shared_folder import SharedFolder
from otel_evals.runner.workspace import WorkspaceCopy
from otel_evals.telemetry.losses import Loss
from otel_evals.telemetry.records import Batch
from otel_evals.trajectory import Reading, one_run


class Settings(Struct, frozen=True, kw_only=True):
    """Holds the options that apply to every round."""

    jobs: int
    timeout: float
    port: int | None
    """One receiver for all attempts, which are then told apart by trace id."""
    settle: float
    reading: Reading
    keep_copies: bool
    """Copies of workspaces are left for the caller to remove."""
    originals: Mapping[Path, Original]
    """Each workspace, as it was before the first attempt."""


class Round(Struct, eq=False):
    """Holds the attempts of one variant, and the store that they go to."""

    command: Command
    attempts: Sequence[Attempt]
    store: Store
    refusals: Refusals
    strays: int = 0
    """The number of records that came to the shared port and belonged to no attempt."""


class Runner:
    """Runs rounds one after another, and calls `ended` after each attempt.

    `copies` is kept filled with the copies of workspaces that exist, by their attempt's id.
    """

    def __init__(
        self,
        rounds: Sequence[Round],
        settings: Settings,
        copies: dict[str, WorkspaceCopy],
        ended: Callable[[Round, Attempt], None],
    ) -> None:
        self._copies = copies
        self._rounds = rounds
        self._settings = settings
        self._ended = ended
        self._error: OtelEvalsError | None = None
        sharing = [attempt for one in rounds for attempt in one.attempts if not attempt.workspace]
        self._shared = SharedFolder(Path.cwd()) if len(sharing) > 1 else None
        self._reused_ids = ReusedIds()
        self._edits: list[tuple[Attempt, str]] = []
        self._finished: list[tuple[Round, Attempt]] = []

    async def run(self) -> int | None:
        """Returns the signal that cut the work short, if one did."""
        self._stop: asyncio.Future[None] = asyncio.Future()
        interrupted = stop_signal()
        interrupted.add_done_callback(lambda _: self._halt())
        settings = self._settings
        self._executor = Executor(
            settings.timeout, settings.reading, settings.originals, self._copies, self._stop
        )
        for one in self._rounds:
            _record_plan(one)
        try:
            for one in self._rounds:
                if not self._stop.done():
                    await self._run_round(one)
        finally:
            await self._executor.close()
        if self._error:
            raise self._error
        return interrupted.result() if interrupted.done() else None

    def _halt(self, error: OtelEvalsError | None = None) -> None:
        self._error = self._error or error
        if not self._stop.done():
            self._stop.set_result(None)

    async def _run_round(self, one: Round) -> None:
        port = self._settings.port
        collector = Collector(
            one.attempts, one.command.protocol, one.store, one.refusals, self._reused_ids, self._halt
        )
        waiting = iter(one.attempts)
        async with AsyncExitStack() as stack:
            endpoint = await stack.enter_async_context(collector.on_port(port)) if port else None
            async with asyncio.TaskGroup() as workers:
                for _ in range(min(self._settings.jobs, len(one.attempts))):
                    workers.create_task(self._work(one, waiting, collector, endpoint))
            if port:
                await collector.wait_for_batches(self._settings.settle, self._stop)
        one.strays = collector.strays
        for attempt in one.attempts if port and not self._stop.done() else ():
            await self._finish(one, attempt)

    async def _work(
        self, one: Round, waiting: Iterator[Attempt], collector: Collector, shared_endpoint: str | None
    ) -> None:
        while not self._stop.done() and (attempt := next(waiting, None)):
            receiver = nullcontext(shared_endpoint) if shared_endpoint else collector.for_attempt(attempt)
            try:
                async with receiver as endpoint:
                    await self._executor.execute(attempt, one.command, endpoint)
                if attempt.ended and not shared_endpoint and not self._error:
                    await self._finish(one, attempt)
            except OtelEvalsError as error:
                self._halt(error)
            if not self._settings.keep_copies:
                await self._executor.remove_copy(attempt)
            if not self._stop.done():
                self._ended(one, attempt)

    async def _finish(self, one: Round, attempt: Attempt) -> None:
        """Stores the record of an attempt whose telemetry has all arrived."""
        if self._shared and not attempt.workspace:
            await self._note_shared_edits(one, attempt, self._shared)
        attempt.received.clear()
        one.store.append(attempt.as_export(finished=True))
        one.store.ledger.make_good(attempt.id)

    async def _note_shared_edits(self, one: Round, attempt: Attempt, folder: SharedFolder) -> None:
        """Marks each attempt that ran after or beside another's edit of the shared folder."""
        if edited := await asyncio.to_thread(self._file_changed_by, attempt, folder):
            for earlier_round, earlier in self._finished:
                if not earlier.record.shared_edit and _may_have_seen(earlier, attempt):
                    earlier.record.shared_edit = edited
                    earlier_round.store.append(earlier.as_export(finished=True))
        seen = (path for editor, path in self._edits if _may_have_seen(attempt, editor))
        attempt.record.shared_edit = next(seen, None)
        self._edits += [(attempt, edited)] if edited else []
        self._finished.append((one, attempt))

    def _file_changed_by(self, attempt: Attempt, folder: SharedFolder) -> str | None:
        turns: Collection[Batch] = attempt.received.values()
        changed = (folder.changed_by(one_run(batch, self._settings.reading)) for batch in turns)
        return next(filter(None, changed), None)


def _may_have_seen(attempt: Attempt, editor: Attempt) -> bool:
    assert attempt.ended
    assert editor.began
    return attempt.ended >= editor.began


def _record_plan(one: Round) -> None:
    """Stores every attempt as unfinished, so that the store is not green however this process ends."""
    for attempt in one.attempts:
        message = "`run` planned an attempt that never finished"
        one.store.ledger.record(attempt.id, Loss("unfinished_attempt", attempt.case.name, message))
        one.store.append(attempt.as_export(finished=False))
