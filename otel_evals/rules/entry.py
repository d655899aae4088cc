"""Applies a rule with the keys beside it (`among`, `when`, `turn`), and joins rules with `any_of`."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property, partial
from itertools import islice
from typing import Annotated, Literal

from msgspec import Meta, Struct
from msgspec.structs import replace

from otel_evals.model.run import Gap, Run, Turn
from otel_evals.model.text import counted, printable
from otel_evals.rules.base import PASSED, Finding, Question, Rule, incomplete, unmet
from otel_evals.rules.damage.editor import Damage, RunEditor
from otel_evals.rules.lost_turns import gap_hiding_a_turn, gap_in_numbering, merged_turns, misnumbered_turns
from otel_evals.rules.patterns import NamedArgument, Pattern, patterns_in
from otel_evals.rules.scope import across_turns, only_among, only_turns
from otel_evals.rules.steps.calls import OnlyCalls
from otel_evals.rules.steps.loops import NoLoops
from otel_evals.rules.time_limit import TooSlowError
from otel_evals.rules.values import glob_matcher

TurnChoice = Annotated[int, Meta(ge=1)] | Literal["last", "each"]
FindingOrQuestion = Finding | Question
_MOST_TURNS_DAMAGED, _MOST_ATTEMPTS, _MOST_COUNTEREXAMPLES = 3, 60, 8


class Entry(Struct, frozen=True, kw_only=True, dict=True):
    """One item of a section, of `when` or of `any_of`."""

    rule: Rule
    text: str
    """The entry in one line of YAML."""
    among: Pattern | None = None
    when: tuple["Entry", ...] = ()
    """The rule applies only if all of these pass."""
    turn: TurnChoice | None = None

    def check(self, run: Run) -> FindingOrQuestion:
        """Returns the rule's answer for the steps and turns that the entry chooses."""
        if self.turn is not None:
            return across_turns(run, self, self._check_turns)
        return self._check_when(run) if self.when else self._check_rule(run)

    def selects_nothing(self, run: Run) -> bool:
        """Says whether `among` surely leaves the rule no step of the run."""
        try:
            return self.among is not None and all(self.among.matches(step) is False for step in run.steps)
        except TooSlowError:
            return False

    def rules(self) -> Iterator[Rule]:
        """Yields the entry's rule, and every rule inside its `when` and `any_of`."""
        yield self.rule
        alternatives = self.rule.any_of if isinstance(self.rule, AnyOf) else ()
        for entries in (self.when, *alternatives):
            for entry in entries:
                yield from entry.rules()

    def forbidden_texts(self, run: Run) -> list[str]:
        """Returns the texts in the run that any rule of the entry forbids."""
        return [text for rule in self._forbidding for text in rule.forbidden_texts(run)]

    @cached_property
    def _forbidding(self) -> list[Rule]:
        return [rule for rule in self.rules() if type(rule).forbidden_texts is not Rule.forbidden_texts]

    def patterns(self) -> list[Pattern]:
        """Returns every pattern that the entry names."""
        return list(patterns_in(self))

    def arguments_named(self) -> list[NamedArgument]:
        """Returns every tool argument that the entry names."""
        parts: list[Pattern | Rule] = [*self.patterns(), *self.rules()]
        return [argument for part in parts for argument in part.arguments_named()]

    def regexes(self) -> list[str]:
        """Returns every regular expression that the entry holds."""
        parts: list[Pattern | Rule] = [*self.patterns(), *self.rules()]
        return [regex for part in parts for regex in part.regexes()]

    def scopes_in(self, run: Run) -> list[Run]:
        """Returns the run, or each of its turns that the entry chooses, where `when` surely holds."""
        scopes = [run] if self.turn is None else [one for _, one in only_turns(run, self._chosen_turns(run))]
        return [scope for scope in scopes if all(_is(entry.check(scope), "pass") for entry in self.when)]

    def applies_to(self, scope: Run) -> bool:
        """Says whether one of `scopes_in` has steps for `among`, and whatever else the rule is about."""
        try:
            return not self.selects_nothing(scope) and self.rule.applies_to(scope)
        except TooSlowError:
            return False

    def counterexamples(self, editor: RunEditor) -> list[Damage]:
        """Returns those of the rule's counterexamples that fail the entry or, if none does, the first."""
        first: list[Damage] = []
        failing: dict[str, Damage] = {}
        with suppress(TooSlowError):
            for damage in islice(self._attempts(editor), _MOST_ATTEMPTS):
                first = first or [damage]
                if damage.description not in failing and self.fails(damage.run, editor.only_turn):
                    failing[damage.description] = damage
                if len(failing) == _MOST_COUNTEREXAMPLES:
                    break
        return list(failing.values()) or first

    def fails(self, run: Run, turn: int | None = None) -> bool:
        """Says whether the run, or that turn of it, surely fails the entry."""
        return _is(self.check(_in_turn(run, turn)), "fail")

    def _attempts(self, editor: RunEditor) -> Iterator[Damage]:
        among = (*editor.among, self.among) if self.among else editor.among
        scopes = self.scopes_in(_in_turn(editor.run, editor.only_turn))
        for scope in sorted(scopes, key=self.applies_to, reverse=True)[:_MOST_TURNS_DAMAGED]:
            turn = editor.only_turn if self.turn is None else scope.turns[0].number
            yield from self.rule.counterexamples(replace(editor, only_turn=turn, among=among))

    @cached_property
    def _watched(self) -> list[str]:
        """The globs of the tools that the entry names, and whose use could change its answer."""
        rule = None if isinstance(self.rule, AnyOf | OnlyCalls | NoLoops) else self.rule
        globs = [glob for pattern in patterns_in((rule, self.among)) for glob in pattern.tool if glob != "*"]
        return [*globs, *self.rule.tools_named()]

    def _with_gap_for_unrecorded_tools(self, run: Run) -> Run:
        """Returns the run with one more gap, if the rule names a tool whose use would leave no step."""
        for tool in run.unrecorded_tools:
            if self._watched and (tool == "*" or glob_matcher(*self._watched)(tool)):
                offered = "a hosted MCP server" if tool == "*" else printable(tool, 60)
                message = f"the model could use {offered}, and this telemetry does not record that"
                return replace(run, gaps=[*run.gaps, Gap("hidden_tools", message)])
        return run

    def _check_rule(self, run: Run) -> FindingOrQuestion:
        if run.unrecorded_tools:
            run = self._with_gap_for_unrecorded_tools(run)
        try:
            if self.among is None:
                return self.rule.check(run)
            answer = self.rule.check(only_among(run, self.among))
        except TooSlowError as error:
            return Finding("inconclusive", str(error), cause="too slow")
        # Without these words, "there were no calls" would be said of a run that made many.
        is_failure = isinstance(answer, Finding) and answer.outcome == "fail"
        return _prefixed(f"among {self.among}: ", answer) if is_failure else answer

    def _check_when(self, run: Run) -> FindingOrQuestion:
        condition = _all_of(entry.check(run) for entry in self.when)
        if _is(condition, "fail"):
            return PASSED
        text = " and ".join(entry.text for entry in self.when)
        return _concluded(partial(_conditional, text), [condition, self._check_rule(run)])

    def _check_turns(self, run: Run) -> FindingOrQuestion:
        turns = self._chosen_turns(run)
        if not turns:
            had = counted(len(run.turns), "turn")
            return unmet(run, f"turn {self.turn} never came: the run has {had}", cause="no such turn")
        doubts = self._doubtful_turns(run) if run.gaps else {}
        check = self._check_when if self.when else self._check_rule
        if len(run.turns) == 1 and not doubts:
            return check(run)
        answer = _all_of(
            incomplete(run, f"cannot tell which steps are in turn {turn.number}", gap=doubts[turn.number])
            if turn.number in doubts
            else _prefixed(f"in turn {turn.number}: ", check(alone), turn.number)
            for turn, alone in only_turns(run, turns)
        )
        if self.turn == "each" and _is(answer, "pass") and (gap := gap_hiding_a_turn(run)):
            return incomplete(run, "the rule holds in each turn that was seen", gap=gap)
        return answer

    def _doubtful_turns(self, run: Run) -> dict[int, Gap]:
        if not isinstance(self.turn, int):
            return merged_turns(run)
        gap = gap_in_numbering(misnumbered_turns(run), self.turn)
        return {self.turn: gap} if gap else {}

    def _chosen_turns(self, run: Run) -> Sequence[Turn]:
        if self.turn == "last":
            return [run.last_turn]
        if self.turn == "each":
            return [turn for turn in run.turns if not turn.closing] or run.turns
        return [turn for turn in run.turns if turn.number == self.turn]


