"""What test runners say about their own runs."""

import re
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from otel_evals.coding.forms import FORMS, Outcome, Said, Weight


class Summary(NamedTuple):
    position: int
    said: Said
    line: str
    weight: Weight


# What task runners and loggers put before a line: `[INFO] `, `[test:ci] `, `web:test: `, `app-1  | `.
_PREFIX = r"(?m)^[ \t]*(?:\[[\w:./@-]{1,60}\] +|[\w@/.-]{1,60}[: ]test[\w:-]{0,30}: +|[\w.-]{1,60} +\| )?"
_ESCAPES = r"\x1b\[[0-9;?]*[A-Za-z]"
# mini-swe-agent and Gemini CLI put these on the output's first line.
_ENVELOPE = r"(?m)</?output>|^(?:Output|Stdout|Stderr): "
_BAD = (
    "failed",
    "failure",
    "failures",
    "failing",
    "error",
    "errors",
    "exceptions",
    "timed",
    "falhou",
    "falharam",
)
_GOOD = ("passed", "passing", "xpassed", "xfailed", "flaky", "passou", "passaram")
_IDLE = ("skipped", "deselected", "total", "warning", "warnings", "todo", "pending", "ignored")
_COUNT = re.compile(r"(?<![\w.])(\d{1,9}) (?:(?:sub)?test(?:e?s|e)? )?([a-z]+)")
# What outweighs what, and whether as a mere hint: `BUILD SUCCESS` and `OK` are also said of no tests.
_RANKS: tuple[tuple[Said, bool], ...] = (
    *(("failed", False), ("failed", True), ("stopped", False)),
    *(("passed", False), ("empty", False), ("passed", True), ("empty", True)),
)
_SHORT = 200
_LONGEST_LINE = 1000
_CRASH = (
    r"(?m)^(?:E {3}|INTERNALERROR>|(?:Import|ModuleNotFound|Syntax|Indentation|Assertion)Error\b"
    r"|Error: Cannot find module|Segmentation fault|Fatal Python error: "
    r"|no required module |go: (?!downloading)"
    r"|\S+\.go:\d+:\d+: |\S+:\d+(?::\d+)?: (?:fatal )?error: "
    r"|(?:PHP )?(?:Fatal|Parse) error: ).*"
)
_EXCEPTION = r"(?m)^[\w.]+(?:Error|Exception|ImproperlyConfigured)(?: \[\w+\])?(?:: .*)?$"
_LAST_WORDS = r'(?m)^(?:error: | +at .*:\d+| +File ".*", line \d).*(?=(?:\n.*){0,4}\s*\Z)'
_PLAIN_FAILURE = (
    r"(?i)^\W*(?:(?:some |the |os )?teste?s? )?(?:fail(?:ed|ure|ures|s)?|falh\w+|error|erro)\b"
    r"(?![:= ]+0\b|:\w)"
    r"|\b(?:fail(?:ed|ures)?|errors)\"?[:=] ?[1-9]|\"(?:passed|success|ok)\": ?false"
    r"|\"(?:status|result|outcome)\": ?\"(?:fail|error)|(?<!no )(?<!0 )\btests? (?:have )?failed"
)
_PLAIN_SUCCESS = (
    r"(?i)^\W*(?:(?:all |todos os )?(?:\d+ )?teste?s? )?(?:pass(?:ed)?|passou|passaram|success)\b"
    r"(?![:= \"]+(?:0|f))"
    r"|\bpass(?:ed)?\"?[:=] ?(?:[1-9]|true)|\"success\": ?true"
    r"|\"(?:status|result|outcome)\": ?\"(?:pass|success)"
)


