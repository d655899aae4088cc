"""Parses an expression when its case is loaded, and refuses whatever it could not evaluate."""

import ast
import re
import warnings
from collections.abc import Collection, Mapping
from functools import cache
from typing import Any, NoReturn

from otel_evals.errors import CaseError, nearest, suggestion
from otel_evals.rules.expressions.names import RUN_FIELDS, STEP_FIELDS, TURN_FIELDS
from otel_evals.rules.expressions.operations import FUNCTIONS, METHOD_NAMES, OPERATORS
from otel_evals.rules.values import nfc
from otel_evals.yaml_source import YamlNode, convert

MAX_LENGTH = 10_000
MAX_DEPTH = 100
FieldNames = Collection[str] | None
"""The fields of the step, turn or row that a name stands for, or None for any other value."""

_PLAIN_NODES = (
    *(ast.BoolOp, ast.BinOp, ast.UnaryOp, ast.IfExp, ast.List, ast.Tuple, ast.Set, ast.Dict),
    *(ast.Subscript, ast.Slice, ast.JoinedStr, ast.And, ast.Or, ast.Load, *OPERATORS),
)
_ALWAYS_ALIKE = (ast.Constant, ast.Tuple, ast.List, ast.JoinedStr, ast.GeneratorExp)
_ITEM_FIELDS: dict[str, FieldNames] = {"steps": STEP_FIELDS, "turns": TURN_FIELDS}
_SPELLINGS = {"true": "True", "false": "False", "null": "None", "arguments": "args", "answer": "output"}
_FORMAT = re.compile(r"[<>^]?[+ ]?\d{0,2},?(\.\d\d?)?[dfgs%]?")
_COLUMN = re.compile(r"\{\{\s*(.+?)\s*\}\}")


class Expression:
    """An expression that is safe to evaluate. ValueError refuses one that is not."""

    def __init__(
        self, text: str, names: Mapping[str, FieldNames], row: Mapping[str, Any] | None = None
    ) -> None:
        if len(text) > MAX_LENGTH:
            raise ValueError(f"the expression is longer than the limit of {MAX_LENGTH:,} characters")
        # In brackets, it may run over several lines.
        self._text = f"({nfc(text)}\n)"
        self.source = cache(self._source)
        """Returns the text of a part of the expression, on one line."""
        try:
            with warnings.catch_warnings(action="ignore"):
                self.tree: ast.expr = ast.parse(self._text, mode="eval").body
            if row is not None:
                self.tree = _RowFiller(row).visit(self.tree)
        except SyntaxError as error:
            raise ValueError(
                f"the expression is not valid Python: {error.msg}{_syntax_advice(text)}"
            ) from None
        except (RecursionError, MemoryError):
            raise ValueError("the expression is nested too deeply") from None
        _Validator(self, names if row is None else {**names, "row": list(row)}).check(self.tree)
        if isinstance(self.tree, _ALWAYS_ALIKE) and not isinstance(getattr(self.tree, "value", None), bool):
            advice = "Look for quotes around the whole of it, a stray comma, or a missing all()"
            raise ValueError(f"the expression has the same truth for every run. {advice}")

    def _source(self, node: ast.AST) -> str:
        return " ".join((ast.get_source_segment(self._text, node) or ast.unparse(node)).split())

    def reads(self, name: str) -> bool:
        """Says whether a name occurs in the expression."""
        return any(isinstance(node, ast.Name) and node.id == name for node in ast.walk(self.tree))

    def keys_read(self, *path: str) -> list[str]:
        """Returns the keys that are read from a name, such as `args` or `order.args`."""
        methods = {node.func for node in ast.walk(self.tree) if isinstance(node, ast.Call)}
        keys = []
        for node in ast.walk(self.tree):
            match node:
                case (
                    ast.Attribute(owner, key)
                    | ast.Subscript(owner, ast.Constant(str(key)))
                    | ast.Call(ast.Attribute(owner, "get"), [ast.Constant(str(key)), *_])
                ) if node not in methods and ast.unparse(owner) == ".".join(path):
                    keys.append(key)
        return keys

    def constants(self) -> list[Any]:
        """Returns the texts and numbers that are written in the expression."""
        return [node.value for node in ast.walk(self.tree) if isinstance(node, ast.Constant)]

    def words(self) -> set[str]:
        """Returns every name and key that the expression may read."""
        named = {getattr(node, "id", "") or getattr(node, "attr", "") for node in ast.walk(self.tree)}
        return named | {one for one in self.constants() if isinstance(one, str)}

    def regexes(self) -> list[str]:
        """Returns the regular expressions that are written out in calls of `matches`."""
        regexes = []
        for node in ast.walk(self.tree):
            match node:
                case ast.Call(ast.Name("matches"), [_, ast.Constant(str(regex))]):
                    regexes.append(regex)
        return regexes


