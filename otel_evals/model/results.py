"""Defines the results of checking. `Report` is the JSON output, so a released field is kept for good."""

from collections.abc import Iterable, Sequence
from math import comb, fsum
from typing import Literal

from msgspec import Struct, field
from msgspec.structs import astuple

from otel_evals.model.comparison import Comparison
from otel_evals.model.run import Crash, Gap, Status
from otel_evals.model.usage import Usage
from otel_evals.telemetry.losses import Loss

Outcome = Literal["pass", "fail", "inconclusive"]
Severity = Literal["block", "warn", "review"]
EXIT_CODES: dict[Outcome, int] = {"pass": 0, "fail": 1, "inconclusive": 3}
NOT_JUDGED = "not judged"
"""The cause of every check of a run to which the case's rules could not be applied."""
_LARGEST_K = 10
_STEPS_BEFORE, _STEPS_AFTER = 2, 1


def worst(outcomes: Iterable[Outcome]) -> Outcome:
    seen = set(outcomes)
    return "fail" if "fail" in seen else "inconclusive" if "inconclusive" in seen else "pass"


def verdict_despite(verdict: Outcome, losses: Sequence[Loss], *, allowed: bool) -> Outcome:
    """Returns the verdict of a round whose cases give `verdict`, once its losses are counted."""
    return "inconclusive" if verdict == "pass" and losses and not allowed else verdict


class Judgement(Struct, frozen=True, gc=False):
    """What a judge said."""

    model: str
    """The model that answered, by the endpoint's own account."""
    rubric_hash: str
    score: float
    reason: str | None


class MissingEvidence(Struct, frozen=True, omit_defaults=True, gc=False):
    """The parts of an inconclusive check's message, so that a report can say a shared part only once."""

    observed: str
    """What the rule saw, or could not tell."""
    gap: Gap | None = None
    """The gap that keeps it from deciding."""
    setting: str | None = None
    """How the run's producer is made to record what was missing."""

    def statement(self, *, name_gap: bool = True) -> str:
        """Returns the message without the setting."""
        if self.gap is None:
            return self.observed
        return f"{self.observed}, but the run is incomplete" + (f": {self.gap.message}" if name_gap else "")

    def __str__(self) -> str:
        return f"{self.statement()}. To record it: {self.setting}" if self.setting else self.statement()


class CheckResult(Struct, frozen=True, omit_defaults=True, gc=False):
    """One rule's finding on one run."""

    rule: str
    severity: Severity
    outcome: Outcome
    message: str
    span_ids: tuple[str, ...]
    steps: tuple[int, ...] = ()
    """The numbers of the steps that the message points at."""
    figure: float | None = None
    """What the rule measured, if it measures something."""
    judgement: Judgement | None = None
    cause: str | None = None
    """Tells apart the ways in which the rule does not pass. Reports put runs with one cause together."""
    missing: MissingEvidence | None = None
    turn: int | None = None
    """The turn of a conversation that the message is about, if it is about one."""
    output: tuple[str, ...] = ()
    """The last lines that a failed `verify` command printed."""

    @property
    def statement(self) -> str:
        """Returns the message without the setting that would record what was missing."""
        return self.missing.statement() if self.missing else self.message

    @property
    def setting(self) -> str | None:
        return self.missing.setting if self.missing else None


class StepLine(Struct, frozen=True, omit_defaults=True, gc=False):
    """A step in one printable line."""

    number: int
    tool: str
    detail: str
    status: Status
    span_id: str | None
    turn: int = 1


class TurnLine(Struct, frozen=True, gc=False):
    """The start of what the user and the agent said in one turn. What was not recorded is null."""

    number: int
    input: str | None
    output: str | None


def steps_near(pointed: Iterable[int]) -> set[int]:
    """Returns the numbers of the steps that are shown with those that a check points at."""
    return {number + offset for number in pointed for offset in range(-_STEPS_BEFORE, _STEPS_AFTER + 1)}


class Row(Struct, frozen=True, gc=False):
    """A row of a case's dataset."""

    key: str
    """A hash of the cells that its case reads, which stays the same when rows are added or reordered."""
    place: str
    """Its file's name and its line."""
    title: str
    """Its id or name, or else the first of its cells in the input."""

    def __str__(self) -> str:
        return f"row {self.place} ({self.title})"


