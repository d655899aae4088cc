"""Receives OTLP over HTTP, and serves the health route and the views of what was received."""

import asyncio
import base64
import logging
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from functools import partial
from http import HTTPStatus
from urllib.parse import urlsplit

from aiohttp import web
from aiohttp.http import HttpProcessingError
from aiohttp.typedefs import Handler
from google.protobuf import json_format
from google.protobuf.message import Message
from google.rpc.status_pb2 import Status

from otel_evals.receiver.access import Access, is_loopback
from otel_evals.receiver.connections import Connections
from otel_evals.receiver.intake import LARGEST_HEADER, Intake
from otel_evals.receiver.request import Encoding, RefusedError, Signal

_PROTOBUF, _JSON = "application/x-protobuf", "application/json"
_ENCODINGS: dict[str, Encoding] = {_PROTOBUF: "protobuf", _JSON: "json"}
_SIGNALS: dict[str, Signal | None] = {"/v1/traces": "traces", "/v1/logs": "logs", "/v1/metrics": None}
_SECONDS_TO_DRAIN = 2.0
_HEAD_BYTES, _SECONDS_FOR_A_HEAD = 4096, 0.5
_REFUSAL_HEADERS = {
    HTTPStatus.UNAUTHORIZED: {"WWW-Authenticate": "Bearer"},
    HTTPStatus.METHOD_NOT_ALLOWED: {"Allow": "POST"},
    HTTPStatus.SERVICE_UNAVAILABLE: {"Retry-After": "1"},
}
_BROKEN_OFF = (OSError, EOFError, HttpProcessingError, web.RequestPayloadError)
_PRIVATE_HEADERS = {
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}


def _is_our_fault(record: logging.LogRecord) -> bool:
    """Filters out the traceback that aiohttp logs for a client that speaks no HTTP, as a gRPC exporter."""
    return not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError))


_LOGGER = logging.getLogger(__name__)
_LOGGER.addFilter(_is_our_fault)


@asynccontextmanager
async def receive_http(
    intake: Intake, access: Access, port: int, views: Mapping[str, Handler]
) -> AsyncIterator[int]:
    """Serves OTLP, and `views` by their paths, and yields the port. Requests under way are finished."""
    connections = Connections(access.tls.context() if access.tls else None)
    sockets = access.listen(port, "OTLP/HTTP")
    routes = _Routes(intake, access, connections)
    application = web.Application()
    application.on_response_prepare.append(_add_private_headers)
    application.router.add_get("/health", routes.health)
    for path, view in views.items():
        application.router.add_get(path, partial(routes.view, view))
    application.router.add_route("*", "/{path:.*}", routes.export)
    runner = web.AppRunner(
        application,
        access_log=None,
        logger=_LOGGER,
        auto_decompress=False,  # It would inflate with no regard for our limit.
        max_field_size=LARGEST_HEADER,
        keepalive_timeout=intake.patience,
        shutdown_timeout=_SECONDS_TO_DRAIN,
    )
    await runner.setup()
    assert runner.server
    try:
        async with connections.accepting(sockets, runner.server):
            yield sockets[0].getsockname()[1]
    finally:
        await runner.cleanup()


async def _add_private_headers(request: web.Request, response: web.StreamResponse) -> None:
    if request.method != "POST":
        response.headers.update(_PRIVATE_HEADERS)


def _is_rebound(request: web.Request, access: Access) -> bool:
    """Tells whether a web page reached loopback by pointing its own name there, which only Host shows."""
    if access.token is not None or not access.is_local:
        return False
    try:
        name = urlsplit(f"//{request.host}").hostname or ""
    except ValueError:
        return True
    return not (is_loopback(name) or name == access.host.lower())


