"""Checks the agent's calls against the definitions of the tools that its model was offered."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, Literal

from otel_evals.errors import suggestion
from otel_evals.model.masks import has_masks
from otel_evals.model.run import UNNAMED_TOOL, Offer, Run, Step
from otel_evals.model.text import listed, printable, quoted
from otel_evals.rules.base import PASSED, Finding, Rule, failed, incomplete, unrecorded
from otel_evals.rules.damage.editor import Damage, RunEditor
from otel_evals.rules.damage.run_edits import altered
from otel_evals.rules.explanations import at
from otel_evals.rules.scope import across_turns
from otel_evals.rules.steps.recorded_schemas import UnusableSchemaError, first_error
from otel_evals.rules.time_limit import TooSlowError

_NOT_RECORDED = Finding(
    "inconclusive", "the definitions of the tools were not recorded", cause="no definitions"
)


class OnlyOfferedTools(Rule, frozen=True):
    """Each call is of a tool that the recorded tool definitions list."""

    only_offered_tools: Literal[True]

    def check(self, run: Run) -> Finding:
        if run.steps and run.read_offers is None:
            return _NOT_RECORDED
        offers = across_turns(run, self, _Offers, every_step=True)
        undecided = None
        for step in filter(_was_asked_by_the_model, run.steps):
            if offers.lists(step.tool) or _starts_an_agent(run, step):
                continue
            if step.tool == UNNAMED_TOOL:
                message = f"the tool of step {step.number} has no recorded name"
                undecided = undecided or Finding("inconclusive", message, (step,))
            elif not offers.are_whole_for(step):
                undecided = undecided or _NOT_RECORDED
            else:
                names = sorted(offers.names)
                hint = suggestion(step.tool, names, choices=False) or f"The tools were {listed(names)}"
                return failed(f"{at(step)} was not offered to the model. {printable(hint)}", step)
        return undecided or (incomplete(run, "every tool so far was offered") if run.gaps else PASSED)

    def counterexamples(self, editor: RunEditor) -> Iterator[Damage]:
        for step in editor.steps:
            damaged = altered(editor.run, {step: {"tool": "nonexistent", "status": "error"}})
            yield Damage("add", "call a tool that was not offered", damaged)


class ValidArguments(Rule, frozen=True):
    """Each call's arguments fit the JSON Schema that the tool's recorded definition gives."""

    needs = ("arguments",)
    valid_arguments: Literal[True]

    def check(self, run: Run) -> Finding:
        if run.steps and run.read_offers is None:
            return _NOT_RECORDED
        offers = across_turns(run, self, _Offers, every_step=True)
        undecided = None
        for step in filter(_was_asked_by_the_model, run.steps):
            finding = _check_arguments(run, step, offers)
            if finding.outcome == "fail":
                return finding
            undecided = undecided or (None if finding is PASSED else finding)
        return undecided or (incomplete(run, "all arguments so far were valid") if run.gaps else PASSED)

    def counterexamples(self, editor: RunEditor) -> Iterator[Damage]:
        for step in (step for step in editor.steps if step.arguments):
            damaged = altered(editor.run, {step: {"arguments": {}, "status": "error"}})
            yield Damage("arguments", "leave out a call's arguments", damaged)


def _was_asked_by_the_model(step: Step) -> bool:
    """Says whether the model asked for the call, and not another tool's code."""
    return step.parent is None or step.parent.invocation != step.invocation or step.model_call is not None


def _starts_an_agent(run: Run, step: Step) -> bool:
    """Says whether the call handed work to an agent, which frameworks offer apart from the tools."""
    agents = {_plain(one.agent) for one in run.invocations if one.agent}
    return step.status == "ok" and _plain(step.tool).removeprefix("transfer_to_") in agents


@lru_cache(maxsize=4096)
def _plain(tool: str) -> str:
    """Returns a tool's name without its server or plugin, which a definition and a span spell apart."""
    return re.split(r"__|[./:]", tool)[-1].lower().replace("-", "_").replace(" ", "_")


