"""Gets a verdict from an OpenAI-compatible endpoint, or from the cache of earlier ones."""

import hashlib
import json
import os
import re
import threading
import time
import uuid
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any
from urllib.parse import urlsplit

import msgspec
from msgspec import Meta, Struct

from otel_evals.model.text import printable, quoted
from otel_evals.rules.base import JudgeSettings

if TYPE_CHECKING:
    from openai import APIStatusError, OpenAI

CACHE = Path(".otel-evals", "judge")
_OUTAGE_SECONDS = 30
_KEY_FRAGMENT = 8
_MAX_REPLY = 20_000
_REPLY_SCHEMA = {
    "type": "object",
    "properties": {"reason": {"type": "string"}, "score": {"type": ["number", "null"]}},
    "required": ["reason", "score"],
    "additionalProperties": False,
}
_OPTIONS: dict[str, Any] = {
    "temperature": 0,
    "response_format": {
        "type": "json_schema",
        "json_schema": {"name": "verdict", "strict": True, "schema": _REPLY_SCHEMA},
    },
}
# Reasoning models refuse a temperature, and some servers a response format.
_FALLBACKS = (("temperature", "response_format"), ("response_format",), ("temperature",), ())
_OPENAI = "https://api.openai.com/v1"

_asking: dict[str, threading.Lock] = {}
_unreachable_until: dict[str, float] = {}

Score = Annotated[float, Meta(ge=0, le=1)]


class NoVerdictError(Exception):
    """The judge gave no verdict. The message says why, and holds no key."""


class Ruling(Struct, frozen=True):
    """The score that a model gave, with its reason."""

    model: str
    score: Score
    reason: str | None


class _Opinion(Struct):
    score: Score | None
    reason: str | None = None


class _ChatMessage(Struct):
    content: str


class _ChatChoice(Struct):
    message: _ChatMessage


class _Completion(Struct):
    choices: Annotated[list[_ChatChoice], Meta(min_length=1)]
    model: str | None = None


def consult(settings: JudgeSettings, instructions: str, evidence: str) -> Ruling:
    """Returns the judge's verdict, from the cache if it is there. Raises NoVerdictError."""
    url = _endpoint(settings)
    messages = [{"role": "system", "content": instructions}, {"role": "user", "content": evidence}]
    digest = hashlib.sha256(json.dumps([url, settings.model, messages]).encode()).hexdigest()
    path = CACHE / f"{digest}.json"
    with _asking.setdefault(digest, threading.Lock()):  # Equal runs wait for one verdict and share it.
        with suppress(OSError, ValueError, msgspec.DecodeError):
            return msgspec.json.decode(path.read_bytes(), type=Ruling)
        key = _key(settings)
        ruling = _ruling(_request(settings, url, key, messages), settings.model, key, evidence)
        _store(path, ruling)
        return ruling


def _endpoint(settings: JudgeSettings) -> str:
    """Returns the judge's address, and refuses an empty one, which the client takes for api.openai.com."""
    url = (settings.base_url or os.environ.get("OPENAI_BASE_URL", "")).strip()
    if not url:
        raise NoVerdictError("the judge has no endpoint: give judge_model a base_url, or set OPENAI_BASE_URL")
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and url.isprintable():
            return url.rstrip("/")
    raise NoVerdictError("the judge's endpoint is not an address such as http://localhost:11434/v1")


def _key(settings: JudgeSettings) -> str:
    key = os.environ.get(settings.api_key_env, "").strip()
    if not (key.isascii() and key.isprintable()):
        raise NoVerdictError("the judge's key holds characters that an HTTP header cannot carry")
    return key


@cache
def _client(url: str, key: str, timeout: float, is_default: bool) -> "OpenAI":
    from openai import DefaultHttpxClient, OpenAI

    # Local servers want no key, but the client does, and would otherwise take OPENAI_API_KEY.
    key = key or "none"

    def keep_own_headers(request: Any) -> None:
        """Drops whatever the client took from OPENAI_ORG_ID, OPENAI_CUSTOM_HEADERS and their like."""
        authorized = "authorization" in request.headers  # A redirect to another host has lost it.
        for name in set(request.headers) - {"x-stainless-raw-response"}:  # The client reads that one back.
            del request.headers[name]
        request.headers["host"] = request.url.netloc.decode()
        request.headers["content-length"] = str(len(request.read()))
        request.headers["content-type"] = request.headers["accept"] = "application/json"
        request.headers["user-agent"] = "otel-evals"
        if authorized:
            request.headers["authorization"] = f"Bearer {key}"

    http = DefaultHttpxClient(event_hooks={"request": [] if is_default else [keep_own_headers]})
    return OpenAI(base_url=url, api_key=key, timeout=timeout, max_retries=2, http_client=http)


def _is_default(url: str) -> bool:
    """Says whether this is the endpoint that the environment's OPENAI_ variables were set for."""
    return url == (os.environ.get("OPENAI_BASE_URL", "").strip().rstrip("/") or _OPENAI)


