"""Checks which calls were made in parallel: asked for in one model reply, or running at one moment."""

from collections.abc import Iterator, Sequence
from typing import Annotated

from msgspec import Meta

from otel_evals.model.run import Run, Step
from otel_evals.model.text import listed
from otel_evals.rules.base import PASSED, Finding, Rule, failed, incomplete, unmet, unrecorded
from otel_evals.rules.damage.editor import Damage, RunEditor
from otel_evals.rules.damage.run_edits import altered
from otel_evals.rules.explanations import MOST_POINTED, at, first_unsure, is_sure, tied, undecided
from otel_evals.rules.patterns import Pattern
from otel_evals.rules.search.assignment import Candidates, candidates, full_assignment
from otel_evals.rules.search.overlap import asked_together, overlapping, perhaps_asked_together
from otel_evals.rules.search.precedence import Lineage
from otel_evals.rules.steps.calls import missing_call

_SeveralPatterns = Annotated[tuple[Pattern, ...], Meta(min_length=2)]


class InParallel(Rule, frozen=True):
    """Steps that match were asked for in one model reply, or overlap."""

    in_parallel: _SeveralPatterns

    def check(self, run: Run) -> Finding:
        sure, possible = candidates(self.in_parallel, run.steps)
        apart = full_assignment(possible)
        if apart is None:
            return missing_call(run, self.in_parallel, possible)
        if _parallel_steps(run, sure, ties=False):
            return PASSED
        if doubt := _doubt(run, self.in_parallel, possible):
            return doubt
        message = f"{listed([at(step) for step in apart])} neither came from one model reply nor overlapped"
        return unmet(run, message, *apart[:MOST_POINTED])

    def counterexamples(self, editor: RunEditor) -> Iterator[Damage]:
        return editor.dropping(self.in_parallel)


class NeverInParallel(Rule, frozen=True):
    """No steps that match, one a pattern, were asked for in one model reply, or overlap."""

    never_in_parallel: _SeveralPatterns

    def check(self, run: Run) -> Finding:
        sure, possible = candidates(self.never_in_parallel, run.steps)
        if steps := _parallel_steps(run, sure, ties=False):
            message = f"{' and '.join(map(at, steps))} were made in parallel, which is forbidden"
            return failed(message, *steps[:MOST_POINTED])
        if doubt := _doubt(run, self.never_in_parallel, possible):
            return doubt
        return incomplete(run, "no such calls were seen in parallel") if run.gaps else PASSED

    def counterexamples(self, editor: RunEditor) -> Iterator[Damage]:
        calls = [editor.call_like(pattern) for pattern in self.never_in_parallel]
        for damage in editor.ending_with(*calls):
            added = [step for step in damage.run.steps if step.turn == editor.turn.number][-len(calls) :]
            together = {step: {"opened": added[0].opened, "start": added[0].start} for step in added}
            yield Damage("add", "make calls in parallel", altered(damage.run, together))


def _parallel_steps(run: Run, options: Candidates, *, ties: bool) -> list[Step] | None:
    return asked_together(options) or overlapping(options, Lineage(run.steps), ties=ties)


def _doubt(run: Run, patterns: Sequence[Pattern], possible: Candidates) -> Finding | None:
    """Returns an inconclusive finding if steps that are not surely parallel may be."""
    question = "the calls were made in parallel"
    if steps := _parallel_steps(run, possible, ties=True):
        if all(map(is_sure, steps, patterns)):
            return tied(question, *steps[:MOST_POINTED])
        return undecided(run, question, *first_unsure(steps, patterns))
    if steps := perhaps_asked_together(run, possible):
        message = f"cannot tell whether {question}: the model's replies were not recorded"
        return unrecorded(run, "model_calls", message, *steps[:MOST_POINTED])
    return None
