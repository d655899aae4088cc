"""The files that a patch names. Agents' patches are often malformed, so only their headers are read."""

import re

from otel_evals.coding.edits.changes import Action, Change
from otel_evals.coding.edits.paths import resolved

_ENVELOPE = re.compile(r"^\*\*\* (Add File|Update File|Delete File|Move to): *(.*\S)", re.M)
_UNIFIED = re.compile(r"^--- ([^\t\r\n]+).*\n\+\+\+ ([^\t\r\n]+)|^rename from (.+)\nrename to (.+)", re.M)
_ACTIONS: dict[str, Action] = {
    "Add File": "write",
    "Update File": "modify",
    "Delete File": "remove",
    "Move to": "modify",
}


def patch_changes(patch: str, folder: str = "") -> list[Change]:
    """From Codex's `*** Begin Patch` form or a unified diff. Empty if it is neither."""
    if headers := _ENVELOPE.findall(patch):
        return [Change(_ACTIONS[header], resolved(folder, path)) for header, path in headers]
    changes = []
    for match in _UNIFIED.finditer(patch):
        old, new = (path.strip().strip('"') for path in match.groups() if path is not None)
        old, new = old.removeprefix("a/"), new.removeprefix("b/")
        if old not in ("/dev/null", new):
            changes.append(Change("remove", resolved(folder, old)))
        if new != "/dev/null":
            changes.append(Change("write" if old == "/dev/null" else "modify", resolved(folder, new)))
    return changes
