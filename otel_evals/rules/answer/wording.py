"""Checks what the answer says. Text is compared in NFC, and letter case matters."""

import re
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated, Self

from msgspec import Meta
from msgspec.structs import replace

from otel_evals.model.masks import has_masks, visible
from otel_evals.model.run import Run
from otel_evals.model.text import counted, quoted
from otel_evals.rules.answer.base import MASKED_ANSWER, AnswerRule, every_answer, no_answer
from otel_evals.rules.base import PASSED, CaseContext, Finding, NonNegative, Rule, failed
from otel_evals.rules.damage.editor import Damage, RunEditor
from otel_evals.rules.damage.examples import text_matching
from otel_evals.rules.lost_turns import gap_hiding_a_turn
from otel_evals.rules.ranges import Bounds, measured
from otel_evals.rules.time_limit import TooSlowError, find_all, search, search_around_holes
from otel_evals.rules.values import Text, nfc

Texts = Annotated[tuple[Text, ...], Meta(min_length=1)]
Regexes = Annotated[tuple[re.Pattern[str], ...], Meta(min_length=1)]

_LONGEST_COUNTEREXAMPLE = 1_000_000
_VISIBLE = re.compile("[^\\s\u200b-\u200d\u2060\ufeff]")


def _line_of(answer: str, position: int) -> int:
    return answer.count("\n", 0, position) + 1


class _Demand(Rule, frozen=True, kw_only=True):
    """A rule that wants something in the last answer or, in a `when`, in any turn's."""

    reads_steps = False
    needs = ("output",)
    _every_turn: bool = False

    def in_case(self, context: CaseContext) -> Self:
        return replace(self, _every_turn=context.in_condition)

    def check(self, run: Run) -> Finding:
        if not self._every_turn:
            return no_answer(run) if run.output is None else self._check_recorded([nfc(run.output)])
        answers, missing = every_answer(run)
        finding = self._check_recorded([answer for _, answer in answers])
        return finding if finding is PASSED else missing or finding

    def _check_recorded(self, answers: list[str]) -> Finding:
        if not any(map(has_masks, answers)):
            return self._check_answers(answers)
        return PASSED if self._is_met_by_parts([visible(answer) for answer in answers]) else MASKED_ANSWER

    def _is_met_by_parts(self, answers: list[str]) -> bool:
        return self._check_answers(answers) is PASSED

    @abstractmethod
    def _check_answers(self, answers: list[str]) -> Finding: ...

    def counterexamples(self, editor: RunEditor) -> Iterator[Damage]:
        return editor.spoiling_the_answer()


class _Prohibition(AnswerRule, frozen=True, kw_only=True):
    """A rule that forbids something in every turn's answer."""

    settled_by_a_part = "fail"

    def check(self, run: Run) -> Finding:
        if len(run.conversation) < 2 and not gap_hiding_a_turn(run):
            return super().check(run)
        answers, missing = every_answer(run)
        for turn, answer in answers:
            if (finding := self.check_recorded(answer)) is MASKED_ANSWER:
                missing = missing or finding
            elif finding is not PASSED:
                return replace(finding, message=f"in turn {turn.number}: {finding.message}", turn=turn.number)
        return missing or PASSED


class Contains(_Demand, frozen=True, kw_only=True):
    """The answer contains every one of these texts."""

    contains: Texts

    def _check_answers(self, answers: list[str]) -> Finding:
        missing = [f'"{text}"' for text in self.contains if not any(nfc(text) in one for one in answers)]
        return failed(f"the answer lacks {', '.join(missing)}") if missing else PASSED


class NotContains(_Prohibition, frozen=True, kw_only=True):
    """No turn's answer contains any of these texts."""

    not_contains: Texts

    def check_answer(self, answer: str) -> Finding:
        found = [
            f'"{quoted(text)}" on line {_line_of(answer, position)}'
            for text in self.not_contains
            if (position := answer.find(nfc(text))) >= 0
        ]
        return failed(f"the answer contains {', '.join(found)}") if found else PASSED

    def counterexamples(self, editor: RunEditor) -> Iterator[Damage]:
        return editor.adding_to_the_answer("put forbidden text in the answer", self.not_contains[0])


