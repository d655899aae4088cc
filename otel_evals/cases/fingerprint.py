"""A short hash of what a case means, so that a score cannot move unnoticed because the suite did."""

import hashlib
import json
import re
from collections.abc import Iterable
from typing import Any

from msgspec import Struct

from otel_evals.cases.case import Check
from otel_evals.cases.keys import CaseKeys
from otel_evals.rules.base import Rule
from otel_evals.rules.values import nfc
from otel_evals.yaml_source.converter import file_fields


def fingerprint(keys: CaseKeys, checks: Iterable[Check]) -> str:
    """Names, tags, comments, sections and the order of rules and keys do not count."""
    rules = sorted(
        _canonical([check.rule, check.info.severity, check.among, *_files_read(check.rule)])
        for check in checks
    )
    meaning = [keys.input and keys.input.strip(), keys.match, keys.min_pass_rate, keys.language, rules]
    if keys.allow_error:
        meaning.append("allow_error")
    return hashlib.sha256(_canonical(meaning).encode()).hexdigest()[:16]


def _files_read(rule: Rule) -> list[Any]:
    """A rule keeps the files that it read in a hidden mapping. Only their content counts."""
    hidden = (getattr(rule, name) for name in rule.__struct_fields__ if name.startswith("_"))
    return [list(files.values()) for files in hidden if isinstance(files, dict)]


def _canonical(value: Any) -> str:
    return json.dumps(_plain(value), sort_keys=True)


def _plain(value: Any) -> Any:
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
