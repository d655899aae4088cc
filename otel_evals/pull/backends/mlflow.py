"""Pulls from an MLflow 3 tracking server."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from urllib.parse import quote

from msgspec import Struct

from otel_evals.pull.backends.base import Backend, InProgressError, ListedTrace, Window, by_cursor, setting
from otel_evals.pull.client import NotFoundError, basic
from otel_evals.telemetry.formats import fields, mlflow
from otel_evals.telemetry.formats.fields import Json
from otel_evals.telemetry.records import Batch

_API = "/api/3.0/mlflow/traces"


class _Experiment(Struct):
    experiment_id: str
    name: str = ""


class _OneExperiment(Struct):
    experiment: _Experiment


class _Experiments(Struct):
    experiments: list[_Experiment] = []


class _TraceInfo(Struct):
    trace_id: str
    request_time: datetime | None = None
    execution_duration: str = ""
    state: str = ""
    tags: dict[str, str] = {}

    @property
    def start(self) -> int:
        return round(self.request_time.timestamp() * 1000) * 10**6 if self.request_time else 0

    @property
    def end(self) -> int:
        with suppress(ValueError, OverflowError):
            return self.start + round(float(self.execution_duration.removesuffix("s")) * 10**9)
        return 0

    @property
    def is_an_artifact(self) -> bool:
        """Whether its spans are in a file, where older clients put them, and not in the database."""
        location = self.tags.get("mlflow.trace.spansLocation", "ARTIFACT_REPO")
        return location == "ARTIFACT_REPO" and "mlflow.artifactLocation" in self.tags


class _WholeTrace(Struct):
    trace_info: Json
    spans: list[Json] = []


class _Traces(Struct):
    traces: list[Json] = []
    next_page_token: str | None = None


class Mlflow(Backend):
    """MLflow's id for a trace is `tr-` and the id in its spans."""

    NAME, UNIT = "MLflow", "experiment"
    LOGIN = "set MLFLOW_TRACKING_TOKEN, or MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD"

    def __init__(self, url: str, project: str, headers: Mapping[str, str]) -> None:
        super().__init__(url, project, headers)
        self._own_ids: dict[str, str] = {}
        self._in_the_database: set[str] = set()

    def usual_headers(self) -> dict[str, str]:
        user, password = setting("MLFLOW_TRACKING_USERNAME"), setting("MLFLOW_TRACKING_PASSWORD")
        if user and password:
            return {"Authorization": basic(user, password)}
        return {"Authorization": f"Bearer {token}"} if (token := setting("MLFLOW_TRACKING_TOKEN")) else {}

    def search(self, window: Window) -> Iterator[ListedTrace]:
        experiment = {"experiment_id": self._experiment_id()}
        query = {
            "locations": [{"type": "MLFLOW_EXPERIMENT", "mlflow_experiment": experiment}],
            "filter": f"trace.timestamp_ms >= {window.start}000 AND trace.timestamp_ms < {window.end}000",
            "max_results": 500,
        }

        def ask(token: str | None) -> _Traces:
            document = query | ({"page_token": token} if token else {})
            return self.shaped(self.client.post(f"{_API}/search", document), _Traces)

        for page in by_cursor(ask, lambda page: page.next_page_token):
            for info in self.shaped(page.traces, list[_TraceInfo]):
                trace_id = info.trace_id.removeprefix("tr-")
                self._own_ids[trace_id] = info.trace_id
                if not info.is_an_artifact:
                    self._in_the_database.add(info.trace_id)
                yield ListedTrace(trace_id, end=info.end)

    def fetch(self, trace_id: str) -> Batch:
        own_id = self._own_ids.get(trace_id, f"tr-{trace_id}")
        if not (trace := self._from_artifact(own_id) or self._from_database(own_id)):
            return Batch()
        if (info := self.shaped(trace.trace_info, _TraceInfo)).state == "IN_PROGRESS":
            if not trace.spans:
                raise InProgressError(silent_since=info.start)
            if not all(span.get("parent_span_id") for span in trace.spans):
                raise InProgressError
        # A trace whose root never comes stays in progress for ever. The missing parent shows that as well.
        return mlflow.read([{"trace_info": trace.trace_info | {"state": None}, "spans": trace.spans}])

    def _from_database(self, own_id: str) -> _WholeTrace | None:
        reply = self.shaped(self.client.get(f"{_API}/batchGet", {"trace_ids": own_id}), _Traces)
        return self.shaped(reply.traces[0], _WholeTrace) if reply.traces else None

    def _from_artifact(self, own_id: str) -> _WholeTrace | None:
        """Returns None unless the spans are in a file, for which `batchGet` would answer 500."""
        if own_id in self._in_the_database:
            return None
        try:
            reply = self.client.get(f"{_API}/{quote(own_id, safe='')}")
        except NotFoundError:
            return None
        trace = self.shaped(fields.at(reply, "trace"), _WholeTrace)
        if not (info := self.shaped(trace.trace_info, _TraceInfo)).is_an_artifact:
            return None
        if info.state != "IN_PROGRESS":  # The file is written at the end.
            file = self.client.get("/ajax-api/2.0/mlflow/get-trace-artifact", {"request_id": own_id})
            trace.spans = self.shaped(fields.at(file, "spans"), list[Json])
        return trace

    def _experiment_id(self) -> str:
        path = "/api/2.0/mlflow/experiments"
        try:
            reply = self.client.get(f"{path}/get-by-name", {"experiment_name": self.project})
        except NotFoundError:
            known = self.shaped(self.client.get(f"{path}/search", {"max_results": 1000}), _Experiments)
            names = {one.experiment_id: one.name for one in known.experiments}
            if self.project in names:  # The UI's addresses show the id.
                return self.project
            raise self.no_such_project(names.values()) from None
        return self.shaped(reply, _OneExperiment).experiment.experiment_id
