"""Pulls from Grafana Tempo."""

import json
import re
from collections.abc import Iterator
from typing import Any

from msgspec import Struct, field

from otel_evals.pull.backends.base import Backend, ListedTrace, Window, by_halving
from otel_evals.pull.client import BackendError, NotFoundError
from otel_evals.telemetry.formats import fields, tempo
from otel_evals.telemetry.records import Batch

# How Tempo refuses a search that goes past its `max_result_limit` or its `max_duration`.
_TOO_MANY = re.compile(r"exceeds max limit ([1-9]\d{0,9})")
_TOO_LONG = "range specified by start and end exceeds"


class _ServiceStats(Struct, rename="camel"):
    span_count: int = 0


class _Match(Struct, rename="camel"):
    trace_id: str = field(name="traceID")
    start_time_unix_nano: int = 0
    duration_ms: int = 0
    service_stats: dict[str, _ServiceStats] = {}


class _Matches(Struct):
    traces: list[_Match] | None = None
    metrics: Any = None


class Tempo(Backend):
    """A trace is fetched with no times, which could cut it, and with no pruning, which folds like spans."""

    NAME, UNIT = "Tempo", "service"
    LOGIN = "give --header 'Authorization: ...' or, for a tenant, --header 'X-Scope-OrgID: ...'"
    COUNTS_REPEATS = True
    _limit = 1000
    _longest_search = 7 * 24 * 3600  # The default of `max_duration`

    def search(self, window: Window) -> Iterator[ListedTrace]:
        start = window.start
        while start < window.end:
            part = Window(start, min(start + self._longest_search, window.end))
            try:
                yield from by_halving(self._search, part, self._limit)
                start = part.end
            except BackendError as error:
                if (most := _TOO_MANY.search(str(error))) and int(most[1]) != self._limit:
                    self._limit = int(most[1])
                elif _TOO_LONG in str(error) and part.end - part.start > 1:
                    self._longest_search = (part.end - part.start) // 2
                else:
                    raise

    def fetch(self, trace_id: str) -> Batch:
        try:
            reply = self.client.get(f"/api/v2/traces/{trace_id}", {"span_pruning": "false"})
        except NotFoundError:
            reply = self.client.get(f"/api/traces/{trace_id}")  # Older servers have only this.
        reply = self.shaped(reply, dict[str, Any])
        return tempo.read([reply]) if tempo.recognises(reply) else Batch()

    def _search(self, window: Window, limit: int) -> list[ListedTrace]:
        selector = f"{{resource.service.name={json.dumps(self.project, ensure_ascii=False)}}}"
        query = {"q": selector, "start": window.start, "end": window.end, "limit": limit, "spss": 1}
        reply = self.shaped(self.client.get("/api/search", query), _Matches)
        if reply.traces is None and reply.metrics is None:
            raise BackendError("the reply is not one of Tempo's")
        return [
            ListedTrace(
                fields.readable_trace_id(match.trace_id),  # A search leaves out leading zeros.
                start=match.start_time_unix_nano,
                end=match.start_time_unix_nano + match.duration_ms * 10**6,
                spans=sum(service.span_count for service in match.service_stats.values()),
            )
            for match in reply.traces or ()
        ]
