"""Reads what output says when it holds no known runner's summary."""

import re

from otel_evals.coding.test_runs.summaries import COUNT, plain, tally_of
from otel_evals.coding.test_runs.summary_patterns import CountedOutcome

_SHORT = 200
_ENDING = 1000
_CLOSING_LINES = 4
# How runners mark one test as failed, whatever their language.
_FAILED_TEST = (
    r"(?m)^[ \t]*(?:[✖✗✘×✕] +(?!\d+ problem)\S.*|(?:> Task \S+|\S+|\S.* (?:---|\.\.\.)) FAILED"
    r"|\S.*\*\*\*(?:Failed|Exception|Timeout)\b.*|(?:FAIL|SIG[A-Z]+|TIMEOUT) \[ *\d.*"
    r"|(?:FAIL(?:ED|URE)?:|Failure/Error:|\d+\) (?:Failure|Error):|rspec \./|not ok\b(?!.*# *TODO)).*"
    r"|(?:[Ff]ailures|ERRORS|Fail(?:ed|ing) (?:examples|tests|scenarios)"
    r"|There (?:was|were) \d+ (?:failure|error)s?):"
    r"|# +(?:Failed test|Looks like you failed) .*|Failure(?:: \w+\(| -> ).*|\S+:\d+: (?:Failure|ERROR: .*)"
    r"|\d+\) (?:doc)?test .* \([\w.]+\)|\d+\) .*(?=\n+ +(?:[✓✔] |\d+ passing))"
    r"|(?:\S+\.py )?(?=[sxSFE]*\.)[.sxS]*[FE][.sxSFE]*(?: +\d+ / \d+ \(.*)?)$"
)
# The same in a column of its own: `1/6 adds   FAIL   0.01s`, `adds ... FAILED (1ms)`, `adds | FAIL |`.
_FAILED_COLUMN = (
    r"(?m)^(?!.*(?:[✓✔]|\b(?:OK|ok|PASS|PASSED)\b))(?:.*(?:  |\| |\.\.\. ?))?"
    r"FAIL(?:ED)?(?:  (?! *0\b(?!\.))| \|| \(|$).*"
)
_CRASH = (
    r"(?m)^(?:E {3}|INTERNALERROR>|Error: Cannot find module|no required module |go: (?!downloading)"
    r"|(?:\S*sh: .*)?(?:Segmentation fault|Aborted +\(core dumped\))|[.sxFE]*Fatal Python error: "
    r"|(?:\S+\.py |\S+::\S+ )[.sxFE]*Fatal Python error: | +process didn't exit successfully: "
    r"|\S+\.go:\d+:\d+: |\S+:\d+(?::\d+)?: (?:(?:fatal )?error: |syntax error)"
    r"|(?:PHP )?(?:Fatal|Parse) error: |mise ERROR |error: (?:SyntaxError|.*\n +--> )"
    r"|\*\* \((?:Syntax|Compile|TokenMissing)Error\) |Execution (?:halted|of \S+ aborted)"
    r"| ?Exception during run: |[1-9]\d* errors?$).*"
)
_FATAL_EXCEPTION = (
    r"(?m)^(?:(?:Import|ModuleNotFound|Indentation)Error\b|#? *(?:(?:Syntax|Assertion)Error\b(?![,\w]| +#)"
    r"|Error: expect\(|code: 'ERR_(?:ASSERTION|TEST_FAILURE)')).*"
)
# Node's runner lists its failures after the summary, so `tail` keeps only the last error's properties.
_PROPERTIES = r"(?m)^ {4}(?:\w+: .*|[\]}])(?=\n  \}\s*\Z)"
_EXCEPTION = r"(?m)^[\w.]+(?:Error|Exception|ImproperlyConfigured)(?: \[\w+\])?(?:: .*)?$"
_LAST_WORDS = (
    r'(?m)^(?:error: | +at .*:\d+| +File ".*", line \d| +thrown in \S+ on line ).*(?=(?:\n.*){0,4}\s*\Z)'
)
_WENT_ON = r"(?m)^(?:.* \.\.\. ok|ok|\.{3,}|PASSED .*|.* PASSED(?: .*)?|\s*[✓✔] .*)$"
_LABELLED_COUNT = r"\b([a-z]+)(?: tests)?\"? ?[:=] *(\d{1,9})\b"
_SHARE_PASSED = r"(\d+)(?: ?/ ?| (?:out )?of )(\d+) (?:tests? )?pass"
_PLAIN_FAILURE = (
    r"(?i)^\W*(?:(?:some |the |os )?teste?s? )?(?:fail(?:ed|ure|ures|s)?|falh\w+|error|erro)\b"
    r"(?![:= ]+0\b|:\w)"
    r"|\b(?:fail(?:ed|ures)?|errors)\"?[:=] ?[1-9]|\"(?:passed|success|ok)\": ?false"
    r"|\"(?:status|result|outcome)\": ?\"(?:fail|error)|(?<!no )(?<!0 )\btests? (?:have )?failed"
)
_PLAIN_NONE_RAN = r"(?i)\"(?:passed|total|tests|tests_?run|numTotalTests)\": ?0\b(?!\.)"
_PLAIN_SUCCESS = (
    r"(?i)^\W*(?:(?:all |todos os )?(?:\d+ )?teste?s? )?(?:pass(?:ed)?|passou|passaram|success)\b"
    r"(?![:= \"]+(?:0|f))"
    r"|\bpass(?:ed)?\"?[:=] ?(?:[1-9]|true)|\"success\": ?true"
    r"|\"(?:status|result|outcome)\": ?\"(?:pass|success)"
)


