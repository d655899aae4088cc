"""Changes the values that an expression reads, in search of a run for which it is false."""

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from itertools import islice
from random import Random
from typing import Any, NamedTuple

from otel_evals.model.run import Run, Step
from otel_evals.rules.damage import run_edits
from otel_evals.rules.damage.editor import ANOTHER_ANSWER, ANOTHER_MESSAGE, Damage, DamageKind
from otel_evals.rules.values import number_in

KeyPath = tuple[str | int, ...]
_MOST_ITEMS, _MOST_DEPTH, _MOST_SLOTS, _COMBINATIONS = 3, 8, 24, 150
_FAR, _LONGEST = 10**9, 100_000


class Slot(NamedTuple):
    """One value in a run, with what it might have been."""

    kind: DamageKind
    name: str
    alternatives: Sequence[Any]
    put: Callable[[Run, Any], Run]


def paths_in(value: Any, path: KeyPath = ()) -> Iterator[tuple[KeyPath, Any]]:
    """Yields a value and what is inside it, each with the keys that lead to it. Long lists are cut."""
    yield path, value
    if len(path) < _MOST_DEPTH and isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value[:_MOST_ITEMS]):
            yield from paths_in(item, (*path, key))


def replaced(value: Any, path: KeyPath, new: Any) -> Any:
    """Returns a copy of the value with `new` at a path, unless an earlier change removed that place."""
    if not path:
        return new
    if isinstance(value, dict):
        return {key: replaced(item, path[1:], new) if key == path[0] else item for key, item in value.items()}
    if isinstance(value, list):
        return [replaced(item, path[1:], new) if key == path[0] else item for key, item in enumerate(value)]
    return value


def _alternatives(value: Any, constants: Sequence[Any]) -> list[Any]:
    """Returns other values of the same type: far from this one, and at or beside the constants."""
    numbers = [one + step for one in constants if type(one) in (int, float) for step in (1, -1, 0)]
    texts = [one for one in constants if isinstance(one, str)]
    if isinstance(value, bool):
        return [not value]
    if isinstance(value, int | float):
        return [10 * value + 1, *numbers, 0, _FAR, -_FAR]
    if isinstance(value, str) and number_in(value) is not None:
        return [*map(str, numbers), "0", str(_FAR), *texts]
    if isinstance(value, dict):
        return _other_mappings(value, texts)
    return _other_sequences("" if value is None else value, texts, numbers)


def _other_mappings(value: dict[str, Any], texts: Sequence[str]) -> list[Any]:
    fewer = [{key: item for key, item in value.items() if key != text} for text in texts if text in value]
    return [
        *fewer,
        *({**value, key: text} for key in islice(value, 1) for text in texts if text not in value),
    ]


def _other_sequences(value: Any, texts: Sequence[str], numbers: Sequence[float]) -> list[Any]:
    lengths = [number for number in numbers if isinstance(number, int) and 1 < number < _LONGEST]
    if isinstance(value, list):
        return [
            [],
            value * 2,
            *(value[:1] * length for length in lengths),
            *([*value, text] for text in texts),
        ]
    return ["other", "", *texts, *(f"{value} {text}" for text in texts), "0", *("x" * n for n in lengths)]


def step_slots(
    step: Step, field: str, keys: Collection[str], constants: Sequence[Any], usual: Any
) -> Iterator[Slot]:
    """Yields the values under these keys in a step's `arguments` or `result`, and then the whole.

    `usual` has the keys of the tool's other calls, which this one could have had too.
    """
    whole = getattr(step, field)
    of_tool = f"{'from' if field == 'result' else 'of'} {step.tool}"

    def put(path: KeyPath, run: Run, new: Any) -> Run:
        own = run.steps[step.number - 1]
        return run_edits.altered(run, {own: {field: replaced(getattr(own, field), path, new)}})

    for path, value in paths_in(whole):
        names = [key for key in path if isinstance(key, str)]
        if names and names[-1] in keys:
            yield Slot(
                "arguments", f"the {names[-1]} {of_tool}", _alternatives(value, constants), partial(put, path)
            )
    if isinstance(whole, dict) and isinstance(usual, dict):
        for key in (key for key in usual if key in keys and key not in whole):
            fuller = [{**whole, key: new} for new in (usual[key], *_alternatives(usual[key], constants))]
            yield Slot("arguments", f"the {key} {of_tool}", fuller, partial(put, ()))
    if whole is not None:
        yield Slot(
            "arguments", f"the {field} of {step.tool}", _alternatives(whole, constants), partial(put, ())
        )


def field_slot(step: Step, field: str, alternatives: Sequence[Any]) -> Slot:
    """Returns another field of a step, such as its `status`."""

    def put(run: Run, new: Any) -> Run:
        return run_edits.altered(run, {run.steps[step.number - 1]: {field: new}})

    return Slot(
        "fail" if field == "status" else "arguments", f"the {field} of {step.tool}", alternatives, put
    )


def message_slot(number: int, field: str, constants: Sequence[Any]) -> Slot:
    """Returns the `input` or the `output` of a turn."""

    def put(run: Run, new: Any) -> Run:
        return run_edits.with_turn(run, number, **{field: new})

    others = _alternatives("", constants)
    if field == "input":
        return Slot("message", "what the user said", [ANOTHER_MESSAGE, *others], put)
    return Slot("answer", "what the agent said", [ANOTHER_ANSWER, *others], put)


def changed_values(run: Run, slots: Sequence[Slot], is_broken: Callable[[Run], bool]) -> Iterator[Damage]:
    """Yields the changes of one value that break a rule or, if none does, of several at once.

    If no change breaks it, the first one is yielded, to show what was tried.
    """
    slots = [slot for slot in slots if slot.alternatives][:_MOST_SLOTS]
    breaking = False
    for slot in slots:
        if damaged := next(filter(is_broken, (slot.put(run, new) for new in slot.alternatives)), None):
            breaking = True
            yield Damage(slot.kind, f"change {slot.name}", damaged)
    if breaking or not slots:
        return
    chance = Random(0)
    for _ in range(_COMBINATIONS):
        damaged = run
        for slot in slots:
            damaged = (
                slot.put(damaged, chance.choice(slot.alternatives)) if chance.random() < 0.7 else damaged
            )
        if is_broken(damaged):
            yield Damage("arguments", "change several values", damaged)
            return
    yield Damage(slots[0].kind, f"change {slots[0].name}", slots[0].put(run, slots[0].alternatives[0]))
