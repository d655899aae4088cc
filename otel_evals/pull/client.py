"""Asks one server for JSON. Credentials go to that server alone, and into no message."""

import base64
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from http import HTTPStatus
from typing import Any
from urllib.parse import unquote, urljoin, urlsplit

import requests
from requests.adapters import HTTPAdapter
from requests.structures import CaseInsensitiveDict
from urllib3.util import Retry

from otel_evals.errors import OtelEvalsError
from otel_evals.model.text import printable
from otel_evals.telemetry import json_text
from otel_evals.telemetry.limits import MAX_RECORD_BYTES, MIB

_SECONDS_TO_CONNECT, _SECONDS_TO_READ = 10, 120
_LONGEST_RETRY_AFTER = 120.0
_RETRIED = (408, 429, 500, 502, 503, 504)
_REFUSED = (401, 403)
_MESSAGE_KEYS = ("message", "detail", "msg", "error", "errors")
_SHORTEST_SECRET = 4
_HEADER = re.compile(r"[\w!#$%&'*+.^`|~-]+:[ -~]+", re.ASCII)


class BackendError(OtelEvalsError):
    """A request that gave no usable reply."""


class UnavailableError(BackendError):
    """The server is down, is overloaded or refuses us, so other requests will probably fail too."""


class NotFoundError(BackendError):
    """The server has no such thing, or no such API."""


class WebPageError(NotFoundError):
    """The reply is HTML, which is how a server with a UI answers a path that it does not know."""


def basic(user: str, password: str) -> str:
    """Returns the value of an Authorization header."""
    return "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()


class _Retry(Retry):
    """Obeys `Retry-After`, up to a bound."""

    def parse_retry_after(self, retry_after: str) -> float:
        whole = re.sub(r"\.\d+$", "", retry_after)  # urllib3 would end the request over a fraction.
        return min(super().parse_retry_after(whole) + (whole != retry_after), _LONGEST_RETRY_AFTER)


