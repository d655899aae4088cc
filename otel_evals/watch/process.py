"""Runs the live checker in a process of its own, so that no acknowledgement ever waits for a check."""

import asyncio
import gc
import multiprocessing
import pickle
import signal
import threading
import time
import traceback
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from msgspec import Struct

from otel_evals.errors import OtelEvalsError
from otel_evals.evaluate import Evaluator
from otel_evals.reports.html.live import Frame, ServerState, View
from otel_evals.trajectory import Reading
from otel_evals.watch.checker import LiveChecker, SettledRun
from otel_evals.watch.exporter import LiveExporter, Send
from otel_evals.watch.status import Counts, Gate, LiveStatus

_P = ParamSpec("_P")
_T = TypeVar("_T")

_SECONDS_BETWEEN_UPDATES = 0.1
_OBJECTS_BETWEEN_COLLECTIONS = 50_000  # At Python's 700, each decoded request is walked again and again.


class CheckerSettings(Struct, frozen=True, kw_only=True):
    """All that the checker's process needs. The functions must be picklable."""

    folder: Path
    evaluator: Evaluator | None
    reading: Reading
    settle: float
    gate: Gate
    announce: Callable[[Sequence[SettledRun], Evaluator], None]
    export: Send | None
    warn: Callable[[Sequence[str]], None]


class CheckerError(OtelEvalsError):
    """The checker's process has ended, or could not answer."""


class Worker:
    """Lives in the checker's process. Its main thread checks runs, and a second one answers calls."""

    def __init__(self, settings: CheckerSettings, started: float) -> None:
        self._settings = settings
        self._checker = LiveChecker(
            settings.folder, settings.evaluator, settings.reading, settings.settle, started
        )
        self._status = LiveStatus(self._checker, settings.gate)
        self._exporter = LiveExporter(settings.export, settings.warn) if settings.export else None
        self._new_cases: list[Evaluator] = []

    def frame(self, view: View, server: ServerState, unless: int | None) -> Frame | None:
        return self._status.frame(view, server, unless)

    def counts(self) -> Counts:
        return self._status.counts()

    def change_cases(self, evaluator: Evaluator) -> None:
        self._new_cases.append(evaluator)

    def stop_exporting(self) -> set[bytes]:
        return self._exporter.stop() if self._exporter else set()

    def work(self, connection: Connection) -> None:
        """Checks runs for as long as the receiver's process lives."""
        receiver = multiprocessing.parent_process()
        assert receiver
        threading.Thread(target=self._answer, args=[connection], daemon=True).start()
        while receiver.is_alive():
            began = time.monotonic()
            self._update(time.time())
            if self._checker.caught_up_at is not None:
                receiver.join(max(0.0, began + _SECONDS_BETWEEN_UPDATES - time.monotonic()))

    def _update(self, now: float) -> None:
        while self._new_cases:
            self._checker.change_cases(self._new_cases.pop(0), now)
        settled = self._checker.update(now)
        if settled and (evaluator := self._checker.evaluator):
            self._settings.announce(settled, evaluator)
            if self._exporter:
                self._exporter.add(settled, evaluator)

    def _answer(self, connection: Connection) -> None:
        with suppress(EOFError, OSError):
            while True:
                connection.send(self._answer_to(connection.recv_bytes()))

    def _answer_to(self, call: bytes) -> object:
        try:
            method, arguments, named = pickle.loads(call)
            return method(self, *arguments, **named)
        except Exception as error:  # noqa: BLE001 - the caller must hear of it, or it waits for ever
            traceback.print_exc()
            return CheckerError(f"the live check could not answer ({type(error).__name__})")


class CheckerProcess:
    """Starts the checker's process, calls its Worker, and kills it on leaving."""

    def __init__(self, settings: CheckerSettings) -> None:
        context = multiprocessing.get_context("spawn")
        self._connection, self._other_end = context.Pipe()
        self._process = context.Process(target=_work, args=(settings, time.time(), self._other_end))
        self._caller = ThreadPoolExecutor(1, "checker")

    def __enter__(self) -> Self:
        # Ctrl-C goes to the terminal's whole group. The child inherits this, and leaves it to us.
        handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
        try:
            self._process.start()
        finally:
            signal.signal(signal.SIGINT, handler)
        self._other_end.close()
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.join()
        self._caller.shutdown(wait=False, cancel_futures=True)

    @property
    def is_alive(self) -> bool:
        return self._process.is_alive()

    async def call(
        self, method: Callable[Concatenate[Worker, _P], _T], *arguments: _P.args, **named: _P.kwargs
    ) -> _T:
        """Returns what a method of the Worker returns. Raises CheckerError."""
        call = method, arguments, named
        answer: _T = await asyncio.get_running_loop().run_in_executor(self._caller, self._exchange, call)
        return answer

    def _exchange(self, call: object) -> Any:
        try:
            self._connection.send(call)
            answer = self._connection.recv()
        except (EOFError, OSError):
            raise CheckerError("the live check has ended") from None
        if isinstance(answer, CheckerError):
            raise answer
        return answer


def _work(settings: CheckerSettings, started: float, connection: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # On Windows it is not inherited.
    gc.freeze()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    Worker(settings, started).work(connection)
