"""Carries out one attempt: copies its workspace, starts the agent for each turn, and verifies the result."""

import asyncio
import json
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path

from msgspec.structs import replace

from otel_evals.model.attempt import AttemptTurn, Verification
from otel_evals.runner.attempts import Attempt
from otel_evals.runner.command import Command
from otel_evals.runner.folder_changes import ChangeFinder, Original
from otel_evals.runner.process import Launcher, StartError
from otel_evals.runner.workspace import WorkspaceCopy
from otel_evals.telemetry.records import Batch
from otel_evals.trajectory import Reading, one_run


class Executor:
    """Carries out attempts until `stop` is done."""

    def __init__(
        self,
        timeout: float,
        reading: Reading,
        originals: Mapping[Path, Original],
        copies: dict[str, WorkspaceCopy],
        stop: asyncio.Future[None],
    ) -> None:
        self._copies = copies
        self._launcher = Launcher(timeout, stop)
        self._reading = reading
        self._originals = originals
        self._stop = stop

    async def execute(self, attempt: Attempt, command: Command, endpoint: str) -> None:
        """Fills in the attempt. It is left without an end if the round is stopped first."""
        finder = (
            await asyncio.to_thread(self._copy, attempt, attempt.workspace) if attempt.workspace else None
        )
        attempt.began = time.monotonic()
        if not await self._converse(attempt, command, endpoint):
            return
        if finder:  # Before verifying, which may write files of its own.
            attempt.record.changes = await asyncio.to_thread(finder.changes)
        for arguments in () if attempt.ending.failure else attempt.verify:
            if not (verification := await self._verify(attempt, command, arguments)):
                return
            attempt.record.verifications += (verification,)
        attempt.ended = time.monotonic()

    async def remove_copy(self, attempt: Attempt) -> None:
        if copy := self._copies.pop(attempt.id, None):
            await asyncio.to_thread(copy.remove)

    async def close(self) -> None:
        await self._launcher.close()

    def _copy(self, attempt: Attempt, workspace: Path) -> ChangeFinder:
        original = self._originals[workspace]
        copy = self._copies[attempt.id] = WorkspaceCopy(workspace, original.left_out, self._stop.done)
        attempt.folder = copy.folder
        return ChangeFinder(original, copy.folder)

    async def _converse(self, attempt: Attempt, command: Command, endpoint: str) -> bool:
        """Starts the command once a turn, until one fails. Returns False if the round was stopped."""
        messages: list[dict[str, str]] = []
        with tempfile.TemporaryDirectory(prefix="otel-evals-", ignore_cleanup_errors=True) as scratch:
            history = Path(scratch, "history.json")
            for turn in attempt.turns:
                attempt.turn = turn
                history.write_text(json.dumps(messages), encoding="utf-8")
                start, earlier = command.for_turn(attempt, endpoint, history), attempt.ending
                ending = await self._launcher.run(attempt.id, start, spent=earlier.seconds)
                if ending is None:
                    return False
                attempt.ending = replace(ending, seconds=earlier.seconds + ending.seconds)
                attempt.record.killed += ending.killed
                if len(attempt.turns) > 1:
                    attempt.record.turns += (AttemptTurn(attempt.input, ending.stdout),)
                if ending.failure or attempt.turn == len(attempt.turns):
                    break
                answer = await asyncio.to_thread(self._recorded_answer, attempt) or ending.stdout or ""
                messages.append({"role": "user", "content": attempt.input or ""})
                messages.append({"role": "assistant", "content": answer})
        return True

    def _recorded_answer(self, attempt: Attempt) -> str | None:
        return one_run(attempt.received.get(attempt.turn, Batch()), self._reading).output

    async def _verify(
        self, attempt: Attempt, command: Command, arguments: tuple[str, ...]
    ) -> Verification | None:
        """Returns how the command ended, or None if the round was stopped."""
        try:
            ending = await self._launcher.run(
                attempt.id, command.for_verifying(attempt, arguments), one_stream=True
            )
        except StartError as error:
            return Verification(arguments, None, str(error))
        if ending is None:
            return None
        if ending.failure:
            return Verification(arguments, False, ending.failure, ending.stderr or "")
        return Verification(arguments, True)
