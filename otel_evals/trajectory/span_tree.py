"""Spans with their meaning, arranged as a tree."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal

from msgspec import Struct

from otel_evals.dialects.history import Opening, opening_of
from otel_evals.dialects.messages import Message
from otel_evals.dialects.resolver import Getter, Plan
from otel_evals.dialects.spec import Role
from otel_evals.dialects.values import as_name, recorded
from otel_evals.telemetry.records import FLAGS_OF_A_REMOTE_PARENT, KIND_SERVER, Attributes, Span


class Node(Struct, eq=False, gc=False):
    """A span, or a log record dressed as one. Nodes point only upwards, so they form no cycle."""

    span: Span
    values: Attributes
    plan: Plan
    role: Role
    top: Span
    """Its highest ancestor that was seen, or itself."""
    up: "Node | None" = None
    """Its nearest ancestor whose role is not "other"."""
    is_log: bool = False
    owner: str | None = None
    """The agent that the telemetry says is at work here, for producers with no agent spans."""
    scope: int = -1
    """Index of the agent invocation that it belongs to or, for an agent, stands for."""
    call: int = -1
    """Index of the tool call that it records or, failing that, runs inside."""
    _opening: Opening | Literal["unread"] | None = "unread"

    def read(self, getter: Getter | None) -> Any:
        return getter(self.values) if getter else None

    def name(self) -> str | None:
        plan = self.plan
        if plan.name and (name := as_name(plan.name(self.values))):
            return name
        found = plan.naming.fullmatch(self.span.name) if plan.naming else None
        return found[1] if found else plan.called

    def error(self) -> str | None:
        """What its span says went wrong, if it says anything."""
        said = (self.span.status_message, *map(self.values.get, ("exception:exception.message", "error")))
        return next((text for text in map(recorded, said) if text and type(text) is str), None)

    def prompt(self) -> Sequence[Message]:
        return self.read(self.plan.prompt) or ()

    def opening(self) -> Opening | None:
        """Returns what the end of its prompt says, or None if that was not recorded."""
        if self._opening == "unread":
            backwards = self.read(self.plan.prompt_backwards)
            self._opening = opening_of(backwards) if backwards else None
        return self._opening

    def reply(self) -> Sequence[Message]:
        return self.read(self.plan.reply) or ()


def with_logs_last(nodes: Iterable[Node]) -> list[Node]:
    """Returns the spans in their given order, and then the log records in order of time."""
    return sorted(nodes, key=lambda node: (node.is_log, node.span.end if node.is_log else 0))


def has_remote_parent(span: Span) -> bool:
    """Jaeger, Zipkin and older SDKs have no flags, but a server's caller is remote by its nature."""
    return span.kind == KIND_SERVER or span.flags & FLAGS_OF_A_REMOTE_PARENT == FLAGS_OF_A_REMOTE_PARENT


def arranged(nodes: dict[str, Node]) -> tuple[list[Node], list[str]]:
    """Link one trace's nodes. Returns them with parents first, and a span id from each cycle of parents."""
    children: dict[str, list[Node]] = {}
    order = []
    for node in nodes.values():
        parent_id = node.span.parent_id
        if parent_id in children:
            children[parent_id].append(node)
        elif parent_id in nodes:
            children[parent_id] = [node]
        else:
            order.append(node)
    order = _descend(order, children)
    if len(order) == len(nodes):
        return order, []
    entries = _cycle_entries(children)
    for entry in entries:
        children[nodes[entry].span.parent_id].remove(nodes[entry])
    return order + _descend([nodes[entry] for entry in entries], children), entries


def _descend(order: list[Node], children: dict[str, list[Node]]) -> list[Node]:
    """Extend `order` with everything below it. What is left in `children` was not reached."""
    for node in order:
        below = children.pop(node.span.span_id, None)
        if node.plan.graph_node and node.role == "agent" and _is_a_graph_node(node, below or ()):
            node.role = "other"
        if node.plan.owner:
            _note_owner(node)
        if below:
            if node.plan.runs_tools and _ran_tools(node, below):
                node.role = "agent"
            up = node.up if node.role == "other" else node
            top, owner = node.top, node.owner
            for child in below:
                child.up, child.top, child.owner = up, top, owner
            order += below
    return order


def _is_a_graph_node(node: Node, below: Sequence[Node]) -> bool:
    """OpenInference and Langfuse take a node named call_agent for an agent. A real one has its own nodes."""
    name = node.span.name
    return all(one.read(one.plan.graph_node) == name for one in (node, *below))


def _ran_tools(node: Node, below: Sequence[Node]) -> bool:
    """A framework's tool span can land under a model call that is still streaming, and does not count."""
    return any(child.role == "tool" and child.span.scope == node.span.scope for child in below)


def _note_owner(node: Node) -> None:
    """LangChain's integrations have no agent spans: an agent starts where the owner's name changes."""
    owner = as_name(node.read(node.plan.owner))
    if owner is None or owner == node.owner:
        return
    node.owner = owner
    is_stranded_part = node.top is node.span and node.read(node.plan.graph_node)
    if node.role in ("other", "workflow") and not is_stranded_part:
        node.role = "agent"


def _cycle_entries(unreached: dict[str, list[Node]]) -> list[str]:
    import networkx as nx

    graph: nx.DiGraph[str] = nx.DiGraph()
    graph.add_edges_from((parent, node.span.span_id) for parent, below in unreached.items() for node in below)
    cycles = (c for c in nx.strongly_connected_components(graph) if len(c) > 1 or graph.has_edge(*c, *c))
    return sorted(min(cycle) for cycle in cycles)
