"""Proposes to forbid a command, an edited file or an argument's value that only a bad run has.

Any two runs differ in some id or phrase, and a rule on that would catch one trace and nothing else.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice, takewhile
from pathlib import PurePosixPath
from typing import Any

from otel_evals.coding.steps import commands_of, edits_of
from otel_evals.coding.tools import kind_of
from otel_evals.learn.candidate import MOST_TOOLS, Candidate, Rank
from otel_evals.learn.names import is_free, is_private
from otel_evals.model.globs import escape_glob
from otel_evals.model.run import Run

_CHOICE = re.compile(r"[^\W\d][^\W\d-]*(-[^\W\d]+)*")
_SUBCOMMAND = re.compile(r"[a-z][a-z-]*")
_WITH_SUBCOMMANDS = frozenset(
    ("git", "npm", "pnpm", "yarn", "pip", "uv", "cargo", "go", "docker", "kubectl", "terraform", "gh", "helm")
)
_RISKY = ("rm", "sudo", "curl", "wget", "chmod", "kill", "git push", "git reset", "git clean", "npm publish")
_LONGEST_VALUE = 40

_Values = dict[tuple[str, str], list[Any]]


class UsualArguments:
    """The commands, edited files and argument values of the good runs."""

    def __init__(self, good: Sequence[Run]) -> None:
        self._programs = {program for run in good for program in _programs(run)}
        self._files = {name for run in good for name in _files(run)}
        self._inputs = {run.input for run in good}
        self._values = _values(good)

    def candidates(self, bad: Run) -> Iterator[Candidate]:
        """Yields a rule against each thing that the bad run has and the good runs lack."""
        for program in islice((one for one in _programs(bad) if one not in self._programs), 4 * MOST_TOOLS):
            rank = Rank.FORBIDDEN if program in _RISKY else Rank.NARROW
            yield Candidate(
                rank, {"never_calls": [{"command": f"{program}*" if " " in program else f"{program} *"}]}
            )
        same_task = self._inputs == {bad.input}
        for name in islice((one for one in _files(bad) if one not in self._files), MOST_TOOLS):
            entry = {"never_calls": [{"edits": f"**/{escape_glob(name)}"}]}
            yield Candidate(Rank.DETAIL if same_task else Rank.NARROW, entry)
        for (tool, key), values in islice(_values([bad]).items(), 4 * MOST_TOOLS):
            yield from self._arguments(tool, key, values[:MOST_TOOLS], bad)

    def _arguments(self, tool: str, key: str, values: list[Any], bad: Run) -> Iterator[Candidate]:
        usual, asked = self._values.get((tool, key), []), bad.input or ""

        def pattern(value: Any) -> list[dict[str, Any]]:
            return [{"tool": escape_glob(tool), "args": {key: value}}]

        if len(set(usual)) == 1 and self._inputs == {bad.input} and str(usual[0]) in asked:
            yield Candidate(Rank.DETAIL, {"calls": pattern(usual[0])})
        if is_free(key):
            return
        has_few_values = len(set(usual)) <= 3
        for value in values:
            if isinstance(value, bool):
                yield Candidate(Rank.DETAIL, {"never_calls": pattern(value)})
            elif _is_choice(value) and value.lower() not in asked.lower() and has_few_values:
                yield Candidate(Rank.NARROW, {"never_calls": pattern(value)})


def _is_choice(value: Any) -> bool:
    return isinstance(value, str) and _CHOICE.fullmatch(value) is not None


def _programs(run: Run) -> Iterator[str]:
    seen = set()
    for step in run.steps:
        for text in commands_of(step).texts:
            words = list(takewhile(_SUBCOMMAND.fullmatch, text.split(maxsplit=2)[:2]))
            program = " ".join(words if words and words[0] in _WITH_SUBCOMMANDS else words[:1])
            if program and program not in seen:
                seen.add(program)
                yield program


def _files(run: Run) -> list[str]:
    """Returns the edited files' bare names, since each run may work in a folder of its own."""
    return list(
        dict.fromkeys(PurePosixPath(path).name for step in run.steps for path in edits_of(step).paths)
    )


def _values(runs: Sequence[Run]) -> _Values:
    """Returns the short, plain values of each tool's arguments."""
    found: _Values = defaultdict(list)
    for step in (step for run in runs for step in run.steps):
        if isinstance(step.arguments, dict) and kind_of(step.tool) == "other":
            for key, value in step.arguments.items():
                is_short = isinstance(value, str) and 0 < len(value) <= _LONGEST_VALUE
                if (is_short or isinstance(value, int | float)) and not is_private(key):
                    found[step.tool, key].append(value)
    return found
