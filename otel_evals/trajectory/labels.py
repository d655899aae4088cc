"""Keeps apart the traces, and the subtrees of a trace, that are labelled with different cases."""

from msgspec import Struct

from otel_evals.dialects.attempt import CASE
from otel_evals.dialects.values import as_name
from otel_evals.trajectory.span_tree import Node, with_logs_last

ACTIVE_ROLES = ("agent", "model", "tool", "handoff")


class Part(Struct):
    """The nodes of one run."""

    label: str | None
    nodes: list[Node]
    head: str = ""
    """The id of the labelled span, for a run that is one of several in its trace."""


def labelled_parts(nodes: list[Node]) -> list[Part]:
    """Returns a part for each subtree with a label of its own, and one for any work that remains."""
    if not [node for node in nodes if node.plan.label]:
        return [Part(_any_resource_label(nodes), nodes)]
    rest = Part(_any_resource_label(nodes[:1]), [])
    parts = _labelled_subtrees(nodes, rest)
    active = [part for part in (rest, *parts.values()) if any(n.role in ACTIVE_ROLES for n in part.nodes)]
    labels = {label for label, _ in parts}
    if len(active) <= 1:
        return [Part((active[0].label if active else None) or min(labels, default=None), nodes)]
    if len(labels) == 1 and not any(head for _, head in parts):
        return [Part(min(labels), nodes)]
    for part in active:
        _detach(part)
    return active


def _labelled_subtrees(nodes: list[Node], rest: Part) -> dict[tuple[str, str], Part]:
    """Returns the parts by their label and head, and puts the nodes that are in none into `rest`."""
    parts: dict[tuple[str, str], Part] = {}
    part_of: dict[str, Part] = {}
    for node in nodes:
        part = part_of.get(node.span.parent_id) or (part_of.get(node.up.span.span_id) if node.up else None)
        label = as_name(node.read(node.plan.label))
        if label and (part is None or part is rest or part.label != label):
            part = parts.setdefault((label, _head(node, part)), Part(label, [], node.span.span_id))
        part = part or rest
        part.nodes.append(node)
        if not node.is_log:
            part_of[node.span.span_id] = part
    return parts


def joined_by_label(traces: list[list[Part]]) -> list[Part]:
    """Joins the traces of a conversation, given each one's parts in order of start, unless labels differ.

    A trace with no label goes with the one before it. A trace of several parts joins none.
    """
    whole = [parts[0] for parts in traces if len(parts) == 1]
    label = next((part.label for part in whole if part.label), None)
    nodes: dict[str | None, list[Node]] = {}
    for part in whole:
        label = part.label or label
        nodes.setdefault(label, []).extend(part.nodes)
    joined = [Part(label, with_logs_last(own)) for label, own in nodes.items()]
    return [*joined, *(part for parts in traces if len(parts) > 1 for part in parts)]


def _any_resource_label(nodes: list[Node]) -> str | None:
    resource = None
    for node in nodes:
        if node.span.resource is not resource:
            resource = node.span.resource
            if label := as_name(resource.get(CASE)):
                return label
    return None


def _head(node: Node, parent: Part | None) -> str:
    """Returns the id of the subtree that a label starts. A call, or a piece with no parent, starts none."""
    is_stranded = parent is None and node.span.parent_id and node.role != "agent"
    return "" if is_stranded or node.role in ("model", "tool") else node.span.span_id


def _detach(part: Part) -> None:
    """Cuts a part loose, so that its run ends with it, whatever became of the spans around it."""
    own = {id(node) for node in part.nodes}
    for node in part.nodes:
        if id(node.up) not in own:
            node.up = None
