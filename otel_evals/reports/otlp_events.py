"""Sends results as `gen_ai.evaluation.result` log events to the user's own OTLP endpoint."""

import os
import re
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

from otel_evals.errors import OtelEvalsError
from otel_evals.in_process.sdk_logs import logs_module
from otel_evals.model.redaction import MASK_SECRETS
from otel_evals.model.results import CaseResult, CheckResult, Report, RunResult
from otel_evals.model.text import printable
from otel_evals.reports.common.problems import crash
from otel_evals.telemetry.losses import Loss

_EVENT_NAME = "gen_ai.evaluation.result"
_BATCH = 512
_LONGEST_TEXT, _LONGEST_REASON = 1000, 300
_MOST_SPAN_IDS = 20
_SCORES = {"pass": 1.0, "fail": 0.0}
_TRACE_AND_SPAN = re.compile("[0-9a-f]{1,32}/[0-9a-f]{1,16}")


def require_endpoint() -> None:
    """Refuses settings with which the SDK would fall back on localhost, or send nothing, without a word."""
    if not _setting("ENDPOINT"):
        raise OtelEvalsError(
            "--export-results needs a destination: set OTEL_EXPORTER_OTLP_ENDPOINT or "
            "OTEL_EXPORTER_OTLP_LOGS_ENDPOINT"
        )
    if _protocol() not in _EXPORTERS:
        raise OtelEvalsError(
            f"--export-results cannot use the OTLP protocol {_protocol()}: choose {' or '.join(_EXPORTERS)}"
        )


class Delivery(NamedTuple):
    """How an export went."""

    arrived: bool
    """Whether the endpoint got every event. One that it got and rejected must not be sent again."""
    warnings: list[str]


def export(report: Report, *, commit: str | None, label: str | None) -> Delivery:
    """Sends one event a loss, and then one a check."""
    total = len(report.losses)
    total += sum(len(run.checks) + bool(run.crash) for case in report.cases for run in case.runs)
    replies: list[Any] = []
    try:
        exporter = _EXPORTERS[_protocol()](replies.append)
    except (OSError, ValueError, RuntimeError) as error:
        warning = f"no results were exported: check the OTEL_EXPORTER_OTLP_* variables ({error})"
        return Delivery(False, [warning])
    shared = {"vcs.ref.head.revision": commit, "otel_evals.label": label and printable(label)}
    sent, cause = _send(exporter, _batches(_records(report, shared)))
    unsent = [f"{total - sent:,} of {total:,} results were not exported: {cause}"] if sent < total else []
    rejected = _partial_success([reply.partial_success for reply in replies], total)
    return Delivery(not unsent, [*unsent, *rejected])


def _send(exporter: Any, batches: Iterator[list[Any]]) -> tuple[int, str]:
    """Sends batches until one fails. Returns how many events went, and why any others did not."""
    sent = 0
    try:
        for batch in batches:
            if exporter.export(batch).name != "SUCCESS":
                return sent, "the endpoint did not accept them"
            sent += len(batch)
    except (OSError, ValueError) as error:
        # SDK 1.37 lets its HTTP client's errors out. Their text may quote a header that holds a key.
        return sent, f"the endpoint could not be reached ({type(error).__name__})"
    finally:
        exporter.shutdown()
    return sent, "OTEL_SDK_DISABLED is set"


def _partial_success(parts: Sequence[Any], total: int) -> list[str]:
    """Returns a warning if the endpoint accepted the requests but rejected events or gave advice."""
    rejected = sum(part.rejected_log_records for part in parts)
    message = next((part.error_message for part in parts if part.error_message), "")
    reason = f": {MASK_SECRETS.text(message, _LONGEST_REASON)}" if message else ""
    if rejected:
        return [f"the endpoint rejected {rejected:,} of {total:,} exported results{reason}"]
    return [f"the endpoint accepted the exported results with a warning{reason}"] if reason else []


# The SDK's exporters drop the endpoint's reply, which is where a partial success is told.
def _http_exporter(on_reply: Callable[[Any], None]) -> Any:
    import requests
    from google.protobuf.message import DecodeError
    from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceResponse

    def read_reply(response: requests.Response, **_: Any) -> None:
        if response.ok:
            with suppress(DecodeError):
                on_reply(ExportLogsServiceResponse.FromString(response.content))

    session = requests.Session()
    session.hooks["response"].append(read_reply)
    return logs_module("exporter.otlp.proto.http.log_exporter").OTLPLogExporter(session=session)


