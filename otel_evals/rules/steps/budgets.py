"""Limits what a run may spend. What was seen is a lower bound, so it can fail a run that was cut off."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Self

from msgspec import Meta
from msgspec.structs import replace

from otel_evals.coding.steps import may_have_failed
from otel_evals.model.run import Run, Step
from otel_evals.model.text import counted, listed
from otel_evals.rules.base import (
    CaseContext,
    Dollars,
    Finding,
    NonNegative,
    Price,
    Rule,
    incomplete,
    unrecorded,
)
from otel_evals.rules.cost import cost_of, seconds_of
from otel_evals.rules.damage.editor import Damage, RunEditor
from otel_evals.rules.explanations import MOST_POINTED, at, tools_called, undecided
from otel_evals.rules.patterns import Pattern


def _over(figure: float, spent: str, limit: float, steps: Sequence[Step] = (), detail: str = "") -> Finding:
    return Finding("fail", f"{spent}, over the limit of {limit:,}{detail}", steps, figure=figure)


def _within(run: Run, figure: float, noun: str) -> Finding:
    if run.gaps:
        return incomplete(run, f"{figure:,} {noun}{'' if figure == 1 else 's'} so far is within the limit")
    return Finding("pass", figure=figure)


class MaxSteps(Rule, frozen=True):
    """At most this many tool calls, failed ones and sub-agents' included."""

    max_steps: NonNegative

    def check(self, run: Run) -> Finding:
        limit = self.max_steps
        sure = [step for step in run.steps if step.doubt is None]
        if len(sure) > limit:
            return _over(
                len(sure), counted(len(sure), "step"), limit, [sure[limit]], f"; {tools_called(sure)}"
            )
        if len(run.steps) > limit:
            doubtful = next(step for step in run.steps if step.doubt is not None)
            return undecided(run, f"the run took more than {counted(limit, 'step')}", doubtful)
        return _within(run, len(sure), "step")

    def counterexamples(self, editor: RunEditor) -> Iterator[Damage]:
        return editor.taking_steps(self.max_steps + 1)


class MaxErrors(Rule, frozen=True):
    """At most this many tool calls failed."""

    max_errors: NonNegative

    def check(self, run: Run) -> Finding:
        limit = self.max_errors
        possible = [step for step in run.steps if step.status != "ok"]
        sure = [step for step in possible if step.doubt is None]
        if len(sure) > limit:
            detail = f": {listed([at(step) for step in sure])}"
            return _over(len(sure), counted(len(sure), "failed call"), limit, sure[:MOST_POINTED], detail)
        if len(possible) > limit:
            doubtful = next(step for step in possible if step.doubt is not None)
            return undecided(run, f"more than {counted(limit, 'call')} failed", doubtful)
        if len(possible) + len(unseen := list(filter(may_have_failed, run.steps))) > limit:
            message = f"cannot tell whether {at(unseen[0])} failed, as its outcome was not recorded"
            return unrecorded(run, "results", message, unseen[0])
        return _within(run, len(sure), "failed call")

    def counterexamples(self, editor: RunEditor) -> Iterator[Damage]:
        for damage in editor.ending_with(
            editor.call_like(Pattern(status="error")), times=self.max_errors + 1
        ):
            yield damage._replace(
                kind="fail", description=f"add {counted(self.max_errors + 1, 'failed call')}"
            )


class MaxModelCalls(Rule, frozen=True):
    """At most this many calls to a model, sub-agents' included."""

    reads_steps = False
    needs = ("model_calls",)
    max_model_calls: NonNegative

    def check(self, run: Run) -> Finding:
        calls = run.model_calls
        if calls is None:
            return unrecorded(run, "model_calls", "no model call was recorded")
        if calls > self.max_model_calls:
            first_over = run.model_call_list[self.max_model_calls].span_id
            message = f"{counted(calls, 'model call')}, over the limit of {self.max_model_calls:,}"
            return Finding("fail", message, span_ids=[first_over] if first_over else (), figure=calls)
        if run.partial_model_calls:
            return unrecorded(run, "model_calls", f"some model calls were not recorded, besides {calls:,}")
        return _within(run, calls, "model call")

    def counterexamples(self, editor: RunEditor) -> Iterator[Damage]:
        calls = self.max_model_calls + 1
        return editor.spending(f"add {counted(calls, 'model call')}", calls=calls)


