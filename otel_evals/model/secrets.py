"""Finds and masks text that is shaped like a key, a token or a password.

Reports hide what is found here and `scan` raises an alarm on it, so a shape must rarely fit anything
else. Random-looking text alone is not enough: ids and hashes look the same.
"""

import re
from collections.abc import Callable, Iterable, Iterator

from msgspec import Struct

LOOKAHEAD = 300
"""How many characters past a cut must be seen to recognise a secret that starts before it."""

_STARS = "****"
_MOST_SHOWN = 4
_LONGEST_PLACEHOLDER = 70

# In escaped text, a line break ends in a letter.
_WORD_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt]))"
_QUOTE = r"""(?:\\?["'`]|\*\*)"""
_ASSIGNS = rf"{_QUOTE}?(?: ?(?::=|=>|[:=])| is:?(?= )) {{0,8}}(?:\*\* )?"
_BARE_VALUE = r"""[^\s"'`\\,;&<>()\[\]{}]{6,}"""
# A shell's `PWD` is a folder.
_PASSWORD = r"(?:pass(?:word|wd|phrase)|pwd(?!\W{1,6}?(?:[/~]|[a-z]:)))"
_OPTIONS = r"(?:[^\s|;&]{1,200} ){0,12}?"
_LONG_VALUE = rf"{_ASSIGNS}{_QUOTE}?([\w+/=.~-]{{16,}})"
_PRIVATE_KEY = (
    r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,6}-----(?:\s|\\+[rn]){0,8}"
    r"((?:[\w+/=:,\s\\]|-(?!-)){32,})"
)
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


class _SecretShape(Struct, frozen=True):
    kind: str
    clues: str
    """Lower-case texts, with spaces between them. Without one of them, the slow pattern is not tried."""
    pattern: str
    """Its first group is the secret itself."""
    is_real: Callable[[str, str], bool]
    """Given the group and the character after it, tells a secret from what only resembles one."""
    ignores_case: bool = False
    """The pattern is searched for in the lower-case text, which is far faster than a flag would be."""


def _is_no_placeholder(value: str, _following: str = "") -> bool:
    # A long key may hold a placeholder's letters by chance.
    return len(value) > _LONGEST_PLACEHOLDER or not re.search(_PLACEHOLDER, value)


def _is_random(value: str, _following: str) -> bool:
    return (
        _is_no_placeholder(value) and bool(re.search(r"[A-Z\d]", value)) and not re.fullmatch(_WORDS, value)
    )


def _is_literal(value: str, following: str) -> bool:
    """Returns False for a word or a name in code, which without quotes is far likelier than a secret."""
    is_code = following in ("(", "[") or re.fullmatch(_VARIABLE, value)
    return _is_no_placeholder(value) and bool(re.search(r"\d", value)) and not is_code


def _is_no_prose(value: str, _following: str) -> bool:
    return _is_no_placeholder(value) and value == value.strip() and value.count(" ") < 2


def _issued(clues: str, pattern: str) -> _SecretShape:
    """Returns the shape of keys that their issuer marks with a prefix."""
    return _SecretShape("key", clues, f"{_WORD_START}({pattern})", _is_random)


def _named(
    kind: str, clue: str, pattern: str, is_real: Callable[[str, str], bool] = _is_literal
) -> _SecretShape:
    """Returns the shape of secrets that are known by the word before them."""
    return _SecretShape(kind, clue, pattern, is_real, ignores_case=True)


