"""The lines in which test runners say how a run went."""

from typing import Literal, NamedTuple

Said = Literal["passed", "failed", "empty"]


class Form(NamedTuple):
    needle: str
    """Text in every match, so that most patterns are never compiled or tried."""
    pattern: str
    """It matches from a line's start. Groups count tests: `total`, `passed`, `skipped`, `failed...`."""
    said: Said | None = None
    """What it means whatever the counts."""
    final: bool = True
    distinctive: bool = True


_COUNTS = r"(?P<counts>\d+ [a-z]+(?: [a-z]+){0,2}(?:(?:, | \| )\d+ [a-z]+(?: [a-z]+){0,2})*)"
FORMS = (
    # pytest, SymPy, nextest
    Form(" in ", rf"=* ?(?:tests finished: )?{_COUNTS},? in \d[\d.]* ?s"),
    Form("no tests ran", r"=* ?no tests ran", "empty"),
    Form("collected 0 items", r"(?:collecting \.\.\. )?collected 0 items$", "empty", final=False),
    Form("ERROR: ", r"ERROR: (?:file or directory )?not found: ", "empty", final=False),
    Form("::", r"(?:(?:FAILED|ERROR) \S+::|\S+::\S+ (?:FAILED|ERROR)\b)", "failed", final=False),
    Form("%]", r"(?:\S+\.py )?[.sxX]*[FE][.sxXFE]* +\[ *\d+%\]", "failed", final=False),
    Form("= ", r"=+ (?:FAILURES|ERRORS) =+$", "failed", final=False),
    Form("ERROR ", r"(?:_+ ERROR collecting |ERROR \S+\.py(?: - |$))", "failed", final=False),
    Form(
        "ImportError while", r"ImportError while (?:loading conftest|importing test)", "failed", final=False
    ),
    Form("FAIL Required", r"FAIL Required test coverage", "failed", final=False),
    Form("DO *NOT* COMMIT", r"DO \*NOT\* COMMIT", "failed", final=False),
    Form(" run: ", rf"Summary \[[^\]]+\] [\d/]+ tests? run: {_COUNTS}"),
    # unittest, Django, tox
    Form("Ran ", r"Ran (?P<total>\d+) tests? in [\d.]+s\s+(?:OK|PASSED|NO TESTS RAN)\b"),
    Form("FAILED (", r"FAILED \((?:failures|errors|unexpected successes|skips)=", "failed"),
    Form(" (", r"(?:FAIL|ERROR): \w+ \([\w.]+\)", "failed", final=False),
    Form("Found 0 test", r"Found 0 test\(s\)", "empty", final=False),
    Form("OK", r"OK(?: \((?:skipped|expected failures|SKIP)=.*\))?$", "passed", False, False),
    Form("congratulations :)", r"congratulations :\)", "passed", False, False),
    Form("evaluation failed", r"evaluation failed :\(", "failed", final=False),
    # Jest, Vitest, Pest, Mocha, node:test, Bun, Deno, Playwright, AVA, Jasmine, Karma, TAP
    Form("Tests", rf"Tests:? +{_COUNTS}"),
    Form("Test ", r"Test (?:Suites:|Files) +[1-9]\d* failed", "failed", final=False),
    Form("Errors ", r"Errors +[1-9]\d* errors?$", "failed", final=False),
    Form("FAIL ", r"FAIL +\S*(?: \S+)?[./]\w", "failed", final=False),
    Form(
        "No test", r"(?:Error: )?No tests? (?:files? |suites? )?(?:were )?(?:found|executed|to run)", "empty"
    ),
    Form(" passing", r"(?P<passed>\d+) passing(?: \(\d+\w+\))?$"),
    Form(" failing", r"[1-9]\d* failing$", "failed", final=False),
    Form(" pass", r"[#ℹ] pass +(?P<passed>\d+)$"),
    Form(" fail", r"[#ℹ] fail +[1-9]", "failed", final=False),
    Form(" cancelled", r"[#ℹ] cancelled +[1-9]", "failed", final=False),
    Form("failing tests:", r"✖ failing tests:", "failed", final=False),
    Form(" pass", r"(?P<passed>\d+) pass$"),
    Form(" fail", r"[1-9]\d* fail$", "failed", final=False),
    Form("0 fail", r"0 fail$(?![^()]{0,80}Ran 0 tests)", "passed", False, False),
    Form("(fail) ", r"\(fail\) ", "failed", final=False),
    Form("did not match any", r"(?:The following filters|Filters) did not match any test", "empty"),
    Form(" | ", rf"(?:ok|FAILED) \| {_COUNTS}"),
    Form(" failed", r"[1-9]\d* (?:tests? )?failed$", "failed", False, False),
    Form(" passed (", r"(?P<passed>\d+) passed \([\d.]+m?s?\)$"),
    Form("Executed ", r"(?:.{0,60}: )?Executed \d+ of \d+ \([1-9]\d* FAILED\)", "failed"),
    Form("TOTAL: ", r"TOTAL: (?:(?P<failed>\d+) FAILED, )?(?P<passed>\d+) SUCCESS"),
    Form("not ok ", r"not ok \d+(?!.*# *(?:TODO|SKIP))", "failed", final=False),
    Form("Result: ", r"Result: (?:PASS|(?P<failed>FAIL))$", distinctive=False),
    # Go
    Form("ok ", r"ok +\t?\S+\s+(?:[\d.]+s|\(cached\))(?!.*\[no tests to run\])", "passed", final=False),
    Form("[no test", r"(?:ok|\?)\s.*\[no test(?: files|s to run)\]", "empty", final=False),
    Form("FAIL", r"(?:--- FAIL: |FAIL\t|FAIL$)", "failed", final=False),
    Form(".go:", r"# \S+(?: \[\S+\])?\n(?:vet: )?\S+\.go:\d+:\d+: ", "failed", False, False),
    Form("panic: ", r"panic: ", "failed", False, False),
    Form("DONE ", r"DONE (?P<total>\d+) tests?(?:, \d+ skipped)?(?:, (?P<failed>\d+) (?:failure|error))?"),
    Form('"Action":"fail"', r'\{.*"Action":"fail"', "failed", final=False),
    # Rust
    Form("test result: ", r"test result: \w+\. (?P<passed>\d+) passed; (?P<failed>\d+) failed", final=False),
    Form("... FAILED", r"test .* \.\.\. FAILED", "failed", final=False),
    Form("error", r"error(?:\[E\d+\]:|: could not compile|: test (?:run )?failed)", "failed", False, False),
    # Maven, Gradle, JUnit, sbt
    Form(
        "Tests run: ",
        r"(?:Total )?Tests run: (?P<total>\d+), +Failures: (?P<failed>\d+)(?:, Errors: (?P<failed2>\d+))?"
        r"(?:, Skipped: (?P<skipped>\d+))?",
        final=False,
    ),
    Form("BUILD FAIL", r"BUILD FAIL(?:URE|ED)", "failed", distinctive=False),
    Form(
        "Failed to execute goal",
        r"Failed to execute goal(?!.*No tests (?:were|matching))",
        "failed",
        False,
        False,
    ),
    Form("COMPILATION ERROR", r"COMPILATION ERROR", "failed", False, False),
    Form("BUILD SUCCESS", r"BUILD SUCCESS", "passed", distinctive=False),
    Form("Tests are skipped", r"Tests are skipped\.", "empty", False, False),
    Form(" completed, ", r"(?P<total>\d+) tests? completed, (?P<failed>\d+) failed", final=False),
    Form("OK (", r"OK \((?P<total>\d+) tests?[,)]"),
    Form(
        " tests ", r"\[ +(?:(?P<passed>\d+) tests successful|(?P<failed>[1-9]\d*) tests failed)", final=False
    ),
    Form("Tests: succeeded", r"Tests: succeeded (?P<passed>\d+), failed (?P<failed>\d+)"),
    Form(": Total ", r"\w+: Total (?P<total>\d+), Failed (?P<failed>\d+), Errors (?P<failed2>\d+)"),
    Form("Failing tests: ", r"Failing tests: (?P<failed>\d+)"),
    Form(" out of ", r"Executed \d+ out of \d+ tests?: (?:(?P<failed>.*\bfail)|.*pass)"),
    # .NET
    Form("! ", r"(?:Passed|Failed)! +- Failed: +(?P<failed>\d+), Passed: +(?P<passed>\d+)", final=False),
    Form(
        "Test summary: ",
        r"Test summary: total: \d+[,;] failed: (?P<failed>\d+)[,;] succeeded: (?P<passed>\d+)",
    ),
    Form("Test Run ", r"Test Run (?:Successful|(?P<failed>Failed|Aborted))\."),
    Form("No test ", r"No test (?:is available|matches the given)", "empty"),
    Form("error ", r".*\berror (?:CS|TS|MSB)\d+: ", "failed", False, False),
    # RSpec, Minitest, ExUnit, Jasmine, Bats, PHPUnit
    Form(
        " failure",
        r"(?:\d+ (?:doctests?|propert\w+), )*(?P<total>\d+) (?:examples?|specs?|(?:doc)?tests?|runs?), "
        r"(?:\d+ assertions, )?(?P<failed>\d+) failures?(?:, \d+ pending)?"
        r"(?:, (?P<failed2>\d+) (?:error|invalid))?(?:, (?P<skipped>\d+) excluded)?",
    ),
    Form("Compilation error", r"== Compilation error", "failed", False, False),
    Form("S!", r"(?:FAILURES|ERRORS)!+$", "failed", final=False),
    Form(
        "Assertions: ", r"Tests: (?P<total>\d+), Assertions: \d+(?:, (?:Errors|Failures): (?P<failed>\d+))?"
    ),
    # XCTest, Swift Testing, Dart
    Form(
        "Executed ", r"Executed (?P<total>\d+) tests?, with (?:\d+ tests? skipped and )?(?P<failed>\d+) fail"
    ),
    Form("Test run with", r". +Test run with (?P<total>\d+) tests?.* (?:passed|(?P<failed>failed)) after"),
    Form("** TEST ", r"\*\* TEST (?:SUCCEEDED|(?P<failed>FAILED)) \*\*"),
    Form(" +", r"\d\d:\d\d \+\d+.*: (?:All tests passed!|(?P<failed>Some tests failed))"),
    # CTest, GoogleTest, Catch2, doctest, Automake, Meson
    Form("% tests passed", r"\d+% tests passed(?:, (?P<failed>\d+) tests? failed)? out of (?P<total>\d+)"),
    Form("The following tests FAILED", r"The following tests FAILED", "failed", final=False),
    Form("[  PASSED  ]", r"\[  PASSED  \] (?P<passed>\d+) test"),
    Form("[  FAILED  ]", r"\[  FAILED  \] ", "failed", final=False),
    Form("All tests passed (", r"All tests passed \(\d+ assertion", "passed"),
    Form("test cases: ", rf"test cases: +\d+ \| +{_COUNTS}"),
    Form("# PASS:", r"# PASS: +(?P<passed>\d+)$"),
    Form("# ", r"# (?:FAIL|ERROR): +[1-9]", "failed", final=False),
    Form("Ok: ", r"Ok: +(?P<passed>\d+)\s+(?:Expected Fail: +\d+\s+)?Fail: +(?P<failed>\d+)"),
    # Task runners passing on a failure
    Form("*** ", r"g?make(?:\[\d+\])?: \*\*\* .*Error \d+$", "failed", False, False),
    Form("ELIFECYCLE", r"ELIFECYCLE +(?:Test|Command) failed", "failed", False, False),
    Form("Test failed", r"npm (?:ERR!|error) Test failed", "failed", False, False),
    Form("task failed", r"ERROR task failed", "failed", False, False),
    Form("exited with code", r'error: script "[^"]+" exited with code', "failed", False, False),
    # The runner, or its task, is not there
    Form("not found", r"(?:\S*sh: .*|\S+): (?:command )?not found(?::|$)", "empty", False, False),
    Form("No module named", r"\S*python[\d.]*: No module named", "empty", False, False),
    Form(
        "issing script",
        r"(?:npm (?:ERR!|error) |ERR_PNPM_NO_SCRIPT +)[Mm]issing script",
        "empty",
        False,
        False,
    ),
    Form("no test specified", r"Error: no test specified", "empty", False, False),
    Form("No rule to make", r"g?make: \*\*\* No rule to make target", "empty", False, False),
    Form("No such file", r"(?:\S*sh|\S*python[\d.]*): .*No such file or directory", "empty", False, False),
    Form("unrecognized arguments", r".*: error: unrecognized arguments", "empty", False, False),
)