class _Offers:
    """A run's offers, decoded only as far as a question needs. Most runs repeat their first."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._unread = run.offers()
        self._read: list[Offer] = []
        self._schemas: dict[str, list[dict[str, Any] | None]] = {}
        self.names: set[str] = set()

    def schemas(self, tool: str) -> Iterator[dict[str, Any] | None]:
        """Yields each distinct schema of a tool so named. Two agents may each have their own."""
        known, done = self._schemas.setdefault(_plain(tool), []), 0
        while done < len(known) or self._read_one():
            if done < len(known):
                yield known[done]
                done += 1

    def lists(self, tool: str) -> bool:
        """Says whether any offer has the tool, with or without a prefix."""
        if tool in self.names or any(True for _ in self.schemas(tool)):
            return True
        own = _plain(tool)
        return any(own.endswith(f"_{one}") or one.endswith(f"_{own}") for one in map(_plain, self.names))

    def are_whole_for(self, step: Step) -> bool:
        """Says whether all that the step's agent was offered is recorded. It needs every offer read."""
        run = self._run
        if not self._read or any(offer.partial for offer in self._read):
            return False
        if len(run.invocations) < 2 and not run.gaps:
            return True
        if step.model_call is not None:
            own = {run.model_call_list[step.model_call].span_id}
        else:
            own = {call.span_id for call in run.model_call_list if call.invocation == step.invocation}
        own |= {one.span_id for one in run.invocations[step.invocation : step.invocation + 1]}
        return any(offer.span_id in own for offer in self._read)

    def _read_one(self) -> bool:
        offer = next(self._unread, None)
        if offer is None:
            return False
        if not self._read or offer.tools is not self._read[-1].tools:
            self.names.update(offer.tools)
            for name, schema in offer.tools.items():
                if schema not in (known := self._schemas.setdefault(_plain(name), [])):
                    known.append(schema)
        self._read.append(offer)
        return True


def _check_arguments(run: Run, step: Step, offers: _Offers) -> Finding:
    finding = None
    for schema in offers.schemas(step.tool):
        if schema is None and step.arguments == {} and step.status == "ok":
            return PASSED  # Google's SDK gives a tool that takes nothing no schema.
        if schema is not None and (finding := _against(run, step, schema)) is PASSED:
            return PASSED
    if finding is None:
        # A tool that does not exist has no schema to break: `only_offered_tools` is about that.
        is_unknown = step.tool != UNNAMED_TOOL and not offers.lists(step.tool)
        return PASSED if is_unknown and offers.are_whole_for(step) else _NOT_RECORDED
    return _NOT_RECORDED if finding.outcome == "fail" and not offers.are_whole_for(step) else finding


def _against(run: Run, step: Step, schema: dict[str, Any]) -> Finding:
    if not schema.get("properties") and not schema.get("required") and not step.arguments:
        return PASSED  # Producers record no arguments for a tool that takes none.
    if step.arguments is None or step.partial_arguments or (step.masked and has_masks(step.arguments)):
        return unrecorded(run, "arguments", f"the arguments of {at(step)} were not recorded in full", step)
    if not isinstance(step.arguments, dict) and step.status == "ok":
        # LangChain records the value of a tool's only argument, without its name.
        return unrecorded(run, "arguments", f"the arguments of {at(step)} were recorded without names", step)
    try:
        error = first_error(step.arguments, schema, call_failed=step.status == "error")
    except (UnusableSchemaError, TooSlowError, RecursionError):
        return Finding("inconclusive", f"the schema of {at(step)} cannot be used", (step,), cause="schema")
    if error is None:
        return PASSED
    where = f"{quoted(error.json_path.removeprefix('$.'))}: " if error.path else ""
    return failed(f"{at(step)} broke the tool's schema: {where}{quoted(error.message, 120)}", step)