class Client:
    """A connection to the server at a URL. Any thread may use it."""

    def __init__(self, url: str, usual: Mapping[str, str], given: Mapping[str, str], *, login: str) -> None:
        """The `given` headers outrank a password in the URL, which outranks the `usual` ones.

        `login` tells the user how to give credentials.
        """
        self.url, in_url = _split_url(url)
        self._headers = CaseInsensitiveDict(usual)
        self._headers.update(in_url)
        self._headers.update(given)
        for name, value in self._headers.items():
            if not _HEADER.fullmatch(f"{name}:{value}"):
                raise OtelEvalsError("a header or a key holds a character that HTTP does not allow there")
        self._secrets = sorted(set(_secrets_in(self._headers)), key=len, reverse=True)
        self._login = login
        self._session = session = requests.Session()
        session.headers.update({"Accept": "application/json", "User-Agent": "otel-evals"})
        session.headers.update(self._headers)
        if "Authorization" in self._headers:
            session.auth = lambda request: request  # Otherwise ~/.netrc would replace it.
        session.hooks["response"].append(self._refuse_redirect)
        retry = _Retry(
            total=5,
            connect=3,
            read=2,
            other=0,
            backoff_factor=0.2,
            status_forcelist=_RETRIED,
            allowed_methods=None,  # Our one POST is a search.
            raise_on_status=False,
        )
        for scheme in ("http://", "https://"):
            session.mount(scheme, HTTPAdapter(max_retries=retry))

    def get(self, path: str, parameters: Mapping[str, Any] | None = None) -> Any:
        """Returns the JSON of a reply."""
        return self._json(self._ask("GET", path, params=parameters))

    def get_lines(self, path: str, parameters: Mapping[str, Any]) -> list[Any]:
        """Returns the values of a reply that is one JSON value, or one a line."""
        body = self._ask("GET", path, params=parameters)
        return [self._json(part) for part in re.split(rb"(?<=\})\s*\n(?=\{)", body) if part.strip()]

    def post(self, path: str, document: Any) -> Any:
        """Returns the JSON of the reply to a search."""
        return self._json(self._ask("POST", path, json=document))

    def quote(self, text: str) -> str:
        """Returns a server's text as one short line without our keys, which some servers repeat."""
        for secret in self._secrets:
            text = text.replace(secret, "***")
        return printable(" ".join(text.split()), 300)

    def _ask(self, method: str, path: str, **options: Any) -> bytes:
        timeout = (_SECONDS_TO_CONNECT, _SECONDS_TO_READ)
        body = bytearray()
        try:
            with self._session.request(
                method, self.url + path, timeout=timeout, stream=True, **options
            ) as reply:
                for chunk in reply.iter_content(MIB):
                    body += chunk
                    if len(body) > MAX_RECORD_BYTES:
                        raise BackendError(f"the reply is over {MAX_RECORD_BYTES // MIB} MiB")
        except (OSError, ValueError) as error:  # Those of requests, and of an address that is none.
            raise UnavailableError(self._describe(error)) from None
        self._check_status(reply.status_code, path, bytes(body))
        return bytes(body)

    def _describe(self, error: BaseException) -> str:
        """Describes a failed connection by its first cause. The outer errors hold addresses and reprs."""
        cause = error
        while inner := cause.__cause__ or cause.__context__:
            cause = inner
        reason = self.quote(getattr(cause, "strerror", None) or str(cause))
        match error:
            case requests.exceptions.SSLError():
                return f"TLS failed: {reason}. Check the scheme, or name your CA in REQUESTS_CA_BUNDLE"
            case requests.exceptions.ProxyError():
                return f"the proxy failed: {reason}. See HTTP_PROXY, HTTPS_PROXY and NO_PROXY"
            case requests.exceptions.ChunkedEncodingError():
                return "the reply was cut off"
        return f"no answer: {reason}"

    def _check_status(self, status: int, path: str, body: bytes) -> None:
        is_page = body.lstrip().startswith(b"<")
        if status == HTTPStatus.PARTIAL_CONTENT:
            raise BackendError(f"{path} gave HTTP {status}: the reply is partial")
        if status < HTTPStatus.MULTIPLE_CHOICES:
            if is_page:
                raise WebPageError(
                    f"{path} gave a web page, not JSON. Check the backend's name, and that the URL is the "
                    f"server's base address. If it is a login page, {self._login}"
                )
            return
        said = "" if is_page else self.quote(_message_in(body))
        problem = f"{path} gave HTTP {status}" + (f": {said.rstrip('.')}" if said else "")
        if status in _REFUSED:
            sent = "The credentials were refused" if self._headers else "No credentials were sent"
            raise UnavailableError(f"{problem}. {sent}: {self._login}")
        if status in (HTTPStatus.NOT_FOUND, HTTPStatus.METHOD_NOT_ALLOWED, HTTPStatus.NOT_IMPLEMENTED):
            raise NotFoundError(problem)
        raise (UnavailableError if status in _RETRIED else BackendError)(problem)

    def _refuse_redirect(self, reply: requests.Response, **_: Any) -> None:
        """Stops a redirect to another server, to which requests would send every header but one."""
        if reply.is_redirect:
            target = urlsplit(urljoin(reply.url, reply.headers["Location"]))
            if target[:2] != urlsplit(reply.url)[:2]:
                place = self.quote(f"{target.scheme}://{target.netloc.rpartition('@')[2]}")
                raise UnavailableError(
                    f"it redirects to {place}, which is not followed. If that is the backend, give it as "
                    f"the URL. If it is a login page, {self._login}"
                )

    def _json(self, body: bytes) -> Any:
        try:
            return json_text.parse(body)
        except json_text.JsonError as error:
            raise BackendError(f"the reply is {error}") from None


def _split_url(url: str) -> tuple[str, dict[str, str]]:
    """Returns a URL without its password, query and fragment, and the header for that password."""
    try:
        parts = urlsplit(url.strip())
        # With a slash in the password, the rest of it would pass for the path.
        is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        is_valid = is_valid and "@" not in parts.path + parts.query + parts.fragment
    except ValueError:
        is_valid = False
    if not is_valid:
        raise OtelEvalsError("the URL must be the server's base address, such as http://localhost:16686")
    address = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}"
    if parts.username is None:
        return address, {}
    return address, {"Authorization": basic(unquote(parts.username), unquote(parts.password or ""))}


def _secrets_in(headers: Mapping[str, str]) -> Iterator[str]:
    for value in headers.values():
        scheme, _, token = value.rpartition(" ")
        found = [value, token, *re.findall(r"=([^;, ]+)", value)]  # The last are a cookie's values.
        if scheme == "Basic":
            with suppress(ValueError):
                found += base64.b64decode(token).decode().split(":", 1)
        yield from (secret for secret in found if len(secret) >= _SHORTEST_SECRET)


def _message_in(body: bytes) -> str:
    """Returns the sentence in an error reply, which may be plain text or nested JSON."""
    try:
        value = json_text.parse(body)
    except json_text.JsonError:
        return body.decode(errors="replace")
    while value and isinstance(value, dict | list):
        value = value[0] if isinstance(value, list) else next(filter(None, map(value.get, _MESSAGE_KEYS)), "")
    return str(value or "")
