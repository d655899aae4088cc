"""Decides how a call's tests went, from its exit code and its runner's own words."""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

from msgspec.structs import replace

from otel_evals.coding.shell.commands import INCIDENTAL, Script, ShellCommand
from otel_evals.coding.test_runs.filters import OutputFilters, shows_match
from otel_evals.coding.test_runs.generic_output import closing_tally, plain_verdict, trouble_in
from otel_evals.coding.test_runs.printed_exit_codes import echoed_code
from otel_evals.coding.test_runs.summaries import (
    TESTS_FAILED,
    SummaryLine,
    deciding,
    from_runners,
    summaries_in,
)
from otel_evals.coding.tool_results import ToolResult, is_abridged, printed

TestOutcome = Literal[
    "passed",
    "failed",
    "empty",  # no test ran
    "blocked",  # the tests failed, or a command before them did and they never ran
    "silent",  # the recorded result shows no failure, and no verdict either
    "hidden",  # a failure would not have shown: no result was recorded, or a pipe masks the exit code
    "unclear",  # an error that may or may not be the tests'
    "running",
]
_BROKEN_PIPE = 141
_KILLED = (124, 130, 137, _BROKEN_PIPE, 143, -9, -15)
_NOT_FOUND = (126, 127)
_SETTING_UP = ("cd", "pushd", "source", ".", "conda", "nvm", "mkdir")
# How mise, make and Bun name a task that failed.
_FAILED_TASK = r'(?:\[|\d: |script ")([\w:-]+)(?:" exited|\] ERROR task|\] Error \d)'
# A tool's whole result in a few words needs no table of runners.
_FEW_WORDS = 9


class TestVerdict(NamedTuple):
    """How some tests went, and the evidence for it."""

    outcome: TestOutcome
    line: str = ""
    """The output that says so."""
    exit_code: int | None = None


def tool_verdict(result: ToolResult) -> TestVerdict:
    """Returns the verdict of a tool that does nothing but run tests."""
    text, succeeded = result.text or "", result.exit_code == 0
    summaries = summaries_in(text) if len(text) > _FEW_WORDS else []
    stated = _from_summaries(summaries, succeeded=succeeded, nested=succeeded)
    if stated is None and not result.interrupted:
        if plain := plain_verdict(text):
            stated = TestVerdict(plain, text[-80:])
        elif len(text) > _FEW_WORDS and not succeeded and (trouble := trouble_in(text, filtered=False)):
            stated = TestVerdict("failed", trouble)
    if result.errored and result.process is None and not result.exit_code:
        return stated if stated and stated.outcome in ("failed", "empty") else TestVerdict("failed")
    return _with_exit_code(stated, result, proved=True, to_blame=True)


def shell_verdicts(
    script: Script, rounds: Sequence[Sequence[ShellCommand]], result: ToolResult
) -> list[TestVerdict]:
    """Returns one verdict for each round of test commands. An edit in a script starts a new round."""
    shares = _lines_of_rounds(list(summaries_in(printed(result.text or ""))), rounds)
    return [_round_verdict(script, *share, result) for share in zip(rounds, shares, strict=True)]


def _round_verdict(
    script: Script, tests: Sequence[ShellCommand], summaries: list[SummaryLine] | None, result: ToolResult
) -> TestVerdict:
    text, filters = result.text or "", OutputFilters.after(tests[-1], script)
    suspects = _suspects(script, text)
    proved = all(test in script.proved for test in tests)
    # A push can be refused after its hook's tests have passed.
    to_blame = bool(suspects) and suspects[-1] in tests and suspects[-1].program != "git"
    if (code := echoed_code(script, tests, text)) is not None:
        result, suspects, proved, to_blame = ToolResult(text, code), [], True, True
    if filters.may_have_broken_pipe(result.exit_code, text):
        result = replace(result, exit_code=_BROKEN_PIPE)
    result = replace(result, text=result.text and printed(text))
    output = _RoundOutput(script, tests, result, filters, succeeded=proved and result.exit_code == 0)
    verdict = _with_exit_code(output.verdict(summaries or []), result, proved=proved, to_blame=to_blame)
    may_not_have_started = to_blame and suspects and suspects[0] not in tests
    if verdict.outcome == "failed" and may_not_have_started and not from_runners(summaries or []):
        return verdict._replace(outcome="blocked")
    if verdict.outcome not in ("silent", "hidden"):
        return verdict
    if summaries is None:
        return TestVerdict("unclear")
    return TestVerdict("running") if tests[-1].background else verdict


