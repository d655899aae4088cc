"""Defers compiling a regular expression. Compiling them all would take a quarter of the start-up time."""

import re
from typing import Any, cast


class _LazyRegex:
    def __init__(self, pattern: str, flags: int) -> None:
        self._source = pattern, flags

    def __getattr__(self, name: str) -> Any:
        found = getattr(re.compile(*self._source), name)
        setattr(self, name, found)
        return found


def lazy_regex(pattern: str, flags: int = 0) -> re.Pattern[str]:
    """Returns a pattern that is compiled on first use. Call its methods: `re`'s functions refuse it."""
    return cast("re.Pattern[str]", _LazyRegex(pattern, flags))
