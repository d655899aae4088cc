"""Finds the steps that pair with a step: by a pattern, their `same` arguments and their order."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import cached_property

from otel_evals.model.masks import has_masks
from otel_evals.model.order import before
from otel_evals.model.run import Gap, Run, Step
from otel_evals.rules.lost_turns import UNSEEN_TURNS
from otel_evals.rules.patterns import Pattern, has_unnamed_argument
from otel_evals.rules.search.precedence import Lineage, Pool, by_number
from otel_evals.rules.values import identity

Same = Mapping[str, str]
"""For each argument of a partner, the argument of the paired step that must have the same value."""
Key = dict[int, Hashable]
"""Those of a step's `same` arguments that were recorded, by their place in `same`."""


def key_of(step: Step, names: Sequence[str]) -> Key | None:
    """Returns the recorded values of these arguments, or None if the step is known to lack one."""
    if not names or (len(names) == 1 and has_unnamed_argument(step)):
        return {}
    arguments = step.arguments if isinstance(step.arguments, dict) else {}
    present = {place: arguments[name] for place, name in enumerate(names) if name in arguments}
    if len(present) < len(names) and step.arguments is not None and not step.partial_arguments:
        return None
    return {place: identity(value) for place, value in present.items() if not has_masks(value)}


class PartnerIndex:
    """Some partners, by their `same` arguments. When `hopeful`, ties and unrecorded values fit too."""

    def __init__(self, steps: Sequence[Step], same: Same, lineage: Lineage, *, hopeful: bool) -> None:
        self._paired_names, self._lineage, self._hopeful = tuple(same.values()), lineage, hopeful
        self._by_known: dict[tuple[int, ...], list[tuple[Step, Key]]] = defaultdict(list)
        self._pools: dict[Hashable, dict[Hashable, Pool]] = {}
        names = tuple(same)
        for step in steps:
            if (key := self._usable_key(step, names)) is not None:
                self._by_known[tuple(key)].append((step, key))

    def one_before(self, step: Step) -> Step | None:
        """Returns some partner that is before the step."""
        return next(
            filter(None, (pool.one_before(step, ties=self._hopeful) for pool in self._fitting(step))), None
        )

    def one_after(self, step: Step) -> Step | None:
        """Returns some partner that is after the step."""
        return next(
            filter(None, (pool.one_after(step, ties=self._hopeful) for pool in self._fitting(step))), None
        )

    def latest_before(self, step: Step) -> list[Step]:
        """Returns the last few partners that are before the step, latest first."""
        found = [one for pool in self._fitting(step) for one in pool.latest_before(step, ties=self._hopeful)]
        return sorted(found, key=by_number, reverse=True)

    def _usable_key(self, step: Step, names: Sequence[str]) -> Key | None:
        key = key_of(step, names)
        return key if key is None or self._hopeful or len(key) == len(names) else None

    def _fitting(self, step: Step) -> Iterator[Pool]:
        key = self._usable_key(step, self._paired_names)
        if key is None:
            return
        for known in self._by_known:
            shared = tuple(place for place in known if place in key)
            pool = self._pools_by(known, shared).get(tuple(key[place] for place in shared))
            if pool is not None:
                yield pool

    def _pools_by(self, known: tuple[int, ...], shared: tuple[int, ...]) -> dict[Hashable, Pool]:
        if (known, shared) not in self._pools:
            alike = defaultdict(list)
            for step, key in self._by_known[known]:
                alike[tuple(key[place] for place in shared)].append(step)
            self._pools[known, shared] = {
                values: Pool(steps, self._lineage) for values, steps in alike.items()
            }
        return self._pools[known, shared]


class Partners:
    """The steps that match a pattern: those that surely pair with a step, and those that possibly do."""

    def __init__(self, steps: Sequence[Step], pattern: Pattern, same: Same) -> None:
        sure, self.steps = pattern.select(steps)
        self._same, self._lineage = same, Lineage(steps if self.steps else ())
        self.sure = PartnerIndex(sure, same, self._lineage, hopeful=False)

    @cached_property
    def possible(self) -> PartnerIndex:
        return PartnerIndex(self.steps, self._same, self._lineage, hopeful=True)


class Earlier:
    """The partners in all turns of a run and, only when those do not suffice, in what it remembers."""

    def __init__(self, run: Run, pattern: Pattern, same: Same) -> None:
        self._run, self._pattern, self._same = run, pattern, same
        self.own = Partners(run.steps, pattern, same)

    @cached_property
    def remembered(self) -> Partners:
        return Partners(self._run.memory.steps, self._pattern, self._same)

    def sure_one(self, step: Step) -> Step | None:
        """Returns some partner that surely came before the step."""
        return self.own.sure.one_before(step) or self.remembered.sure.one_before(step)

    def possible_one(self, step: Step) -> Step | None:
        """Returns some partner that may have come before the step."""
        return self.own.possible.one_before(step) or self.remembered.possible.one_before(step)

    def latest(self, step: Step) -> tuple[Step | None, list[Step]]:
        """Returns the latest sure partner before the step, and the last few possible ones since then."""
        possible: list[Step] = []
        for partners in self._latest_first():
            sure = next(iter(partners.sure.latest_before(step)), None)
            found = partners.possible.latest_before(step)
            possible += [one for one in found if sure is None or _may_be_later(one, sure)]
            if sure is not None:
                return sure, possible
        return None, possible

    def _latest_first(self) -> Iterator[Partners]:
        yield self.own
        yield self.remembered

    def gap_since(self, partner: Step | None, step: Step) -> Gap | None:
        """Returns a gap that may hide a partner between these two steps, or at any time before `step`."""
        return gap_between(self._run, partner, step)


def _may_be_later(step: Step, other: Step) -> bool:
    """Says whether a step may have started after another. One with no span has only its earliest start."""
    if step.span_id is None and other.span_id is not None:
        return not before(step, other)
    return step.number > other.number


def gap_between(run: Run, first: Step | None, last: Step) -> Gap | None:
    """Returns a gap that may hide a step before `last` and, if it is given, after `first`."""
    for gap in run.gaps:
        if gap.turn is None or (gap.turn <= last.turn and (first is None or first.turn <= gap.turn)):
            return gap
    return UNSEEN_TURNS if (first is None or first.number <= 0) and run.memory.partial else None
