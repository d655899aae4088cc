"""Tool calls, each counted once however many spans and logs record it."""

from typing import Any

from msgspec import Struct

from otel_evals.dialects.builtin import mcp
from otel_evals.dialects.values import (
    Partial,
    as_arguments,
    as_integer,
    as_name,
    as_result,
    handoff_tool,
    is_mcp_result,
    is_plain_text,
    parsed,
    recorded,
)
from otel_evals.model.run import Status
from otel_evals.telemetry.records import KIND_SERVER, STATUS_ERROR
from otel_evals.trajectory.span_tree import Node


class Call(Struct, eq=False, gc=False):
    """A tool call while its run is being rebuilt."""

    name: str
    start: int
    end: int
    scope: int
    nodes: list[Node]
    """The records of it, the one that stands for it first. None for a call known only from messages."""
    inside: int = -1
    """Index of the call that this one runs inside."""
    id: str | None = None
    arguments: Any = None
    result: Any = None
    """This and `arguments` may be Partial."""
    status: Status = "ok"
    error: str | None = None
    exit_code: int | None = None
    model_call: int | None = None
    position: int = 0
    """Its place among the requests of its turn."""

    def offer_arguments(self, arguments: Any) -> None:
        """Keep the fuller account of the two."""
        held = self.arguments
        if type(held) is Partial and type(arguments) is Partial:
            self.arguments = Partial({**arguments.value, **held.value})
        elif held is None or (type(held) is Partial and arguments is not None):
            self.arguments = arguments

    def offer_result(self, value: Any) -> None:
        if self.result is not None and type(self.result) is not Partial:
            return
        if is_plain_text(value):
            self.result = value
            return
        value = parsed(value)
        if type(value) is dict and is_mcp_result(value) and (value.get("isError") or value.get("is_error")):
            self.status = "error"
        if (result := as_result(value)) is not None:
            self.result = result


def merged_calls(nodes: list[Node]) -> list[Call]:
    """The calls that spans and logs record. Sets `call` on `nodes`, which have a role and parents first."""
    calls: list[Call] = []
    wrapped: set[tuple[int, str]] = set()
    first_kind, mixed = None, False
    for node in nodes:
        up, role = node.up, node.role
        node.call = up.call if up else -1
        if role == "tool_part" and up and up.role == "tool":
            _absorb(calls[up.call], node)
        elif role in ("tool", "handoff"):
            plan, span = node.plan, node.span
            name = node.name() or span.name
            if role == "handoff":
                name = handoff_tool(name)
            call_id = as_name(plan.call_id(node.values)) if plan.call_id else None
            if up and up.role == "tool" and _wraps(calls[up.call], up, node, name, call_id, wrapped):
                calls[up.call].id = calls[up.call].id or call_id
                _absorb(calls[up.call], node)
                continue
            call = Call(name, span.start, span.end, node.scope, [], node.call, call_id)
            _absorb(call, node)
            node.call = len(calls)
            calls.append(call)
            first_kind = first_kind or plan.convention
            mixed = mixed or node.is_log or plan.convention != first_kind or (not up and _is_served(node))
    return _without_copies(calls, nodes) if mixed else calls


def _is_served(node: Node) -> bool:
    """An MCP server's span starts a trace of its own when the client passes no context on."""
    return node.span.kind == KIND_SERVER and not node.span.parent_id


def _wraps(
    call: Call, up: Node, node: Node, name: str, call_id: str | None, wrapped: set[tuple[int, str]]
) -> bool:
    """Whether `node` is the call that its parent `up` already stands for."""
    if node.is_log or (call_id and call.id and call_id != call.id):
        return False
    has_prefix = node.plan.convention == mcp.NAME and _is_prefixed(call.name, name)
    sibling = (id(up), node.plan.convention)
    if sibling in wrapped or not (name == call.name or has_prefix):
        return False
    wrapped.add(sibling)
    return True


def _is_prefixed(name: str, served: str) -> bool:
    """A framework may prefix an MCP tool's name with its server's."""
    return name.endswith(served) and not name[-len(served) - 1 :][:1].isalnum()


def _served_names(calls: list[Call]) -> dict[str, str]:
    """Each tool's name as its MCP server knows it. Empty if no server's span stands alone."""
    served = sorted({call.name for call in calls if _is_served(call.nodes[0])}, key=len, reverse=True)
    names = {call.name for call in calls} if served else ()
    return {name: next((one for one in served if _is_prefixed(name, one)), name) for name in names}


def _absorb(call: Call, node: Node) -> None:
    plan, values, span = node.plan, node.values, node.span
    call.nodes.append(node)
    if node.role != "handoff":
        if plan.arguments:
            call.offer_arguments(as_arguments(plan.arguments(values)))
        if plan.result:
            call.offer_result(plan.result(values))
    if plan.exit_code and call.exit_code is None:
        call.exit_code = as_integer(plan.exit_code(values))
    flagged = plan.failed(values) if plan.failed else None
    # Agents disagree on whether a command that exits with 1 has failed. -1 is OpenHands' "still running".
    if flagged or span.status == STATUS_ERROR or call.exit_code not in (None, 0, -1):
        call.status = "error"
        call.error = call.error or node.error() or (recorded(flagged) if type(flagged) is str else None)


def _without_copies(calls: list[Call], nodes: list[Node]) -> list[Call]:
    """Merge the accounts that different conventions, or spans and logs, give of one call.

    Ids get reused, so one convention's nth call with an id is paired with the nth of another.
    """
    firsts: dict[tuple[Any, ...], int] = {}
    counts: dict[tuple[Any, ...], int] = {}
    merged_into = list(range(len(calls)))
    by_authority = sorted(
        merged_into, key=lambda i: (calls[i].nodes[0].is_log, calls[i].nodes[0].plan.rank, calls[i].start)
    )
    served = _served_names(calls)
    by_authority.sort(key=lambda i: _is_served(calls[i].nodes[0]))
    for index in by_authority:
        call, node = calls[index], calls[index].nodes[0]
        kind = (node.is_log, node.plan.convention, _is_served(node))
        keys = []
        named = ("", served[call.name]) if served else (node.span.trace_id, call.name)
        for identity in filter(None, (call.id, named)):
            counts[kind, identity] = counts.get((kind, identity), 0) + 1
            keys.append((identity, counts[kind, identity]))
        twins = (firsts[key] for key in keys if key in firsts)
        twin = next((twin for twin in twins if _is_copy(call, calls[twin])), None)
        if twin is None:
            for key in keys:
                firsts.setdefault(key, index)
            continue
        merged_into[index] = twin
        calls[twin].id = calls[twin].id or call.id
        for record in call.nodes:
            _absorb(calls[twin], record)
    return _renumbered(calls, merged_into, nodes)


def _is_copy(call: Call, other: Call) -> bool:
    if call.id and other.id:
        return call.id == other.id
    return call.nodes[0].is_log or (call.start <= other.end and other.start <= call.end)


def _renumbered(calls: list[Call], merged_into: list[int], nodes: list[Node]) -> list[Call]:
    kept = [index for index, target in enumerate(merged_into) if index == target]
    new_index = {old: new for new, old in enumerate(kept)}
    renumbered = [new_index[target] for target in merged_into]
    for node in nodes:
        if node.call >= 0:
            node.call = renumbered[node.call]
    for new, old in enumerate(kept):
        if calls[old].inside >= 0:
            outer = renumbered[calls[old].inside]
            calls[old].inside = -1 if outer == new else outer
    return [calls[index] for index in kept]
