"""Finds and masks text that is shaped like a key, a token or a password.

Reports hide what is found here and `scan` raises an alarm on it, so a shape must rarely fit anything
else. Random-looking text alone is not enough: ids and hashes look the same.
"""

import re
from collections.abc import Iterable, Iterator
from functools import cache

from msgspec import Struct

LOOKAHEAD = 300
"""How many characters past a cut must be seen to recognise a secret that starts before it."""

_STARS = "****"
_MOST_SHOWN = 4
_LONGEST_PLACEHOLDER = 70

# Keys that their issuers mark with a prefix.
_ISSUED = (
    r"sk-[\w-]{20,}",  # OpenAI, Anthropic, Langfuse, OpenRouter
    r"(?:[sr]k_(?:live|test)|whsec)_\w{16,}",  # Stripe
    r"gh[pousr]_\w{30,}|github_pat_\w{30,}|glpat-[\w-]{20,}",
    r"(?:xox[abeprs]|xapp)-[\w-]{20,}|hooks\.slack\.com/services/[\w/]{30,}",
    r"A[KS]IA[0-9A-Z]{16}\b",  # AWS
    r"AIza[\w-]{35}|ya29\.[\w.-]{30,}|GOCSPX-[\w-]{20,}",  # Google
    r"(?:hf|npm|gsk|r8|shpat|dop_v1|lsv2_(?:pt|sk))_[A-Za-z0-9]{30}\w*",
    r"(?:xai|pplx|tvly|nvapi|pypi)-[\w-]{30,}",
    r"SG\.[\w-]{20,30}\.[\w-]{30,}",  # SendGrid
    r"eyJ[\w-]{8,250}\.eyJ[\w.-]{16,}",  # A JSON Web Token
)
_PASSWORD_NAME = r"pass(?:word|wd|phrase)"
_KEY_NAME = (
    r"secret|(?:api|access|secret|private|account|license)[ _-]?key"
    r"|(?<!page)(?<!page_)(?<!next)(?<!next_)(?<!continuation)(?<!continuation_)token"
)
_QUOTE = r"""(?:\\?["'`]|\*\*)"""
_ASSIGNS = rf"{_QUOTE}?(?: ?(?::=|=>|[:=])| is:?(?= )) {{0,8}}(?:\*\* )?"
_BARE_VALUE = r"""[^\s"'`\\,;&<>()\[\]{}]"""
# In each shape, the named group is the secret itself.
_SHAPES = (
    # In escaped text, a line break ends in a letter.
    rf"(?:\b|(?<=\\[nrt])|(?<=_))(?P<key>{'|'.join(_ISSUED)})",
    r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,6}-----(?:\s|\\+[rn]){0,8}"
    r"(?P<private_key>(?:[\w+/=:,\s\\]|-(?!-)){32,})",
    r"://[^\s/:@]{0,100}:(?P<password_in_url>[^\s/@\"']{3,200})@",
    r"(?:[Bb]earer|Authorization\W{1,6}(?:Basic|[Tt]oken)) (?P<credentials>[\w.~+/=-]{16,})",
    rf"(?i:{_PASSWORD_NAME}){_ASSIGNS}"
    rf"(?:\\?[\"'`](?P<quoted_password>[^\"'`\\\n]{{4,200}})|(?P<password>{_BARE_VALUE}{{6,200}}+)(?![(\[]))",
    rf"--(?:password|token|api-key) {_QUOTE}?(?P<flag>{_BARE_VALUE}{{6,200}})",
    rf"(?i:{_KEY_NAME}){_ASSIGNS}{_QUOTE}?(?P<token>[\w+/=.~-]{{16,}}+)(?![(\[])",
)
_KINDS = {"key": "key", "private_key": "private key", "credentials": "token", "token": "token"}
_PLACEHOLDER = (
    r"(?i)^[$<{%\[(.]|^(?:pass|password|secret|test|none|null|string)$"
    r"|\*\*\*|xxxx|\.\.\.|your|example|change[_-]?me|placeholder|redacted|scrubbed|dummy"
)
_WORDS = r"[a-z]+\d{0,3}(?:[_-][a-z]+\d{0,3})+|[A-Z]+\d{0,3}(?:_[A-Z]+\d{0,3})+"
_VARIABLE = rf"{_WORDS}|[a-z_]\w{{0,20}}(?:\.[A-Za-z_]\w*)+"


class Secret(Struct, frozen=True, gc=False):
    """The place of a secret in a text."""

    kind: str
    """One of "key", "private key", "token" and "password"."""
    start: int
    end: int


@cache
def _shapes() -> re.Pattern[str]:
    """Compiles the shapes on first use, since a round with nothing to quote does not need them."""
    return re.compile("|".join(_SHAPES), re.ASCII)


def find_secrets(text: str) -> Iterator[Secret]:
    """Yields the secrets in a text, in order. Placeholders and names of variables are not secrets."""
    for match in _shapes().finditer(text):
        shape = match.lastgroup or ""
        if _is_real(shape, match[shape]):
            yield Secret(_KINDS.get(shape, "password"), *match.span(shape))


def _is_real(shape: str, value: str) -> bool:
    if shape == "private_key":
        return True
    # A long key may hold a placeholder's letters by chance.
    if len(value) <= _LONGEST_PLACEHOLDER and re.search(_PLACEHOLDER, value):
        return False
    if shape == "password_in_url":
        return True
    if shape == "quoted_password":
        return value == value.strip() and value.count(" ") < 2
    if shape == "key":
        return any(char.isdigit() or char.isupper() for char in value) and not re.fullmatch(_WORDS, value)
    # Without quotes or a prefix, a word or a name in code is far likelier than a secret.
    return any(char.isdigit() for char in value) and not re.fullmatch(_VARIABLE, value)


def masked(secret: str) -> str:
    """Returns the first characters of a secret, at most a third of it, and stars for the rest."""
    return secret[: min(_MOST_SHOWN, len(secret) // 3)] + _STARS


def mask_secrets(text: str, limit: int | None = None, known: Iterable[str] = ()) -> str:
    """Returns the text with its secrets, and the `known` ones, masked.

    With `limit`, it is also shortened to about that length. A secret that the cut divides is still masked.
    """
    end = len(text) if limit is None or len(text) <= limit else limit - 1
    places = [(secret.start, secret.end) for secret in find_secrets(text[: end + LOOKAHEAD])]
    for secret in known:
        found = re.finditer(re.escape(secret), text[: end + len(secret)]) if secret in text else ()
        places += (match.span() for match in found)
    pieces: list[str] = []
    done = 0
    for start, stop in sorted(places):
        if done <= start < end:
            pieces += text[done:start], masked(text[start:stop])
        if start < end:
            done = max(done, stop)
    return "".join(pieces) + text[done:end] + ("…" if end < len(text) else "")