def _syntax_advice(text: str) -> str:
    if text.count("'") % 2 or text.count('"') % 2:
        return ". YAML drops the rest of a line from ` #`. Put the expression on a line of its own, after `>`"
    if "&&" in text or "||" in text or re.search(r"!(?!=)", text):
        return ". Write and, or, not"
    return ". To compare, write ==" if re.search(r"(?<![<>=!])=(?!=)|===", text) else ""


class _RowFiller(ast.NodeTransformer):
    """Puts a dataset's cells in place of `{{column}}` after parsing, so that they cannot add code."""

    def __init__(self, row: Mapping[str, Any]) -> None:
        self._row = row
        self._regexes: set[ast.AST] = set()

    def visit_Call(self, node: ast.Call) -> ast.AST:
        if isinstance(node.func, ast.Name) and node.func.id == "matches":
            self._regexes.update(part for regex in node.args[1:] for part in ast.walk(regex))
        return self.generic_visit(node)

    def visit_Set(self, node: ast.Set) -> ast.AST:
        match node.elts:
            case [ast.Set(elts=[ast.Name(id=column)])]:
                return ast.copy_location(ast.Attribute(ast.Name("row", ast.Load()), column, ast.Load()), node)
        return self.generic_visit(node)

    def visit_Constant(self, node: ast.Constant) -> ast.AST:
        def cell(found: re.Match[str]) -> str:
            if found[1] not in self._row:
                raise ValueError(f"the dataset has no column {found[1]!r}. {suggestion(found[1], self._row)}")
            text = nfc(str(self._row[found[1]]))
            return re.escape(text) if node in self._regexes else text

        if isinstance(node.value, str):
            node.value = _COLUMN.sub(cell, node.value)
        return node


