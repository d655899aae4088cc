"""Starts a command, collects its output, and reports how it ended."""

import asyncio
import os
import shutil
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct

from otel_evals.errors import OtelEvalsError
from otel_evals.runner.process_tree import ProcessTree, Subreaper
from otel_evals.telemetry.limits import MIB

_STDOUT = 1
_MOST_STDOUT_BYTES = 8 * MIB
_STDERR_BYTES, _STDERR_LINES = 4000, 20
_SECONDS_BETWEEN_LOOKS = 1.0
_SECONDS_TO_DRAIN = 1.0


class StartError(OtelEvalsError):
    """Raised when a command cannot be started."""


class Start(Struct, frozen=True):
    """Says how to start a process."""

    arguments: Sequence[str]
    environment: Mapping[str, str]
    folder: Path | None
    """None is the current folder."""


class Ending(Struct, frozen=True, kw_only=True):
    """Records how a command ended."""

    stdout: str | None = None
    """None when there was none, or too much to be an answer."""
    stderr: str | None = None
    """Its last lines."""
    failure: str | None = None
    """What went wrong, such as "exited with code 1"."""
    killed: tuple[str, ...] = ()
    """The names of the processes that outlived it and had to be ended."""
    seconds: float = 0.0


class _Output(asyncio.SubprocessProtocol):
    """Collects bounded output. Process.communicate keeps it all, and waits for whoever holds the pipes."""

    def __init__(self, *, one_stream: bool) -> None:
        self._one_stream = one_stream
        self.stdout = bytearray()
        self.stderr = b""
        self.exited: asyncio.Future[None] = asyncio.Future()
        self.drained: asyncio.Future[None] = asyncio.Future()

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd != _STDOUT or self._one_stream:
            self.stderr = (self.stderr + data)[-_STDERR_BYTES:]
        elif len(self.stdout) <= _MOST_STDOUT_BYTES:
            self.stdout += data

    def process_exited(self) -> None:
        self.exited.set_result(None)

    def connection_lost(self, exc: Exception | None) -> None:
        self.drained.set_result(None)


class Launcher:
    """Runs commands until they end, time out, or `stop` is done."""

    def __init__(self, timeout: float, stop: asyncio.Future[Any]) -> None:
        self._timeout = timeout
        self._stop = stop
        self._subreaper = Subreaper()

    async def run(
        self, attempt_id: str, start: Start, *, spent: float = 0.0, one_stream: bool = False
    ) -> Ending | None:
        """Returns once the command and all that it started have ended, or None if it was stopped.

        `spent` is the part of the time-out that earlier turns used. With `one_stream`, standard output
        counts as standard error.
        """
        if self._stop.done():
            return None
        began = time.monotonic()
        with self._subreaper.expecting(attempt_id):
            process, output = await _spawn(start, _Output(one_stream=one_stream))
            tree = ProcessTree(process.get_pid(), attempt_id, self._subreaper)
            try:
                exited = await self._wait(output, tree, began + self._timeout - spent)
                stopped = not exited and self._stop.done()
                seconds = time.monotonic() - began
                if exited:
                    await tree.wait()  # A tool server flushes its spans only when it sees the agent go.
                survivors = tree.names() if exited else []
            finally:
                await tree.end()
                await asyncio.wait([output.drained], timeout=_SECONDS_TO_DRAIN)
                process.close()
        if stopped:
            return None
        return Ending(
            stdout=_text(output.stdout) if len(output.stdout) <= _MOST_STDOUT_BYTES else None,
            stderr="\n".join((_text(output.stderr) or "").splitlines()[-_STDERR_LINES:]) or None,
            failure=_failure(process.get_returncode() or 0)
            if exited
            else f"timed out after {self._timeout:g} s",
            killed=tuple(survivors),
            seconds=seconds,
        )

    async def close(self) -> None:
        await self._subreaper.kill_all()

    async def _wait(self, output: _Output, tree: ProcessTree, deadline: float) -> bool:
        """Returns whether the command exited by itself."""
        while not output.exited.done():
            if self._stop.done() or (left := deadline - time.monotonic()) <= 0:
                return False
            tree.living()
            await asyncio.wait(
                [output.exited, self._stop],
                timeout=min(left, _SECONDS_BETWEEN_LOOKS),
                return_when=asyncio.FIRST_COMPLETED,
            )
        return True


async def _spawn(start: Start, output: _Output) -> tuple[asyncio.SubprocessTransport, _Output]:
    program = start.arguments[0]
    # Windows would not find npx.cmd as npx.
    found = None if os.path.dirname(program) else shutil.which(program, path=start.environment.get("PATH"))
    try:
        return await asyncio.get_running_loop().subprocess_exec(
            lambda: output,
            *start.arguments,
            executable=found and os.path.abspath(found),
            env=start.environment,
            cwd=start.folder,
            stdin=subprocess.DEVNULL,
            start_new_session=os.name == "posix",
        )
    except (OSError, ValueError) as error:
        reason = error.strerror if isinstance(error, OSError) else error
        raise StartError(f"cannot start {program!r}: {reason}") from error


def _text(output: bytes | bytearray) -> str | None:
    return output.decode("utf-8-sig", errors="replace").replace(os.linesep, "\n").removesuffix("\n") or None


def _failure(code: int) -> str | None:
    if code >= 0:
        return f"exited with code {code}" if code else None
    return f"was killed by signal {-code} ({signal.strsignal(-code)})"
