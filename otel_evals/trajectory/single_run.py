"""Builds exactly one run from records that are known to belong together, even if they show no agent."""

from collections.abc import Mapping, Sequence

from otel_evals.dialects.builtin import genai
from otel_evals.model.run import Gap, Run
from otel_evals.trajectory.joining import rebuild_conversations
from otel_evals.trajectory.span_tree import Node
from otel_evals.trajectory.turns import Conversation, Tie, TurnNodes, conversations_in

_NO_SPANS = (
    "set up an OpenTelemetry tracer provider whose exporter follows the OTEL_EXPORTER_OTLP_* variables "
    "(with --protocol grpc if it speaks only gRPC), and shut it down before the agent exits"
)
_NO_AGENT = "switch on the framework's instrumentation, or describe the agent's own spans with --convention"


def single_run(
    nodes: list[Node], gaps: Mapping[str, Sequence[Gap]], *, process_ended: bool, one_turn: bool = False
) -> Run:
    """Returns the nodes as a run. `gaps` are those already found in their traces, by the trace's key."""
    if nodes:
        # A script that asks the same agent twice is a pipeline, unless the two calls share a conversation.
        tie = Tie.GROUP if any(node.plan.conversation for node in nodes) else Tie.CALLS
        (conversation,) = [Conversation([TurnNodes(nodes)])] if one_turn else conversations_in(nodes, tie)
        if run := rebuild_conversations([(conversation, gaps)], process_ended=process_ended)[0]:
            return run
    spans = [node.span for node in nodes if not node.is_log]
    message = (
        "none of its spans is an agent, a model call or a tool call" if spans else "no telemetry arrived"
    )
    settings = {
        **genai.DIALECT.settings,
        **genai.UNMARKED.settings,
        "tools": _NO_AGENT if spans else _NO_SPANS,
    }
    found = [gap for own in gaps.values() for gap in own]
    return Run(id="", gaps=[Gap("no_telemetry", message), *found], spans=spans, settings=settings)
