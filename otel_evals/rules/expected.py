"""Names, texts and expected values as a case file writes them. `values` does the comparing."""

import re
from typing import Annotated, Any, ClassVar, Self

from msgspec import Meta, Struct

from otel_evals.model.text import as_text
from otel_evals.rules.values import OPERATORS
from otel_evals.yaml_source import COMMENT_MAY_FOLLOW, Node, convert, one_line, suggestion

Text = Annotated[str, Meta(min_length=1)]
Name = Annotated[Text, COMMENT_MAY_FOLLOW]


class Expected(Struct, frozen=True):
    """A value, a subset of a mapping's keys, or a mapping of operators such as $contains."""

    written_as: ClassVar[Any] = Any

    written: Any

    @classmethod
    def from_node(cls, node: Node, name: str) -> Self:
        return cls(_validated(node, name))

    def __str__(self) -> str:
        return one_line(self.written)


def _validated(node: Node, name: str) -> Any:
    if isinstance(node.value, list):
        return [_validated(item, f"an item of {name}") for item in node.value]
    if not isinstance(node.value, dict):
        # `{id:5}` and `{q: hello, world}` each have a key whose value is null, and would match nothing.
        if node.spelling == "":
            raise node.blank(repr(name))
        node.require_whole()
        return node.value
    written = {
        key: _operand(key, item) if key.startswith("$") else _validated(item, key)
        for key, item in node.value.items()
    }
    if "$min" in written and "$max" in written and written["$min"] > written["$max"]:
        raise node.error(f"$min {written['$min']} is above $max {written['$max']}, so nothing can match")
    if written.get("$absent") and len(written) > 1:
        raise node.error("nothing can match both $absent: true and the keys beside it")
    return written


def _operand(operator: str, node: Node) -> Any:
    match operator:
        case "$exact":
            return node.plain() if isinstance(node.value, list | dict) else _validated(node, operator)
        case "$contains":
            if node.value == "":
                raise node.error("$contains must not be empty")
            # As a number, 1.10 would be looked for as "1.1".
            respelt = type(node.value) is float and node.spelling != as_text(node.value)
            return node.spelling if respelt else _validated(node, operator)
        case "$regex":
            return convert(node, re.Pattern[str], operator).pattern
        case "$glob":
            return convert(node, Text, operator)
        case "$in":
            choices = convert(node, Annotated[tuple[Expected, ...], Meta(min_length=1)], operator)
            return [choice.written for choice in choices]
        case "$min" | "$max":
            convert(node, float, operator)
            return node.value
        case "$absent":
            return convert(node, bool, operator)
    advice = "To match a key that starts with $, put its mapping under $exact"
    raise node.error(f"unknown operator {operator!r}. {advice}. {suggestion(operator, OPERATORS)}")
