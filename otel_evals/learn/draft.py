"""Drafts cases from good and bad runs, and checks the draft as `check` would."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from otel_evals.cases import parse_cases
from otel_evals.errors import OtelEvalsError
from otel_evals.evaluate import Evaluator
from otel_evals.learn.candidate import Rank
from otel_evals.learn.grouping import CaseRuns, group_runs, heading
from otel_evals.learn.selection import ChosenRule, Proposal, RuleTester, are_few, choose
from otel_evals.model.results import worst
from otel_evals.model.run import Run
from otel_evals.model.secrets import mask_secrets
from otel_evals.model.text import counted, printable, unmarked

_MOST_NAMED, _MOST_EXCEPTIONS_LISTED = 3, 10
_CAUTIONS = {
    Rank.NARROW: "; narrow, so try more good runs",
    Rank.GUESS: "; a guess, with no good run to compare",
    Rank.LAST_RESORT: "; a guess, with no good run to compare",
}


class Draft(Struct, frozen=True):
    """A case file, with what its user should know of it."""

    text: str
    """Empty when no rule was found."""
    faults: list[str]
    """How it falls short of passing the good runs and failing every bad one."""
    warnings: list[str]
    passed: int
    """How many good runs pass it."""


def learn(good: Sequence[Run], bad: Sequence[Run], name: str | None = None) -> Draft:
    """Drafts one case for each label, or one for all the runs when `name` is given."""
    if both := sorted({run.id for run in good} & {run.id for run in bad}):
        raise OtelEvalsError(f"run {_id(both[0])} is among both the good and the bad traces")
    good, warnings = _usable(good)
    tester = RuleTester(good)
    proposals = [(group, choose(group.good, group.bad, tester)) for group in group_runs(good, bad, name)]
    text = "---\n".join(_document(group, proposal) for group, proposal in proposals if proposal.rules)
    exceptions: dict[str, list[Run]] = {}
    for rule in (rule for _, proposal in proposals for rule in proposal.rules if rule.exceptions):
        exceptions.setdefault(rule.candidate.key, []).extend(rule.exceptions)
    warnings += [
        f"`{rule}` does not pass {_some(runs, 'given run')}. Look at them, or remove the rule"
        for rule, runs in exceptions.items()
    ]
    excepted = {run for runs in exceptions.values() for run in runs}
    verdicts = _verdicts(text, [*good, *bad])
    faults = list(_faults(verdicts, [run for run in good if run not in excepted], bad))
    return Draft(text, faults, warnings, sum(verdicts[run] == "pass" for run in good))


def _usable(good: Sequence[Run]) -> tuple[Sequence[Run], list[str]]:
    """Returns the good runs without the few among many whose agent died, and warnings about the rest."""
    warnings = []
    died = [run for run in good if run.crash or run.error is not None]
    if died and are_few(len(died), len(good)):
        warnings.append(f"nothing was learnt from {_some(died, 'run')} whose agent ended in an error")
        good = [run for run in good if not run.crash and run.error is None]
    if crashed := [run for run in good if run.crash]:
        raise OtelEvalsError(f"run {_id(crashed[0].id)} is given as good, but its agent crashed or timed out")
    partial = [run for run in good if not run.complete]
    if partial and len(partial) == len(good):
        raise OtelEvalsError(f"no good run is complete, so none shows what is required: {_gap(partial[0])}")
    if partial:
        warnings.append(f"nothing was learnt from {_some(partial, 'incomplete good run')}")
    return good, warnings


def _document(group: CaseRuns, proposal: Proposal) -> str:
    lines = heading(group)
    for section in ("contract", "trajectory"):
        rules = [rule for rule in proposal.rules if rule.candidate.section == section]
        entries = [f"  {line}" for rule in rules for line in _entry(rule, group)]
        lines += [f"{section}:", *entries] if entries else []
    for rule in proposal.dropped:
        passing = f"{len(group.good) - len(rule.exceptions):,} of {counted(len(group.good), 'good run')}"
        lines.append(f"  # left out, as it passes {passing}: {rule.candidate.key}")
    return "".join(f"{line}\n" for line in lines)


def _entry(rule: ChosenRule, group: CaseRuns) -> Iterator[str]:
    first, *rest = rule.candidate.lines()
    if rule.caught:
        share = "the bad run" if len(group.bad) == 1 else f"{rule.caught} of {len(group.bad)} bad runs"
        first += f"  # catches {share}{_CAUTIONS.get(rule.candidate.rank, '')}"
    yield from (first, *rest)
    if rule.exceptions:
        yield f"# except for {len(rule.exceptions):,} of {counted(len(group.good), 'run')}:"
        yield from (f"#   {_id(run.id)}" for run in rule.exceptions[:_MOST_EXCEPTIONS_LISTED])
        if (more := len(rule.exceptions) - _MOST_EXCEPTIONS_LISTED) > 0:
            yield f"#   and {more:,} more, which `otel-evals check --format json` lists"
    yield from (f"# or {other.key}" for other in rule.alternatives)


def _verdicts(text: str, runs: Sequence[Run]) -> dict[Run, str | None]:
    evaluator = Evaluator(parse_cases(text)) if text else None
    results = {run: evaluator.judge(run).results if evaluator else () for run in runs}
    return {run: worst(one.result.verdict for one in own) if own else None for run, own in results.items()}


def _faults(verdicts: dict[Run, str | None], good: Sequence[Run], bad: Sequence[Run]) -> Iterator[str]:
    if wronged := [
        run for run in good if verdicts[run] == "fail" or (run.complete and verdicts[run] != "pass")
    ]:
        yield f"the draft does not pass {_some(wronged, 'good run')}"
    missed = [run for run in bad if verdicts[run] != "fail"]
    if partial := [run for run in missed if not run.complete]:
        yield f"nothing surely separates {_some(partial, 'incomplete bad run')}: {_gap(partial[0])}"
    if whole := [run for run in missed if run.complete]:
        yield (
            f"nothing separates {_some(whole, 'bad run')} from the good runs. If the fault is in an argument "
            "or in the answer, add a rule on it, such as `require`, `contains` or `rubric`"
        )


def _some(runs: Sequence[Run], noun: str) -> str:
    ids = [_id(run.id) for run in runs[:_MOST_NAMED]] + ["…"] * (len(runs) > _MOST_NAMED)
    return f"{counted(len(runs), noun)} ({', '.join(ids)})"


def _id(run_id: str) -> str:
    return printable(mask_secrets(run_id), 100)


def _gap(run: Run) -> str:
    return unmarked(run.gaps[0].message)
