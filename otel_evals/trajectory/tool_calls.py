"""Collects a run's tool calls, each counted once however many spans and logs record it."""

import re
from typing import Any

from msgspec import Struct

from otel_evals.dialects.builtin import mcp
from otel_evals.dialects.special_tools import handoff_tool, is_class_of
from otel_evals.dialects.values import (
    Partial,
    as_arguments,
    as_integer,
    as_name,
    as_result,
    is_mcp_result,
    parsed,
    recorded,
)
from otel_evals.model.masks import (
    LONGEST_MARK,
    has_masks,
    may_hold_masks,
    text_has_masks,
    whole_entries,
    with_plain_marks,
)
from otel_evals.model.run import Status
from otel_evals.telemetry.records import KIND_SERVER, STATUS_ERROR
from otel_evals.trajectory.span_tree import Node

_MAY_BE_JSON = re.compile(r'\s*[{["]')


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
    """Its place among the requests of its model call."""
    masked_arguments: bool = False
    masked_result: bool = False
    """A mark stands for some part inside the value."""

    @property
    def lacks_arguments(self) -> bool:
        return self.arguments is None or self.masked_arguments or type(self.arguments) is Partial

    @property
    def lacks_result(self) -> bool:
        if is_long_text(self.result):
            return text_has_masks(self.result)
        return self.result is None or self.masked_result or type(self.result) is Partial

    def offer_arguments(self, value: Any) -> None:
        """Takes from another account of the arguments whatever those that it holds lack."""
        held = self.arguments
        if (held is not None and not self.lacks_arguments) or (arguments := as_arguments(value)) is None:
            return
        if held is None and type(value) is str and not may_hold_masks(value):
            self.arguments = arguments
            return
        if type(value) is not str or "***" in value or "runcated" in value:
            arguments = _with_plain_marks(arguments)
        self.arguments = arguments if held is None else _fuller(held, arguments)
        self.masked_arguments = _has_masks_inside(self.arguments)

    def offer_result(self, value: Any) -> None:
        """Takes another account of the result, unless the one that it holds is whole."""
        if self.result is not None and not self.lacks_result:
            return
        is_plain = type(value) is str and not _MAY_BE_JSON.match(value)
        if is_plain and (is_long_text(value) or not text_has_masks(value)):
            self.result, self.masked_result = value, False  # Plain text is the usual case.
            return
        opened = parsed(value)
        if (
            type(opened) is dict
            and is_mcp_result(opened)
            and (opened.get("isError") or opened.get("is_error"))
        ):
            self.status = "error"
        if (result := as_result(opened)) is not None:
            may_be_masked = type(result) is not str and (type(value) is not str or may_hold_masks(value))
            self.result, self.masked_result = result, may_be_masked and _has_masks_inside(result)


def is_long_text(result: Any) -> bool:
    """Returns whether a result is too long to be one mask. It is searched for marks only when it matters."""
    return type(result) is str and len(result) > LONGEST_MARK


def _with_plain_marks(arguments: Any) -> Any:
    if type(arguments) is Partial:
        return Partial(with_plain_marks(arguments.value))
    marked = with_plain_marks(arguments)
    return Partial(marked) if type(marked) is str and marked != arguments else marked


def _has_masks_inside(value: Any) -> bool:
    """Returns whether a list or mapping holds a mark. Text that does is Partial instead."""
    value = value.value if type(value) is Partial else value
    return type(value) is not str and has_masks(value)


def _fuller(held: Any, other: Any) -> Any:
    """Returns the arguments that two accounts give together. What `held` has whole counts first."""
    ours, theirs = (one.value if type(one) is Partial else one for one in (held, other))
    if not (type(ours) is dict and type(theirs) is dict):
        return held if type(other) is Partial or type(ours) is dict else other
    if type(other) is Partial:
        merged = {**theirs, **ours, **whole_entries(theirs), **whole_entries(ours)}
        return Partial(merged) if type(held) is Partial else merged
    return theirs if type(held) is Partial else {**theirs, **whole_entries(ours)}


def merged_calls(nodes: list[Node]) -> list[Call]:
    """Returns the calls that spans and logs record, and sets `call` on `nodes`, which have parents first."""
    calls: list[Call] = []
    wrapped: set[tuple[int, str]] = set()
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
    return _without_copies(calls, nodes) if _may_hold_copies(calls) else calls


def _may_hold_copies(calls: list[Call]) -> bool:
    """Returns whether the calls come from more than one source, so that two may describe the same."""
    first = calls[0].nodes[0] if calls else None
    for call in calls:
        node = call.nodes[0]
        assert first is not None
        if node.is_log or node.plan.rank != first.plan.rank or node.span.scope != first.span.scope:
            return True
        if node.up is None and is_served(node):
            return True
    return False


