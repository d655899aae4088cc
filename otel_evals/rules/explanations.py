"""Explains, for the rules on steps, what a run did and what its telemetry leaves open."""

from collections import Counter
from collections.abc import Iterable

from otel_evals.model.masks import has_masks
from otel_evals.model.run import UNNAMED_TOOL, Evidence, Run, Step
from otel_evals.model.text import counted, listed, printable, quoted
from otel_evals.rules.base import Finding, unrecorded
from otel_evals.rules.patterns import Pattern, has_unnamed_argument

MOST_POINTED = 5


def at(step: Step) -> str:
    """Names a step in a message, as in "refund at step 2"."""
    return f"{printable(step.tool, 60)} at step {step.number}"


def tools_called(steps: Iterable[Step]) -> str:
    """Says which tools were called, and how often."""
    tally = Counter(step.tool for step in steps)
    names = [tool if times == 1 else f"{tool} ({counted(times, 'time')})" for tool, times in tally.items()]
    return f"the calls were {listed(names)}" if names else "there were no calls"


def difference(step: Step, pattern: Pattern) -> str:
    """Says what a step has where the pattern, which its name fits, wants something else."""
    match pattern.first_key(step, False):
        case "status":
            return "failed" if step.status == "error" else "succeeded"
        case "agent":
            return f"was called by {printable(step.agent or '', 60)}"
        case "result":
            return "returned nothing" if step.result is None else f"returned {quoted(step.result)}"
    return f"had the arguments {quoted(relevant_arguments(step, pattern), 160)}"


def relevant_arguments(step: Step, pattern: Pattern) -> object:
    """Returns the arguments that the pattern names, so that a long one does not crowd them out."""
    written = pattern.args.written if pattern.args else None
    if (
        isinstance(written, dict)
        and isinstance(step.arguments, dict)
        and written.keys() <= step.arguments.keys()
    ):
        return {key: step.arguments[key] for key in written}
    return step.arguments


def never_called(run: Run, pattern: Pattern) -> tuple[str, list[Step]]:
    """Says that nothing matched, with the near misses or else the tools that were called."""
    near = [step for step in run.steps if pattern.names(step)][:3] if pattern.tool else []
    if not near:
        absence = f"{pattern} was never called" if pattern.tool else f"no call matches {pattern}"
        return f"{absence}; {tools_called(run.steps)}", near
    return f"no call matches {pattern}; " + "; ".join(f"{at(s)} {difference(s, pattern)}" for s in near), near


def unknown_part(step: Step, pattern: Pattern) -> tuple[str, Evidence | None]:
    """Returns why the pattern cannot tell, and the kind of evidence that would."""
    match pattern.first_key(step, None):
        case "status" if step.status == "ok":
            return "its outcome was not recorded", "results"
        case "status":
            return "it was never seen to run", "tools"
        case "agent":
            return "its agent's name was not recorded", None
        case "result" if step.masked and has_masks(step.result):
            return "its result was masked or cut in part", None
        case "result":
            return f"its result was {'cut short' if step.partial_result else 'not recorded'}", "results"
    if step.arguments is None or step.partial_arguments:
        return (
            f"its arguments were {'not' if step.arguments is None else 'only partly'} recorded",
            "arguments",
        )
    if step.masked and has_masks(step.arguments):
        return "its arguments were masked or cut in part", None
    if pattern.args and has_unnamed_argument(step):
        return "its argument was recorded without its name", None
    return "what it runs or edits cannot be read from its arguments", None


def undecided(run: Run, question: str, step: Step, pattern: Pattern | None = None) -> Finding:
    """Returns an inconclusive finding for a step that may not count, or may not match."""
    evidence: Evidence | None
    if step.doubt is None and pattern is not None:
        reason, evidence = unknown_part(step, pattern)
        why = f"may or may not match {pattern}, as {reason}"
    else:
        why, evidence = step.doubt or "", _evidence_for_doubt(step)
    message = f"cannot tell whether {question}: {at(step)} {why}"
    return unrecorded(run, evidence, message, step) if evidence else Finding("inconclusive", message, (step,))


def _evidence_for_doubt(step: Step) -> Evidence | None:
    if step.tool == UNNAMED_TOOL:
        return None
    if step.status == "requested":
        return "tools"
    if step.arguments is None or step.partial_arguments:
        return "arguments"
    return "results" if step.result is None or step.partial_result else None


def is_sure(step: Step, pattern: Pattern) -> bool:
    """Says whether the step surely counts and matches."""
    return step.doubt is None and pattern.matches(step) is True


def first_unsure(steps: Iterable[Step], patterns: Iterable[Pattern]) -> tuple[Step, Pattern]:
    """Returns the first step, with its pattern, that does not surely count and match."""
    return next(pair for pair in zip(steps, patterns, strict=True) if not is_sure(*pair))


def tied(question: str, *steps: Step) -> Finding:
    """Returns an inconclusive finding for steps whose equal timestamps leave their order open."""
    names = " and ".join(map(at, sorted(steps, key=lambda step: step.number)))
    message = f"cannot tell whether {question}: the clock is too coarse to order {names}"
    return Finding("inconclusive", f"{message}. Record finer timestamps, or the model calls", steps)
