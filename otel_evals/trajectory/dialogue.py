"""What the model was told about its calls, which fills in what their spans lack."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from otel_evals.dialects.messages import Message, Result
from otel_evals.dialects.values import as_arguments
from otel_evals.trajectory.links import SHORTEST_RANDOM_ID
from otel_evals.trajectory.model_calls import Turn
from otel_evals.trajectory.tool_calls import Call


class Dialogue:
    """What the model was told after each of its turns. Prompts are read only when asked for."""

    def __init__(self, turns: list[Turn]) -> None:
        self.turns = turns
        self._told: dict[int, tuple[dict[str | None, Result], list[Result]]] = {}
        self._repeated: dict[int, dict[str | None, Any]] = {}

    @cached_property
    def _following(self) -> dict[int, Turn]:
        following, latest = {}, dict[int, int]()
        for index, turn in enumerate(self.turns):
            if not turn.is_aside:
                if turn.scope in latest:
                    following[latest[turn.scope]] = turn
                latest[turn.scope] = index
        return following

    @cached_property
    def _anywhere(self) -> dict[str | None, Result]:
        return {r.id: r for turn in self.turns for message in turn.prompt() for r in message.results if r.id}

    @cached_property
    def _reused_ids(self) -> bool:
        ids = [request.id for turn in self.turns for request in turn.requests]
        return len(set(ids)) < len(ids)

    def following(self, turn: int) -> Turn | None:
        """The same agent's next model call."""
        return self._following.get(turn)

    def arguments(self, turn: int, call_id: str | None) -> Any:
        """A request's arguments as the next prompt repeats them."""
        if turn not in self._repeated:
            following = self.following(turn)
            history = following.prompt() if following else ()
            self._repeated[turn] = {r.id: r.arguments for message in history for r in message.requests}
        return as_arguments(self._repeated[turn].get(call_id)) if call_id else None

    def result(self, turn: int, call_id: str | None, name: str, position: int) -> Result | None:
        if turn not in self._told:
            following = self.following(turn)
            latest = [*self.turns[turn].results, *_latest_results(following.prompt() if following else ())]
            self._told[turn] = {result.id: result for result in latest}, latest
        by_id, latest = self._told[turn]
        if call_id and call_id in by_id:
            return by_id[call_id]
        if len(latest) == len(self.turns[turn].requests) > position:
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
        if call.turn is None or call.status != "ok":
            continue
        if result := dialogue.result(call.turn, call.id, call.name, call.position):
            call.result = None if result.value is not None else held
            take_result(call, result)
