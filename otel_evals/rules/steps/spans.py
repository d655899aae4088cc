"""Counts spans that are no tool calls, such as graph nodes, retrievals and guardrails."""

from collections.abc import Iterator

from msgspec.structs import replace

from otel_evals.model.run import Run
from otel_evals.model.text import printable, quoted
from otel_evals.rules.base import PASSED, Finding, Rule, incomplete
from otel_evals.rules.damage.editor import MOST_ADDED, Damage, RunEditor
from otel_evals.rules.damage.run_edits import with_turn
from otel_evals.rules.explanations import MOST_POINTED
from otel_evals.rules.masked_values import fits_masked
from otel_evals.rules.patterns import Globs
from otel_evals.rules.ranges import Bounds
from otel_evals.rules.values import ABSENT, Expected, every, fits, glob_matcher
from otel_evals.telemetry.records import Span
from otel_evals.yaml_source import one_line


class SpanOptions(Bounds, frozen=True, kw_only=True):
    """Which spans to count, and how many there may be."""

    name: Globs = ()
    """The span's name: a glob, or a list of which one must fit."""
    attributes: dict[str, Expected] | None = None
    """Each must be on the span or on its resource."""

    def __str__(self) -> str:
        named = f" named {' or '.join(self.name)}" if self.name else ""
        wanted = {key: expected.written for key, expected in (self.attributes or {}).items()}
        return self.expecting("span") + named + (f" with {one_line(wanted)}" if wanted else "")


class Spans(Rule, frozen=True):
    """So many spans have this name and these attributes."""

    reads_steps = False
    spans: SpanOptions

    def check(self, run: Run) -> Finding:
        wanted = self.spans
        if not run.spans:
            return Finding("inconclusive", "the run has no spans. Switch on its framework's trace export")
        fits_name = glob_matcher(*wanted.name or "*")
        named = [span for span in run.spans if fits_name(span.name)]
        named.sort(key=lambda span: (span.start, span.span_id))
        answers = [(span, self._fits(span)) for span in named]
        sure = [span.span_id for span, answer in answers if answer]
        unsure = [span.span_id for span, answer in answers if answer is None]
        verdict = wanted.hold(len(sure), float("inf") if run.gaps else len(sure) + len(unsure))
        if verdict:
            return PASSED
        message = f"expected {wanted}, found {len(sure):,}"
        if verdict is False:
            return Finding(
                "fail", message + ("" if sure else self._seen(run, named)), span_ids=sure[:MOST_POINTED]
            )
        if run.gaps:
            return incomplete(run, message)
        if any(span.dropped_attributes for span, answer in answers if answer is None):
            message += ", but the SDK dropped attributes of another. Raise OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT"
        else:
            message += ", but an attribute of another is masked or cut"
        return Finding("inconclusive", message, span_ids=unsure[:MOST_POINTED])

    def _fits(self, span: Span) -> bool | None:
        return every(_has(span, key, expected) for key, expected in (self.spans.attributes or {}).items())

    def _seen(self, run: Run, named: list[Span]) -> str:
        # Some frameworks name a span after the prompt or the command, so names are content too.
        if not named:
            return (
                f"; the spans are named {quoted(', '.join(sorted({span.name for span in run.spans})), 240)}"
            )
        for key, expected in (self.spans.attributes or {}).items():
            if all(_has(span, key, expected) is False for span in named):
                value = next((value for span in named if (value := span.get(key)) is not None), None)
                return f"; {printable(key)} " + (
                    "is on none of them" if value is None else f"was {quoted(value)}"
                )
        return ""

    def counterexamples(self, editor: RunEditor) -> Iterator[Damage]:
        run, most = editor.run, self.spans.max
        fits_name = glob_matcher(*self.spans.name or "*")
        found = [span for span in run.spans if fits_name(span.name) and self._fits(span)]

        def with_spans(spans: list[Span]) -> Run:
            return replace(with_turn(run, editor.turn.number, spans=spans), spans=spans)

        if found and self.spans.least:
            gone = {span.span_id for span in found}
            yield Damage(
                "drop", "drop the counted spans", with_spans([s for s in run.spans if s.span_id not in gone])
            )
        if found and most is not None and most < MOST_ADDED:
            yield Damage("repeat", "repeat a counted span", with_spans([*run.spans, *found[:1] * (most + 1)]))


def _has(span: Span, key: str, expected: Expected) -> bool | None:
    value = span.get(key)
    if value is not None:
        return fits_masked(expected.written, value)
    return None if span.dropped_attributes else fits(expected.written, ABSENT)
