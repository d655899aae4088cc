"""Finds the losses among traces that gave no run: those that show signs of an agent all the same."""

from collections.abc import Mapping

from otel_evals.model.text import listed
from otel_evals.telemetry.losses import Loss
from otel_evals.trajectory.trace import Trace

_MOST_LISTED, _LONGEST_KEY = 3, 64
_MESSAGES = {
    "unreadable_span": "no agent shows, but a span could not be read",
    "lost_spans": "log records describe model calls whose spans never arrived. Export traces as well as logs",
    "unknown_convention": "spans of no known convention speak of tool calls. Describe them with --convention",
    "unknown_logs": "log records of no known convention tell of tool calls. Export traces as well as logs",
}


def kind_of_loss(trace: Trace) -> str | None:
    """Returns the kind of loss that a trace with no run is, or None if it is plainly no agent's."""
    gaps = {gap.kind for gap in trace.gaps}
    if "malformed" in gaps:
        return "unreadable_span"
    if "lost_parent" in gaps:
        return "lost_spans"
    unknown = next((node for node in trace.nodes if node.plan.speaks_of_tools), None)
    if unknown:
        return "unknown_logs" if unknown.is_log else "unknown_convention"
    semblances = {node.plan.semblance for node in trace.nodes}
    return "unknown_convention" if semblances >= {"model", "function"} else None


def losses_of_traces(kinds: Mapping[str, str]) -> list[Loss]:
    """Returns one loss for each kind, given the kind of each trace by its key."""
    losses = []
    for kind, message in _MESSAGES.items():
        if keys := sorted(key for key in kinds if kinds[key] == kind):
            where = f"{'trace' if len(keys) == 1 else 'traces'} {listed(keys, _MOST_LISTED, _LONGEST_KEY)}"
            losses.append(Loss(kind, where, message, len(keys)))
    return losses
