"""Defines a candidate, which is a rule that might go into the draft, and writes it as YAML."""

import re
from enum import IntEnum
from typing import Any, NamedTuple

from otel_evals.model.globs import escape_glob
from otel_evals.yaml_source import one_line

MOST_TOOLS = 12
"""How many tools of a run give candidates of one kind."""
MANY_RUNS = 20
"""From this many good runs on, they are taken to be unsorted, and a few may break a proposed rule."""
_PLAIN_EXPRESSION = re.compile(r"[a-z](?!.*(: | #)).*[^:]")


class Rank(IntEnum):
    """How well a rule should hold on runs not yet seen, best first."""

    HABIT = 0
    """Worth asking of any agent, such as `no_loops`."""
    FORBIDDEN = 1
    ORDER = 2
    VALUE = 3
    PRESENCE = 4
    BUDGET = 5
    DETAIL = 6
    """Tells the bad run apart by something that seldom is the fault."""
    NARROW = 7
    """Leaves the good runs no room to vary."""
    GUESS = 8
    """Had no good run to be tried on."""
    LAST_RESORT = 9


class Candidate(NamedTuple):
    """A rule to try. Nothing is believed of it until it has been checked on the runs."""

    rank: Rank
    entry: dict[str, Any]
    """As a case file has it."""
    section: str = "trajectory"

    @property
    def key(self) -> str:
        """The entry on one line, as it may follow a dash."""
        return one_line(self.entry)[1:-1] if len(self.entry) == 1 else one_line(self.entry)

    def lines(self) -> list[str]:
        """Returns the entry as an item of its section."""
        first, *rest = (f"{key}: {_as_yaml(key, value)}" for key, value in self.entry.items())
        return [f"- {first}", *(f"  {line}" for line in rest)]


def _as_yaml(key: str, value: Any) -> str:
    # An expression reads better without quotes, which would double its backslashes.
    is_plain = key == "require" and value.isprintable() and _PLAIN_EXPRESSION.fullmatch(value)
    return str(value) if is_plain else one_line(value)


def succeeding(tool: str) -> dict[str, Any]:
    """Returns the pattern for a call of this tool that did not fail."""
    return {"tool": escape_glob(tool), "status": "ok"}


def nearly_all(total: int) -> int:
    """Returns how many of so many runs or calls must keep a rule that is no plain habit."""
    return total - total // 50
