"""Checks the order of steps. Parallel steps prove no order, and `exactly` lets them stand either way."""

from collections.abc import Iterator
from functools import cached_property
from itertools import accumulate, compress, pairwise, product
from math import inf
from typing import Annotated

from msgspec import Meta

from otel_evals.model.run import Run, Step
from otel_evals.model.text import listed
from otel_evals.rules.base import PASSED, Finding, Rule, failed, incomplete, unmet
from otel_evals.rules.damage.editor import Damage, RunEditor
from otel_evals.rules.explanations import at, difference, first_unsure, is_sure, tied, tools_called, undecided
from otel_evals.rules.search.arrangement import Arrangement
from otel_evals.rules.search.assignment import Candidates, candidates, full_assignment
from otel_evals.rules.search.chains import ChosenSteps, longest_chain
from otel_evals.rules.search.precedence import Lineage
from otel_evals.rules.steps.calls import missing_call
from otel_evals.rules.steps.stages import Member, Stage

_MOST_DOUBTS_TRIED = 8
_MOST_DOUBTS_PLACED = 200


class Order(Rule, frozen=True):
    """Steps that match exist, each before the next. Others may come between."""

    order: Annotated[tuple[Stage, ...], Meta(min_length=1)]

    @cached_property
    def _groups(self) -> list[list[Member]]:
        """Returns the groups that must occur. As other steps may come between, optional ones ask nothing."""
        groups = ([m for m in stage.members if not m.optional] for stage in self.order if not stage.optional)
        return [group for group in groups if group]

    @cached_property
    def _patterns(self) -> list[Member]:
        return [member for group in self._groups for member in group]

    @cached_property
    def _slices(self) -> list[slice]:
        return [slice(*ends) for ends in pairwise(accumulate(map(len, self._groups), initial=0))]

    def _first_fit(self, run: Run) -> bool:
        """Tries the first step that fits each pattern, which settles the usual run cheaply."""
        steps, closed = iter(run.steps), -inf
        for pattern in self._patterns:
            step = pattern.first(steps, closed)
            if step is None:
                return False
            closed = step.closed
        return True

    def check(self, run: Run) -> Finding:
        if self._first_fit(run):
            return PASSED
        sure, possible = candidates(self._patterns, run.steps)
        lineage = Lineage(run.steps)
        chain = longest_chain([sure[part] for part in self._slices], lineage, ties=False)
        if len(chain) == len(self._groups):
            return PASSED
        if full_assignment(possible) is None:
            return missing_call(run, self._patterns, possible)
        chain = longest_chain([possible[part] for part in self._slices], lineage, ties=True)
        if len(chain) < len(self._groups):
            return self._break(run, chain, possible[self._slices[len(chain)]], lineage)
        question = "the calls came in this order"
        steps = [step for choice in chain for step in choice]
        if not all(map(is_sure, steps, self._patterns)):
            return undecided(run, question, *first_unsure(steps, self._patterns))
        links = (pair for one, following in pairwise(chain) for pair in product(one, following))
        return tied(question, *next(pair for pair in links if not lineage.before(*pair, ties=False)))

    def _break(self, run: Run, chain: list[ChosenSteps], options: Candidates, lineage: Lineage) -> Finding:
        last = max(chain[-1], key=lambda step: step.closed)
        group = self._groups[len(chain)]
        for pattern, steps in zip(group, options, strict=True):
            if not any(lineage.before(last, step, ties=True) for step in steps):
                other = next((step for step in reversed(steps) if step is not last), None)
                if other is None:
                    return unmet(run, f"expected {pattern} after {at(last)}, but there is no other", last)
                relation = "came before it" if lineage.before(other, last, ties=True) else "overlapped it"
                message = f"expected {pattern} after {at(last)}, but {at(other)} {relation}"
                return unmet(run, message, last, other)
        return unmet(run, f"expected all of {listed(group)} after {at(last)}, but too few followed", last)

    def counterexamples(self, editor: RunEditor) -> Iterator[Damage]:
        return editor.dropping(self._patterns)


class Exactly(Rule, frozen=True):
    """These are all the steps, in this order. Parallel steps may stand either way."""

    exactly: tuple[Stage, ...]

    def check(self, run: Run) -> Finding:
        sure = [step for step in run.steps if step.doubt is None]
        doubtful = [step for step in run.steps if step.doubt is not None]
        if not run.gaps and self._always_fits(sure, doubtful):
            return PASSED
        # Lost steps could fill any place, and very many doubtful ones are taken to as well.
        lost = bool(run.gaps) or len(doubtful) > _MOST_DOUBTS_PLACED
        hoped = Arrangement(self.exactly, sure if lost else run.steps, hopeful=True, lost=lost)
        if not hoped.found:
            return self._mismatch(run, hoped)
        if run.gaps:
            return incomplete(run, "the calls seen fit the list")
        question = "these were exactly the calls"
        placed = hoped.placements()
        if doubtful:
            return undecided(run, question, doubtful[0])
        for one in placed:
            if not is_sure(one.step, one.member):
                return undecided(run, question, one.step, one.member)
        steps = sorted(sure, key=lambda step: step.closed)
        opening = {step.opened: step for step in sure}
        ties = ((step, opening[step.closed]) for step in steps if opening.get(step.closed, step) is not step)
        return tied(question, *next(ties, steps[:2]))

    def _always_fits(self, sure: list[Step], doubtful: list[Step]) -> bool:
        if len(doubtful) > _MOST_DOUBTS_TRIED:
            return False
        for happened in product((True, False), repeat=len(doubtful)):
            arranged = Arrangement(self.exactly, [*sure, *compress(doubtful, happened)], hopeful=False)
            if not arranged.found or arranged.open_tie():
                return False
        return True

    def _mismatch(self, run: Run, attempt: Arrangement) -> Finding:
        step, expected = attempt.obstacle()
        last = [placed.step for placed in attempt.placements()[-1:]]
        after = f"after {at(last[0])}" if last else "first"
        called = tools_called(run.steps)
        if step is None:
            wanted = listed([member for member in expected if not member.optional])
            return failed(f"expected {wanted} {after}, but {'no call followed' if last else called}", *last)
        if not expected:
            return failed(
                f"expected no call{f' {after}' if last else ''}, but found {at(step)}; {called}", step
            )
        near = next(
            (member for member in expected if member.names(step) and member.matches(step) is False), None
        )
        if near is not None:
            return failed(f"expected {near} {after}, but {at(step)} {difference(step, near)}", step)
        wanted = str(expected[0]) if len(expected) == 1 else f"one of {listed(expected)}"
        return failed(f"expected {wanted} {after}, but found {at(step)}; {called}", step)

    def counterexamples(self, editor: RunEditor) -> Iterator[Damage]:
        return editor.ending_with(editor.call_like(), times=sum(len(s.members) for s in self.exactly) + 1)
