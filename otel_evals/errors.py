"""Defines the errors that the user can mend, and finds the name that they probably meant.

The command line prints these errors without a traceback, and exits 2.
"""

from collections.abc import Collection
from difflib import get_close_matches


class OtelEvalsError(Exception):
    """Bad usage or bad input. The message names the cause and, where there is one, the place."""


class CaseError(OtelEvalsError):
    """A case file or a convention file that cannot be used."""


class TraceError(OtelEvalsError):
    """A trace file or request that cannot be read."""


class MissingExtraError(OtelEvalsError):
    """A feature whose optional dependencies are not installed."""

    @classmethod
    def of(cls, feature: str, extra: str) -> "MissingExtraError":
        return cls(
            f'{feature} needs the "{extra}" extra: pip install ".[{extra}]" in a clone of otel-evals, '
            f'or pip install "otel-evals[{extra}] @ git+URL" with the address of its repository'
        )


def nearest(name: str, valid: Collection[str], *, count: int = 1, likeness: float = 0.6) -> list[str]:
    """Returns up to `count` of the valid names that are most like `name`, whatever their letter case."""
    name = name[:100].lower()
    spellings = {one.lower(): one for one in valid}
    near = get_close_matches(name, spellings, n=max(count, 3), cutoff=likeness)
    # By likeness alone, `arguments` is nearer to `agent` than to `args`.
    near.sort(key=lambda one: one[:3] != name[:3])
    return [spellings[one] for one in near[:count]]


def suggestion(name: str, valid: Collection[str], *, choices: bool = True) -> str:
    """Returns a sentence with the nearest valid name or, with `choices` and none near, a list of them."""
    if near := nearest(name, valid):
        return f"Did you mean {near[0]!r}?"
    return "Choose from: " + ", ".join(list(valid)[:60]) if choices else ""
