"""Expands brace groups in globs, which mean the same for tool names, commands, paths and spans."""

import re
from functools import lru_cache

import bracex

MAX_FORMS = 10_000
_ESCAPED = re.compile(r"\[([{,}])\]")
# While groups are expanded, private-use characters stand in for the braces and commas that are text.
_HIDDEN = {"{": "\U0010fff0", ",": "\U0010fff1", "}": "\U0010fff2"}
_SHOWN = str.maketrans({hidden: f"[{sign}]" for sign, hidden in _HIDDEN.items()})


def escape_glob(text: str) -> str:
    """Returns a glob that matches this text alone."""
    return re.sub(r"[*?\[{,}]", r"[\g<0>]", text)


@lru_cache(maxsize=1024)
def expand_braces(glob: str) -> tuple[str, ...]:
    """Returns the glob itself and, for `*.{json,lock}`, also `*.json` and `*.lock`.

    Groups may nest. Raises ValueError if they make more than `MAX_FORMS` forms.
    """
    if "," not in glob or '{"' in glob:  # The braces and commas of JSON are text.
        return (glob,)
    hidden = _ESCAPED.sub(lambda found: _HIDDEN[found[1]], glob)
    try:
        forms = bracex.expand(hidden, keep_escapes=True, limit=MAX_FORMS)
        return (glob, *(form.translate(_SHOWN) for form in forms))
    except (bracex.ExpansionLimitException, RecursionError):
        raise ValueError(f"has braces that make over {MAX_FORMS:,} forms. Use * or [ab] for some") from None
