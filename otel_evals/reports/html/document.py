"""One file from the template, the style sheet, the scripts and the data."""

from base64 import b64encode
from hashlib import sha256
from importlib.resources import files

import msgspec
from msgspec import Struct, field

from otel_evals.model.results import Outcome
from otel_evals.reports.html.cases import CaseView
from otel_evals.reports.html.drawing import Drawing

_STYLES = ("base", "frame", "case", "timeline", "run", "narrow")
# They share one scope, since inline modules cannot import each other. `main` starts the page.
_SCRIPTS = (
    "elements",
    "data",
    "sidebar",
    "timeline",
    "steps",
    "run",
    "compare",
    "charts",
    "paths",
    "case",
    "main",
)


class Heading(Struct, kw_only=True):
    """The top of the page, which the template writes and which needs no script."""

    verdict: Outcome | None = None
    title: str
    totals: str
    facts: list[str] = field(default_factory=list)
    losses_heading: str = ""
    losses: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    left_out: list[str]


class LooseRun(Struct, gc=False):
    """A run that belongs to no case."""

    id: str
    about: str = ""


class Page(Struct, kw_only=True):
    """What the scripts read. It is no public format."""

    cases: list[CaseView]
    loose: list[LooseRun]
    drawings: list[Drawing]
    content: bool


def document(heading: Heading, page: Page) -> str:
    from jinja2 import Environment, StrictUndefined

    style = "\n".join(_asset(f"{name}.css") for name in _STYLES)
    script = "\n".join(_asset(f"{name}.js") for name in _SCRIPTS)
    policy = (
        f"default-src 'none'; script-src '{_hash(script)}'; style-src '{_hash(style)}'; "
        "base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
    )
    # Only "<" can end a script element early, or keep it from ending.
    data = msgspec.json.encode(page).decode().replace("<", "\\u003c")
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    return environment.from_string(_asset("page.html")).render(
        heading=heading, cases=page.cases, policy=policy, style=style, script=script, data=data
    )


def _asset(name: str) -> str:
    return (files(__package__) / "assets" / name).read_text(encoding="utf-8")


def _hash(text: str) -> str:
    return f"sha256-{b64encode(sha256(text.encode()).digest()).decode()}"