def is_served(node: Node) -> bool:
    """Returns whether this is an MCP server's or a gateway's account of a call, in a trace of its own."""
    span = node.span
    if span.links and node.up is None:
        return any(link.trace_id != span.trace_id for link in span.links)
    return span.kind == KIND_SERVER and not span.parent_id


def _wraps(
    call: Call, up: Node, node: Node, name: str, call_id: str | None, wrapped: set[tuple[int, str]]
) -> bool:
    """Returns whether `node` is the call that its parent `up` already stands for."""
    if node.is_log or (call_id and call.id and call_id != call.id):
        return False
    has_prefix = node.plan.convention == mcp.NAME and is_prefixed(call.name, name)
    sibling = (id(up), node.plan.convention)
    if sibling in wrapped or not (name == call.name or has_prefix or is_class_of(name, call.name)):
        return False
    wrapped.add(sibling)
    return True


def is_prefixed(name: str, served: str) -> bool:
    """Returns whether `name` is `served`, perhaps after the name of its server or group."""
    return name.endswith(served) and not name.removesuffix(served)[-1:].isalnum()


def _served_names(calls: list[Call]) -> dict[str, str]:
    """Returns each tool's name as its MCP server knows it, or nothing if no server's span stands alone."""
    served = sorted({call.name for call in calls if is_served(call.nodes[0])}, key=len, reverse=True)
    names = {call.name for call in calls} if served else ()
    return {name: next((one for one in served if is_prefixed(name, one)), name) for name in names}


def _absorb(call: Call, node: Node) -> None:
    """Adds one more record to the call."""
    plan, values, span = node.plan, node.values, node.span
    call.nodes.append(node)
    if node.role != "handoff":
        if plan.arguments:
            call.offer_arguments(plan.arguments(values))
        if plan.result:
            call.offer_result(plan.result(values))
    if plan.exit_code and call.exit_code is None:
        call.exit_code = as_integer(plan.exit_code(values))
    flagged = plan.failed(values) if plan.failed else None
    # A span's status can be locked at OK before its tool throws. With a result, the tool recovered.
    if span.events and not flagged and call.result is None and node.role == "tool":
        flagged = any(event.name == "exception" for event in span.events)
    # Agents disagree on whether a command that exits with 1 has failed. -1 is OpenHands' "still running".
    if flagged or span.status == STATUS_ERROR or call.exit_code not in (None, 0, -1):
        call.status = "error"
        call.error = call.error or node.error() or (recorded(flagged) if type(flagged) is str else None)


def _without_copies(calls: list[Call], nodes: list[Node]) -> list[Call]:
    """Merges the accounts that different conventions, or spans and logs, give of one call.

    A span that only names a tool, such as that of its permission check, counts as of another convention.
    Ids get reused, so one convention's nth call with an id is paired with the nth of another.
    """
    firsts: dict[tuple[Any, ...], int] = {}
    counts: dict[tuple[Any, ...], int] = {}
    merged_into = list(range(len(calls)))
    by_authority = sorted(
        merged_into, key=lambda i: (calls[i].nodes[0].is_log, calls[i].nodes[0].plan.rank, calls[i].start)
    )
    served = _served_names(calls)
    by_authority.sort(key=lambda i: is_served(calls[i].nodes[0]))
    for index in by_authority:
        call, node = calls[index], calls[index].nodes[0]
        kind = (node.is_log, node.plan.rank, node.span.scope, is_served(node))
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
    return without_merged(calls, merged_into, nodes)


def _is_copy(call: Call, other: Call) -> bool:
    if call.id and other.id:
        return call.id == other.id
    if is_served(call.nodes[0]) and (links := call.nodes[0].span.links):
        linked = {link.span_id for link in links}
        if any(node.span.span_id in linked for node in other.nodes):
            return True
    is_one_convention = call.nodes[0].plan.convention == other.nodes[0].plan.convention
    if is_one_convention and _have_other_arguments(call, other) and not call.nodes[0].is_log:
        return False
    return call.nodes[0].is_log or (call.start <= other.end and other.start <= call.end)


def _have_other_arguments(call: Call, other: Call) -> bool:
    return not (call.lacks_arguments or other.lacks_arguments) and call.arguments != other.arguments


def without_merged(calls: list[Call], merged_into: list[int], nodes: list[Node]) -> list[Call]:
    """Returns the calls that were not merged into others, and renumbers what points at them."""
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
