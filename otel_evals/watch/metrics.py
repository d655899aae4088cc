"""Writes the receiver's and the live checker's figures as Prometheus text."""

from collections.abc import Iterator, Mapping
from http import HTTPStatus
from typing import get_args

from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from otel_evals.model.results import Outcome
from otel_evals.watch.status import Counts

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"

# A series that begins at its first refusal would hide that one from `increase`.
_REFUSAL_STATUSES = (400, 401, 403, 404, 408, 413, 415, 503)


class Metrics(Collector):
    """One reading of the metrics. Labels hold case names and fixed words, never trace text."""

    def __init__(self, counts: Counts | None, refusals: Mapping[HTTPStatus, int], store_bytes: int) -> None:
        self._counts = counts
        self._refusals = dict.fromkeys(_REFUSAL_STATUSES, 0) | {int(s): n for s, n in refusals.items()}
        self._store_bytes = store_bytes

    def as_text(self) -> bytes:
        registry = CollectorRegistry()
        registry.register(self)
        return generate_latest(registry)

    def collect(self) -> Iterator[Metric]:
        refused = CounterMetricFamily(
            "otel_evals_refused_requests", "Requests refused since the start.", labels=["status"]
        )
        for status, count in self._refusals.items():
            refused.add_metric([str(status)], count)
        yield refused
        yield GaugeMetricFamily("otel_evals_store_bytes", "The size of the store.", self._store_bytes)
        yield GaugeMetricFamily("otel_evals_checker_up", "1 if the live check answers.", bool(self._counts))
        if counts := self._counts:
            runs = GaugeMetricFamily("otel_evals_runs", "Settled runs.", labels=["case", "verdict"])
            for case in counts.cases:
                for verdict in get_args(Outcome):
                    runs.add_metric([case, verdict], counts.by_case[case, verdict])
            yield runs
            pending, unmatched = counts.by_state["pending"], counts.by_state["unmatched"]
            yield GaugeMetricFamily("otel_evals_pending_runs", "Runs that have not settled.", pending)
            yield GaugeMetricFamily("otel_evals_unmatched_runs", "Settled runs with no case.", unmatched)
            yield GaugeMetricFamily("otel_evals_losses", "Losses in the store.", counts.losses)
