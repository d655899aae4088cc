"""Reads what the model was told about its calls, to fill in what their spans lack."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from otel_evals.dialects.messages import Message, Request, Result
from otel_evals.dialects.providers import is_item_id
from otel_evals.trajectory.links import SHORTEST_RANDOM_ID
from otel_evals.trajectory.model_calls import ModelCallRecord
from otel_evals.trajectory.tool_calls import Call


class Dialogue:
    """Finds what the model was told after each model call. Prompts are read only when asked for."""

    def __init__(self, model_calls: list[ModelCallRecord]) -> None:
        self.model_calls = model_calls
        self._results: dict[int, list[Result | None]] = {}
        self._repeated: dict[int, dict[str | None, Any]] = {}

    @cached_property
    def _following(self) -> dict[int, ModelCallRecord]:
        following, latest = {}, dict[int, int]()
        for index, model_call in enumerate(self.model_calls):
            if not model_call.is_aside:
                if model_call.scope in latest:
                    following[latest[model_call.scope]] = model_call
                latest[model_call.scope] = index
        return following

    @cached_property
    def _anywhere(self) -> dict[str | None, tuple[int, Result]]:
        """Holds each result by its id, with the last model call that was given it."""
        return {
            r.id: (index, r)
            for index, model_call in enumerate(self.model_calls)
            for message in model_call.prompt()
            for r in message.results
            if r.id
        }

    @cached_property
    def _reused_ids(self) -> bool:
        ids = [request.id for model_call in self.model_calls for request in model_call.requests]
        return len(set(ids)) < len(ids)

    def following(self, model_call: int) -> ModelCallRecord | None:
        """Returns the same agent's next model call."""
        return self._following.get(model_call)

    def arguments(self, model_call: int, call_id: str | None) -> Any:
        """Returns a request's arguments as the next prompt repeats them."""
        if model_call not in self._repeated:
            following = self.following(model_call)
            history = following.prompt() if following else ()
            self._repeated[model_call] = {r.id: r.arguments for message in history for r in message.requests}
        return self._repeated[model_call].get(call_id) if call_id else None

    def result(self, model_call: int, position: int, call_id: str | None) -> Result | None:
        """Returns the result of a model call's request. `call_id` serves where that was not recorded."""
        if model_call not in self._results:
            self._results[model_call] = _results_in_order(
                self.model_calls[model_call], self.following(model_call)
            )
        results = self._results[model_call]
        if position < len(results) and results[position] is not None:
            return results[position]
        if not results and (following := self.following(model_call)):
            latest = _latest_results(following.prompt())
            if found := next((one for one in latest if call_id and one.id == call_id), None):
                return found
        if self._reused_ids or call_id not in self._anywhere:
            return None
        given_to, result = self._anywhere[call_id]
        # What the model was given before it asked answers an earlier call with the same id.
        return result if given_to > model_call else None


def _results_in_order(model_call: ModelCallRecord, following: ModelCallRecord | None) -> list[Result | None]:
    """Returns the result of each request, from the same reply or from the end of the next prompt."""
    latest = [*model_call.results, *_latest_results(following.prompt() if following else ())]
    by_id: dict[str | None, list[Result]] = {}
    for result in reversed(latest):
        by_id.setdefault(result.id, []).append(result)
    results: list[Result | None] = []
    for position, request in enumerate(model_call.requests):
        # Some models give every call of a tool the same id, and the results follow in order.
        if request.id and by_id.get(request.id):
            results.append(by_id[request.id].pop())
        elif len(latest) == len(model_call.requests) and _may_answer(latest[position], request):
            results.append(latest[position])
        else:
            results.append(None)
    return results


def _may_answer(result: Result, request: Request) -> bool:
    """Returns whether nothing speaks against it. Gemini's parts have no ids, or not the same ones."""
    if result.name is not None:
        return result.name == request.name
    return not (request.id and result.id) or is_item_id(request.id)


def _latest_results(prompt: Sequence[Message]) -> list[Result]:
    results: list[Result] = []
    for message in reversed(prompt):
        results[:0] = message.results
        if message.requests:
            break
    return results


def take_result(call: Call, result: Result) -> None:
    call.offer_result(result.value)
    if result.failed:
        call.status = "error"


def fill_from_messages(calls: list[Call], dialogue: Dialogue) -> None:
    """Gives each call what its span lacks, hides or wraps, from what the model was told."""
    for call in calls:
        if call.model_call is None:
            continue
        if call.masked_arguments:
            call.offer_arguments(dialogue.arguments(call.model_call, call.id))
        if call.nodes[0].skew:
            _place_by_messages(
                call, dialogue.model_calls[call.model_call], dialogue.following(call.model_call)
            )
        is_wrapped = _holds_its_id(call)
        if call.status != "ok" or not (is_wrapped or call.lacks_result):
            continue
        if result := dialogue.result(call.model_call, call.position, call.id):
            if is_wrapped and result.value is not None:
                call.result = None
            take_result(call, result)


def _holds_its_id(call: Call) -> bool:
    """Returns whether the result is an envelope with the call's id, which would hide a loop."""
    held = call.result
    if not call.id or len(call.id) < SHORTEST_RANDOM_ID:
        return False
    return call.id in (held if type(held) is str else held.values() if type(held) is dict else ())


def _place_by_messages(call: Call, model_call: ModelCallRecord, following: ModelCallRecord | None) -> None:
    """Moves a call whose clock proves nothing to after the reply that asked for it."""
    if model_call.requests and model_call.nodes[0].skew is None:
        end = model_call.end + call.end - call.start
        call.start, call.end = model_call.end, min(end, following.start) if following else end
        call.nodes[0].skew = None
