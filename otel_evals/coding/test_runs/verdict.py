"""How a call's tests went, from its exit code and its runner's own words."""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

from msgspec.structs import replace

from otel_evals.coding.shell.commands import INCIDENTAL, Script, ShellCommand
from otel_evals.coding.test_runs.filters import OutputFilters, found
from otel_evals.coding.test_runs.generic_output import closing_tally, plain_verdict, trouble_in
from otel_evals.coding.test_runs.printed_exit_codes import echoed_code
from otel_evals.coding.test_runs.summaries import SummaryLine, deciding, from_runners, summaries_in
from otel_evals.coding.tool_results import ToolResult, is_abridged, printed

TestResult = Literal[
    "passed",
    "failed",
    "empty",  # no test ran
    "blocked",  # the tests failed, or a command before them did and they never ran
    "silent",  # no error, and no verdict recorded
    "masked",  # the same, but an error would have been hidden, as by a pipe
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
    result: TestResult
    line: str = ""
    """The output that says so."""
    exit_code: int | None = None


def tool_verdict(reply: ToolResult, errored: bool) -> TestVerdict:
    """For a tool that does nothing but run tests."""
    text = reply.text or ""
    summaries = summaries_in(text) if len(text) > _FEW_WORDS else []
    said = _overall(summaries, succeeded=reply.exit_code == 0, nested=reply.exit_code == 0)
    if said is None and not reply.interrupted and (plain := plain_verdict(text)):
        said = TestVerdict(plain, text[-80:])
    if errored and reply.process is None and not reply.exit_code and (said is None or said.result != "empty"):
        return said if said and said.result == "failed" else TestVerdict("failed")
    return _weighed(said, reply, errored, proved=True, to_blame=True)


def shell_verdicts(
    script: Script, rounds: Sequence[Sequence[ShellCommand]], reply: ToolResult, errored: bool
) -> list[TestVerdict]:
    """One verdict for each round of test commands. Edits part the rounds of a script."""
    shares = _shared_out(summaries_in(printed(reply.text or "")), rounds)
    return [_round_verdict(script, *share, reply, errored) for share in zip(rounds, shares, strict=True)]


def _round_verdict(
    script: Script,
    tests: Sequence[ShellCommand],
    summaries: list[SummaryLine] | None,
    reply: ToolResult,
    errored: bool,
) -> TestVerdict:
    text, filters = reply.text or "", OutputFilters.after(tests[-1], script)
    suspects = [each for each in script.blamed if each.program not in _SETTING_UP and not found(each, text)]
    proved, to_blame = all(test in script.proved for test in tests), bool(suspects) and suspects[-1] in tests
    if (code := echoed_code(script, tests, text)) is not None:
        reply, errored, suspects, proved, to_blame = ToolResult(text, code), False, [], True, True
    if filters.may_have_broken_pipe(reply.exit_code, text):
        reply = replace(reply, exit_code=_BROKEN_PIPE)
    reply = replace(reply, text=printed(text))
    said = _said(script, tests, summaries or [], reply, filters, succeeded=proved and reply.exit_code == 0)
    verdict = _weighed(said, reply, errored, proved=proved, to_blame=to_blame)
    if verdict.result == "failed" and to_blame and suspects[:1] and suspects[0] not in tests:
        return verdict if from_runners(summaries or []) else verdict._replace(result="blocked")
    if verdict.result in ("silent", "masked") and (summaries is None or tests[-1].background):
        return TestVerdict("unclear" if summaries is None else "running")
    return verdict


def _said(
    script: Script,
    tests: Sequence[ShellCommand],
    summaries: list[SummaryLine],
    reply: ToolResult,
    filters: OutputFilters,
    *,
    succeeded: bool,
) -> TestVerdict | None:
    """What the output says of these tests."""
    text = reply.text or ""
    actors = [each for each in script.commands if each in tests or each.program not in INCIDENTAL]
    lines = summaries if len(actors) == len(tests) else _about_tests(summaries)
    cut = filters.cuts_end(text)
    said = _overall(lines, succeeded=succeeded, nested=_may_nest(tests, succeeded) and not cut)
    if said and all(line.weight != "whole" for line in lines):
        if said.result == "passed" and (cut or filters.hides_failures()):
            trouble = trouble_in(text, filtered=True) if actors[-1] in tests and not succeeded else None
            return TestVerdict("failed", trouble) if trouble else None
        if said.result == "empty" and _shows_only_some_packages(tests[-1], reply, filters):
            if succeeded and "[no tests to run]" in text:
                return TestVerdict("masked")  # Go exits with 0 though `-run` matched nothing anywhere.
            others = [line for line in lines if line.meaning != "empty"]
            return _overall(others, succeeded=succeeded, nested=False)
    if reply.interrupted or reply.process is not None:
        return said
    if said is None and actors[-1] in tests:
        said = _tallied(text, alone=len(actors) == 1)
        if said and said.result != "failed" and filters.drops_end():
            said = None
    if succeeded:
        return said
    if said is None and actors[-1] in tests:
        return _loosely_said(
            text, filters, alone=len(actors) == len(tests), last=script.commands[-1] in tests
        )
    if said and said.result == "passed" and len(lines) < len(tests):
        # One of several test commands printed no summary.
        if actors[-1] in tests and (trouble := trouble_in(text, filtered=filters.drops_end())):
            return TestVerdict("failed", trouble)
        if reply.exit_code and all(line.meaning != "failed" for line in summaries):
            return None
    return said


def _about_tests(summaries: list[SummaryLine]) -> list[SummaryLine]:
    """A compiler's or task runner's error may be another command's, as in `npm test && npm run lint`."""
    ran = bool(from_runners(summaries))

    def is_about_tests(hint: SummaryLine) -> bool:
        task = re.search(_FAILED_TASK, hint.line)
        if task is None:
            return not ran
        # Automake's `make check` fails in `check-am`.
        return "test" in task[1].lower() or (task[1].startswith("check") and not ran)

    return [each for each in summaries if each.weight != "hint" or is_about_tests(each)]


def _shows_only_some_packages(test: ShellCommand, reply: ToolResult, filters: OutputFilters) -> bool:
    """What is left of a long run is often only its packages without tests, or Cargo's documentation."""
    text = reply.text or ""
    starts_midline = re.match(r"(?!ok|\?).*\[no test", text)
    cut = filters.cuts_start(text) or filters.cuts_end(text)
    if not (filters.searches or cut or starts_midline or is_abridged(reply)):
        return False
    if " 0 ignored; 0 measured; 0 filtered out" in text:
        return "Finished " not in text
    if "No tests to run" in text:
        return text.count(" SUCCESS [") > 1
    idle = text.count("[no test")
    return idle > 1 or (idle == 1 and any(word.endswith("...") for word in test.words))


def _tallied(text: str, *, alone: bool) -> TestVerdict | None:
    """A home-made runner may exit with 0 whatever it counted."""
    tally = closing_tally(text) if len(text) > _FEW_WORDS else None
    if tally is None or (tally[0] == "passed" and (not alone or trouble_in(text, filtered=True))):
        return None
    return TestVerdict(*tally)


def _loosely_said(text: str, filters: OutputFilters, *, alone: bool, last: bool) -> TestVerdict | None:
    plain = plain_verdict(text) if alone and not filters.drops_end() else None
    # A bare "passed" may be an `echo`'s.
    if plain and (plain != "passed" or last or re.search(r"\d", text)):
        return TestVerdict(plain, text[-80:])
    trouble = trouble_in(text, filtered=filters.drops_end())
    return TestVerdict("failed", trouble) if trouble else None


def _may_nest(tests: Sequence[ShellCommand], succeeded: bool) -> bool:
    """Whether failures before a closing pass can only be the output of tests that run other tests."""
    if any(test.repeated or any(word.endswith(".sh") for word in test.words[:2]) for test in tests):
        return False
    return succeeded or (len(tests) == 1 and tests[0].program == "pytest")


def _overall(summaries: Sequence[SummaryLine], *, succeeded: bool, nested: bool) -> TestVerdict | None:
    line = deciding(summaries, succeeded=succeeded, nested=nested)
    if line is None:
        return None
    if line.meaning == "aborted":
        return TestVerdict("unclear" if succeeded else "failed", line.line)
    return TestVerdict("unclear" if line.meaning == "stopped" else line.meaning, line.line)


def _weighed(
    said: TestVerdict | None, reply: ToolResult, errored: bool, *, proved: bool, to_blame: bool
) -> TestVerdict:
    code = reply.exit_code
    if said and reply.interrupted and "cancelled" in said.line:
        return TestVerdict("unclear", said.line)  # Node counts the tests that the timeout stopped.
    if said and said.result in ("failed", "unclear"):
        return said
    if reply.process is not None:
        return TestVerdict("running")
    if reply.interrupted or (code in _KILLED and to_blame and not (said and code == _BROKEN_PIPE)):
        return TestVerdict("unclear", exit_code=code)
    if said and said.result == "empty":
        return said
    if code or (errored and code is None):
        if to_blame and code not in _KILLED:
            return TestVerdict("empty" if code in _NOT_FOUND and not said else "failed", exit_code=code)
        return said or TestVerdict("unclear", exit_code=code)
    if said and not reply.cut:
        return said
    if not proved:
        return TestVerdict("masked")
    return TestVerdict("passed", exit_code=0) if code == 0 else TestVerdict("silent")


def _shared_out(
    summaries: list[SummaryLine], rounds: Sequence[Sequence[ShellCommand]]
) -> Sequence[list[SummaryLine] | None]:
    """The lines that belong to each round, or None where that cannot be told."""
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
