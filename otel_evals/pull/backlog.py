"""Keeps what a pull still has to do in the store's ledger, where `check` and the next pull find it.

A key is "pull SOURCE WRITER STATE SUBJECT". The subject is a trace id or, for a search, its window.
A key that was cancelled can never be opened again, so each writer has keys of its own. Later releases must
read them.
"""

import hashlib
from collections import defaultdict
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit

from otel_evals.model.text import printable
from otel_evals.pull.backends.base import Backend, Window
from otel_evals.telemetry.files.ledger import Ledger, read_account
from otel_evals.telemetry.losses import Loss

_State = Literal["searching", "listed", "failed", "running"]


class Backlog:
    """The searches and traces that the pulls of one project into one folder have left undone."""

    def __init__(self, backend: Backend, ledger: Ledger, folder: Path) -> None:
        self._ledger = ledger
        self._where = f"{backend.NAME} {backend.UNIT} {printable(backend.project)}"
        # A forwarded port may differ from one pull to the next.
        origin = (backend.NAME, urlsplit(backend.client.url).hostname or "", backend.project)
        self._source = hashlib.sha256(ascii(origin).encode()).hexdigest()[:8]
        self._keys = defaultdict[str, list[str]](list)
        """The open keys of each subject."""
        self.windows: list[Window] = []
        """Searches that an earlier pull did not finish."""
        self.traces: dict[str, bool] = {}
        """The traces that an earlier pull left, each with whether it tried to fetch it and failed."""
        account = read_account(folder)
        for key in (*account.losses, *account.expected):
            match key.split(" ", 4):
                case ["pull", self._source, _, "searching", subject]:
                    self._keys[subject].append(key)
                    self.windows.append(Window(*map(int, subject.split(".."))))
                case ["pull", source, _, state, subject] if state != "searching":
                    self._keys[subject].append(key)  # A trace is the same from whichever server.
                    if source == self._source:
                        self.traces[subject] = state == "failed"

    def searching(self, window: Window) -> None:
        """Records a loss that stands until the search has ended."""
        start, end = window.as_text()
        message = f"the search from {start} to {end} did not finish. Pull again"
        self._replace(_subject(window), "searching", Loss("unfinished_search", self._where, message))

    def searched(self, window: Window) -> None:
        self.settle(_subject(window))

    def listed(self, trace_id: str) -> None:
        """Records a loss before the trace is fetched, so that a kill leaves it in the folder."""
        message = "a trace was listed, but the pull stopped before fetching it. Pull again"
        self._replace(trace_id, "listed", Loss("unfetched_trace", self._where, message))

    def failed(self, trace_id: str, reason: str) -> None:
        where = f"{self._where}, trace {printable(trace_id, 64)}"
        self._replace(trace_id, "failed", Loss("unfetched_trace", where, f"not fetched whole: {reason}"))

    def running(self, trace_id: str) -> None:
        """Leaves a trace for the next pull, whose window may no longer reach it. This is no loss."""
        self._replace(trace_id, "running", None)

    def settle(self, subject: str) -> None:
        """Cancels all that the ledger holds about a trace or a search."""
        for key in self._keys.pop(subject, ()):
            self._ledger.make_good(key)

    def _replace(self, subject: str, state: _State, loss: Loss | None) -> None:
        key = f"pull {self._source} {self._ledger.writer} {state} {subject}"
        if key in self._keys[subject]:
            return
        if loss:
            self._ledger.record(key, loss)
        else:
            self._ledger.expect(key)
        self.settle(subject)
        self._keys[subject].append(key)


def _subject(window: Window) -> str:
    return f"{window.start}..{window.end}"
