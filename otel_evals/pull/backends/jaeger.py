"""Pulls from Jaeger, through the API of its UI or, where that is not served, through `/api/v3`."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

from msgspec import Struct

from otel_evals.pull.backends.base import Backend, ListedTrace, Window, by_halving
from otel_evals.pull.client import BackendError, NotFoundError, WebPageError
from otel_evals.telemetry.formats import jaeger, jaeger_v3
from otel_evals.telemetry.records import Batch, Span

_LIMIT = 100  # A search gives whole traces.


class _Reply(Struct):
    data: list[Any] | None
    errors: list[Any] | None = None


class _Services(Struct):
    services: list[str] = []


class Jaeger(Backend):
    """The UI's API comes first, since version 1.31 loses the content of span events in `/api/v3`."""

    NAME, UNIT = "Jaeger", "service"

    def search(self, window: Window) -> Iterator[ListedTrace]:
        is_empty = True
        for listed in by_halving(self._search_v3 if self._has_only_v3 else self._search_ui, window, _LIMIT):
            is_empty = False
            yield listed
        if is_empty:
            self._require_service()

    def fetch(self, trace_id: str) -> Batch:
        # Unless they are raw, Jaeger moves spans in time to make up for clock skew.
        if self._has_only_v3:
            return self._get_v3(f"/api/v3/traces/{trace_id}", {"rawTraces": "true", "raw_traces": "true"})
        reply = self.shaped(self.client.get(f"/api/traces/{trace_id}", {"raw": "true"}), _Reply)
        return jaeger.read([{"data": reply.data, "errors": reply.errors}])

    @cached_property
    def _has_only_v3(self) -> bool:
        try:
            self._search_ui(Window(1, 2), 1)
        except NotFoundError:
            return True
        return False

    def _require_service(self) -> None:
        if self._has_only_v3:
            services = self.shaped(self.client.get("/api/v3/services"), _Services).services
        else:
            try:
                services = list(map(str, self.shaped(self.client.get("/api/services"), _Reply).data or ()))
            except NotFoundError:
                return  # The search worked, so the URL is right, and the list only serves to find a typo.
        if self.project not in services:
            raise self.no_such_project(services)

    def _search_ui(self, window: Window, limit: int) -> list[ListedTrace]:
        times = {"start": window.start * 10**6, "end": window.end * 10**6}
        query = times | {"service": self.project, "limit": limit, "raw": "true"}
        reply = self.shaped(self.client.get("/api/traces", query), _Reply)
        return self._listed(jaeger.read([{"data": reply.data, "errors": reply.errors}]))

    def _search_v3(self, window: Window, limit: int) -> list[ListedTrace]:
        start, end = window.as_text()
        new = {"serviceName": self.project, "startTimeMin": start, "startTimeMax": end, "searchDepth": limit}
        old = {
            "service_name": self.project,
            "start_time_min": start,
            "start_time_max": end,
            "num_traces": limit,
        }
        query = {f"query.{key}": value for key, value in (new | old | {"rawTraces": "true"}).items()}
        try:
            return self._listed(self._get_v3("/api/v3/traces", query))
        except WebPageError:
            raise
        except NotFoundError:
            return []  # It is how newer servers say that nothing matched.

    def _get_v3(self, path: str, query: dict[str, Any]) -> Batch:
        chunks = self.shaped(self.client.get_lines(path, query), list[dict[str, Any]])
        if not all(jaeger_v3.recognises(chunk) or chunk == {"result": {}} for chunk in chunks):
            raise BackendError("the reply is not one of Jaeger's")
        return jaeger_v3.read(chunks)

    def _listed(self, batch: Batch) -> list[ListedTrace]:
        traces: dict[str, list[Span]] = {}
        for defect in batch.defects:
            if not defect.trace_id:  # The search failed part way.
                raise BackendError(self.client.quote(defect.message))
            traces[defect.trace_id] = []
        for span in batch.spans:
            traces.setdefault(span.trace_id, []).append(span)
        return [
            ListedTrace(one, spans=len({span.span_id for span in spans})) for one, spans in traces.items()
        ]
