"""Checks what must, or must not, come before what."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from otel_evals.model.run import Run, Step
from otel_evals.model.text import counted, quoted
from otel_evals.rules.base import PASSED, Finding, Rule, failed, incomplete, unmet, unrecorded
from otel_evals.rules.damage.editor import Damage, RunEditor
from otel_evals.rules.explanations import at, is_sure, never_called, tied, undecided
from otel_evals.rules.patterns import NamedArgument, Pattern, patterns_in
from otel_evals.rules.scope import across_turns
from otel_evals.rules.search.partners import Earlier, Partners, Same, key_of
from otel_evals.rules.search.precedence import by_number
from otel_evals.rules.values import Name

SameNames = tuple[Name, ...] | dict[str, Name]
"""Arguments that two steps share or, as a mapping, the earlier step's name for each of the later one's."""
_NEIGHBOURS = 100


def paired_names(same: SameNames) -> Same:
    """Returns the later step's argument for each of the earlier step's."""
    return same if isinstance(same, dict) else {name: name for name in same}


class Pairing(Struct, frozen=True):
    """The partner that a step needs, and the words for not finding it."""

    partner: Pattern
    same: Same
    side: Literal["before", "after"]

    @property
    def alike(self) -> str:
        names = [own if own == other else f"{own} as its {other}" for own, other in self.same.items()]
        return f" with the same {' and '.join(names)}" if names else ""

    def __str__(self) -> str:
        return f"{self.partner}{self.alike} {self.side} it"

    def undecided(self, run: Run, question: str, step: Step, partner: Step) -> Finding:
        """Says why it is not known whether two steps pair."""
        if not is_sure(partner, self.partner):
            return undecided(run, question, partner, self.partner)
        for one, names in ((step, [*self.same.values()]), (partner, [*self.same])):
            if (key := key_of(one, names)) is not None and len(key) < len(names):
                message = f"cannot tell whether {question}: the arguments of {at(one)} were not recorded"
                return unrecorded(run, "arguments", message, one)
        return tied(question, step, partner)

    def absence(self, run: Run, step: Step, others: Sequence[Step], times: int = 1) -> tuple[str, list[Step]]:
        """Says that a step has no partner, and how the nearest of the `others` that match falls short."""
        message = f"{at(step)} has no {self}" + (f" ({counted(times, 'such call')})" if times > 1 else "")
        names, partner_names = [*self.same.values()], [*self.same]
        key = key_of(step, names)
        if key is None:
            missing = next(name for name in names if name not in _arguments(step))
            return f"{message}; it has no argument named {missing}", [step]
        if not others:
            absence, near = never_called(run, self.partner)
            return f"{message}; {absence}", [step, *near]
        place = bisect_left(others, step.number, key=by_number)
        others = [
            one
            for one in others[max(0, place - _NEIGHBOURS) : place + _NEIGHBOURS]
            if one.number != step.number
        ]
        if not others:
            return message, [step]
        nearest = min(
            others, key=lambda one: (key_of(one, partner_names) != key, abs(one.number - step.number))
        )
        if key_of(nearest, partner_names) != key:
            message += (
                f"; it had {_values(step, names)}, and {at(nearest)} had {_values(nearest, partner_names)}"
            )
            return message, [step, nearest]
        earlier, later = nearest.closed <= step.opened, step.closed <= nearest.opened
        relation = "came earlier" if earlier else "came later" if later else "overlapped it"
        return f"{message}; {at(nearest)} {relation}", [step, nearest]


def _arguments(step: Step) -> dict[str, object]:
    return step.arguments if isinstance(step.arguments, dict) else {}


def _values(step: Step, names: list[str]) -> str:
    arguments = _arguments(step)
    return quoted({name: arguments[name] for name in names if name in arguments} or step.arguments)


class _PairRule(Rule, frozen=True, kw_only=True):
    same: SameNames = ()
    """Pairs only steps with equal values for these arguments. `{id: bill_id}` pairs A's with B's."""

    def arguments_named(self) -> list[NamedArgument]:
        sides = zip(patterns_in(self), ([*self._same], [*self._same.values()]), strict=True)
        return [NamedArgument(pattern, name) for pattern, names in sides for name in names]

    @cached_property
    def _same(self) -> Same:
        return paired_names(self.same)


def _undecided(
    run: Run, question: str, pairing: Pairing, subject: Pattern, step: Step, partner: Step | None
) -> Finding:
    if partner is None or not is_sure(step, subject):
        return undecided(run, question, step, subject)
    return pairing.undecided(run, question, step, partner)


class Before(_PairRule, frozen=True):
    """`[A, B]`: every B has an A before it, in its own turn or an earlier one."""

    before: tuple[Pattern, Pattern]

    def check(self, run: Run) -> Finding:
        partner, subject = self.before
        pairing = Pairing(partner, self._same, "before")
        sure, possible = subject.select(run.steps)
        if possible:
            earlier = across_turns(run, self, lambda whole: Earlier(whole, partner, self._same))
            if wanting := [step for step in possible if earlier.sure_one(step) is None]:
                if alone := [step for step in sure if earlier.possible_one(step) is None]:
                    return self._unmet(run, pairing, earlier, alone)
                question, step = f"every {subject} has {pairing}", wanting[0]
                return _undecided(run, question, pairing, subject, step, earlier.possible_one(step))
        return incomplete(run, f"so far every {subject} has {pairing}") if run.gaps else PASSED

    def _unmet(self, run: Run, pairing: Pairing, earlier: Earlier, alone: list[Step]) -> Finding:
        message, steps = pairing.absence(run, alone[0], earlier.own.steps, len(alone))
        gap = earlier.gap_since(None, alone[0])
        return incomplete(run, message, *steps, gap=gap) if gap else failed(message, *steps)

    def counterexamples(self, editor: RunEditor) -> Iterator[Damage]:
        yield from editor.starting_with(editor.call_like(self.before[1]))
        yield from editor.dropping(self.before[:1])


class FollowedBy(_PairRule, frozen=True):
    """`[A, B]`: every A has a B after it."""

    followed_by: tuple[Pattern, Pattern]

    def check(self, run: Run) -> Finding:
        subject, partner = self.followed_by
        pairing = Pairing(partner, {later: earlier for earlier, later in self._same.items()}, "after")
        sure, possible = subject.select(run.steps)
        if possible:
            later = Partners(run.steps, partner, pairing.same)
            if wanting := [step for step in possible if later.sure.one_after(step) is None]:
                if alone := [step for step in sure if later.possible.one_after(step) is None]:
                    message, steps = pairing.absence(run, alone[0], later.steps, len(alone))
                    return unmet(run, message, *steps)
                question, step = f"every {subject} has {pairing}", wanting[0]
                return _undecided(run, question, pairing, subject, step, later.possible.one_after(step))
        return incomplete(run, f"so far every {subject} has {pairing}") if run.gaps else PASSED

    def counterexamples(self, editor: RunEditor) -> Iterator[Damage]:
        return editor.ending_with(editor.call_like(self.followed_by[0]))


class NeverFollowedBy(_PairRule, frozen=True):
    """`[A, B]`: no B has an A before it."""

    never_followed_by: tuple[Pattern, Pattern]

    def check(self, run: Run) -> Finding:
        first, second = self.never_followed_by
        pairing = Pairing(first, self._same, "before")
        question = f"{second} came after {first}{pairing.alike}"
        sure, possible = second.select(run.steps)
        if possible:
            firsts = Partners(run.steps, first, self._same)
            for step in sure:
                if partner := firsts.sure.one_before(step):
                    message = f"{at(step)} came after {at(partner)}{pairing.alike}, which is forbidden"
                    return failed(message, partner, step)
            for step in possible:
                if partner := firsts.possible.one_before(step):
                    return _undecided(run, question, pairing, second, step, partner)
        return incomplete(run, f"so far no {question}") if run.gaps else PASSED

    def counterexamples(self, editor: RunEditor) -> Iterator[Damage]:
        first, second = map(editor.call_like, self.never_followed_by)
        if first and second and self.same:
            own, other = _arguments(second), _arguments(first)
            shared = {b: other[a] for a, b in self._same.items() if a in other and b in own}
            second = replace(second, arguments=own | shared)
        return editor.ending_with(first, second)
