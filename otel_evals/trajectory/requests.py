"""Pairing what the model asked for with the calls that were seen to run."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Hashable

from otel_evals.dialects.messages import Request
from otel_evals.dialects.values import as_arguments
from otel_evals.trajectory.model_calls import Turn
from otel_evals.trajectory.tool_calls import Call

Asked = tuple[int, int, Request]
"""A request, with the index of its turn and its place there."""
_MOST_COMPARED = 256


def pair_requests(turns: list[Turn], calls: list[Call]) -> list[Asked]:
    """Give each call its turn and the model's own account of its arguments.

    Returns the requests that no call answers, in order.
    """
    asked = [
        (index, place, request)
        for index, turn in enumerate(turns)
        for place, request in enumerate(turn.requests)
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
        asked, waiting = _pair_by(turns, asked, calls, lambda _, r: r.id, lambda c: c.id)
    if asked and waiting:
        asked, waiting = _pair_by(
            turns, asked, waiting, lambda t, r: (t.scope, r.name), lambda c: (c.scope, c.name)
        )
        asked, waiting = _pair_by(turns, asked, waiting, lambda _, r: r.name, lambda c: c.name)
    if waiting:
        _infer_turns(turns, waiting)
    return asked


def _pair(call: Call, asked: Asked) -> None:
    call.turn, call.position, request = asked
    if type(call.arguments) is not dict:
        # OpenInference keeps only the bare value of a tool's one argument.
        arguments = as_arguments(request.arguments)
        if type(arguments) is dict or call.arguments is None:
            call.arguments = arguments
    call.id = request.id or call.id


def _pair_by(
    turns: list[Turn],
    asked: list[Asked],
    calls: list[Call],
    key_of_request: Callable[[Turn, Request], Hashable],
    key_of_call: Callable[[Call], Hashable],
) -> tuple[list[Asked], list[Call]]:
    """Pair each call with a request of the same key, from the latest turn that began before it."""
    open_requests: dict[Hashable, list[Asked]] = {}
    for one in reversed(asked):
        open_requests.setdefault(key_of_request(turns[one[0]], one[2]), []).append(one)
    waiting = []
    for call in sorted(calls, key=lambda call: call.start):
        key = key_of_call(call)
        candidates = open_requests.get(key) if key is not None else None
        place = _choose(call, candidates, turns) if candidates else None
        if candidates and place is not None:
            _pair(call, candidates.pop(place))
        else:
            waiting.append(call)
    left = [one for candidates in open_requests.values() for one in candidates]
    return sorted(left, key=lambda one: one[:2]), waiting


def _choose(call: Call, latest_first: list[Asked], turns: list[Turn]) -> int | None:
    def how_early(one: Asked) -> int:
        return -turns[one[0]].start

    first = bisect_right(latest_first, -call.start, key=how_early)
    if first == len(latest_first):
        # None began before the call, but a coarse clock may start them together.
        first -= 1
        if turns[latest_first[first][0]].start > call.start:
            return None
    turn = latest_first[first][0]
    of_turn = range(
        bisect_right(latest_first, -turn, key=lambda one: -one[0]) - 1,
        bisect_left(latest_first, -turn, key=lambda one: -one[0]) - 1,
        -1,
    )
    if len(of_turn) > 1 and call.arguments is not None:
        for place in of_turn[:_MOST_COMPARED]:
            arguments = as_arguments(latest_first[place][2].arguments)
            if arguments == call.arguments or (
                type(arguments) is dict and [*arguments.values()] == [call.arguments]
            ):
                return place
    return of_turn[0]


def _infer_turns(turns: list[Turn], calls: list[Call]) -> None:
    """Where the reply was not recorded, a call belongs to its agent's latest model call."""
    of_scope: dict[int, list[int]] = {}
    for index, turn in enumerate(turns):
        of_scope.setdefault(turn.scope, []).append(index)
    for call in calls:
        own = of_scope.get(call.scope, [])
        place = bisect_left(own, call.start, key=lambda index: turns[index].start)
        if not place and own and turns[own[0]].start == call.start:
            place = 1
        if place and not turns[own[place - 1]].reply_recorded:
            call.turn = own[place - 1]
