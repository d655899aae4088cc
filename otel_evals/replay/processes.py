"""Runs tasks in worker processes, each on a pipe of its own.

The standard pools share one pipe for results, and hang for good if a worker is killed while writing to it.
loky starts a new interpreter for each worker, which takes half a second where a fork takes almost nothing.
"""

import gc
import multiprocessing
import signal
import sys
import threading
import traceback
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from typing import Any

from otel_evals.errors import OtelEvalsError
from otel_evals.replay.assembly import Job

_Answer = tuple[Any, Exception | None]


def _start_method() -> str:
    """Returns how to start workers. Forking saves imports, but is safe only on Linux with one thread."""
    return "fork" if sys.platform == "linux" and threading.active_count() == 1 else "spawn"


class WorkerProcesses:
    """Starts workers as they are needed, and gives the task of one that dies to another, once."""

    def __init__(self, job: Job, size: int, warnings: list[str]) -> None:
        self._job = job
        self._size = size
        self._warnings = warnings
        self._processes: dict[Connection, Any] = {}

    def map(self, function: Callable[[Job, Any], Any], items: Sequence[Any]) -> Iterator[Any]:
        waiting = deque(range(len(items)))
        busy: dict[Connection, int] = {}
        replies: dict[int, _Answer] = {}
        retried: set[int] = set()
        for wanted in range(len(items)):
            while wanted not in replies:
                while waiting and len(busy) < self._size:
                    pipe = (
                        next((pipe for pipe in self._processes if pipe not in busy), None)
                        or self._start_worker()
                    )
                    busy[pipe] = waiting.popleft()
                    with suppress(OSError):  # A dead worker is noticed on reading.
                        pipe.send((function, items[busy[pipe]]))
                for pipe in self._ready(busy):
                    number = busy.pop(pipe)
                    try:
                        replies[number] = pipe.recv()
                    except (EOFError, OSError):
                        self._report_death(pipe, again=number in retried)
                        retried.add(number)
                        waiting.appendleft(number)
            result, error = replies.pop(wanted)
            if error is not None:
                raise error
            yield result

    @staticmethod
    def _ready(busy: dict[Connection, int]) -> list[Connection]:
        ready = wait(list(busy))
        return [pipe for pipe in busy if pipe in ready]

    def _start_worker(self) -> Connection:
        method = _start_method()
        context: Any = multiprocessing.get_context(method)
        ours, theirs = context.Pipe()
        inherited = [ours, *self._processes] if method == "fork" else []
        process = context.Process(target=_work, args=(theirs, inherited, self._job))
        process.start()
        theirs.close()
        self._processes[ours] = process
        return ours  # type: ignore[no-any-return]

    def _report_death(self, pipe: Connection, *, again: bool) -> None:
        code = self._stop_worker(pipe)
        how = f"killed by signal {-code}" if code < 0 else f"exit code {code}"
        if again:
            raise OtelEvalsError(
                f"a worker process died twice on the same part of the input ({how}), so nothing was decided. "
                "If memory ran out, lower --jobs; if a Python rule ends the process, mend it"
            )
        self._warnings.append(f"a worker process died ({how}); another did its share again")

    def _stop_worker(self, pipe: Connection) -> int:
        process = self._processes.pop(pipe)
        pipe.close()
        process.join(0.2)
        process.kill()
        process.join()
        return process.exitcode  # type: ignore[no-any-return]

    def close(self) -> None:
        for pipe in self._processes:
            pipe.close()
        for pipe in list(self._processes):
            self._stop_worker(pipe)


def _work(pipe: Connection, inherited: list[Connection], job: Job) -> None:
    for other in inherited:  # Only then does the parent's death close the pipe.
        other.close()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle.
    gc.disable()
    with suppress(EOFError, OSError):
        while True:
            function, item = pipe.recv()
            pipe.send(_attempt(function, job, item))
            gc.collect(0)


def _attempt(function: Callable[[Job, Any], Any], job: Job, item: Any) -> _Answer:
    try:
        return function(job, item), None
    except OtelEvalsError as error:
        return None, error
    except Exception:  # noqa: BLE001 - raised again in the parent, as text, since not every exception pickles
        return None, RuntimeError(f"a worker process failed:\n{traceback.format_exc()}")
