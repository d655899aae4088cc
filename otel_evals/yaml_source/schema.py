"""Builds the JSON Schema of what the converter accepts, from the same types and their docstrings.

A struct with `from_node` may have a class variable `shorthand`, a type that it takes besides its fields,
or `written_as`, a type that it takes in their place.
"""

import ast
import inspect
import re
import textwrap
from itertools import pairwise
from types import NoneType
from typing import Any, Literal

from msgspec import Struct

from otel_evals.yaml_source.converter import BOOLEANS, TEXTS, Alternative, alternatives, file_fields

Schema = dict[str, Any]

_SCALARS = {NoneType: "null", int: "integer", float: "number"}
_BOUNDS = {"ge": "minimum", "gt": "exclusiveMinimum", "le": "maximum"}


class SchemaBuilder:
    """Builds schemas of types, and collects the definitions that they refer to."""

    def __init__(self) -> None:
        self.definitions: dict[str, Schema] = {}
        """The document's `$defs`."""

    def of(self, wanted: Any) -> Schema:
        return any_of([self._of_choice(choice) for choice in alternatives(wanted)])

    def of_fields(self, struct: type[Struct]) -> Schema:
        notes = field_docstrings(struct)
        fields = file_fields(struct)
        return {
            "type": "object",
            "properties": {
                key: self.of(field.type) | described(notes.get(field.name)) for key, field in fields.items()
            },
            "required": [key for key, field in fields.items() if field.required],
            "additionalProperties": False,
        }

    def _of_choice(self, choice: Alternative) -> Schema:
        kind = choice.kind
        if kind is Any:
            return {}
        if kind is Literal:
            return {"enum": [spelling for value in choice.arguments for spelling in _spellings(value)]}
        if kind is bool:
            return {"enum": [*_spellings(True), *_spellings(False)]}
        if kind in _SCALARS:
            return {"type": _SCALARS[kind]} | _limits(choice, _BOUNDS)
        if kind in TEXTS:
            limits = _limits(choice, {"min_length": "minLength"})
            return {"type": ["string", "number", "boolean"]} | limits
        if kind is tuple:
            return self._of_list(choice)
        if choice.is_struct:
            return self._reference(kind)
        return {"type": "object", "additionalProperties": self.of(choice.arguments[1])}

    def _of_list(self, choice: Alternative) -> Schema:
        if choice.fixed_length:
            items = [self.of(wanted) for wanted in choice.arguments]
            return {"type": "array", "prefixItems": items, "minItems": len(items), "maxItems": len(items)}
        item = self.of(choice.arguments[0])
        listed: Schema = {"type": "array", "items": item} | _limits(choice, {"min_length": "minItems"})
        return listed if listed.get("minItems", 0) > 1 else any_of([listed, item])

    def _reference(self, struct: Any) -> Schema:
        if struct.__name__ not in self.definitions:
            if hasattr(struct, "written_as"):
                schema = self.of(struct.written_as)
            elif hasattr(struct, "shorthand"):
                schema = any_of([self.of(struct.shorthand), self.of_fields(struct)])
            else:
                schema = self.of_fields(struct)
            self.definitions[struct.__name__] = described(struct.__doc__) | schema
        return {"$ref": f"#/$defs/{struct.__name__}"}


def any_of(schemas: list[Schema]) -> Schema:
    flat = [one for schema in schemas for one in (schema["anyOf"] if list(schema) == ["anyOf"] else [schema])]
    return flat[0] if len(flat) == 1 else {"anyOf": flat}


def described(docstring: str | None) -> Schema:
    """Returns a docstring's first paragraph as a schema's description."""
    return {"description": " ".join(re.split(r"\n\s*\n", docstring.strip())[0].split())} if docstring else {}


def _spellings(value: Any) -> list[Any]:
    words = [word for word, meaning in BOOLEANS.items() if meaning is value and word not in ("true", "false")]
    return [value, *words]


def _limits(choice: Alternative, keywords: dict[str, str]) -> Schema:
    found = (
        (keyword, getattr(meta, name)) for meta in choice.constraints for name, keyword in keywords.items()
    )
    return {keyword: limit for keyword, limit in found if limit is not None}


def field_docstrings(struct: type[Struct]) -> dict[str, str]:
    """Reads each field's docstring from the source, since Python keeps none."""
    notes = {}
    for base in reversed(struct.__mro__):
        if inspect.get_annotations(base):
            definition = ast.parse(textwrap.dedent(inspect.getsource(base))).body[0]
            for pair in pairwise(ast.iter_child_nodes(definition)):
                match pair:
                    case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(
                        value=ast.Constant(value=str(text))
                    ):
                        notes[name] = text
    return notes
