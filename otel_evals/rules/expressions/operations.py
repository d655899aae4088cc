"""Implements the operators, functions and methods that an expression may use.

Each takes Unknown values, and gives one unless the known part decides. None can make a value larger than
`MAX_SIZE`. A TypeError or ValueError from here leaves the expression undecided.
"""

import ast
import operator
import re
from collections.abc import Callable, Iterable
from fractions import Fraction
from math import isfinite, prod
from typing import Any

from otel_evals.model.masks import HOLE
from otel_evals.rules.expressions.data import CONSTANTS, Unknown, collection, first_unknown, parts, truth
from otel_evals.rules.time_limit import TooSlowError, search
from otel_evals.rules.values import fits, nfc, number_in
from otel_evals.yaml_source.nodes import Numeral

MAX_SIZE = 16_000_000
"""In characters, with `ITEM_SIZE` for each item of a list or mapping."""
ITEM_SIZE = 8
_MAX_BITS = 4096
_MAX_DIGITS = 100
_MAX_COMPUTED_PATTERN = 10_000


def require_small(size: float) -> None:
    """Raises TooSlowError for a value that is, or would be, over the limit."""
    if size > MAX_SIZE:
        raise TooSlowError("the expression was stopped, as it builds a value that is too large")


def size_of(value: Any) -> int:
    """Returns about how long the value is when written out, or stops at `MAX_SIZE`."""
    size, pending = 0, [value]
    while pending and size <= MAX_SIZE:
        item = pending.pop()
        if isinstance(item, str):
            size += len(item)
        elif isinstance(item, list | tuple | set | dict):
            size += ITEM_SIZE * len(item)
            pending += [*item, *item.values()] if isinstance(item, dict) else item
        elif isinstance(item, int):
            size += item.bit_length() // 3
    return size


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float)


def _number(value: Any) -> Any:
    """Returns a Numeral as its number, and any other value as it is."""
    return value.number if type(value) is Numeral else value


def _alike(left: Any, right: Any) -> tuple[Any, Any]:
    """Returns both values with Numerals read as numbers, unless the other value is plain text."""
    return (left, right) if type(left) is str or type(right) is str else (_number(left), _number(right))


