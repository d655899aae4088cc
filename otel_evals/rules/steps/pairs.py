"""Rules on two patterns: what must, or must not, come before what."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from typing import ClassVar

from otel_evals.model.run import Run, Step
from otel_evals.model.text import counted, quoted
from otel_evals.rules.base import PASSED, Finding, Rule, failed, incomplete, unmet, unrecorded
from otel_evals.rules.evidence import at, is_sure, never_called, tied, undecided
from otel_evals.rules.patterns import NamedArgument, Pattern, patterns_in
from otel_evals.rules.search.precedence import Lineage, Pool
from otel_evals.rules.values import Name, identity

_Key = dict[str, Hashable]
"""Those of a step's `same` arguments that were recorded."""


def _key(step: Step, same: tuple[str, ...]) -> _Key | None:
    """None for a step that is known to lack one of them: it pairs with nothing."""
    arguments = step.arguments if isinstance(step.arguments, dict) else {}
    key = {name: identity(arguments[name]) for name in same if name in arguments}
    return key if len(key) == len(same) or step.arguments is None or step.partial_arguments else None


class _Partners:
    """The steps on one side of a pair. When `hopeful`, ties and unrecorded arguments count in favour."""

    def __init__(self, steps: Sequence[Step], same: tuple[str, ...], lineage: Lineage, hopeful: bool) -> None:
        self._same, self._lineage, self._hopeful = same, lineage, hopeful
        self._by_known: dict[tuple[str, ...], list[tuple[Step, _Key]]] = defaultdict(list)
        self._pools: dict[Hashable, dict[Hashable, Pool]] = {}
        for step in steps:
            if (key := self._usable_key(step)) is not None:
                self._by_known[tuple(key)].append((step, key))

    def one_before(self, step: Step) -> Step | None:
        return next(
            filter(None, (pool.one_before(step, self._hopeful) for pool in self._fitting(step))), None
        )

    def one_after(self, step: Step) -> Step | None:
        return next(filter(None, (pool.one_after(step, self._hopeful) for pool in self._fitting(step))), None)

    def _usable_key(self, step: Step) -> _Key | None:
        key = _key(step, self._same) if self._same else {}
        return key if key is None or self._hopeful or len(key) == len(self._same) else None

    def _fitting(self, step: Step) -> Iterator[Pool]:
        key = self._usable_key(step)
        if key is None:
            return
        for known in self._by_known:
            shared = tuple(name for name in known if name in key)
            pool = self._pools_by(known, shared).get(tuple(key[name] for name in shared))
            if pool is not None:
                yield pool

    def _pools_by(self, known: tuple[str, ...], shared: tuple[str, ...]) -> dict[Hashable, Pool]:
        if (known, shared) not in self._pools:
            alike = defaultdict(list)
            for step, key in self._by_known[known]:
                alike[tuple(key[name] for name in shared)].append(step)
            self._pools[known, shared] = {
                values: Pool(steps, self._lineage) for values, steps in alike.items()
            }
        return self._pools[known, shared]


class _PairRule(Rule, frozen=True, kw_only=True):
    same: tuple[Name, ...] = ()
    """Pairs only steps that both have these arguments, with equal values."""

    def arguments_named(self) -> list[NamedArgument]:
        return [NamedArgument(pattern, name) for pattern in patterns_in(self) for name in self.same]

    def _alike(self) -> str:
        return f" with the same {' and '.join(self.same)}" if self.same else ""

    def _undecided(self, run: Run, question: str, *sides: tuple[Step, Pattern]) -> Finding:
        for step, pattern in sides:
            if not is_sure(step, pattern):
                return undecided(run, question, step, pattern)
        for step, _ in sides:
            if (key := _key(step, self.same)) is not None and len(key) < len(self.same):
                message = f"cannot tell whether {question}: the arguments of {at(step)} were not recorded"
                return unrecorded(run, "arguments", message, step)
        return tied(question, *(step for step, _ in sides))


