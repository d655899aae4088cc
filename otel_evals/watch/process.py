"""The live check runs in a process of its own. However slow it is, no acknowledgement waits for it."""

import gc
import math
import multiprocessing
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from multiprocessing.process import BaseProcess
from pathlib import Path

from otel_evals.evaluate import Evaluator
from otel_evals.trajectory import Reading
from otel_evals.watch.checker import Verdict, Watch
from otel_evals.watch.store_reader import Follower, store_files

Announce = Callable[[Iterator[Verdict]], None]

_SECONDS_BETWEEN_LOOKS = 0.1
_SECONDS_A_RUN_MAY_STRADDLE = 3600
_OBJECTS_BETWEEN_COLLECTIONS = 50_000  # At Python's 700, each decoded request is walked again and again.


@contextmanager
def watching(
    folder: Path, evaluator: Evaluator, reading: Reading, settle: float, announce: Announce
) -> Iterator[BaseProcess]:
    """`announce` must be picklable. The runs already in `folder` are not announced."""
    arguments = folder, store_files(folder), evaluator, reading, settle, announce
    process = multiprocessing.get_context("spawn").Process(target=_watch, args=arguments)
    # Ctrl-C goes to the terminal's whole group. The child inherits this, and leaves it to us.
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        process.start()
    finally:
        signal.signal(signal.SIGINT, handler)
    try:
        yield process
    finally:
        process.kill()
        process.join()


def _watch(
    folder: Path,
    earlier: list[str],
    evaluator: Evaluator,
    reading: Reading,
    settle: float,
    announce: Announce,
) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # On Windows it is not inherited.
    gc.freeze()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    receiver = multiprocessing.parent_process()
    assert receiver
    # A run may have begun before a restart, and its second half alone could pass wrongly.
    since = time.time() - _SECONDS_A_RUN_MAY_STRADDLE
    stale = {name for name in earlier if _modified(folder / name) < since}
    with closing(Watch(Follower(folder), evaluator, reading, settle)) as watch:
        watch.read([name for name in earlier if name not in stale], -math.inf)
        for _ in watch.verdicts(0):
            pass
        while receiver.is_alive():
            now = time.monotonic()
            watch.read([name for name in store_files(folder) if name not in stale], now)
            announce(watch.verdicts(now))
            receiver.join(max(0.0, now + _SECONDS_BETWEEN_LOOKS - time.monotonic()))


def _modified(path: Path) -> float:
    try:
        return path.stat().st_mtime
    except OSError:
        return 0.0
