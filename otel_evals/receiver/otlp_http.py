"""OTLP over HTTP, with the health route and the live page."""

import asyncio
import base64
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial
from http import HTTPStatus
from urllib.parse import urlsplit

from aiohttp import web
from aiohttp.http import HttpProcessingError
from aiohttp.typedefs import Handler
from google.protobuf import json_format
from google.protobuf.message import Message
from google.rpc.status_pb2 import Status

from otel_evals.errors import OtelEvalsError
from otel_evals.receiver.access import BACKLOG, Access, is_loopback
from otel_evals.receiver.intake import Intake
from otel_evals.receiver.request import Encoding, RefusedError, Signal

_PROTOBUF, _JSON = "application/x-protobuf", "application/json"
_ENCODINGS: dict[str, Encoding] = {_PROTOBUF: "protobuf", _JSON: "json"}
_SIGNALS: dict[str, Signal | None] = {"/v1/traces": "traces", "/v1/logs": "logs", "/v1/metrics": None}
_SECONDS_TO_DRAIN = 2.0
_REFUSAL_HEADERS = {
    HTTPStatus.UNAUTHORIZED: {"WWW-Authenticate": "Bearer"},
    HTTPStatus.METHOD_NOT_ALLOWED: {"Allow": "POST"},
    HTTPStatus.SERVICE_UNAVAILABLE: {"Retry-After": "1"},
}
_PAGE_HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff", "X-Frame-Options": "DENY"}


def _is_our_fault(record: logging.LogRecord) -> bool:
    """aiohttp logs a traceback for every client that does not speak HTTP, such as a gRPC exporter."""
    return not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError))


_LOGGER = logging.getLogger(__name__)
_LOGGER.addFilter(_is_our_fault)


@asynccontextmanager
async def receive_http(
    intake: Intake, access: Access, port: int, page: Callable[[], str] | None = None
) -> AsyncIterator[int]:
    """Gives the port. On leaving, requests under way are finished."""
    tls = access.tls.context() if access.tls else None
    sockets = access.listen(port, "OTLP/HTTP")
    routes = _Routes(intake, access)
    newcomers = _Newcomers(intake.patience)
    application = web.Application(middlewares=[newcomers.middleware])
    application.router.add_get("/health", routes.health)
    if page:
        application.router.add_get("/", _Page(page, access).get)
    application.router.add_route("*", "/{path:.*}", routes.export)
    runner = web.AppRunner(
        application,
        access_log=None,
        logger=_LOGGER,
        auto_decompress=False,  # It would inflate with no regard for our limit.
        keepalive_timeout=intake.patience,
        shutdown_timeout=_SECONDS_TO_DRAIN,
    )
    await runner.setup()
    assert runner.server
    connect, loop = partial(newcomers.connect, runner.server), asyncio.get_running_loop()
    servers = [await loop.create_server(connect, sock=one, ssl=tls, backlog=BACKLOG) for one in sockets]
    try:
        yield sockets[0].getsockname()[1]
    finally:
        for server in servers:
            server.close()
        await runner.cleanup()


