"""Lists the reports of a round. The command line takes its options from this table."""

from collections.abc import Callable, Iterable
from typing import Literal

from msgspec import Struct

from otel_evals.model.results import Report
from otel_evals.reports import github, json_output, junit, markdown, terminal
from otel_evals.reports.context import ReportContext

Destination = Literal["stdout", "file", "ci_log"]


class Reporter(Struct, frozen=True):
    """One way to write a round's results."""

    name: str
    destination: Destination
    """With `stdout` it is chosen by `--format NAME`, and with `file` by `--NAME PATH`.
    With `ci_log` it goes to standard error whenever the environment variable NAME is `true`."""
    render: Callable[[Report, ReportContext], str | Iterable[bytes]]
    """Returns the text or, for what may be large, UTF-8 in pieces."""
    help: str = ""


def _html(report: Report, context: ReportContext) -> str:
    # The page's modules would add a twentieth to the start-up of every command.
    from otel_evals.reports import html

    return html.render(report, context)


REPORTERS = (
    Reporter("text", "stdout", terminal.render),
    Reporter("json", "stdout", json_output.render),
    Reporter("junit", "file", junit.render, "Write JUnit XML for a CI system."),
    Reporter("html", "file", _html, "Write a self-contained page that draws each run."),
    Reporter("markdown", "file", markdown.render, "Write a summary for a pull request or a job."),
    Reporter("GITHUB_ACTIONS", "ci_log", github.render),
)


def reporters_to(destination: Destination) -> dict[str, Reporter]:
    """Returns the reporters with this destination, by name."""
    return {reporter.name: reporter for reporter in REPORTERS if reporter.destination == destination}
