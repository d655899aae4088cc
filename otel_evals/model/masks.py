"""Recognises the marks that stand where telemetry hid a value or cut it short.

A step keeps such a mark as it was recorded, so that people see it. Rules must not take it for the value.
"""

import re
from collections.abc import Callable
from typing import Any

from otel_evals.model.lazy_regex import lazy_regex

_WHOLE = re.compile(
    r"\*{3,}"  # The Collector's redaction processor.
    r"|REDACTED|\(redacted\)|\{\{REDACTED\}\}"  # Hand-written masks.
    r"|[\[<](?i:(?:content |value |data )?(?:filtered|hidden|omitted|removed|not recorded)|pii)[\]>]"
    r"|\[(?:object )?Object\]|<(?:non-|not |un)serializable[^>]*>"  # What a serialiser gave up on.
    r"|\[MaxDepth\]|\[Circular\]|.{3}….{3}"  # Mastra. The last is its partial style of redaction.
    r"|<(?:fully masked|truncated) due to [^>]*>"  # Langfuse.
)
_INSIDE = re.compile(
    r"\[Scrubbed due to [^\]]{0,80}\]"  # Logfire.
    r"|__REDACTED__|<elided>"  # OpenInference, and ADK.
    r"|<(?:PERSON|EMAIL_ADDRESS|PHONE_NUMBER|CREDIT_CARD|IBAN_CODE|IP_ADDRESS|US_SSN)>"  # Presidio.
    r"|(?<=\S)(?:…|\.\.\.)[\[<][\w ]{0,20}truncated[\w ]{0,20}[\]>](?:…|\.\.\.)(?=\S)"  # A cut middle.
    r"|[\[<](?:\w{1,20}[ _]){0,2}(?i:redacted|masked)(?:[ _:-][\w :-]{0,40})?[\]>]"
    r"|\*{2,8}(?:REDACTED|MASKED)\*{2,8}"
)
_AT_THE_END = re.compile(
    r"(?:(?:…|\.\.\.)? ?[\[<(](?:\d+ \w+ )?truncated[^\]>)]{0,80}[\]>)]"
    r"|(?:…|\.\.\.) ?(?:truncated|[\[(]\+?\d+ more (?:characters|chars|bytes)[\])]))\s*$",
    re.IGNORECASE,
)
LONGEST_MARK = 120
_MORE_ITEMS = re.compile(r"\[(?:…|\.\.\.) ?\d+ more items?\]")
_MORE_KEYS = "__truncated"
# `re` skips quickly only to a set of first characters, and cannot work this one out by itself.
_ANY_INSIDE = re.compile(rf"[\[<_*.…](?<=(?={_INSIDE.pattern}).)")
# A bracket that opens a JSON list of texts or objects opens no mark.
_START_OF_A_MARK = re.compile(r'<\w|\((?:[\d+]|(?i:redacted|truncated))|\*\*|…|\\u|\[[^"{\]]')
_LONG = 500
# Long texts are most of a trace's bytes, so only the usual spellings are looked for in them. Words that
# share letters are found in one pass.
_UPPER_CASE_HINT = re.compile("ED(?:(?<=REDACTED)|(?<=MASKED)|(?<=TRUNCATED))")
_LOWER_CASE_HINT = re.compile("c(?:ted(?<=redacted)|ated(?<=runcated)|rubbed(?<=Scrubbed))")

_STARS = lazy_regex(
    # The Collector writes four. Stars before a card's last digits are what the agent itself was shown.
    r"(?<![*/])(?!\*[* -]*+\d{4}\b)"
    r"(?:\*{4}|(?<=[\w=:@-])\*{3,}|\*{3,}(?=@)|(?<=\w )\*{3}(?=$|['\"]))(?![*/])"
)
_STARS_AS_WRITTEN = lazy_regex(
    r"\n|\\n|"  # A file or a patch.
    r"\b(?:sed|awk|perl|echo|printf?|e?grep|rg|sub|replace)\b"  # Code that masks, or looks for masks.
    r"|(?<!\*)\*\*(?!\*)|(?<!\w)\*{3}\w[^*]*\*{3}|(?:^|['\"#])\s?\*{3,} [^*]+ \*{3}"  # Emphasis, banners.
    r"|(['\"])\*+\1"
)
_CUT_MIDDLE = lazy_regex(
    # With no count, or in quotes, it is more likely the agent's own text.
    r"(?<!['\"`])(?<!\\n)(?:…|\.\.\.) ?[\[<(]?"
    r"(?:[\d,]{1,12} \w{1,12} truncated|truncated [\d,]{1,12} \w{1,12})"
    r"[\]>)]? ?(?:…|\.\.\.)",
    re.IGNORECASE,
)

