"""What is released keeps working, so the public surface changes only by adding lines to one list."""

import inspect
import json
import re
from importlib import import_module

import click

import otel_evals
from otel_evals.cli import _COMMANDS

from support.process import FIXTURES, ROOT

LISTED = FIXTURES / "released" / "surface.txt"


def python_names():
    for name in otel_evals.__all__:
        value = getattr(otel_evals, name)
        yield f"python {name}"
        yield from parameters(name, value) if inspect.isfunction(value) else ()
    for name in ("assert_rules", "assert_case", "watch"):
        yield from parameters(f"Trajectory.{name}", getattr(otel_evals.Trajectory, name))
    manual = (ROOT / "docs/reference/python.md").read_text(encoding="utf-8")
    for kind, listed in re.findall(r"^\| `(Case|Run|Step|Gap)` \| (.+) \|$", manual, re.MULTILINE):
        for attribute in re.findall(r"`(\w+)", listed):
            assert hasattr(getattr(otel_evals, kind), attribute)
            yield f"python {kind}.{attribute}"


def parameters(name, function):
    for place, one in enumerate(inspect.signature(function).parameters.values()):
        position = "keyword" if one.kind is one.KEYWORD_ONLY else place
        yield f"python {name}({one.name}) {position}"


def flags():
    for name in _COMMANDS:
        yield f"command {name}"
        for one in import_module(f"otel_evals.cli.{name}").command.params:
            yield from (f"command {name} {flag}" for flag in one.opts if isinstance(one, click.Option))


def keys_under(node, path, definitions, entered=()):
    """Yield the path of every key in a schema, through each reference to one of `definitions` once."""
    if not isinstance(node, dict):
        return
    name = node.get("$ref", "").rpartition("/")[2]
    if name in definitions and name not in entered:
        yield from keys_under(definitions[name], path, definitions, (*entered, name))
    parts = [(f"{path}.{key}", value) for key, value in node.get("properties", {}).items()]
    yield from (key for key, _ in parts)
    parts += [(f"{path}[]", node.get("items")), (f"{path}.*", node.get("additionalProperties"))]
    parts += [(path, one) for word in ("anyOf", "oneOf", "allOf") for one in node.get(word, ())]
    parts += [(path, node.get(word)) for word in ("then", "else")]
    for place, part in parts:
        yield from keys_under(part, place, definitions, entered)


def schema_keys():
    for file in sorted((ROOT / "schemas").glob("*.schema.json")):
        schema, name = json.loads(file.read_text(encoding="utf-8")), file.name.partition(".")[0]
        definitions = schema.get("$defs") or schema.get("definitions", {})
        if name == "case":
            # Rules and patterns nest in each other, so a case's keys are listed by their object's name.
            objects = {"file": schema} | definitions
            keys = [key for title, one in objects.items() for key in keys_under(one, title, {})]
        else:
            keys = keys_under(schema, "$", definitions)
        yield from (f"key {name} {key}" for key in keys)


def surface():
    return sorted({*python_names(), *flags(), *schema_keys()})


def test_nothing_released_is_lost_and_nothing_is_added_by_accident():
    listed = set(LISTED.read_text(encoding="utf-8").splitlines())
    found = set(surface())
    lost, added = "\n".join(sorted(listed - found)), "\n".join(sorted(found - listed))
    assert not lost, f"these were released, and must keep working:\n{lost}"
    assert not added, f"if these are meant to last, `make surface` adds them to {LISTED.name}:\n{added}"


def list_additions():
    """Adds what is new to the list, and prints it. No line is removed, so a lost name still fails."""
    listed = set(LISTED.read_text(encoding="utf-8").splitlines())
    added = set(surface()) - listed
    LISTED.write_text("".join(f"{line}\n" for line in sorted(listed | added)), encoding="utf-8", newline="\n")
    for line in sorted(added):
        print(f"+ {line}")


if __name__ == "__main__":
    list_additions()
