"""Brace groups in globs, which mean the same for tool names, commands, paths and spans."""

from functools import lru_cache

import bracex

MAX_FORMS = 10_000


@lru_cache(maxsize=1024)
def expand_braces(glob: str) -> tuple[str, ...]:
    """Returns the glob itself and, for `*.{json,lock}`, also `*.json` and `*.lock`.

    Groups may nest. Raises ValueError if they make more than `MAX_FORMS` forms.
    """
    if "," not in glob or '{"' in glob:  # The braces and commas of JSON are text.
        return (glob,)
    try:
        return (glob, *bracex.expand(glob, keep_escapes=True, limit=MAX_FORMS))
    except (bracex.ExpansionLimitException, RecursionError):
        raise ValueError(f"has braces that make over {MAX_FORMS:,} forms. Use * or [ab] for some") from None
