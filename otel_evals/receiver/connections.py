"""Accepts connections, and keeps so few open that the store always has a file descriptor left."""

import asyncio
import socket
import ssl
import sys
import time
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress

_MOST_CONNECTIONS = 4096
_SECONDS_TO_SPEAK = 0.5
_SECONDS_BETWEEN_TRIES = 0.02


def most_connections() -> int:
    """Returns how many connections one protocol may hold: a third of the process's file descriptors."""
    if sys.platform == "win32":
        return _MOST_CONNECTIONS
    import resource

    limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return _MOST_CONNECTIONS if limit == resource.RLIM_INFINITY else min(limit // 3, _MOST_CONNECTIONS)


class Connections:
    """Holds a bounded number of connections. At the bound, idle ones are closed to let new ones in.

    asyncio's own server accepts until descriptors run out, and then logs a traceback for each try.
    """

    def __init__(self, tls: ssl.SSLContext | None) -> None:
        self._tls = tls
        self._most = most_connections()
        self._idle_since: dict[socket.socket, float] = {}
        self._by_number: dict[int, socket.socket] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    @asynccontextmanager
    async def accepting(
        self, listeners: Sequence[socket.socket], protocol: Callable[[], asyncio.BaseProtocol]
    ) -> AsyncIterator[None]:
        """Gives each new connection to a `protocol`. On leaving, the listening sockets are closed."""
        self._tasks |= {asyncio.create_task(self._accept(listener, protocol)) for listener in listeners}
        try:
            yield
        finally:
            for task in self._tasks:
                task.cancel()
            await asyncio.gather(*self._tasks, return_exceptions=True)
            for listener in listeners:
                listener.close()

    @contextmanager
    def in_use(self, transport: asyncio.BaseTransport | None) -> Iterator[None]:
        """Keeps a connection from being closed while it carries a request."""
        shown = transport.get_extra_info("socket") if transport else None
        connection = self._by_number.get(shown.fileno()) if shown else None
        if connection:
            self._idle_since.pop(connection, None)
        try:
            yield
        finally:
            if connection and connection.fileno() >= 0:
                self._idle_since[connection] = time.monotonic()

    async def _accept(self, listener: socket.socket, protocol: Callable[[], asyncio.BaseProtocol]) -> None:
        listener.setblocking(False)
        while True:
            try:
                connection, _ = await asyncio.get_running_loop().sock_accept(listener)
            except OSError:  # The client gave up, or something else took all descriptors.
                await asyncio.sleep(_SECONDS_BETWEEN_TRIES)
                continue
            if earlier := self._by_number.get(connection.fileno()):
                self._idle_since.pop(earlier, None)
            self._by_number[connection.fileno()] = connection
            self._idle_since[connection] = time.monotonic()
            self._tasks.add(task := asyncio.create_task(self._connect(connection, protocol)))
            task.add_done_callback(self._tasks.discard)
            await self._make_room()

    async def _connect(self, connection: socket.socket, protocol: Callable[[], asyncio.BaseProtocol]) -> None:
        with suppress(OSError):  # A failed TLS handshake, after which asyncio closes the socket.
            await asyncio.get_running_loop().connect_accepted_socket(protocol, connection, ssl=self._tls)

    async def _make_room(self) -> None:
        while self._is_full():
            spoken_by = time.monotonic() - _SECONDS_TO_SPEAK
            idle = [connection for connection, since in self._idle_since.items() if since < spoken_by]
            for connection in idle[: self._most // 2 + 1]:
                del self._idle_since[connection]
                with suppress(OSError):
                    connection.shutdown(socket.SHUT_RDWR)
            await asyncio.sleep(_SECONDS_BETWEEN_TRIES)

    def _is_full(self) -> bool:
        if len(self._by_number) >= self._most:
            self._by_number = {number: one for number, one in self._by_number.items() if one.fileno() >= 0}
            self._idle_since = {one: since for one, since in self._idle_since.items() if one.fileno() >= 0}
        return len(self._by_number) >= self._most
