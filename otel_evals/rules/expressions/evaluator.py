"""Evaluates a parsed expression with simpleeval, and shows the values that made it false.

An Unknown is a value like any other, so `and`, `or`, `any` and `all` can settle an expression without it.
"""

import ast
import json
import re
import threading
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple

from msgspec.structs import replace
from simpleeval import SimpleEval

from otel_evals.errors import suggestion
from otel_evals.model.run import Step
from otel_evals.model.text import listed, printable, quoted
from otel_evals.rules.expressions.data import Record, Unknown, collection, first_unknown, parts, truth
from otel_evals.rules.expressions.operations import (
    FUNCTIONS,
    ITEM_SIZE,
    OPERATORS,
    call_method,
    require_small,
    size_of,
)
from otel_evals.rules.expressions.syntax import Expression
from otel_evals.rules.time_limit import Deadline
from otel_evals.rules.values import nfc

_Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
_ERRORS = (TypeError, ValueError, ArithmeticError, LookupError, RecursionError, re.error)
_LONGEST_VALUE = 100
_LONGEST_SOURCE = 400
_MOST_TERMS = 5

_evaluators = threading.local()


def evaluate(expression: Expression, subject: Record, names: Mapping[str, Any]) -> Any:
    """Returns the expression's value, which may be Unknown. Raises TooSlowError.

    A name is one of `names`, or else a field of `subject`.
    """
    return _evaluator(expression, subject, names).value(expression.tree)


class Falsehood(NamedTuple):
    """Why an expression is false."""

    part: str
    """The part of it that makes it so."""
    values: str
    """That part, with values in place of its names."""
    steps: list[Step]
    """The steps that a loop in it stood at, for the values that are shown."""


def explain(expression: Expression, subject: Record, names: Mapping[str, Any]) -> Falsehood:
    """Returns why a false expression is so."""
    evaluator = _evaluator(expression, subject, names)
    node = expression.tree
    while isinstance(node, ast.BoolOp) and isinstance(node.op, ast.And):
        node = next(part for part in node.values if truth(evaluator.value(part)) is False)
    values = evaluator.shown(node)
    return Falsehood(printable(expression.source(node), _LONGEST_SOURCE), values, evaluator.shown_steps)


def _evaluator(expression: Expression, subject: Record, names: Mapping[str, Any]) -> "_Interpreter":
    """Returns this thread's evaluator, since making one costs more than most expressions do."""
    evaluator: _Interpreter = getattr(_evaluators, "own", None) or _Interpreter()
    _evaluators.own = evaluator
    evaluator.start(expression, subject, names)
    return evaluator


