"""What test runners say about their own runs."""

import re
from functools import cache
from typing import Literal, NamedTuple

Said = Literal["passed", "failed", "empty"]


class Summary(NamedTuple):
    position: int
    said: Said
    line: str
    final: bool
    """It closes a run, where other lines are about one test, package or file."""
    distinctive: bool
    """Only a test runner prints this, so it shows that an unknown script ran tests."""


class _Form(NamedTuple):
    needle: str
    """Text in every match, so that most patterns are never compiled or tried."""
    pattern: str
    """It matches from a line's start. Groups count tests: `total`, `passed`, `skipped`, `failed...`."""
    said: Said | None = None
    """What it means whatever the counts."""
    final: bool = True
    distinctive: bool = True


_COUNTS = r"(?P<counts>\d+ [a-z]+(?: [a-z]+){0,2}(?:(?:, | \| )\d+ [a-z]+(?: [a-z]+){0,2})*)"
_FORMS = (
    # pytest, SymPy, nextest
    _Form(" in ", rf"=* ?(?:tests finished: )?{_COUNTS},? in \d[\d.]* ?s"),
    _Form("no tests ran", r"=* ?no tests ran", "empty"),
    _Form("collected 0 items", r"(?:collecting \.\.\. )?collected 0 items$", "empty", final=False),
    _Form("ERROR: ", r"ERROR: (?:file or directory )?not found: ", "empty", final=False),
    _Form("::", r"(?:(?:FAILED|ERROR) \S+::|\S+::\S+ (?:FAILED|ERROR)\b)", "failed", final=False),
    _Form("%]", r"(?:\S+\.py )?[.sxX]*[FE][.sxXFE]* +\[ *\d+%\]", "failed", final=False),
    _Form("= ", r"=+ (?:FAILURES|ERRORS) =+$", "failed", final=False),
    _Form("ERROR ", r"(?:_+ ERROR collecting |ERROR \S+\.py(?: - |$))", "failed", final=False),
    _Form(
        "ImportError while", r"ImportError while (?:loading conftest|importing test)", "failed", final=False
    ),
    _Form("FAIL Required", r"FAIL Required test coverage", "failed", final=False),
    _Form("DO *NOT* COMMIT", r"DO \*NOT\* COMMIT", "failed", final=False),
    _Form(" run: ", rf"Summary \[[^\]]+\] [\d/]+ tests? run: {_COUNTS}"),
    # unittest, Django, tox
    _Form("Ran ", r"Ran (?P<total>\d+) tests? in [\d.]+s\s+(?:OK|PASSED|NO TESTS RAN)\b"),
    _Form("FAILED (", r"FAILED \((?:failures|errors|unexpected successes|skips)=", "failed"),
    _Form(" (", r"(?:FAIL|ERROR): \w+ \([\w.]+\)", "failed", final=False),
    _Form("Found 0 test", r"Found 0 test\(s\)", "empty", final=False),
    _Form("OK", r"OK(?: \((?:skipped|expected failures|SKIP)=.*\))?$", "passed", False, False),
    _Form("congratulations :)", r"congratulations :\)", "passed", False, False),
    _Form("evaluation failed", r"evaluation failed :\(", "failed", final=False),
    # Jest, Vitest, Pest, Mocha, node:test, Bun, Deno, Playwright, AVA, Jasmine, Karma, TAP
    _Form("Tests", rf"Tests:? +{_COUNTS}"),
    _Form("Test ", r"Test (?:Suites:|Files) +[1-9]\d* failed", "failed", final=False),
    _Form("Errors ", r"Errors +[1-9]\d* errors?$", "failed", final=False),
    _Form("FAIL ", r"FAIL +\S*(?: \S+)?[./]\w", "failed", final=False),
    _Form(
        "No test", r"(?:Error: )?No tests? (?:files? |suites? )?(?:were )?(?:found|executed|to run)", "empty"
    ),
    _Form(" passing", r"(?P<passed>\d+) passing(?: \(\d+\w+\))?$"),
    _Form(" failing", r"[1-9]\d* failing$", "failed", final=False),
    _Form(" pass", r"[#ℹ] pass +(?P<passed>\d+)$"),
    _Form(" fail", r"[#ℹ] fail +[1-9]", "failed", final=False),
    _Form(" cancelled", r"[#ℹ] cancelled +[1-9]", "failed", final=False),
    _Form("failing tests:", r"✖ failing tests:", "failed", final=False),
    _Form(" pass", r"(?P<passed>\d+) pass$"),
    _Form(" fail", r"[1-9]\d* fail$", "failed", final=False),
    _Form("0 fail", r"0 fail$(?![^()]{0,80}Ran 0 tests)", "passed", False, False),
    _Form("(fail) ", r"\(fail\) ", "failed", final=False),
    _Form("did not match any", r"(?:The following filters|Filters) did not match any test", "empty"),
    _Form(" | ", rf"(?:ok|FAILED) \| {_COUNTS}"),
    _Form(" failed", r"[1-9]\d* (?:tests? )?failed$", "failed", False, False),
    _Form(" passed (", r"(?P<passed>\d+) passed \([\d.]+m?s?\)$"),
    _Form("Executed ", r"(?:.{0,60}: )?Executed \d+ of \d+ \([1-9]\d* FAILED\)", "failed"),
    _Form("TOTAL: ", r"TOTAL: (?:(?P<failed>\d+) FAILED, )?(?P<passed>\d+) SUCCESS"),
    _Form("not ok ", r"not ok \d+(?!.*# *(?:TODO|SKIP))", "failed", final=False),
    _Form("Result: ", r"Result: (?:PASS|(?P<failed>FAIL))$", distinctive=False),
    # Go
    _Form("ok ", r"ok +\t?\S+\s+(?:[\d.]+s|\(cached\))(?!.*\[no tests to run\])", "passed", final=False),
    _Form("[no test", r"(?:ok|\?)\s.*\[no test(?: files|s to run)\]", "empty", final=False),
    _Form("FAIL", r"(?:--- FAIL: |FAIL\t|FAIL$)", "failed", final=False),
    _Form("panic: ", r"panic: ", "failed", False, False),
    _Form("DONE ", r"DONE (?P<total>\d+) tests?(?:, \d+ skipped)?(?:, (?P<failed>\d+) (?:failure|error))?"),
    _Form('"Action":"fail"', r'\{.*"Action":"fail"', "failed", final=False),
    # Rust
    _Form("test result: ", r"test result: \w+\. (?P<passed>\d+) passed; (?P<failed>\d+) failed", final=False),
    _Form("... FAILED", r"test .* \.\.\. FAILED", "failed", final=False),
    _Form("error", r"error(?:\[E\d+\]:|: could not compile|: test (?:run )?failed)", "failed", False, False),
    # Maven, Gradle, JUnit, sbt
    _Form(
        "Tests run: ",
        r"(?:Total )?Tests run: (?P<total>\d+), +Failures: (?P<failed>\d+)(?:, Errors: (?P<failed2>\d+))?"
        r"(?:, Skipped: (?P<skipped>\d+))?",
        final=False,
    ),
    _Form("BUILD FAIL", r"BUILD FAIL(?:URE|ED)", "failed", distinctive=False),
    _Form(
        "Failed to execute goal",
        r"Failed to execute goal(?!.*No tests (?:were|matching))",
        "failed",
        False,
        False,
    ),
    _Form("COMPILATION ERROR", r"COMPILATION ERROR", "failed", False, False),
    _Form("BUILD SUCCESS", r"BUILD SUCCESS", "passed", distinctive=False),
    _Form("Tests are skipped", r"Tests are skipped\.", "empty", False, False),
    _Form(" completed, ", r"(?P<total>\d+) tests? completed, (?P<failed>\d+) failed", final=False),
    _Form("OK (", r"OK \((?P<total>\d+) tests?[,)]"),
    _Form(
        " tests ", r"\[ +(?:(?P<passed>\d+) tests successful|(?P<failed>[1-9]\d*) tests failed)", final=False
    ),
    _Form("Tests: succeeded", r"Tests: succeeded (?P<passed>\d+), failed (?P<failed>\d+)"),
    _Form(": Total ", r"\w+: Total (?P<total>\d+), Failed (?P<failed>\d+), Errors (?P<failed2>\d+)"),
    _Form("Failing tests: ", r"Failing tests: (?P<failed>\d+)"),
    _Form(" out of ", r"Executed \d+ out of \d+ tests?: (?:(?P<failed>.*\bfail)|.*pass)"),
    # .NET
    _Form("! ", r"(?:Passed|Failed)! +- Failed: +(?P<failed>\d+), Passed: +(?P<passed>\d+)", final=False),
    _Form(
        "Test summary: ",
        r"Test summary: total: \d+[,;] failed: (?P<failed>\d+)[,;] succeeded: (?P<passed>\d+)",
    ),
    _Form("Test Run ", r"Test Run (?:Successful|(?P<failed>Failed|Aborted))\."),
    _Form("No test ", r"No test (?:is available|matches the given)", "empty"),
    _Form("error ", r".*\berror (?:CS|TS|MSB)\d+: ", "failed", False, False),
    # RSpec, Minitest, ExUnit, Jasmine, Bats, PHPUnit
    _Form(
        " failure",
        r"(?:\d+ (?:doctests?|propert\w+), )*(?P<total>\d+) (?:examples?|specs?|(?:doc)?tests?|runs?), "
        r"(?:\d+ assertions, )?(?P<failed>\d+) failures?(?:, \d+ pending)?"
        r"(?:, (?P<failed2>\d+) (?:error|invalid))?(?:, (?P<skipped>\d+) excluded)?",
    ),
    _Form("Compilation error", r"== Compilation error", "failed", False, False),
    _Form("S!", r"(?:FAILURES|ERRORS)!+$", "failed", final=False),
    _Form(
        "Assertions: ", r"Tests: (?P<total>\d+), Assertions: \d+(?:, (?:Errors|Failures): (?P<failed>\d+))?"
    ),
    # XCTest, Swift Testing, Dart
    _Form(
        "Executed ", r"Executed (?P<total>\d+) tests?, with (?:\d+ tests? skipped and )?(?P<failed>\d+) fail"
    ),
    _Form("Test run with", r". +Test run with (?P<total>\d+) tests?.* (?:passed|(?P<failed>failed)) after"),
    _Form("** TEST ", r"\*\* TEST (?:SUCCEEDED|(?P<failed>FAILED)) \*\*"),
    _Form(" +", r"\d\d:\d\d \+\d+.*: (?:All tests passed!|(?P<failed>Some tests failed))"),
    # CTest, GoogleTest, Catch2, doctest, Automake, Meson
    _Form("% tests passed", r"\d+% tests passed(?:, (?P<failed>\d+) tests? failed)? out of (?P<total>\d+)"),
    _Form("The following tests FAILED", r"The following tests FAILED", "failed", final=False),
    _Form("[  PASSED  ]", r"\[  PASSED  \] (?P<passed>\d+) test"),
    _Form("[  FAILED  ]", r"\[  FAILED  \] ", "failed", final=False),
    _Form("All tests passed (", r"All tests passed \(\d+ assertion", "passed"),
    _Form("test cases: ", rf"test cases: +\d+ \| +{_COUNTS}"),
    _Form("# PASS:", r"# PASS: +(?P<passed>\d+)$"),
    _Form("# ", r"# (?:FAIL|ERROR): +[1-9]", "failed", final=False),
    _Form("Ok: ", r"Ok: +(?P<passed>\d+)\s+(?:Expected Fail: +\d+\s+)?Fail: +(?P<failed>\d+)"),
    # Task runners passing on a failure
    _Form("*** ", r"g?make(?:\[\d+\])?: \*\*\* .*Error \d+$", "failed", False, False),
    _Form("ELIFECYCLE", r"ELIFECYCLE +(?:Test|Command) failed", "failed", False, False),
    _Form("Test failed", r"npm (?:ERR!|error) Test failed", "failed", False, False),
    _Form("task failed", r"ERROR task failed", "failed", False, False),
    _Form("exited with code", r'error: script "[^"]+" exited with code', "failed", False, False),
    # The runner, or its task, is not there
    _Form("not found", r"(?:\S*sh: .*|\S+): (?:command )?not found(?::|$)", "empty", False, False),
    _Form("No module named", r"\S*python[\d.]*: No module named", "empty", False, False),
    _Form(
        "issing script",
        r"(?:npm (?:ERR!|error) |ERR_PNPM_NO_SCRIPT +)[Mm]issing script",
        "empty",
        False,
        False,
    ),
    _Form("no test specified", r"Error: no test specified", "empty", False, False),
    _Form("No rule to make", r"g?make: \*\*\* No rule to make target", "empty", False, False),
    _Form("No such file", r"(?:\S*sh|\S*python[\d.]*): .*No such file or directory", "empty", False, False),
    _Form("unrecognized arguments", r".*: error: unrecognized arguments", "empty", False, False),
)
# What task runners and loggers put before a line: `[INFO] `, `[test:ci] `, `web:test: `, `app-1  | `.
_PREFIX = r"(?m)^[ \t]*(?:\[[\w:./@-]{1,60}\] +|[\w@/.-]{1,60}[: ]test[\w:-]{0,30}: +|[\w.-]{1,60} +\| )?"
_ESCAPES = r"\x1b\[[0-9;?]*[A-Za-z]"
_BAD = ("failed", "failure", "failures", "failing", "error", "errors", "exceptions", "falhou", "falharam")
_GOOD = ("passed", "passing", "xpassed", "xfailed", "flaky", "passou", "passaram")
_IDLE = ("skipped", "deselected", "total", "warning", "warnings", "todo", "pending", "ignored")
_COUNT = re.compile(r"(?<![\w.])(\d{1,9}) (?:(?:sub)?test(?:e?s|e)? )?([a-z]+)")
_SHORT = 200
_LONGEST_LINE = 1000
_PLAIN_FAILURE = (
    r"(?i)^\W*(?:(?:some |the |os )?teste?s? )?(?:fail(?:ed|ure|ures|s)?|falh\w+|error|erro)\b(?![:= ]+0\b)"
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
    text = re.sub(_ESCAPES, "", output).replace("\r\n", "\n").replace("\r", "\n").replace("<output>", "\n")
    text = "\n".join(line[:_LONGEST_LINE].rstrip() for line in text.replace("</output>", "\n").split("\n"))
    # Blank lines go, so that no pattern can spend long on white space.
    text = re.sub(r"\n{3,}", "\n\n", re.sub(r"[ \t]{9,}", " " * 8, text))
    found = []
    for form in _FORMS:
        if form.needle in text:
            for match in _compiled(form.pattern).finditer(text):
                if said := form.said or _meaning(match):
                    end = text.find("\n", match.end())
                    line = " ".join(text[match.start() : end if end >= 0 else None].split()).strip("= ")
                    found.append(Summary(match.start(), said, line, form.final, form.distinctive))
    return sorted(found)


def plain_verdict(output: str) -> Said | None:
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


def _counted(text: str) -> Said | None:
    said: Said | None = None
    for number, word in _COUNT.findall(text):
        if word in _BAD and int(number):
            return "failed"
        if word in _GOOD:
            said = "passed" if int(number) else said or "empty"
    return said