class Matches(_Demand, frozen=True, kw_only=True):
    """Every one of these regular expressions is found somewhere in the answer."""

    matches: Regexes

    def _is_met_by_parts(self, answers: list[str]) -> bool:
        return all(any(search_around_holes(regex, one) for one in answers) for regex in self.regexes())

    def _check_answers(self, answers: list[str]) -> Finding:
        missing = [f"/{each}/" for each in self.regexes() if not any(search(each, one) for one in answers)]
        return failed(f"nothing in the answer matches {', '.join(missing)}") if missing else PASSED

    def regexes(self) -> list[str]:
        return [each.pattern for each in self.matches]


class NotMatches(_Prohibition, frozen=True, kw_only=True):
    """None of these regular expressions is found in any turn's answer."""

    not_matches: Regexes

    def check_recorded(self, answer: str) -> Finding:
        if has_masks(answer) and not any(search_around_holes(one, visible(answer)) for one in self.regexes()):
            return MASKED_ANSWER
        return super().check_recorded(answer)

    def check_answer(self, answer: str) -> Finding:
        found = [
            f'/{pattern.pattern}/ matches "{quoted(match[0])}" on line {_line_of(answer, match.start())}'
            for pattern in self.not_matches
            if (match := search(pattern.pattern, answer))
        ]
        return failed(f"in the answer, {'; '.join(found)}") if found else PASSED

    def forbidden_texts(self, run: Run) -> Iterator[str]:
        for answer in (nfc(turn.output) for turn in run.turns if turn.output):
            for pattern in self.not_matches:
                with suppress(TooSlowError):
                    yield from (match[0] for match in find_all(pattern.pattern, answer))

    def regexes(self) -> list[str]:
        return [each.pattern for each in self.not_matches]

    def counterexamples(self, editor: RunEditor) -> Iterator[Damage]:
        for regex in self.regexes():
            yield from editor.adding_to_the_answer("put forbidden text in the answer", text_matching(regex))


class NotEmpty(AnswerRule, frozen=True, kw_only=True):
    """The answer has something besides white space."""

    not_empty: bool
    settled_by_a_part = "pass"

    def check_answer(self, answer: str) -> Finding:
        return PASSED if _VISIBLE.search(answer) else failed("the answer is empty")


class MaxLength(AnswerRule, frozen=True, kw_only=True):
    """The answer has at most this many characters."""

    max_length: NonNegative
    settled_by_a_part = "fail"

    def check_answer(self, answer: str) -> Finding:
        length = len(answer)
        if length <= self.max_length:
            return Finding("pass", figure=length)
        message = f"the answer has {counted(length, 'character')}; expected at most {self.max_length:,}"
        return Finding("fail", message, figure=length)

    def counterexamples(self, editor: RunEditor) -> Iterator[Damage]:
        if self.max_length < _LONGEST_COUNTEREXAMPLE:
            yield from editor.answering("give a long answer", "x" * (self.max_length + 1))


class OccurrenceOptions(Bounds, frozen=True, kw_only=True):
    """What to count in the answer, and how often it may occur."""

    pattern: re.Pattern[str]


class Occurrences(AnswerRule, frozen=True, kw_only=True):
    """The number of matches of a regular expression in the answer is in range."""

    occurrences: OccurrenceOptions

    def check_answer(self, answer: str) -> Finding:
        options = self.occurrences
        number = len(find_all(options.pattern.pattern, answer))
        return measured(
            f"the count of /{options.pattern.pattern}/", number, (options.least or None, options.max)
        )

    def regexes(self) -> list[str]:
        return [self.occurrences.pattern.pattern]

    def counterexamples(self, editor: RunEditor) -> Iterator[Damage]:
        most, text = self.occurrences.max, text_matching(self.occurrences.pattern.pattern)
        if text and most is not None and most * len(text) < _LONGEST_COUNTEREXAMPLE:
            yield from editor.answering("repeat the counted text", "\n".join([text] * (most + 1)))
        yield from editor.spoiling_the_answer()
