"""What test runners say about their own runs."""

import re
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from otel_evals.coding.test_runs.summary_patterns import PHRASES, Meaning, Tally, Weight


class SummaryLine(NamedTuple):
    position: int
    meaning: Meaning
    line: str
    weight: Weight


# What task runners and loggers put before a line: `[INFO] `, `[test:ci] `, `web:test: `, `app-1  | `.
_PREFIX = r"(?m)^[ \t]*(?:\[[\w:./@-]{1,60}\] +|[\w@/.-]{1,60}[: ]test[\w:-]{0,30}: +|[\w.-]{1,60} +\| )?"
_ESCAPES = r"\x1b\[[0-9;?]*[A-Za-z]"
# A progress line starts anew when the cursor goes back to the first column.
_FIRST_COLUMN = "\x1b[1G"
# mini-swe-agent and Gemini CLI put these on the output's first line.
_ENVELOPE = r"(?m)</?output>|^(?:Output|Stdout|Stderr): "
_BAD = (
    "fail",
    "failed",
    "failure",
    "failures",
    "failing",
    "error",
    "errors",
    "errored",
    "crashed",
    "exceptions",
    "timed",
    "falhou",
    "falharam",
)
_GOOD = ("passed", "passing", "xpassed", "xfailed", "flaky", "passou", "passaram")
_IDLE = ("skipped", "deselected", "total", "warning", "warnings", "todo", "pending", "ignored")
COUNT = re.compile(r"(?<![\w.])(\d{1,9}) (?:(?:sub)?test(?:e?s|e)? )?([a-z]++)(?!: *\d)")
# What outweighs what, and whether as a mere hint: `BUILD SUCCESS` and `OK` are also said of no tests.
_RANKS: tuple[tuple[Meaning, bool], ...] = (
    *(("failed", False), ("failed", True), ("aborted", False), ("stopped", False)),
    *(("passed", False), ("empty", False), ("passed", True), ("empty", True)),
)
_LONGEST_LINE = 1000
_GO_EVENT = r'(?m)^\{(?>.*?"Output":")(.*?)(?:\\n)?"[,}].*$'
_GRADLE_TESTED = r"(?m)^> Task \S*:(?:test|(?!compile)\w+Test)(?: UP-TO-DATE| FROM-CACHE)?$"


def summaries_in(output: str) -> list[SummaryLine]:
    """Every line that tells how tests went, in order."""
    text, found = plain(output), []
    for phrase in PHRASES:
        if phrase.needle in text:
            for match in _compiled(phrase.pattern).finditer(text):
                if meaning := phrase.meaning or _meaning_of(match):
                    end = text.find("\n", match.end())
                    line = " ".join(text[match.start() : end if end >= 0 else None].split()).strip("= ")
                    found.append(SummaryLine(match.start(), meaning, line, phrase.weight))
    if _all_skipped(text):
        found = [each._replace(meaning="empty") if each.meaning == "passed" else each for each in found]
    if "> Task " in text and re.search(_GRADLE_TESTED, text):
        found = [each for each in found if each.meaning != "empty" or not each.line.startswith("> Task ")]
    return sorted(found)


def _all_skipped(text: str) -> bool:
    """Go and CTest count skipped tests as passed."""
    if "--- SKIP: " in text:
        return "--- PASS: " not in text and text.lstrip().startswith("=== RUN")
    skipped = text.count(" (Skipped)")
    return skipped > 0 and f" 0 tests failed out of {skipped}\n" in text


def from_runners(summaries: Sequence[SummaryLine]) -> list[SummaryLine]:
    return [summary for summary in summaries if summary.weight != "hint"]


def deciding(summaries: Sequence[SummaryLine], *, succeeded: bool, nested: bool) -> SummaryLine | None:
    """The line that speaks for all. `nested` says that tests may have printed other tests' failures."""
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
    """Without colours and envelopes, and with no line or gap on which a pattern could spend long."""
    colourless = re.sub(_ESCAPES, "", output.replace(_FIRST_COLUMN, "\n"))
    lines = re.sub(_ENVELOPE, "\n", colourless).splitlines()
    text = "\n".join(line[:_LONGEST_LINE].rstrip() for line in lines)
    if '"Output":"' in text:
        text = re.sub(_GO_EVENT, lambda event: event[1].replace("\\t", "\t"), text)
    return re.sub(r"\n{3,}", "\n\n", re.sub(r"[ \t]{9,}", " " * 8, text))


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


def tally_of(text: str) -> Tally | None:
    meaning: Tally | None = None
    for number, word in COUNT.findall(text):
        if word in _BAD and int(number):
            return "failed"
        if word in _GOOD:
            meaning = "passed" if int(number) else meaning or "empty"
    return meaning
