"""Rules on what the answer says. Text is compared in NFC, and case matters."""

import re

from otel_evals.model.text import counted, quoted
from otel_evals.rules.answers import AnswerRule, nfc_pattern
from otel_evals.rules.base import PASSED, Finding, NonNegative, Options, failed
from otel_evals.rules.ranges import measured, require_possible
from otel_evals.rules.values import nfc

_VISIBLE = re.compile("[^\\s\u200b-\u200d\u2060\ufeff]")


def _require_some(texts: tuple[str, ...] | list[str]) -> None:
    if not texts:
        raise ValueError("give at least one value")
    if "" in texts:
        raise ValueError("an empty text is found in every answer")


def _line_of(answer: str, position: int) -> int:
    return answer.count("\n", 0, position) + 1


class Contains(AnswerRule, frozen=True, kw_only=True):
    """The answer contains every one of these texts."""

    contains: tuple[str, ...]

    def __post_init__(self) -> None:
        _require_some(self.contains)

    def check_answer(self, answer: str) -> Finding:
        missing = [f'"{text}"' for text in self.contains if nfc(text) not in answer]
        return failed(f"the answer lacks {', '.join(missing)}") if missing else PASSED


class NotContains(AnswerRule, frozen=True, kw_only=True):
    """The answer contains none of these texts."""

    not_contains: tuple[str, ...]

    def __post_init__(self) -> None:
        _require_some(self.not_contains)

    def check_answer(self, answer: str) -> Finding:
        found = [
            f'"{quoted(text)}" on line {_line_of(answer, position)}'
            for text in self.not_contains
            if (position := answer.find(nfc(text))) >= 0
        ]
        return failed(f"the answer contains {', '.join(found)}") if found else PASSED


class Matches(AnswerRule, frozen=True, kw_only=True):
    """Every one of these regular expressions is found somewhere in the answer."""

    matches: tuple[re.Pattern[str], ...]

    def __post_init__(self) -> None:
        _require_some([pattern.pattern for pattern in self.matches])

    def check_answer(self, answer: str) -> Finding:
        missing = [f"/{each.pattern}/" for each in self.matches if not nfc_pattern(each).search(answer)]
        return failed(f"nothing in the answer matches {', '.join(missing)}") if missing else PASSED


class NotMatches(AnswerRule, frozen=True, kw_only=True):
    """None of these regular expressions is found in the answer."""

    not_matches: tuple[re.Pattern[str], ...]

    def __post_init__(self) -> None:
        _require_some([pattern.pattern for pattern in self.not_matches])

    def check_answer(self, answer: str) -> Finding:
        found = [
            f'/{pattern.pattern}/ matches "{quoted(match[0])}" on line {_line_of(answer, match.start())}'
            for pattern in self.not_matches
            if (match := nfc_pattern(pattern).search(answer))
        ]
        return failed(f"in the answer, {'; '.join(found)}") if found else PASSED


class NotEmpty(AnswerRule, frozen=True, kw_only=True):
    """The answer has something besides white space."""

    not_empty: bool

    def check_answer(self, answer: str) -> Finding:
        return PASSED if _VISIBLE.search(answer) else failed("the answer is empty")


class MaxLength(AnswerRule, frozen=True, kw_only=True):
    """The answer has at most this many characters."""

    max_length: NonNegative

    def check_answer(self, answer: str) -> Finding:
        length = len(answer)
        if length <= self.max_length:
            return Finding("pass", figure=length)
        message = f"the answer has {counted(length, 'character')}; expected at most {self.max_length:,}"
        return Finding("fail", message, figure=length)


class OccurrenceOptions(Options, frozen=True, kw_only=True):
    pattern: re.Pattern[str]
    min: NonNegative | None = None
    max: NonNegative | None = None

    def __post_init__(self) -> None:
        _require_some([self.pattern.pattern])
        require_possible((self.min, self.max))


class Occurrences(AnswerRule, frozen=True, kw_only=True):
    """The number of matches of a regular expression in the answer is in range."""

    occurrences: OccurrenceOptions

    def check_answer(self, answer: str) -> Finding:
        options = self.occurrences
        number = sum(1 for match in nfc_pattern(options.pattern).finditer(answer) if match[0])
        return measured(f"the count of /{options.pattern.pattern}/", number, (options.min, options.max))
