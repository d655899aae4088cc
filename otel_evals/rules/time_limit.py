"""A bound on a case's regular expressions and schemas, which some recorded text can make run for ever."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import NoReturn

from otel_evals.errors import OtelEvalsError

MAX_SECONDS = 5.0


class TooSlowError(OtelEvalsError):
    """The check is inconclusive."""


@contextmanager
def time_limited() -> Iterator[None]:
    """Only a signal can stop `re`, so there is no limit on Windows or outside the main thread.

    The timer counts processor time: a busy machine changes no verdict, and SIGALRM stays free for others.
    """
    if threading.current_thread() is not threading.main_thread() or not _handle_timer():
        yield
        return
    signal.setitimer(signal.ITIMER_VIRTUAL, MAX_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


@cache
def _handle_timer() -> bool:
    if not hasattr(signal, "SIGVTALRM"):
        return False
    signal.signal(signal.SIGVTALRM, _give_up)
    return True


def _give_up(*_: object) -> NoReturn:
    raise TooSlowError(
        f"a regular expression or schema took over {MAX_SECONDS:g} s on what the run recorded. "
        "Look for a repeat inside a repeat, as in (\\w+ ?)+, or uniqueItems on a long list"
    )