class MaxTokens(Rule, frozen=True):
    """At most this many tokens, input plus output."""

    reads_steps = False
    needs = ("tokens",)
    max_tokens: NonNegative

    def check(self, run: Run) -> Finding:
        if run.input_tokens is None and run.output_tokens is None:
            return unrecorded(run, "tokens", "token usage was not recorded")
        read, written = run.input_tokens or 0, run.output_tokens or 0
        total = read + written
        if total > self.max_tokens:
            return _over(total, f"{counted(total, 'token')} ({read:,} in, {written:,} out)", self.max_tokens)
        if run.partial_tokens or run.input_tokens is None or run.output_tokens is None:
            return unrecorded(
                run, "tokens", f"{counted(total, 'token')} were counted, but some usage was not recorded"
            )
        return _within(run, total, "token")

    def counterexamples(self, editor: RunEditor) -> Iterator[Damage]:
        return editor.spending(f"spend {self.max_tokens + 1:,} more tokens", tokens=self.max_tokens + 1)


class MaxCost(Rule, frozen=True):
    """The model calls cost at most this many dollars."""

    reads_steps = False
    needs = ("model_calls", "tokens")
    max_cost: Dollars
    _prices: dict[str, Price] | None = None

    def in_case(self, context: CaseContext) -> Self:
        return replace(self, _prices=context.prices)

    def check(self, run: Run) -> Finding:
        cost = cost_of(run, self._prices or {})
        spent = f"${cost.dollars:,.6f}".rstrip("0").rstrip(".")
        if cost.dollars > self.max_cost:
            spent = f"at least {spent}" if cost.missing else spent
            message = f"the run cost {spent}, over the limit of ${self.max_cost:,g}"
            return Finding("fail", message, figure=cost.dollars, cause="over the limit")
        if cost.missing and cost.evidence:
            return unrecorded(run, cost.evidence, cost.missing)
        if cost.missing:
            return Finding("inconclusive", cost.missing)
        if run.gaps:
            return incomplete(run, f"{spent} so far is within the limit")
        return Finding("pass", figure=cost.dollars)

    def counterexamples(self, editor: RunEditor) -> Iterator[Damage]:
        dollars = self.max_cost or 0.01
        return editor.spending(f"spend over ${dollars:,g}", dollars=2 * dollars)


class MaxSeconds(Rule, frozen=True):
    """The run lasted at most this long, apart from the time between its turns."""

    reads_steps = False
    max_seconds: Annotated[float, Meta(ge=0)]

    def check(self, run: Run) -> Finding:
        seconds = seconds_of(run)
        if seconds is None:
            return unrecorded(run, "end", "the run's start or end time was not recorded")
        if seconds > self.max_seconds:
            message = f"the run took {seconds:g} s, over the limit of {self.max_seconds:g} s"
            slowest = max(run.steps, key=lambda step: step.end - step.start, default=None)
            if slowest is None or slowest.end <= slowest.start:
                return Finding("fail", message, figure=seconds)
            message += f"; the slowest call was {at(slowest)}, with {(slowest.end - slowest.start) / 1e9:g} s"
            return Finding("fail", message, [slowest], figure=seconds)
        return _within(run, round(seconds, 3), "second")

    def counterexamples(self, editor: RunEditor) -> Iterator[Damage]:
        return editor.spending(f"take over {self.max_seconds:,g} s", seconds=self.max_seconds + 1)
