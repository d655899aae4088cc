"""Converts nodes to typed values, directed by the type.

A YAML list becomes a tuple. A class that is written otherwise than as a mapping of its fields
has a class method `from_node(node, name)`.
"""

import operator
import re
import warnings
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin
from unicodedata import normalize

from msgspec import Meta, Struct
from msgspec.structs import FieldInfo, fields, replace

from otel_evals.errors import suggestion
from otel_evals.yaml_source.nodes import Numeral, YamlNode, one_line

S = TypeVar("S", bound=Struct)

BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
TEXTS = (str, re.Pattern, Path)
COMMENT_MAY_FOLLOW = Meta(title="a comment may follow")
"""Marks text, such as a name, after which ` #482` is a comment. After other text it is refused."""
_POSIX_CLASS = re.compile(r"\[:[a-z]+:\]\]")
_NULLS = ("~", "Null", "NULL")
_NOUNS = {NoneType: "null", bool: "true or false", int: "a whole number", float: "a number"}
_BOUNDS = (("ge", operator.ge, "at least"), ("gt", operator.gt, "more than"), ("le", operator.le, "at most"))


def checked_by(check: Callable[[Any], object], escape: Callable[[str], str] = str) -> Meta:
    """Marks a type whose values `check` may refuse with a ValueError, whose text follows their name.

    `escape` makes a dataset's cell stand for itself in such a value.
    """
    return Meta(extra={"check": check, "escape": escape})


def convert(node: YamlNode, wanted: Any, name: str = "the value") -> Any:
    """Returns the node as a value of type `wanted`, or raises a CaseError that calls it `name`."""
    if wanted is Any:
        return node.plain()
    if node.spelling == "":
        raise node.blank(name)
    choices = alternatives(wanted)
    if isinstance(node.value, Numeral) and any(choice.kind in (int, float) for choice in choices):
        node = replace(node, value=node.value.number, spelling=str(node.value))
    fitting = [(rank, choice) for choice in choices if (rank := _fit(node, choice)) is not None]
    if not fitting:
        raise _mismatch(node, choices, name)
    choice = min(fitting, key=operator.itemgetter(0))[1]
    value = _build(node, choice, name)
    for meta in choice.constraints:
        _check_bounds(node, value, meta, name)
    return value


class Alternative(Struct, frozen=True):
    """One member of a union, taken apart."""

    kind: Any
    arguments: tuple[Any, ...]
    constraints: tuple[Meta, ...]

    @property
    def fixed_length(self) -> bool:
        return self.kind is tuple and self.arguments[-1] is not Ellipsis

    @property
    def is_struct(self) -> bool:
        return isinstance(self.kind, type) and issubclass(self.kind, Struct)


@cache
def alternatives(wanted: Any, constraints: tuple[Meta, ...] = ()) -> tuple[Alternative, ...]:
    """Returns the members of a union, or the one type that is no union."""
    origin, arguments = get_origin(wanted), get_args(wanted)
    if origin is Annotated:
        return alternatives(arguments[0], (*constraints, *(m for m in arguments[1:] if isinstance(m, Meta))))
    if origin in (Union, UnionType):
        return tuple(choice for member in arguments for choice in alternatives(member, constraints))
    return (Alternative(origin or wanted, arguments, () if wanted is NoneType else constraints),)


@cache
def file_fields(struct: type[Struct]) -> dict[str, FieldInfo]:
    """Returns the fields that a file may give, by their keys."""
    return {field.encode_name: field for field in fields(struct) if not field.name.startswith("_")}


def as_boolean(node: YamlNode) -> bool | None:
    return BOOLEANS.get(node.value.lower()) if isinstance(node.value, str) else _strictly(node.value, bool)


def _strictly(value: Any, kind: type) -> Any:
    return value if type(value) is kind else None


def _literal(node: YamlNode, allowed: tuple[Any, ...]) -> list[Any]:
    readings = (node.value, as_boolean(node), node.spelling)
    return [one for one in allowed if any(type(one) is type(read) and one == read for read in readings)]


def _fit(node: YamlNode, choice: Alternative) -> int | None:
    """Returns how far the node is from this type: 0 if it is one, and more if it can stand for one."""
    value, kind = node.value, choice.kind
    if kind is NoneType:
        return 0 if value is None or node.spelling in _NULLS else None
    if kind is Any:
        return 1
    if kind is Literal:
        return 0 if _literal(node, choice.arguments) else None
    if kind in (bool, int, float, *TEXTS):
        return _fit_scalar(node, kind)
    if kind is tuple:
        return 0 if isinstance(value, list) else None if choice.fixed_length or value is None else 3
    if hasattr(kind, "from_node"):
        return 1
    return 0 if isinstance(value, dict) else None


def _fit_scalar(node: YamlNode, kind: type) -> int | None:
    value = node.value
    if kind is bool:
        return None if as_boolean(node) is None else 0 if isinstance(value, bool) else 2
    if kind is int:
        return 0 if type(value) is int else 1 if type(value) is float and value.is_integer() else None
    if kind is float:
        return 0 if type(value) in (int, float) else None
    return 1 if isinstance(value, str) else None if isinstance(value, list | dict) else 2


