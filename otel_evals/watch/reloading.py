"""Loads the cases again when one of their files is saved."""

import os
from collections.abc import Callable
from contextlib import suppress

from otel_evals.cases.loader import case_files
from otel_evals.errors import OtelEvalsError
from otel_evals.evaluate import Evaluator


class CaseReloader:
    """Holds the last cases that loaded well. The first load raises OtelEvalsError if it fails."""

    def __init__(self, path: str, load: Callable[[], Evaluator]) -> None:
        self._path = path
        self._load = load
        self._loaded = self._seen = self._state()
        self.evaluator = load()
        self.warning: str | None = None
        """Says why the files as they now stand are not in use."""

    def has_changed(self) -> bool:
        """Tells whether the files differ from those loaded, and not from the last look: a save is done."""
        seen, self._seen = self._seen, self._state()
        return seen == self._seen != self._loaded

    def reload(self) -> None:
        self._loaded = self._state()
        try:
            self.evaluator, self.warning = self._load(), None
        except OtelEvalsError as error:
            self.warning = f"The saved cases cannot be used, so the last good ones still apply: {error}"

    def _state(self) -> list[object]:
        with suppress(OSError, OtelEvalsError):
            statuses = ((path, os.stat(path)) for path in case_files(self._path))
            return [(path, status.st_mtime_ns, status.st_size, status.st_ino) for path, status in statuses]
        return []
