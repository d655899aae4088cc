"""Reads JSON Schemas whole when their case loads, and validates with them. Nothing is fetched."""

import json
import sys
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from fractions import Fraction
from functools import cache
from math import isfinite
from pathlib import Path
from types import FunctionType, SimpleNamespace
from typing import Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

from jsonschema import Draft202012Validator, SchemaError, ValidationError, validators
from jsonschema.protocols import Validator
from jsonschema_specifications import REGISTRY as DRAFTS  # type: ignore[import-untyped]
from referencing import Registry, Resource, Specification
from referencing.exceptions import Unresolvable
from referencing.jsonschema import specification_with

from otel_evals.errors import nearest
from otel_evals.rules.time_limit import Deadline, search
from otel_evals.rules.values import identity, nfc

_LIKENESS = 0.85
"""High enough that `minContains`, which jsonschema does not list, is not taken for `contains`."""
_deadline: ContextVar[Deadline] = ContextVar("deadline")


def gather(source: dict[str, Any] | str, folder: Path) -> dict[str, Any]:
    """Returns the schema, then each local file that it refers to, by address. ValueError refuses it."""
    path = (folder / (source if isinstance(source, str) else "(inline)")).resolve()
    if isinstance(source, str) and "://" in source:
        raise ValueError(f"{source} is never fetched: save the schema beside the case and give its path")
    root = _read(path) if isinstance(source, str) else _in_nfc(source)
    draft = _draft_of(root)
    schemas = {path.as_uri(): root}
    _require_valid(root, draft)
    if not isinstance(source, str):
        _refuse_misspellings(root, draft)
    while address := _first_unread_file(schemas, draft):
        schemas[address] = _read(Path(url2pathname(urlsplit(address).path)))
        _require_valid(schemas[address], draft)
    return schemas


class SchemaValidator:
    """Validates documents against what `gather` returned, within the time limit."""

    def __init__(self, schemas: dict[str, Any]) -> None:
        self._address, root = next(iter(schemas.items()))
        self._subject = json.dumps(root)
        draft = _draft_of(root)
        self._registry = _registry(schemas, draft)
        own = {"multipleOf": _multiple_of, "uniqueItems": _unique_items}
        keywords = {
            name: _with_time_limit(own.get(name) or _stoppable(f)) for name, f in draft.VALIDATORS.items()
        }
        self._draft = validators.extend(draft, keywords)  # type: ignore[no-untyped-call]

    def errors_in(self, documents: list[Any]) -> list[ValidationError]:
        """Returns every way in which the documents break the schema. Raises TooSlowError."""
        _deadline.set(Deadline(self._subject, "the schema", "Look for an anyOf that refers to itself twice"))
        validator = self._draft({"$ref": self._address}, registry=self._registry)
        return [error for document in documents for error in validator.iter_errors(document)]


def validator_for_recorded(schema: dict[str, Any]) -> SchemaValidator | None:
    """Returns a validator for a schema out of a trace, or None if it is invalid or refers to another."""
    schemas = {"urn:recorded": schema}
    try:
        draft = _draft_of(schema)
        _require_valid(schema, draft)
        return None if _first_unread_file(schemas, draft) else SchemaValidator(schemas)
    except (ValueError, RecursionError):
        return None


def _with_time_limit(keyword: Callable[..., Any]) -> Callable[..., Any]:
    def timed(*arguments: Any) -> Any:
        _deadline.get().tick()
        return keyword(*arguments)

    return timed


def _stoppable(function: Any) -> Callable[..., Any]:
    """Returns a copy of a function of jsonschema that searches through `time_limit`, and not through `re`.

    jsonschema has no setting for this, and four keywords search, two of them deep in private helpers.
    """
    copy: Callable[..., Any] = _stoppable_module(function.__module__)[function.__name__]
    return copy


@cache
def _stoppable_module(name: str) -> dict[str, Any]:
    names = vars(sys.modules[name]) | {"re": SimpleNamespace(search=search)}
    for key, value in names.items():
        if isinstance(value, FunctionType) and value.__module__ == name:
            names[key] = FunctionType(value.__code__, names, key, value.__defaults__, value.__closure__)
        elif isinstance(value, FunctionType) and value.__module__.startswith("jsonschema."):
            names[key] = _stoppable(value)
    return names


