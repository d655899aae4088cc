"""Defines what a report is given beside the results."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from msgspec import Struct

from otel_evals.model.redaction import MASK_SECRETS, Redaction
from otel_evals.model.run import Run
from otel_evals.model.variants import Variant
from otel_evals.reports.common.layout import Layout


class ReportContext(Struct, frozen=True, kw_only=True):
    """What a report may use beside the `Report`. Most need none of it."""

    layout: Layout = Layout()
    """The width and the colours of standard output."""
    hints: Sequence[str] = ()
    """What the user can do next."""
    runs: Callable[[Iterable[str]], Iterator[Run]] = lambda _ids: iter(())
    """Reads runs again by id. Unlike the results, they are not yet redacted."""
    redaction: Redaction = MASK_SECRETS
    """What to apply to a run before any of it is shown."""
    history: Path | None = None
    """The file that holds earlier rounds, if this one was recorded."""
    traces: str | None = None
    """The arguments with which another command reads the same traces, if they are kept."""
    variants: Sequence[Variant] = ()
    """The rounds of a matrix, of which the report is the merger."""


NO_CONTEXT = ReportContext()
