"""Defines what an audit finds. These types are its JSON output, so a released field is kept for good."""

from typing import Literal

from msgspec import Struct, field

from otel_evals.model.results import Outcome, RuleInfo
from otel_evals.rules.damage.editor import DamageKind

Silence = Literal[
    "when_never_held",
    "no_step",
    "misspelt",
    "impossible_regex",
    "not_offered",
    "survived",
    "unseen_name",
    "undecided",
    "no_counterexample",
    "judge",
]
"""Why a rule never fired."""
UNTRIED: tuple[Silence, ...] = ("unseen_name", "undecided", "no_counterexample", "judge")
"""The reasons that say nothing against a rule."""


class Trial(Struct, kw_only=True):
    """One damage, over the runs that it could be done to."""

    kind: DamageKind
    damage: str
    caught: int = 0
    undecided: int = 0
    missed: int = 0
    rules: list[str] = field(default_factory=list)
    """Those that fired, blocking or not."""


class UnknownName(Struct, frozen=True, kw_only=True):
    """A tool or an argument that a rule names, and that no call or tool definition has."""

    name: str
    line: int | None
    nearest: str | None
    misspelt: bool
    """It is a letter or two away from `nearest`."""


class ImpossibleRegex(Struct, frozen=True, kw_only=True):
    """A regular expression that no text matches."""

    regex: str
    line: int | None


class SilentRule(Struct, frozen=True, kw_only=True):
    """A rule that failed neither a recorded run nor a damaged one."""

    rule: RuleInfo
    reason: Silence


class CaseAudit(Struct, kw_only=True):
    """What one case catches and misses."""

    case: str
    file: str | None
    verdict: Outcome
    """It fails if it catches nothing or holds a slip, and is inconclusive if it could not be tried."""
    runs: int
    failing_runs: int
    damaged_runs: int
    trials: list[Trial]
    never_fired: list[RuleInfo]
    not_tried: list[RuleInfo]
    """The judge's rules, and those for which no counterexample could be made."""
    silent_rules: list[SilentRule]
    """The rules of both lists, each with its reason."""
    unknown_tools: list[UnknownName]
    unknown_arguments: list[UnknownName]
    impossible_regexes: list[ImpossibleRegex]

    @property
    def slips(self) -> int:
        """The number of misspelt names and impossible regular expressions."""
        names = (*self.unknown_tools, *self.unknown_arguments)
        return sum(name.misspelt for name in names) + len(self.impossible_regexes)


class Audit(Struct, kw_only=True):
    """The audit of each case, and the worst verdict."""

    version: Literal[1] = 1
    verdict: Outcome
    cases: list[CaseAudit]
