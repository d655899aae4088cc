"""Turns the `--matrix` options into the variants of a round."""

import re
from collections.abc import Mapping, Sequence
from itertools import product

from otel_evals.errors import OtelEvalsError
from otel_evals.runner.command import PLACEHOLDERS

MAX_VARIANTS = 256
_NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_LONGEST_FOLDER_NAME = 100


def variants(options: Sequence[str]) -> list[dict[str, str]]:
    """Returns every combination of the values in options such as `MODEL=small,large`."""
    axes: dict[str, list[str]] = {}
    count = 1
    for option in options:
        name, _, listed = (part.strip() for part in option.partition("="))
        values = [value.strip() for value in listed.split(",")]
        if not _NAME.fullmatch(name) or not all(values):
            raise OtelEvalsError(f"--matrix {option}: write a variable's name and its values, as MODEL=a,b")
        if name in PLACEHOLDERS or name.startswith(("OTEL_EVALS_", "OTEL_EXPORTER_OTLP_")):
            raise OtelEvalsError(f"--matrix {option}: otel-evals sets {name} itself")
        if name in axes or len(set(values)) < len(values):
            raise OtelEvalsError(f"--matrix {option}: give each name, and each of its values, once")
        axes[name] = values
        count *= len(values)
    if count > MAX_VARIANTS:
        raise OtelEvalsError(f"--matrix makes {count:,} variants, more than the limit of {MAX_VARIANTS}")
    return [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]


def folder_names(combinations: Sequence[Mapping[str, str]]) -> list[str]:
    """Returns a name for each variant's part of the store, distinct also where letter case is ignored."""
    texts = (",".join(f"{name}={value}" for name, value in values.items()) for values in combinations)
    names = [re.sub(r"[^\w=,.+-]", "_", text, flags=re.ASCII)[:_LONGEST_FOLDER_NAME] for text in texts]
    if len({name.lower() for name in names}) == len(names):
        return names
    return [f"{number}-{name}" for number, name in enumerate(names, 1)]
