"""Pairs what the model asked for with the calls that were seen to run."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Hashable, Iterator
from typing import Any

from otel_evals.dialects.messages import Request
from otel_evals.dialects.special_tools import NO_NAMES
from otel_evals.dialects.values import ENVELOPE_KEYS, Partial, as_arguments, as_name, envelops
from otel_evals.model.masks import has_masks
from otel_evals.trajectory.model_calls import ModelCallRecord
from otel_evals.trajectory.tool_calls import Call, is_prefixed

Asked = tuple[int, int, Request]
"""A request, with the index of its model call and its place there."""
_MOST_COMPARED = 256


def pair_requests(model_calls: list[ModelCallRecord], calls: list[Call]) -> list[Asked]:
    """Gives each call its model call, and the model's own account of its arguments.

    Returns the requests that no call answers, in order.
    """
    asked = [
        (index, place, request)
        for index, model_call in enumerate(model_calls)
        for place, request in enumerate(model_call.requests)
    ]
    by_id = {one[2].id: one for one in asked}
    if len(by_id) == len(asked):
        waiting = []
        for call in calls:
            if call.id and (one := by_id.pop(call.id, None)):
                _pair(call, one)
            else:
                waiting.append(call)
        asked = list(by_id.values())
    else:
        asked, waiting = _pair_by(model_calls, asked, calls, lambda _, r: r.id, lambda c: c.id)
    if asked and waiting:
        asked, waiting = _pair_by(
            model_calls, asked, waiting, lambda t, r: (t.scope, r.name), lambda c: (c.scope, c.name)
        )
        asked, waiting = _pair_by(model_calls, asked, waiting, lambda _, r: r.name, lambda c: c.name)
    if asked and waiting:
        asked, waiting = _pair_by_likeness(model_calls, asked, waiting)
    if waiting and model_calls:
        _infer_model_calls(model_calls, waiting)
    return asked


def _pair(call: Call, asked: Asked) -> None:
    call.model_call, call.position, request = asked
    held = call.arguments
    if type(held) is not dict or call.masked_arguments:
        # OpenInference keeps only the bare value of a tool's one argument.
        is_bare = type(held) not in (dict, Partial) or type(getattr(held, "value", None)) is str
        if is_bare and type(as_arguments(request.arguments)) is dict:
            call.arguments = None
        call.offer_arguments(request.arguments)
    elif not held and type(as_arguments(request.arguments)) is dict:
        # Some producers write {} for arguments that they did not keep.
        call.arguments = None
        call.offer_arguments(request.arguments)
    elif not ENVELOPE_KEYS.isdisjoint(held):
        _open_envelope(call, as_arguments(request.arguments))
    call.id = request.id or call.id
    if request.name != call.name and (call.name in NO_NAMES or _is_named_after_its_span(call)):
        call.name = request.name
        # A span that is named after a wrapper holds the wrapper's parameters.
        if type(arguments := as_arguments(request.arguments)) is dict and not has_masks(arguments):
            call.arguments, call.masked_arguments = arguments, False


def _open_envelope(call: Call, asked: Any) -> None:
    """Gives the call the model's arguments, if its own are only a wrapper around those."""
    if type(asked) is dict and asked and envelops(call.arguments, asked):
        call.arguments = asked


def _is_named_after_its_span(call: Call) -> bool:
    """Returns whether no attribute names the tool, so that its name may be that of a wrapper or a class."""
    return all(as_name(node.read(node.plan.name)) is None and node.role == "tool" for node in call.nodes)


