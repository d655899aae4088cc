"""Validates a call's arguments against a JSON Schema that a trace recorded."""

import json
import re
from functools import lru_cache
from typing import TYPE_CHECKING, Any, cast

from otel_evals.rules.values import number_in

if TYPE_CHECKING:
    from jsonschema import ValidationError

    from otel_evals.rules.answer.json_schemas import SchemaValidator

_TYPE_NAMES = {
    str: ("string", "STRING"),
    int: ("integer", "number", "INTEGER", "NUMBER"),
    float: ("number", "NUMBER"),
    bool: ("boolean", "BOOLEAN"),
    list: ("array", "ARRAY"),
    dict: ("object", "OBJECT"),
    type(None): ("null", "NULL"),
}
_PLAIN_KEYWORDS = frozenset(
    {"type", "properties", "required", "additionalProperties", "items", "enum"}
    | {"$schema", "title", "description", "default", "format", "examples"}
)


class UnusableSchemaError(ValueError):
    """The recorded schema is invalid, or refers to one that was not recorded."""


def first_error(arguments: Any, schema: dict[str, Any], *, call_failed: bool) -> "ValidationError | None":
    """Returns a way in which the model broke the schema. Raises UnusableSchemaError and TooSlowError."""
    if plainly_fits(arguments, schema):
        return None
    validator = _validator(json.dumps(schema))
    if validator is None:
        raise UnusableSchemaError
    errors = validator.errors_in([arguments])
    return next((error for error in errors if call_failed or not _is_tolerated(error)), None)


def plainly_fits(value: Any, schema: Any) -> bool:
    """Returns True for most valid arguments, and never for invalid ones.

    jsonschema would add up to half to the time of a scan.
    """
    if type(schema) is not dict or not schema.keys() <= _PLAIN_KEYWORDS:
        return False
    if "type" in schema and schema["type"] not in _TYPE_NAMES.get(type(value), ()):
        return False
    if "enum" in schema and not (
        type(value) is str and type(schema["enum"]) is list and value in schema["enum"]
    ):
        return False
    if type(value) is list:
        return "items" not in schema or all(plainly_fits(item, schema["items"]) for item in value)
    return type(value) is not dict or _properties_fit(value, schema)


def _properties_fit(value: dict[str, Any], schema: dict[str, Any]) -> bool:
    described, required = schema.get("properties", {}), schema.get("required", [])
    if type(described) is not dict or type(required) is not list:
        return False
    return all(type(name) is str and name in value for name in required) and all(
        plainly_fits(item, described.get(name)) for name, item in value.items()
    )


def _is_tolerated(error: "ValidationError") -> bool:
    """Says whether a framework may have caused the error, in a call that did not fail.

    A tool's span has the arguments as the function got them: converted, with defaults and a context added.
    """
    if error.context:
        return any(map(_is_tolerated, error.context)) and (error.instance is None or _is_converted(error))
    if error.validator in ("additionalProperties", "unevaluatedProperties") or error.instance is None:
        return True
    if error.validator == "required":
        # OpenAI's strict mode lists optional arguments as required, and nulls are dropped on the way.
        schema, given = cast(dict[str, Any], error.schema), cast(dict[str, Any], error.instance)
        missing = (name for name in schema["required"] if name not in given)
        return all(_is_optional(schema.get("properties", {}).get(name)) for name in missing)
    return error.validator == "type" and _is_converted(error)


def _is_optional(schema: Any) -> bool:
    return isinstance(schema, dict) and ("default" in schema or '"null"' in json.dumps(schema))


def _is_converted(error: "ValidationError") -> bool:
    """Says whether the value is a number, a flag or a structure that was written as text."""
    value = error.instance
    if not isinstance(value, str):
        return False
    return number_in(value) is not None or value.lower() in ("true", "false") or value[:1] in ("[", "{")


@lru_cache(maxsize=256)
def _validator(schema: str) -> "SchemaValidator | None":
    # jsonschema is slow to import, and many traces record no schema.
    from otel_evals.rules.answer.json_schemas import validator_for_recorded

    # Gemini spells types in capitals.
    lowered = re.sub(r'("type": )("[A-Z]+")', lambda found: found[1] + found[2].lower(), schema)
    return validator_for_recorded(json.loads(lowered, object_hook=_without_nulls))


def _without_nulls(keywords: dict[str, Any]) -> dict[str, Any]:
    """SDKs write a keyword that is not set as null."""
    return {key: value for key, value in keywords.items() if value is not None or key in ("const", "default")}
