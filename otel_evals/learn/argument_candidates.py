"""Ideas from what steps were given: commands, edited paths and arguments.

Any two runs differ in some id or phrase, and a rule on that would catch one trace and nothing else.
"""

import glob
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice, pairwise, takewhile
from pathlib import PurePosixPath
from typing import Any

from otel_evals.coding.steps import commands_of, edits_of
from otel_evals.coding.tools import kind_of, words_of
from otel_evals.learn.candidates import MOST_TOOLS, Idea, Rank, named
from otel_evals.model.run import Run

_CHOICE = re.compile(r"[^\W\d][^\W\d-]*(-[^\W\d]+)*")
_SUBCOMMAND = re.compile(r"[a-z][a-z-]*")
_WITH_SUBCOMMANDS = frozenset(
    ("git", "npm", "pnpm", "yarn", "pip", "uv", "cargo", "go", "docker", "kubectl", "terraform", "gh", "helm")
)
_RISKY = ("rm", "sudo", "curl", "wget", "chmod", "kill", "git push", "git reset", "git clean", "npm publish")
_IDS = frozenset(("id", "ids", "uuid", "number", "code", "key"))
_FREE = _IDS | {"query", "q", "text", "pattern", "thought", "message", "content", "name", "limit", "offset"}
_LONGEST_VALUE = 40

_Values = dict[tuple[str, str], list[Any]]


class Details:
    """What the good runs did, gathered once."""

    def __init__(self, good: Sequence[Run]) -> None:
        self._programs = {program for run in good for program in _programs(run)}
        self._files = {name for run in good for name in _files(run)}
        self._inputs = {run.input for run in good}
        self._values = _values(good)

    def ideas(self, bad: Run) -> Iterator[Idea]:
        for program in islice((one for one in _programs(bad) if one not in self._programs), 4 * MOST_TOOLS):
            rank = Rank.FORBIDDEN if program in _RISKY else Rank.NARROW
            yield Idea(
                rank, {"never_calls": [{"command": f"{program}*" if " " in program else f"{program} *"}]}
            )
        same_task = self._inputs == {bad.input}
        for name in islice((one for one in _files(bad) if one not in self._files), MOST_TOOLS):
            entry = {"never_calls": [{"edits": f"**/{glob.escape(name)}"}]}
            yield Idea(Rank.DETAIL if same_task else Rank.NARROW, entry)
        for (tool, key), values in islice(_values([bad]).items(), 4 * MOST_TOOLS):
            yield from self._arguments(tool, key, values[:MOST_TOOLS], bad)

    def _arguments(self, tool: str, key: str, values: list[Any], bad: Run) -> Iterator[Idea]:
        usual, asked = self._values.get((tool, key), []), bad.input or ""

        def pattern(value: Any) -> list[dict[str, Any]]:
            return [{"tool": named(tool), "args": {key: value}}]

        if len(set(usual)) == 1 and self._inputs == {bad.input} and str(usual[0]) in asked:
            yield Idea(Rank.DETAIL, {"calls": pattern(usual[0])})
        if _FREE.intersection(words_of(key)[-1:]):
            return
        numbers = [one for one in usual if type(one) in (int, float)]
        for value in values:
            if isinstance(value, bool):
                yield Idea(Rank.DETAIL, {"never_calls": pattern(value)})
            elif isinstance(value, str):
                if _CHOICE.fullmatch(value) and value.lower() not in asked.lower() and len(set(usual)) <= 3:
                    yield Idea(Rank.NARROW, {"never_calls": pattern(value)})
            elif numbers and value >= 2 * max(numbers) > 0:
                yield Idea(Rank.NARROW, {"never_calls": pattern({"$min": 2 * max(numbers)})})


def same_arguments(bad: Run) -> Iterator[Idea]:
    """Checking one order and refunding another."""
    tools: dict[str, list[str]] = defaultdict(list)
    for tool, key in _values([bad]):
        if _IDS.intersection(words_of(key)[-1:]):
            tools[key].append(tool)
    for key, users in islice(tools.items(), MOST_TOOLS):
        for first, second in islice(pairwise(users), MOST_TOOLS):
            yield Idea(Rank.PRESENCE, {"before": [named(first), named(second)], "same": [key]})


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
    """Names alone, since each run may work in a folder of its own."""
    return list(
        dict.fromkeys(PurePosixPath(path).name for step in run.steps for path in edits_of(step).paths)
    )


def _values(runs: Sequence[Run]) -> _Values:
    """The short, plain values of each tool's arguments."""
    found: _Values = defaultdict(list)
    for step in (step for run in runs for step in run.steps):
        if isinstance(step.arguments, dict) and kind_of(step.tool) == "other":
            for key, value in step.arguments.items():
                if isinstance(value, int | float) or (
                    isinstance(value, str) and 0 < len(value) <= _LONGEST_VALUE
                ):
                    found[step.tool, key].append(value)
    return found
