"""The processes that descend from one command, so that none outlives its attempt."""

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


class Orphanage:
    """On Linux a process whose parent ends becomes our child, even if it left its process group."""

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
        """One that cleared its environment is anyone's, and falls to the last attempt standing."""
        if self._running == {attempt_id}:
            return self._children()
        return [child for child in self._children() if _attempt_of(child) == attempt_id]

    async def empty(self) -> None:
        """When attempts end together, none of them is the last standing."""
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


class Family:
    """The command `pid`, which leads a process group on POSIX, and all that it started."""

    def __init__(self, pid: int, attempt_id: str, orphanage: Orphanage) -> None:
        self._pid = pid
        self._attempt_id = attempt_id
        self._orphanage = orphanage
        self._members: set[psutil.Process] = set()
        with suppress(psutil.Error):
            self._members.add(psutil.Process(pid))

    def living(self) -> set[psutil.Process]:
        """Members once seen are remembered, which finds them after their parent has gone."""
        roots = self._members.union(self._orphanage.children_of(self._attempt_id))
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
        """Give the members a moment to end."""
        deadline = time.monotonic() + _GRACE_SECONDS
        while self.living() and time.monotonic() < deadline:
            await asyncio.sleep(_POLL_SECONDS)

    async def end(self) -> None:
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
