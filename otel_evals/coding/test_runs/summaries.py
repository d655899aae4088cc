"""Finds the lines in which test runners say how their run went."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from itertools import groupby, repeat
from operator import itemgetter
from typing import NamedTuple

from ahocorasick import Automaton

from otel_evals.coding.test_runs.summary_patterns import PHRASES, CountedOutcome, Meaning, Phrase, Weight


class SummaryLine(NamedTuple):
    """A line of output that tells how tests went."""

    position: int
    meaning: Meaning
    line: str
    weight: Weight


# A newline is found much faster than `^`. After it comes what task runners and loggers put before a line:
# `[INFO] `, `[test:ci] `, `web:test: `, `app-1  | `.
_PREFIX = (
    r"(?m)\n[ \t]*"
    r"(?:(?:\[[\w:./@-]{1,60}+\] +){1,3}|[\w@/.-]{1,60}+[: ]test[\w:-]{0,30}: +|[\w.-]{1,60}+ ++\| )?"
)
_ESCAPES = r"\x1b\[[0-9;?]*[A-Za-z]"
# A progress line starts anew when the cursor goes back to the first column.
_FIRST_COLUMN = "\x1b[1G"
# mini-swe-agent and Gemini CLI put these on the output's first line.
_ENVELOPE = r"(?m)</?output>|O(?<=^O)utput: |S(?<=^S)td(?:out|err): "
_BAD = (
    *("fail", "failed", "failure", "failures", "failing", "error", "errors", "errored", "crashed"),
    *("exceptions", "timed", "falhou", "falharam"),
)
_GOOD = ("passed", "passing", "xpassed", "xfailed", "flaky", "passou", "passaram")
_IDLE = ("skipped", "deselected", "total", "warning", "warnings", "todo", "pending", "ignored")
COUNT = re.compile(r"(?<![\w.])(\d{1,9}) (?:(?:sub)?test(?:e?s|e)? )?([a-z]++)(?!: *\d)")
# What outweighs what, and whether as a mere hint: `BUILD SUCCESS` and `OK` are also said of no tests.
_RANKS: tuple[tuple[Meaning, bool], ...] = (
    *(("failed", False), ("failed", True), ("aborted", False), ("stopped", False)),
    *(("passed", False), ("empty", False), ("passed", True), ("empty", True)),
)
TESTS_FAILED = (
    r'[Tt]est (?:run )?failed|(?:\[|\d: |script ")[\w:-]*test[\w:-]*(?:" exited|\] ERROR task|\] Error \d)'
)
"""How task runners say that it was the tests that failed."""
_TEST_WORDS = ("pass", "fail", "test", "ok ", "ok\t", "example", "spec")
_LONGEST_LINE = 1000
_PHRASES_BY_NEEDLE = {
    needle: list(phrases) for needle, phrases in groupby(sorted(PHRASES, key=itemgetter(0)), itemgetter(0))
}
_GO_EVENT = r'(?m)^\{(?>.*?"Output":")(.*?)(?:\\n)?"[,}].*$'
_GRADLE_TESTED = r"(?m)^> Task \S*:(?:test|(?!compile)\w+Test)(?: UP-TO-DATE| FROM-CACHE)?$"


@lru_cache(maxsize=16)  # A run's last outputs are read more than once.
def summaries_in(output: str) -> Sequence[SummaryLine]:
    """Returns every line that tells how tests went, in order."""
    text, found = f"\n{plain(output)}", []
    starts: defaultdict[str, set[int]] = defaultdict(set)
    start = stop = 0
    for end, needle in _needles().iter(text):
        if end >= stop:
            start, stop = text.rfind("\n", 0, end), text.find("\n", end) % (len(text) + 1)
        starts[needle].add(start)
    for needle, line_starts in starts.items():
        for phrase in _PHRASES_BY_NEEDLE[needle]:
            for match in _matches(phrase, text, line_starts):
                if meaning := phrase.meaning or _meaning_of(match):
                    end = text.find("\n", match.end())
                    line = " ".join(text[match.start() : end if end >= 0 else None].split()).strip("= ")
                    found.append(SummaryLine(match.start(), meaning, line, phrase.weight))
    if _all_skipped(text):
        found = [each._replace(meaning="empty") if each.meaning == "passed" else each for each in found]
    if "> Task " in text and re.search(_GRADLE_TESTED, text):
        found = [each for each in found if each.meaning != "empty" or not each.line.startswith("> Task ")]
    return sorted(found)


def _matches(phrase: Phrase, text: str, line_starts: set[int]) -> Iterable[re.Match[str]]:
    """Returns the phrase's matches. Most begin on their needle's line, and are tried only there."""
    pattern = _compiled(phrase.pattern)
    if _begins_on_line_of(phrase.needle, phrase.pattern):
        return filter(None, map(pattern.match, repeat(text), line_starts))
    return pattern.finditer(text)


@cache
def _begins_on_line_of(needle: str, pattern: str) -> bool:
    consumed = re.sub(r"\[\^(?:\\.|[^]])*\]|\(\?<![^)]*\)", "", pattern)
    first_line, *others = re.split(r"\\[ns]", consumed)
    return not others or needle in first_line.replace("\\", "")


def _all_skipped(text: str) -> bool:
    """Returns whether every test was skipped, which Go and CTest count as a pass."""
    if "--- SKIP: " in text:
        return "--- PASS: " not in text and text.lstrip().startswith("=== RUN")
    skipped = text.count(" (Skipped)")
    return skipped > 0 and f" 0 tests failed out of {skipped}\n" in text


def shows_tests(output: str, *, strictly: bool) -> bool:
    """Returns whether the output is a test runner's. `strictly` leaves out what a linter may print too."""
    if strictly and not _is_about_tests(output):
        return False
    for summary in summaries_in(output):
        if summary.weight == "hint":
            if summary.meaning == "failed" and re.search(TESTS_FAILED, summary.line):
                return True
        elif not strictly or (summary.meaning != "empty" and _is_about_tests(summary.line)):
            return True
    return False


