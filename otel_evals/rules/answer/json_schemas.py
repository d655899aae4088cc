"""JSON Schemas that are whole once their case has loaded. Nothing is ever fetched."""

import json
from collections.abc import Iterator
from difflib import get_close_matches
from fractions import Fraction
from math import isfinite
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

from jsonschema import Draft202012Validator, SchemaError, ValidationError, validators
from jsonschema.protocols import Validator
from jsonschema_specifications import REGISTRY as DRAFTS  # type: ignore[import-untyped]
from referencing import Registry, Resource, Specification
from referencing.exceptions import Unresolvable
from referencing.jsonschema import specification_with

from otel_evals.rules.values import nfc

_LIKENESS = 0.85
"""High enough that `minContains`, which jsonschema does not list, is not taken for `contains`."""


def gather(source: dict[str, Any] | str, folder: Path) -> dict[str, Any]:
    """The schema, then each local file that it refers to, by address. ValueError refuses it."""
    path = (folder / (source if isinstance(source, str) else "(inline)")).resolve()
    if isinstance(source, str) and "://" in source:
        raise ValueError(f"{source} is never fetched: save the schema beside the case and give its path")
    root = _read(path) if isinstance(source, str) else _composed(source)
    draft = _draft_of(root)
    schemas = {path.as_uri(): root}
    _require_valid(root, draft)
    if not isinstance(source, str):
        _refuse_misspellings(root, draft)
    while address := _first_unread_file(schemas, draft):
        schemas[address] = _read(Path(url2pathname(urlsplit(address).path)))
        _require_valid(schemas[address], draft)
    return schemas


def validator_of(schemas: dict[str, Any]) -> Validator:
    address, root = next(iter(schemas.items()))
    draft = _draft_of(root)
    exact = validators.extend(draft, {"multipleOf": _multiple_of})  # type: ignore[no-untyped-call]
    validator: Validator = exact({"$ref": address}, registry=_registry(schemas, draft))
    return validator


def _read(path: Path) -> Any:
    try:
        return _composed(json.loads(path.read_bytes()))
    except OSError as error:
        raise ValueError(f"cannot read the schema {path}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise ValueError(f"the schema {path} is not JSON: {error}") from None


def _composed(schema: Any) -> Any:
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
    """JSON Schema ignores a keyword that it does not know, so `require: [id]` would check nothing."""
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
            if near := get_close_matches(key.lower(), keywords, n=1, cutoff=_LIKENESS):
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
    """Follow every reference, so that a bad one refuses the case whatever an answer holds."""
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


def _multiple_of(validator: Validator, unit: float, number: Any, _: Any) -> Iterator[ValidationError]:
    """In decimal, as the JSON was written: in binary, 19.99 is no multiple of 0.01."""
    if not validator.is_type(number, "number"):
        return
    if (isinstance(number, float) and not isfinite(number)) or Fraction(str(number)) % Fraction(str(unit)):
        yield ValidationError(f"{number!r} is not a multiple of {unit}")
