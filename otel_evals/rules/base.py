"""What every rule is, and what it answers."""

from abc import abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, ClassVar, Self

from msgspec import Meta, Struct

from otel_evals.model.results import Judgement, Outcome
from otel_evals.model.run import Evidence, Run, Step

BEFORE_SETTING = ". To record it: "
"""Reports split a message here, to tell each setting once."""

NonNegative = Annotated[int, Meta(ge=0)]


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


PASSED = Finding("pass")


def failed(message: str, *steps: Step) -> Finding:
    return Finding("fail", message, steps)


def unrecorded(run: Run, evidence: Evidence, message: str, *steps: Step) -> Finding:
    """Inconclusive for want of `evidence`, with the setting that records it."""
    setting = run.settings.get(evidence)
    return Finding("inconclusive", f"{message}{BEFORE_SETTING}{setting}" if setting else message, steps)


def incomplete(run: Run, message: str, *steps: Step) -> Finding:
    """Inconclusive because the run has a gap. `message` says what was seen so far."""
    gap = run.gaps[0]
    evidence: Evidence = "tools" if gap.kind in ("hidden_tools", "no_telemetry") else "end"
    return unrecorded(run, evidence, f"{message}, but the run is incomplete: {gap.message}", *steps)


def unmet(run: Run, message: str, *steps: Step) -> Finding:
    """A failure, unless the run may have lost the steps that meet the rule."""
    return incomplete(run, message, *steps) if run.gaps else failed(message, *steps)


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


class CaseContext(Struct, frozen=True, kw_only=True):
    """What a rule may take from the case around it."""

    folder: Path
    input: str | None = None
    language: str = "en"
    judge_model: JudgeSettings | None = None


class Rule(Options, frozen=True, kw_only=True, dict=True):
    """One entry of a case. Its fields are the entry's keys, and the first is the rule's name.

    The loader and the JSON Schema both follow the field types. `severity` and `among` belong to the
    entry, not the rule. Fields that start with an underscore are filled by `in_case`, never by a file.
    """

    reads_steps: ClassVar[bool] = True
    """Whether `among` makes sense for it."""

    def in_case(self, context: CaseContext) -> Self:
        """This rule with what it takes from its case. ValueError refuses the case file."""
        return self

    @abstractmethod
    def check(self, run: Run) -> Finding | Question: ...