def _suspects(script: Script, output: str) -> list[ShellCommand]:
    """Returns the commands that are likely to have caused a failure of the script, in order."""
    blamed = (command for command in script.blamed if command.program not in _SETTING_UP)
    return [command for command in blamed if not shows_match(command, output)]


class _RoundOutput:
    """Reads what a script's output says of one round of its tests, leaving the exit code aside."""

    def __init__(
        self,
        script: Script,
        tests: Sequence[ShellCommand],
        result: ToolResult,
        filters: OutputFilters,
        *,
        succeeded: bool,
    ) -> None:
        self.tests, self.result, self.filters, self.succeeded = tests, result, filters, succeeded
        self.text = result.text or ""
        actors = [each for each in script.commands if each in tests or each.program not in INCIDENTAL]
        self.is_all_theirs = len(actors) == len(tests) and tests[-1].program != "git"
        self.ends_with_theirs = actors[-1] in tests
        self.is_one_command = len(actors) == 1
        self.ends_script = script.commands[-1] in tests
        self.is_cut = filters.cuts_end(self.text)

    def verdict(self, summaries: list[SummaryLine]) -> TestVerdict | None:
        lines = summaries if self.is_all_theirs else _about_tests(summaries)
        nested = _may_nest(self.tests, self.succeeded) and not self.is_cut
        stated = _from_summaries(lines, succeeded=self.succeeded, nested=nested)
        if stated and all(line.weight != "whole" for line in lines):
            # These lines are about some tests only, and a filter may have dropped the others.
            if stated.outcome == "passed" and (self.is_cut or self.filters.hides_failures()):
                return None if self.succeeded else self.trouble(filtered=True)
            if stated.outcome == "empty" and self.shows_only_some_packages():
                return self.of_other_packages(lines)
        if self.result.interrupted or self.result.process is not None:
            return stated
        if stated is None:
            return self.without_summary() if self.ends_with_theirs else None
        if stated.outcome == "passed" and len(lines) < len(self.tests) and not self.succeeded:
            return self.with_a_summary_missing(stated, summaries)
        return stated

    def with_a_summary_missing(self, passed: TestVerdict, summaries: list[SummaryLine]) -> TestVerdict | None:
        """Returns the verdict where one of several test commands printed no summary, and the rest passed."""
        is_unexplained = self.result.exit_code and all(line.meaning != "failed" for line in summaries)
        return self.trouble(filtered=self.filters.drops_end()) or (None if is_unexplained else passed)

    def trouble(self, *, filtered: bool) -> TestVerdict | None:
        """Returns a failure if the output ends in a failed test's mark or a crash."""
        line = trouble_in(self.text, filtered=filtered) if self.ends_with_theirs else None
        return TestVerdict("failed", line) if line else None

    def without_summary(self) -> TestVerdict | None:
        """Returns what a runner says that is not in the table. It may exit with 0 whatever it counted."""
        text, drops_end = self.text, self.filters.drops_end()
        if tally := len(text) > _FEW_WORDS and closing_tally(text):
            is_trusted = tally[0] != "passed" or (self.is_one_command and not self.trouble(filtered=True))
            if tally[0] == "failed" or (is_trusted and not drops_end):
                return TestVerdict(*tally)
        if self.succeeded:
            return None
        plain = plain_verdict(text) if self.is_all_theirs and not drops_end else None
        # A bare "passed" may be an `echo`'s.
        if plain and (plain != "passed" or self.ends_script or re.search(r"\d", text)):
            return TestVerdict(plain, text[-80:])
        return self.trouble(filtered=drops_end)

    def shows_only_some_packages(self) -> bool:
        """Returns whether what is left of a long run may be only its packages without tests."""
        text, filters = self.text, self.filters
        starts_midline = re.match(r"(?!ok|\?).*\[no test", text)
        is_cut = self.is_cut or filters.cuts_start(text) or is_abridged(self.result)
        if not (filters.searches or is_cut or starts_midline):
            return False
        # Cargo ends with the tests in the documentation, of which there are often none.
        if " 0 ignored; 0 measured; 0 filtered out" in text:
            return "Finished " not in text
        if "No tests to run" in text:
            return text.count(" SUCCESS [") > 1
        idle = text.count("[no test")
        return idle > 1 or (idle == 1 and any(word.endswith("...") for word in self.tests[-1].words))

    def of_other_packages(self, lines: list[SummaryLine]) -> TestVerdict | None:
        if self.succeeded and "[no tests to run]" in self.text:
            return TestVerdict("hidden")  # Go exits with 0 though `-run` matched nothing anywhere.
        others = [line for line in lines if line.meaning != "empty"]
        return _from_summaries(others, succeeded=self.succeeded, nested=False)


