"""Decides where the receiver listens, and whom it lets in."""

import errno
import hmac
import ipaddress
import os
import socket
import ssl
from pathlib import Path

from msgspec import Struct

from otel_evals.errors import OtelEvalsError

_TRIES_FOR_A_FREE_PORT = 10
_BACKLOG = 1024


class Tls(Struct, frozen=True):
    """The PEM files of a certificate chain and its key."""

    certificate: Path
    key: Path

    def context(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        try:
            # With no password given, OpenSSL would ask for one on the terminal.
            context.load_cert_chain(self.certificate, self.key, password="")
        except OSError as error:
            raise OtelEvalsError(
                f"{self.certificate} and {self.key} are not a PEM certificate and its unencrypted key"
            ) from error
        return context


class Access(Struct, frozen=True, kw_only=True):
    """The address to listen on, and what a client needs to get in."""

    host: str = "localhost"
    token: str | None = None
    tls: Tls | None = None

    def addresses(self) -> list[str]:
        """Returns the host's addresses. Clients may resolve localhost to either loopback address."""
        if self.host == "localhost":
            return ["127.0.0.1", "::1"] if _has_ipv6_loopback() else ["127.0.0.1"]
        try:
            found = socket.getaddrinfo(self.host.strip("[]"), 0, type=socket.SOCK_STREAM)
        except (OSError, UnicodeError) as error:
            raise OtelEvalsError(f"cannot listen on {self.host!r}: it is no address or known name") from error
        return list(dict.fromkeys(str(entry[4][0]) for entry in found))

    @property
    def is_local(self) -> bool:
        return all(map(is_loopback, self.addresses()))

    def url(self, port: int) -> str:
        return f"{'https' if self.tls else 'http'}://{authority(self.addresses()[0], port)}"

    def is_token(self, offered: str) -> bool:
        wanted, given = (text.encode(errors="backslashreplace") for text in (self.token or "", offered))
        return hmac.compare_digest(wanted, given)

    def admits(self, authorization: str) -> bool:
        """Tells whether a request with this Authorization header may come in."""
        scheme, _, offered = authorization.partition(" ")
        return self.token is None or (scheme.lower() == "bearer" and self.is_token(offered.strip()))

    def listen(self, port: int, purpose: str) -> list[socket.socket]:
        """Opens a socket for each address, all on one port. Port 0 takes any that is free."""
        addresses = self.addresses()
        tries = 1 if port else _TRIES_FOR_A_FREE_PORT
        while True:
            try:
                return _listen(addresses, port)
            except OSError as error:
                tries -= 1
                if not tries:
                    raise _cannot_listen(self.host, port, purpose, error) from error


def _listen(addresses: list[str], port: int) -> list[socket.socket]:
    sockets: list[socket.socket] = []
    try:
        for address in addresses:
            family = socket.AF_INET6 if ":" in address else socket.AF_INET
            both = address == "::" and socket.has_dualstack_ipv6()
            sockets.append(
                socket.create_server((address, port), family=family, backlog=_BACKLOG, dualstack_ipv6=both)
            )
            port = sockets[0].getsockname()[1]
    except OSError:
        for opened in sockets:
            opened.close()
        raise
    return sockets


def _cannot_listen(host: str, port: int, purpose: str, error: OSError) -> OtelEvalsError:
    if error.errno == errno.EADDRINUSE:
        return OtelEvalsError(
            f"port {port} for {purpose} is in use, perhaps by a Collector or another otel-evals. "
            "Stop that, or choose another port."
        )
    reason = os.strerror(error.errno) if error.errno else error
    return OtelEvalsError(f"cannot listen for {purpose} on {authority(host, port)}: {reason}")


def _has_ipv6_loopback() -> bool:
    try:
        with socket.socket(socket.AF_INET6) as probe:
            probe.bind(("::1", 0))
    except OSError:
        return False
    return True


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def authority(address: str, port: int) -> str:
    return f"[{address}]:{port}" if ":" in address else f"{address}:{port}"