def trouble_in(output: str, *, filtered: bool) -> str | None:
    """Returns a line of a failed test, a crash or a compiler's error. Passing tests print these too."""
    text = plain(output if len(output) < 4 * _ENDING else f"{output[:_ENDING]}\n{output[-3 * _ENDING :]}")
    if match := re.search(_FAILED_TEST, text) or re.search(_FAILED_COLUMN, text) or re.search(_CRASH, text):
        return match[0].strip().partition("\n")[0]
    ending = text[-_ENDING:]
    # Where `head` or `grep` cut the summary off, most exceptions may be ones that a test logged.
    for pattern in (_FATAL_EXCEPTION, *(() if filtered else (_EXCEPTION, _LAST_WORDS, _PROPERTIES))):
        for match in list(re.finditer(pattern, ending))[-1:]:
            if not re.search(_WENT_ON, ending[match.end() :]):
                return match[0].strip()
    return None


def closing_tally(output: str) -> tuple[CountedOutcome, str] | None:
    """Returns the tally and the line with which a home-made runner ends, such as `1/2 tests passed`."""
    lines = [line.strip() for line in plain(output[-_ENDING:]).split("\n") if line.strip(" =-")]
    tallies = [(tally, line) for line in lines[-_CLOSING_LINES:] if (tally := _line_tally(line.lower()))]
    return min(tallies, key=lambda tally: ("failed", "passed", "empty").index(tally[0]), default=None)


def _line_tally(line: str) -> CountedOutcome | None:
    if share := re.search(_SHARE_PASSED, line):
        return "failed" if share[1] != share[2] else "passed" if share[1].strip("0") else "empty"
    if re.match(r"\W*(?:some|[1-9]\d*(?: (?:out )?of \d+)?) tests? failed", line):
        return "failed"
    if percent := re.fullmatch(r"([\d.]+)% passed", line):
        return "passed" if percent[1] == "100" else "failed"
    if re.fullmatch(r"\W*all (?:[1-9]\d* )?tests passed\W*", line):
        return "passed"
    # A logger's `retried 3, failed: 1` is no tally, which names tests or passes, or holds nothing else.
    if not re.search(r"\bpass|\btests\b|^failed: +\d+$", line):
        return None
    turned = [f"{number} {word}" for word, number in re.findall(_LABELLED_COUNT, line)]
    return tally_of(", ".join([line, *turned]))


def plain_verdict(output: str) -> CountedOutcome | None:
    """Returns what a result in no runner's form says: `3 passed`, `FAILED`, `{"failed": 2}`."""
    if len(output) > _SHORT:
        lines = [line.strip(" =") for line in output[-_ENDING:].split("\n")[1:]]
        if output.startswith('{"') and re.search(_PLAIN_FAILURE, output[:_SHORT].partition("\n")[0]):
            return "failed"
        return tally_of(" ".join(line for line in lines if COUNT.match(line)))
    if tally := tally_of(output):
        return tally
    if re.match(r"(?i)\W*(?:no tests? (?:were )?(?:found|ran|collected)|nenhum teste)", output):
        return "empty"
    if output == "false" or re.search(_PLAIN_FAILURE, output):
        return "failed"
    if re.search(_PLAIN_NONE_RAN, output):
        return "empty"
    return "passed" if re.search(_PLAIN_SUCCESS, output) else None