def _arithmetic(plain: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    def calculate(left: Any, right: Any) -> Any:
        left, right = _number(left), _number(right)
        if not (_is_number(left) and _is_number(right)):
            raise TypeError("it needs two numbers")
        if plain is operator.pow:
            if abs(right) * int(left).bit_length() > _MAX_BITS:
                raise OverflowError("the number is too large")
        elif float in (type(left), type(right)) and isfinite(left) and isfinite(right):
            # As the numbers were written: in binary, 0.1 + 0.2 is more than 0.3, and 19.99 % 0.01 is not 0.
            return float(plain(Fraction(repr(left + 0)), Fraction(repr(right + 0))))
        result = plain(left, right)
        if isinstance(result, complex) or (isinstance(result, int) and result.bit_length() > _MAX_BITS):
            raise OverflowError("the number is too large, or not real")
        return result

    return calculate


_add_numbers, _subtract_numbers = _arithmetic(operator.add), _arithmetic(operator.sub)


def _add(left: Any, right: Any) -> Any:
    left, right = _alike(left, right)
    if _is_number(left) or _is_number(right):
        return _add_numbers(left, right)
    require_small(size_of(left) + size_of(right))
    return left + right


def _equal(left: Any, right: Any) -> bool:
    left, right = _alike(left, right)
    if left == right:
        return True
    if isinstance(left, list | tuple) and isinstance(right, list | tuple):
        return len(left) == len(right) and all(map(_equal, left, right))
    for text, other in ((left, right), (right, left)):
        if not isinstance(text, str):
            continue
        if _is_number(other) and number_in(text) == other:
            raise TypeError("one is text and the other a number. Use str() or float() on both")
        if CONSTANTS.get(text, text) is other:
            raise TypeError(f"one is text and the other {other}")
    return False


def _ordering(compare: Callable[[Any, Any], bool]) -> Callable[[Any, Any], bool]:
    def ordered(left: Any, right: Any) -> bool:
        left, right = _alike(left, right)
        if isinstance(left, str) != isinstance(right, str) and (_is_number(left) or _is_number(right)):
            raise TypeError("text is compared with a number. If the text spells one, use float()")
        return compare(left, right)

    return ordered


def _contains(item: Any, whole: Any) -> Any:
    if type(item) is Unknown:
        return item.opaque()
    if type(whole) is Unknown and isinstance(whole.seen, str):
        return item in whole.seen or whole.opaque()
    items, missing = parts(whole)
    if isinstance(items, str):
        return item in items
    if type(whole) is not Unknown and item in items:
        return True
    if isinstance(items, dict):
        return item in items or missing or False
    known = [one for one in items if type(one) is not Unknown]
    return any(_equal(item, one) for one in known) or missing or first_unknown(items) or False


def _negate(value: Any) -> Any:
    known = truth(value)
    return value.opaque() if known is None else not known


def _strict(function: Callable[..., Any]) -> Callable[..., Any]:
    """Returns the function as one that gives Unknown for any Unknown argument."""

    def on_known_values(*values: Any, **options: Any) -> Any:
        return first_unknown((*values, *options.values())) or function(*values, **options)

    return on_known_values


def _is(left: Any, right: Any) -> Any:
    if type(left) is Unknown:
        is_something = right is None and (left.truth or isinstance(left.seen, list | dict))
        return False if is_something else left.opaque()
    return left is right


OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: _strict(_add),
    ast.Sub: _strict(lambda a, b: a - b if isinstance(a, set) else _subtract_numbers(a, b)),
    ast.Mult: _strict(_arithmetic(operator.mul)),
    ast.Div: _strict(_arithmetic(operator.truediv)),
    ast.FloorDiv: _strict(_arithmetic(operator.floordiv)),
    ast.Mod: _strict(_arithmetic(operator.mod)),
    ast.Pow: _strict(_arithmetic(operator.pow)),
    ast.BitAnd: _strict(operator.and_),
    ast.BitOr: _strict(operator.or_),
    ast.BitXor: _strict(operator.xor),
    ast.USub: _strict(lambda value: -_number(value)),
    ast.UAdd: _strict(lambda value: +_number(value)),
    ast.Not: _negate,
    ast.Eq: _strict(_equal),
    ast.NotEq: _strict(lambda left, right: not _equal(left, right)),
    ast.Lt: _strict(_ordering(operator.lt)),
    ast.LtE: _strict(_ordering(operator.le)),
    ast.Gt: _strict(_ordering(operator.gt)),
    ast.GtE: _strict(_ordering(operator.ge)),
    ast.In: _contains,
    ast.NotIn: lambda item, whole: _negate(_contains(item, whole)),
    ast.Is: _is,
    ast.IsNot: lambda left, right: _negate(_is(left, right)),
}


def _quantifier(deciding: bool) -> Callable[[Any], Any]:
    """Returns `any` or `all`. Like `or` and `and`, one item can settle it without the others."""

    def quantify(values: Any) -> Any:
        items, missing = parts(values)
        if any(truth(item) is deciding for item in items):
            return deciding
        return first_unknown(item for item in items if truth(item) is None) or missing or not deciding

    return quantify


def _len(value: Any) -> Any:
    items, missing = parts(value)
    return missing or len(items)


def _sum(numbers: Iterable[Any], start: Any = 0) -> Any:
    for number in numbers:
        start = _add_numbers(start, number)
    return start


def _round(number: Any, ndigits: int | None = None) -> Any:
    if ndigits is not None and abs(ndigits) > _MAX_DIGITS:
        raise ValueError("that is too many digits")
    return round(_number(number), ndigits)


def _extreme(choose: Callable[..., Any]) -> Callable[..., Any]:
    def extreme(*values: Any, **options: Any) -> Any:
        return choose([_number(one) for one in (values[0] if len(values) == 1 else values)], **options)

    return extreme


def _zip(*lists: Any) -> list[tuple[Any, ...]]:
    require_small(ITEM_SIZE * len(lists) * min(map(len, lists), default=0))
    return list(zip(*lists, strict=False))


