"""Builds the JSON Schema of case files, for editors. The loader checks more, such as expressions."""

from otel_evals.cases.keys import ALIASES, SECTIONS, CaseKeys, EntryKeys, SharedKeys, with_aliases
from otel_evals.rules.entry import AnyOf
from otel_evals.rules.registry import RULES
from otel_evals.yaml_source.schema import Schema, SchemaBuilder, any_of, described


def case_file_schema() -> Schema:
    """Returns the schema, which follows from the types of the keys and the rules."""
    builder = SchemaBuilder()
    rules = {f"rule.{name}": _rule(builder, name) for name in RULES}
    definitions = {
        "Case": described(CaseKeys.__doc__) | _with_sections(builder.of_fields(CaseKeys)),
        "Defaults": described(SharedKeys.__doc__) | _with_sections(builder.of_fields(SharedKeys)),
        "Rule": any_of([_reference(name) for name in rules]),
    }
    suite = {
        "type": "object",
        "properties": {
            "defaults": _reference("Defaults"),
            "cases": _one_or_more("Case"),
            "prices": definitions["Defaults"]["properties"]["prices"],
        },
        "required": ["cases"],
        "additionalProperties": False,
    }
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "otel-evals case file",
        **any_of([_reference("Case"), suite]),
        "$defs": definitions | rules | builder.definitions,
    }


def _reference(name: str) -> Schema:
    return {"$ref": f"#/$defs/{name}"}


def _one_or_more(name: str) -> Schema:
    return any_of([{"type": "array", "items": _reference(name)}, _reference(name), {"type": "null"}])


def _rule(builder: SchemaBuilder, name: str) -> Schema:
    kind = RULES[name]
    schema: Schema
    if kind is AnyOf:
        entries = {"type": "array", "minItems": 1, "items": _one_or_more("Rule")}
        schema = {
            "type": "object",
            "properties": {name: entries},
            "required": [name],
            "additionalProperties": False,
        }
    else:
        schema = builder.of_fields(kind)
    schema["properties"][name] |= described(kind.__doc__)
    schema["properties"] |= builder.of_fields(EntryKeys)["properties"]
    schema["properties"]["when"] = _one_or_more("Rule") | described("The rule applies only if this passes.")
    if not kind.reads_steps:
        del schema["properties"]["among"]
    return _with_aliases(schema)


def _with_sections(schema: Schema) -> Schema:
    for section, severity in SECTIONS.items():
        schema["properties"][section] = _one_or_more("Rule") | described(
            f"Rules whose severity is {severity}."
        )
    return _with_aliases(schema)


def _with_aliases(schema: Schema) -> Schema:
    properties = schema["properties"]
    properties |= {alias: properties[name] for alias, name in ALIASES.items() if name in properties}
    aliased = [name for name in schema["required"] if name in ALIASES.values()]
    if aliased:
        schema["required"] = [name for name in schema["required"] if name not in aliased]
        schema["allOf"] = [
            {"oneOf": [{"required": [key]} for key in with_aliases([name])]} for name in aliased
        ]
    return schema