def _pair_by_likeness(
    model_calls: list[ModelCallRecord], asked: list[Asked], calls: list[Call]
) -> tuple[list[Asked], list[Call]]:
    """Pairs each call with a request of its agent's latest model call that names it in another way."""
    open_requests: dict[int | None, list[Asked]] = {}
    for one in asked:
        open_requests.setdefault(one[0], []).append(one)
    waiting = []
    for call, latest in zip(calls, _latest_model_calls(model_calls, calls), strict=True):
        candidates = open_requests.get(latest, [])
        match = next((one for one in candidates[:_MOST_COMPARED] if _is_like(call, one[2])), None)
        if match is None:
            waiting.append(call)
        else:
            candidates.remove(match)
            _pair(call, match)
    return [one for candidates in open_requests.values() for one in candidates], waiting


def _is_like(call: Call, request: Request) -> bool:
    if is_prefixed(request.name, call.name) or is_prefixed(call.name, request.name):
        return True
    if not _is_named_after_its_span(call):
        return False
    asked, seen = (re.sub(r"[\W_]", "", name.lower()) for name in (request.name, call.name))
    return asked in seen or bool(call.arguments and call.arguments == as_arguments(request.arguments))


def _pair_by(
    model_calls: list[ModelCallRecord],
    asked: list[Asked],
    calls: list[Call],
    key_of_request: Callable[[ModelCallRecord, Request], Hashable],
    key_of_call: Callable[[Call], Hashable],
) -> tuple[list[Asked], list[Call]]:
    """Pairs each call with a request of the same key, from the latest model call that began before it."""
    open_requests: dict[Hashable, list[Asked]] = {}
    for one in reversed(asked):
        open_requests.setdefault(key_of_request(model_calls[one[0]], one[2]), []).append(one)
    waiting = []
    for call in sorted(calls, key=lambda call: call.start):
        key = key_of_call(call)
        candidates = open_requests.get(key) if key is not None else None
        place = _choose(call, candidates, model_calls) if candidates else None
        if candidates and place is not None:
            _pair(call, candidates.pop(place))
        else:
            waiting.append(call)
    left = [one for candidates in open_requests.values() for one in candidates]
    return sorted(left, key=lambda one: one[:2]), waiting


def _choose(call: Call, latest_first: list[Asked], model_calls: list[ModelCallRecord]) -> int | None:
    """Returns the place of the request that the call answers: that with its arguments, else the first."""

    def how_early(one: Asked) -> int:
        return -model_calls[one[0]].start

    first = bisect_right(latest_first, -call.start, key=how_early)
    if first == len(latest_first):
        # None began before the call, but a coarse clock may start them together.
        first -= 1
        if model_calls[latest_first[first][0]].start > call.start:
            return None
    model_call = latest_first[first][0]
    of_model_call = range(
        bisect_right(latest_first, -model_call, key=lambda one: -one[0]) - 1,
        bisect_left(latest_first, -model_call, key=lambda one: -one[0]) - 1,
        -1,
    )
    if len(of_model_call) > 1 and call.arguments is not None:
        for place in of_model_call[:_MOST_COMPARED]:
            arguments = as_arguments(latest_first[place][2].arguments)
            if arguments == call.arguments or (
                type(arguments) is dict and [*arguments.values()] == [call.arguments]
            ):
                return place
    return of_model_call[0]


def _infer_model_calls(model_calls: list[ModelCallRecord], calls: list[Call]) -> None:
    """Gives each call to its agent's latest model call, if the reply to that was not recorded."""
    for call, latest in zip(calls, _latest_model_calls(model_calls, calls), strict=True):
        if latest is not None and not model_calls[latest].reply_recorded:
            call.model_call = latest


def _latest_model_calls(model_calls: list[ModelCallRecord], calls: list[Call]) -> Iterator[int | None]:
    """Yields, for each call, the index of the last model call that its agent had begun."""
    of_scope: dict[int, list[int]] = {}
    for index, model_call in enumerate(model_calls):
        of_scope.setdefault(model_call.scope, []).append(index)
    for call in calls:
        own = of_scope.get(call.scope, [])
        place = bisect_left(own, call.start, key=lambda index: model_calls[index].start)
        if not place and own and model_calls[own[0]].start == call.start:
            place = 1
        yield own[place - 1] if place else None
