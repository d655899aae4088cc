"""Checks which tools were called, and how often. Failed calls and sub-agents' calls count."""

from collections.abc import Iterator, Sequence
from glob import escape

from otel_evals.model.run import Run, Step
from otel_evals.model.text import counted, listed, quoted
from otel_evals.rules.base import PASSED, Finding, Rule, failed, incomplete, unmet
from otel_evals.rules.damage.editor import Damage, RunEditor
from otel_evals.rules.damage.run_edits import new_step
from otel_evals.rules.explanations import (
    MOST_POINTED,
    at,
    difference,
    first_unsure,
    never_called,
    relevant_arguments,
    undecided,
)
from otel_evals.rules.patterns import Pattern, Patterns
from otel_evals.rules.ranges import Bounds
from otel_evals.rules.search.assignment import Candidates, best_assignment, candidates, full_assignment
from otel_evals.rules.values import some


class Calls(Rule, frozen=True):
    """Each pattern has a step of its own, in any order."""

    calls: Patterns

    def check(self, run: Run) -> Finding:
        if self._first_fit(run.steps):
            return PASSED
        sure, possible = candidates(self.calls, run.steps)
        if full_assignment(sure) is not None:
            return PASSED
        chosen = full_assignment(possible)
        if chosen is not None:
            return undecided(run, "every expected call was made", *first_unsure(chosen, self.calls))
        return missing_call(run, self.calls, possible)

    def _first_fit(self, steps: Sequence[Step]) -> bool:
        """Tries the first step that fits each pattern, which settles the usual run cheaply."""
        taken = set()
        for pattern in self.calls:
            step = pattern.first(steps)
            if step is None or step in taken:
                return False
            taken.add(step)
        return True

    def counterexamples(self, editor: RunEditor) -> Iterator[Damage]:
        return editor.dropping(self.calls)


def missing_call(run: Run, patterns: Sequence[Pattern], possible: Candidates) -> Finding:
    """Says which pattern goes without a step, when one must."""
    absent = list({str(p): p for p, steps in zip(patterns, possible, strict=True) if not steps}.values())
    if absent:
        message, near = never_called(run, absent[0])
        others = f". Also missing: {listed(absent[1:])}" if absent[1:] else ""
        return unmet(run, message + others, *near, cause=f"no {listed(absent)}")
    assigned = best_assignment(possible)
    place = next(place for place in range(len(patterns)) if place not in assigned)
    found, wanted = possible[place], sum(steps is possible[place] for steps in possible)
    if len(found) < wanted:
        message = f"expected {counted(wanted, 'call')} to {patterns[place]}, found {len(found)}"
    else:
        message = f"{patterns[place]} has no call of its own: other patterns need each one that matches it"
    return unmet(run, message, *found[:MOST_POINTED])


class NeverCalls(Rule, frozen=True):
    """No step matches any of the patterns."""

    never_calls: Patterns

    def check(self, run: Run) -> Finding:
        doubtful = None
        for pattern in self.never_calls:
            sure, possible = pattern.select(run.steps)
            if sure:
                return failed(_forbidden(pattern, sure), *sure[:MOST_POINTED], cause=str(pattern))
            if possible and doubtful is None:
                doubtful = possible[0], pattern
        if doubtful:
            return undecided(run, "a forbidden call was made", *doubtful)
        return incomplete(run, "no forbidden call was seen") if run.gaps else PASSED

    def counterexamples(self, editor: RunEditor) -> Iterator[Damage]:
        for pattern in self.never_calls:
            yield from editor.ending_with(editor.call_like(pattern))


def _forbidden(pattern: Pattern, steps: Sequence[Step]) -> str:
    first = steps[0]
    message = f"{at(first)} is forbidden" + ("" if str(pattern) == first.tool else f" by {pattern}")
    if first.arguments and (pattern.args or pattern.command):
        message += f": it had the arguments {quoted(relevant_arguments(first, pattern), 160)}"
    return f"{message} ({counted(len(steps), 'such call')})" if len(steps) > 1 else message


class OnlyCalls(Rule, frozen=True):
    """Every step matches one of the patterns."""

    only_calls: tuple[Pattern, ...]

    def check(self, run: Run) -> Finding:
        strangers, doubtful = [], []
        for step in run.steps:
            allowed = some(pattern.matches(step) for pattern in self.only_calls)
            if allowed is False and step.doubt is None:
                strangers.append(step)
            elif not allowed:
                doubtful.append(step)
        if strangers:
            return failed(self._refusal(strangers), *strangers[:MOST_POINTED])
        if doubtful:
            unknown = next((p for p in self.only_calls if p.matches(doubtful[0]) is None), None)
            return undecided(run, "every call was allowed", doubtful[0], unknown)
        return incomplete(run, "every call seen was allowed") if run.gaps else PASSED

    def _refusal(self, steps: list[Step]) -> str:
        first = steps[0]
        near = next((pattern for pattern in self.only_calls if pattern.names(first)), None)
        detail = f", which {difference(first, near)}," if near else ""
        more = f" ({counted(len(steps), 'such call')})" if len(steps) > 1 else ""
        allowed = listed(self.only_calls) or "none"
        return f"{at(first)}{detail} is not allowed{more}; the allowed calls are {allowed}"

    def counterexamples(self, editor: RunEditor) -> Iterator[Damage]:
        yield Damage("add", "add an unknown tool", editor.appended([new_step("unknown_tool", {})]))
        for tool in sorted(editor.toolbox.tools) if editor.among else ():
            yield from editor.ending_with(
                editor.toolbox.call_like(Pattern(tool=(escape(tool),)), *editor.among)
            )


class CountOptions(Bounds, frozen=True, kw_only=True):
    """Which calls to count, and how many there may be."""

    call: Pattern


class Count(Rule, frozen=True):
    """The number of steps that match is within the bounds."""

    count: CountOptions

    def check(self, run: Run) -> Finding:
        bounds, pattern = self.count, self.count.call
        sure, possible = pattern.select(run.steps)
        verdict = bounds.hold(len(sure), float("inf") if run.gaps else len(possible))
        if verdict:
            return PASSED
        expected = f"{bounds.expecting('call')} to {pattern}"
        message = f"expected {expected}, found {len(sure):,}"
        if verdict is None and bounds.hold(len(sure), len(possible)) is None:
            return undecided(
                run, f"the run made {expected}", *first_unsure(possible, [pattern] * len(possible))
            )
        if verdict is None:
            return incomplete(run, message)
        if not possible:
            absence, near = never_called(run, pattern)
            return failed(f"expected {bounds.expecting('call')}, but {absence}", *near, cause="none")
        too_many = sure[bounds.max :] if bounds.max is not None else []
        return failed(
            message, *(too_many or possible)[:MOST_POINTED], cause="too many" if too_many else "too few"
        )

    def counterexamples(self, editor: RunEditor) -> Iterator[Damage]:
        if self.count.least:
            yield from editor.dropping([self.count.call])
        if self.count.max is not None:
            yield from editor.ending_with(editor.call_like(self.count.call), times=self.count.max + 1)
