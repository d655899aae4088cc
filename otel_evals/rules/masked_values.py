"""Says whether a value fits an expected one when the telemetry hid or cut off parts of it.

Only what hangs on a missing part is left open.
"""

import re
from typing import Any

from otel_evals.model.masks import HOLE, has_masks, is_cut, is_hidden, visible, whole_entries
from otel_evals.rules.values import OPERATORS, every, fits, nfc, some


def fits_masked(written: Any, value: Any, partial: bool = False) -> bool | None:
    """Answers as `fits` does, for a value in which marks may stand for missing parts."""
    if not has_masks(value):
        return fits(written, value, partial)
    if isinstance(written, dict) and written:
        return every([_fits_entry(key, inner, value, partial) for key, inner in written.items()])
    if is_hidden(value):
        return None
    if isinstance(written, list) and isinstance(value, list) and not is_cut(value):
        return len(written) == len(value) and every(map(fits_masked, written, value))
    if isinstance(value, dict):
        return isinstance(written, dict)
    return None if _could_be(written, value) else False


def _fits_entry(key: str, written: Any, value: Any, partial: bool) -> bool | None:
    if key == "$in":
        return some(fits_masked(choice, value, partial) for choice in written)
    if key == "$exact":
        return None if _could_be(written, value) else False
    if key == "$glob" and not _could_start_as(written, value):
        return False
    if key == "$contains" and isinstance(value, list | dict) and isinstance(written, dict):
        parts = value if isinstance(value, list) else [value]
        return some(fits_masked(written, part) for part in parts) or (None if has_masks(value) else False)
    if key in OPERATORS:
        return OPERATORS[key](written, None if is_hidden(value) else visible(value), True)
    if not isinstance(value, dict):
        return None if is_hidden(value) else False
    if key in value:
        return fits_masked(written, value[key])
    return fits({key: written}, whole_entries(value), partial or is_cut(value))


def _could_be(written: Any, value: Any) -> bool:
    """Says whether some filling of the missing parts would make the value equal to `written`."""
    if not has_masks(value):
        return bool(fits({"$exact": written}, value))
    if is_hidden(value):
        return True
    seen = visible(value)
    if type(written) is not type(seen):
        return False
    if isinstance(value, str):
        start, *_, end = nfc(seen).split(HOLE)
        return bool(nfc(written).startswith(start) and nfc(written).endswith(end))
    if len(written) < len(seen) or (len(written) > len(seen) and not is_cut(value)):
        return False
    if isinstance(value, list):
        return all(map(_could_be, written, value[: len(seen)]))
    return all(key in written and _could_be(written[key], value[key]) for key in seen)


def _could_start_as(glob: str, value: Any) -> bool:
    """Says whether the visible start of a text agrees with the literal start of a glob."""
    if not isinstance(value, str):
        return True
    seen, wanted = nfc(visible(value)).partition(HOLE)[0], nfc(re.split(r"[*?\[{]", glob)[0])
    return seen.startswith(wanted) or wanted.startswith(seen)
