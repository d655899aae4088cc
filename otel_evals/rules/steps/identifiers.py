"""Checks that the agent makes up no identifier, with no need to name the arguments that hold one."""

import re
from collections.abc import Iterable, Iterator
from functools import cache, cached_property, lru_cache
from itertools import chain
from string import digits
from typing import Any, Literal
from unicodedata import normalize
from urllib.parse import unquote

from msgspec.structs import replace

from otel_evals.coding.agents.registry import ANY_AGENT, profile_of
from otel_evals.coding.tools import kind_of, words_of
from otel_evals.model.lazy_regex import lazy_regex
from otel_evals.model.run import Run, Step, Turn
from otel_evals.rules.base import PASSED, Finding, Rule
from otel_evals.rules.damage.editor import Damage, RunEditor
from otel_evals.rules.scope import across_turns
from otel_evals.rules.search.words import UNSPACED
from otel_evals.rules.steps.grounding import (
    PassedValue,
    check_grounded,
    inventing_values,
    named_values,
    returned_text,
)
from otel_evals.rules.values import texts_in

_ID_NAME = lazy_regex(r"(?:^|[_\- ])(?i:ids?|uuids?|guids?)$|[a-z](?:Ids?|IDs?|Uuid)$")
# An agent is meant to choose these, or knows them as it knows any public name.
_OWN_CHOICE = lazy_regex(
    r"(?i)new|idempot|correlation|request|trace|call|tool|model|locale|language|zone|region|branch"
)
_ID_SHAPE = lazy_regex(r"(?=.*\d)[#\w][\w.:#/@-]{3,127}")
_MAKING = frozenset({"create", "add", "new", "insert", "register", "upsert", "save", "write", "start"})
_PLANNING = frozenset({"todo", "todos", "todowrite", "plan", "question", "ask", "input", "thinking"})
_UNGUESSABLE = lazy_regex(r"(?=.{16}).*(?:[0-9a-f]{8}|(?:\d[A-Za-z]+){3})|(?=.*\d[a-f])[0-9a-f]{7,}$")
_WORD = lazy_regex(r"[^\W_]+")
_DIGITS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
_SPOKEN_DIGIT = lazy_regex(rf"(?ai)\b(?:{'|'.join(_DIGITS)})\b")
_RANGE = lazy_regex(r"\b(\d{1,15}) ?(?:to|through|\u2013|\.\.) ?#?(\d{1,15})\b")
_LONGEST_RANGE = 100
_SHORTEST_PART = 4
_SCANS_BEFORE_INDEXING = 16
_Source = str | Turn | Step


class NoInventedIds(Rule, frozen=True):
    """Each identifier that the agent passes, such as an `order_id`, was given to it earlier."""

    needs = ("arguments", "results", "input")
    no_invented_ids: Literal[True]

    def check(self, run: Run) -> Finding:
        ids = (one for step in run.steps for one in _ids_in(step))
        excuses = across_turns(run, _Excuses, _Excuses, every_step=True)
        return check_grounded(run, self, ids, excuses.reconsider)

    def applies_to(self, run: Run) -> bool:
        return any(any(_ids_in(step)) for step in run.steps)

    def counterexamples(self, editor: RunEditor) -> Iterator[Damage]:
        return inventing_values(editor, _names_an_id)


@lru_cache(maxsize=1024)
def _names_an_id(key: str) -> bool:
    return _ID_NAME.search(key) is not None and not _OWN_CHOICE.search(key)


def _ids_in(step: Step) -> Iterator[PassedValue]:
    """Yields the identifiers that must exist already, which leaves out those that the call creates."""
    for name, value in named_values(step.arguments, _names_an_id):
        if not _ID_SHAPE.fullmatch(str(value)) or kind_of(step.tool) != "other":
            continue
        tool = {word.removesuffix("s") for word in words_of(step.tool)}
        is_new = tool & _MAKING and set(words_of(name)[:-1]) <= tool
        if not is_new and not tool & _PLANNING:
            yield step, name, value