class AnyOf(Rule, frozen=True):
    """One of these entries passes. An entry that is a list passes when all its rules do."""

    any_of: tuple[tuple[Entry, ...], ...]

    def check(self, run: Run) -> FindingOrQuestion:
        answers = []
        for entries in self.any_of:
            answer = _all_of(entry.check(run) for entry in entries)
            if _is(answer, "pass"):
                return PASSED
            answers.append(answer)
        return _concluded(_best, answers)

    def counterexamples(self, editor: RunEditor) -> Iterator[Damage]:
        """Yields the run with one alternative after another broken."""
        done: list[Damage] = []
        for entries in self.any_of:
            if any(entry.fails(editor.run, editor.only_turn) for entry in entries):
                continue
            tried = [(entry, damage) for entry in entries for damage in entry.counterexamples(editor)]
            if not tried:
                return
            done.append(max(tried, key=lambda pair: pair[0].fails(pair[1].run, editor.only_turn))[1])
            editor = replace(editor, run=done[-1].run)
        if done:
            yield Damage(done[0].kind, " and ".join(damage.description for damage in done), editor.run)


def _in_turn(run: Run, number: int | None) -> Run:
    return next((run.of_turn(turn) for turn in run.turns if turn.number == number), run)


class _Pending(Question, frozen=True):
    """An answer that follows from several, of which some are questions still to be asked."""

    conclude: Callable[[list[Finding]], Finding]
    answers: list[FindingOrQuestion]

    def ask(self) -> Finding:
        return self.conclude([one.ask() if isinstance(one, Question) else one for one in self.answers])


