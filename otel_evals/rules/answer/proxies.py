"""Measures figures that stand in for quality. None proves an answer good or bad."""

from collections.abc import Iterator
from math import inf
from typing import Self

from msgspec.structs import replace

from otel_evals.model.run import Run
from otel_evals.model.text import counted
from otel_evals.rules.answer import prose
from otel_evals.rules.answer.base import AnswerRule
from otel_evals.rules.base import CaseContext, Finding, Rule, failed, incomplete
from otel_evals.rules.damage.editor import MOST_ADDED, Damage, RunEditor
from otel_evals.rules.damage.run_edits import without
from otel_evals.rules.ranges import Range, expected, limits, measured, require_possible

# Flesch (1948), and its adaptation to Portuguese by Martins, Ghiraldelo, Nunes and Oliveira (1996).
_FLESCH_BASE = {"en": 206.835, "pt": 248.835}
_MOST_WORDS = 200_000
_NO_PROSE = "the answer has no sentence to measure outside code fences"


class Steps(Rule, frozen=True, kw_only=True):
    """The number of tool calls lies in `[min, max]`."""

    steps: Range

    def __post_init__(self) -> None:
        require_possible(self.steps)

    def check(self, run: Run) -> Finding:
        doubtful = [step for step in run.steps if step.doubt]
        fewest = len(run.steps) - len(doubtful)
        most = inf if run.gaps else len(run.steps)
        if fewest == most:
            return measured("the number of steps", fewest, self.steps)
        low, high = limits(self.steps)
        seen = f"{counted(fewest, 'step')} surely ran; {expected(self.steps)}"
        if fewest > high or most < low:
            return failed(seen)
        if low <= fewest and most <= high:
            return Finding("pass", seen)
        if run.gaps:
            return incomplete(run, seen)
        step = doubtful[0]
        return Finding("inconclusive", f"{seen}, but {step.tool} {step.doubt}", (step,))

    def counterexamples(self, editor: RunEditor) -> Iterator[Damage]:
        low, high = limits(self.steps)
        if low > 0:
            yield Damage("drop", "drop every step", without(editor.run, editor.run.steps))
        if high < MOST_ADDED:
            yield from editor.taking_steps(int(high) + 1)


class Words(AnswerRule, frozen=True, kw_only=True):
    """The number of words in the answer lies in `[min, max]`."""

    words: Range

    def __post_init__(self) -> None:
        require_possible(self.words)

    def check_answer(self, answer: str) -> Finding:
        return measured("the number of words", len(prose.words(answer)), self.words)

    def counterexamples(self, editor: RunEditor) -> Iterator[Damage]:
        yield from editor.spoiling_the_answer()
        if (high := limits(self.words)[1]) < _MOST_WORDS:
            yield from editor.answering("give a long answer", "word " * (int(high) + 1))


class Readability(AnswerRule, frozen=True, kw_only=True):
    """Flesch reading ease, in the case's `language`, lies in `[min, max]`. Higher is easier."""

    readability: Range
    _language: str = "en"

    def __post_init__(self) -> None:
        require_possible(self.readability, least=-inf)

    def in_case(self, context: CaseContext) -> Self:
        return replace(self, _language=context.language)

    def check_answer(self, answer: str) -> Finding:
        sentences = prose.sentences(answer)
        if not sentences:
            return failed(f"{_NO_PROSE}; {expected(self.readability)}")
        words = sum(map(len, sentences))
        syllables = sum(prose.syllables(word, self._language) for each in sentences for word in each)
        ease = _FLESCH_BASE[self._language] - 1.015 * words / len(sentences) - 84.6 * syllables / words
        return measured("reading ease", round(ease, 1), self.readability)


class SentenceLength(AnswerRule, frozen=True, kw_only=True):
    """The mean number of words in a sentence lies in `[min, max]`."""

    sentence_length: Range

    def __post_init__(self) -> None:
        require_possible(self.sentence_length, least=1)

    def check_answer(self, answer: str) -> Finding:
        sentences = prose.sentences(answer)
        if not sentences:
            return failed(f"{_NO_PROSE}; {expected(self.sentence_length)}")
        mean = sum(map(len, sentences)) / len(sentences)
        return measured("the mean number of words a sentence", mean, self.sentence_length)


class Repetition(AnswerRule, frozen=True, kw_only=True):
    """The share of three-word sequences that occurred earlier in the answer lies in `[min, max]`."""

    repetition: Range

    def __post_init__(self) -> None:
        require_possible(self.repetition)
        if any(bound is not None and bound > 1 for bound in self.repetition):
            raise ValueError("repetition is a share from 0 to 1: write 20% as 0.2")

    def check_answer(self, answer: str) -> Finding:
        words = prose.words(answer.casefold())
        triples = list(zip(words, words[1:], words[2:], strict=False))
        share = 1 - len(set(triples)) / len(triples) if triples else 0.0
        return measured("the share of repeated three-word sequences", share, self.repetition)
