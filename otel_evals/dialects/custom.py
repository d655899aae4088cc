"""Builds a dialect from a user's own convention, given in a few lines of YAML."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

from msgspec import Struct, field

from otel_evals import yaml_source
from otel_evals.dialects.builtin.genai import prompt_or_text, reply_or_text
from otel_evals.dialects.spec import Dialect, Field, Fields, Marker, Role, Source
from otel_evals.dialects.values import parsed
from otel_evals.errors import CaseError
from otel_evals.model.globs import expand_braces

_Glob = Annotated[str, yaml_source.checked_by(expand_braces)]


class _Section(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    pass


class Place(_Section, frozen=True, kw_only=True):
    """Where a value is. A plain string is the name of a span attribute."""

    attribute: str
    event: str | None = None
    """The span event that has the attribute."""
    path: tuple[int | str, ...] = ()
    """Keys and indexes inside the attribute's JSON."""


class SpanSelector(_Section, frozen=True, kw_only=True):
    """Which spans are of a kind. Both conditions take globs."""

    when: dict[str, _Glob | tuple[_Glob, ...]] = field(default_factory=dict)
    span: _Glob | None = None

    def __post_init__(self) -> None:
        if not self.when and self.span is None:
            raise ValueError("say which spans these are, with when (attributes) or span (a name)")


class ToolSpans(SpanSelector, frozen=True, kw_only=True):
    name: str | Place | None = None
    call_id: str | Place | None = None
    arguments: str | Place | None = None
    result: str | Place | None = None
    error: str | Place | None = None
    exit_code: str | Place | None = None


class AgentSpans(SpanSelector, frozen=True, kw_only=True):
    name: str | Place | None = None
    input: str | Place | None = None
    output: str | Place | None = None


class ModelSpans(SpanSelector, frozen=True, kw_only=True):
    model: str | Place | None = None
    input: str | Place | None = None
    output: str | Place | None = None
    input_tokens: str | Place | None = None
    output_tokens: str | Place | None = None


class Convention(_Section, frozen=True, kw_only=True):
    convention: str | None = None
    """What `show` calls it. The file's name by default."""
    tool: tuple[ToolSpans, ...] = ()
    agent: tuple[AgentSpans, ...] = ()
    model: tuple[ModelSpans, ...] = ()

    def __post_init__(self) -> None:
        if not (self.tool or self.agent or self.model):
            raise ValueError("a convention needs tool, agent or model")


def _error(value: Any) -> Any:
    return None if str(value).lower() in ("", "false", "0", "none", "null") else value


def _input(value: Any) -> Any:
    """Returns the input as messages. Some producers write it as a list of one text."""
    value = parsed(value) if isinstance(value, str) and value.startswith("[") else value
    return prompt_or_text(value[0] if isinstance(value, list) and [*map(type, value)] == [str] else value)


_READERS = {"error": _error, "input": _input, "output": reply_or_text}
_FIELD_NAMES: dict[str, Field] = {"error": "failed", "input": "prompt", "output": "reply"}


def load_convention(path: Path) -> Dialect:
    documents = yaml_source.load(path)
    if len(documents) != 1:
        raise CaseError(f"{path}: a convention file holds one YAML document, not {len(documents)}")
    convention: Convention = yaml_source.convert(documents[0], Convention, "a convention")
    kinds: dict[Role, tuple[SpanSelector, ...]] = {
        "tool": convention.tool,
        "agent": convention.agent,
        "model": convention.model,
    }
    marker = partial(Marker, naming=r"(.+)")
    advice = f"record it on the span, and say where in {path.name}"
    return Dialect(
        name=convention.convention or path.stem,
        signs=("",),
        markers=tuple(
            marker(role, {key: _forms(globs) for key, globs in one.when.items()}, span=span)
            for role, kind in kinds.items()
            for one in kind
            for span in _forms(one.span or "*")
        ),
        tool=_fields(convention.tool),
        agent=_fields(convention.agent),
        model=_fields(convention.model),
        settings=dict.fromkeys(("arguments", "results", "input", "output", "model_calls", "tokens"), advice),
    )


def _forms(globs: str | tuple[str, ...]) -> tuple[str, ...]:
    return tuple(
        form for glob in ((globs,) if isinstance(globs, str) else globs) for form in expand_braces(glob)
    )


def _fields(kind: tuple[SpanSelector, ...]) -> Fields:
    sources: dict[Any, tuple[Source, ...]] = {}
    for spans in kind:
        for key in spans.__struct_fields__:
            place = getattr(spans, key)
            if place is None or key in SpanSelector.__struct_fields__:
                continue
            place = Place(attribute=place) if isinstance(place, str) else place
            attribute = f"{place.event}:{place.attribute}" if place.event else place.attribute
            name = _FIELD_NAMES.get(key, key)
            sources[name] = (*sources.get(name, ()), Source(attribute, place.path, _READERS.get(key)))
    return sources