class _Validator:
    """Walks an expression, and lets through only the syntax, names and methods that it knows."""

    def __init__(self, expression: Expression, names: Mapping[str, FieldNames], depth: int = 0) -> None:
        self._expression, self._names, self._depth = expression, dict(names), depth

    def check(self, *nodes: ast.AST) -> None:
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise ValueError("the expression is nested too deeply")
        for node in nodes:
            check = getattr(self, f"_check_{type(node).__name__.lower()}", None)
            if check is not None:
                check(node)
            elif isinstance(node, ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp):
                self._check_loops(node)
            elif isinstance(node, _PLAIN_NODES) and None not in getattr(node, "keys", ()):
                self.check(*ast.iter_child_nodes(node))
            else:
                self._refuse(node)
        self._depth -= 1

    def _refuse(self, node: ast.AST, advice: str = "") -> NoReturn:
        what = self._expression.source(node) if isinstance(node, ast.expr) else type(node).__name__
        raise ValueError(f"an expression cannot use `{what}`" + (f". {advice}" if advice else ""))

    def _check_constant(self, node: ast.Constant) -> None:
        if not isinstance(node.value, str | int | float | None):
            self._refuse(node)
        if isinstance(node.value, str) and "\b" in node.value:
            raise ValueError(r"in Python, '\b' is a backspace. For a word's edge, write r'\b'")

    def _check_name(self, node: ast.Name) -> None:
        name = node.id
        if name in self._names:
            return
        if _SPELLINGS.get(name) in (*self._names, "True", "False", "None"):
            advice = f"Did you mean {_SPELLINGS[name]}?"
        elif name in STEP_FIELDS:
            advice = "It is a name of a step. Say which steps with `every`"
        elif name in RUN_FIELDS:
            advice = "It is a name of the whole run. Leave out `every`, or name an earlier step with `given`"
        elif name == "row":
            advice = "It needs a `dataset`"
        else:
            advice = suggestion(name, self._names, choices=False) or (
                f"The names are {', '.join(self._names)}. Text needs quotes"
                + (f", and an argument is args.{name}" if "args" in self._names else "")
            )
        raise ValueError(f"unknown name {name!r} in the expression. {advice}")

    def _check_attribute(self, node: ast.Attribute) -> None:
        if node.attr.startswith("__") and node.attr.endswith("__"):
            self._refuse(node, f"If it is a key, write [{node.attr!r}]")
        self.check(node.value)
        fields = self._fields_of(node.value)
        if fields is not None and node.attr not in fields:
            owner = self._expression.source(node.value)
            advice = f"Its fields are {', '.join(fields)}"
            if near := nearest(node.attr, fields, likeness=0.8):
                advice = f"Did you mean {near[0]!r}?"
            elif fields is STEP_FIELDS:
                advice += f". Did you mean {owner}.result.{node.attr} or {owner}.args.{node.attr}?"
            raise ValueError(f"{owner} has no field {node.attr!r}. {advice}")

    def _fields_of(self, node: ast.expr) -> FieldNames:
        if isinstance(node, ast.Subscript) and not isinstance(node.slice, ast.Slice):
            return self._item_fields(node.value)
        return self._names.get(node.id) if isinstance(node, ast.Name) else None

    def _item_fields(self, node: ast.expr) -> FieldNames:
        is_list_of_run = isinstance(node, ast.Name) and "turns" in self._names
        return _ITEM_FIELDS.get(getattr(node, "id", "")) if is_list_of_run else None

    def _check_compare(self, node: ast.Compare) -> None:
        for operator, right in zip(node.ops, node.comparators, strict=True):
            is_singleton = isinstance(right, ast.Constant) and isinstance(right.value, bool | None)
            if isinstance(operator, ast.Is | ast.IsNot) and not is_singleton:
                self._refuse(node, "`is` goes with None, True or False. Write == or !=")
        self.check(node.left, *node.comparators)

    def _check_call(self, node: ast.Call) -> None:
        match node.func:
            case ast.Name(id=name) if name not in FUNCTIONS:
                raise ValueError(
                    f"unknown function {name!r} in the expression. {suggestion(name, FUNCTIONS)}"
                )
            case ast.Name(id="matches"):
                self._check_matches(node)
            case ast.Attribute(attr=name) if name not in METHOD_NAMES:
                advice = "Write `x in y`" if name in ("contains", "includes") else ""
                advice = advice or suggestion(name, sorted(METHOD_NAMES))
                raise ValueError(f"unknown method {name!r} in the expression. {advice}")
            case ast.Attribute(value=owner):
                self.check(owner)
            case other if not isinstance(other, ast.Name):
                self._refuse(node)
        if any(keyword.arg in (None, "key") for keyword in node.keywords):
            self._refuse(node, "In place of key=, compare pairs: max((x.a, x.b) for x in y)")
        self.check(*node.args, *(keyword.value for keyword in node.keywords))

    def _check_matches(self, node: ast.Call) -> None:
        if len(node.args) != 2 or node.keywords or isinstance(node.args[0], ast.Constant):
            self._refuse(node, "Write matches(text, r'regex'), and (?i) in the regex to ignore case")
        if isinstance(regex := node.args[1], ast.Constant):
            self.check(regex)
            try:
                convert(YamlNode(str(regex.value), ""), re.Pattern[str], "the second argument of matches()")
            except CaseError as error:
                raise ValueError(str(error).removeprefix(": ")) from None

    def _check_formattedvalue(self, node: ast.FormattedValue) -> None:
        spec = ast.unparse(node.format_spec)[2:-1] if node.format_spec else ""
        if node.conversion != -1 or not _FORMAT.fullmatch(spec):
            raise ValueError("an f-string in an expression takes only plain formats, such as {x} or {x:,.2f}")
        self.check(node.value)

    def _check_loops(self, node: ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp) -> None:
        inner = _Validator(self._expression, self._names, self._depth + len(node.generators))
        for loop in node.generators:
            inner.check(loop.iter)
            targets = loop.target.elts if isinstance(loop.target, ast.Tuple) else [loop.target]
            fields = inner._item_fields(loop.iter)
            for target in targets:
                if not isinstance(target, ast.Name) or loop.is_async:
                    self._refuse(target)
                inner._names[target.id] = fields
            inner.check(*loop.ifs)
        inner.check(*((node.key, node.value) if isinstance(node, ast.DictComp) else (node.elt,)))
