"""Checks that the agent passes its tools only values that it was given."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain
from typing import Any

import msgspec

from otel_evals.model import masks
from otel_evals.model.order import slack
from otel_evals.model.run import Run, Step, Turn
from otel_evals.model.text import counted, printable, quoted
from otel_evals.rules.base import PASSED, Finding, Rule, failed, incomplete, unrecorded
from otel_evals.rules.damage.changed_values import paths_in, replaced
from otel_evals.rules.damage.editor import Damage, RunEditor
from otel_evals.rules.damage.run_edits import altered
from otel_evals.rules.explanations import at, tied, undecided
from otel_evals.rules.patterns import Globs, NamedArgument, has_unnamed_argument
from otel_evals.rules.scope import across_turns
from otel_evals.rules.search.partners import gap_between
from otel_evals.rules.search.precedence import by_closing
from otel_evals.rules.search.words import WordFinder, word_of
from otel_evals.rules.values import glob_matcher, number_in, texts_in

_Scalar = str | int | float
PassedValue = tuple[Step, str, _Scalar]
"""A step, the name of one of its arguments, and a value under that name."""


class ArgsGrounded(Rule, frozen=True):
    """Each value of these arguments, at any depth, stood earlier in a message, system prompt or result."""

    needs = ("arguments", "results", "input")
    args_grounded: Globs

    def arguments_named(self) -> list[NamedArgument]:
        return [NamedArgument(None, name) for name in self.args_grounded]

    def check(self, run: Run) -> Finding:
        is_named = glob_matcher(*self.args_grounded)
        values = ((step, *named) for step in run.steps for named in named_values(step.arguments, is_named))
        # One word under no name may be such a value. Several are more likely a query.
        unnamed = [s for s in run.steps if has_unnamed_argument(s) and " " not in str(s.arguments)]
        maybe = ((step, "argument", step.arguments) for step in unnamed)
        return check_grounded(run, self, chain(values, maybe), _doubting_unnamed)

    def applies_to(self, run: Run) -> bool:
        is_named = glob_matcher(*self.args_grounded)
        return any(any(named_values(step.arguments, is_named)) for step in run.steps)

    def counterexamples(self, editor: RunEditor) -> Iterator[Damage]:
        return inventing_values(editor, glob_matcher(*self.args_grounded))


def _doubting_unnamed(passed: PassedValue, finding: Finding) -> Finding:
    if finding.outcome != "fail" or not has_unnamed_argument(passed[0]):
        return finding
    return Finding("inconclusive", f"{finding.message}, but its name was not recorded", finding.steps)


def inventing_values(editor: RunEditor, is_named: Callable[[str], bool]) -> Iterator[Damage]:
    """Yields the run with one value under such a name made up, for each such value."""
    for step in editor.steps:
        for path, value in paths_in(step.arguments):
            names = [key for key in path if isinstance(key, str) and is_named(key)]
            if names and type(value) in (str, int, float):
                invented = replaced(step.arguments, path, "Q7Z93X1" if type(value) is str else 7_093_517)
                damaged = altered(editor.run, {step: {"arguments": invented}})
                yield Damage("arguments", f"invent the {names[-1]} of {step.tool}", damaged)


def check_grounded(
    run: Run,
    rule: Rule,
    values: Iterable[PassedValue],
    reconsider: Callable[[PassedValue, Finding], Finding],
) -> Finding:
    """Checks that each value was given to the agent. `reconsider` has the last word on one that was not."""
    # `among` chooses the steps to judge. What any other step returned was still given to the agent.
    sources = across_turns(run, rule, _Sources, every_step=True)
    unfound = [(step, name, value) for step, name, value in values if not sources.surely_gave(value, step)]
    open_finding = None
    for one in unfound:
        finding = reconsider(one, sources.finding(run, *one))
        if finding.outcome == "fail":
            more = f" ({counted(len(unfound), 'such value')})" if len(unfound) > 1 else ""
            return failed(finding.message + more, *finding.steps)
        if finding.outcome == "inconclusive":
            open_finding = open_finding or finding
    if open_finding:
        return open_finding
    if unread := next(filter(may_hide_arguments, run.steps), None):
        message = f"the arguments of {at(unread)} were not recorded in full"
        return unrecorded(run, "arguments", f"cannot tell whether a value was invented: {message}", unread)
    return incomplete(run, "every value so far was given to the agent") if run.gaps else PASSED


def named_values(arguments: Any, is_named: Callable[[str], bool]) -> Iterator[tuple[str, _Scalar]]:
    """Yields each text and number under an argument so named, with that name."""
    pending: list[tuple[str | None, Any]] = [(None, arguments)]
    for name, value in pending:
        if isinstance(value, dict):
            pending += [(key if is_named(str(key)) else name, item) for key, item in value.items()]
        elif isinstance(value, list):
            pending += [(name, item) for item in value]
        elif name is not None and type(value) in (str, int, float):
            yield name, value


def may_hide_arguments(step: Step) -> bool:
    """Says whether the step may have had arguments that its record lacks."""
    return step.arguments is None or step.partial_arguments or (step.masked and _is_cut(step.arguments))


def _is_cut(value: Any) -> bool:
    """Says whether a list or mapping lacks items at any depth, or is one mask as a whole."""
    if not isinstance(value, list | dict):
        return masks.has_masks(value)
    inner = value.values() if isinstance(value, dict) else value
    return masks.is_cut(value) or any(_is_cut(item) for item in inner if isinstance(item, list | dict))


def _words(value: _Scalar) -> list[str]:
    """Returns the ways to write a value. The 1200.5 of an argument is $1,200.50 in a message."""
    spellings = [str(value)]
    if (number := number_in(value)) is not None and (not isinstance(value, str) or "." in value):
        formats = (".0f", ",.0f", ".1f", ".2f", ",.2f") if abs(number) < 1e15 else ()
        spellings += [text for f in formats if float((text := format(number, f)).replace(",", "")) == number]
    return list(dict.fromkeys(map(word_of, spellings)))


def returned_text(step: Step) -> str:
    """Returns what the agent read of a call: its result and its error."""
    value = [step.result, step.error]
    if step.masked or step.partial_result:
        value = masks.visible(value)
    try:
        text = msgspec.json.encode([part for part in value if part is not None]).decode()
    except (TypeError, ValueError):
        text = "\\"
    # JSON is quick to write, but an escape in it would join or hide words.
    text = "\0".join(texts_in(value)) if "\\" in text else text
    # Where it was cut or masked, A104 may be the start of A1042, so a letter takes the missing part's place.
    return (text.rstrip('"]\0') + "x" if step.partial_result else text).replace(masks.HOLE, "x")


class _Results:
    """What some steps returned, in the order in which they ended."""

    def __init__(self, steps: Sequence[Step]) -> None:
        self._steps = sorted(steps, key=by_closing)
        self._texts = WordFinder([returned_text(step) for step in self._steps])

    def source(self, word: str, step: Step, *, ties: bool = False) -> Step | None:
        """Returns the first step that returned the word, if that was before `step`."""
        holding = (self._steps[place] for place in self._texts.holding(word))
        first = next((one for one in holding if one.number != step.number), None)
        return first if first and first.closed - slack(ties) < step.opened else None


class _Sources:
    """Everything that the agent of a run was given. Each kind is read only if the ones before fall short."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._found: dict[_Scalar, Step] = {}

    def surely_gave(self, value: _Scalar, step: Step) -> bool:
        """Says whether the value stood in a source before the step."""
        earlier = self._found.get(value)
        if earlier is not None and earlier.opened <= step.opened and earlier.turn <= step.turn:
            return True
        if step.masked and masks.has_masks(value):
            return False
        if any(not word or self._stood_before(word, step) for word in _words(value)):
            self._found[value] = step
            return True
        return False

    def _stood_before(self, word: str, step: Step) -> bool:
        turns, messages = self._messages
        said = next(messages.holding(word), None)
        return (
            (said is not None and turns[said].number <= step.turn)
            or self._results.source(word, step) is not None
            or next(self._memory.holding(word), None) is not None
        )

    @cached_property
    def _messages(self) -> tuple[Sequence[Turn], WordFinder]:
        turns = self._run.turns
        return turns, WordFinder([_user_text(turn) for turn in turns])

    @cached_property
    def _results(self) -> _Results:
        return _Results([step for step in self._run.steps if step.doubt is None])

    @cached_property
    def _memory(self) -> WordFinder:
        memory = self._run.memory
        return WordFinder(
            [*memory.system_prompts, *map(_user_text, memory.turns), *map(returned_text, memory.steps)]
        )

    def finding(self, run: Run, step: Step, name: str, value: _Scalar) -> Finding:
        """Returns a failure for a value that no source surely gave, unless one may have."""
        passed = f"{at(step)} had {printable(name, 60)}={quoted(json.dumps(value, ensure_ascii=False))}"
        question = f"{printable(name, 60)} was invented at step {step.number}"
        if step.masked and masks.has_masks(value):
            return Finding("inconclusive", f"cannot tell whether {question}: the telemetry masks it", (step,))
        if step.doubt is not None:
            return undecided(run, question, step)
        for word in _words(value):
            if source := self._all_results.source(word, step, ties=True):
                return undecided(run, question, source) if source.doubt else tied(question, source, step)
        message = f"{passed}, which stood in no earlier message, system prompt or result"
        if gap := gap_between(self._run, None, step):
            return incomplete(run, message, step, gap=gap)
        if (turn := self._unread_turn) and turn.number <= step.turn:
            return unrecorded(
                run, "input", f"{message}, but a message of the user was not recorded in full", step
            )
        for other in self._unread_steps:
            if other.closed <= step.opened and other.number != step.number:
                message += f", but the result of {at(other)} was not recorded in full"
                return unrecorded(run, "results", message, step, other)
        if self._has_masked_prompt:
            return Finding("inconclusive", f"{message}, but the system prompt is masked or cut", (step,))
        return failed(message, step)

    @cached_property
    def _has_masked_prompt(self) -> bool:
        return any(map(masks.has_masks, self._run.memory.system_prompts))

    @cached_property
    def _all_results(self) -> _Results:
        has_doubts = any(step.doubt for step in self._run.steps)
        return _Results(self._run.steps) if has_doubts else self._results

    @cached_property
    def _unread_turn(self) -> Turn | None:
        turns = (*self._run.memory.turns, *self._run.turns)
        return next((turn for turn in turns if turn.input is None or masks.has_masks(_user_text(turn))), None)

    @cached_property
    def _unread_steps(self) -> list[Step]:
        """The first steps to end with a result not recorded in full. Two, as one may be the judged step."""
        return sorted(
            filter(_has_unread_result, (*self._run.memory.steps, *self._run.steps)), key=by_closing
        )[:2]


def _user_text(turn: Turn) -> str:
    return "\0".join(turn.user_messages)


def _has_unread_result(step: Step) -> bool:
    if step.result is None:
        return step.status != "error" or step.arguments is None
    return step.partial_result or (step.masked and masks.has_masks(step.result))
