"""Finds what a rule names and no run can have: tools, arguments, and matches of a regular expression."""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from otel_evals.audit.results import ImpossibleRegex, Silence, UnknownName
from otel_evals.cases.case import Check
from otel_evals.errors import nearest
from otel_evals.model.secrets import mask_secrets
from otel_evals.rules.damage.examples import cannot_match
from otel_evals.rules.damage.toolbox import Toolbox
from otel_evals.rules.values import glob_matcher

_LIKENESS = 0.75
_MISTYPED_LETTERS = 2


class Slips(NamedTuple):
    """What looks wrong in one rule, before any run is damaged."""

    tools: list[UnknownName]
    arguments: list[UnknownName]
    regexes: list[ImpossibleRegex]
    not_offered: bool
    """Recorded tool definitions show that one of the names does not exist."""

    @property
    def reason(self) -> Silence | None:
        """How these explain that the rule never fires, if they do."""
        names = (*self.tools, *self.arguments)
        if any(name.misspelt for name in names):
            return "misspelt"
        if self.regexes:
            return "impossible_regex"
        return "not_offered" if self.not_offered else "unseen_name" if names else None


def slips_in(check: Check, toolbox: Toolbox) -> Slips:
    """Holds the names and regular expressions of a rule against what the traces show."""
    line = check.info.line
    globs = dict.fromkeys(glob for pattern in check.patterns() for glob in pattern.tool if glob != "*")
    tools = [unknown for glob in globs for unknown in _unknown(glob, toolbox.tools, globs, line)]
    not_offered = bool(tools) and toolbox.has_definitions
    arguments: list[UnknownName] = []
    named = check.arguments_named()
    for argument in named:
        samples = toolbox.samples_for(argument.pattern)
        known, beside = toolbox.keys_for(argument), [one.name for one in named]
        for unknown in _unknown(argument.name, known, beside, line) if samples else ():
            arguments.append(unknown)
            not_offered |= all(sample.has_schema for sample in samples)
    regexes = [ImpossibleRegex(regex=regex, line=line) for regex in check.regexes() if cannot_match(regex)]
    return Slips(tools, list(dict.fromkeys(arguments)), regexes, not_offered)


def _are_siblings(name: str, other: str) -> bool:
    """Says whether two names differ as those of different tools do: `unlock` and `lock`, or `v1` and `v2`."""
    return name[:1].lower() != other[:1].lower() or re.sub(r"\d", "", name) == re.sub(r"\d", "", other)


def _unknown(
    name: str, known: Collection[str], beside: Collection[str], line: int | None
) -> Iterator[UnknownName]:
    """Yields the name if it is not known. It is no misspelling of one that stands beside it in the rule."""
    if name in known or any(map(glob_matcher(name), known)):
        return
    likely = next(iter(nearest(name, sorted(known), likeness=_LIKENESS)), None)
    others = [one for one in sorted(known) if one not in beside and not _are_siblings(name, one)]
    mistyped = nearest(name, others, likeness=max(_LIKENESS, 1 - _MISTYPED_LETTERS / len(name)))
    yield UnknownName(name=name, line=line, nearest=likely and mask_secrets(likely), misspelt=bool(mistyped))
