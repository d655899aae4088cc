"""Offers the kinds of damage from which rules make their counterexamples."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from otel_evals.model.attempt import ChangedFile
from otel_evals.model.run import Run, Step, Turn
from otel_evals.model.text import counted
from otel_evals.rules.damage import run_edits
from otel_evals.rules.damage.toolbox import Toolbox
from otel_evals.rules.patterns import Pattern

DamageKind = Literal[
    "drop", "swap", "repeat", "fail", "arguments", "late_edit", "add", "answer", "message", "spend"
]
MOST_ADDED = 5000
"""No counterexample adds more steps or model calls than this."""
ANOTHER_ANSWER = "Sorry, I cannot help with that."
ANOTHER_MESSAGE = "Hmm, let me think."


class Damage(NamedTuple):
    """A copy of a run in which something went wrong."""

    kind: DamageKind
    description: str
    """What was done, as in "drop verify". It may name tools and keys, and never holds content."""
    run: Run


class RunEditor(Struct, frozen=True):
    """Damages the part of a run that one rule sees. A method yields nothing where it cannot be done."""

    run: Run
    toolbox: Toolbox
    only_turn: int | None = None
    among: tuple[Pattern, ...] = ()

    @property
    def turn(self) -> Turn:
        """The turn to which steps are added, and whose answer is changed."""
        return next((turn for turn in self.run.turns if turn.number == self.only_turn), self.run.last_turn)

    @property
    def steps(self) -> list[Step]:
        """The steps that the rule sees and that surely happened."""
        return [
            step
            for step in self.run.steps
            if step.doubt is None
            and self.only_turn in (None, step.turn)
            and all(pattern.matches(step) for pattern in self.among)
        ]

    def call_like(self, pattern: Pattern | None = None) -> Step | None:
        """Returns a matching call that the rule would see: one of the run's, or else a made-up one."""
        own = self.steps[:1] if pattern is None else pattern.select(self.steps)[0]
        return own[0] if own else self.toolbox.call_like(*filter(None, (pattern, *self.among)))

    def ending_with(self, *calls: Step | None, times: int = 1) -> Iterator[Damage]:
        """Yields the run with these calls, so many times over, after its last step."""
        steps = [step for step in calls if step]
        if len(steps) == len(calls) and times <= MOST_ADDED:
            names = " and then ".join(step.tool for step in steps)
            description = f"end with {names}" + (f" {counted(times, 'time')}" if times > 1 else "")
            yield Damage("add", description, self.appended(steps * times))

    def taking_steps(self, number: int) -> Iterator[Damage]:
        """Yields the run with calls added until it has so many."""
        for damage in self.ending_with(self.call_like(), times=max(1, number - len(self.steps))):
            yield damage._replace(description=f"take {counted(number, 'step')}")

    def appended(self, steps: Sequence[Step]) -> Run:
        """Returns the run with these steps at the end of the turn."""
        return run_edits.appended(self.run, steps, self.turn.number)

    def starting_with(self, call: Step | None) -> Iterator[Damage]:
        """Yields the run with a call before its first step."""
        if call:
            turn = self.only_turn or self.run.turns[0].number
            after = run_edits.last_to_end(step for step in self.run.steps if step.turn < turn)
            yield Damage("add", f"start with {call.tool}", run_edits.inserted(self.run, after, [call], turn))

    def dropping(self, patterns: Iterable[Pattern]) -> Iterator[Damage]:
        """Yields, for each pattern, the run without the steps that match it in any turn."""
        for pattern in patterns:
            if steps := pattern.select(self.run.steps)[1]:
                tools = " and ".join(dict.fromkeys(step.tool for step in steps[:3]))
                yield Damage("drop", f"drop {tools}", run_edits.without(self.run, steps))

    def answering(self, description: str, answer: str | None) -> Iterator[Damage]:
        """Yields the run with another answer."""
        if answer is not None and self.turn.output is not None:
            yield Damage(
                "answer", description, run_edits.with_turn(self.run, self.turn.number, output=answer)
            )

    def spoiling_the_answer(self) -> Iterator[Damage]:
        """Yields the run with its answer emptied, replaced and lengthened."""
        yield from self.answering("empty the answer", "")
        yield from self.answering("give another answer", ANOTHER_ANSWER)
        yield from self.answering("say the answer ten times", "\n".join([self.turn.output or ""] * 10))

    def adding_to_the_answer(self, description: str, text: str | None) -> Iterator[Damage]:
        """Yields the run with a text after its answer and, for a rule that is anchored, in its place."""
        if text is not None:
            yield from self.answering(description, f"{self.turn.output}\n{text}")
            yield from self.answering(description, text)

    def changing_files(self, description: str, paths: Iterable[str], lines: int = 1) -> Iterator[Damage]:
        """Yields the run with so many lines added to each file: in its workspace, or by a diff as answer."""
        if (attempt := self.run.attempt) and attempt.changes:
            changes = replace(attempt.changes, files=tuple(ChangedFile(path, lines) for path in paths))
            yield Damage("answer", description, replace(self.run, attempt=replace(attempt, changes=changes)))
            return
        hunk = f"@@ -0,0 +1,{lines} @@\n" + "+a\n" * lines
        diff = "".join(f"--- a/{path}\n+++ b/{path}\n{hunk}" for path in paths)
        yield from self.answering(description, diff or "Done.")

    def spending(
        self, description: str, *, calls: int = 1, tokens: int = 0, dollars: float = 0, seconds: float = 0
    ) -> Iterator[Damage]:
        """Yields the run with more model calls, which together take these tokens, dollars and seconds."""
        run, turn = self.run, self.turn
        if calls > MOST_ADDED or seconds > 1e9:
            return
        totals: dict[str, Any] = {"output_tokens": turn.output_tokens and turn.output_tokens + tokens}
        delay = int(seconds * 1e9)
        run = run_edits.with_turn(run, turn.number, **totals, end=turn.end and turn.end + delay)
        made = [one for one in run.model_call_list if one.turn == turn.number][-1:]
        extra = [replace(one, input_tokens=0, output_tokens=tokens, cost=dollars) for one in made] * calls
        run = replace(
            run,
            model_call_list=sorted([*run.model_call_list, *extra], key=lambda one: one.turn),
            output_tokens=self.run.output_tokens and self.run.output_tokens + tokens,
            end=self.run.end and self.run.end + delay,
        )
        yield Damage("spend", description, run)
