"""Holds the built-in cases, one a finding, and writes them out as a policy for `check`."""

import re
from collections.abc import Mapping
from functools import cache
from importlib.resources import files

from otel_evals.cases import Case, parse_cases

OUTLIER = "outlier"
"""The one finding that is no case, since it takes many runs to tell."""

_CASE = re.compile(r"^  - case: (\w+)\n    description: (.+)\n(?:    .+\n)+", re.MULTILINE)


@cache
def _policy() -> str:
    return (files(__package__) / "findings.yaml").read_text(encoding="utf-8")


@cache
def built_in_cases() -> tuple[Case, ...]:
    """Returns the case of each finding, the gravest first. Each has one rule."""
    return tuple(parse_cases(_policy()))


@cache
def meanings() -> dict[str, str]:
    """Returns what a run with each finding did, the gravest first."""
    return dict(_CASE.findall(_policy())) | {OUTLIER: "took far more steps, tokens or time than its like"}


def policy_text(switched_off: Mapping[str, str]) -> str:
    """Returns the cases as YAML. Those in `switched_off` are commented out, each under its reason."""

    def written(case: re.Match[str]) -> str:
        if case[1] not in switched_off:
            return case[0]
        return f"  # Switched off: {switched_off[case[1]]}.\n" + re.sub(r"(?m)^  ", "  # ", case[0])

    return _CASE.sub(written, _policy())


def is_unedited_policy(content: bytes) -> bool:
    """Says whether a file is empty or as `policy_text` wrote it, so that replacing it loses no work."""
    text = content.decode(errors="replace")
    switched_off = {name: why for why, name in re.findall(r"# Switched off: (.+)\.\n  # - case: (\w+)", text)}
    return text in ("", policy_text(switched_off))
