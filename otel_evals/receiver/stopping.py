"""Turns Ctrl-C and the other signals that stop a process into a future."""

import asyncio
import signal


def stop_signal() -> asyncio.Future[int]:
    """Returns a future of the first signal's number. Later signals cannot cut the cleaning up short."""
    loop = asyncio.get_running_loop()
    received: asyncio.Future[int] = loop.create_future()

    def note(number: int) -> None:
        if not received.done():
            received.set_result(number)

    numbers = [signal.SIGINT, signal.SIGTERM]
    # Each of these exists on some systems only, and nohup asks us to ignore the first.
    others = (getattr(signal, name, None) for name in ("SIGHUP", "SIGBREAK"))
    numbers += [number for number in others if number and signal.getsignal(number) != signal.SIG_IGN]
    for number in numbers:
        try:
            loop.add_signal_handler(number, note, number)
        except NotImplementedError:  # Windows
            signal.signal(number, lambda caught, _: loop.call_soon_threadsafe(note, caught))
    return received
