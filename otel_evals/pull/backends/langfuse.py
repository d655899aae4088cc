"""Pulls from Langfuse, through its observations or, on a self-hosted version 3, its traces."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import count
from typing import Any
from urllib.parse import quote

from msgspec import Struct

from otel_evals.pull.backends.base import Backend, ListedTrace, Window, by_cursor, setting
from otel_evals.pull.client import NotFoundError, basic
from otel_evals.telemetry.formats import langfuse
from otel_evals.telemetry.formats.fields import Json
from otel_evals.telemetry.ids import canonical_id
from otel_evals.telemetry.records import Batch

_FIELDS = "core,basic,io,metadata,model,usage,trace_context"
_CUT_AT = 200


class _Paging(Struct, rename="camel"):
    cursor: str | None = None
    total_pages: int = 0


class _Rows(Struct):
    data: list[Json]
    meta: _Paging


class _TraceOutline(Struct):
    id: str
    observations: list[Any] | None = None


class Langfuse(Backend):
    """The keys choose the Langfuse project, so what is named here is one of its environments."""

    NAME, UNIT = "Langfuse", "environment"
    LOGIN = "set LANGFUSE_PUBLIC_KEY and LANGFUSE_SECRET_KEY"
    _is_version_3 = False

    def usual_headers(self) -> dict[str, str]:
        keys = setting("LANGFUSE_PUBLIC_KEY"), setting("LANGFUSE_SECRET_KEY")
        return {"Authorization": basic(*keys)} if any(keys) else {}

    def search(self, window: Window) -> Iterator[ListedTrace]:
        start, end = window.as_text()
        # Asking for roots alone would miss the run that crashed before it sent one.
        query = {"environment": self.project, "fromStartTime": start, "toStartTime": end, "fields": "core"}
        spans = defaultdict[str, set[str]](set)
        try:
            for row in self._observations(query):
                if trace_id := self.shaped(row.get("traceId") or "", str):
                    spans[trace_id].add(span_id := canonical_id(str(row.get("id"))))
                    yield ListedTrace(trace_id, spans=len(spans[trace_id]), span_id=span_id)
        except NotFoundError:
            if spans:
                raise
            self._is_version_3 = True
            yield from self._traces({"environment": self.project, "fromTimestamp": start, "toTimestamp": end})

    def fetch(self, trace_id: str) -> Batch:
        if self._is_version_3:
            reply = self.client.get(f"/api/public/traces/{quote(trace_id, safe='')}")
            return langfuse.read([self.shaped(reply, Json)])
        query = {"traceId": trace_id, "fields": _FIELDS}
        rows = list(self._observations(query))
        if cut := _keys_of_cut_metadata(rows):
            rows = list(self._observations(query | {"expandMetadata": ",".join(sorted(cut))}))
        return langfuse.read([{"data": rows}])

    def _observations(self, query: Json) -> Iterator[Json]:
        def ask(cursor: str | None) -> _Rows:
            reply = self.client.get("/api/public/v2/observations", query | {"limit": 1000, "cursor": cursor})
            return self.shaped(reply, _Rows)

        for page in by_cursor(ask, lambda page: page.meta.cursor):
            yield from page.data

    def _traces(self, query: Json) -> Iterator[ListedTrace]:
        query |= {"fields": "core,observations", "orderBy": "timestamp.asc", "limit": 100}
        for number in count(1):
            page = self.shaped(self.client.get("/api/public/traces", query | {"page": number}), _Rows)
            for trace in self.shaped(page.data, list[_TraceOutline]):
                yield ListedTrace(trace.id, spans=len(trace.observations or ()))
            if number >= page.meta.total_pages:
                return


def _keys_of_cut_metadata(rows: list[Json]) -> set[str]:
    """Returns the keys whose values have just the length at which Langfuse cuts them, leaving no mark."""
    return {
        key
        for row in rows
        if isinstance(metadata := row.get("metadata"), dict)
        for key, value in metadata.items()
        if isinstance(value, str) and len(value) == _CUT_AT
    }
