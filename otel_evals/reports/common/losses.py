"""Writes a round's losses as lines, which every report shows ahead of its notes."""

from collections.abc import Sequence

from otel_evals.model.results import Report
from otel_evals.model.text import printable
from otel_evals.telemetry.losses import Loss

_MOST_LISTED = 20
_LONGEST = 500


def heading(report: Report) -> str:
    """Returns the words that introduce the losses, and say what they mean for the verdict."""
    if report.losses_allowed:
        return "Lost evidence, let through by --allow-loss"
    return "Lost evidence, so the round cannot pass"


def lines(report: Report) -> list[str]:
    """Returns a round's losses as `lines_of` does."""
    return lines_of(report.losses)


def lines_of(losses: Sequence[Loss]) -> list[str]:
    """Returns a printable line for each of the first losses, and one that counts the rest."""
    shown = [printable(str(loss), _LONGEST) for loss in losses[:_MOST_LISTED]]
    rest = len(losses) - len(shown)
    return [*shown, f"… and {rest:,} more: --format json lists them all"] if rest else shown
