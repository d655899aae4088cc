"""The lines in which test runners say how a run went."""

from typing import Literal, NamedTuple

Outcome = Literal["passed", "failed", "empty"]
Said = Outcome | Literal["stopped", "aborted"]
"""A run is stopped from outside and aborted from inside. Either way, it may still count its passes."""
Weight = Literal[
    "whole",  # a runner closes its run with it
    "part",  # a runner says it of one test, file or package
    "hint",  # compilers, task runners and the code under test print it too
]


class Form(NamedTuple):
    needle: str
    """Text in every match, so that most patterns are never compiled or tried."""
    pattern: str
    """It matches from a line's start. Groups count tests: `total`, `passed`, `skipped`, `failed...`, and
    `of`, which `passed` must reach."""
    said: Said | None = None
    """What it means whatever the counts."""
    weight: Weight = "whole"


_COUNTS = r"(?P<counts>\d+ [a-z]+(?: [a-z]+){0,2}(?:(?:, | \| )\d+ [a-z]+(?: [a-z]+){0,2})*)"
_LAUNCHER = r"\S*(?:sh|/env|python[\d.]*)"
FORMS = (
    # pytest, SymPy, nextest
    Form(" in ", rf"=* ?(?:tests finished: )?{_COUNTS},? in \d[\d.]* ?s"),
    Form("no tests ran", r"=* ?no tests ran", "empty"),
    Form("collected 0 items", r"(?:collecting \.\.\. )?collected 0 items$", "empty", "part"),
    Form(" error", r"collected \d+ items? / [1-9]\d* error", "failed", "part"),
    Form("❯ ", r"❯ .* \(\d+ tests? \| [1-9]\d* failed", "failed", "part"),
    Form("ERROR: ", r"ERROR: (?:file or directory )?not found: ", "empty", "part"),
    Form("::", r"(?:\[ *\d+%\] )?(?:FAILED|ERROR) \S+::", "failed", "part"),
    Form("::", r"[^\s:]++::\S++(?: [^\]]{0,200}\])? (?:FAILED|ERROR)\b", "failed", "part"),
    Form("[100%]", r"(?:\S+\.py )?[sxX]*\.[.sxX]* +\[100%\]$", "passed", "hint"),
    Form("[100%]", r"\A\s*s+ +\[100%\]\s*\Z", "empty", "part"),
    Form("[100%]", r"[^\s:]++::.* PASSED +\[100%\]$", "passed", "hint"),
    Form("  inifile: ", r"inifile: .*\n +rootdir: ", "empty", "hint"),
    Form("INTERNALERROR>", r"INTERNALERROR>.*(?=\n+=* ?\d+ passed)", "aborted", "part"),
    Form("outcomes.Exit", r"!+ _pytest\.outcomes\.Exit", "aborted", "part"),
    Form("KeyboardInterrupt", r"!+ (?:Interrupted: )?KeyboardInterrupt", "stopped", "part"),
    Form("%]", r"(?:\S+\.py )?[.sxX]*[FE][.sxXFE]* +\[ *\d+%\]", "failed", "part"),
    Form("= ", r"=+ (?:FAILURES|ERRORS) =+$", "failed", "part"),
    Form("ERROR ", r"(?:_+ ERROR collecting |ERROR \S+\.py(?: - |$))", "failed", "part"),
    Form("ImportError while", r"ImportError while (?:loading conftest|importing test)", "failed", "part"),
    Form("FAIL Required", r"FAIL Required test coverage", "failed", "part"),
    Form("[FAIL]", r"(?:\S+\.py\[[\d?]+\] |test_\w+ )?[^\[]{0,80} \[FAIL\]$", "failed", "part"),
    Form("test_", r"test_\w+ [EF]$", "failed", "part"),
    Form("DO *NOT* COMMIT", r"DO \*NOT\* COMMIT", "failed", "part"),
    Form(" run: ", rf"Summary \[[^\]]+\] [\d/]+ tests? run: {_COUNTS}"),
    # unittest, Django, tox
    Form(
        "Ran ",
        r"Ran (?P<total>\d+) tests? in [\d.]+s\s+(?:OK|PASSED|NO TESTS RAN)\b"
        r"(?: \(skipped=(?P<skipped>\d+))?",
    ),
    Form(" ... ", r"(?!#).* \.\.\. (?:FAIL|ERROR)$", "failed", "hint"),
    Form("FAILED (", r"FAILED \([A-Za-z ]+=\d", "failed"),
    Form(" (", r"(?:FAIL|ERROR): \w+ \([\w.]+\)", "failed", "part"),
    Form("Found 0 test", r"Found 0 test\(s\)", "empty", "part"),
    Form("OK", r"OK(?: \((?:skipped|expected failures|SKIP)=.*\))?$", "passed", "hint"),
    Form("congratulations :)", r"congratulations :\)", "passed", "hint"),
    Form(": SKIP (", r"\S+: SKIP \([\d.]+ seconds\)(?![\s\S]{0,999}: OK \()", "empty", "part"),
    Form("evaluation failed", r"evaluation failed :\(", "failed", "part"),
    Form(": FAIL code ", r"\S+: FAIL code -?\d", "failed", "part"),
    Form("commands failed", r"ERROR: +\S+: commands failed", "failed", "part"),
    Form("nox > ", r"nox > Session \S+ (?:was successful|(?P<failed>failed))", weight="hint"),
    # Behave, Robot Framework
    Form(
        " passed, ", r"(?P<passed>\d+) scenarios? passed, (?P<failed>\d+) failed(?:, (?P<failed2>\d+) error)?"
    ),
    Form(" passed, ", r"\d+ tests?, (?P<passed>\d+) passed, (?P<failed>\d+) failed", weight="part"),
    # Jest, Vitest, Pest, Mocha, node:test, Bun, Deno, Playwright, AVA, Jasmine, Karma, uvu, TAP
    Form("Tests", rf"Tests:? +{_COUNTS}"),
    Form("Test ", r"Test (?:Suites:|Files) +[1-9]\d* failed", "failed", "part"),
    Form("Errors ", r"Errors +[1-9]\d* errors?$", "failed", "part"),
    Form("FAIL ", r"FAIL +\S*(?: \S+)?[./]\w", "failed", "part"),
    Form("No test", r"(?:Error: )?No tests? (?:files? |suites? )?(?:were )?(?:found|executed)", "empty"),
    Form("No tests defined", r"No tests defined\.$", "empty", "part"),
    Form(" - 0 matches", r"Pattern: .* - 0 matches$", "empty"),
    Form("0 test files", r"error: 0 test files matching", "empty"),
    Form("No specs found", r"No specs found", "empty"),
    Form(" passing", r"(?P<passed>\d+) passing(?: \(\d+\w+\))?$", weight="part"),
    Form(" failing", r"[1-9]\d* failing$", "failed", "part"),
    Form(" pass", r"[#ℹ] pass +(?P<passed>\d+)\n.{0,80}[#ℹ] fail +(?P<failed>\d+)$"),
    Form(" fail", r"[#ℹ] fail +[1-9]", "failed", "part"),
    Form(" cancelled", r"[#ℹ] cancelled +[1-9]", "failed", "part"),
    Form("failing tests:", r"✖ failing tests:", "failed", "part"),
    Form(
        " pass", r"(?P<passed>\d+) pass(?:\n.{0,80} (?:skip|todo|out))*\n(?:.{0,80} )?(?P<failed>\d+) fail$"
    ),
    Form(" fail", r"[1-9]\d* fail$", "failed", "part"),
    Form(" error", r"\d+ fail\n *[1-9]\d* errors?$", "failed", "part"),
    Form("0 fail", r"0 fail$(?![^()]{0,80}Ran 0 tests)", "passed", "hint"),
    Form(" skip", r"(?P<skipped>\d+) skip\n *0 fail\nRan (?P=skipped) test", "empty"),
    Form("Unhandled error", r"# Unhandled error between tests", "failed", "part"),
    Form("error: expect(", r"error: expect\(", "failed", "hint"),
    Form("● ", r"● (?:.+ › |Test suite failed to run)", "failed", "part"),
    Form("(fail) ", r"\(fail\) ", "failed", "part"),
    Form("did not match any", r"(?:The following filters|Filters) did not match any test", "empty"),
    Form(" | ", rf"(?:ok|FAILED) \| {_COUNTS}"),
    Form(" failed", r"[1-9]\d* (?:tests? )?failed$", "failed", "hint"),
    Form(" passed (", r"(?P<passed>\d+) passed \([\d.]+m?s?\)$"),
    Form(" skipped", r"─\s+\d+ tests? skipped\s*\Z", "empty", "part"),
    Form(" skipped", r"Running (\d+) tests? using .*\s+(?:- .*\s++)*+\1 skipped$", "empty", "part"),
    Form(" uncaught ", r"[1-9]\d* uncaught exceptions?$", "failed", "part"),
    Form("Total: ", r"Total: +(?P<of>\d{1,9})\n +Passed: +(?P<passed>\d{1,9})\n +Skipped: +\d+\n +Duration"),
    Form("# ok", r"# pass +(?P<passed>\d+)\n+# ok$"),
    Form("Executed ", r"(?:.{0,60}: )?Executed \d+ of \d+ \([1-9]\d* FAILED\)", "failed"),
    Form("SUCCESS", r"(?:.{0,60}: )?Executed (?P<total>\d+) of (?P=total) SUCCESS"),
    Form(
        "1..",
        r"(?<!.)1\.\.(?P<total>\d+)\n(?=(?:ok .*# skip.*\n)*+ok (?!.*# skip))"
        r"(?:(?!1\.\.).*\n)*?ok (?P=total)\b",
        weight="part",
    ),
    Form("1..", r"(?<!.)1\.\.\d+(?:\nok .*# skip.*)++\s*\Z|^1\.\.0$", "empty", "part"),
    Form("TOTAL: ", r"TOTAL: (?:(?P<failed>\d+) FAILED, )?(?P<passed>\d+) SUCCESS"),
    Form("not ok ", r"not ok \d+(?!.*# *(?:TODO|SKIP))", "failed", "part"),
    Form("Result: ", r"Result: (?:PASS|(?P<failed>FAIL))$", weight="hint"),
    # Go
    Form(
        "ok ",
        r"(?<!no tests to run\nPASS\n)ok +\t?\S+\s+(?:[\d.]+s|\(cached\))(?!.*\[no tests to run\])",
        "passed",
        "part",
    ),
    Form("--- PASS: ", r"--- PASS: .*(?:\n *--- SKIP: .*){0,99}\nPASS$", "passed", "part"),
    Form("testing: warning", r"testing: warning: no tests to run", "empty", "part"),
    Form(
        " Go files in ",
        r"(?:package \S+: )?(?:no|build constraints exclude all) Go files in ",
        "empty",
        "hint",
    ),
    Form("[no test", r"(?:ok|\?)\s.*\[no test(?: files|s to run)\]", "empty", "part"),
    Form("FAIL", r"(?:--- FAIL: |FAIL\t|FAIL$)", "failed", "part"),
    Form(".go:", r"# \S+(?: \[\S+\])?\n(?:vet: )?\S+\.go:\d+:\d+: ", "failed", "hint"),
    Form("Error Trace:", r"Error Trace:", "failed", "hint"),
    Form("DATA RACE", r"WARNING: DATA RACE", "failed", "part"),
    Form("panic: ", r"panic: ", "failed", "hint"),
    Form("DONE ", r"DONE (?P<total>\d+) tests?(?:, \d+ skipped)?(?:, (?P<failed>\d+) (?:failure|error))?"),
    Form('"Action":', r'\{(?!.*"Test":).*"Action": ?"pass"', "passed", "hint"),
    Form('"Action":', r'\{.*"Action": ?"fail"', "failed", "part"),
    # Rust
    Form(
        "test result: ", r"test result: \w+\. (?P<passed>\d+) passed; (?P<failed>\d+) failed", weight="part"
    ),
    Form("... FAILED", r"test .* \.\.\. FAILED", "failed", "part"),
    Form("error", r"error(?:\[E\d+\]:|: could not compile|: test (?:run )?failed)", "failed", "hint"),
    # Maven, Gradle, JUnit, sbt
    Form(
        "Tests run: ",
        r"(?:Total )?Tests run: "
        r"(?P<total>\d+), +Failures: (?P<failed>\d+)(?:, Errors: (?P<failed2>\d+))?"
        r"(?:, Skipped: (?P<skipped>\d+))?",
        weight="part",
    ),
    Form("BUILD FAIL", r"BUILD FAIL(?:URE|ED)", "failed", "hint"),
    Form(
        "Failed to execute goal",
        r"Failed to execute goal(?!.*No tests (?:were|matching))",
        "failed",
        "hint",
    ),
    Form("[Help 1]", r"\[Help 1\] http", "failed", "hint"),
    Form("No tests to run", r"No tests to run", "empty", "part"),
    Form("There are ", r"There are test failures", "failed", "part"),
    Form("There are ", r"There are (?P<failed>\d+) failing test cases"),
    Form("COMPILATION ERROR", r"COMPILATION ERROR", "failed", "hint"),
    Form("BUILD SUCCESS", r"BUILD SUCCESS", "passed", "hint"),
    Form("Tests are skipped", r"Tests are skipped\.", "empty", "part"),
    Form("> Task ", r"> Task \S*:test (?:NO-SOURCE|SKIPPED)", "empty", "part"),
    Form(" > ", r"(?=.* > ).* FAILED$", "failed", "part"),
    Form(" completed, ", r"(?P<total>\d+) tests? completed, (?P<failed>\d+) failed", weight="part"),
    Form("OK (", r"OK \((?P<total>\d+) tests?[,)]"),
    Form(
        " tests ",
        r"\[ +(?:(?P<passed>\d+) tests successful|(?P<failed>[1-9]\d*) tests failed)",
        weight="part",
    ),
    Form("Tests: succeeded", r"Tests: succeeded (?P<passed>\d+), failed (?P<failed>\d+)"),
    Form(": Total ", r"\w+: Total (?P<total>\d+), Failed (?P<failed>\d+), Errors (?P<failed2>\d+)"),
    Form("Failing tests: ", r"Failing tests: (?P<failed>\d+)"),
    Form(" out of ", r"Executed \d+ out of \d+ tests?: (?:(?P<failed>.*\bfail)|.*pass)"),
    # .NET
    Form("! ", r"(?:Passed|Failed)! +- Failed: +(?P<failed>\d+), Passed: +(?P<passed>\d+)", weight="part"),
    Form(
        "Test summary: ",
        r"Test summary: total: \d+[,;] failed: (?P<failed>\d+)[,;] succeeded: (?P<passed>\d+)",
    ),
    Form("Test Run ", r"Test Run (?:Successful|(?P<failed>Failed|Aborted))\."),
    Form("No test ", r"No test (?:is available|matches the given)", "empty"),
    Form("error ", r".*\berror (?:CS|TS|MSB)\d+: ", "failed", "hint"),
    # RSpec, Minitest, test-unit, ExUnit, Jasmine, Bats, PHPUnit
    Form(
        " failure",
        r"(?:\d+ (?:doctests?|propert\w+), )*(?P<total>\d+) (?:examples?|specs?|(?:doc)?tests?|runs?), "
        r"(?:\d+ assertions, )?(?P<failed>\d+) failures?"
        r"(?:, (?P<failed2>\d+) (?:errors?|invalid)|, 0 pendings"
        r"|, (?P<skipped>\d+) (?:pending|excluded|skip\w+|omissions))*",
    ),
    Form("0 failures", r"Finished in .*sync\)\n0 failures$", "empty"),
    Form("Compilation error", r"== Compilation error", "failed", "hint"),
    Form("S!", r"(?:FAILURES|ERRORS)!+$", "failed", "part"),
    Form(
        "Assertions: ",
        r"Tests: (?P<total>\d+), Assertions: \d+(?:, (?:Errors|Failures): (?P<failed>\d+))?"
        r"(?:, (?:Skipped|(?<=Assertions: 0, )Warnings): (?P<skipped>\d+))?",
    ),
    # Busted, shUnit2, testthat, Zig
    Form(" / ", r"(?P<passed>\d+) success\w* / (?P<failed>\d+) failures? / (?P<failed2>\d+) error"),
    Form("Ran ", r"Ran (?P<total>\d+) tests?\.\s+OK$"),
    Form(
        "[ FAIL ",
        r"\[ FAIL (?P<failed>\d+) \| WARN \d+ \| SKIP \d+ \| PASS (?P<passed>\d+) \]",
        weight="part",
    ),
    Form(" passed; ", r"(?P<passed>\d+) passed; \d+ skipped; (?P<failed>\d+) failed\.", weight="part"),
    # XCTest, Swift Testing, Dart
    Form(
        "Executed ",
        r"Executed (?P<total>\d+) tests?, with (?:(?P<skipped>\d+) tests? skipped and )?(?P<failed>\d+) fail",
    ),
    Form("Test run with", r". +Test run with (?P<total>\d+) tests?.* (?:passed|(?P<failed>failed)) after"),
    Form("** TEST ", r"\*\* TEST (?:SUCCEEDED|(?P<failed>FAILED)) \*\*"),
    Form(" +", r"\d\d:\d\d \+\d+.*: (?:All tests passed!|(?P<failed>Some tests failed))"),
    # CTest, GoogleTest, Catch2, doctest, Automake, Meson
    Form("% tests passed", r"\d+% tests passed(?:, (?P<failed>\d+) tests? failed)? out of (?P<total>\d+)"),
    Form("The following tests FAILED", r"The following tests FAILED", "failed", "part"),
    Form("[  PASSED  ]", r"\[  PASSED  \] (?P<passed>\d+) test"),
    Form("[  FAILED  ]", r"\[  FAILED  \] ", "failed", "part"),
    Form("All tests passed (", r"All tests passed \(\d+ assertion", "passed"),
    Form("test cases: ", rf"test cases: +\d+ \| +{_COUNTS}"),
    Form("# PASS:", r"# PASS: +(?P<passed>\d+)$"),
    Form("# ", r"# (?:FAIL|ERROR): +[1-9]", "failed", "part"),
    Form("%: Checks: ", r"\d+%: Checks: (?P<total>\d+), Failures: (?P<failed>\d+), Errors: (?P<failed2>\d+)"),
    Form("Ok: ", r"Ok: +(?P<passed>\d+)\s+(?:Expected Fail: +\d+\s+)?Fail: +(?P<failed>\d+)"),
    # Task runners passing on how the tests went
    Form(" successful, ", r"Tasks: +(?P<passed>[1-9]\d*) successful, (?P=passed) total", "passed", "hint"),
    Form("*** ", r"g?make(?:\[\d+\])?: \*\*\* \[(?!.*\(ignored\))", "failed", "hint"),
    Form("ninja: ", r"ninja: build stopped: ", "failed", "hint"),
    Form("Tasks: TOP", r"Tasks: TOP => ", "failed", "hint"),
    Form("ecipe `", r"error: [Rr]ecipe `\S+` failed", "failed", "hint"),
    Form("ELIFECYCLE", r"ELIFECYCLE +(?:Test|Command) failed", "failed", "hint"),
    Form("npm ", r"npm (?:ERR!|error) (?:Test failed|Lifecycle script|code E[A-Z]+)", "failed", "hint"),
    Form("ERR_PNPM", r"ERR_PNPM_RECURSIVE_\w+_FAIL", "failed", "hint"),
    Form("Command failed", r"error Command failed with exit code", "failed", "hint"),
    Form("run failed", r"ERROR +run failed", "failed", "hint"),
    Form("xited with code", r"Exited with code [1-9]", "failed", "hint"),
    Form("task failed", r"ERROR task failed", "failed", "hint"),
    Form("exited with code", r'error: script "[^"]+" exited with code', "failed", "hint"),
    # The runner, or its task, is not there
    Form("not found", r"(?:\S*sh: .*|\S+): (?:command )?not found(?::|$)", "empty", "hint"),
    Form("No module named", r"\S*python[\d.]*: No module named", "empty", "hint"),
    Form(
        "issing script",
        r"(?:npm (?:ERR!|error) |ERR_PNPM_NO_SCRIPT +)[Mm]issing script",
        "empty",
        "hint",
    ),
    Form("no test specified", r"Error: no test specified", "empty", "hint"),
    Form("No rule to make", r"g?make: \*\*\* No rule to make target", "empty", "hint"),
    Form("No such file", rf"{_LAUNCHER}: .*No such file or directory", "empty", "hint"),
    Form("Permission denied", rf"{_LAUNCHER}: .*Permission denied$", "empty", "hint"),
    Form("not found", r"stat \S+: directory not found", "empty", "hint"),
    Form("Could not find gem", r"Could not find gem ", "empty", "hint"),
    Form("unrecognized arguments", r".*: error: unrecognized arguments", "empty", "hint"),
)
