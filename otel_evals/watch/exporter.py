"""Sends each verdict to the user's OTLP endpoint when it settles, for `serve --export-results`."""

import math
import queue
import threading
import time
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from hashlib import blake2b

from msgspec.structs import replace

from otel_evals.evaluate import Evaluator
from otel_evals.model.results import CaseResult, Report, RunResult
from otel_evals.reports.common.problems import is_absent
from otel_evals.reports.otlp_events import Delivery
from otel_evals.watch.checker import SettledRun

_MOST_WAITING = 1000
_SECONDS_BETWEEN_WARNINGS = 60.0

Send = Callable[[Report], Delivery]


class LiveExporter:
    """Sends from a thread of its own, so that a slow endpoint delays no verdict.

    What could not be sent is left for the final check.
    """

    def __init__(self, send: Send, warn: Callable[[Sequence[str]], None]) -> None:
        self._send = send
        self._warn = warn
        self._warned = -math.inf
        self._waiting: queue.Queue[Report] = queue.Queue(_MOST_WAITING)
        self._sending = threading.Lock()
        self._sent: dict[bytes, bytes] = {}
        threading.Thread(target=self._send_all, daemon=True).start()

    def add(self, settled: Sequence[SettledRun], evaluator: Evaluator) -> None:
        if runs := [one.run for one in settled if not one.awaits_judge]:
            # The final check sends the losses and the rows with no run, once it is known which remain.
            report = _keeping(evaluator.report(runs), lambda _, run: not is_absent(run))
            with suppress(queue.Full):
                self._waiting.put_nowait(replace(report, losses=[]))

    def stop(self) -> set[bytes]:
        """Finishes the request under way. Returns what was delivered, for `without_exported`."""
        self._sending.acquire()
        return set(self._sent.values())

    def _send_all(self) -> None:
        while True:
            report = self._waiting.get()
            with self._sending:
                arrived, warnings = self._send(report)
                if arrived:
                    for case in report.cases:
                        self._sent |= {_digest(case.case, run.id): _key(case, run) for run in case.runs}
            if warnings and time.monotonic() >= self._warned + _SECONDS_BETWEEN_WARNINGS:
                self._warned = time.monotonic()
                self._warn(
                    warnings if arrived else [f"{warnings[0]}. They are tried again when serve stops."]
                )


def without_exported(report: Report, exported: Collection[bytes]) -> Report:
    """Returns the report without the runs whose results were already sent as they now stand."""
    return _keeping(report, lambda case, run: _key(case, run) not in exported)


def _keeping(report: Report, is_kept: Callable[[CaseResult, RunResult], bool]) -> Report:
    cases = [replace(case, runs=[run for run in case.runs if is_kept(case, run)]) for case in report.cases]
    return replace(report, cases=cases)


def _key(case: CaseResult, run: RunResult) -> bytes:
    return _digest(case.case, run.id, run.verdict, [(check.rule, check.outcome) for check in run.checks])


def _digest(*parts: object) -> bytes:
    return blake2b(ascii(parts).encode(), digest_size=16).digest()