class _Routes:
    """Answers the requests of one HTTP port."""

    def __init__(self, intake: Intake, access: Access, connections: Connections) -> None:
        self._intake = intake
        self._access = access
        self._connections = connections

    async def health(self, request: web.Request) -> web.Response:
        trouble = self._intake.trouble
        status = HTTPStatus.SERVICE_UNAVAILABLE if trouble else HTTPStatus.OK
        return web.Response(status=status, text=f"{trouble or 'ok'}\n")

    async def view(self, view: Handler, request: web.Request) -> web.StreamResponse:
        """Answers with a view of what was received, if the reader has the token."""
        if not self._admits_reader(request.headers.get("Authorization", "")):
            raise web.HTTPUnauthorized(
                headers={"WWW-Authenticate": 'Basic realm="otel-evals", charset="UTF-8"'},
                text="Give the token as the password, with any user name.\n",
            )
        if _is_rebound(request, self._access):
            raise web.HTTPForbidden(text="Open this page as localhost, or give the receiver a token.\n")
        return await view(request)

    def _admits_reader(self, authorization: str) -> bool:
        """Takes the token as a password too, since a browser cannot send a bearer token."""
        scheme, _, credentials = authorization.partition(" ")
        if self._access.token is None or scheme.lower() != "basic":
            return self._access.admits(authorization)
        try:
            return self._access.is_token(base64.b64decode(credentials).decode().partition(":")[2])
        except ValueError:
            return False

    async def export(self, request: web.Request) -> web.Response:
        chunks: list[bytes] = []
        try:
            self._check_head(request)
            with self._connections.in_use(request.transport):
                return _respond(request, await self._accept(request, chunks))
        except RefusedError as refusal:
            received, whole = b"".join(chunks), request.content.at_eof() and not request.content.exception()
            if request.method == "POST":  # Not a browser that looks for an icon.
                length = len(received) if whole else request.content_length
                self._intake.note_refusal(refusal, _SIGNALS.get(_path(request)), received, length)
            response = _respond(request, Status(message=str(refusal)))
            response.set_status(refusal.status)
            response.headers.update(_REFUSAL_HEADERS.get(refusal.status, {}))
            if not whole:
                response.force_close()
            return response

    def _check_head(self, request: web.Request) -> None:
        if not self._access.admits(request.headers.get("Authorization", "")):
            raise RefusedError(HTTPStatus.UNAUTHORIZED, "the bearer token is missing or wrong")
        # Any web page may post plain text or a form to any address, which must not count as a loss.
        if "Origin" in request.headers and (
            _is_rebound(request, self._access) or request.content_type not in _ENCODINGS
        ):
            raise RefusedError(HTTPStatus.FORBIDDEN, "a web page of another host may not send telemetry")
        if _path(request) not in _SIGNALS:
            raise RefusedError(HTTPStatus.NOT_FOUND, "the path must be /v1/traces, /v1/logs or /v1/metrics")
        if request.method != "POST":
            raise RefusedError(HTTPStatus.METHOD_NOT_ALLOWED, "the method must be POST")

    async def _accept(self, request: web.Request, chunks: list[bytes]) -> Message:
        """Returns the reply. What was read is left in `chunks`, by which a second try will be known."""
        if (request.content_length or 0) > self._intake.limit:
            with suppress(TimeoutError, *_BROKEN_OFF):
                async with asyncio.timeout(_SECONDS_FOR_A_HEAD):
                    chunks.append(await request.content.readexactly(_HEAD_BYTES))
            raise RefusedError.too_large(self._intake.limit)
        with self._intake.admitting() as admit:
            await self._read(request, chunks, admit)
            if request.content_type not in _ENCODINGS:
                raise RefusedError(
                    HTTPStatus.UNSUPPORTED_MEDIA_TYPE, f"Content-Type must be {_PROTOBUF} or {_JSON}"
                )
            chunks[:] = [body := b"".join(chunks)]
            coding = request.headers.get("Content-Encoding", "").strip().lower()
            signal, encoding = _SIGNALS[_path(request)], _ENCODINGS[request.content_type]
            return await self._intake.accept(signal, encoding, body, coding)

    async def _read(self, request: web.Request, chunks: list[bytes], admit: Callable[[int], None]) -> None:
        try:
            async with asyncio.timeout(self._intake.patience):
                async for chunk in request.content.iter_any():
                    chunks.append(chunk)
                    admit(len(chunk))
        except TimeoutError:
            raise self._intake.stalled() from None
        except _BROKEN_OFF:
            raise RefusedError(HTTPStatus.BAD_REQUEST, "the body broke off before its end") from None


def _path(request: web.Request) -> str:
    """Returns the path. An endpoint that ends in a slash makes some exporters send two."""
    return "/" + request.raw_path.partition("?")[0].strip("/")


def _respond(request: web.Request, message: Message) -> web.Response:
    if request.content_type == _PROTOBUF:
        return web.Response(body=message.SerializeToString(), content_type=_PROTOBUF)
    return web.Response(body=json_format.MessageToJson(message, indent=None).encode(), content_type=_JSON)
