"""Gives trace and span ids one spelling, so that a child finds its parent whoever wrote either."""

import base64
import re

_HEX = re.compile(r"[0-9a-fA-F]+")
_BASE64 = re.compile(r"[\w+/-]{11}=|[\w+/-]{22}==", re.ASCII)


def canonical_id(text: str) -> str:
    """Returns lower-case hex, or "" for all zeros. An id that is neither hex nor base64 stays as it is."""
    if len(text) in (16, 32) and text.islower():
        return text
    if _BASE64.fullmatch(text):  # Tempo and generic protobuf printers
        text = base64.b64decode(text.replace("-", "+").replace("_", "/")).hex()
    elif not _HEX.fullmatch(text):
        return text
    return text.lower() if text.strip("0") else ""
