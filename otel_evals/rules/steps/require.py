"""Defines `require`: an expression that must be true of the run, or of each step that `every` chooses."""

import keyword
from collections.abc import Iterator, Mapping
from functools import cached_property, partial
from itertools import product
from math import prod
from typing import Any, ClassVar, Self

from msgspec import Struct
from msgspec.structs import replace

from otel_evals.model.globs import escape_glob
from otel_evals.model.run import Gap, Run, Step
from otel_evals.model.text import counted, printable
from otel_evals.rules.base import PASSED, CaseContext, Finding, Price, Rule, failed, incomplete, unrecorded
from otel_evals.rules.damage.changed_values import Slot, changed_values, field_slot, message_slot, step_slots
from otel_evals.rules.damage.editor import Damage, RunEditor
from otel_evals.rules.damage.examples import text_matching
from otel_evals.rules.explanations import at, is_sure, undecided
from otel_evals.rules.expressions import names
from otel_evals.rules.expressions.data import Record, Unknown, truth
from otel_evals.rules.expressions.operations import FUNCTIONS
from otel_evals.rules.expressions.syntax import Expression, FieldNames
from otel_evals.rules.patterns import NamedArgument, Pattern
from otel_evals.rules.scope import across_turns
from otel_evals.rules.search.partners import Earlier
from otel_evals.rules.search.precedence import LATEST_KEPT
from otel_evals.rules.steps.pairs import Pairing, SameNames, paired_names
from otel_evals.rules.values import Text, some
from otel_evals.yaml_source import YamlNode, convert

_MOST_READINGS = 64
_MOST_STEPS_CHANGED = 50


class ExpressionText(Struct, frozen=True):
    """A Python expression, such as args.amount <= 100."""

    written_as: ClassVar[Any] = Text

    text: str

    @classmethod
    def from_node(cls, node: YamlNode, name: str) -> Self:
        if node.filling:  # Cells are filled in after parsing.
            return cls(node.filling.template.strip())
        if isinstance(node.value, list):
            raise node.error(
                f"{name} takes one expression. Join several with `and`, or give each its own rule"
            )
        if isinstance(node.value, dict):
            raise node.error(
                f"{name} takes an expression. One that holds `: ` or starts with {{ goes after `>`"
            )
        return cls(convert(node, Text, name).strip())


class Given(Pattern, frozen=True, kw_only=True):
    """The pattern of an earlier step. The latest one that fits it is meant."""

    same: SameNames = ()
    """Arguments that it shares with the checked step. `{id: order_id}` pairs its `id` with `order_id`."""

    @cached_property
    def pairing(self) -> Pairing:
        return Pairing(self, paired_names(self.same), "before")


