"""Tells the user, of a file that is refused, which formats are read and which of them it is most like."""

import re

from otel_evals.telemetry.formats import registry as exports
from otel_evals.telemetry.transcripts import registry as transcripts

_WORD = re.compile(rb"\w+")
_FEWEST_SHARED_KEYS = 2


def advice_on(head: bytes) -> str:
    """Returns the advice for a file that starts with `head`."""
    words = {word.decode() for word in _WORD.findall(head)}
    formats: list[exports.Format | transcripts.TranscriptFormat] = [*exports.FORMATS, *transcripts.FORMATS]
    shared = {one: [key for key in one.TYPICAL_KEYS.split() if key in words] for one in formats}
    nearest = max(formats, key=lambda one: len(shared[one]))
    read = (
        f"The formats are {', '.join(dict.fromkeys(one.NAME for one in exports.FORMATS))}, "
        f"and transcripts: {', '.join(dict.fromkeys(one.NAME for one in transcripts.FORMATS))}"
    )
    if len(shared[nearest]) < _FEWEST_SHARED_KEYS:
        return read
    is_json = head.lstrip(b"\xef\xbb\xbf \t\r\n").startswith((b"{", b"["))
    fault = "but not in a shape that is read" if is_json else "but it is not JSON"
    return f"It most resembles {nearest.NAME}: it has {', '.join(shared[nearest][:3])}, {fault}. {read}"
