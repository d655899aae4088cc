"""Reads a moment from the command line, given as a time or as how long ago it was."""

import re
from datetime import UTC, datetime, timedelta

import click

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
_AMOUNT = r"(\d+(?:\.\d+)?) ?([smhdw]) ?"
_ADVICE = "Write a time such as 2026-09-21 or 2026-09-21T14:00+02:00, or a duration such as 90m, 24h or 7d."


def parse_moment(text: str) -> datetime:
    """Reads an ISO 8601 time, in UTC unless it names a zone, or a duration before now such as `1h30m`."""
    text = text.strip()
    try:
        if re.fullmatch(f"(?:{_AMOUNT})+", text):
            parts = (timedelta(**{_UNITS[unit]: float(number)}) for number, unit in re.findall(_AMOUNT, text))
            return datetime.now(UTC) - sum(parts, timedelta())
        # `show` prints times with this ending.
        moment = datetime.fromisoformat(text.removesuffix(" UTC"))
    except (ValueError, OverflowError):
        raise click.BadParameter(f"{text!r} is no time. {_ADVICE}") from None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
