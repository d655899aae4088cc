"""How a call's tests went, from its exit code and its runner's own words."""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

from otel_evals.coding.commands import SEARCHERS, Command, Script, has_option, operands
from otel_evals.coding.replies import Reply
from otel_evals.coding.summaries import Said, Summary, plain_verdict, summaries_in

Result = Literal[
    "passed",
    "failed",
    "empty",  # no test ran
    "silent",  # no error, and no verdict recorded
    "masked",  # the same, but an error would have been hidden, as by a pipe
    "unclear",  # an error that may or may not be the tests'
    "running",
]
_KILLED = (124, 130, 137, 141, 143, -9, -15)
_NOT_FOUND = (126, 127)
# A tool's whole result in a few words needs no table of runners.
_FEW_WORDS = 9


class Verdict(NamedTuple):
    result: Result
    line: str = ""
    """The output that says so."""
    exit_code: int | None = None


def tool_verdict(reply: Reply, errored: bool) -> Verdict:
    """For a tool that does nothing but run tests."""
    text = reply.text or ""
    summaries = summaries_in(text) if len(text) > _FEW_WORDS else []
    said = _overall(summaries, reply.exit_code == 0)
    if said is None and (plain := plain_verdict(text)):
        said = Verdict(plain, text[-80:])
    if errored and reply.process is None and not reply.exit_code and (said is None or said.result != "empty"):
        return said if said and said.result == "failed" else Verdict("failed")
    return _weighed(said, reply, errored, proved=True, to_blame=True)


def shell_verdicts(
    script: Script, rounds: Sequence[Sequence[Command]], reply: Reply, errored: bool
) -> list[Verdict]:
    """One verdict for each round of test commands. Edits part the rounds of a script."""
    text = reply.text or ""
    shares = _shared_out(summaries_in(text), rounds)
    suspects = [command for command in script.blamed if not _found_something(command, text)]
    verdicts = []
    for tests, summaries in zip(rounds, shares, strict=True):
        proved = all(test in script.proved for test in tests)
        # After an earlier command fails the tests do not run, which is no better.
        to_blame = bool(suspects) and suspects[-1] in tests
        own = reply
        if (code := _echoed_code(tests, text)) is not None:
            own, proved, to_blame = Reply(text, code), True, True
        said = _overall(summaries or [], proved and own.exit_code == 0)
        if said is None and len(rounds) == 1 and (plain := plain_verdict(text)):
            # A few loose words may be another command's.
            trusted = plain != "passed" or re.search(r"\d", text) or script.commands[-1] in tests
            said = Verdict(plain, text[-80:]) if trusted and not (proved and own.exit_code == 0) else None
        verdict = _weighed(said, own, errored and own is reply, proved=proved, to_blame=to_blame)
        if verdict.result in ("silent", "masked"):
            if summaries is None:
                verdict = Verdict("unclear")
            elif tests[-1].background:
                verdict = Verdict("running")
        verdicts.append(verdict)
    return verdicts


def shows_tests(output: str) -> bool:
    return any(summary.distinctive for summary in summaries_in(output))


def _weighed(said: Verdict | None, reply: Reply, errored: bool, *, proved: bool, to_blame: bool) -> Verdict:
    code = reply.exit_code
    if said and said.result == "failed":
        return said
    if reply.process is not None:
        return Verdict("running")
    if reply.interrupted or (code in _KILLED and to_blame and not (said and code == 141)):
        return Verdict("unclear", exit_code=code)
    if said and said.result == "empty":
        return said
    if code or (errored and code is None):
        if to_blame and code not in _KILLED:
            return Verdict("empty" if code in _NOT_FOUND and not said else "failed", exit_code=code)
        return said or Verdict("unclear", exit_code=code)
    if said and not reply.cut:
        return said
    if not proved:
        return Verdict("masked")
    return Verdict("passed", exit_code=0) if code == 0 else Verdict("silent")


def _overall(summaries: Sequence[Summary], succeeded: bool) -> Verdict | None:
    if not summaries:
        return None
    # Tests of test tools print failures of their own. A zero exit code and the last word outweigh them.
    if succeeded:
        last = next((each for each in reversed(summaries) if each.distinctive), None)
        if last and last.said == "passed" and last.final:
            return Verdict("passed", last.line)
        summaries = [each for each in summaries if each.distinctive or each.said == "passed"]
    # `BUILD SUCCESS` and `OK` are also said of no tests.
    ranks: tuple[tuple[Said, bool], ...] = (
        *(("failed", True), ("failed", False), ("passed", True)),
        *(("empty", True), ("passed", False), ("empty", False)),
    )
    for said, distinctive in ranks:
        if alike := [each for each in summaries if each.said == said and each.distinctive == distinctive]:
            chosen = max(alike, key=lambda each: (each.final, each.position))
            # The tail of a long run often shows only packages without tests.
            partial = (
                said == "empty" and distinctive and not chosen.final and "[no test files]" in chosen.line
            )
            return None if partial and len(alike) > 1 else Verdict(said, chosen.line)
    return None


def _shared_out(
    summaries: list[Summary], rounds: Sequence[Sequence[Command]]
) -> Sequence[list[Summary] | None]:
    """The lines that belong to each round, or None where that cannot be told."""
    if len(rounds) == 1:
        return [summaries]
    closing = [each for each in summaries if each.final]
    for candidates in (closing, [each for each in summaries if each.distinctive]):
        if len(candidates) == sum(map(len, rounds)):
            remaining = iter(candidates)
            return [[next(remaining) for _ in tests] for tests in rounds]
    if all(each.said == "passed" for each in summaries):
        return [summaries for _ in rounds]
    return [*(None for _ in rounds[1:]), closing[-1:] or None]


def _found_something(command: Command, text: str) -> bool:
    """Whether it is a `grep` whose find is in the output, so that it did not fail."""
    arguments = command.words[1:]
    if command.program not in SEARCHERS or has_option(arguments, "vcq"):
        return False
    sought = "".join(operands(arguments, ("-A", "-B", "-C", "-m"))[:1])
    return any(len(each) > 3 and each in text for each in re.split(r"\\?\|", sought))


def _echoed_code(tests: Sequence[Command], text: str) -> int | None:
    """The exit code that `echo "exit: $?"` printed."""
    if len(tests) != 1 or (label := tests[0].echoed_status) is None:
        return None
    codes = re.findall(rf"(?m)^{re.escape(label.strip())} ?(\d{{1,3}})\s*$", text)
    return int(codes[-1]) if codes else None
