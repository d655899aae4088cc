"""Tracks and ends the processes that descend from a command, so that none outlives its attempt."""

import asyncio
import ctypes
import os
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil

from otel_evals.runner.environment import ATTEMPT_VARIABLE

_PR_SET_CHILD_SUBREAPER = 36
_GRACE_SECONDS = 2.0
_POLL_SECONDS = 0.05


class Subreaper:
    """Adopts, on Linux, each process whose parent ends, even if it left its process group."""

    def __init__(self) -> None:
        if sys.platform == "linux":
            ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))
        # `service & exec otel-evals run ...` leaves us children that no attempt started.
        self._inherited = set(psutil.Process().children())
        self._running: set[str] = set()

    @contextmanager
    def expecting(self, attempt_id: str) -> Iterator[None]:
        self._running.add(attempt_id)
        try:
            yield
        finally:
            self._running.remove(attempt_id)

    def children_of(self, attempt_id: str) -> list[psutil.Process]:
        """Returns the attempt's children. One that cleared its environment counts for the last attempt."""
        if self._running == {attempt_id}:
            return self._children()
        return [child for child in self._children() if _attempt_of(child) == attempt_id]

    async def kill_all(self) -> None:
        """Kills the children that no attempt claimed, as happens when attempts end together."""
        deadline = time.monotonic() + _GRACE_SECONDS
        while (children := self._children()) and time.monotonic() < deadline:
            for child in children:
                with suppress(psutil.Error):
                    child.kill()
                    child.wait(0)
            await asyncio.sleep(_POLL_SECONDS)

    def _children(self) -> list[psutil.Process]:
        return [child for child in psutil.Process().children() if child not in self._inherited]


def _attempt_of(process: psutil.Process) -> str | None:
    try:
        return process.environ().get(ATTEMPT_VARIABLE)
    except psutil.Error:
        return None


class ProcessTree:
    """Follows the command `pid`, which leads a process group on POSIX, and all that it starts."""

    def __init__(self, pid: int, attempt_id: str, subreaper: Subreaper) -> None:
        self._pid = pid
        self._attempt_id = attempt_id
        self._subreaper = subreaper
        self._members: set[psutil.Process] = set()
        with suppress(psutil.Error):
            self._members.add(psutil.Process(pid))

    def living(self) -> set[psutil.Process]:
        """Returns the living members. Those once seen are still found after their parent has gone."""
        roots = self._members.union(self._subreaper.children_of(self._attempt_id))
        found: set[psutil.Process] = set()
        for root in roots:
            if root not in found:
                with suppress(psutil.Error):
                    found.update([root, *root.children(recursive=True)])
        self._members = set(filter(self._is_alive, found))
        return self._members

    def _is_alive(self, process: psutil.Process) -> bool:
        try:
            if process.status() != psutil.STATUS_ZOMBIE:
                return process.is_running()
            if process.pid != self._pid:  # asyncio collects that one.
                process.wait(0)
        except psutil.Error:
            pass
        return False

    async def wait(self) -> None:
        """Gives the members a moment to end."""
        deadline = time.monotonic() + _GRACE_SECONDS
        while self.living() and time.monotonic() < deadline:
            await asyncio.sleep(_POLL_SECONDS)

    def names(self) -> list[str]:
        """Returns the names of the living members."""
        names = set()
        for member in self.living():
            with suppress(psutil.Error):
                names.add(member.name())
        return sorted(names)

    async def end(self) -> None:
        """Asks the members to end, and kills those that do not."""
        self._signal(force=False)
        await self.wait()
        deadline = time.monotonic() + _GRACE_SECONDS
        # Again and again, since a member can start another between our look and our signal.
        while self._signal(force=True) and time.monotonic() < deadline:
            await asyncio.sleep(_POLL_SECONDS)

    def _signal(self, *, force: bool) -> bool:
        members = self.living()
        if sys.platform != "win32":
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._pid, signal.SIGKILL if force else signal.SIGTERM)
        for member in members:
            with suppress(psutil.Error, OSError):
                if force:
                    member.kill()
                # A second SIGTERM would interrupt a handler that is flushing spans.
                elif sys.platform == "win32" or os.getpgid(member.pid) != self._pid:
                    member.terminate()
        return bool(members)
