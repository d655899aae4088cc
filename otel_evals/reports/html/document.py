"""Makes one HTML document from the template, the style sheets, the scripts and the data."""

from base64 import b64encode
from collections.abc import Sequence
from functools import cache
from hashlib import sha256
from importlib.resources import files
from typing import TYPE_CHECKING, NamedTuple

import msgspec
from msgspec import Struct, field

from otel_evals.model.results import Outcome
from otel_evals.reports.common.matrix import VariantState
from otel_evals.reports.html.cases import CaseView
from otel_evals.reports.html.drawing import Drawing

if TYPE_CHECKING:
    from jinja2 import Template

_STYLES = ("base", "frame", "case", "timeline", "run", "compare", "narrow")
# They share one scope, since inline modules cannot import each other.
_SCRIPTS = (
    "elements",
    "data",
    "address",
    "search",
    "sidebar",
    "timeline",
    "steps",
    "conversation",
    "checks",
    "workspace",
    "run",
    "run-list",
    "compare",
    "charts",
    "paths",
    "case",
    "frame",
)


class Assets(NamedTuple):
    """What one kind of page is made of. Its last script starts it."""

    styles: tuple[str, ...]
    scripts: tuple[str, ...]
    may_connect_to: str


REPORT = Assets(_STYLES, (*_SCRIPTS, "main"), "'none'")
LIVE = Assets((*_STYLES, "live"), (*_SCRIPTS, "live-updates", "live-feed", "live"), "'self'")


class MatrixTable(NamedTuple):
    """The variants of a matrix side by side. Each row is a state and its cells."""

    headings: Sequence[str]
    rows: Sequence[tuple[VariantState, Sequence[str]]]
    caption: str


class Heading(Struct, kw_only=True):
    """The top of the page, which the template writes and which needs no script."""

    verdict: Outcome | None = None
    title: str
    totals: str
    facts: list[str] = field(default_factory=list)
    losses_heading: str = ""
    losses: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    matrix: MatrixTable | None = None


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
    traces: str | None = None
    """What follows `otel-evals show` in a command that reads the same runs, unless they are not kept."""
    called: dict[str, list[str]] = field(default_factory=dict)
    """For searching: each set of tools, one a line, with the ids of the runs that called just those."""


def document(heading: Heading, page: Page) -> str:
    """Returns the self-contained report."""
    return render(heading, page.cases, msgspec.json.encode(page).decode(), REPORT)


def render(heading: Heading, cases: Sequence[CaseView], data: str, assets: Assets) -> str:
    """Returns a document that holds the JSON `data`. `cases` are listed where scripts are blocked."""
    style = "\n".join(_asset(f"{name}.css") for name in assets.styles)
    script = "\n".join(_asset(f"{name}.js") for name in assets.scripts)
    policy = (
        f"default-src 'none'; script-src '{_hash(script)}'; style-src '{_hash(style)}'; "
        f"connect-src {assets.may_connect_to}; img-src data:; base-uri 'none'; form-action 'none'; "
        "require-trusted-types-for 'script'"
    )
    data = data.replace("<", "\\u003c")  # Only "<" can end a script element early, or keep it from ending.
    return _template().render(
        heading=heading, cases=cases, policy=policy, style=style, script=script, data=data
    )


def heading_parts(heading: Heading) -> dict[str, str]:
    """Returns the markup of each of the template's blocks, by the id of the element that holds it."""
    context = _template().new_context({"heading": heading})
    return {name: "".join(block(context)) for name, block in _template().blocks.items()}


@cache
def _template() -> "Template":
    from jinja2 import Environment, StrictUndefined

    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    return environment.from_string(_asset("page.html"))


def _asset(name: str) -> str:
    return (files(__package__) / "assets" / name).read_text(encoding="utf-8")


def _hash(text: str) -> str:
    return f"sha256-{b64encode(sha256(text.encode()).digest()).decode()}"
