"""Turns the `--matrix` options into variants, and keeps each apart in the store."""

import json
import re
from collections.abc import Mapping, Sequence
from itertools import product
from pathlib import Path

import msgspec

from otel_evals.errors import OtelEvalsError

PLACEHOLDERS = ("input", "endpoint", "traceparent", "conversation", "workspace")
MAX_VARIANTS = 256
_MARK = ".variant"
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


def mark_variant(folder: Path, values: Mapping[str, str]) -> None:
    """Notes a variant's values in its part of the store, since the folder's name cannot spell them all."""
    if values:
        (folder / _MARK).write_text(json.dumps(values), encoding="utf-8")


def stored_variants(paths: Sequence[str]) -> dict[str, dict[str, str]]:
    """Returns the values of each variant by its folder, if the paths hold variants and nothing else."""
    found = {}
    for path in map(Path, paths):
        for folder in [path] if (path / _MARK).is_file() else sorted(path.glob("[!.]*")) or [path]:
            try:
                found[str(folder)] = msgspec.json.decode((folder / _MARK).read_bytes(), type=dict[str, str])
            except (OSError, ValueError):
                return {}
    are_distinct = len({frozenset(values.items()) for values in found.values()}) == len(found)
    return found if len(found) > 1 and are_distinct else {}
