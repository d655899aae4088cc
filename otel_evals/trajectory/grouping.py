"""Sorts records into traces, and traces into the groups that are read together."""

from collections.abc import Iterable, Mapping, Sequence

from otel_evals.dialects.attempt import ATTEMPT_ID
from otel_evals.dialects.events import conversation_of, shows_a_call
from otel_evals.dialects.values import as_name
from otel_evals.telemetry.records import Batch, LogRecord

ATTEMPT, CONVERSATION, GROUP = "attempt:", "conversation:", "group:"
"""Prefixes of links, and of the keys of log records that have no trace."""

CALL, RESPONSE = "call:", "response:"
_NEVER_KEYS = (GROUP, CALL, RESPONSE)


def file_by_trace(batch: Batch, traces: dict[str, Batch]) -> Iterable[str]:
    """Adds each record to `traces` under its trace's key, and returns the keys that got any."""
    touched: dict[str, Batch] = {}

    def folder(key: str) -> Batch:
        found = touched[key] = traces.get(key) or traces.setdefault(key, Batch())
        return found

    current, spans = None, batch.spans
    for span in batch.spans:
        if span.trace_id != current:
            current = span.trace_id
            spans = folder(current).spans
        spans.append(span)
    for log in batch.logs:
        if key := log.trace_id or _key_without_trace(log):
            folder(key).logs.append(log)
    for defect in batch.defects:
        if defect.trace_id:
            folder(defect.trace_id).defects.append(defect)
    return touched.keys()


def count_calls_without_trace(batch: Batch) -> int:
    """Returns how many log records show a tool call and have nothing by which to join any run."""
    return sum(shows_a_call(log) for log in batch.logs if not (log.trace_id or _key_without_trace(log)))


def _key_without_trace(log: LogRecord) -> str | None:
    if attempt := as_name(log.resource.get(ATTEMPT_ID)):
        return ATTEMPT + attempt
    conversation = conversation_of(log)
    return CONVERSATION + conversation if conversation else None


def group_traces(links: Mapping[str, Sequence[str]]) -> list[list[str]]:
    """Returns the sorted keys of each group of traces that belong together, given each trace's links.

    Traces that share a link are one group. So is the trace whose key a link is, which may never have been
    seen. Most real traces have a link, and importing networkx would take longer than checking them.
    """
    neighbours: dict[str, list[str]] = {key: [*own] for key, own in links.items()}
    for key, own in links.items():
        for link in own:
            neighbours.setdefault(link, []).append(key)
    groups = []
    for key in links:
        names, group = [key], []
        for name in names:
            if name in neighbours:
                names += neighbours.pop(name)
                if name in links or not name.startswith(_NEVER_KEYS):
                    group.append(name)
        if group:
            groups.append(sorted(group))
    return groups
