"""What the model was told about its calls, which fills in what their spans lack."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from otel_evals.dialects.messages import Message, Result
from otel_evals.dialects.values import as_arguments
from otel_evals.trajectory.links import SHORTEST_RANDOM_ID
from otel_evals.trajectory.model_calls import ModelCallRecord
from otel_evals.trajectory.tool_calls import Call


class Dialogue:
    """What the model was told after each of its turns. Prompts are read only when asked for."""

    def __init__(self, model_calls: list[ModelCallRecord]) -> None:
        self.model_calls = model_calls
        self._told: dict[int, tuple[dict[str | None, Result], list[Result]]] = {}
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
    def _anywhere(self) -> dict[str | None, Result]:
        return {
            r.id: r
            for model_call in self.model_calls
            for message in model_call.prompt()
            for r in message.results
            if r.id
        }

    @cached_property
    def _reused_ids(self) -> bool:
        ids = [request.id for model_call in self.model_calls for request in model_call.requests]
        return len(set(ids)) < len(ids)

    def following(self, model_call: int) -> ModelCallRecord | None:
        """The same agent's next model call."""
        return self._following.get(model_call)

    def arguments(self, model_call: int, call_id: str | None) -> Any:
        """A request's arguments as the next prompt repeats them."""
        if model_call not in self._repeated:
            following = self.following(model_call)
            history = following.prompt() if following else ()
            self._repeated[model_call] = {r.id: r.arguments for message in history for r in message.requests}
        return as_arguments(self._repeated[model_call].get(call_id)) if call_id else None

    def result(self, model_call: int, call_id: str | None, name: str, position: int) -> Result | None:
        if model_call not in self._told:
            following = self.following(model_call)
            latest = [
                *self.model_calls[model_call].results,
                *_latest_results(following.prompt() if following else ()),
            ]
            self._told[model_call] = {result.id: result for result in latest}, latest
        by_id, latest = self._told[model_call]
        if call_id and call_id in by_id:
            return by_id[call_id]
        if len(latest) == len(self.model_calls[model_call].requests) > position:
            # Gemini's requests and results have no ids, or not the same ones.
            result = latest[position]
            # OpenLLMetry gives a request the id of its Responses API item, which no result names.
            are_different = call_id and result.id and not call_id.startswith("fc_")
            if result.name == name or (result.name is None and not are_different):
                return result
        return None if self._reused_ids else self._anywhere.get(call_id)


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


def fill_results(calls: list[Call], dialogue: Dialogue) -> None:
    """Give calls whose spans have no result, or one in an unknown envelope, what the model was told."""
    for call in calls:
        held = call.result
        if held is not None:
            # An envelope shows by holding the call's id, which makes every result differ and hides a loop.
            if not call.id or len(call.id) < SHORTEST_RANDOM_ID:
                continue
            if call.id not in (held if type(held) is str else held.values() if type(held) is dict else ()):
                continue
        if call.model_call is None or call.status != "ok":
            continue
        if result := dialogue.result(call.model_call, call.id, call.name, call.position):
            call.result = None if result.value is not None else held
            take_result(call, result)