def _complete(client: "OpenAI", model: str, messages: Any) -> bytes:
    """Returns the body of a completion, asked for with as many of the options as the server takes."""
    import openai

    untried = list(_FALLBACKS)
    while True:
        options = {name: _OPTIONS[name] for name in untried.pop(0)}
        try:
            create = client.chat.completions.with_raw_response.create
            return bytes(create(model=model, messages=messages, **options).content)
        except (openai.BadRequestError, openai.UnprocessableEntityError) as error:
            named = [name for name in options if name in error.response.text]
            if len(named) == 1:
                untried = [names for names in untried if named[0] not in names]
            if not untried:
                raise


def _request(settings: JudgeSettings, url: str, key: str, messages: Any) -> bytes:
    import openai

    host = urlsplit(url).netloc.rpartition("@")[2]
    unreachable = NoVerdictError(f"the judge at {host} could not be reached")
    if time.monotonic() < _unreachable_until.get(url, 0):
        raise unreachable
    try:
        return _complete(_client(url, key, settings.timeout, _is_default(url)), settings.model, messages)
    except openai.APITimeoutError:
        raise NoVerdictError(f"the judge at {host} did not answer in {settings.timeout:g} s") from None
    except openai.APIConnectionError:
        # Otherwise each of a thousand runs would sit through its own retries.
        _unreachable_until[url] = time.monotonic() + _OUTAGE_SECONDS
        raise unreachable from None
    except openai.APIStatusError as error:
        refusal = f"the judge at {host} answered HTTP {error.status_code}"
        raise NoVerdictError(f"{refusal}: {_explanation(error, key)}") from None


def _explanation(error: "APIStatusError", key: str) -> str:
    # These replies often repeat the key. Its variable goes unnamed too: people paste the key there.
    if error.status_code in (401, 403):
        problem = "it refused the key" if key else "it wants a key, and there is none"
        return f"{problem} in the variable that api_key_env names (OPENAI_API_KEY by default)"
    said = error.body.get("message") if isinstance(error.body, dict) else None
    return quoted(_redacted(str(said or error.response.text or "no explanation"), key), 200)


def _ruling(body: bytes, model: str, key: str, evidence: str) -> Ruling:
    try:
        completion = msgspec.json.decode(body, type=_Completion)
    except (ValueError, RecursionError, msgspec.DecodeError):
        raise NoVerdictError("the judge's reply is not a chat completion with a text") from None
    text = completion.choices[0].message.content.rpartition("</think>")[2]
    opinions = _opinions(text, evidence) if len(text) <= _MAX_REPLY else []
    # Two different scores may be the judge's own and one that it quotes from the answer.
    if len({opinion.score for opinion in opinions}) != 1:
        said = quoted(_redacted(text, key), 120)
        raise NoVerdictError(f'the judge\'s reply does not hold one score from 0 to 1: "{said}"')
    opinion = opinions[-1]
    reason = printable(" ".join(_redacted(opinion.reason or "", key).split()), 2000) or None
    if opinion.score is None:
        raise NoVerdictError(
            f"the judge could not tell from the record: {quoted(reason or 'no reason', 300)}"
        )
    return Ruling(printable(_redacted(completion.model or model, key), 200), opinion.score, reason)


def _opinions(text: str, evidence: str) -> list[_Opinion]:
    """Returns each JSON object with a score, since models wrap theirs in fences and prose."""
    decoder = json.JSONDecoder(strict=False)
    found = []
    position = 0
    while (start := text.find("{", position)) >= 0:
        position = start + 1
        with suppress(ValueError, RecursionError, msgspec.ValidationError):
            document, position = decoder.raw_decode(text, start)
            # A weak model repeats what it was shown, and an answer can carry its own score.
            if json.dumps(text[start:position], ensure_ascii=False)[1:-1] not in evidence:
                found.append(msgspec.convert(document, _Opinion, strict=False))
    return found


def _redacted(text: str, key: str) -> str:
    """Returns the text without any word that holds the key or a recognisable part of it."""
    if len(key) < _KEY_FRAGMENT:
        return re.sub(rf"(?<!\w){re.escape(key)}(?!\w)", "[key]", text) if key else text
    fragments = [key[at : at + _KEY_FRAGMENT] for at in range(len(key) - _KEY_FRAGMENT + 1)]
    leak = re.compile("|".join(map(re.escape, fragments)))
    return re.sub(
        r"\S+", lambda word: "[key]" if leak.search(word[0]) else word[0], text.replace(key, "[key]")
    )


def _store(path: Path, ruling: Ruling) -> None:
    """Writes a verdict whole and for its owner alone. If that fails, the judge is only asked again."""
    draft = path.with_suffix(f".{uuid.uuid4().hex}.tmp")
    try:
        for folder in (CACHE.parent, CACHE):
            folder.mkdir(0o700, exist_ok=True)
        draft.touch(0o600)
        draft.write_bytes(msgspec.json.encode(ruling))
        draft.replace(path)
    except OSError:
        with suppress(OSError):
            draft.unlink()
