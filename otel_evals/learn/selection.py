"""Tries candidates on the runs, and keeps the few that catch every bad one."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import islice

from msgspec import Struct

from otel_evals.cases import parse_cases
from otel_evals.cases.case import Check
from otel_evals.errors import CaseError
from otel_evals.learn import path_candidates
from otel_evals.learn.argument_candidates import UsualArguments
from otel_evals.learn.candidate import MANY_RUNS, Candidate, Rank, nearly_all
from otel_evals.learn.value_candidates import ValuePolicies, unbacked_claims
from otel_evals.model.results import Outcome
from otel_evals.model.run import Run
from otel_evals.model.secrets import mask_secrets
from otel_evals.rules.base import Finding

_MOST_ALTERNATIVES = 2
_MOST_RULES = 12
# An incomplete run may lack the step that explains it, so only a plain fault that was seen counts.
_PLAIN_FAULTS = (Rank.HABIT, Rank.FORBIDDEN, Rank.BUDGET)


class ChosenRule(Struct, frozen=True):
    """A rule of the draft."""

    candidate: Candidate
    caught: int = 0
    """How many bad runs it fails."""
    alternatives: Sequence[Candidate] = ()
    """Others that tell the same bad run from the good ones."""
    exceptions: Sequence[Run] = ()
    """The runs that were given as good and do not pass it."""


class Proposal(Struct, frozen=True):
    """The rules for one case."""

    rules: list[ChosenRule]
    dropped: list[ChosenRule]
    """The habits that too many good runs break."""


class RuleTester:
    """Checks candidates on runs. Each goes through the real loader, as the very text that is printed."""

    def __init__(self, every_good_run: Sequence[Run]) -> None:
        self._every_good_run = every_good_run
        self._load = cache(_load)
        self._common: dict[str, bool] = {}

    def outcome(self, candidate: Candidate, run: Run) -> Outcome | None:
        """Returns how a run fares under a candidate, or None if that cannot go into a case."""
        check = self._load("\n".join([f"{candidate.section}:", *candidate.lines()]))
        finding = check and check.check(run)
        return finding.outcome if isinstance(finding, Finding) else None

    def exceptions(self, candidate: Candidate, good: Iterable[Run]) -> Iterator[Run]:
        """Yields the runs that do not pass. An incomplete one need only not fail."""
        for run in good:
            outcome = self.outcome(candidate, run)
            if outcome != "pass" and (run.complete or outcome != "inconclusive"):
                yield run

    def is_common(self, habit: Candidate) -> bool:
        """Says whether nearly all good runs keep a habit, whichever case they belong to."""
        if habit.key not in self._common:
            runs = self._every_good_run
            self._common[habit.key] = are_few(len(list(self.exceptions(habit, runs))), len(runs))
        return self._common[habit.key]


def are_few(faulty: int, total: int) -> bool:
    """Says whether so many plainly faulty runs can be expected among unsorted ones."""
    return total >= MANY_RUNS and faulty <= total // (5 if total >= 10 * MANY_RUNS else 10)


def _load(section: str) -> Check | None:
    if mask_secrets(section) != section:
        return None
    try:
        return parse_cases(f"case: trial\n{section}")[0].checks[0]
    except CaseError:  # A name or a value that a case file cannot hold, such as an argument called $ref.
        return None


def choose(good: Sequence[Run], bad: Sequence[Run], tester: RuleTester) -> Proposal:
    """Returns rules that fail the bad runs and that the good ones pass, but for a few among many."""
    whole = [run for run in good if run.complete]
    habits, dropped = [], []
    for habit in path_candidates.habits(whole) if whole else ():
        breaking = list(tester.exceptions(habit, good))
        if (
            not breaking
            or are_few(len(breaking), len(good))
            or (2 * len(breaking) <= len(good) and tester.is_common(habit))
        ):
            habits.append(ChosenRule(habit, exceptions=breaking))
        else:
            dropped.append(ChosenRule(habit, exceptions=breaking))
    # Nothing else is learnt from a run that loops or skips its tests.
    faulty = {run for habit in habits for run in habit.exceptions}
    chooser = _Chooser([run for run in good if run not in faulty], bad, habits, tester)
    return Proposal(chooser.rules(), dropped)


class _Chooser:
    """Chooses the rules of one case, once its habits are known."""

    def __init__(
        self, good: Sequence[Run], bad: Sequence[Run], habits: Sequence[ChosenRule], tester: RuleTester
    ) -> None:
        self._good, self._bad, self._tester = good, bad, tester
        self._whole = [run for run in good if run.complete]
        self._general = [habit.candidate for habit in habits]
        self._general += [path_candidates.step_budget(self._whole)] if self._whole else []
        self._exceptions: dict[str, Sequence[Run] | None] = {h.candidate.key: h.exceptions for h in habits}
        self._caught: dict[str, set[Run]] = {}
        self._arguments, self._values = UsualArguments(self._whole), ValuePolicies(self._whole, bad)

    def rules(self) -> list[ChosenRule]:
        chosen = self._without_needless(self._separating())
        extras = list(_anchors(chosen)) if self._bad else []
        if self._whole and not self._bad:
            extras = [*self._values.usual(self._holds), *path_candidates.from_good(self._whole)]
        for extra in (*extras, *self._general) if self._whole else ():
            if not any(_implies(one.candidate, extra) for one in chosen) and self._holds(extra):
                chosen.append(ChosenRule(extra))
        kept = {one.candidate.key for one in chosen}
        return [
            ChosenRule(
                one.candidate,
                len(self._caught_by(one.candidate)),
                [other for other in one.alternatives if other.key not in kept],
                self._exceptions_to(one.candidate) or (),
            )
            for one in chosen
        ]

    def _exceptions_to(self, candidate: Candidate) -> Sequence[Run] | None:
        """Returns the good runs that do not pass a candidate, or None if they are too many."""
        if candidate.key not in self._exceptions:
            allowed = len(self._good) - nearly_all(len(self._good)) if candidate.rank < Rank.BUDGET else 0
            found = list(islice(self._tester.exceptions(candidate, self._good), allowed + 1))
            self._exceptions[candidate.key] = found if len(found) <= allowed else None
        return self._exceptions[candidate.key]

    def _holds(self, candidate: Candidate) -> bool:
        return self._exceptions_to(candidate) is not None

    def _caught_by(self, candidate: Candidate) -> set[Run]:
        if candidate.key not in self._caught:
            outcomes = ((run, self._tester.outcome(candidate, run)) for run in self._bad)
            self._caught[candidate.key] = {run for run, outcome in outcomes if outcome == "fail"}
        return self._caught[candidate.key]

    def _separating(self) -> list[ChosenRule]:
        """Returns, for each bad run that is not yet caught, the most general rule that catches it."""
        chosen: list[ChosenRule] = []
        for run in self._bad:
            ranks = [one.candidate.rank for one in chosen if run in self._caught_by(one.candidate)]
            if len(chosen) == _MOST_RULES or any(rank < Rank.DETAIL for rank in ranks):
                continue
            working = self._working(run)
            if working and not any(rank <= working[0].rank for rank in ranks):
                chosen.append(ChosenRule(working[0], alternatives=_alternatives(*working)))
        return chosen

    def _candidates(self, run: Run) -> Iterator[Candidate]:
        if not self._whole:
            yield from path_candidates.from_bad(run)
            return
        yield from self._general
        yield from path_candidates.from_contrast(self._whole, run)
        yield from self._values.candidates(run)
        yield from unbacked_claims(self._whole, run)
        yield from self._arguments.candidates(run)

    def _working(self, run: Run) -> list[Candidate]:
        """Returns the candidates that fail a bad run and hold on the good ones, the best first."""
        working: list[Candidate] = []
        for one in sorted(self._candidates(run), key=lambda one: one.rank):
            if working and one.rank > max(working[0].rank, Rank.BUDGET):
                break
            is_fair = run.complete or one.rank in _PLAIN_FAULTS
            if is_fair and self._tester.outcome(one, run) == "fail" and self._holds(one):
                working.append(one)

        def merit(one: Candidate) -> tuple[float, int]:
            has_exceptions = one.rank != Rank.HABIT and self._exceptions_to(one)
            return Rank.PRESENCE + 0.5 if has_exceptions else one.rank, -len(self._caught_by(one))

        return sorted(working, key=merit)

    def _without_needless(self, chosen: list[ChosenRule]) -> list[ChosenRule]:
        """Drops each rule whose bad runs are all caught by others that are no less general."""
        kept = list(chosen)
        for one in sorted(chosen, key=lambda one: -one.candidate.rank):
            others = [k.candidate for k in kept if k is not one and k.candidate.rank <= one.candidate.rank]
            if self._caught_by(one.candidate) <= set().union(*map(self._caught_by, others)):
                kept.remove(one)
        return kept


def _alternatives(best: Candidate, *others: Candidate) -> list[Candidate]:
    """Returns the next best candidates, each of another form."""
    by_form: dict[tuple[str, ...], Candidate] = {}
    for one in (best, *others):
        by_form.setdefault(tuple(one.entry), one)
    return list(by_form.values())[1 : 1 + _MOST_ALTERNATIVES]


def _anchors(chosen: Sequence[ChosenRule]) -> Iterator[Candidate]:
    """Yields `calls: [B]` for `before: [A, B]`, which is also true of an agent that does nothing."""
    for one in chosen:
        for rule, place in (("before", 1), ("followed_by", 0)):
            if rule in one.candidate.entry:
                yield Candidate(Rank.DETAIL, {"calls": [one.candidate.entry[rule][place]]})


def _implies(chosen: Candidate, extra: Candidate) -> bool:
    own, other = chosen.entry, extra.entry
    if "before" in other and "given" in own:
        (given,) = own["given"].values()
        return bool([given["tool"], own["every"]] == other["before"])
    return other.items() <= own.items() or ("max_steps" in own and "max_steps" in other)
