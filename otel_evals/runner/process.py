"""One start of the agent's command: its output, and how it ended."""

import asyncio
import os
import shutil
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from typing import Any

from msgspec import Struct

from otel_evals.errors import OtelEvalsError
from otel_evals.runner.process_tree import Family, Orphanage
from otel_evals.telemetry.limits import MIB

_STDOUT = 1
_MOST_STDOUT_BYTES = 8 * MIB
_STDERR_BYTES, _STDERR_LINES = 4000, 20
_SECONDS_BETWEEN_LOOKS = 1.0
_SECONDS_TO_DRAIN = 1.0


class Ending(Struct, frozen=True, kw_only=True):
    stdout: str | None = None
    """None when there was none, or too much to be an answer."""
    stderr: str | None = None
    """Its last lines."""
    failure: str | None = None
    seconds: float = 0.0


class _Output(asyncio.SubprocessProtocol):
    """Not Process.communicate, which keeps everything and waits for grandchildren that hold the pipes."""

    def __init__(self) -> None:
        self.stdout = bytearray()
        self.stderr = b""
        self.exited: asyncio.Future[None] = asyncio.Future()
        self.drained: asyncio.Future[None] = asyncio.Future()

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd != _STDOUT:
            self.stderr = (self.stderr + data)[-_STDERR_BYTES:]
        elif len(self.stdout) <= _MOST_STDOUT_BYTES:
            self.stdout += data

    def process_exited(self) -> None:
        self.exited.set_result(None)

    def connection_lost(self, exc: Exception | None) -> None:
        self.drained.set_result(None)


class Launcher:
    def __init__(self, timeout: float, stop: asyncio.Future[Any]) -> None:
        self._timeout = timeout
        self._stop = stop
        self._orphanage = Orphanage()

    async def run(self, attempt_id: str, arguments: Sequence[str], environment: Mapping[str, str]) -> Ending:
        """Returns when the command and all that it started have ended, by themselves or not."""
        started = time.monotonic()
        with self._orphanage.expecting(attempt_id):
            process, output = await _start(arguments, environment)
            family = Family(process.get_pid(), attempt_id, self._orphanage)
            try:
                failure = await self._wait(process, output, family)
                seconds = time.monotonic() - started
            finally:
                await family.end()
                await asyncio.wait([output.drained], timeout=_SECONDS_TO_DRAIN)
                process.close()
        return Ending(
            stdout=_text(output.stdout) if len(output.stdout) <= _MOST_STDOUT_BYTES else None,
            stderr="\n".join((_text(output.stderr) or "").splitlines()[-_STDERR_LINES:]) or None,
            failure=failure,
            seconds=seconds,
        )

    async def close(self) -> None:
        await self._orphanage.empty()

    async def _wait(
        self, process: asyncio.SubprocessTransport, output: _Output, family: Family
    ) -> str | None:
        deadline = time.monotonic() + self._timeout
        while not output.exited.done():
            if self._stop.done():
                return "the agent was stopped because the round was interrupted"
            if (left := deadline - time.monotonic()) <= 0:
                return f"the agent timed out after {self._timeout:g} s"
            family.living()
            await asyncio.wait(
                [output.exited, self._stop],
                timeout=min(left, _SECONDS_BETWEEN_LOOKS),
                return_when=asyncio.FIRST_COMPLETED,
            )
        await family.wait()  # A tool server flushes its spans only when it sees the agent go.
        return _failure(process.get_returncode() or 0)


async def _start(
    arguments: Sequence[str], environment: Mapping[str, str]
) -> tuple[asyncio.SubprocessTransport, _Output]:
    program = arguments[0]
    try:
        return await asyncio.get_running_loop().subprocess_exec(
            _Output,
            *arguments,
            executable=shutil.which(program),  # Windows would not find npx.cmd as npx.
            env=environment,
            stdin=subprocess.DEVNULL,
            start_new_session=os.name == "posix",
        )
    except (OSError, ValueError) as error:
        reason = error.strerror if isinstance(error, OSError) else error
        hint = ". There is no shell: give each argument on its own" if " " in program else ""
        raise OtelEvalsError(f"cannot start {program!r}: {reason}{hint}") from error


def _text(output: bytes | bytearray) -> str | None:
    return output.decode("utf-8-sig", errors="replace").replace(os.linesep, "\n").removesuffix("\n") or None


def _failure(code: int) -> str | None:
    if code >= 0:
        return f"the agent exited with code {code}" if code else None
    return f"the agent was killed by signal {-code} ({signal.strsignal(-code)})"