class Require(Rule, frozen=True, kw_only=True):
    """This Python expression is true for each step that matches `every` or, without it, for the run."""

    needs = ("arguments", "results", "input", "output")
    require: ExpressionText
    every: tuple[Pattern, ...] | None = None
    """The steps for which the expression must be true."""
    given: dict[str, Given] | None = None
    """Names for earlier steps. Each is the latest one before the checked step that fits its pattern."""
    _row: tuple[tuple[str, Any], ...] | None = None
    _prices: dict[str, Price] | None = None

    def __post_init__(self) -> None:
        if self.every == ():
            raise ValueError('every must not be empty. For any tool, write "*"')
        if self.given and not self.every:
            raise ValueError("given names steps before another one, so it needs `every` beside it")
        for name in self.given or ():
            if not name.isidentifier() or keyword.iskeyword(name):
                raise ValueError(f"{name!r} cannot be a name in an expression. Use letters, digits and _")
            if name in (*names.STEP_FIELDS, *FUNCTIONS, "row"):
                raise ValueError(
                    f"{name!r} already has a meaning in expressions. Choose another name in given"
                )

    def in_case(self, context: CaseContext) -> Self:
        rule = replace(self, _row=None if context.row is None else tuple(context.row.items()))
        # Parsing it here refuses a bad expression with its file and line.
        return replace(rule, _prices=context.prices) if rule._expression.reads("cost") else rule

    @cached_property
    def _expression(self) -> Expression:
        known: dict[str, FieldNames] = dict.fromkeys(names.STEP_FIELDS if self.every else names.RUN_FIELDS)
        known |= dict.fromkeys(self.given or (), names.STEP_FIELDS)
        return Expression(self.require.text, known, None if self._row is None else dict(self._row))

    @cached_property
    def _constants(self) -> dict[str, Any]:
        return {} if self._row is None else {"row": dict(self._row)}

    def arguments_named(self) -> list[NamedArgument]:
        own, read = self._expression.keys_read("args"), self._expression.keys_read
        named = []
        for name, given in (self.given or {}).items():
            named += [NamedArgument(given, key) for key in (*given.pairing.same, *read(name, "args"))]
            own += given.pairing.same.values()
        return named + [NamedArgument(pattern, key) for pattern in self.every or () for key in own]

    def tools_named(self) -> list[str]:
        constants = self._expression.constants() if "tool" in self._expression.words() else ()
        return [escape_glob(one) for one in constants if isinstance(one, str)]

    def check(self, run: Run) -> Finding:
        if self.every is None:
            reading = _Reading(self._expression, names.run_record(run, self._prices or {}), self._constants)
            return reading.finding(run)
        steps = [step for step in run.steps if some(one.matches(step) for one in self.every) is not False]
        if steps and (finding := self._check_steps(run, steps, self.every)):
            return finding
        return incomplete(run, "no step so far breaks the requirement") if run.gaps else PASSED

    def _check_steps(self, run: Run, steps: list[Step], every: tuple[Pattern, ...]) -> Finding | None:
        checker = across_turns(
            run, self, partial(_StepChecker, self._expression, self.given or {}, self._constants)
        )
        verdicts = [(step, checker.verdict(step)) for step in steps]
        breaking = [step for step, verdict in verdicts if verdict is False]
        if sure := [step for step in breaking if any(is_sure(step, pattern) for pattern in every)]:
            finding = checker.finding(run, sure[0])
            more = f". In all, {counted(len(sure), 'call')} break the rule" if len(sure) > 1 else ""
            return replace(finding, message=finding.message + more)
        if breaking:
            pattern = next(one for one in every if one.matches(breaking[0]) is not False)
            return undecided(run, "a step broke the requirement", breaking[0], pattern)
        return next((checker.finding(run, step) for step, verdict in verdicts if verdict is None), None)

    def regexes(self) -> list[str]:
        return self._expression.regexes()

    def applies_to(self, run: Run) -> bool:
        return self.every is None or any(pattern.select(run.steps)[1] for pattern in self.every)

    def counterexamples(self, editor: RunEditor) -> Iterator[Damage]:
        expression, steps = self._expression, editor.steps
        texts = filter(None, map(text_matching, expression.regexes()))
        constants = [*texts, *expression.constants()]
        if self.every is None:
            yield from self._overspending(editor, constants)
            slots = self._slots(editor, steps[-_MOST_STEPS_CHANGED:], editor.turn.number, constants)
        elif subject := next((s for s in steps if any(one.matches(s) for one in self.every)), None):
            earlier = editor.run.steps[: subject.number - 1]
            given = [s for one in (self.given or {}).values() for s in one.select(earlier)[0][::-1][:3]]
            slots = self._slots(editor, [subject, *given], subject.turn, constants)
        else:
            return
        yield from changed_values(editor.run, slots, lambda run: self.check(run).outcome == "fail")

    def _slots(self, editor: RunEditor, steps: list[Step], turn: int, constants: list[Any]) -> list[Slot]:
        """Returns the values of these steps, and of the talk around them, that the expression may read."""
        words, slots = self._expression.words(), []
        if words & {"user", "input"}:
            slots.append(message_slot(turn, "input", constants))
        if words & {"previous_answer", "output"}:
            slots.append(message_slot(turn - ("previous_answer" in words), "output", constants))
        for step in steps:
            for name, field in (("args", "arguments"), ("result", "result")):
                usual = getattr(editor.toolbox.tools.get(step.tool), field, None)
                slots += step_slots(step, field, words, constants, usual) if name in words else ()
            if words & {"status", "error"}:
                slots.append(field_slot(step, "status", ["error", "ok"]))
            if "agent" in words:
                slots.append(field_slot(step, "agent", ["other", *(c for c in constants if type(c) is str)]))
            if "seconds" in words:
                slots.append(field_slot(step, "end", [step.end + 10**15]))
        return slots

    def _overspending(self, editor: RunEditor, constants: list[Any]) -> Iterator[Damage]:
        most = int(max((abs(one) for one in constants if type(one) in (int, float)), default=0) % 10**9) + 1
        if self._expression.words() & {"tokens", "cost", "seconds"}:
            yield from editor.spending("spend far more", tokens=most, dollars=most, seconds=most)
        if "steps" in self._expression.words():
            for step in {step.tool: step for step in editor.steps}.values():
                yield from editor.ending_with(step, times=min(most, 100) + 1)


