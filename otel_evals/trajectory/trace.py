"""Reads one trace's records through the dialects."""

from collections.abc import Sequence

from msgspec import Struct

from otel_evals.dialects.attempt import ATTEMPT_ID, EVENT
from otel_evals.dialects.events import describes_a_model_call, event_name, flattened
from otel_evals.dialects.lost_scopes import with_scopes
from otel_evals.dialects.resolver import Reader, reader_for
from otel_evals.dialects.values import as_integer, as_name
from otel_evals.model.run import Gap
from otel_evals.telemetry.records import Batch, LogRecord, Span
from otel_evals.trajectory.duplicates import distinct_logs, distinct_spans
from otel_evals.trajectory.grouping import ATTEMPT, CONVERSATION, GROUP
from otel_evals.trajectory.links import call_links, conversation_ids
from otel_evals.trajectory.reading import EACH_TRACE, Reading
from otel_evals.trajectory.span_tree import Node, arranged, with_logs_last


class Trace(Struct):
    """One trace with the meaning of its records, before it is joined with any other."""

    key: str
    nodes: list[Node]
    """Its spans, parents first, and then the log records that mean something by themselves, or may."""
    gaps: list[Gap]
    links: tuple[str, ...]
    """Traces that share one of these are one run. Empty for a trace that stands alone."""
    attempt_logs: Sequence[LogRecord] = ()
    """The runner's records of the attempt that sent it."""


def read_trace(key: str, batch: Batch, reading: Reading) -> Trace:
    """Returns the trace whose records were all filed in `batch` under `key`."""
    reader = reader_for(reading.conventions)
    gaps: list[Gap] = []
    if batch.defects:
        gaps += [Gap("malformed", text) for text in sorted({defect.message for defect in batch.defects})]
    logs = distinct_logs(batch.logs) if batch.logs else []
    by_id = _span_nodes(with_scopes(distinct_spans(batch.spans, gaps)), logs, reader)
    nodes, cycles = arranged(by_id)
    if cycles:
        gaps += [Gap("cycle", f"the parents of span {span_id} form a cycle", span_id) for span_id in cycles]
    attempt_logs: Sequence[LogRecord] = ()
    if logs:
        nodes += _log_nodes(logs, by_id, reader)
        gaps += _lost_model_spans(logs, by_id)
        attempt_logs = [log for log in logs if event_name(log) == EVENT]
    return Trace(key, nodes, gaps, _links(batch, nodes, reading), attempt_logs)


def nodes_of(traces: Sequence[Trace]) -> list[Node]:
    """Returns the spans with parents first, then log records in order of time."""
    if len(traces) == 1:
        return traces[0].nodes
    return with_logs_last(node for trace in traces for node in trace.nodes)


def gaps_of(traces: Sequence[Trace]) -> dict[str, list[Gap]]:
    """Returns the gaps of each trace that has any, by its key."""
    return {trace.key: trace.gaps for trace in traces if trace.gaps}


def _span_nodes(spans: list[Span], logs: list[LogRecord], reader: Reader) -> dict[str, Node]:
    attached: dict[str, list[LogRecord]] = {}
    for log in filter(describes_a_model_call, logs):
        attached.setdefault(log.span_id, []).append(log)
    nodes = {}
    plan_for = reader.plan
    for span in spans:
        values = span.attributes
        if span.events or (attached and span.span_id in attached):
            values = flattened(span, attached.get(span.span_id, ()))
        plan = plan_for(span.name, span.scope, values)
        nodes[span.span_id] = Node(span, values, plan, plan.role, span)
    return nodes


def _log_nodes(logs: list[LogRecord], spans: dict[str, Node], reader: Reader) -> list[Node]:
    nodes = []
    for log in logs:
        name = event_name(log)
        plan = reader.plan(name, log.scope, log.attributes, is_log=True)
        if plan.role == "other" and not plan.speaks_of_tools:
            continue
        # Such a record is written when the call ends.
        start = log.time - max(as_integer(log.attributes.get("duration_ms")) or 0, 0) * 1_000_000
        span = Span(log.trace_id, "", "", name, start, log.time, log.attributes, log.resource, log.scope)
        node = Node(span, log.attributes, plan, plan.role, span, is_log=True)
        if parent := spans.get(log.span_id):
            node.up = parent if parent.role in ("agent", "workflow") else parent.up
        nodes.append(node)
    return nodes


def _lost_model_spans(logs: list[LogRecord], spans: dict[str, Node]) -> list[Gap]:
    lost = {
        log.span_id
        for log in logs
        if log.span_id and log.span_id not in spans and describes_a_model_call(log)
    }
    message = "log records describe a model call whose span {} never arrived"
    return [Gap("lost_parent", message.format(span_id), span_id) for span_id in sorted(lost)[:1]]


def _links(batch: Batch, nodes: list[Node], reading: Reading) -> tuple[str, ...]:
    # The runner marks every resource, so one record tells.
    records = batch.spans or batch.logs
    if records and (attempt := as_name(records[0].resource.get(ATTEMPT_ID))):
        return (ATTEMPT + attempt,)
    if reading.group_by == EACH_TRACE:
        return ()
    links = _group_links(batch, reading.group_by) if reading.group_by else set()
    roles = {node.role for node in nodes}
    if not links and roles != {"other"}:
        links = {CONVERSATION + name for name in conversation_ids(nodes)}
    if "agent" not in roles and "workflow" not in roles:
        links |= call_links(nodes)
    return tuple(sorted(links))


def _group_links(batch: Batch, attribute: str) -> set[str]:
    values = (record.get(attribute) for records in (batch.spans, batch.logs) for record in records)
    return {f"{GROUP}{value}" for value in values if value not in (None, "")}
