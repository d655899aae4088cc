"""Arranges the spans of one trace as a tree, each with the plan for reading it."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from otel_evals.dialects.history import Opening, opening_of
from otel_evals.dialects.messages import Message
from otel_evals.dialects.resolver import Getter, Plan
from otel_evals.dialects.spec import Role
from otel_evals.dialects.values import as_name, recorded
from otel_evals.telemetry.records import FLAGS_OF_A_REMOTE_PARENT, KIND_SERVER, Attributes, Span

CLOCK_STEP = 1_000_000
"""The error of a coarse clock, in nanoseconds. Node rounds the start of a span down to a millisecond."""


class Skew(Struct, eq=False, gc=False):
    """Marks a subtree whose times cannot be set against those around it.

    Its head has no times, or starts before its parent, so another machine's clock may have given them.
    """

    parent: Span
    head: Span

    def corrected(self, span: Span) -> Span:
        """Returns a span of the subtree as it would be if the head had started with its parent."""
        head = self.head
        if not (head.start and span.start) or head.resource == self.parent.resource:
            return span
        shift = self.parent.start - head.start if span.resource == head.resource else 0
        return replace(span, start=span.start + shift, end=span.end + shift)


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
    skew: Skew | None = None
    _recent: Sequence[Message] | None = None
    _reply: Sequence[Message] | None = None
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
        """Returns what its span says went wrong, if it says anything."""
        texts = (self.span.status_message, *map(self.values.get, ("exception:exception.message", "error")))
        return next((text for text in map(recorded, texts) if text and type(text) is str), None)

    def prompt(self) -> Sequence[Message]:
        """Returns all the messages of its prompt. `recent_prompt` and `opening` cost less."""
        return self.read(self.plan.prompt) or ()

    def recent_prompt(self) -> Sequence[Message]:
        """Returns its prompt without the older turns of a long conversation."""
        if self._recent is None:
            self._recent = self.read(self.plan.recent_prompt) or ()
        return self._recent

    def opening(self) -> Opening | None:
        """Returns what the end of its prompt says, or None if that was not recorded."""
        if self._opening == "unread":
            backwards = reversed(self._recent) if self._recent else self.read(self.plan.prompt_backwards)
            self._opening = opening_of(backwards) if backwards else None
        return self._opening

    def reply(self) -> Sequence[Message]:
        if self._reply is None:
            read = self.plan.reply
            self._reply = (read and read(self.values)) or ()
        return self._reply

    def is_known_to_open_a_turn(self) -> bool:
        """Returns whether its prompt was already found to end with the user's words."""
        opening = self._opening
        return type(opening) is Opening and opening.is_fresh and bool(opening.inputs)


def with_logs_last(nodes: Iterable[Node]) -> list[Node]:
    """Returns the spans in their given order, and then the log records in order of time."""
    return sorted(nodes, key=lambda node: (node.is_log, node.span.end if node.is_log else 0))


def has_remote_parent(span: Span) -> bool:
    """Returns whether the parent is in another process. Where there are no flags, a server's is."""
    return span.kind == KIND_SERVER or span.flags & FLAGS_OF_A_REMOTE_PARENT == FLAGS_OF_A_REMOTE_PARENT


def arranged(nodes: dict[str, Node]) -> tuple[list[Node], list[str]]:
    """Links one trace's nodes. Returns them with parents first, and a span id from each cycle."""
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
    """Extends `order` with everything below it. What is left in `children` was not reached."""
    for node in order:
        below = children.pop(node.span.span_id, None)
        if node.plan.graph_node and node.role == "agent" and _is_a_graph_node(node, below or ()):
            node.role = "other"
        if node.plan.owner:
            _note_owner(node)
        if below:
            if node.role == "model":
                node.role = _role_of_a_model_span(node, below)
            up = node.up if node.role == "other" else node
            top, earliest = node.top, node.span.start - CLOCK_STEP
            for child in below:
                child.up, child.top = up, top
            for child in below if node.owner else ():
                child.owner = node.owner
            # Children are in order of start, so the first one tells.
            if node.skew or below[0].span.start < earliest:
                _note_skew(node, below)
            order += below
    return order


def _is_a_graph_node(node: Node, below: Sequence[Node]) -> bool:
    """Returns whether an "agent" is only a graph's node with that word in its name, like call_agent."""
    name = node.span.name
    return all(one.read(one.plan.graph_node) == name for one in (node, *below))


def _role_of_a_model_span(node: Node, below: Sequence[Node]) -> Role:
    """Returns what a span that is marked as a model call really is, going by its children."""
    # A framework's tool span can land under a model call that is still streaming, and does not count.
    if node.plan.runs_tools and any(c.role == "tool" and c.span.scope == node.span.scope for c in below):
        return "agent"
    # Langfuse types any observation as a generation once it has a model call under it.
    return "workflow" if any(child.role == "agent" for child in below) else "model"


def _note_skew(node: Node, below: Sequence[Node]) -> None:
    """Marks the children whose clock disagrees with that of the tree above, and corrects their times."""
    for child in below:
        if node.skew and node.skew.head.start:
            child.skew, child.span = node.skew, node.skew.corrected(child.span)
        if child.span.start < node.span.start - CLOCK_STEP or (node.skew and not child.span.start):
            child.skew = Skew(node.span, child.span)
            child.span = child.skew.corrected(child.span)


def _note_owner(node: Node) -> None:
    """Starts an agent where the owner's name changes, since LangChain's integrations have no agent spans."""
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
