"""From traces to the runs in them."""

from collections.abc import Sequence

from otel_evals.dialects import attempt
from otel_evals.dialects.builtin import genai
from otel_evals.dialects.values import as_name
from otel_evals.model.run import Crash, Gap, Run
from otel_evals.telemetry.records import Batch, LogRecord
from otel_evals.trajectory.grouping import ATTEMPT, CONVERSATION, GROUP, file_by_trace, group_traces
from otel_evals.trajectory.labels import labelled_parts
from otel_evals.trajectory.reading import BY_DEFAULT, Reading
from otel_evals.trajectory.rebuild import rebuild
from otel_evals.trajectory.span_tree import Node
from otel_evals.trajectory.trace import Trace, read_trace

_NO_SPANS = (
    "set up an OpenTelemetry tracer provider whose exporter follows the OTEL_EXPORTER_OTLP_* variables "
    "(with --protocol grpc if it speaks only gRPC), and shut it down before the agent exits"
)
_NO_AGENT = "switch on the framework's instrumentation, or describe the agent's own spans with --convention"


def build_runs(batch: Batch, reading: Reading = BY_DEFAULT) -> list[Run]:
    """Every run in `batch`, in order of start."""
    traces = _traces(batch, reading)
    groups = group_traces({key: trace.links for key, trace in traces.items() if trace.links})
    joined = [[traces.pop(key) for key in group if key in traces] for group in groups]
    runs = [
        run
        for group in (*joined, *([trace] for trace in traces.values()))
        for run in assemble(group, reading)
    ]
    return sorted(runs, key=lambda run: (run.start or 0, run.id))


def one_run(batch: Batch, reading: Reading = BY_DEFAULT) -> Run:
    """All of `batch` as one run, which has a gap if no agent shows in it."""
    return _whole(sorted(_traces(batch, reading).values(), key=_start), process_ended=True)


def assemble(traces: Sequence[Trace], reading: Reading = BY_DEFAULT) -> list[Run]:
    """The runs in one trace, or in one group of traces. There are none if no agent shows in them."""
    if len(traces) > 1:
        traces = sorted(traces, key=_start)
    links = [link for trace in traces for link in trace.links]
    if attempts := [link for link in links if link.startswith(ATTEMPT)]:
        return [_attempt(min(attempts).removeprefix(ATTEMPT), traces)]
    nodes = _nodes(traces)
    parts = labelled_parts(nodes) if nodes else []
    runs = []
    for part in parts:
        if run := rebuild(part.nodes, [gap for trace in traces for gap in trace.gaps]):
            _name(run, traces)
            run.label = part.label
            if groups := [link for link in links if link.startswith(GROUP)]:
                run.id = min(groups).removeprefix(GROUP)
            if len(parts) > 1 and part.head:
                run.id = f"{run.id}:{part.head}"
            run.id = reading.redaction.run_id(run)
            runs.append(run)
    return runs or _only_defects(traces)


def _traces(batch: Batch, reading: Reading) -> dict[str, Trace]:
    filed: dict[str, Batch] = {}
    return {key: read_trace(key, filed[key], reading) for key in file_by_trace(batch, filed)}


def _start(trace: Trace) -> tuple[int, str]:
    return trace.nodes[0].span.start if trace.nodes else 0, trace.key


def _nodes(traces: Sequence[Trace]) -> list[Node]:
    """Spans with parents first, then log records in order of time."""
    if len(traces) == 1:
        return traces[0].nodes
    nodes = [node for trace in traces for node in trace.nodes]
    return sorted(nodes, key=lambda node: (node.is_log, node.span.end if node.is_log else 0))


def _name(run: Run, traces: Sequence[Trace]) -> None:
    keys = [trace.key for trace in traces if not trace.key.startswith((ATTEMPT, CONVERSATION))]
    run.trace_ids = sorted(keys, key=lambda key: key != run.id) if len(keys) > 1 else keys
    run.id = run.id or (traces[0].key.removeprefix(CONVERSATION) if traces else "")


def _only_defects(traces: Sequence[Trace]) -> list[Run]:
    """The span that could not be read may have been the only one to show an agent."""
    if any(trace.nodes for trace in traces):
        return []
    return [
        Run(id=t.key, trace_ids=[t.key], gaps=t.gaps)
        for t in traces
        if any(g.kind == "malformed" for g in t.gaps)
    ]


def _whole(traces: Sequence[Trace], *, process_ended: bool) -> Run:
    nodes = _nodes(traces)
    gaps = [gap for trace in traces for gap in trace.gaps]
    run = rebuild(nodes, gaps, process_ended=process_ended) if nodes else None
    if run is None:
        spans = [node.span for node in nodes if not node.is_log]
        message = (
            "none of its spans is an agent, a model call or a tool call" if spans else "no telemetry arrived"
        )
        settings = {
            **genai.DIALECT.settings,
            **genai.UNMARKED.settings,
            "tools": _NO_AGENT if spans else _NO_SPANS,
        }
        run = Run(id="", gaps=[Gap("no_telemetry", message), *gaps], spans=spans, settings=settings)
    _name(run, traces)
    return run


def _attempt(attempt_id: str, traces: Sequence[Trace]) -> Run:
    """All that one attempt of `otel-evals run` sent is one run."""
    closing = next((trace.closing for trace in traces if trace.closing), None)
    failure = _said(closing, attempt.FAILURE)
    run = _whole(traces, process_ended=closing is not None and failure is None)
    run.id = attempt_id
    if closing is None:
        run.label = next((as_name(span.get(attempt.CASE)) for span in run.spans), None)
        run.gaps = [*run.gaps, Gap("no_end", "otel-evals run stopped before the attempt ended")]
        return run
    run.label = _said(closing, attempt.CASE)
    run.input = _said(closing, attempt.INPUT) or run.input
    run.start = run.start or closing.time
    if refused := _said(closing, attempt.REFUSED):
        run.gaps = [Gap("malformed", f"a request that it sent was refused: {refused}"), *run.gaps]
    if failure:
        run.crash = Crash(failure, _said(closing, attempt.STDERR))
    elif run.output is None:
        run.output = _said(closing, attempt.STDOUT)
    return run


def _said(closing: LogRecord | None, key: str) -> str | None:
    value = closing.get(key) if closing else None
    return value if isinstance(value, str) and value else None
