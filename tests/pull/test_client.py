"""Where credentials go, what is retried, and what the messages say."""

import ssl
import time

import pytest
import trustme

from otel_evals.errors import OtelEvalsError
from otel_evals.pull.backends import BACKENDS
from otel_evals.pull.client import BackendError, Client, basic

from support.backends import FakeBackend

KEY = "sk-4f9a7c1e"
HEADERS = {"Authorization": f"Bearer {KEY}", "X-Api-Key": KEY}


@pytest.fixture
def server():
    with FakeBackend() as fake:
        fake.interfere = lambda path: {"fine": True}
        yield fake


def client(url, headers=HEADERS):
    return Client(url, {}, headers, login="log in")


@pytest.mark.parametrize(
    ("name", "variables", "sent"),
    [
        ("langfuse", {"LANGFUSE_PUBLIC_KEY": "pk", "LANGFUSE_SECRET_KEY": "sk\n"}, basic("pk", "sk")),
        ("phoenix", {"PHOENIX_API_KEY": KEY}, f"Bearer {KEY}"),
        ("phoenix", {"PHOENIX_CLIENT_HEADERS": "a=b, authorization=Bearer%20k"}, "Bearer k"),
        ("mlflow", {"MLFLOW_TRACKING_TOKEN": KEY}, f"Bearer {KEY}"),
        ("mlflow", {"MLFLOW_TRACKING_USERNAME": "a", "MLFLOW_TRACKING_PASSWORD": "é"}, basic("a", "é")),
        ("jaeger", {"MLFLOW_TRACKING_TOKEN": KEY, "PHOENIX_API_KEY": KEY}, None),
    ],
)
def test_each_backend_reads_its_own_variables(server, monkeypatch, name, variables, sent):
    for variable, value in variables.items():
        monkeypatch.setenv(variable, value)
    BACKENDS[name](server.url, "shop", {}).client.get("/")
    assert server.asked[0][1]["Authorization"] == sent


def test_a_password_in_the_url_is_sent_and_not_shown_and_netrc_does_not_replace_it(
    server, monkeypatch, tmp_path
):
    (tmp_path / "netrc").write_text("default login other password other")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    own = client(server.url.replace("//", "//me:p%40ss@") + "/base/?token=t#/home", {})
    own.get("/api")
    ((path, headers),) = server.asked
    assert (own.url, path, headers["Authorization"]) == (
        f"{server.url}/base",
        "/base/api",
        basic("me", "p@ss"),
    )


@pytest.mark.parametrize(
    "url", ["localhost:5000", f"http://me:{KEY}/x@host", f"http://me:12/{KEY}@h", "http://[x"]
)
def test_a_bad_url_is_not_repeated(url):
    with pytest.raises(OtelEvalsError, match=r"^the URL must be the server's base address, such as \S+$"):
        client(url)


def test_a_bad_header_is_not_repeated(server):
    with pytest.raises(OtelEvalsError, match="does not allow") as raised:
        client(server.url, {"X-Api-Key": f"{KEY}\nrest"})
    assert KEY not in str(raised.value)


@pytest.mark.parametrize("status", [301, 302, 307, 308])
def test_a_redirect_to_another_server_is_not_followed(server, status):
    with FakeBackend() as other:
        server.interfere = lambda path: (status, "", {"Location": f"{other.url}/login?key={KEY}"})
        with pytest.raises(BackendError, match=f"redirects to {other.url}, which is not followed"):
            client(server.url).get("/api")
    assert other.asked == []


def test_a_redirect_within_the_server_is_followed(server):
    server.interfere = lambda path: (307, "", {"Location": "/new"}) if path == "/old" else [path]
    assert client(server.url).get("/old") == ["/new"]
    assert server.asked[1][1]["Authorization"] == HEADERS["Authorization"]


@pytest.mark.parametrize(
    "headers", [HEADERS, {"Authorization": basic("pk", KEY)}, {"Cookie": f"a={KEY}; b=1"}]
)
@pytest.mark.parametrize("status", [401, 400, 500])
def test_a_key_that_the_server_repeats_is_masked(server, headers, status):
    server.interfere = lambda path: (status, {"error": {"message": f"{KEY} in {headers} is wrong\x1b[2J"}})
    with pytest.raises(BackendError, match=rf"HTTP {status}: \*\*\* in ") as raised:
        client(server.url, headers).get("/api")
    assert not any(text in str(raised.value) for text in (KEY, "\x1b", *headers.values()))


def test_passing_trouble_is_retried_after_the_time_that_the_server_asks_for(server, monkeypatch):
    replies = iter([(429, "", {"Retry-After": "6.2"}), (503, "", {"Retry-After": "86400"}), (502, ""), [1]])
    server.interfere = lambda path: next(replies)
    monkeypatch.setattr(time, "sleep", (waits := []).append)
    assert (client(server.url).post("/search", {"a": 1}), waits) == ([1], [7, 120])


def test_the_usual_proxy_setting_is_used(server, monkeypatch):
    for name in ("NO_PROXY", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("http_proxy", server.url)
    with FakeBackend() as backend:
        client(backend.url).get("/api")
    assert ([path for path, _ in server.asked], backend.asked) == ([f"{backend.url}/api"], [])


def test_a_certificate_is_checked(monkeypatch, tmp_path):
    authority, context, fake = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), FakeBackend()
    authority.issue_cert("127.0.0.1").configure_cert(context)
    fake.server.socket = context.wrap_socket(fake.server.socket, server_side=True)
    fake.interfere = lambda path: [1]
    with fake:
        secure = client(fake.url.replace("http", "https"))
        with pytest.raises(BackendError, match=r"TLS failed: .*certificate.*REQUESTS_CA_BUNDLE"):
            secure.get("/api")
        authority.cert_pem.write_to_path(tmp_path / "ca.pem")
        monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "ca.pem"))
        assert secure.get("/api") == [1]
