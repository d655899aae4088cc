"""Pulls from Arize Phoenix."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any
from urllib.parse import quote, unquote

from msgspec import Struct

from otel_evals.pull.backends.base import Backend, ListedTrace, Window, by_cursor, setting
from otel_evals.pull.client import NotFoundError
from otel_evals.telemetry.formats import phoenix
from otel_evals.telemetry.formats.fields import Json
from otel_evals.telemetry.records import Batch


class _Listing(Struct):
    data: list[Json]
    next_cursor: str | None = None


class _Project(Struct):
    id: str
    name: str


class _TraceRow(Struct):
    trace_id: str
    spans: list[Any] | None = None


class Phoenix(Backend):
    """Spans come from `/spans/otlpv1`, which keeps the types of their attributes."""

    NAME, UNIT = "Phoenix", "project"
    LOGIN = "set PHOENIX_API_KEY"

    def usual_headers(self) -> dict[str, str]:
        pairs = (pair.partition("=") for pair in setting("PHOENIX_CLIENT_HEADERS").split(",") if pair)
        headers = {name.strip(): unquote(value).strip() for name, _, value in pairs}
        return ({"Authorization": f"Bearer {key}"} if (key := setting("PHOENIX_API_KEY")) else {}) | headers

    def search(self, window: Window) -> Iterator[ListedTrace]:
        start, end = window.as_text()
        query = {"start_time": start, "end_time": end, "include_spans": "true", "limit": 200}
        try:
            for row in self._rows(f"{self._path}/traces", query):
                trace = self.shaped(row, _TraceRow)
                yield ListedTrace(trace.trace_id, spans=len(trace.spans or ()))
        except NotFoundError:
            self._project_id()  # It explains a wrong name.
            raise

    def fetch(self, trace_id: str) -> Batch:
        rows = self._rows(f"{self._path}/spans/otlpv1", {"trace_id": trace_id, "limit": 1000})
        return phoenix.read(list(rows))

    @cached_property
    def _path(self) -> str:
        """The project's path. It holds the id where the name has a character that Phoenix cannot route."""
        is_routable = self.project and set(self.project).isdisjoint("/?#")
        return f"/v1/projects/{quote(self.project if is_routable else self._project_id(), safe='')}"

    def _project_id(self) -> str:
        rows = self._rows("/v1/projects", {"include_experiment_projects": "true"})
        ids = {project.name: project.id for project in self.shaped(list(rows), list[_Project])}
        if self.project not in ids:
            raise self.no_such_project(ids)
        return ids[self.project]

    def _rows(self, path: str, query: Json) -> Iterator[Json]:
        def ask(cursor: str | None) -> _Listing:
            return self.shaped(self.client.get(path, query | {"cursor": cursor}), _Listing)

        for page in by_cursor(ask, lambda page: page.next_cursor):
            yield from page.data
