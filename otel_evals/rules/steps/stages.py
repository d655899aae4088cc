"""Defines the entries of `order` and `exactly`: a pattern or a group, either perhaps optional."""

from typing import Annotated, Any, ClassVar, Self

from msgspec import Meta, Struct
from msgspec.structs import asdict

from otel_evals.rules.base import Options
from otel_evals.rules.patterns import Pattern
from otel_evals.yaml_source import YamlNode, convert_struct


class Member(Pattern, frozen=True, kw_only=True):
    """A tool name, which may be a glob, or a mapping in which every key must fit."""

    optional: bool = False
    """The step may be left out."""

    def __post_init__(self) -> None:
        if not any(value for key, value in asdict(self).items() if key != "optional"):
            raise ValueError(
                "`optional` goes inside the pattern that it is about: {tool: NAME, optional: true}"
            )


class Group(Options, frozen=True, kw_only=True):
    """Steps that may come in any order, as one entry."""

    any_order: Annotated[tuple[Member, ...], Meta(min_length=1)]
    """Steps that may stand in any order among themselves."""
    optional: bool = False
    """The whole group may be left out."""


class Stage(Struct, frozen=True):
    """One entry. A lone pattern is a group of one."""

    written_as: ClassVar[Any] = Member | Group

    members: tuple[Member, ...]
    optional: bool = False

    @classmethod
    def from_node(cls, node: YamlNode, name: str) -> Self:
        if isinstance(node.value, list):
            raise node.error(f"{name} is a list. For steps in any order, write {{any_order: [a, b]}}")
        if isinstance(node.value, dict) and "any_order" in node.value:
            group = convert_struct(node, Group, "a group")
            return cls(group.any_order, group.optional)
        return cls((Member.from_node(node, name, also=("any_order",)),))

    def __str__(self) -> str:
        return str(self.members[0]) if len(self.members) == 1 else f"[{', '.join(map(str, self.members))}]"