class _Reading(Struct):
    """An expression with a value for each of its names."""

    expression: Expression
    subject: Record
    names: Mapping[str, Any]

    def value(self) -> Any:
        from otel_evals.rules.expressions.evaluator import evaluate  # simpleeval is slow to import.

        return evaluate(self.expression, self.subject, self.names)

    def finding(self, run: Run, *steps: Step) -> Finding:
        """Words the expression's value. The first of `steps` is the one that was checked."""
        from otel_evals.rules.expressions.evaluator import explain

        value = self.value()
        if truth(value):
            return PASSED
        if truth(value) is False:
            part, values, terms = explain(self.expression, self.subject, self.names)
            where = f", for {at(steps[0])}" if steps else ""
            return failed(f"{part} is false: {values}{where}", *steps, *terms, cause=part)
        text = printable(self.expression.source(self.expression.tree), 120)
        message = (
            f"cannot tell whether {text}" + (f" for {at(steps[0])}" if steps else "") + f": {value.reason}"
        )
        if value.gap:
            return incomplete(run, message, *steps, gap=value.gap)
        if value.evidence:
            return unrecorded(run, value.evidence, message, *steps)
        return Finding("inconclusive", message, steps, cause=text)


class _Candidates(Struct):
    """What one name of `given` may stand for."""

    sure: Step | None
    """The latest step that surely fits."""
    unsure: list[Step]
    """Later steps that may fit."""
    gap: Gap | None
    """A gap that may hide a still later one."""

    def choices(self, *, brief: bool = False) -> list[Step | Unknown | None]:
        """Returns each possibility. None is no step at all, and Unknown one of which nothing is known."""
        listed = [] if brief else self.unsure
        has_others = self.gap or len(self.unsure) >= (1 if brief else LATEST_KEPT - 1)
        return [self.sure, *listed, *([Unknown("an earlier step was not seen")] if has_others else [])]


class _StepChecker:
    """Evaluates an expression for steps of one run, with each step that a given name may stand for."""

    def __init__(
        self, expression: Expression, given: Mapping[str, Given], constants: dict[str, Any], run: Run
    ):
        self._expression, self._given, self._constants = expression, given, constants
        self._turn_finder = names.TurnFinder(run)
        self._earlier = {name: Earlier(run, one, one.pairing.same) for name, one in given.items()}

    def verdict(self, step: Step) -> bool | None:
        """Returns the expression's truth if that is the same whatever the given names stand for."""
        candidates = self._candidates(step).values()
        choices = [one.choices() for one in candidates]
        if prod(map(len, choices)) > _MOST_READINGS:
            choices = [one.choices(brief=True) for one in candidates]
        if prod(map(len, choices)) > _MOST_READINGS:
            return None
        verdicts = {
            None not in chosen and truth(self._reading(step, chosen).value()) for chosen in product(*choices)
        }
        return verdicts.pop() if len(verdicts) == 1 else None

    def finding(self, run: Run, step: Step) -> Finding:
        """Says why the step does not pass."""
        candidates = self._candidates(step)
        is_failure = self.verdict(step) is False
        for name, one in candidates.items():
            pairing, earlier = self._given[name].pairing, self._earlier[name]
            question = f"{name} stands for the right step, for {at(step)}"
            if one.unsure and not is_failure:
                return pairing.undecided(run, question, step, one.unsure[0])
            if one.sure is None and not one.unsure and (not is_failure or one.gap is None):
                message, steps = pairing.absence(run, step, earlier.own.steps)
                message = f"there is no {name}: {message}"
                if is_failure:
                    return failed(message, *steps, cause=f"no {name}")
                if one.gap:
                    return incomplete(run, message, *steps, gap=one.gap)
            if one.gap and not is_failure:
                return incomplete(
                    run, f"a later step than was seen may be the {name} of {at(step)}", step, gap=one.gap
                )
        chosen = [next(filter(None, one.choices())) for one in candidates.values()]
        reading = self._reading(step, chosen)
        own = [one for one in chosen if isinstance(one, Step) and one.number > 0]
        return reading.finding(run, step, *own)

    def _candidates(self, step: Step) -> dict[str, _Candidates]:
        candidates = {}
        for name, earlier in self._earlier.items():
            sure, unsure = earlier.latest(step)
            candidates[name] = _Candidates(sure, unsure, earlier.gap_since(sure, step))
        return candidates

    def _reading(self, step: Step, chosen: Any) -> _Reading:
        values = {
            name: names.step_record(one, self._turn_finder) if isinstance(one, Step) else one
            for name, one in zip(self._given, chosen, strict=True)
        }
        return _Reading(
            self._expression, names.step_record(step, self._turn_finder), self._constants | values
        )