_SHAPES = (
    _issued("sk-", r"sk-[\w-]{20,}"),  # OpenAI, Anthropic, Langfuse, OpenRouter
    _issued("k_live_ k_test_ whsec_", r"(?:[sr]k_(?:live|test)|whsec)_\w{16,}"),  # Stripe
    _issued(
        "ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ glpat-", r"(?:gh[pousr]|github_pat)_\w{30,}|glpat-[\w-]{20,}"
    ),
    _issued("xox xapp- .slack.", r"(?:xox[abeprs]|xapp)-[\w-]{20,}|hooks\.slack\.com/services/[\w/]{30,}"),
    _issued("akia asia", r"A[KS]IA[0-9A-Z]{16}\b"),  # AWS
    _issued("aiza ya29. gocspx-", r"AIza[\w-]{35}|ya29\.[\w.-]{30,}|GOCSPX-[\w-]{20,}"),  # Google
    _issued("hf_ npm_ gsk_ shpat_ lsv2_", r"(?:hf|npm|gsk|shpat|lsv2_(?:pt|sk))_[A-Za-z0-9]{30}\w*"),
    _issued("xai- pplx- tvly- nvapi- pypi-", r"(?:xai|pplx|tvly|nvapi|pypi)-[\w-]{30,}"),
    _issued("sg.", r"SG\.[\w-]{20,30}\.[\w-]{30,}"),  # SendGrid
    _SecretShape("token", ".eyj", r"(eyJ[\w-]{8,250}+\.eyJ[\w.-]{16,})", _is_random),  # A JSON Web Token
    _SecretShape("private key", "-----begin", _PRIVATE_KEY, _is_no_placeholder),
    _SecretShape("password", "://", r"""://[^\s/:@]{0,100}:([^\s/@"']{3,200})@""", _is_no_placeholder),
    _SecretShape("password", "--", rf"--(?:password|token|api-key) {_QUOTE}?({_BARE_VALUE})", _is_literal),
    _SecretShape(
        "password",
        "curl",
        rf"curl {_OPTIONS}(?:-u ?|--user[ =]){_QUOTE}?[\w.@-]*:({_BARE_VALUE})",
        _is_no_placeholder,
    ),
    _SecretShape("password", "mysql", rf"mysql\w* {_OPTIONS}-p{_QUOTE}?({_BARE_VALUE})", _is_no_placeholder),
    _SecretShape("password", "sshpass", rf"sshpass -p ?{_QUOTE}?({_BARE_VALUE})", _is_no_placeholder),
    _named("password", "pass pwd", rf"""{_PASSWORD}{_ASSIGNS}\\?["'`]([^"'`\\\n]{{4,}})""", _is_no_prose),
    _named("password", "pass pwd", rf"{_PASSWORD}{_ASSIGNS}({_BARE_VALUE})"),
    _named(
        "token",
        "cookie",
        rf"cookie{_ASSIGNS}{_QUOTE}?(?:[^\s;]{{1,80}}; ){{0,8}}?[\w.-]{{1,40}}=([\w%+/=.~-]{{16,}})",
    ),
    _named("token", "bearer", r"bearer ([\w.~+/=-]{16,})"),
    _named("token", "authorization", r"authorization\W{1,6}(?:basic|token) ([\w.~+/=-]{12,})", _is_random),
    _named("token", "secret", rf"secret(?:[ _-]?key)?{_LONG_VALUE}"),
    *(
        _named("token", name, rf"{name}[ _-]?key{_LONG_VALUE}")
        for name in ("api", "access", "private", "account", "license")
    ),
    # A token that asks for the next page of results is no secret.
    _named("token", "token", rf"token(?<!(?:page|next)token)(?<!(?:page|next)_token){_LONG_VALUE}"),
)
_SHAPES_BY_CLUE = [(clue, shape) for shape in _SHAPES for clue in shape.clues.split()]


def find_secrets(text: str) -> Iterator[Secret]:
    """Yields the secrets in a text, in order. Placeholders and names of variables are not secrets."""
    # Only this letter grows in lower case, which would shift every place after it.
    lowered = text.replace("\u0130", "I").lower()
    found = [
        Secret(shape.kind, *match.span(1))
        for shape in dict.fromkeys([shape for clue, shape in _SHAPES_BY_CLUE if clue in lowered])
        for match in re.finditer(shape.pattern, lowered if shape.ignores_case else text, re.ASCII)
        if shape.is_real(text[match.start(1) : match.end(1)], text[match.end() : match.end() + 1])
    ]
    done = 0
    for secret in sorted(found, key=lambda secret: (secret.start, -secret.end)):
        if secret.end > done:
            done = secret.end
            yield secret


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