def _matches(text: Any, regex: Any) -> Any:
    if type(regex) is Unknown:
        return regex.opaque()
    # The pattern may be built from trace text, and `regex` unrolls counted repeats in memory.
    if len(regex) > _MAX_COMPUTED_PATTERN or _unrolled_size(regex) > MAX_SIZE // 100:
        raise ValueError("the regular expression is too large")
    if type(text) is Unknown:
        seen = text.seen.partition(HOLE)[0] if isinstance(text.seen, str) else ""
        return fits({"$regex": regex}, seen, partial=True) or text.opaque()
    if not isinstance(text, str):
        raise TypeError("matches() searches text. Use str() on anything else")
    return search(regex, nfc(text)) is not None


def _unrolled_size(regex: str) -> int:
    """Returns a bound on the length of a regular expression once its counted repeats are written out."""
    if "{" not in regex:
        return len(regex)
    counts = [(bool(group), int(count) or 1) for group, count in re.findall(r"(\)?)\s*\{(\d{1,20})", regex)]
    of_groups = prod(count for is_group, count in counts if is_group)
    return of_groups * (len(regex) + sum(count for is_group, count in counts if not is_group))


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "len": _len,
    "sum": _strict(_sum),
    "min": _strict(_extreme(min)),
    "max": _strict(_extreme(max)),
    "all": _quantifier(False),
    "any": _quantifier(True),
    "abs": _strict(lambda number: abs(_number(number))),
    "round": _strict(_round),
    "sorted": _strict(lambda items, reverse=False: sorted(items, reverse=reverse)),
    "set": _strict(set),
    "zip": _strict(_zip),
    "str": _strict(lambda value: str(value)),
    "int": _strict(lambda value: int(_number(value))),
    "float": _strict(lambda value: float(_number(value))),
    "matches": _matches,
}

_CHANGING_CASE = ("lower", "upper", "casefold")
_PADDING = ("center", "ljust", "rjust", "zfill")
_TEXT_METHODS = frozenset(
    {*_CHANGING_CASE, *_PADDING, "capitalize", "swapcase", "title", "join", "replace"}
    | {"startswith", "endswith", "count", "find", "rfind", "index", "rindex"}
    | {"strip", "lstrip", "rstrip", "removeprefix", "removesuffix"}
    | {"split", "rsplit", "splitlines", "partition", "rpartition"}
    | {name for name in dir(str) if name.startswith("is")}
)
_METHODS: dict[type, frozenset[str]] = {
    str: _TEXT_METHODS,
    Numeral: _TEXT_METHODS,
    list: frozenset({"count", "index"}),
    tuple: frozenset({"count", "index"}),
    set: frozenset({"issubset", "issuperset", "isdisjoint"}),
}
_MAPPING_METHODS = ("get", "keys", "values", "items")
METHOD_NAMES = frozenset(_MAPPING_METHODS).union(*_METHODS.values())


def call_method(name: str, owner: Any, *values: Any, **options: Any) -> Any:
    """Calls one of `METHOD_NAMES`. It is the only way from an expression to an attribute of an object."""
    seen = owner.seen if type(owner) is Unknown else owner
    if name in _MAPPING_METHODS and isinstance(seen, dict) and not options:
        return _call_on_mapping(name, owner, *values)
    if type(owner) is Unknown and isinstance(seen, str) and name in _CHANGING_CASE:
        return Unknown(owner.reason, owner.evidence, seen=getattr(seen, name)())
    if unknown := first_unknown((owner, *values, *options.values())):
        return unknown
    if name not in _METHODS.get(type(owner), ()):
        raise TypeError(f"that kind of value has no method {name}()")
    if name == "join":
        require_small(len(owner) * sum(map(len, values)))
    elif name == "replace" and len(values) > 1:
        require_small(len(owner) + owner.count(values[0]) * len(values[1]))
    elif name.endswith("strip") and values and isinstance(values[0], str):
        # It looks for each character among all the others, in one step that cannot be stopped.
        require_small(len(owner) * len(values[0]) / 1000)
    elif name in _PADDING and values:
        require_small(values[0])
    return getattr(owner, name)(*values, **options)


def _call_on_mapping(name: str, mapping: Any, *values: Any) -> Any:
    entries, missing = parts(mapping)
    if name == "get":
        found = entries.get(*values)
        return first_unknown(values[:1]) or (found if values[0] in entries else missing or found)
    if name == "items":
        return collection([collection([key, item]) for key, item in entries.items()], missing)
    return collection(list(getattr(entries, name)(*values)), missing)
