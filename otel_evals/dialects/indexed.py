"""Rebuilds a list from flattened attributes, such as "llm.input_messages.0.message.role"."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from otel_evals.telemetry.records import Attributes, decoded

_DEEPEST = 12


class IndexedList:
    """Reads the list under one prefix from any span that has these keys."""

    def __init__(self, prefix: str, keys: Sequence[str]) -> None:
        self._prefix = prefix
        self._keys = keys

    @cached_property
    def _layout(self) -> list[Any]:
        """The list with an attribute's key in place of each value. Most prompts are never read."""
        tree: dict[str, Any] = {}
        for key in self._keys:
            if key.startswith(self._prefix):
                *branches, leaf = key[len(self._prefix) :].split(".", _DEEPEST)
                node = tree
                for branch in branches:
                    if not isinstance(node.get(branch), dict):
                        node[branch] = {}
                    node = node[branch]
                node.setdefault(leaf, key)
        return _listed({index: node for index, node in tree.items() if _is_index(index)}) or []

    def read(self, values: Attributes) -> list[Any] | None:
        """Returns the whole list, or None if it is empty."""
        return [_fill_layout(item, values) for item in self._layout] or None

    def read_lazily(self, values: Attributes) -> "LazyList | None":
        """Returns the list with each item built only when it is asked for, or None if it is empty."""
        return LazyList(self._layout, values) if self._layout else None


class LazyList(Sequence[Any]):
    """The items of an indexed list, by their index alone."""

    def __init__(self, layout: list[Any], values: Attributes) -> None:
        self._layout = layout
        self._values = values

    def __len__(self) -> int:
        return len(self._layout)

    def __getitem__(self, index: Any) -> Any:
        return _fill_layout(self._layout[index], self._values)


def _fill_layout(layout: Any, values: Attributes) -> Any:
    if type(layout) is str:
        return decoded(values[layout])
    if type(layout) is list:
        return [_fill_layout(item, values) for item in layout]
    return {name: _fill_layout(item, values) for name, item in layout.items()}


def _is_index(key: str) -> bool:
    return key.isascii() and key.isdigit() and len(key) < 10


def _listed(node: Any) -> Any:
    if not isinstance(node, dict):
        return node
    if node and all(map(_is_index, node)):
        return [_listed(node[key]) for key in sorted(node, key=int)]
    return {key: _listed(value) for key, value in node.items()}