class _Obligation(_PairRule, frozen=True, kw_only=True):
    """Every step that matches one pattern needs a partner that matches the other."""

    side: ClassVar[str]

    def _check(self, run: Run, subject: Pattern, partner: Pattern) -> Finding:
        sure, possible = subject.select(run.steps)
        question = f"every {subject} has {partner}{self._alike()} {self.side} it"
        if possible:
            lineage = Lineage(run.steps)
            sure_partners, possible_partners = partner.select(run.steps)
            find = _Partners.one_before if self.side == "before" else _Partners.one_after
            strict = _Partners(sure_partners, self.same, lineage, hopeful=False)
            wanting = [step for step in possible if find(strict, step) is None]
            if wanting:
                hopeful = _Partners(possible_partners, self.same, lineage, hopeful=True)
                alone = [step for step in sure if find(hopeful, step) is None]
                if alone:
                    message, steps = self._lacking(run, alone, partner, possible_partners)
                    return unmet(run, message, *steps)
                other = find(hopeful, wanting[0])
                return self._undecided(
                    run, question, (wanting[0], subject), *([(other, partner)] if other else [])
                )
        return incomplete(run, f"so far {question}") if run.gaps else PASSED

    def _lacking(
        self, run: Run, alone: list[Step], partner: Pattern, others: list[Step]
    ) -> tuple[str, list[Step]]:
        step = alone[0]
        message = f"{at(step)} has no {partner}{self._alike()} {self.side} it"
        message += f" ({counted(len(alone), 'such call')})" if len(alone) > 1 else ""
        key = _key(step, self.same)
        if key is None:
            missing = next(
                name
                for name in self.same
                if not isinstance(step.arguments, dict) or name not in step.arguments
            )
            return f"{message}; it has no argument named {missing}", [step]
        if not others:
            absence, near = never_called(run, partner)
            return f"{message}; {absence}", [step, *near]
        others = [other for other in others if other is not step]
        if not others:
            return message, [step]
        nearest = min(
            others, key=lambda other: (_key(other, self.same) != key, abs(other.number - step.number))
        )
        if _key(nearest, self.same) != key:
            message += f"; it had {self._values(step)}, and {at(nearest)} had {self._values(nearest)}"
            return message, [step, nearest]
        earlier, later = nearest.closed <= step.opened, step.closed <= nearest.opened
        relation = "came earlier" if earlier else "came later" if later else "overlapped it"
        return f"{message}; {at(nearest)} {relation}", [step, nearest]

    def _values(self, step: Step) -> str:
        arguments = step.arguments if isinstance(step.arguments, dict) else {}
        return quoted({name: arguments[name] for name in self.same if name in arguments})


class Before(_Obligation, frozen=True):
    """`[A, B]`: every B has an A before it."""

    side: ClassVar[str] = "before"
    before: tuple[Pattern, Pattern]

    def check(self, run: Run) -> Finding:
        return self._check(run, self.before[1], self.before[0])


class FollowedBy(_Obligation, frozen=True):
    """`[A, B]`: every A has a B after it."""

    side: ClassVar[str] = "after"
    followed_by: tuple[Pattern, Pattern]

    def check(self, run: Run) -> Finding:
        return self._check(run, *self.followed_by)


class NeverFollowedBy(_PairRule, frozen=True):
    """`[A, B]`: no B has an A before it."""

    never_followed_by: tuple[Pattern, Pattern]

    def check(self, run: Run) -> Finding:
        first, second = self.never_followed_by
        (sure_firsts, firsts), (sure_seconds, seconds) = first.select(run.steps), second.select(run.steps)
        question = f"{second} came after {first}{self._alike()}"
        if firsts and seconds:
            lineage = Lineage(run.steps)
            if pair := self._pair(sure_firsts, sure_seconds, lineage, hopeful=False):
                return failed(
                    f"{at(pair[1])} came after {at(pair[0])}{self._alike()}, which is forbidden", *pair
                )
            if pair := self._pair(firsts, seconds, lineage, hopeful=True):
                return self._undecided(run, question, (pair[0], first), (pair[1], second))
        return incomplete(run, f"so far no {question}") if run.gaps else PASSED

    def _pair(
        self, firsts: list[Step], seconds: list[Step], lineage: Lineage, hopeful: bool
    ) -> tuple[Step, Step] | None:
        partners = _Partners(firsts, self.same, lineage, hopeful)
        return next(((first, second) for second in seconds if (first := partners.one_before(second))), None)