def summaries_in(output: str) -> list[Summary]:
    """Every line that tells how tests went, in order."""
    text, found = _plain(output), []
    for form in FORMS:
        if form.needle in text:
            for match in _compiled(form.pattern).finditer(text):
                if said := form.said or _meaning(match):
                    end = text.find("\n", match.end())
                    line = " ".join(text[match.start() : end if end >= 0 else None].split()).strip("= ")
                    found.append(Summary(match.start(), said, line, form.weight))
    # Go says `ok` of a package whose tests were all skipped.
    if "--- SKIP: " in text and "--- PASS: " not in text and text.lstrip().startswith("=== RUN"):
        found = [each._replace(said="empty") if each.said == "passed" else each for each in found]
    return sorted(found)


def from_runners(summaries: Sequence[Summary]) -> list[Summary]:
    return [summary for summary in summaries if summary.weight != "hint"]


def deciding(summaries: Sequence[Summary], *, succeeded: bool, nested: bool) -> Summary | None:
    """The line that speaks for all. `nested` says that tests may have printed other tests' failures."""
    if not summaries:
        return None
    if nested and all(each.said != "stopped" for each in summaries[-2:]):
        for last in from_runners(summaries)[-1:]:
            if (last.said, last.weight) == ("passed", "whole"):
                return last
    if succeeded:
        summaries = [each for each in summaries if each.weight != "hint" or each.said == "passed"]
    for said, hinted in _RANKS:
        if alike := [each for each in summaries if each.said == said and (each.weight == "hint") == hinted]:
            return max(alike, key=_telling)
    return None


def _telling(summary: Summary) -> tuple[bool, bool, int]:
    return summary.weight == "whole", any(map(str.isdigit, summary.line)), summary.position


def crash_in(output: str, *, filtered: bool) -> str | None:
    """A line of a crash or a compiler's error. Passing tests print these too, so any summary outweighs it."""
    ending = _plain(output[-_LONGEST_LINE:])
    match = re.search(_CRASH, ending)
    # Where `head` or `grep` cut the summary off, any other exception may be one that a test logged.
    if match is None and not filtered:
        match = re.search(_EXCEPTION, ending) or re.search(_LAST_WORDS, ending)
    return match[0] if match else None


def plain_verdict(output: str) -> Outcome | None:
    """What a result in no runner's form says: `3 passed`, `FAILED`, `{"failed": 2}`."""
    if len(output) > _SHORT:
        lines = [line.strip(" =") for line in output[-5 * _SHORT :].split("\n")[1:]]
        if output.startswith('{"') and re.search(_PLAIN_FAILURE, output[:_SHORT].partition("\n")[0]):
            return "failed"
        return _counted(" ".join(line for line in lines if _COUNT.match(line)))
    if said := _counted(output):
        return said
    if re.match(r"(?i)\W*(?:no tests? (?:were )?(?:found|ran|collected)|nenhum teste)", output):
        return "empty"
    if output == "false" or re.search(_PLAIN_FAILURE, output):
        return "failed"
    return "passed" if re.search(_PLAIN_SUCCESS, output) else None


def _plain(output: str) -> str:
    """Without colours and envelopes, and with no line or gap on which a pattern could spend long."""
    lines = re.sub(_ENVELOPE, "\n", re.sub(_ESCAPES, "", output)).splitlines()
    text = "\n".join(line[:_LONGEST_LINE].rstrip() for line in lines)
    return re.sub(r"\n{3,}", "\n\n", re.sub(r"[ \t]{9,}", " " * 8, text))


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(_PREFIX + pattern)


def _meaning(match: re.Match[str]) -> Said | None:
    groups = match.groupdict()
    if counts := groups.get("counts"):
        only_idle = all(word in _IDLE for _, word in _COUNT.findall(counts))
        return _counted(counts) or ("empty" if only_idle else None)
    if any((groups.get(name) or "").strip("0") for name in ("failed", "failed2")):
        return "failed"
    ran = groups.get("passed") or groups.get("total")
    return "empty" if ran in ("0", groups.get("skipped") or "0") else "passed"


def _counted(text: str) -> Outcome | None:
    said: Outcome | None = None
    for number, word in _COUNT.findall(text):
        if word in _BAD and int(number):
            return "failed"
        if word in _GOOD:
            said = "passed" if int(number) else said or "empty"
    return said