def _concluded(
    conclude: Callable[[list[Finding]], Finding], answers: list[FindingOrQuestion]
) -> FindingOrQuestion:
    """Applies `conclude` now or, if a judge must be asked first, then."""
    findings = [answer for answer in answers if isinstance(answer, Finding)]
    return conclude(findings) if len(findings) == len(answers) else _Pending(conclude, answers)


def _is(answer: FindingOrQuestion, outcome: str) -> bool:
    return isinstance(answer, Finding) and answer.outcome == outcome


def _all_of(answers: Iterable[FindingOrQuestion]) -> FindingOrQuestion:
    seen = []
    for answer in answers:
        if _is(answer, "fail"):
            return answer
        seen.append(answer)
    return seen[0] if len(seen) == 1 else _concluded(_worst, seen)


def _worst(findings: list[Finding]) -> Finding:
    not_passed = (one for outcome in ("fail", "inconclusive") for one in findings if one.outcome == outcome)
    return next(not_passed, PASSED)


def _best(findings: list[Finding]) -> Finding:
    if any(finding.outcome == "pass" for finding in findings):
        return PASSED
    for number, finding in enumerate(findings, 1):
        if finding.outcome == "inconclusive":
            return replace(finding, message=f"no alternative surely passes: ({number}) {finding.message}")
    reasons = " ".join(f"({number}) {one.message.rstrip('.')}." for number, one in enumerate(findings, 1))
    steps = [step for finding in findings for step in finding.steps[:2]]
    return Finding("fail", f"no alternative passes: {reasons}", steps, cause="no alternative")


def _conditional(text: str, findings: list[Finding]) -> Finding:
    """Returns a rule's finding under its condition. An undecided condition lets it pass, but not fail."""
    condition, finding = findings
    if condition.outcome == "fail":
        return PASSED
    if finding.outcome != "fail":
        return finding
    if condition.outcome == "pass":
        return replace(finding, message=f"{finding.message}. The rule applies, as the run meets {text}")
    message = f"{finding.message}. It cannot be told whether the rule applies: {condition.message}"
    return replace(condition, message=message, steps=[*finding.steps, *condition.steps], figure=None)


def _prefixed(prefix: str, answer: FindingOrQuestion, turn: int | None = None) -> FindingOrQuestion:
    return answer if answer is PASSED else _concluded(partial(_with_prefix, prefix, turn), [answer])


def _with_prefix(prefix: str, turn: int | None, findings: list[Finding]) -> Finding:
    (finding,) = findings
    message = finding.message and prefix + finding.message
    return replace(finding, message=message, turn=finding.turn or turn)