class _Newcomers:
    """Drops connections that never send a request. aiohttp 3.10 times only the wait after a first one."""

    def __init__(self, patience: float) -> None:
        self._patience = patience
        self._timers: dict[web.RequestHandler, asyncio.TimerHandle] = {}

    def connect(self, server: web.Server) -> web.RequestHandler:
        connection = server()
        self._timers[connection] = asyncio.get_running_loop().call_later(
            self._patience, self._drop, connection
        )
        return connection

    def _drop(self, connection: web.RequestHandler) -> None:
        del self._timers[connection]
        connection.force_close()

    @web.middleware
    async def middleware(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        if timer := self._timers.pop(request.protocol, None):
            timer.cancel()
        return await handler(request)


def _is_rebound(request: web.Request, access: Access) -> bool:
    """A web page can reach loopback by pointing its own name there. With no token, only Host shows it."""
    if access.token is not None or not access.is_local:
        return False
    try:
        name = urlsplit(f"//{request.host}").hostname or ""
    except ValueError:
        return True
    return not (is_loopback(name) or name == access.host.lower())


class _Routes:
    def __init__(self, intake: Intake, access: Access) -> None:
        self._intake = intake
        self._access = access

    async def health(self, request: web.Request) -> web.Response:
        trouble = self._intake.trouble
        status = HTTPStatus.SERVICE_UNAVAILABLE if trouble else HTTPStatus.OK
        return web.Response(status=status, text=f"{trouble or 'ok'}\n")

    async def export(self, request: web.Request) -> web.Response:
        try:
            return _respond(request, await self._accept(request))
        except RefusedError as refusal:
            if request.method == "POST":  # Not a browser that looks for an icon.
                self._intake.refused(refusal)
            response = _respond(request, Status(message=str(refusal)))
            response.set_status(refusal.status)
            response.headers.update(_REFUSAL_HEADERS.get(refusal.status, {}))
            if not request.content.at_eof():
                response.force_close()
            return response

    async def _accept(self, request: web.Request) -> Message:
        self._check_head(request)
        with self._intake.admitting() as admit:
            body = await self._read(request, admit)
            coding = request.headers.get("Content-Encoding", "").strip().lower()
            signal, encoding = _SIGNALS[_path(request)], _ENCODINGS[request.content_type]
            return await self._intake.accept(signal, encoding, body, coding)

    def _check_head(self, request: web.Request) -> None:
        if not self._access.admits(request.headers.get("Authorization", "")):
            raise RefusedError(HTTPStatus.UNAUTHORIZED, "the bearer token is missing or wrong")
        if "Origin" in request.headers and _is_rebound(request, self._access):
            raise RefusedError(HTTPStatus.FORBIDDEN, "a web page of another host may not send telemetry")
        if _path(request) not in _SIGNALS:
            raise RefusedError(HTTPStatus.NOT_FOUND, "the path must be /v1/traces, /v1/logs or /v1/metrics")
        if request.method != "POST":
            raise RefusedError(HTTPStatus.METHOD_NOT_ALLOWED, "the method must be POST")
        if request.content_type not in _ENCODINGS:
            raise RefusedError(
                HTTPStatus.UNSUPPORTED_MEDIA_TYPE, f"Content-Type must be {_PROTOBUF} or {_JSON}"
            )
        if (request.content_length or 0) > self._intake.limit:
            raise RefusedError.too_large(self._intake.limit)

    async def _read(self, request: web.Request, admit: Callable[[int], None]) -> bytes:
        chunks = []
        try:
            async with asyncio.timeout(self._intake.patience):
                async for chunk in request.content.iter_any():
                    admit(len(chunk))
                    chunks.append(chunk)
        except TimeoutError:
            raise self._intake.stalled() from None
        except (OSError, HttpProcessingError, web.RequestPayloadError):
            raise RefusedError(HTTPStatus.BAD_REQUEST, "the body broke off before its end") from None
        return b"".join(chunks)


def _path(request: web.Request) -> str:
    """An endpoint that ends in a slash makes some exporters send two."""
    return "/" + request.raw_path.partition("?")[0].strip("/")


def _respond(request: web.Request, message: Message) -> web.Response:
    if request.content_type == _PROTOBUF:
        return web.Response(body=message.SerializeToString(), content_type=_PROTOBUF)
    return web.Response(body=json_format.MessageToJson(message, indent=None).encode(), content_type=_JSON)


class _Page:
    def __init__(self, render: Callable[[], str], access: Access) -> None:
        self._render = render
        self._access = access
        self._one_at_a_time = asyncio.Lock()

    async def get(self, request: web.Request) -> web.Response:
        if not self._admits(request.headers.get("Authorization", "")):
            raise web.HTTPUnauthorized(
                headers={"WWW-Authenticate": 'Basic realm="otel-evals", charset="UTF-8"'},
                text="Give the token as the password, with any user name.\n",
            )
        if _is_rebound(request, self._access):
            raise web.HTTPForbidden(text="Open this page as localhost, or give the receiver a token.\n")
        try:
            async with self._one_at_a_time:
                page = await asyncio.to_thread(self._render)
        except OtelEvalsError as error:
            raise web.HTTPInternalServerError(text=f"{error}\n", headers=_PAGE_HEADERS) from error
        body = page.encode(errors="backslashreplace")
        return web.Response(body=body, content_type="text/html", charset="utf-8", headers=_PAGE_HEADERS)

    def _admits(self, authorization: str) -> bool:
        """A browser cannot send a bearer token, but it can ask for a password."""
        scheme, _, credentials = authorization.partition(" ")
        if self._access.token is None or scheme.lower() != "basic":
            return self._access.admits(authorization)
        try:
            return self._access.is_token(base64.b64decode(credentials).decode().partition(":")[2])
        except ValueError:
            return False