HOLE = "\ufffc"
"""Stands in visible text where a part is missing, so that no search matches the mark itself."""


def may_hold_masks(text: str) -> bool:
    """Returns False, quickly, for most texts in which no mark stands. The text may be undecoded JSON."""
    if len(text) > _LONG:
        return ("*" in text and "***" in text) or "more item" in text or _has_a_hint(text)
    if text.isascii() and not ("[" in text or "<" in text or "*" in text or "(" in text or "\\u" in text):
        return "REDACTED" in text or "truncated" in text
    return _START_OF_A_MARK.search(text) is not None or "REDACTED" in text or "truncated" in text


def _has_a_hint(text: str) -> bool:
    return bool(_LOWER_CASE_HINT.search(text) or ("D" in text and _UPPER_CASE_HINT.search(text)))


def is_hidden(value: Any) -> bool:
    """Returns whether the value is one mask and nothing else. What it hides may be of any type."""
    if type(value) is not str or len(value) > LONGEST_MARK:
        return False
    return bool(_WHOLE.fullmatch(value) or _INSIDE.fullmatch(value))


def is_cut(value: Any) -> bool:
    """Returns whether a text, list or mapping is marked as lacking its end."""
    if isinstance(value, str):
        end = value[-LONGEST_MARK:]
        return ("truncated" in end.lower() or " more " in end) and _AT_THE_END.search(end) is not None
    if isinstance(value, list):
        return bool(value) and isinstance(value[-1], str) and _MORE_ITEMS.fullmatch(value[-1]) is not None
    return isinstance(value, dict) and _MORE_KEYS in value


def has_masks(value: Any) -> bool:
    """Returns whether any part of the value, at any depth, is hidden or cut off."""
    if isinstance(value, str):
        return text_has_masks(value)
    if isinstance(value, list | dict):
        return is_cut(value) or any(map(has_masks, value.values() if isinstance(value, dict) else value))
    return False


def text_has_masks(text: str) -> bool:
    """Returns whether any part of a text is hidden or cut off."""
    if len(text) > _LONG:
        return is_cut(text) or (_has_a_hint(text) and bool(_ANY_INSIDE.search(text)))
    return may_hold_masks(text) and (is_hidden(text) or is_cut(text) or bool(_ANY_INSIDE.search(text)))


def with_plain_marks(arguments: Any) -> Any:
    """Returns a call's arguments with [MASKED] for stars within a text, and for a cut in its middle.

    Tools write both into their results, where they are what the agent saw, so only here are they marks.
    """
    if isinstance(arguments, dict):
        return {key: with_plain_marks(item) for key, item in arguments.items()}
    if isinstance(arguments, list):
        return [with_plain_marks(item) for item in arguments]
    if not isinstance(arguments, str):
        return arguments
    text = arguments
    if "runcated" in text:
        text = _CUT_MIDDLE.sub("[MASKED: truncated]", text)
    if len(text) <= _LONG and "***" in text and text.strip("*") and not _STARS_AS_WRITTEN.search(text):
        text = _STARS.sub("[MASKED]", text)
    return text


def visible(value: Any) -> Any:
    """Returns what can be seen of the value: text has HOLE for each mark, and a cut list loses its mark."""
    if isinstance(value, str):
        if is_hidden(value):
            return HOLE
        start, end = value[:-LONGEST_MARK], value[-LONGEST_MARK:]
        return _INSIDE.sub(HOLE, start + _AT_THE_END.sub(HOLE, end))
    if isinstance(value, list):
        return [visible(item) for item in (value[:-1] if is_cut(value) else value)]
    if isinstance(value, dict):
        return {key: visible(item) for key, item in value.items() if key != _MORE_KEYS}
    return value


def replace_masks(value: Any, unknown: Callable[[Any], Any]) -> Any:
    """Returns the value with `unknown(part)` in place of each masked text and each cut list or mapping."""
    if isinstance(value, str):
        return unknown(value) if has_masks(value) else value
    if is_cut(value):
        return unknown(value)
    if isinstance(value, list):
        return [replace_masks(item, unknown) for item in value]
    if isinstance(value, dict):
        return {key: replace_masks(item, unknown) for key, item in value.items()}
    return value


def whole_entries(mapping: dict[str, Any]) -> dict[str, Any]:
    """Returns the entries of which no part is hidden or cut off."""
    return {key: item for key, item in mapping.items() if key != _MORE_KEYS and not has_masks(item)}
