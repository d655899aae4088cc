"""Finds, for `exactly`, an order of all the steps that their times allow and the stages describe."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from otel_evals.model.run import Step
from otel_evals.rules.search.precedence import Budget, Lineage
from otel_evals.rules.steps.stages import Member, Stage


class State(NamedTuple):
    """How far the search has come through the stages and the steps."""

    stage: int
    unfilled: tuple[int, ...]
    """The places of the stage's members that have no step yet."""
    waiting: tuple[int, ...]
    """The steps, by index, that could come next as far as the clock goes."""
    unread: int
    """The steps from this index on have not begun to wait."""


class Placement(NamedTuple):
    """A step with the member that it fills, linked to the placement before it."""

    step: Step
    stage: int
    member: Member
    previous: "Placement | None"


class Arrangement:
    """Searches on creation, and raises TooSlowError if it has to give up.

    When `hopeful`, doubtful steps may be left out, and unknown matches and ties count in favour.
    Otherwise every step must be placed, and tied steps count as ordered. With `lost`, members need no step.
    """

    def __init__(
        self, stages: Sequence[Stage], steps: Sequence[Step], *, hopeful: bool, lost: bool = False
    ) -> None:
        self._stages, self._hopeful, self._lost = stages, hopeful, lost
        self._lineage = Lineage(steps)
        self._intervals(steps)
        self._needed = [not hopeful or step.doubt is None for step in self._steps]
        self._signatures: dict[int, tuple[frozenset[str], int]] = {}
        self.found = False
        self._furthest, self._last = self._search()

    def placements(self) -> list[Placement]:
        """Returns the placements that were found or else those of the attempt that got furthest."""
        placed, last = [], self._last
        while last is not None:
            placed.append(last)
            last = last.previous
        return placed[::-1]

    def obstacle(self) -> tuple[Step | None, list[Member]]:
        """Returns the step that the furthest attempt could not place, and what could have come next."""
        state, expected = self._furthest, []
        step = next((self._steps[index] for index in state.waiting if self._needed[index]), None)
        while state.stage < len(self._stages):
            expected += [self._stages[state.stage].members[place] for place in state.unfilled]
            if not self._may_leave(state):
                break
            state = self._next_stage(state)
        return step, expected

    def open_tie(self) -> tuple[Step, Step] | None:
        """Returns two steps of no duration at one moment that would not fit the other way round."""
        instants = defaultdict(list)
        for placed in self.placements():
            if placed.step.opened == placed.step.closed:
                instants[placed.step.opened].append(placed)
        for together in instants.values():
            if all(self._lineage.descends(b.step, a.step) for a, b in pairwise(together)):
                continue
            if together[0].stage != together[-1].stage:
                members = {str(placed.member): placed.member for placed in together}.values()
                if not all(member.matches(placed.step) for member in members for placed in together):
                    return together[0].step, together[-1].step
        return None

    def _intervals(self, steps: Sequence[Step]) -> None:
        """Sets intervals such that a step is before another when its end is below the other's start."""
        spans = {}
        for step in steps:
            inset = not self._hopeful and step.opened < step.closed
            spans[step.number] = 3 * step.opened + inset, 3 * step.closed - inset
        self._steps = sorted(steps, key=lambda step: (spans[step.number][0], step.number))
        self._above: dict[int, int] = {}
        if self._lineage:
            self._nest(steps, spans)
        self._starts = [spans[step.number][0] for step in self._steps]
        self._ends = [spans[step.number][1] for step in self._steps]

    def _nest(self, steps: Sequence[Step], spans: dict[int, tuple[int, int]]) -> None:
        """Makes each step start after its ancestors, and wait for the nearest that must be placed."""
        ranges = self._lineage.ranges
        nearest: dict[int, int] = {}
        path: list[Step] = []
        for step in sorted((s for s in steps if s.number in ranges), key=lambda s: ranges[s.number].start):
            while path and not self._lineage.descends(step, path[-1]):
                path.pop()
            if path:
                nearest[step.number] = path[-1].number
                start, end = spans[step.number]
                spans[step.number] = (
                    max(start, spans[path[-1].number][0]),
                    max(end, spans[path[-1].number][0]),
                )
            if step.doubt is None or not self._hopeful:
                path.append(step)
        self._steps.sort(key=lambda step: (spans[step.number][0], step.number))
        index = {step.number: place for place, step in enumerate(self._steps)}
        self._above = {index[number]: index[ancestor] for number, ancestor in nearest.items()}

    def _search(self) -> tuple[State, Placement | None]:
        budget = Budget(2 * (len(self._steps) + len(self._stages)))
        start = State(0, self._places(0), *self._admit_steps((), 0))
        furthest: tuple[int, State, Placement | None] = 0, start, None
        stack = [furthest]
        seen = {start}
        while stack:
            placed, state, last = entry = stack.pop()
            furthest = entry if placed > furthest[0] else furthest
            if state.stage == len(self._stages):
                if not any(self._needed[index] for index in state.waiting):
                    self.found = True
                    return state, last
                continue
            moves = [(placed, self._next_stage(state), last)] if self._may_leave(state) else []
            for index, place in reversed(list(self._moves(state))):
                member = self._stages[state.stage].members[place]
                placement = Placement(self._steps[index], state.stage, member, last)
                moves.append((placed + 1, self._after(state, index, place), placement))
            for move in moves:
                if move[1] not in seen:
                    budget.spend()
                    seen.add(move[1])
                    stack.append(move)
        return furthest[1:]

    def _places(self, stage: int) -> tuple[int, ...]:
        return tuple(range(len(self._stages[stage].members))) if stage < len(self._stages) else ()

    def _next_stage(self, state: State) -> State:
        return State(state.stage + 1, self._places(state.stage + 1), state.waiting, state.unread)

    def _may_leave(self, state: State) -> bool:
        stage = self._stages[state.stage]
        if not state.unfilled or self._lost or (stage.optional and len(state.unfilled) == len(stage.members)):
            return True
        return all(stage.members[place].optional for place in state.unfilled)

    def _admit_steps(self, waiting: tuple[int, ...], unread: int) -> tuple[tuple[int, ...], int]:
        """Adds the steps that began before any waiting step, that must be placed, had ended."""
        first = unread
        end = min((self._ends[index] for index in waiting if self._needed[index]), default=None)
        while unread < len(self._steps) and (end is None or self._starts[unread] <= end):
            if self._needed[unread] and (end is None or self._ends[unread] < end):
                end = self._ends[unread]
            unread += 1
        return (*waiting, *range(first, unread)), unread

    def _after(self, state: State, index: int, place: int) -> State:
        step, steps, before = self._steps[index], self._steps, self._lineage.before
        # A doubtful step that came before this one can now only be left out.
        waiting = tuple(
            other
            for other in state.waiting
            if other != index and (self._needed[other] or not before(steps[other], step, ties=False))
        )
        unfilled = tuple(other for other in state.unfilled if other != place)
        return State(state.stage, unfilled, *self._admit_steps(waiting, state.unread))

    def _fits(self, member: Member, index: int) -> bool:
        answer = member.matches(self._steps[index])
        return self._hopeful if answer is None else answer

    def _moves(self, state: State) -> Iterator[tuple[int, int]]:
        """Yields the steps worth placing next, each with the place of a member that it would fill."""
        members = self._stages[state.stage].members
        # Of equal members, a required one is always the better to fill.
        places = {
            str(members[p]): p for p in sorted(state.unfilled, key=lambda p: (not members[p].optional, -p))
        }
        blocked = set(state.waiting) if self._above else ()
        free = [index for index in state.waiting if self._above.get(index) not in blocked]
        if len(places) == 1:
            free = [index for index in free for place in places.values() if self._fits(members[place], index)]
        for index in self._worth_trying(free, state) if len(free) > 1 and places else free:
            yield from ((index, place) for place in places.values() if self._fits(members[place], index))

    def _worth_trying(self, free: list[int], state: State) -> list[int]:
        """Keeps, of steps that match the same patterns, the first to end, which holds up the most."""
        kinds: dict[Hashable, int] = {}
        doubtful = [self._steps[index] for index in state.waiting if not self._needed[index]]
        for index in sorted(free, key=self._ends.__getitem__):
            patterns, last_stage = self._signature(index)
            step = self._steps[index]
            # Placing a step rules out the doubtful ones before it.
            plain = self._needed[index] and not any(
                self._lineage.before(one, step, ties=False) for one in doubtful
            )
            if plain and last_stage <= state.stage:
                return [index]  # No later stage can take it, and it may as well come now.
            kinds.setdefault(patterns if plain and not self._lineage.is_parent(step) else index, index)
        return list(kinds.values())

    def _signature(self, index: int) -> tuple[frozenset[str], int]:
        """Returns the patterns that a step fits, and the last stage that has one of them."""
        if index not in self._signatures:
            fitting = {
                text: stage for text, (member, stage) in self._last_uses.items() if self._fits(member, index)
            }
            self._signatures[index] = frozenset(fitting), max(fitting.values(), default=-1)
        return self._signatures[index]

    @cached_property
    def _last_uses(self) -> dict[str, tuple[Member, int]]:
        return {
            str(member): (member, place)
            for place, stage in enumerate(self._stages)
            for member in stage.members
        }
