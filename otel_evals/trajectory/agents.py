"""Assigns each span to the agent invocation that it belongs to."""

import re
from collections.abc import Hashable

from msgspec import Struct

from otel_evals.dialects.values import as_name
from otel_evals.trajectory.span_tree import Node


class Scope(Struct, gc=False):
    """An agent invocation while its run is being rebuilt."""

    name: str | None
    node: Node | None
    """Its span: the agent's own or, for a sub-agent that has none, the tool's that it ran in."""
    caller: int | None


def assign_scopes(nodes: list[Node]) -> list[Scope]:
    """Sets each node's `scope`, and returns the scopes. `nodes` have a role, and parents come first."""
    scopes: list[Scope] = []
    spanless: dict[Hashable, int] = {}
    hosts = {id(node.up) for node in nodes if node.role == "model" and node.up and node.up.role == "tool"}
    for node in nodes:
        up, role = node.up, node.role
        node.scope = up.scope if up else -1
        if role == "agent":
            _enter_agent(node, scopes)
        elif up and hosts and id(up) in hosts and role in ("model", "tool"):
            # Claude Code's sub-agents have no span: their calls hang under the tool that started them.
            node.scope = _index_of(Scope(up.name(), up, up.scope), id(up), spanless, scopes)
        elif node.scope < 0 and role in ("model", "tool", "handoff") and not node.is_log:
            # Pieces cut off from different parents may be different agents' work.
            name, parent = _hinted_name(node), "" if node.plan.rootless else node.top.parent_id
            node.scope = _index_of(Scope(name, None, None), (parent, name), spanless, scopes)
    return scopes


def _enter_agent(node: Node, scopes: list[Scope]) -> None:
    """Opens a scope for an agent span, unless it only repeats the one that it is in."""
    up, outer, name = node.up, node.scope, _agent_name(node)
    if up and outer >= 0 and _repeats(name, up, scopes[outer]):
        return
    called_by = up.name() if up and up.role == "tool" else None
    node.scope = len(scopes)
    scopes.append(Scope(name or called_by, node, outer if outer >= 0 else None))


def _index_of(scope: Scope, key: Hashable, known: dict[Hashable, int], scopes: list[Scope]) -> int:
    """Returns the index of the scope with this key, adding `scope` if there is none yet."""
    if key not in known:
        known[key] = len(scopes)
        scopes.append(scope)
    return known[key]


def _agent_name(node: Node) -> str | None:
    return node.owner if node.plan.role != "agent" else node.name() or node.owner


def _hinted_name(node: Node) -> str | None:
    if node.owner or node.up is None:
        return node.owner or as_name(node.read(node.plan.agent)) or node.plan.called
    return None


def _repeats(name: str | None, up: Node, outer: Scope) -> bool:
    """Says whether an agent span only wraps the same invocation again, as a second instrumentation does."""
    if up.role != "agent":
        return False
    return name is None or (outer.name is not None and same_name(name, outer.name))


def same_name(one: str, other: str) -> bool:
    """Says whether two names are one agent's. ADK writes helm-agent as helm_agent."""
    return one == other or re.sub(r"\W", "_", one.lower()) == re.sub(r"\W", "_", other.lower())