def _grpc_exporter(on_reply: Callable[[Any], None]) -> Any:
    from opentelemetry.proto.collector.logs.v1.logs_service_pb2_grpc import LogsServiceStub

    sdk = logs_module("exporter.otlp.proto.grpc.log_exporter")

    class Exporter(sdk.OTLPLogExporter):  # type: ignore[misc, name-defined]
        def __setattr__(self, name: str, value: Any) -> None:
            # It makes a new stub each time that it reconnects.
            if isinstance(value, LogsServiceStub):
                call = value.Export
                value.Export = lambda *arguments, **options: on_reply(call(*arguments, **options))
            super().__setattr__(name, value)

    return Exporter()


_EXPORTERS = {"http/protobuf": _http_exporter, "grpc": _grpc_exporter}


def _setting(name: str) -> str:
    names = (f"OTEL_EXPORTER_OTLP_LOGS_{name}", f"OTEL_EXPORTER_OTLP_{name}")
    return next((value for key in names if (value := os.environ.get(key, "").strip())), "")


def _protocol() -> str:
    return _setting("PROTOCOL") or "http/protobuf"


def _batches(records: Iterator[Any]) -> Iterator[list[Any]]:
    """Yields the records as exporters take them. The SDK's own batching drops what overflows its queue."""
    from opentelemetry.sdk.resources import Resource

    sdk = logs_module("sdk.logs")
    batch: list[Any] = []

    class Collect(sdk.LogRecordProcessor):  # type: ignore[misc, name-defined]
        def on_emit(self, record: Any) -> None:
            batch.append(record)

        def force_flush(self, timeout_millis: int = 0) -> bool:
            return True

        def shutdown(self, *_: Any, **__: Any) -> None: ...

    resource = Resource.create()
    if str(resource.attributes["service.name"]).startswith("unknown_service"):
        resource = resource.merge(Resource({"service.name": "otel-evals"}))
    provider = sdk.LoggerProvider(resource=resource, shutdown_on_exit=False)
    provider.add_log_record_processor(Collect())
    logger = provider.get_logger("otel_evals")
    # SDK 1.37 warns about the way in which it copies a record itself.
    warnings.filterwarnings("ignore", "LogRecord init with `trace_id`")
    while True:
        for record in islice(records, _BATCH):
            logger.emit(record)
        if not batch:
            return
        yield batch
        batch.clear()


def _records(report: Report, shared: dict[str, Any]) -> Iterator[Any]:
    record_type, now = logs_module("logs").LogRecord, time.time_ns()
    for context, own in _events(report):
        attributes = {key: value for key, value in (shared | own).items() if value is not None}
        yield record_type(timestamp=now, context=context, event_name=_EVENT_NAME, attributes=attributes)


def _events(report: Report) -> Iterator[tuple[Any, dict[str, Any]]]:
    """Yields the context and the attributes of each event."""
    for loss in report.losses:
        yield None, _attributes_of_loss(loss, allowed=report.losses_allowed)
    for case in report.cases:
        for run in case.runs:
            context = _context(run)
            for check in filter(None, (crash(run), *run.checks)):
                yield context, _attributes(case, run, check)


def _context(run: RunResult) -> Any:
    """Returns the context of the run's own span. Some file formats have ids that OTLP cannot hold."""
    from opentelemetry.trace import NonRecordingSpan, SpanContext, TraceFlags, set_span_in_context

    trace_id, span_id = run.trace_id or run.id, run.span_id or "0"
    if not _TRACE_AND_SPAN.fullmatch(f"{trace_id}/{span_id}"):
        return None
    span = SpanContext(int(trace_id, 16), int(span_id, 16), True, TraceFlags(TraceFlags.SAMPLED))
    return set_span_in_context(NonRecordingSpan(span))


def _attributes_of_loss(loss: Loss, *, allowed: bool) -> dict[str, Any]:
    return {
        "gen_ai.evaluation.name": "loss",
        "gen_ai.evaluation.score.label": "inconclusive",
        "gen_ai.evaluation.explanation": printable(str(loss), _LONGEST_TEXT),
        "otel_evals.severity": "warn" if allowed else "block",
        "otel_evals.loss.kind": loss.kind,
    }


def _attributes(case: CaseResult, run: RunResult, check: CheckResult) -> dict[str, Any]:
    return {
        "gen_ai.evaluation.name": check.rule,
        "gen_ai.evaluation.score.label": check.outcome,
        "gen_ai.evaluation.score.value": check.judgement.score
        if check.judgement
        else _SCORES.get(check.outcome),
        "gen_ai.evaluation.explanation": printable(check.message, _LONGEST_TEXT) or None,
        "test.case.name": printable(case.case),
        "otel_evals.severity": check.severity,
        "otel_evals.figure": None if check.figure is None else float(check.figure),
        "otel_evals.run.id": printable(run.id, _LONGEST_TEXT),
        "otel_evals.run.verdict": run.verdict,
        "otel_evals.span_ids": tuple(map(printable, check.span_ids[:_MOST_SPAN_IDS])) or None,
    }
