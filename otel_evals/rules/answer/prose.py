"""Splits English and Portuguese text into words, sentences and syllables."""

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import pairwise
from typing import Any

from otel_evals.model.lazy_regex import lazy_regex
from otel_evals.rules.answer.fences import without_fences

# One word each: don't, well-known, lib/covers.ts, 3.14, 1,000, 12:30, and a whole address.
_WORD = lazy_regex(r"https?://[^\s<>)]+|\w+(?:(?:['’./@-]|(?<=\d)[,:](?=\d))\w+)*")
_LINK_TARGET = lazy_regex(r"(?<=\])\([^()\s]*\)")
_LIST_MARK = r"^[ \t]*(?:[-*+•]|\d{1,3}[.)])[ \t]"
# A paragraph, a list item, a heading and a table row each end a sentence, with or without a full stop.
_BLOCK = lazy_regex(rf"\n[ \t\r]*\n|{_LIST_MARK}|^[ \t]*([#|].*)", re.MULTILINE)
_CLOSERS = "\"'”’»)]*_`"
_OPENERS = "\"'“‘«([*_`"
_NEVER_LAST = lazy_regex(
    r"(?:mrs?|ms|dra?|prof|profa|sra?|srta|st|av|e\.g|i\.e|p\.ex|vs|cf)\.", re.IGNORECASE
)
_SOMETIMES_LAST = lazy_regex(
    r"(?:etc|inc|ltda?|co|corp|jr|al|approx|aprox|dept|ex|fig|vol|pp?|pág|art|cap|tel|min|max|máx|sec"
    r"|jan|feb|fev|apr|abr|aug|sept?|oct|nov|dec|(?:[^\W\d]\.)+[^\W\d])\.|.*(?:\.\.|…)",
    re.IGNORECASE,
)
_INITIAL = lazy_regex(r"[A-HJ-Z]\.")

_LETTERS = lazy_regex(r"[^\W\d_]+")
_DICTIONARIES = {"en": "en_US", "pt": "pt_BR"}
_VOWELS = "aeiouyáàâãéèêíïóôõöúü"
_NUCLEUS = lazy_regex(f"[íú]|[{_VOWELS}][{_VOWELS.replace('í', '').replace('ú', '')}]*")
_PORTUGUESE_GLIDE = lazy_regex(f"(?<=[gq])u(?=[{_VOWELS}])")
_ENGLISH_SILENT = lazy_regex(
    r"(?<=[^aeiouy])(?<![^aeiouylr][lr])e(?:$|(?<![td]e)d$|(?<![scgxz]e)(?<![cs]he)s$|(?=(?:ly|ful|less|ments?)$))"
    r"|(?<=[gq])ue[sd]?$|^y(?=[aeiou])"
)


def words(text: str) -> list[str]:
    """Returns the words of a text."""
    return _WORD.findall(re.sub(_LIST_MARK, "", _LINK_TARGET.sub("", text), flags=re.MULTILINE))


def sentences(text: str) -> list[list[str]]:
    """Returns the words of each sentence. Fenced code is no prose."""
    blocks = filter(None, _BLOCK.split(without_fences(text)))
    found = (words(sentence) for block in blocks for sentence in _split(block))
    return [sentence for sentence in found if sentence]


def _split(block: str) -> Iterator[str]:
    tokens: list[str] = []
    for token, following in pairwise([*block.split(), ""]):
        tokens.append(token)
        if not following or _ends_sentence(token, following.lstrip(_OPENERS)):
            yield " ".join(tokens)
            tokens = []


def _ends_sentence(token: str, following: str) -> bool:
    bare = token.lstrip(_OPENERS).rstrip(_CLOSERS)
    if not bare.endswith((".", "!", "?", "…")) or _NEVER_LAST.fullmatch(bare) or _INITIAL.fullmatch(bare):
        return False
    if bare == "No." and following[:1].isdigit():
        return False
    if _SOMETIMES_LAST.fullmatch(bare) or not token.endswith(bare):
        return following[:1].isupper()
    return True


@lru_cache(maxsize=20_000)
def syllables(word: str, language: str) -> int:
    """Estimates a word's syllables, at one or more. A number or a symbol counts as one."""
    parts = _LETTERS.findall(word.lower().replace("'", "").replace("’", ""))
    return max(1, sum(_syllables_of_letters(part, language) for part in parts))


def _syllables_of_letters(letters: str, language: str) -> int:
    """Counts the groups of vowels between the places where a word may be hyphenated.

    Counting those places alone would miss syllables (a-bout) and invent others.
    """
    breaks = _hyphenator(language).positions(letters)
    silent = _ENGLISH_SILENT if language == "en" else _PORTUGUESE_GLIDE
    spoken = silent.sub(lambda match: "_" * len(match[0]), letters)
    return sum(len(_NUCLEUS.findall(spoken[start:end])) for start, end in pairwise([0, *breaks, None]))


@cache
def _hyphenator(language: str) -> Any:
    import pyphen

    # By default it keeps two letters at each edge of a word, which hides á-gua and di-a.
    return pyphen.Pyphen(lang=_DICTIONARIES[language], left=1, right=1 if language == "pt" else 2)