def _is_about_tests(text: str) -> bool:
    return any(map(text.lower().__contains__, _TEST_WORDS))


def from_runners(summaries: Sequence[SummaryLine]) -> list[SummaryLine]:
    """Returns the lines that only a test runner prints."""
    return [summary for summary in summaries if summary.weight != "hint"]


def deciding(summaries: Sequence[SummaryLine], *, succeeded: bool, nested: bool) -> SummaryLine | None:
    """Returns the line that speaks for all. With `nested`, tests may have printed other tests' failures."""
    if not summaries:
        return None
    if nested and all(each.meaning not in ("stopped", "aborted") for each in summaries[-2:]):
        for last in from_runners(summaries)[-1:]:
            if (last.meaning, last.weight) == ("passed", "whole"):
                return last
    if succeeded:
        summaries = [each for each in summaries if each.weight != "hint" or each.meaning == "passed"]
    for meaning, hinted in _RANKS:
        if alike := [
            each for each in summaries if each.meaning == meaning and (each.weight == "hint") == hinted
        ]:
            return max(alike, key=_informativeness)
    return None


def _informativeness(summary: SummaryLine) -> tuple[bool, bool, int]:
    return summary.weight == "whole", any(map(str.isdigit, summary.line)), summary.position


def plain(output: str) -> str:
    """Returns the output without colours and envelopes, and with no line or gap long enough to be slow."""
    text = re.sub(_ESCAPES, "", output.replace(_FIRST_COLUMN, "\n")) if "\x1b" in output else output
    if "utput>" in text or "Output: " in text or "Stdout: " in text or "Stderr: " in text:
        text = re.sub(_ENVELOPE, "\n", text)
    text = "\n".join([line[:_LONGEST_LINE].rstrip() for line in text.splitlines()])
    if '"Output":"' in text:
        text = re.sub(_GO_EVENT, lambda event: event[1].replace("\\t", "\t"), text)
    has_gaps = " " * 9 in text or "\t\t" in text or " \t " in text
    text = re.sub(r"[ \t][ \t]{8,}", " " * 8, text) if has_gaps else text
    return re.sub(r"\n\n\n+", "\n\n", text) if "\n\n\n" in text else text


@cache
def _needles() -> Automaton:
    """Returns the automaton that finds all the phrases' needles in one pass."""
    automaton = Automaton()
    for needle in _PHRASES_BY_NEEDLE:
        automaton.add_word(needle, needle)
    automaton.make_automaton()
    return automaton


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(_PREFIX + pattern)


def _meaning_of(match: re.Match[str]) -> Meaning | None:
    groups = match.groupdict()
    if counts := groups.get("counts"):
        # Remarks may come between the counts: `11 passed (1 slow), 1 failed`.
        if tally_of(match.string[match.end() : match.end() + _LONGEST_LINE].partition("\n")[0]) == "failed":
            return "failed"
        only_idle = all(word in _IDLE for _, word in COUNT.findall(counts))
        return tally_of(counts) or ("empty" if only_idle else None)
    if any((groups.get(name) or "").strip("0") for name in ("failed", "failed2")):
        return "failed"
    if groups.get("of") and int(groups["passed"]) < int(groups["of"]):
        return "failed"
    ran = groups.get("passed") or groups.get("total")
    return "empty" if ran in ("0", groups.get("skipped") or "0") else "passed"


def tally_of(text: str) -> CountedOutcome | None:
    """Returns what counts such as `3 passed, 1 failed` amount to."""
    meaning: CountedOutcome | None = None
    for number, word in COUNT.findall(text):
        if word in _BAD and int(number):
            return "failed"
        if word in _GOOD:
            meaning = "passed" if int(number) else meaning or "empty"
    return meaning