class _Interpreter(SimpleEval):  # type: ignore[misc]
    """simpleeval with three outcomes, and with a dot that means a key and never an attribute."""

    def __init__(self) -> None:
        super().__init__(operators=OPERATORS, functions=FUNCTIONS, names={})
        self.nodes |= dict.fromkeys((ast.List, ast.Tuple, ast.Set, ast.Dict), self._eval_literal)
        self.nodes |= dict.fromkeys(_Comprehension.__args__, self._eval_comprehension)

    def start(self, expression: Expression, subject: Record, names: Mapping[str, Any]) -> None:
        self._source, self._subject = expression.source, subject
        self.names = dict(names)
        self._fields: dict[str, Any] = {}
        self._size = 0
        self.shown_steps: list[Step] = []
        advice = "Look for a loop inside a loop"
        self._deadline = Deadline(self._source(expression.tree), "the expression", advice)

    def value(self, node: ast.AST) -> Any:
        """Returns the value of a node. An error in it gives Unknown."""
        try:
            return self.nodes[type(node)](node)
        except _ERRORS as error:
            return self._failed(node, error)

    # simpleeval's own also searches every value for modules and functions, which recorded data cannot hold.
    _eval = value

    def _failed(self, node: ast.AST, error: Exception) -> Unknown:
        problem = "it divides by zero" if isinstance(error, ZeroDivisionError) else quoted(str(error), 160)
        return Unknown(f"{printable(self._source(node), 200)} cannot be worked out: {problem}")

    def _eval_name(self, node: ast.Name) -> Any:
        if node.id in self.names:
            return self.names[node.id]
        if node.id not in self._fields:
            self._fields[node.id] = self._subject.read(node.id)
        return self._fields[node.id]

    def _eval_attribute(self, node: ast.Attribute) -> Any:
        return self._entry(node.value, self.value(node.value), node.attr)

    def _eval_subscript(self, node: ast.Subscript) -> Any:
        owner, key = self.value(node.value), self.value(node.slice)
        if isinstance(key, slice):
            return first_unknown((owner, key.start, key.stop, key.step)) or owner[key]
        if type(key) is Unknown:
            return key.opaque()
        items, missing = parts(owner)
        if isinstance(key, int) and not isinstance(items, dict):
            return missing or items[key]
        return self._entry(node.value, owner, key)

    def _entry(self, node: ast.expr, owner: Any, key: Any) -> Any:
        if type(owner) is Record and key in owner.fields:
            return owner.read(key)
        entries, missing = parts(owner)
        if isinstance(entries, dict) and key in entries:
            found = entries[key]
            return nfc(found) if type(found) is str else found
        if missing:
            return missing
        name = printable(self._source(node), 200)
        keys = owner.fields if type(owner) is Record else entries
        if not isinstance(keys, Mapping):
            return Unknown(f"{name} has no key {quoted(repr(key))}, as it is {_written(owner)}")
        names = [str(one) for one in islice(keys, 100)]
        advice = suggestion(str(key), names, choices=False)
        there = f"its keys are {quoted(listed(names, 20), 400)}" if names else "it is empty"
        return Unknown(f"{name} has no key {quoted(repr(key))}; {there}" + (advice and f". {quoted(advice)}"))

    def _eval_boolop(self, node: ast.BoolOp) -> Any:
        deciding = isinstance(node.op, ast.Or)
        unknown, all_boolean = None, True
        for part in node.values:
            value = self.value(part)
            known = truth(value)
            if known is deciding:
                if unknown is None or (all_boolean and value is deciding):
                    return value
                # In `(args.limit or 5) < 9`, the brackets are surely true, but they are not surely 5.
                return replace(unknown, truth=deciding)
            if known is None:
                unknown = unknown or value.opaque()
                all_boolean &= isinstance(part, ast.Compare | ast.UnaryOp)
        return unknown or value

    def _eval_compare(self, node: ast.Compare) -> Any:
        left, verdict = self.value(node.left), True
        for operator, operand in zip(node.ops, node.comparators, strict=True):
            right = self.value(operand)
            answer = OPERATORS[type(operator)](left, right)
            if answer is False:
                return False
            left, verdict = right, answer if verdict is True else verdict
        return verdict

    def _eval_ifexp(self, node: ast.IfExp) -> Any:
        test = self.value(node.test)
        known = truth(test)
        return test.opaque() if known is None else self.value(node.body if known else node.orelse)

    def _eval_call(self, node: ast.Call) -> Any:
        self._deadline.tick()
        values = [self.value(argument) for argument in node.args]
        options = {str(keyword.arg): self.value(keyword.value) for keyword in node.keywords}
        if isinstance(node.func, ast.Attribute):
            result = call_method(node.func.attr, self.value(node.func.value), *values, **options)
        else:
            assert isinstance(node.func, ast.Name)
            result = FUNCTIONS[node.func.id](*values, **options)
        if isinstance(result, str):
            require_small(len(result))
        return result

    def _eval_joinedstr(self, node: ast.JoinedStr) -> Any:
        texts = [self._kept(self.value(part)) for part in node.values]
        return first_unknown(texts) or "".join(texts)

    def _eval_formattedvalue(self, node: ast.FormattedValue) -> Any:
        value = self.value(node.value)
        return first_unknown([value]) or format(
            value, self.value(node.format_spec) if node.format_spec else ""
        )

    def _eval_literal(self, node: ast.List | ast.Tuple | ast.Set | ast.Dict) -> Any:
        if isinstance(node, ast.Dict):
            pairs = zip(node.keys, node.values, strict=True)
            return _built(dict, [self._item(key, value) for key, value in pairs if key])
        kind = {ast.List: list, ast.Tuple: tuple, ast.Set: set}[type(node)]
        return _built(kind, [self._kept(self.value(item)) for item in node.elts])

    def _eval_comprehension(self, node: _Comprehension) -> Any:
        missing: list[Unknown] = []
        if isinstance(node, ast.DictComp):
            items = [self._item(node.key, node.value) for _ in self._rounds(node.generators, missing)]
        else:
            items = [self._kept(self.value(node.elt)) for _ in self._rounds(node.generators, missing)]
        kind = {ast.DictComp: dict, ast.SetComp: set}.get(type(node), list)
        return _built(kind, items, missing[0] if missing else None)

    def _item(self, key: ast.expr, value: ast.expr) -> Any:
        pair = self._kept(self.value(key)), self._kept(self.value(value))
        return first_unknown(pair) or pair

    def _kept(self, value: Any) -> Any:
        """Counts a value that goes into a larger one against the limit on size."""
        self._size += ITEM_SIZE + size_of(value.seen if type(value) is Unknown else value)
        require_small(self._size)
        return value

    def _rounds(self, loops: Sequence[ast.comprehension], missing: list[Unknown]) -> Iterator[None]:
        """Sets the loops' names for each round that surely happens, and notes why there may be others."""
        loop, outer = loops[0], self.names
        items, unseen = parts(self.value(loop.iter))
        missing += [unseen] if unseen and not missing else []
        self.names = dict(outer)
        try:
            for item in sorted(items, key=repr) if isinstance(items, set) else items:
                self._deadline.tick()
                self._assign(loop.target, item)
                tests = [self.value(test) for test in loop.ifs]
                if any(truth(test) is False for test in tests):
                    continue
                if unknown := first_unknown(test for test in tests if truth(test) is None):
                    missing += [] if missing else [unknown]
                elif len(loops) > 1:
                    yield from self._rounds(loops[1:], missing)
                else:
                    yield
        finally:
            self.names = outer

    def _assign(self, target: ast.expr, item: Any) -> None:
        if isinstance(target, ast.Tuple):
            items, unseen = parts(item)
            for name, value in zip(
                target.elts, [unseen] * len(target.elts) if unseen else items, strict=True
            ):
                self._assign(name, value)
        elif isinstance(target, ast.Name):
            self.names[target.id] = nfc(item) if type(item) is str else item

    def shown(self, node: ast.expr, *, nested: bool = False) -> str:
        """Returns the node's text with values in place of its names, as pytest does."""
        match node:
            case ast.BoolOp(op=operator, values=operands):
                word = " and " if isinstance(operator, ast.And) else " or "
                text = word.join(self.shown(part, nested=isinstance(part, ast.BoolOp)) for part in operands)
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                text = f"not {self.shown(operand, nested=True)}"
            case ast.Compare(left=left, ops=operators, comparators=operands):
                text = self.shown(left, nested=isinstance(left, ast.BoolOp | ast.Compare))
                for comparison, right in zip(operators, operands, strict=True):
                    text += (
                        f" {_sign(comparison)} {self.shown(right, nested=not isinstance(right, ast.BinOp))}"
                    )
            case ast.BinOp(left=left, op=arithmetic, right=right):
                text = f"{self.shown(left, nested=True)} {_sign(arithmetic)} {self.shown(right, nested=True)}"
            case ast.Call():
                return self._shown_call(node)
            case _:
                return _written(self.value(node))
        return f"({text})" if nested else text

    def _shown_call(self, node: ast.Call) -> str:
        value = self.value(node)
        if type(value) is Unknown:
            return _written(value)
        match node:
            case ast.Call(ast.Name("all" | "any" as name), [ast.GeneratorExp() | ast.ListComp() as inner]):
                return self._shown_quantifier(inner, value, deciding=name == "any")
            case ast.Call(
                ast.Name("sum" | "len" | "max" | "min"), [ast.GeneratorExp() | ast.ListComp() as inner]
            ):
                self._note_terms(inner)
            case ast.Call(ast.Name("matches"), [text, regex]):
                return f"matches({self.shown(text)}, {printable(self._source(regex))})"
            case ast.Call(ast.Attribute(owner, name), arguments) if isinstance(value, bool):
                return f"{self.shown(owner, nested=True)}.{name}({', '.join(map(self.shown, arguments))})"
        return _written(value)

    def _shown_quantifier(self, node: ast.GeneratorExp | ast.ListComp, value: Any, *, deciding: bool) -> str:
        """Shows the item that decided `any` or `all` or, where none did, the first few."""
        shown: list[str] = []
        for _ in self._rounds(node.generators, []):
            if len(shown) < 4 and (value is not deciding or truth(self.value(node.elt)) is deciding):
                shown.append(self.shown(node.elt) + self._where(node.generators))
                self._note_steps(node.generators)
        more = ", …" if len(shown) > 3 else ""
        return f"{'any' if deciding else 'all'}({', '.join(shown[:3])}{more})"

    def _note_terms(self, node: ast.GeneratorExp | ast.ListComp) -> None:
        """Notes the first steps that add something to a total."""
        for _ in self._rounds(node.generators, []):
            if len(self.shown_steps) < _MOST_TERMS and truth(self.value(node.elt)):
                self._note_steps(node.generators)

    def _note_steps(self, loops: Sequence[ast.comprehension]) -> None:
        items = (self.names[loop.target.id] for loop in loops if isinstance(loop.target, ast.Name))
        self.shown_steps += [
            one.subject for one in items if type(one) is Record and type(one.subject) is Step
        ]

    def _where(self, loops: Sequence[ast.comprehension]) -> str:
        """Names the items that the loops stand at, apart from lists and mappings, which are long."""
        names = [part.id for loop in loops for part in ast.walk(loop.target) if isinstance(part, ast.Name)]
        short = [name for name in names if not isinstance(self.names[name], list | dict)]
        return "".join(f" where {name} is {_written(self.names[name])}" for name in short)


def _built(kind: type, items: list[Any], missing: Unknown | None = None) -> Any:
    """Returns the items as a list, tuple, set or mapping, or as what is known of one."""
    whole = collection(items, missing)
    if type(whole) is not Unknown:
        return kind(items)
    return whole if kind in (list, tuple) else whole.opaque()


def _sign(operator: ast.AST) -> str:
    a = ast.Name("a")
    pair = ast.Compare(a, [operator], [a]) if isinstance(operator, ast.cmpop) else ast.BinOp(a, operator, a)  # type: ignore[arg-type]
    return ast.unparse(pair)[2:-2]


def _written(value: Any) -> str:
    """Returns the start of a value, quoted. One that is not known is a question mark."""
    if type(value) is Unknown:
        return "?"
    if type(value) is Record:
        return repr(value)
    if isinstance(value, set):
        text = "{" + ", ".join(sorted(map(repr, value))) + "}"
    else:
        text = json.dumps(value, ensure_ascii=False) if isinstance(value, str) else repr(value)
    return quoted(text, _LONGEST_VALUE)
