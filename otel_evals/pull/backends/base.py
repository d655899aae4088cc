"""Defines what a backend can be asked, and the two ways to get past the first page of an answer."""

import os
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Collection, Iterator, Mapping
from datetime import UTC, datetime
from typing import Any, ClassVar, TypeVar

import msgspec
from msgspec import Struct

from otel_evals.errors import suggestion
from otel_evals.pull.client import BackendError, Client
from otel_evals.telemetry.records import Batch

_Shape = TypeVar("_Shape")
_LOWEST_CAP = 10


class Window(Struct, frozen=True):
    """A stretch of time, in seconds since the epoch."""

    start: int
    end: int

    def as_text(self) -> tuple[str, str]:
        """Returns both ends in RFC 3339."""
        start, end = (
            f"{datetime.fromtimestamp(one, UTC):%Y-%m-%dT%H:%M:%SZ}" for one in (self.start, self.end)
        )
        return start, end


class ListedTrace(Struct, frozen=True, gc=False):
    """A trace that a search found. Its size shows whether it has grown since it was stored."""

    id: str
    start: int = 0
    end: int = 0
    """Both are in nanoseconds since the epoch, or 0 if the search does not say."""
    spans: int = 0
    """0 if the search does not say."""
    span_id: str = ""
    """The span that was found, where the search lists spans."""

    def outlasts(self, window: Window) -> bool:
        """Returns whether it began before the window and ended after it."""
        return 0 < self.start < window.start * 10**9 and self.end > window.end * 10**9


class InProgressError(Exception):
    """The backend says that a trace has not ended."""

    def __init__(self, silent_since: int | None = None) -> None:
        super().__init__()
        self.silent_since = silent_since
        """When it began, in nanoseconds since the epoch, if it has sent no span yet."""


class Backend(ABC):
    """One project of a server. Its methods raise BackendError, and `fetch` may be called from any thread."""

    NAME: ClassVar[str]
    UNIT: ClassVar[str]
    """The backend's own word for a project."""
    LOGIN: ClassVar[str] = "give --header 'Authorization: ...'"
    COUNTS_REPEATS: ClassVar[bool] = False
    """Whether a search may count a resent span twice, so that fetching fewer proves nothing."""

    def __init__(self, url: str, project: str, headers: Mapping[str, str]) -> None:
        self.project = project
        self.client = Client(url, self.usual_headers(), headers, login=self.LOGIN)

    def __str__(self) -> str:
        return f"{self.NAME} at {self.client.url}"

    def usual_headers(self) -> dict[str, str]:
        """Returns the credentials in the environment variables that the backend's own clients read."""
        return {}

    @abstractmethod
    def search(self, window: Window) -> Iterator[ListedTrace]:
        """Yields every trace of the window, some perhaps more than once."""

    @abstractmethod
    def fetch(self, trace_id: str) -> Batch:
        """Returns all that the backend has of a trace. A defect says that this is not all of it."""

    def shaped(self, reply: Any, shape: type[_Shape]) -> _Shape:
        """Returns a reply as the type that the API promises."""
        try:
            return msgspec.convert(reply, shape, strict=False)
        except msgspec.ValidationError as error:
            raise BackendError(
                f"the reply is not one of {self.NAME}'s: {self.client.quote(str(error))}"
            ) from None

    def no_such_project(self, projects: Collection[str]) -> BackendError:
        """Returns the error for a project that is not among the server's."""
        advice = suggestion(self.project, sorted(projects)) if projects else "It has none yet."
        return BackendError(f"it has no {self.UNIT} {self.project!r}. {self.client.quote(advice)}")


def setting(name: str) -> str:
    """Returns an environment variable, without the line break that a key file or a CI secret leaves."""
    return os.environ.get(name, "").strip()


def by_cursor(
    ask: Callable[[str | None], _Shape], cursor_of: Callable[[_Shape], str | None]
) -> Iterator[_Shape]:
    """Yields each page. A cursor is only ever a parameter, so it cannot lead to another host."""
    cursor, seen = None, set()
    while True:
        page = ask(cursor)
        yield page
        if not (cursor := cursor_of(page)):
            return
        if cursor in seen:
            raise BackendError("its pages go round in a circle")
        seen.add(cursor)


def by_halving(
    ask: Callable[[Window, int], list[ListedTrace]], window: Window, limit: int
) -> Iterator[ListedTrace]:
    """Yields every trace of a backend that has no pages, and gives any `limit` of those that match.

    A server may quietly cap the limit, so a reply is complete only if it is shorter than an earlier one.
    Where such a cap may have hidden a trace, BackendError is raised after all the others.
    """
    waiting, longest = deque([(window, limit)]), _LOWEST_CAP
    ids: set[str] = set()
    crowded = None
    while waiting:
        window, asked = waiting.pop()
        found = ask(window, asked)
        yield from found
        ids.update(listed.id for listed in found)
        longest = max(longest, len(found))
        if len(found) < min(longest, asked):
            continue
        # Each half of the window would give the traces that outlast it again.
        if window.end - window.start > 1 and not all(listed.outlasts(window) for listed in found):
            middle = (window.start + window.end) // 2
            waiting += [(Window(middle, window.end), limit), (Window(window.start, middle), limit)]
        elif len(found) >= asked:
            waiting.appendleft((window, asked * 4))  # It goes last, since the server may refuse so many.
        else:
            crowded = window
    if crowded and longest < min(limit, len(ids)):
        raise BackendError(
            f"it lists at most {longest:,} traces a search, and more may have run at {crowded.as_text()[0]}. "
            "Raise the server's limit"
        )
