"""How a call's tests went, from its exit code and its runner's own words."""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

from otel_evals.coding.commands import BYSTANDERS, SEARCHERS, Command, Script, has_option, operands
from otel_evals.coding.forms import Said
from otel_evals.coding.replies import Reply
from otel_evals.coding.summaries import Summary, crash_in, plain_verdict, summaries_in

Result = Literal[
    "passed",
    "failed",
    "empty",  # no test ran
    "blocked",  # the tests failed, or a command before them did and they never ran
    "silent",  # no error, and no verdict recorded
    "masked",  # the same, but an error would have been hidden, as by a pipe
    "unclear",  # an error that may or may not be the tests'
    "running",
]
_KILLED = (124, 130, 137, 141, 143, -9, -15)
_NOT_FOUND = (126, 127)
_SETTING_UP = ("cd", "pushd", "source", ".", "conda", "nvm", "mkdir")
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
    if said is None and not reply.interrupted and (plain := plain_verdict(text)):
        said = Verdict(plain, text[-80:])
    if errored and reply.process is None and not reply.exit_code and (said is None or said.result != "empty"):
        return said if said and said.result == "failed" else Verdict("failed")
    return _weighed(said, reply, errored, proved=True, to_blame=True)


def shell_verdicts(
    script: Script, rounds: Sequence[Sequence[Command]], reply: Reply, errored: bool
) -> list[Verdict]:
    """One verdict for each round of test commands. Edits part the rounds of a script."""
    shares = _shared_out(summaries_in(reply.text or ""), rounds)
    return [_round_verdict(script, *share, reply, errored) for share in zip(rounds, shares, strict=True)]


def _round_verdict(
    script: Script, tests: Sequence[Command], summaries: list[Summary] | None, reply: Reply, errored: bool
) -> Verdict:
    text = reply.text or ""
    suspects = [each for each in script.blamed if each.program not in _SETTING_UP and not _found(each, text)]
    proved, to_blame = all(test in script.proved for test in tests), bool(suspects) and suspects[-1] in tests
    if (code := _echoed_code(tests, text)) is not None:
        reply, errored, suspects, proved, to_blame = Reply(text, code), False, [], True, True
    succeeded, lines = proved and reply.exit_code == 0, summaries or []
    alone = all(command in tests or command.program in BYSTANDERS for command in script.commands)
    # A compiler's or task runner's error may be another command's, as in `npm test && npm run lint`.
    if not alone and any(line.distinctive for line in lines):
        lines = [line for line in lines if line.distinctive]
    said = _overall(lines, succeeded)
    if said is None and alone and not succeeded and not reply.interrupted and reply.process is None:
        said = _loosely_said(text, script, tests)
    verdict = _weighed(said, reply, errored, proved=proved, to_blame=to_blame)
    if verdict.result == "failed" and to_blame and suspects[:1] and suspects[0] not in tests:
        return verdict if any(line.distinctive for line in lines) else verdict._replace(result="blocked")
    if verdict.result in ("silent", "masked") and (summaries is None or tests[-1].background):
        return Verdict("unclear" if summaries is None else "running")
    return verdict


def _loosely_said(text: str, script: Script, tests: Sequence[Command]) -> Verdict | None:
    plain = plain_verdict(text)
    # A bare "passed" may be an `echo`'s.
    if plain and (plain != "passed" or script.commands[-1] in tests or re.search(r"\d", text)):
        return Verdict(plain, text[-80:])
    crash = crash_in(text, filtered=any(each.program in (*SEARCHERS, "head") for each in script.commands))
    return Verdict("failed", crash) if crash else None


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
            chosen = max(
                alike, key=lambda each: (each.final, any(map(str.isdigit, each.line)), each.position)
            )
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


def _found(command: Command, text: str) -> bool:
    """Whether it is a `grep` whose find is in the output, so that it did not fail."""
    arguments = command.words[1:]
    if command.program not in SEARCHERS or has_option(arguments, "cq"):
        return False
    if has_option(arguments, "v"):
        return True
    sought = "".join(operands(arguments, ("-A", "-B", "-C", "-m"))[:1])
    return any(len(each) > 3 and each in text for each in re.split(r"\\?\|", sought))


def _echoed_code(tests: Sequence[Command], text: str) -> int | None:
    """The exit code that `echo "exit: $?"` printed."""
    if len(tests) != 1 or (label := tests[0].echoed_status) is None:
        return None
    codes = re.findall(rf"(?m)^{re.escape(label.strip())} ?(\d{{1,3}})\s*$", text)
    return int(codes[-1]) if codes else None
