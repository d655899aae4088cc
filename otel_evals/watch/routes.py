"""Serves the live page, its stream of events and the metrics. The checker's process does the work."""

import asyncio
import json
import time
from collections.abc import Callable
from contextlib import suppress

from aiohttp import web
from aiohttp.typedefs import Handler

from otel_evals.receiver.refusals import Refusals
from otel_evals.receiver.store import Store, size_of_store
from otel_evals.reports.html.live import ServerState, View, live_document
from otel_evals.watch.metrics import CONTENT_TYPE, Metrics
from otel_evals.watch.process import CheckerError, CheckerProcess, Worker

_SECONDS_BETWEEN_FRAMES = 0.1
_SECONDS_BETWEEN_PINGS = 3.0
_SECONDS_TO_ANSWER = 5.0


class LiveRoutes:
    """Answers the requests of browsers and of Prometheus."""

    def __init__(
        self, checker: CheckerProcess, store: Store, refusals: Refusals, state: Callable[[], ServerState]
    ) -> None:
        self._checker = checker
        self._store = store
        self._refusals = refusals
        self._state = state
        self._streams: set[asyncio.Task[object]] = set()

    @property
    def by_path(self) -> dict[str, Handler]:
        return {"/": self._page, "/events": self._events, "/metrics": self._metrics}

    def end_streams(self) -> None:
        for task in self._streams:
            task.cancel()

    async def _page(self, request: web.Request) -> web.Response:
        frame = None
        with suppress(CheckerError, TimeoutError):  # The page then learns more from its stream.
            async with asyncio.timeout(_SECONDS_TO_ANSWER):
                frame = await self._checker.call(Worker.frame, View(), self._state(), None)
        return web.Response(text=await asyncio.to_thread(live_document, frame), content_type="text/html")

    async def _events(self, request: web.Request) -> web.StreamResponse:
        """Sends a frame whenever what the view shows has changed, and a ping to show that we live."""
        # The second header keeps nginx from holding events back.
        stream = web.StreamResponse(headers={"Content-Type": "text/event-stream", "X-Accel-Buffering": "no"})
        await stream.prepare(request)
        task = asyncio.current_task()
        assert task
        self._streams.add(task)
        frames = asyncio.create_task(self._send_frames(stream, View.of(request.query)))
        try:
            with suppress(ConnectionError):
                while not (await asyncio.wait([frames], timeout=_SECONDS_BETWEEN_PINGS))[0]:
                    await stream.write(b"event: ping\ndata:\n\n")
                frames.result()
        finally:
            frames.cancel()
            self._streams.discard(task)
        return stream

    async def _send_frames(self, stream: web.StreamResponse, view: View) -> None:
        version, sent = None, b""
        with suppress(ConnectionError):
            try:
                while True:
                    began = time.monotonic()
                    if frame := await self._checker.call(Worker.frame, view, self._state(), version):
                        if frame.data != sent:
                            await stream.write(b"event: frame\ndata: %s\n\n" % frame.data)
                        version, sent = frame.version, frame.data
                    # Summing up a large store takes a while, and checking runs needs the time more.
                    await asyncio.sleep(max(_SECONDS_BETWEEN_FRAMES, time.monotonic() - began))
            except CheckerError as error:
                await stream.write(f"event: failure\ndata: {json.dumps(str(error))}\n\n".encode())

    async def _metrics(self, request: web.Request) -> web.Response:
        counts, size = None, 0
        with suppress(CheckerError, TimeoutError):
            async with asyncio.timeout(_SECONDS_TO_ANSWER):
                counts = await self._checker.call(Worker.counts)
        with suppress(OSError):
            size = await asyncio.to_thread(size_of_store, self._store.folder)
        text = Metrics(counts, self._refusals.counts, size).as_text()
        return web.Response(body=text, headers={"Content-Type": CONTENT_TYPE})
