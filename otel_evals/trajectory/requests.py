"""Pairing what the model asked for with the calls that were seen to run."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Hashable

from otel_evals.dialects.messages import Request
from otel_evals.dialects.values import as_arguments
from otel_evals.trajectory.model_calls import ModelCallRecord
from otel_evals.trajectory.tool_calls import Call

Asked = tuple[int, int, Request]
"""A request, with the index of its turn and its place there."""
_MOST_COMPARED = 256


def pair_requests(model_calls: list[ModelCallRecord], calls: list[Call]) -> list[Asked]:
    """Give each call its turn and the model's own account of its arguments.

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
    if waiting:
        _infer_model_calls(model_calls, waiting)
    return asked


def _pair(call: Call, asked: Asked) -> None:
    call.model_call, call.position, request = asked
    if type(call.arguments) is not dict:
        # OpenInference keeps only the bare value of a tool's one argument.
        arguments = as_arguments(request.arguments)
        if type(arguments) is dict or call.arguments is None:
            call.arguments = arguments
    call.id = request.id or call.id


def _pair_by(
    model_calls: list[ModelCallRecord],
    asked: list[Asked],
    calls: list[Call],
    key_of_request: Callable[[ModelCallRecord, Request], Hashable],
    key_of_call: Callable[[Call], Hashable],
) -> tuple[list[Asked], list[Call]]:
    """Pair each call with a request of the same key, from the latest turn that began before it."""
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
    """Where the reply was not recorded, a call belongs to its agent's latest model call."""
    of_scope: dict[int, list[int]] = {}
    for index, model_call in enumerate(model_calls):
        of_scope.setdefault(model_call.scope, []).append(index)
    for call in calls:
        own = of_scope.get(call.scope, [])
        place = bisect_left(own, call.start, key=lambda index: model_calls[index].start)
        if not place and own and model_calls[own[0]].start == call.start:
            place = 1
        if place and not model_calls[own[place - 1]].reply_recorded:
            call.model_call = own[place - 1]