class RunResult(Struct, frozen=True, omit_defaults=True, gc=False):
    """One run under one case."""

    id: str
    verdict: Outcome
    checks: tuple[CheckResult, ...]
    """One for each of `CaseResult.rules`, in that order."""
    trace_id: str | None = None
    """The trace that holds `span_id`, when it is not `id`."""
    span_id: str | None = None
    """The span that stands for the whole run."""
    failure: str | None = None
    """How the agent's process crashed or timed out. It fails the run."""
    excerpt: tuple[StepLine, ...] = ()
    """The steps around those that checks point at. Empty when every check passed."""
    crash: Crash | None = None
    """The parts of `failure`."""
    turns: tuple[TurnLine, ...] = ()
    """In a conversation, the turns around `excerpt`."""
    row: Row | None = None


class RuleInfo(Struct, frozen=True, omit_defaults=True):
    """A rule as its case file has it."""

    rule: str
    severity: Severity
    text: str
    """The rule in one line of YAML."""
    line: int | None
    because: str | None = None
    """Why the case's author wants it. It is shown with a failure."""


class RunCounts(Struct, rename={"passed": "pass", "failed": "fail"}):
    passed: int
    failed: int
    inconclusive: int

    @classmethod
    def sum_of(cls, counts: Iterable["RunCounts"]) -> "RunCounts":
        return cls(*map(sum, zip((0, 0, 0), *map(astuple, counts), strict=True)))

    @property
    def total(self) -> int:
        return self.passed + self.failed + self.inconclusive

    def verdict(self, min_pass_rate: float) -> Outcome:
        """Returns the case's verdict, a failure only if every inconclusive run passing would not save it."""
        if not self.total:
            return "inconclusive"
        if self.passed / self.total >= min_pass_rate:
            return "pass"
        return "fail" if (self.passed + self.inconclusive) / self.total < min_pass_rate else "inconclusive"


def pass_hat_k(cases: Sequence[Sequence[RunCounts]]) -> dict[str, float]:
    """Returns, for each k that every input has runs for, the mean chance that k runs of an input all pass.

    Each case is given as the counts of its inputs: one, or one for each row of its dataset.
    """

    def chance(inputs: Sequence[RunCounts], k: int) -> float:
        return fsum(comb(counts.passed, k) / comb(counts.total, k) for counts in inputs) / len(inputs)

    largest = min(_LARGEST_K, min((counts.total for case in cases for counts in case), default=0))
    return {str(k): fsum(chance(case, k) for case in cases) / len(cases) for k in range(1, largest + 1)}


class CaseResult(Struct, kw_only=True):
    case: str
    verdict: Outcome
    counts: RunCounts
    min_pass_rate: float = 1.0
    file: str | None = None
    line: int | None = None
    fingerprint: str = ""
    """Changes when the case's meaning does."""
    policy: bool = False
    holdout: bool = False
    rules: tuple[RuleInfo, ...] = ()
    usage: Usage = Usage()
    runs: Sequence[RunResult] = field(default_factory=list)
    """In order of start time, then id."""


class Summary(Struct, kw_only=True):
    runs: RunCounts
    """Each run once, by its worst verdict."""
    pass_hat_k: dict[str, float]
    models: list[str] = field(default_factory=list)
    """The models that the agents called."""
    usage: Usage = Usage()
    traces_without_agent: int = 0
    runs_not_selected: int = 0
    """The runs that `--since`, `--until` or `--where` left out."""


class Report(Struct, kw_only=True):
    version: Literal[1] = 1
    verdict: Outcome
    summary: Summary
    cases: list[CaseResult]
    losses: list[Loss] = field(default_factory=list)
    """Evidence that is in no verdict. With any, the round cannot pass, unless `losses_allowed`."""
    losses_allowed: bool = False
    """Whether `--allow-loss` kept the losses from changing the verdict."""
    unmatched_runs: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    comparison: Comparison | None = None
    """With the baseline, when one was given."""
