"""Loads the cases again when one of their files or datasets is saved."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from otel_evals.cases.loader import case_files
from otel_evals.errors import OtelEvalsError
from otel_evals.evaluate import Evaluator


class CaseReloader:
    """Holds the last cases that loaded well. The first load raises OtelEvalsError if it fails."""

    def __init__(self, path: str, load: Callable[[], Evaluator]) -> None:
        self._path = path
        self._load = load
        before = self._case_files_state()
        self.evaluator = load()
        self._loaded = self._seen = before + self._datasets_state()
        self.warning: str | None = None
        """Says why the files as they now stand are not in use."""

    def has_changed(self) -> bool:
        """Tells whether the files differ from those loaded, and not from the last look: a save is done."""
        seen, self._seen = self._seen, self._case_files_state() + self._datasets_state()
        return seen == self._seen != self._loaded

    def reload(self) -> None:
        before = self._case_files_state()  # A save during the load must count as a change.
        try:
            self.evaluator, self.warning = self._load(), None
        except OtelEvalsError as error:
            self.warning = f"The saved cases cannot be used, so the last good ones still apply: {error}"
        self._loaded = before + self._datasets_state()

    def _case_files_state(self) -> list[object]:
        with suppress(OtelEvalsError):
            return list(map(_state_of, case_files(self._path)))
        return []

    def _datasets_state(self) -> list[object]:
        return [_state_of(case.dataset) for case in self.evaluator.cases if case.dataset]


def _state_of(path: Path) -> object:
    with suppress(OSError):
        status = os.stat(path)
        return path, status.st_mtime_ns, status.st_size, status.st_ino
    return None
