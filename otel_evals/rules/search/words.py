"""Finds a value as a whole word in many texts, ignoring letter case, in time linear in both."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import accumulate

from otel_evals.model.lazy_regex import lazy_regex
from otel_evals.rules.values import nfc

UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7a3"
"""Thai, kana, Han and Korean particles follow with no space, so each such character counts as a word."""
_LETTER = f"[^\\W_{UNSPACED}]"
_TOKEN = lazy_regex(f"{_LETTER}+|[{UNSPACED}]")
# An underscore joins two words into one, and a point two runs of digits.
_INSIDE_A_WORD = lazy_regex(
    f"(?<={_LETTER})_*{_LETTER}|(?<={_LETTER}_){_LETTER}|(?<=\\d)\\.\\d|(?<=\\d\\.)\\d"
)
_SCANS_BEFORE_INDEXING = 64


def word_of(value: str) -> str:
    """Returns the value as it is looked for: in one letter case, with no punctuation at its ends."""
    folded = nfc(value).casefold()
    if folded[:1].isalnum() and folded[-1].isalnum():
        return folded
    places = [place for place, character in enumerate(folded) if character.isalnum()]
    return folded[places[0] : places[-1] + 1] if places else ""


class WordFinder:
    """Holds texts in order. A few words are found by scanning them, and any more through an index."""

    def __init__(self, texts: Sequence[str]) -> None:
        folded = [nfc(text).casefold() for text in texts]
        self._text = "\0".join(folded)
        self._ends = list(accumulate(len(text) + 1 for text in folded))
        self._scans = 0

    def holding(self, word: str) -> Iterator[int]:
        """Yields, in order, the place of the text for each time that a result of `word_of` stands whole."""
        self._scans += 1
        starts = self._scan(word) if self._scans <= _SCANS_BEFORE_INDEXING else self._look_up(word)
        for start in starts:
            if not any(_INSIDE_A_WORD.match(self._text, edge) for edge in (start, start + len(word))):
                yield bisect_right(self._ends, start)

    def _scan(self, word: str) -> Iterator[int]:
        start = -1
        while (start := self._text.find(word, start + 1)) >= 0:
            yield start

    def _look_up(self, word: str) -> Iterator[int]:
        rarest = min(_TOKEN.finditer(word), key=lambda token: len(self._index.get(token[0], ())))
        starts = (place - rarest.start() for place in self._index.get(rarest[0], ()))
        return (start for start in starts if start >= 0 and self._text.startswith(word, start))

    @cached_property
    def _index(self) -> dict[str, list[int]]:
        index = defaultdict(list)
        for token in _TOKEN.finditer(self._text):
            index[token[0]].append(token.start())
        return index
