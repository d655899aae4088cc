"""Which agent did what."""

import re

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
    """Set each node's `scope`. `nodes` have a role, and parents come first."""
    scopes: list[Scope] = []
    unseen_agents: dict[tuple[str, str | None], int] = {}
    hosts = {id(node.up) for node in nodes if node.role == "model" and node.up and node.up.role == "tool"}
    hosted: dict[int, int] = {}

    def opened(name: str | None, node: Node | None, caller: int | None) -> int:
        scopes.append(Scope(name, node, caller))
        return len(scopes) - 1

    for node in nodes:
        up, role = node.up, node.role
        outer = up.scope if up else -1
        if role == "agent":
            name = _agent_name(node)
            if up and outer >= 0 and _repeats(name, up, scopes[outer]):
                node.scope = outer
            else:
                called_by = up.name() if up and up.role == "tool" else None
                node.scope = opened(name or called_by, node, outer if outer >= 0 else None)
        elif up and hosts and id(up) in hosts and role in ("model", "tool"):
            # Claude Code's sub-agents have no span: their calls hang under the tool that started them.
            if id(up) not in hosted:
                hosted[id(up)] = opened(up.name(), up, outer)
            node.scope = hosted[id(up)]
        elif outer >= 0 or role not in ("model", "tool", "handoff") or node.is_log:
            node.scope = outer
        else:
            # Pieces cut off from different parents may be different agents' work.
            key = ("" if node.plan.rootless else node.top.parent_id, _hinted_name(node))
            if key not in unseen_agents:
                unseen_agents[key] = opened(key[1], None, None)
            node.scope = unseen_agents[key]
    return scopes


def _agent_name(node: Node) -> str | None:
    return node.owner if node.plan.role != "agent" else node.name() or node.owner


def _hinted_name(node: Node) -> str | None:
    if node.owner or node.up is None:
        return node.owner or as_name(node.read(node.plan.agent)) or node.plan.called
    return None


def _repeats(name: str | None, up: Node, outer: Scope) -> bool:
    """Whether an agent span only wraps the same invocation again, as a second instrumentation does."""
    if up.role != "agent":
        return False
    return name is None or (outer.name is not None and same_name(name, outer.name))


def same_name(one: str, other: str) -> bool:
    """ADK turns helm-agent into helm_agent."""
    return one == other or re.sub(r"\W", "_", one.lower()) == re.sub(r"\W", "_", other.lower())
