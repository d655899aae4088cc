"""Hashes what a case means, so that a score cannot move unnoticed because the suite did."""

import hashlib
import json
import re
from collections.abc import Iterable
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from otel_evals.cases.case import Case, Check
from otel_evals.cases.keys import CaseKeys
from otel_evals.model.results import Severity
from otel_evals.rules.base import Rule
from otel_evals.rules.custom import Python
from otel_evals.rules.entry import Entry
from otel_evals.rules.steps.require import ExpressionText
from otel_evals.rules.values import nfc
from otel_evals.yaml_source.converter import file_fields


def fingerprint(keys: CaseKeys, checks: Iterable[Check]) -> str:
    """Returns the hash. Names, tags, reasons, sections and the order of rules and keys do not count."""
    rules = sorted(_canonical(_meaning(check, check.info.severity)) for check in checks)
    inputs = [text.strip() for text in keys.input or ()]
    meaning = [
        inputs[0] if len(inputs) == 1 else inputs or None,
        keys.match,
        keys.min_pass_rate,
        keys.language,
        rules,
    ]
    if keys.allow_error:
        meaning.append("allow_error")
    return _digest(meaning)


def template_fingerprint(case: Case) -> str:
    """Returns the hash of a case with a dataset, from its text before any row is filled in."""
    rules = sorted([check.info.text, check.info.severity] for check in case.checks)
    return _digest(["dataset", case.inputs, case.min_pass_rate, case.allow_error, rules])


def _digest(meaning: list[Any]) -> str:
    return hashlib.sha256(_canonical(meaning).encode()).hexdigest()[:16]


def _meaning(entry: Entry, severity: Severity | None = None) -> list[Any]:
    """Returns what an entry means. Keys that an entry does not use are left out, as later ones will be."""
    rule = replace(entry.rule, name=None) if isinstance(entry.rule, Python) else entry.rule
    used = [{key: value} for key, value in (("when", entry.when), ("turn", entry.turn)) if value]
    return [rule, severity, entry.among, *_taken_from_outside(rule), *used]


def _taken_from_outside(rule: Rule) -> list[Any]:
    """Returns the files and prices that a rule keeps in hidden mappings. Only their content counts."""
    hidden = (getattr(rule, name) for name in rule.__struct_fields__ if name.startswith("_"))
    return [list(mapping.values()) for mapping in hidden if isinstance(mapping, dict)]


def _canonical(value: Any) -> str:
    return json.dumps(_plain(value), sort_keys=True)


def _plain(value: Any) -> Any:
    if isinstance(value, Entry):
        return _plain(_meaning(value))
    if isinstance(value, ExpressionText):
        return " ".join(nfc(value.text).split())
    if isinstance(value, Struct):
        # Defaults are left out, so that an option added in a later release changes no fingerprint.
        fields = file_fields(type(value)).items()
        return {
            key: _plain(own) for key, field in fields if (own := getattr(value, field.name)) != field.default
        }
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float) and value.is_integer():
        return int(value)
    if value is None or isinstance(value, int | float):
        return value
    return nfc(value.pattern if isinstance(value, re.Pattern) else str(value))
