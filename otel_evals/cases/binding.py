"""Decides which cases a run belongs to. Indexes keep a thousand cases as cheap as one."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import chain
from typing import Any, Generic, TypeVar

from otel_evals.cases.case import Case, Match
from otel_evals.model.lazy_regex import lazy_regex
from otel_evals.model.masks import has_masks, is_cut, is_hidden
from otel_evals.model.run import Run
from otel_evals.rules.masked_values import fits_masked
from otel_evals.rules.search.words import UNSPACED
from otel_evals.rules.time_limit import TooSlowError
from otel_evals.rules.values import ABSENT, every, fits, glob_matcher, identity, is_glob, nfc, some

T = TypeVar("T")

_WORD = lazy_regex(f"[^\\W{UNSPACED}]+|\\S")


def _words(text: str) -> list[str]:
    """Returns the words and signs of a text, in one letter case."""
    return _WORD.findall(nfc(nfc(text).casefold()))


def _as_typed(text: str) -> str:
    return _phrase(_WORD.findall(nfc(text)))


def _phrase(words: list[str]) -> str:
    """Joins words so that one phrase holds another as text just when it does as whole words."""
    return f" {' '.join(words)} "


class _Index(Generic[T]):
    """Files each item under the rarest of the clues that a run must show for it to apply."""

    def __init__(self, items: Sequence[tuple[T, Sequence[Hashable]]]) -> None:
        uses = Counter(clue for _, clues in items for clue in set(clues))
        self.filed: dict[Hashable, list[T]] = defaultdict(list)
        for item, clues in items:
            self.filed[min(clues, key=uses.__getitem__, default=None)].append(item)

    def candidates(self, clues: Iterable[Hashable]) -> list[T]:
        return [item for clue in self.filed.keys() & {None, *clues} for item in self.filed[clue]]


class Binder:
    """Finds the cases of a run by its label, its input and each case's `match`."""

    def __init__(self, cases: Sequence[Case]) -> None:
        self._named = {case.name: case for case in cases}
        self._open = [case for case in cases if case.input is None and case.match is None]
        self.policies = [case for case in cases if case.policy]
        self._rows = {(row.name, row.row.key): row for case in cases for row in case.rows if row.row}
        self._inputs = _index_of_inputs(cases)
        self._matching = [(case, case.match) for case in cases if isinstance(case.match, Match)]
        self._matches = _Index([((case, match), list(_clues_of(match))) for case, match in self._matching])
        self._keys = {key for _, match in self._matching for key in match.attributes or ()}
        self._reads_input = any(match.input for _, match in self._matching)
        self._reads_agent = any(match.agent for _, match in self._matching)

    def knows(self, label: str) -> bool:
        return nfc(label) in self._named

    def own(self, run: Run) -> list[Case]:
        """Returns the cases that the run belongs to by its label or its input, or for want of either.

        A case with a dataset is returned as the run's row fills it in, if the row can be told.
        """
        if run.label is not None:
            case = self._named.get(nfc(run.label))
            return [self.row_of(case, run)] if case else []
        return self._by_input(run) or self._open

    def row_of(self, case: Case, run: Run) -> Case:
        """Returns the case as the run's row fills it in, or as it is if there is no such row."""
        if not case.rows:
            return case
        if run.attempt and (row := self._rows.get((case.name, run.attempt.row or ""))):
            return row
        return next(iter(self._by_input(run, only=case.name)), case)

    def _by_input(self, run: Run, only: str | None = None) -> list[Case]:
        if not self._inputs.filed or run.input is None:
            return []
        words = _words(run.input)
        message = _phrase(words)
        found = [(case, phrase) for case, phrase in self._inputs.candidates(words) if phrase in message]
        found = [(case, phrase) for case, phrase in found if only in (None, case.name)]
        ranked = [(rank, case, phrase) for case, phrase in found if (rank := _rank(case, phrase, run))]
        highest = max((rank for rank, _, _ in ranked), default=None)
        best = [(case, phrase) for rank, case, phrase in ranked if rank == highest]
        if len(best) > 1:
            best = _by_letter_case(best, run.input)
        first_rows = {case.name: case for case, _ in reversed(best)}
        return [first_rows[name] for name in sorted(first_rows)]

    def cannot_tell(self, run: Run) -> bool:
        """Returns whether an `input` case might have taken the run, had all of its input been recorded."""
        if run.label is not None or not self._inputs.filed:
            return False
        return run.input is None or (has_masks(run.input) and self.own(run) is self._open)

    def matched(self, run: Run) -> list[tuple[Case, bool]]:
        """Returns the cases whose `match` mapping fits or may fit the run, with whether it surely does."""
        if not self._matching:
            return []
        messages = [_words(message) for message in run.user_messages] if self._reads_input else []
        values = {key: _values(run, key) for key in self._keys}
        unsure = (
            (self._reads_input and _lacks_a_message(run))
            or (self._reads_agent and run.agent is None)
            or (self._keys and run.gaps)
            or any(has_masks(value) for found in values.values() for value in found.values())
        )
        shown = [(key, value) for key, found in values.items() for value in found]
        clues = [*chain.from_iterable(messages), ("agent", nfc(run.agent or "")), *shown]
        phrases = list(map(_phrase, messages))
        candidates = self._matching if unsure else self._matches.candidates(clues)
        answers = [(case, _all_hold(_answers(match, run, phrases, values))) for case, match in candidates]
        return sorted(
            ((case, bool(a)) for case, a in answers if a is not False), key=lambda pair: pair[0].name
        )