def _build(node: YamlNode, choice: Alternative, name: str) -> Any:
    kind = choice.kind
    if kind is Any:
        return node.plain()
    if kind is NoneType:
        return None
    if kind is Literal:
        return _literal(node, choice.arguments)[0]
    if kind is bool:
        return as_boolean(node)
    if kind in (int, float):
        return kind(node.value)
    if kind in TEXTS:
        if COMMENT_MAY_FOLLOW not in choice.constraints:
            node.require_whole()
        text = node.value if node.spelling is None else node.spelling
        if node.filling:
            escapes = (meta.extra["escape"] for meta in choice.constraints if meta.extra)
            text = node.filling.text(re.escape if kind is re.Pattern else next(escapes, str))
        return _compile(node, text, name) if kind is re.Pattern else kind(text)
    if kind is tuple:
        return _items(node, choice, name)
    if hasattr(kind, "from_node"):
        return kind.from_node(node, name)
    if choice.is_struct:
        return convert_struct(node, kind, name)
    return {key: convert(item, choice.arguments[1], key) for key, item in node.value.items()}


def _compile(node: YamlNode, text: str, name: str) -> re.Pattern[str]:
    """Compiles a pattern in NFC, like the text that it searches, and refuses slips that Python misreads."""
    if not text:
        raise node.error(f"{name} must not be empty")
    if "\b" in text:
        raise node.error(
            f"{name} holds a backspace, which is what \\b means in double quotes. Use single ones"
        )
    if _POSIX_CLASS.search(text):
        raise node.error(f"{name} has a class such as [[:digit:]], which Python lacks. Use \\d, \\s or [a-z]")
    try:
        with warnings.catch_warnings(action="ignore"):
            return re.compile(normalize("NFC", text))
    except (re.error, ValueError, OverflowError, RecursionError) as error:
        raise node.error(f"{name} is not a valid regular expression: {error}") from error


def _items(node: YamlNode, choice: Alternative, name: str) -> Any:
    if not isinstance(node.value, list):
        items = [convert(node, choice.arguments[0], name)]
    elif not choice.fixed_length:
        items = [convert(item, choice.arguments[0], f"an item of {name}") for item in node.value]
    elif len(node.value) == len(choice.arguments):
        pairs = zip(node.value, choice.arguments, strict=True)
        items = [convert(item, wanted, f"an item of {name}") for item, wanted in pairs]
    else:
        raise node.error(f"{name} must be {_noun(choice)}, but it has {len(node.value)}")
    return tuple(items)


def convert_struct(node: YamlNode, struct: type[S], name: str, also: Sequence[str] = ()) -> S:
    """Converts a mapping to a struct. `also` names keys that the caller has dealt with."""
    node.require_written(name)
    known = file_fields(struct)
    values = {}
    for key, item in node.value.items():
        if key in known:
            values[known[key].name] = convert(item, known[key].type, key)
        elif key not in also:
            raise item.error(f"unknown key {key!r} in {name}. {suggestion(key, [*known, *also])}")
    for key, field in known.items():
        if field.required and field.name not in values:
            raise node.error(f"{name} needs the key {key!r}")
    try:
        return struct(**values)
    except ValueError as error:
        raise node.error(str(error)) from error


def _check_bounds(node: YamlNode, value: Any, meta: Meta, name: str) -> None:
    for attribute, holds, words in _BOUNDS:
        bound = getattr(meta, attribute)
        if bound is not None and not holds(value, bound):
            raise node.error(f"{name} must be {words} {bound}, not {node.spelling}")
    if meta.min_length is not None and len(value) < meta.min_length:
        need = "must not be empty" if meta.min_length == 1 else f"needs at least {meta.min_length} items"
        raise node.error(f"{name} {need}")
    if meta.extra:
        try:
            meta.extra["check"](value)
        except ValueError as error:
            raise node.error(f"{name} {error}") from error


def _noun(choice: Alternative) -> str:
    if choice.kind is Literal:
        return " or ".join(map(one_line, choice.arguments))
    if choice.kind is tuple:
        return f"a list of {len(choice.arguments)} items" if choice.fixed_length else "a list"
    if choice.kind in TEXTS:
        return "text"
    if choice.is_struct and not hasattr(choice.kind, "from_node"):
        return f"a mapping of {', '.join(file_fields(choice.kind))}"
    return _NOUNS.get(choice.kind, "a mapping")


def _mismatch(node: YamlNode, choices: tuple[Alternative, ...], name: str) -> Exception:
    found = one_line(node.plain())
    found = found if len(found) <= 60 else found[:59] + "…"
    message = f"{name} must be {' or '.join(dict.fromkeys(map(_noun, choices)))}, not {found}"
    if isinstance(node.value, list | dict) and any(choice.kind in TEXTS for choice in choices):
        message += '. Text that starts with [ or { or holds ": " needs quotes'
    elif isinstance(node.value, str) and any(choice.kind in (int, float) for choice in choices):
        message += ". Write numbers as JSON does, with no quotes, separators or units: 10000, 0.5"
    return node.error(message)