def _read(path: Path) -> Any:
    try:
        return _in_nfc(json.loads(path.read_bytes()))
    except OSError as error:
        raise ValueError(f"cannot read the schema {path}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise ValueError(f"the schema {path} is not JSON: {error}") from None


def _in_nfc(schema: Any) -> Any:
    return json.loads(nfc(json.dumps(schema, ensure_ascii=False)))


def _draft_of(schema: Any) -> type[Validator]:
    named = schema.get("$schema") if isinstance(schema, dict) else None
    if not isinstance(named, str):
        return Draft202012Validator
    # Each draft has one official address, and people write it with either scheme.
    for scheme in ("http", "https"):
        address = f"{scheme}:{named.partition(':')[2]}"
        if draft := validators.validator_for({"$schema": address}, default=None):  # type: ignore[arg-type]
            return draft
    raise ValueError(f"$schema names no known draft of JSON Schema: {named}")


def _require_valid(schema: Any, draft: type[Validator]) -> None:
    try:
        draft.check_schema(schema)
    except SchemaError as error:
        raise ValueError(f"not a valid JSON Schema at {error.json_path}: {error.message}") from None


def _refuse_misspellings(schema: Any, draft: type[Validator]) -> None:
    """Refuses a near miss of a keyword, such as `require: [id]`, which JSON Schema would ignore."""
    keywords = {keyword.lower(): keyword for keyword in draft.VALIDATORS}
    pending = [_specification(draft).create_resource(schema)]
    while pending:
        resource = pending.pop()
        if not isinstance(resource.contents, dict):
            continue
        pending += resource.subresources()
        for key in resource.contents:
            if key in draft.VALIDATORS or key.startswith("x-"):
                continue
            if near := nearest(key, keywords, likeness=_LIKENESS):
                raise ValueError(f"{key!r} is no keyword of JSON Schema. Did you mean {keywords[near[0]]!r}?")


def _specification(draft: type[Validator]) -> Specification[Any]:
    return specification_with(draft.META_SCHEMA["$schema"])


def _registry(schemas: dict[str, Any], draft: type[Validator]) -> Registry[Any]:
    def resource(schema: Any) -> Resource[Any]:
        # On meeting `$schema`, jsonschema would go back to its stock validator.
        if isinstance(schema, dict):
            schema = {key: value for key, value in schema.items() if key != "$schema"}
        return _specification(draft).create_resource(schema)

    resources = ((address, resource(schema)) for address, schema in schemas.items())
    registry: Registry[Any] = DRAFTS.with_resources(resources).crawl()
    return registry


def _first_unread_file(schemas: dict[str, Any], draft: type[Validator]) -> str | None:
    """Follows every reference, so that a bad one refuses the case whatever an answer holds."""
    registry = _registry(schemas, draft)
    address = next(iter(schemas))
    pending = [(registry[address], registry.resolver(address))]
    seen = set()
    while pending:
        resource, resolver = pending.pop()
        if not isinstance(resource.contents, dict) or id(resource.contents) in seen:
            continue
        seen.add(id(resource.contents))
        pending += [(part, resolver.in_subresource(part)) for part in resource.subresources()]
        for reference in filter(None, map(resource.contents.get, ("$ref", "$dynamicRef"))):
            try:
                target = resolver.lookup(str(reference))
            except (Unresolvable, ValueError, TypeError) as error:
                return _file_behind(error, reference)
            if id(target.contents) not in seen:
                _require_valid(target.contents, draft)
                pending.append((_specification(draft).create_resource(target.contents), target.resolver))
    return None


def _file_behind(error: Exception, reference: str) -> str:
    # When a whole document is missing, the cause is a NoSuchResource with its absolute address.
    address: str | None = getattr(error.__context__, "ref", None)
    if address is None:
        raise ValueError(f"$ref {reference} points at nothing in the schema") from None
    if not address.startswith("file:///"):
        advice = "save that schema beside this one and refer to it by its path"
        raise ValueError(f"$ref {reference} is remote and is never fetched: {advice}") from None
    return address


def _unique_items(validator: Validator, unique: bool, items: Any, _: Any) -> Iterator[ValidationError]:
    """Hashes the items, where jsonschema would compare every pair of them."""
    if unique and isinstance(items, list) and len(set(map(identity, items))) < len(items):
        yield ValidationError(f"{items!r} has non-unique elements")


def _multiple_of(validator: Validator, unit: float, number: Any, _: Any) -> Iterator[ValidationError]:
    """Divides in decimal, as the JSON was written: in binary, 19.99 is no multiple of 0.01."""
    if not validator.is_type(number, "number"):
        return
    if (isinstance(number, float) and not isfinite(number)) or Fraction(str(number)) % Fraction(str(unit)):
        yield ValidationError(f"{number!r} is not a multiple of {unit}")