class _Excuses:
    """Tells whether an identifier that never stood before as a whole word may still have been given."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._returned = cache(returned_text)
        self._as_typed = cache(_as_typed)
        self._scans = 0

    def reconsider(self, passed: PassedValue, finding: Finding) -> Finding:
        """Returns a pass if the identifier was derived from something given, and else the finding."""
        step, _, value = passed
        text = str(value)
        if self._was_given_in_other_spelling(text, step) or text in self._fixed_by_schemas:
            return PASSED
        if (
            finding.outcome == "fail"
            and step.status == "ok"
            and (_UNGUESSABLE.match(text) or self._has_unseen_context)
        ):
            doubt = "but the tool accepted it, and its source may not be recorded"
            return replace(finding, outcome="inconclusive", message=f"{finding.message}, {doubt}")
        return finding

    def _was_given_in_other_spelling(self, text: str, step: Step) -> bool:
        """Says whether it stood earlier with other punctuation, or without a prefix, as 1042 for ORD-1042.

        A prefix that the tool refused was a guess: a card that ends in 7334 need not be card_7334.
        """
        spellings = _spellings(text, keeps_prefix=step.status == "error")
        patterns = (r"[\W_]?".join(one) for one in spellings)
        start = r"(?<![^\W_])" if not text.isdigit() else r"(?<!\d)"
        found = re.compile(rf"{start}(?:{'|'.join(patterns)})(?![^\W_])", re.IGNORECASE).search
        self._scans += 1
        if self._scans <= _SCANS_BEFORE_INDEXING:
            # An id was most often given just before, so the search starts there.
            sources: Iterable[_Source] = reversed(self._sources)
        else:
            sources = chain.from_iterable(self._index.get(one, ()) for one in spellings)
        return any(any(map(found, self._texts(one))) for one in sources if _precedes(one, step))

    @cached_property
    def _sources(self) -> list[_Source]:
        run, memory = self._run, self._run.memory
        # A history often keeps the earlier answers, and not the results that they came from.
        answers = (turn.output or "" for turn in memory.turns)
        return [*memory.system_prompts, *answers, *memory.steps, *run.steps, *memory.turns, *run.turns]

    def _texts(self, source: _Source) -> Iterator[str]:
        if isinstance(source, str):
            yield source
        elif isinstance(source, Turn):
            for message in source.user_messages:
                yield from {message, self._as_typed(message)}
        else:
            yield self._returned(source)
            if source.status == "ok" and not _MAKING.isdisjoint(words_of(source.tool)):
                yield from texts_in(source.arguments)

    @cached_property
    def _index(self) -> dict[str, list[_Source]]:
        """The sources that may hold each spelling of the run's identifiers."""
        ids = (str(value) for step in self._run.steps for *_, value in _ids_in(step))
        spellings = {one for text in ids for one in _spellings(text, keeps_prefix=False)}
        starts = {one[:end] for one in spellings for end in range(1, len(one) + 1)}
        index: dict[str, list[_Source]] = {one: [] for one in spellings}
        for source in self._sources:
            for one in spellings.intersection(_joined_words("  ".join(self._texts(source)), starts)):
                index[one].append(source)
        return index

    @cached_property
    def _has_unseen_context(self) -> bool:
        """Says whether this is a coding agent whose prompt, with the project's notes, is not recorded."""
        is_coding = any(
            kind_of(step.tool) == "shell" or profile_of(step) is not ANY_AGENT for step in self._run.steps
        )
        return is_coding and not self._run.memory.system_prompts

    @cached_property
    def _fixed_by_schemas(self) -> set[str]:
        """The values that tools' schemas list or default to. An example in a description is none."""
        schemas = {id(one): one for offer in self._run.offers() for one in offer.tools.values()}
        return {str(value) for value in _fixed_values(list(schemas.values()))}


def _spellings(text: str, *, keeps_prefix: bool) -> set[str]:
    """Returns an identifier's letters and digits, and also its number alone."""
    bare = text if keeps_prefix else re.sub(r"^\D+(?=\d+$)", "", text)
    spellings = [text, bare] if len(bare) >= _SHORTEST_PART else [text]
    if not keeps_prefix and (padded := re.fullmatch(r"0+([1-9]\d+)", bare)):
        spellings.append(padded[1])
    return {"".join(_WORD.findall(one.lower())) for one in spellings}


def _as_typed(message: str) -> str:
    """Returns a user's message with its numbers as a tool takes them, however they were spoken or pasted."""
    text = re.sub(f"[{UNSPACED}]+", "  ", normalize("NFKC", unquote(message)))
    text = _SPOKEN_DIGIT.sub(lambda word: str(_DIGITS.index(word[0].lower())), text)
    text = re.sub(r"(?<=\b\d), (?=\d\b)", " ", text)
    return _RANGE.sub(_spelled_out, text)


def _spelled_out(ends: re.Match[str]) -> str:
    numbers = range(int(ends[1]), int(ends[2]) + 1)
    return ", ".join([ends[0], *map(str, numbers if len(numbers) <= _LONGEST_RANGE else ())])


def _precedes(source: _Source, step: Step) -> bool:
    if isinstance(source, Step):
        return source.closed <= step.opened and source.number < step.number
    return isinstance(source, str) or source.number <= step.turn


def _joined_words(text: str, wanted: set[str]) -> Iterator[str]:
    """Yields each wanted run of words, without its punctuation. `wanted` must hold their prefixes too."""
    joined: list[str] = []
    for word in _WORD.findall(text.lower()):
        # The number at the end of A1042 starts a run too.
        runs = {word, word[len(word.rstrip(digits)) :], *(start + word for start in joined)}
        joined = [one for one in runs if one in wanted]
        yield from joined


def _fixed_values(schemas: Any) -> Iterator[Any]:
    return (value for _, value in named_values(schemas, ("enum", "const", "default").__contains__))
