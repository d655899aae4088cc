"""Lists the lines in which test runners say how a run went."""

from typing import Literal, NamedTuple

CountedOutcome = Literal["passed", "failed", "empty"]
Meaning = CountedOutcome | Literal["stopped", "aborted"]
"""A run is stopped from outside and aborted from inside. Either way, it may still count its passes."""
Weight = Literal[
    "whole",  # a runner closes its run with it
    "part",  # a runner says it of one test, file or package
    "hint",  # compilers, task runners and the code under test print it too
]


class Phrase(NamedTuple):
    """One kind of line that a runner prints."""

    needle: str
    """Text in every match, so that most patterns are never compiled or tried."""
    pattern: str
    """It matches from a line's start. Groups count tests: `total`, `passed`, `skipped`, `failed...`, and
    `of`, which `passed` must reach."""
    meaning: Meaning | None = None
    """What it means whatever the counts."""
    weight: Weight = "whole"


_COUNTS = r"(?P<counts>\d+ [a-z]+(?: [a-z]+){0,2}(?:(?:, | \| )\d+ [a-z]+(?: [a-z]+){0,2})*)"
_NEXT_LABEL = r"[,\uff0c][^:\n]{1,25}: +"
_TRANSLATED_COUNTS = (
    r"(?!Passed|Failed|Skipped)[^!\n]{1,20}! +. [^:\n]{1,25}: +"
    rf"(?P<failed>\d+){_NEXT_LABEL}(?P<passed>\d+){_NEXT_LABEL}\d+{_NEXT_LABEL}\d"
)
_LAUNCHER = r"\S*(?:sh|/env|python[\d.]*)"
PHRASES = (
    # pytest, SymPy, nextest
    Phrase(" in ", rf"=* ?(?:tests finished: )?{_COUNTS},? in \d[\d.]* ?s"),
    Phrase("no tests ran", r"=* ?no tests ran", "empty"),
    Phrase("collected 0 items", r"(?:collecting \.\.\. )?collected 0 items$", "empty", "part"),
    Phrase(" error", r"collected \d+ items? / [1-9]\d* error", "failed", "part"),
    Phrase("❯ ", r"❯ .* \(\d+ tests? \| [1-9]\d* failed", "failed", "part"),
    Phrase("ERROR: ", r"ERROR: (?:file or directory )?not found: ", "empty", "part"),
    Phrase("::", r"(?:\[ *\d+%\] )?(?:FAILED|ERROR) \S+::", "failed", "part"),
    Phrase("::", r"[^\s:]++::\S++(?: [^\]]{0,200}\])? (?:FAILED|ERROR)\b", "failed", "part"),
    Phrase("[100%]", r"(?:\S+\.py )?[sxX]*\.[.sxX]* +\[100%\]$", "passed", "hint"),
    Phrase("[100%]", r"(?<![\s\S]{2})\s*s+ +\[100%\]\s*\Z", "empty", "part"),
    Phrase("[100%]", r"[^\s:]++::.* PASSED +\[100%\]$", "passed", "hint"),
    Phrase("  inifile: ", r"inifile: .*\n +rootdir: ", "empty", "hint"),
    Phrase("INTERNALERROR>", r"INTERNALERROR>.*(?=\n+=* ?\d+ passed)", "aborted", "part"),
    Phrase("outcomes.Exit", r"!+ _pytest\.outcomes\.Exit", "aborted", "part"),
    Phrase("KeyboardInterrupt", r"!+ (?:Interrupted: )?KeyboardInterrupt", "stopped", "part"),
    Phrase("%]", r"(?:\S+\.py )?[.sxX]*[FE][.sxXFE]* +\[ *\d+%\]", "failed", "part"),
    Phrase("= ", r"=+ (?:FAILURES|ERRORS) =+$", "failed", "part"),
    Phrase("ERROR ", r"(?:_+ ERROR collecting |ERROR \S+\.py(?: - |$))", "failed", "part"),
    Phrase("ImportError while", r"ImportError while (?:loading conftest|importing test)", "failed", "part"),
    Phrase("FAIL Required", r"FAIL Required test coverage", "failed", "part"),
    Phrase("[FAIL]", r"(?:\S+\.py\[[\d?]+\] |test_\w+ )?[^\[]{0,80} \[FAIL\]$", "failed", "part"),
    Phrase("test_", r"test_\w+ [EF]$", "failed", "part"),
    Phrase("DO *NOT* COMMIT", r"DO \*NOT\* COMMIT", "failed", "part"),
    Phrase(" run: ", rf"Summary \[[^\]]+\] [\d/]+ tests? run: {_COUNTS}"),
    # unittest, Django, tox
    Phrase(
        "Ran ",
        r"Ran (?P<total>\d+) tests? in [\d.]+s\s+(?:OK|PASSED|NO TESTS RAN)\b"
        r"(?: \(skipped=(?P<skipped>\d+))?",
    ),
    Phrase(" ... ", r"(?!#).* \.\.\. (?:FAIL|ERROR)$", "failed", "hint"),
    Phrase("FAILED (", r"FAILED \([A-Za-z ]+=\d", "failed"),
    Phrase(" (", r"(?:FAIL|ERROR): \w+ \([\w.]+\)", "failed", "part"),
    Phrase("Found 0 test", r"Found 0 test\(s\)", "empty", "part"),
    Phrase("OK", r"OK(?: \((?:skipped|expected failures|SKIP)=.*\))?$", "passed", "hint"),
    Phrase("congratulations :)", r"congratulations :\)", "passed", "hint"),
    Phrase(": SKIP (", r"\S+: SKIP \([\d.]+ seconds\)(?![\s\S]{0,999}: OK \()", "empty", "part"),
    Phrase("evaluation failed", r"evaluation failed :\(", "failed", "part"),
    Phrase(": FAIL code ", r"\S+: FAIL code -?\d", "failed", "part"),
    Phrase("commands failed", r"ERROR: +\S+: commands failed", "failed", "part"),
    Phrase("nox > ", r"nox > Session \S+ (?:was successful|(?P<failed>failed))", weight="hint"),
    # Behave, Robot Framework
    Phrase(
        " passed, ", r"(?P<passed>\d+) scenarios? passed, (?P<failed>\d+) failed(?:, (?P<failed2>\d+) error)?"
    ),
    Phrase(" passed, ", r"\d+ tests?, (?P<passed>\d+) passed, (?P<failed>\d+) failed", weight="part"),
    # Jest, Vitest, Pest, Mocha, node:test, Bun, Deno, Playwright, AVA, Jasmine, Karma, uvu, TAP
    Phrase("Tests", rf"Tests:? +{_COUNTS}"),
    Phrase("Test ", r"Test (?:Suites:|Files) +[1-9]\d* failed", "failed", "part"),
    Phrase("Errors ", r"Errors +[1-9]\d* errors?$", "failed", "part"),
    Phrase("FAIL ", r"FAIL +\S*(?: \S+)?[./]\w", "failed", "part"),
    Phrase("No test", r"(?:Error: )?No tests? (?:files? |suites? )?(?:were )?(?:found|executed)", "empty"),
    Phrase("No tests defined", r"No tests defined\.$", "empty", "part"),
    Phrase(" - 0 matches", r"Pattern: .* - 0 matches$", "empty"),
    Phrase("0 test files", r"error: 0 test files matching", "empty"),
    Phrase("No specs found", r"No specs found", "empty"),
    Phrase(" passing", r"(?P<passed>\d+) passing(?: \(\d+\w+\))?$", weight="part"),
    Phrase(" failing", r"[1-9]\d* failing$", "failed", "part"),
    Phrase(" pass", r"[#ℹ] pass +(?P<passed>\d+)\n.{0,80}[#ℹ] fail +(?P<failed>\d+)$"),
    Phrase(" fail", r"[#ℹ] fail +[1-9]", "failed", "part"),
    Phrase(" cancelled", r"[#ℹ] cancelled +[1-9]", "failed", "part"),
    Phrase("failing tests:", r"✖ failing tests:", "failed", "part"),
    Phrase(
        " pass", r"(?P<passed>\d+) pass(?:\n.{0,80} (?:skip|todo|out))*\n(?:.{0,80} )?(?P<failed>\d+) fail$"
    ),
    Phrase(" fail", r"[1-9]\d* fail$", "failed", "part"),
    Phrase(" error", r"\d+ fail\n *[1-9]\d* errors?$", "failed", "part"),
    Phrase("0 fail", r"0 fail$(?![^()]{0,80}Ran 0 tests)", "passed", "hint"),
    Phrase(" skip", r"(?P<skipped>\d+) skip\n *0 fail\nRan (?P=skipped) test", "empty"),
    Phrase("Unhandled error", r"# Unhandled error between tests", "failed", "part"),
    Phrase("error: expect(", r"error: expect\(", "failed", "hint"),
    Phrase("● ", r"● (?:.+ › |Test suite failed to run)", "failed", "part"),
    Phrase("(fail) ", r"\(fail\) ", "failed", "part"),
    Phrase("did not match any", r"(?:The following filters|Filters) did not match any test", "empty"),
    Phrase(" | ", rf"(?:ok|FAILED) \| {_COUNTS}"),
    Phrase(" failed", r"[1-9]\d* (?:tests? )?failed$", "failed", "hint"),
    Phrase(" passed (", r"(?P<passed>\d+) passed \([\d.]+m?s?\)$"),
    Phrase(" skipped", r"─\s+\d+ tests? skipped\s*\Z", "empty", "part"),
    Phrase(" skipped", r"Running (\d+) tests? using .*\s+(?:- .*\s++)*+\1 skipped$", "empty", "part"),
    Phrase(" uncaught ", r"[1-9]\d* uncaught exceptions?$", "failed", "part"),
    Phrase(
        "Total: ", r"Total: +(?P<of>\d{1,9})\n +Passed: +(?P<passed>\d{1,9})\n +Skipped: +\d+\n +Duration"
    ),
    Phrase("# ok", r"# pass +(?P<passed>\d+)\n+# ok$"),
    Phrase("Executed ", r"(?:.{0,60}: )?Executed \d+ of \d+ \([1-9]\d* FAILED\)", "failed"),
    Phrase("SUCCESS", r"(?:.{0,60}: )?Executed (?P<total>\d+) of (?P=total) SUCCESS"),
    Phrase(
        "1..",
        r"(?<!.)1\.\.(?P<total>\d+)\n(?=(?:ok .*# skip.*\n)*+ok (?!.*# skip))"
        r"(?:(?!1\.\.).*\n)*?ok (?P=total)\b",
        weight="part",
    ),
    Phrase("1..", r"(?<!.)1\.\.(?:0$|\d+(?:\nok .*# skip.*)++\s*\Z)", "empty", "part"),
    Phrase("TOTAL: ", r"TOTAL: (?:(?P<failed>\d+) FAILED, )?(?P<passed>\d+) SUCCESS"),
    Phrase("not ok ", r"not ok \d+(?!.*# *(?:TODO|SKIP))", "failed", "part"),
    Phrase("Result: ", r"Result: (?:PASS|(?P<failed>FAIL))$", weight="hint"),
    # Go
    Phrase(
        "ok ",
        r"(?<!no tests to run\nPASS\n)ok +\t?\S+\s+(?:[\d.]+s|\(cached\))(?!.*\[no tests to run\])",
        "passed",
        "part",
    ),
    Phrase("--- PASS: ", r"--- PASS: .*(?:\n *--- SKIP: .*){0,99}\nPASS$", "passed", "part"),
    Phrase("testing: warning", r"testing: warning: no tests to run", "empty", "part"),
    Phrase(
        " Go files in ",
        r"(?:package \S+: )?(?:no|build constraints exclude all) Go files in ",
        "empty",
        "hint",
    ),
    Phrase("[no test", r"(?:ok|\?)\s.*\[no test(?: files|s to run)\]", "empty", "part"),
    Phrase("FAIL", r"(?:--- FAIL: |FAIL\t|FAIL$)", "failed", "part"),
    Phrase(".go:", r"# \S+(?: \[\S+\])?\n(?:vet: )?\S+\.go:\d+:\d+: ", "failed", "hint"),
    Phrase("Error Trace:", r"Error Trace:", "failed", "hint"),
    Phrase("DATA RACE", r"WARNING: DATA RACE", "failed", "part"),
    Phrase("panic: ", r"panic: ", "failed", "hint"),
    Phrase(
        "DONE ",
        r"DONE (?P<total>\d+) tests?(?:, (?P<skipped>\d+) skipped)?"
        r"(?:, (?P<failed>\d+) (?:failure|error))?",
    ),
    Phrase('"Action":', r'\{(?!.*"Test":).*"Action": ?"pass"', "passed", "hint"),
    Phrase('"Action":', r'\{.*"Action": ?"fail"', "failed", "part"),
    # Rust
    Phrase(
        "test result: ", r"test result: \w+\. (?P<passed>\d+) passed; (?P<failed>\d+) failed", weight="part"
    ),
    Phrase("... FAILED", r"test .* \.\.\. FAILED", "failed", "part"),
    Phrase("error", r"error(?:\[E\d+\]:|: could not compile|: test (?:run )?failed)", "failed", "hint"),
    # Maven, Gradle, JUnit, sbt
    Phrase(
        "Tests run: ",
        r"(?:Total )?Tests run: "
        r"(?P<total>\d+), +Failures: (?P<failed>\d+)(?:, Errors: (?P<failed2>\d+))?"
        r"(?:, Skipped: (?P<skipped>\d+))?",
        weight="part",
    ),
    Phrase("BUILD FAIL", r"BUILD FAIL(?:URE|ED)", "failed", "hint"),
    Phrase(
        "Failed to execute goal",
        r"Failed to execute goal(?!.*No tests (?:were|matching))",
        "failed",
        "hint",
    ),
    Phrase("[Help 1]", r"\[Help 1\] http", "failed", "hint"),
    Phrase("No tests to run", r"No tests to run", "empty", "part"),
    Phrase("There are ", r"There are test failures", "failed", "part"),
    Phrase("There are ", r"There are (?P<failed>\d+) failing test cases"),
    Phrase("COMPILATION ERROR", r"COMPILATION ERROR", "failed", "hint"),
    Phrase("BUILD SUCCESS", r"BUILD SUCCESS", "passed", "hint"),
    Phrase("Tests are skipped", r"Tests are skipped\.", "empty", "part"),
    Phrase("> Task ", r"> Task \S*:test (?:NO-SOURCE|SKIPPED)", "empty", "part"),
    Phrase(" > ", r"(?=.* > ).* FAILED$", "failed", "part"),
    Phrase(" completed, ", r"(?P<total>\d+) tests? completed, (?P<failed>\d+) failed", weight="part"),
    Phrase("OK (", r"OK \((?P<total>\d+) tests?[,)]"),
    Phrase(
        " tests ",
        r"\[ +(?:(?P<passed>\d+) tests successful|(?P<failed>[1-9]\d*) tests failed)",
        weight="part",
    ),
    Phrase("Tests: succeeded", r"Tests: succeeded (?P<passed>\d+), failed (?P<failed>\d+)"),
    Phrase(": Total ", r"\w+: Total (?P<total>\d+), Failed (?P<failed>\d+), Errors (?P<failed2>\d+)"),
    Phrase("Failing tests: ", r"Failing tests: (?P<failed>\d+)"),
    Phrase(" out of ", r"Executed \d+ out of \d+ tests?: (?:(?P<failed>.*\bfail)|.*pass)"),
    # .NET
    Phrase(
        "! ",
        r"(?:Passed|Failed|Skipped)! +- Failed: +(?P<failed>\d+), Passed: +(?P<passed>\d+)",
        weight="part",
    ),
    Phrase(
        "Test summary: ",
        r"Test summary: total: \d+[,;] failed: (?P<failed>\d+)[,;] succeeded: (?P<passed>\d+)",
    ),
    Phrase("Test Run ", r"Test Run (?:Successful|(?P<failed>Failed|Aborted))\."),
    Phrase("No test ", r"No test (?:is available|matches the given)", "empty"),
    Phrase("error ", r".*\berror (?:CS|TS|MSB)\d+: ", "failed", "hint"),
    # RSpec, Minitest, test-unit, ExUnit, Jasmine, Bats, PHPUnit
    Phrase(
        " failure",
        r"(?:\d+ (?:doctests?|propert\w+), )*(?P<total>\d+) (?:examples?|specs?|(?:doc)?tests?|runs?), "
        r"(?:\d+ assertions, )?(?P<failed>\d+) failures?"
        r"(?:, (?P<failed2>\d+) (?:errors?|invalid)|, 0 pendings"
        r"|, (?P<skipped>\d+) (?:pending|excluded|skip\w+|omissions))*",
    ),
    Phrase("0 failures", r"Finished in .*sync\)\n0 failures$", "empty"),
    Phrase("Compilation error", r"== Compilation error", "failed", "hint"),
    Phrase("S!", r"(?:FAILURES|ERRORS)!+$", "failed", "part"),
    Phrase(
        "Assertions: ",
        r"Tests: (?P<total>\d+), Assertions: \d+(?:, (?:Errors|Failures): (?P<failed>\d+))?"
        r"(?:, (?:Skipped|(?<=Assertions: 0, )Warnings): (?P<skipped>\d+))?",
    ),
    # Busted, shUnit2, testthat, Zig, clojure.test, TestNG, Pester, dbt
    Phrase(
        " containing ",
        r"Ran (?P<total>\d+) tests containing .*\n(?P<failed>\d+) failures, (?P<failed2>\d+) err",
    ),
    Phrase("Total tests run", r"Total tests run: \d+, Passes: (?P<passed>\d+), Failures: (?P<failed>\d+)"),
    Phrase("Tests Passed: ", r"Tests Passed: (?P<passed>\d+), Failed: (?P<failed>\d+)"),
    Phrase("PASS=", r"(?:[\d:]{8} +)?Done\. PASS=(?P<passed>\d+) WARN=\d+ ERROR=(?P<failed>\d+)"),
    Phrase(" / ", r"(?P<passed>\d+) success\w* / (?P<failed>\d+) failures? / (?P<failed2>\d+) error"),
    Phrase("Ran ", r"Ran (?P<total>\d+) tests?\.\s+OK$"),
    Phrase(
        "[ FAIL ",
        r"\[ FAIL (?P<failed>\d+) \| WARN \d+ \| SKIP \d+ \| PASS (?P<passed>\d+) \]",
        weight="part",
    ),
    Phrase(" passed; ", r"(?P<passed>\d+) passed; \d+ skipped; (?P<failed>\d+) failed\.", weight="part"),
    # XCTest, Swift Testing, Dart
    Phrase(
        "Executed ",
        r"Executed (?P<total>\d+) tests?, with (?:(?P<skipped>\d+) tests? skipped and )?(?P<failed>\d+) fail",
    ),
    Phrase("Test run with", r". +Test run with (?P<total>\d+) tests?.* (?:passed|(?P<failed>failed)) after"),
    Phrase("** TEST ", r"\*\* TEST (?:SUCCEEDED|(?P<failed>FAILED)) \*\*"),
    Phrase(" +", r"\d\d:\d\d \+\d+.*: (?:All tests passed!|(?P<failed>Some tests failed))"),
    # .NET translates its summary, and keeps the order of the counts.
    *(Phrase(f"!{gap}{dash} ", _TRANSLATED_COUNTS) for gap in (" ", "  ") for dash in "-\u2013"),
    # CTest, GoogleTest, Catch2, doctest, Automake, Meson
    Phrase("% tests passed", r"\d+% tests passed(?:, (?P<failed>\d+) tests? failed)? out of (?P<total>\d+)"),
    Phrase("The following tests FAILED", r"The following tests FAILED", "failed", "part"),
    Phrase("[  PASSED  ]", r"\[  PASSED  \] (?P<passed>\d+) test"),
    Phrase("[  FAILED  ]", r"\[  FAILED  \] ", "failed", "part"),
    Phrase("All tests passed (", r"All tests passed \(\d+ assertion", "passed"),
    Phrase("test cases: ", rf"test cases: +\d+ \| +{_COUNTS}"),
    Phrase("# PASS:", r"# PASS: +(?P<passed>\d+)$"),
    Phrase("# ", r"# (?:FAIL|ERROR): +[1-9]", "failed", "part"),
    Phrase(
        "%: Checks: ", r"\d+%: Checks: (?P<total>\d+), Failures: (?P<failed>\d+), Errors: (?P<failed2>\d+)"
    ),
    Phrase("Ok: ", r"Ok: +(?P<passed>\d+)\s+(?:Expected Fail: +\d+\s+)?Fail: +(?P<failed>\d+)"),
    # Git hooks, as pre-commit and prek report them
    Phrase(
        "....",
        r"(?i:(?!.*\bnam)[^.\n]{0,40}\b(?:py|unit|vi)?tests?\b)[^.\n]{0,40}\.{4,}(?:Passed|(?P<failed>Failed))$",
        weight="part",
    ),
    # Task runners passing on how the tests went
    Phrase(" successful, ", r"Tasks: +(?P<passed>[1-9]\d*) successful, (?P=passed) total", "passed", "hint"),
    Phrase("*** ", r"g?make(?:\[\d+\])?: \*\*\* \[(?!.*\(ignored\))", "failed", "hint"),
    Phrase("ninja: ", r"ninja: build stopped: ", "failed", "hint"),
    Phrase("Tasks: TOP", r"Tasks: TOP => ", "failed", "hint"),
    Phrase("ecipe `", r"error: [Rr]ecipe `\S+` failed", "failed", "hint"),
    Phrase("ELIFECYCLE", r"\s?ELIFECYCLE\s+(?:Test|Command) failed", "failed", "hint"),
    Phrase("npm ", r"npm (?:ERR!|error) (?:Test failed|Lifecycle script|code E[A-Z]+)", "failed", "hint"),
    Phrase("ERR_PNPM", r"ERR_PNPM_RECURSIVE_\w+_FAIL", "failed", "hint"),
    Phrase("Command failed", r"error Command failed with exit code", "failed", "hint"),
    Phrase("run failed", r"ERROR +run failed", "failed", "hint"),
    Phrase("xited with code", r"Exited with code [1-9]", "failed", "hint"),
    Phrase("task failed", r"ERROR task failed", "failed", "hint"),
    Phrase("exited with code", r'error: script "[^"]+" exited with code', "failed", "hint"),
    # More ways to say that there was nothing to run
    Phrase(
        "No test",
        r"(?:\w+:? +)?No tests? (?:cases? |modules |targets )?(?:were )?(?:found|match|ran\b)",
        "empty",
        "part",
    ),
    Phrase("no tests to run", r"There (?:are|were) no tests to run", "empty", "part"),
    Phrase("No matching test", r"warning: No matching test cases were run", "empty", "part"),
    Phrase("No suitable test", r"No suitable tests defined", "empty", "part"),
    Phrase(" no tests", r"Tests +no tests$", "empty", "part"),
    Phrase("0 scenarios", r"0 scenarios$", "empty", "part"),
    Phrase("no packages to test", r"no packages to test$", "empty", "part"),
    Phrase("Zero tests ran", r"Test run summary: Zero tests ran", "empty", "part"),
    Phrase("All tests skipped", r"\d\d:\d\d \+0.*: All tests skipped", "empty", "part"),
    Phrase("All 0 tests", r"All 0 tests passed", "empty", "part"),
    Phrase("NOTESTS", r"Result: NOTESTS", "empty", "part"),
    Phrase(
        "Nothing to do",
        r"(?:[\d:]{8} +)?(?:\[?\w+\]?: )?Nothing to do\. Try checking your model",
        "empty",
        "part",
    ),
    Phrase("No tasks were", r"(?:NX|WARNING) +No tasks were (?:run|executed)", "empty", "part"),
    Phrase("No projects matched", r"No projects matched the filters", "empty", "part"),
    Phrase("None of the selected", r'None of the selected packages has a "test', "empty", "part"),
    Phrase("make: Nothing", r"g?make: Nothing to be done for .(?:test|check)", "empty", "part"),
    Phrase(" is up to date", r"g?make: .(?:test|check)\S* is up to date", "empty", "part"),
    # The runner, or its task, is not there
    Phrase("not found", r"(?:\S*sh: .*|\S+): (?:command )?not found(?::|$)", "empty", "hint"),
    Phrase("No module named", r"\S*python[\d.]*: No module named", "empty", "hint"),
    Phrase(
        "issing script",
        r"(?:npm (?:ERR!|error) |ERR_PNPM_NO_SCRIPT +)[Mm]issing script",
        "empty",
        "hint",
    ),
    Phrase("ERR_PNPM", r"\s?ERR_PNPM_(?:UNSUPPORTED_ENGINE|BAD_PM_VERSION)", "empty", "hint"),
    Phrase("no test specified", r"Error: no test specified", "empty", "hint"),
    Phrase("No rule to make", r"g?make: \*\*\* No rule to make target", "empty", "hint"),
    Phrase("No such file", rf"{_LAUNCHER}: .*No such file or directory", "empty", "hint"),
    Phrase("Permission denied", rf"{_LAUNCHER}: .*Permission denied$", "empty", "hint"),
    Phrase("not found", r"stat \S+: directory not found", "empty", "hint"),
    Phrase("Could not find gem", r"Could not find gem ", "empty", "hint"),
    Phrase("unrecognized arguments", r".*: error: unrecognized arguments", "empty", "hint"),
)