def _about_tests(summaries: list[SummaryLine]) -> list[SummaryLine]:
    """Returns the lines without errors that may be another command's, as in `npm test && npm run lint`."""
    ran = bool(from_runners(summaries))

    def is_about_tests(hint: SummaryLine) -> bool:
        task = re.search(_FAILED_TASK, hint.line)
        # Automake's `make check` fails in `check-am`.
        may_be_tests = task is None or task[1].startswith("check")
        return re.search(TESTS_FAILED, hint.line) is not None or (may_be_tests and not ran)

    return [each for each in summaries if each.weight != "hint" or is_about_tests(each)]


def _may_nest(tests: Sequence[ShellCommand], succeeded: bool) -> bool:
    """Returns whether failures before a closing pass can only be the output of tests that run other tests."""
    if any(test.repeated or any(word.endswith(".sh") for word in test.words[:2]) for test in tests):
        return False
    return succeeded or (len(tests) == 1 and tests[0].program == "pytest")


def _from_summaries(summaries: Sequence[SummaryLine], *, succeeded: bool, nested: bool) -> TestVerdict | None:
    line = deciding(summaries, succeeded=succeeded, nested=nested)
    if line is None:
        return None
    if line.meaning == "aborted":
        return TestVerdict("unclear" if succeeded else "failed", line.line)
    return TestVerdict("unclear" if line.meaning == "stopped" else line.meaning, line.line)


def _with_exit_code(
    stated: TestVerdict | None, result: ToolResult, *, proved: bool, to_blame: bool
) -> TestVerdict:
    """Returns the verdict, given what the output states and how the process ended.

    `proved` says that a success of the process is the tests' own, and `to_blame` that a failure is.
    """
    code, outcome = result.exit_code, stated.outcome if stated else None
    if stated and result.interrupted and "cancelled" in stated.line:
        return TestVerdict("unclear", stated.line)  # Node counts the tests that the timeout stopped.
    if stated and outcome in ("failed", "unclear"):
        return stated
    if result.process is not None:
        return TestVerdict("running")
    if result.interrupted or (code in _KILLED and to_blame and not (stated and code == _BROKEN_PIPE)):
        return TestVerdict("unclear", exit_code=code)
    if stated and outcome == "empty":
        return stated
    if code or (result.errored and code is None):
        return _after_failure(stated, code, to_blame=to_blame)
    return stated if stated and not result.cut else _after_success(result, proved=proved)


def _after_failure(stated: TestVerdict | None, code: int | None, *, to_blame: bool) -> TestVerdict:
    if to_blame and code not in _KILLED:
        return TestVerdict("empty" if code in _NOT_FOUND and not stated else "failed", exit_code=code)
    return stated or TestVerdict("unclear", exit_code=code)


def _after_success(result: ToolResult, *, proved: bool) -> TestVerdict:
    if proved and result.exit_code == 0:
        return TestVerdict("passed", exit_code=0)
    return TestVerdict("silent" if proved and result.shows_failure and result.text is not None else "hidden")


def _lines_of_rounds(
    summaries: list[SummaryLine], rounds: Sequence[Sequence[ShellCommand]]
) -> Sequence[list[SummaryLine] | None]:
    """Returns the lines that belong to each round, or None where that cannot be told."""
    if len(rounds) == 1:
        return [summaries]
    closing = [each for each in summaries if each.weight == "whole"]
    for candidates in (closing, from_runners(summaries)):
        if len(candidates) == sum(map(len, rounds)):
            remaining = iter(candidates)
            shares = [[next(remaining) for _ in tests] for tests in rounds]
            # Bun and Vitest count errors outside tests after their totals.
            shares[-1] += [
                each for each in from_runners(summaries) if each.position > candidates[-1].position
            ]
            return shares
    if all(each.meaning == "passed" for each in summaries):
        return [summaries for _ in rounds]
    return [*(None for _ in rounds[1:]), closing[-1:] or None]
