"""Defines the base of every rule, and the finding that a rule returns."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self

from msgspec import Meta, Struct

from otel_evals.model.results import Judgement, Outcome
from otel_evals.model.run import Evidence, Gap, Run, Step

if TYPE_CHECKING:
    from otel_evals.rules.damage.editor import Damage, RunEditor
    from otel_evals.rules.patterns import NamedArgument

NonNegative = Annotated[int, Meta(ge=0)]
Dollars = Annotated[float, Meta(ge=0)]


class Finding(Struct, frozen=True):
    """A rule's answer. Trace content enters `message` only through `model.text.quoted`."""

    outcome: Outcome
    message: str = ""
    steps: Sequence[Step] = ()
    """The few steps that the message points at."""
    span_ids: Sequence[str] = ()
    """Spans that it points at and that are no steps."""
    figure: float | None = None
    judgement: Judgement | None = None
    cause: str | None = None
    """Names the way in which the rule did not pass, without trace content. Reports group runs by it or,
    without it, by the tools that are pointed at or else by the message."""
    gap: Gap | None = None
    """The gap that keeps the rule from deciding. Reports name it after `message`."""
    setting: str | None = None
    """How the run's producer is made to record what was missing."""
    turn: int | None = None
    """The turn that it is about. Reports show what was said in it, as they do for the turns of `steps`."""
    output: str | None = None
    """The last lines of a command's output. It is trace content."""


PASSED = Finding("pass")


def failed(message: str, *steps: Step, cause: str | None = None) -> Finding:
    """Returns a failure that points at `steps`."""
    return Finding("fail", message, steps, cause=cause)


def unrecorded(run: Run, evidence: Evidence, message: str, *steps: Step) -> Finding:
    """Returns an inconclusive finding for want of `evidence`, with the setting that records it."""
    return Finding("inconclusive", message, steps, cause=f"no {evidence}", setting=run.settings.get(evidence))


def incomplete(run: Run, message: str, *steps: Step, gap: Gap | None = None) -> Finding:
    """Returns an inconclusive finding for a run that has a gap. `message` says what was seen so far."""
    gap = gap or run.gaps[0]
    setting = run.settings.get("tools" if gap.kind in ("hidden_tools", "no_telemetry") else "end")
    return Finding("inconclusive", message, steps, cause=gap.kind, gap=gap, setting=setting)


def unmet(run: Run, message: str, *steps: Step, cause: str | None = None) -> Finding:
    """Returns a failure, unless the run may have lost the steps that meet the rule."""
    return incomplete(run, message, *steps) if run.gaps else failed(message, *steps, cause=cause)


class Question(Struct, frozen=True):
    """A check too slow or costly to make during a replay. It is asked afterwards, several at a time.

    It crosses processes, so it holds what it needs and not the run.
    """

    @abstractmethod
    def ask(self) -> Finding: ...


class Options(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A mapping in a case file. `__post_init__` refuses a senseless one with ValueError."""


class JudgeSettings(Options, frozen=True, kw_only=True):
    """The model that answers `rubric` rules."""

    model: str
    base_url: str | None = None
    """An OpenAI-compatible endpoint. Without it, OPENAI_BASE_URL must name one."""
    api_key_env: str = "OPENAI_API_KEY"
    timeout: Annotated[float, Meta(gt=0)] = 60.0


class Price(Options, frozen=True, kw_only=True):
    """What a model costs, in dollars for a million tokens."""

    input: Dollars
    output: Dollars
    cache_read: Dollars | None = None
    """For input tokens read from the provider's cache. It is `input` by default."""
    cache_write: Dollars | None = None
    """For input tokens written to the provider's cache. It is `input` by default."""


class CaseContext(Struct, frozen=True, kw_only=True):
    """What a rule may take from the case around it."""

    folder: Path
    input: str | None = None
    language: str = "en"
    judge_model: JudgeSettings | None = None
    prices: dict[str, Price] | None = None
    row: Mapping[str, Any] | None = None
    """The dataset's row that the case is made for. Expressions read it as `row`."""
    in_condition: bool = False
    """The rule stands in a `when`."""


class Rule(Options, frozen=True, kw_only=True, dict=True):
    """One entry of a case. Its fields are the entry's keys, and the first is the rule's name.

    The loader and the JSON Schema both follow the field types. Keys that may stand beside any rule, such
    as `when`, belong to `Entry`. Fields that start with an underscore are filled by `in_case`.
    """

    reads_steps: ClassVar[bool] = True
    """Whether `among` makes sense for it."""
    needs: ClassVar[tuple[Evidence, ...]] = ()
    """The evidence that it reads, besides the steps and what its patterns name. `show` tells of it."""
    asks_the_judge: ClassVar[bool] = False

    def in_case(self, context: CaseContext) -> Self:
        """Returns this rule with what it takes from its case. ValueError refuses the case file."""
        return self

    def arguments_named(self) -> "Iterable[NamedArgument]":
        """Returns the tool arguments that the rule names outside its patterns."""
        return ()

    def tools_named(self) -> Iterable[str]:
        """Returns globs for the tools that the rule may name outside its patterns."""
        return ()

    def forbidden_texts(self, run: Run) -> Iterable[str]:
        """Returns the texts in the run that the rule forbids. Reports mask them wherever they stand."""
        return ()

    def regexes(self) -> Iterable[str]:
        """Returns the regular expressions that the rule holds outside its patterns."""
        return ()

    def applies_to(self, run: Run) -> bool:
        """Says whether the run has what the rule is about, such as a step for its `every`."""
        return True

    def counterexamples(self, editor: "RunEditor") -> "Iterable[Damage]":
        """Returns damaged copies of a good run that the rule should fail. `audit` tries them.

        Several may share a description, and the first of them that fails is used.
        """
        return ()

    @abstractmethod
    def check(self, run: Run) -> Finding | Question:
        """Returns `pass` or `fail` only if nothing that the run's telemetry lacks could change that."""
