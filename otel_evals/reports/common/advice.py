"""Says what to do next when there was nothing to check. Each hint is a few printable lines."""

from collections import Counter
from collections.abc import Sequence

from otel_evals.model.redaction import Redaction
from otel_evals.model.results import Report
from otel_evals.model.text import counted, listed
from otel_evals.replay import LeftOut

_MOST_CASES, _MOST_SPAN_NAMES, _MOST_KEYS = 5, 12, 30
_WIDEST_NAME = 60


def for_report(report: Report, left_out: LeftOut, redaction: Redaction) -> list[str]:
    """Returns hints on the cases that have no run, and on the traces that gave none."""
    runless = [case.case for case in report.cases if not case.runs]
    if report.summary.runs_not_selected and not report.summary.runs.total and not report.unmatched_runs:
        return [none_selected(report.summary.runs_not_selected)]
    if runless and left_out.traces and not report.summary.runs.total and not report.unmatched_runs:
        return [no_agent(left_out, redaction)]
    hints = [_no_run(runless, report)] if runless else []
    if left_out.traces:
        hints.append(without_agent(left_out))
    return hints


def none_selected(runs: int) -> str:
    """Returns the hint for a selection that left out all of so many runs."""
    return (
        f"--since, --until or --where left out every run, {runs:,} in all. Check the key's spelling, and "
        "the times that `otel-evals show` prints."
    )


def on_unsure_selection(runs: int) -> list[str]:
    """Returns the warning, if one is due, for so many runs that may or may not be selected."""
    what = "the time or the attribute that --since, --until or --where asks about"
    return [f"{counted(runs, 'run')} did not record {what}, and can neither pass nor fail"] if runs else []


def without_agent(left_out: LeftOut) -> str:
    """Returns the note on traces that gave no run, beside others that did."""
    return f"Left out: {counted(left_out.traces, 'trace')} with no agent, model or tool span."


def no_agent(left_out: LeftOut, redaction: Redaction) -> str:
    """Returns the hint for traces that gave no run at all, with what they hold instead."""
    if not left_out.traces:
        return (
            "The traces hold no spans. Check that the agent is instrumented, and that it flushes its "
            "exporter before it exits."
        )
    lines = [f"No agent, model or tool span was found in {counted(left_out.traces, 'trace')}."]
    # A span of no known convention may be named after anything, such as a URL or a question.
    if not redaction.withholds and left_out.span_names:
        lines.append(f"  Span names: {redaction.name(_commonest(left_out.span_names, _MOST_SPAN_NAMES))}")
    lines.append(f"  Attribute keys: {_commonest(left_out.attribute_keys, _MOST_KEYS) or 'none'}")
    lines.append(
        "Switch on your framework's GenAI instrumentation or, if these are your own spans, say which are "
        "tools and agents with --convention FILE. "
        "docs/reference/frameworks.md in the otel-evals repository has both."
    )
    return "\n".join(lines)


def _no_run(names: Sequence[str], report: Report) -> str:
    lines = [f"No run belongs to {listed(names, _MOST_CASES, _WIDEST_NAME)}."]
    if report.unmatched_runs:
        lines[0] += f" Runs with no case: {listed(report.unmatched_runs, 2, _WIDEST_NAME)}."
    elif not report.summary.runs.total:
        lines[0] += (
            " If the traces should hold one, check that the agent flushes its exporter before it exits."
        )
    return "\n".join(
        [
            *lines,
            "  A run belongs to the case that its test.case.name attribute names, whose input its first "
            "user message contains, or whose match fits it. `otel-evals show` prints what each run has.",
            "  `otel-evals check --case NAME` gives one case every run, and --select leaves cases out.",
        ]
    )


def _commonest(seen: Counter[str], most: int) -> str:
    return listed(sorted(seen, key=lambda name: (-seen[name], name)), most, _WIDEST_NAME)