def _index_of_inputs(cases: Sequence[Case]) -> _Index[tuple[Case, str]]:
    """Files each case, or each row of its dataset, with its first message under that message's words."""
    each_row = (row for case in cases for row in case.rows or [case])
    asked = [(case, _words(case.input)) for case in each_row if case.input]
    return _Index([((case, _phrase(words)), words) for case, words in asked])


def _rank(case: Case, first: str, run: Run) -> tuple[int, int] | None:
    """Returns how well a run that holds a case's first message fits the case, or None if a later one differs.

    The more text fits, and then the fewer messages are still to come, the better. An agent that died
    half-way must not take its run out of the case.
    """
    length, unseen = len(first), len(case.inputs) - 1
    for wanted, turn in zip(case.inputs[1:], run.conversation[1:], strict=False):
        if turn.input is not None:
            phrase = _phrase(_words(wanted))
            if phrase not in _phrase(_words(turn.input)):
                return None
            length, unseen = length + len(phrase), unseen - 1
    return length, -unseen


def _by_letter_case(tied: list[tuple[Case, str]], message: str) -> list[tuple[Case, str]]:
    """Returns, of cases whose inputs differ only in letter case, those spelled as the message is."""
    typed = _as_typed(message)
    exact = {id(case) for case, _ in tied if _as_typed(case.input or "") in typed}
    settled = {phrase for case, phrase in tied if id(case) in exact}
    return [(case, phrase) for case, phrase in tied if id(case) in exact or phrase not in settled]


def _lacks_a_message(run: Run) -> bool:
    """Says whether a message is unrecorded, hidden or cut. A mask inside one hides a value, not its topic."""
    return any(turn.input is None or is_hidden(turn.input) or is_cut(turn.input) for turn in run.turns)


def _clues_of(match: Match) -> Iterator[Hashable]:
    if len(match.agent) == 1 and not is_glob(match.agent[0]):
        yield "agent", nfc(match.agent[0])
    if match.input and isinstance(match.input.written, str):
        yield from _words(match.input.written)
    for key, expected in (match.attributes or {}).items():
        if not isinstance(expected.written, dict | list):
            yield key, identity(expected.written)


def _values(run: Run, key: str) -> dict[Hashable, Any]:
    found = (span.get(key) for span in run.spans)
    return {identity(value): value for value in found if value is not None}


def _all_hold(answers: Iterator[bool | None]) -> bool | None:
    try:
        return every(answers)
    except TooSlowError:
        return None


def _answers(
    match: Match, run: Run, phrases: list[str], values: dict[str, dict[Hashable, Any]]
) -> Iterator[bool | None]:
    if match.agent:
        yield None if run.agent is None else glob_matcher(*match.agent)(run.agent)
    if match.input:
        written = match.input.written
        if isinstance(written, str):
            wanted = _phrase(_words(written))
            answer: bool | None = any(wanted in phrase for phrase in phrases)
        else:
            answer = some(fits(written, message) for message in run.user_messages)
        yield None if not answer and _lacks_a_message(run) else answer
    for key, expected in (match.attributes or {}).items():
        if values[key]:
            yield some(fits_masked(expected.written, value) for value in values[key].values())
        else:
            yield None if run.gaps else fits(expected.written, ABSENT)
