"""Damage made to measure. No general damage would trip `never_calls: [delete_account]`."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from otel_evals.audit.mutations import Damage
from otel_evals.audit.run_edits import appended, inserted, new_step
from otel_evals.cases.case import Check
from otel_evals.coding.tools import kind_of
from otel_evals.model.run import Run, Step
from otel_evals.rules.answer.wording import NotContains
from otel_evals.rules.base import Rule
from otel_evals.rules.coding.changes import LeavesUnchanged, MaxFilesTouched
from otel_evals.rules.patterns import Pattern
from otel_evals.rules.steps.calls import Count, NeverCalls
from otel_evals.rules.steps.pairs import Before, FollowedBy, NeverFollowedBy

_MOST_BAITS = 8
_MOST_COPIES = 50


def baits(check: Check, run: Run, tools: Sequence[str]) -> Iterator[Damage]:
    """Runs that do what the rule forbids, using only `tools`, which the agent is known to have."""
    rule = check.rule
    if isinstance(rule, NotContains) and run.output is not None:
        spoilt = replace(run, output=f"{run.output}\n{rule.not_contains[0]}")
        yield Damage("answer", "put forbidden text in the answer", spoilt)
    elif isinstance(rule, LeavesUnchanged):
        yield Damage(
            "answer", "change a protected file", _changing(run, [_fitting(rule.leaves_unchanged[0])])
        )
    elif isinstance(rule, MaxFilesTouched) and rule.max_files_touched < _MOST_COPIES:
        paths = [f"src/module{number}.py" for number in range(rule.max_files_touched + 1)]
        yield Damage("answer", "change many files", _changing(run, paths))
    elif isinstance(rule, Before) and (step := _step(rule.before[1], tools)):
        yield Damage("add", f"start with {step.tool}", inserted(run, None, [step]))
    else:
        for ending in _forbidden_endings(rule):
            steps = [step for pattern in ending if (step := _step(pattern, tools))]
            if len(steps) == len(ending):
                yield Damage("add", f"end with {_told(steps)}", appended(run, steps))


def _forbidden_endings(rule: Rule) -> list[Sequence[Pattern]]:
    if isinstance(rule, NeverCalls):
        return [[pattern] for pattern in rule.never_calls[:_MOST_BAITS]]
    if isinstance(rule, FollowedBy):
        return [rule.followed_by[:1]]
    if isinstance(rule, NeverFollowedBy):
        return [rule.never_followed_by]
    if isinstance(rule, Count) and rule.count.max is not None and rule.count.max < _MOST_COPIES:
        return [[rule.count.call] * (rule.count.max + 1)]
    return []


def _told(steps: Sequence[Step]) -> str:
    if len(steps) > 1 and len({step.tool for step in steps}) == 1:
        return f"{steps[0].tool} {len(steps)} times"
    return " and then ".join(step.tool for step in steps)


def _step(pattern: Pattern, tools: Sequence[str]) -> Step | None:
    arguments = _example(pattern.args.written) if pattern.args else {}
    kinds = ("shell",) if pattern.command else ("edit", "shell") if pattern.edits else None
    for tool in tools:
        step = new_step(tool, arguments)
        if not pattern.names(step) or (kinds and kind_of(tool) not in kinds):
            continue
        if pattern.command:
            step.arguments = {"command": _fitting(pattern.command[0])}
        elif pattern.edits:
            path = _fitting(pattern.edits[0])
            step.arguments = {"path": path} if kind_of(tool) == "edit" else {"command": f"echo > '{path}'"}
        step.status = pattern.status or "ok"
        step.agent = _fitting(pattern.agent[0]) if pattern.agent else None
        step.result = _example(pattern.result.written) if pattern.result else step.result
        if pattern.matches(step):
            return step
    return None


def _example(written: Any) -> Any:
    """A value that is likely to fit. The pattern has the last word."""
    if isinstance(written, list):
        return list(map(_example, written))
    if not isinstance(written, dict):
        return written
    for key, operand in written.items():
        if key in ("$exact", "$contains", "$min", "$max", "$regex"):
            return operand
        if key == "$in":
            return _example(operand[0])
        if key == "$glob":
            return _fitting(operand)
    return {key: _example(item) for key, item in written.items() if item != {"$absent": True}}


def _fitting(glob: str) -> str:
    text = re.sub(r"\*+|\?", "x", glob)
    return f"{text}x" if text.endswith("/") else text


def _changing(run: Run, paths: Sequence[str]) -> Run:
    return replace(
        run, output="".join(f"--- a/{path}\n+++ b/{path}\n@@ -1 +1 @@\n-a\n+b\n" for path in paths)
    )
