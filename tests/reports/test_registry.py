"""What holds for every report in the table, and so for any that is added."""

import pytest

from otel_evals.reports.context import ReportContext
from otel_evals.reports.registry import REPORTERS
from otel_evals.telemetry.losses import Loss

from support.reports import HOSTILE, hostile_report, rated, report

pytestmark = pytest.mark.parametrize("reporter", REPORTERS, ids=lambda reporter: reporter.name)


def text_of(reporter, result):
    rendered = reporter.render(result, ReportContext(hints=result.warnings))
    return rendered if isinstance(rendered, str) else b"".join(rendered).decode()


@pytest.mark.parametrize("allowed", [False, True])
def test_a_loss_of_any_kind_is_named_ahead_of_notes(reporter, allowed):
    losses = [Loss("unforeseen", "moon.jsonl", "it drifted away")]
    result = report(rated("c", 1, 0), losses=losses, losses_allowed=allowed, warnings=["a mere note"] * 60)
    ahead = text_of(reporter, result).partition("a mere note")[0]
    assert "moon.jsonl" in ahead
    assert "it drifted away" in ahead


def test_trace_text_cannot_act_on_a_terminal(reporter):
    result = hostile_report()
    result.losses = [Loss("odd", HOSTILE, HOSTILE)]
    assert not set(text_of(reporter, result)) & set("\x1b\x07\x9b\x00\u202e")


def test_a_file_names_the_program_near_its_start(reporter):
    """That is how an earlier report is told from a file that must not be removed."""
    assert reporter.destination != "file" or "otel-evals" in text_of(reporter, report(rated("c", 1, 0)))[:900]
