"""Trying ideas on the runs, and keeping the few that catch every bad one."""

from collections.abc import Iterable, Iterator, Sequence

from msgspec import Struct

from otel_evals.cases import parse_cases
from otel_evals.errors import CaseError
from otel_evals.learn import candidates
from otel_evals.learn.argument_candidates import Details, same_arguments
from otel_evals.learn.candidates import Idea, Rank
from otel_evals.model.run import Run
from otel_evals.rules.base import Finding, Rule
from otel_evals.yaml_source import one_line

_MOST_ALTERNATIVES = 2
_MOST_RULES = 12
# An incomplete run may lack the step that explains it, so only a plain fault that was seen counts.
_PLAIN_FAULTS = (Rank.HABIT, Rank.FORBIDDEN, Rank.BUDGET)


class Choice(Struct, frozen=True):
    idea: Idea
    caught: int = 0
    """How many bad runs it fails."""
    alternatives: Sequence[Idea] = ()
    """Others that tell the same bad run from the good ones."""


def lines_of(idea: Idea) -> list[str]:
    """The entry as an item of its section."""
    lines = [f"{key}: {one_line(value)}" for key, value in idea.entry.items()]
    return [f"- {lines[0]}", *(f"  {line}" for line in lines[1:])]


def choose(good: Sequence[Run], bad: Sequence[Run]) -> list[Choice]:
    """Rules that every complete good run passes and no good run fails."""
    whole = [run for run in good if run.complete]
    trials = _Trials(good)
    chosen = _separating(trials, whole, bad)
    extras = list(candidates.backbone(whole)) if whole else []
    if whole:
        extras = [*(_anchors(chosen) if bad else candidates.from_good(whole)), *extras]
    for idea in extras:
        said = any(_implies(choice.idea, idea) for choice in chosen)
        if not said and trials.spares_good(idea):
            chosen.append(Choice(idea))
    kept = [choice.idea.entry for choice in chosen]
    return [
        Choice(
            choice.idea,
            sum(trials.fails(choice.idea, run) for run in bad),
            [other for other in choice.alternatives if other.entry not in kept],
        )
        for choice in chosen
    ]


class _Trials:
    """Each idea goes through the real loader, as the very text that would be printed."""

    def __init__(self, good: Sequence[Run]) -> None:
        self._good = good
        self._rules: dict[str, Rule | None] = {}
        self._spared: dict[str, bool] = {}

    def fails(self, idea: Idea, run: Run) -> bool:
        return self._outcome(idea, run) == "fail"

    def spares_good(self, idea: Idea) -> bool:
        key = repr(idea.entry)
        if key not in self._spared:
            self._spared[key] = all(
                self._outcome(idea, run) in (("pass",) if run.complete else ("pass", "inconclusive"))
                for run in self._good
            )
        return self._spared[key]

    def _outcome(self, idea: Idea, run: Run) -> str | None:
        key = repr(idea.entry)
        if key not in self._rules:
            try:
                (case,) = parse_cases("\n".join(["case: trial", f"{idea.section}:", *lines_of(idea)]))
                self._rules[key] = case.checks[0].rule
            except CaseError:
                # A name or a value that a case file cannot hold, such as an argument called $ref.
                self._rules[key] = None
        rule = self._rules[key]
        finding = rule.check(run) if rule else None
        return finding.outcome if isinstance(finding, Finding) else None


def _separating(trials: _Trials, good: Sequence[Run], bad: Sequence[Run]) -> list[Choice]:
    """For each bad run that is not yet caught, the most general idea that catches it."""
    details, backbone = Details(good), list(candidates.backbone(good)) if good else []
    chosen: list[Choice] = []
    for run in bad:
        if len(chosen) == _MOST_RULES:
            break
        if any(choice.idea.rank < Rank.DETAIL and trials.fails(choice.idea, run) for choice in chosen):
            continue
        if good:
            found = [
                *backbone,
                *candidates.from_contrast(good, run),
                *same_arguments(run),
                *details.ideas(run),
            ]
        else:
            found = list(candidates.from_bad(run))
        working = _working(trials, found, run)
        best = next(working, None)
        if best and not any(c.idea.rank <= best.rank and trials.fails(c.idea, run) for c in chosen):
            chosen.append(Choice(best, alternatives=_alternatives(best, working)))
    return _without_needless(trials, chosen, bad)


def _working(trials: _Trials, found: Iterable[Idea], run: Run) -> Iterator[Idea]:
    for idea in sorted(found, key=lambda idea: idea.rank):
        if (
            (run.complete or idea.rank in _PLAIN_FAULTS)
            and trials.fails(idea, run)
            and trials.spares_good(idea)
        ):
            yield idea


def _alternatives(best: Idea, others: Iterable[Idea]) -> list[Idea]:
    """One for each other rule name, and none much weaker than the best."""
    by_name = {next(iter(best.entry)): best}
    for idea in others:
        if len(by_name) > _MOST_ALTERNATIVES or idea.rank > max(best.rank, Rank.BUDGET):
            break
        by_name.setdefault(next(iter(idea.entry)), idea)
    return list(by_name.values())[1:]


def _without_needless(trials: _Trials, chosen: list[Choice], bad: Sequence[Run]) -> list[Choice]:
    """A rule goes when others, no less general, catch all that it does."""
    caught = [{place for place, run in enumerate(bad) if trials.fails(one.idea, run)} for one in chosen]
    kept = set(range(len(chosen)))
    for index in sorted(kept, key=lambda index: -chosen[index].idea.rank):
        others = (caught[k] for k in kept - {index} if chosen[k].idea.rank <= chosen[index].idea.rank)
        if caught[index] <= set().union(*others):
            kept.remove(index)
    return [chosen[index] for index in sorted(kept)]


def _anchors(chosen: Sequence[Choice]) -> list[Idea]:
    """`before: [A, B]` is true of an agent that does nothing, so ask for B as well."""
    places = {"before": 1, "followed_by": 0}
    return [
        Idea(Rank.PRESENCE, {"calls": [choice.idea.entry[rule][place]]})
        for choice in chosen
        for rule, place in places.items()
        if rule in choice.idea.entry
    ]


def _implies(chosen: Idea, extra: Idea) -> bool:
    return chosen.entry == extra.entry or ("max_steps" in chosen.entry and "max_steps" in extra.entry)
