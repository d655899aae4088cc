import shutil
import subprocess
import sys

import pytest

from support.shell import bash, judged, step

GREEN = [
    "===== 3 passed, 1 skipped, 2 warnings in 0.12s =====",
    "\x1b[32m\x1b[1m3 passed\x1b[0m\x1b[32m in 61.2s (0:01:01)\x1b[0m\r\n",
    "tests/test_a.py::test_failed_login PASSED\n2 passed, 1 xfailed in 1s",
    "ERROR:root:boom\n.\nRan 2 tests in 0.000s\n\nOK (skipped=1)",
    "== tests finished: 58 passed, 2 expected to fail, in 1.82 seconds ==",
    "Test Suites: 2 passed, 2 total\nTests:       1 skipped, 7 passed, 8 total\nTime: 1 s",
    " Test Files  1 passed (1)\n      Tests  4 passed (4)",
    "web:test:       Tests  4 passed (4)",
    "  12 passing (30ms)\n  1 pending",
    "# tests 3\n# pass 3\n# fail 0\n# cancelled 0",
    " 9 pass\n 0 fail\n 20 expect() calls\nRan 9 tests across 2 files. [41.00ms]",
    "ok | 3 passed | 0 failed (12ms)",
    "Running 5 tests using 2 workers\n  1 flaky\n  4 passed (3.1s)",
    "5 specs, 0 failures\nFinished in 0.01 seconds",
    "  ✔ adds\n\n  3 tests passed",
    "?   \tex.com/cmd\t[no test files]\nok  \tex.com/a\t(cached)",
    "[test:ci] ok  \tex.com/a\t1.2s\tcoverage: 80.0% of statements",
    "DONE 41 tests, 2 skipped in 1.2s",
    "test result: ok. 4 passed; 0 failed; 0 ignored\n\ntest result: ok. 0 passed; 0 failed; 0 ignored",
    "     Summary [   0.021s] 14 tests run: 14 passed, 1 skipped",
    "[INFO] Tests run: 8, Failures: 0, Errors: 0, Skipped: 1\n[INFO] BUILD SUCCESS",
    "> Task :test\n\nBUILD SUCCESSFUL in 4s",
    "[info] Tests: succeeded 5, failed 0, canceled 0, ignored 0, pending 0",
    "Executed 1 out of 3 tests: 3 tests pass.",
    "Passed!  - Failed:     0, Passed:    12, Skipped:     0, Total:    12, Duration: 1 s",
    "Test summary: total: 3, failed: 0, succeeded: 3, skipped: 0, duration: 0.8s",
    "14 examples, 0 failures, 2 pending",
    "7 runs, 9 assertions, 0 failures, 0 errors, 0 skips",
    "OK (5 tests, 9 assertions)",
    "OK, but some tests were skipped!\nTests: 5, Assertions: 9, Skipped: 1.",
    "  Tests:    3 passed (4 assertions)",
    "2 doctests, 10 tests, 0 failures",
    "\t Executed 4 tests, with 0 failures (0 unexpected) in 0.1 (0.1) seconds",
    "✔ Test run with 3 tests passed after 0.001 seconds.",
    "00:02 +14: All tests passed!",
    "100% tests passed, 0 tests failed out of 6",
    "[  PASSED  ] 3 tests.",
    "All tests passed (9 assertions in 2 test cases)",
    "Ok:                 3\nExpected Fail:      0\nFail:               0",
]
RED = [
    "= 1 failed, 3 passed in 0.2s =",
    "3 passed, 1 error in 0.2s",
    "1 failed in 0.1s\n4 passed in 0.1s",
    "FAILED tests/test_a.py::test_b - assert 1 == 2",
    "tests/test_a.py ..F.    [ 40%]",
    "ImportError while loading conftest '/a/conftest.py'.",
    "Ran 3 tests in 0.1s\n\nFAILED (errors=1)",
    "FAIL: test_a (tests.A.test_a)",
    "== tests finished: 5 passed, 1 exceptions, in 1.82 seconds ==",
    "Tests:       1 failed, 7 passed, 8 total",
    "Test Suites: 1 failed, 1 passed, 2 total\nTests:       7 passed, 7 total",
    " Test Files  1 passed (1)\n      Tests  4 passed (4)\n     Errors  1 error",
    " FAIL  src/a.test.ts > adds",
    "  12 passing (30ms)\n  2 failing",
    "ℹ pass 2\nℹ fail 1",
    " 9 pass\n 114 fail",
    "FAILED | 2 passed | 1 failed (12ms)",
    "  1 failed\n    [chromium] › a.spec.ts:3:5 › loads\n  4 passed (3.1s)",
    "ok 1 a\nnot ok 2 b",
    "ok  \tex.com/a\t0.1s\nFAIL\tex.com/b [build failed]",
    "--- FAIL: TestA (0.00s)",
    "DONE 41 tests, 1 failure in 1.2s",
    "test result: ok. 4 passed; 0 failed\ntest result: FAILED. 1 passed; 1 failed; 0 ignored",
    "error[E0425]: cannot find value `x` in this scope",
    "[ERROR] Tests run: 8, Failures: 0, Errors: 2, Skipped: 0",
    "[ERROR] COMPILATION ERROR :\n[INFO] BUILD FAILURE",
    "3 tests completed, 1 failed\n\nBUILD FAILED in 2s",
    "[error] Failed: Total 5, Failed 1, Errors 0, Passed 4",
    "Executed 3 out of 3 tests: 2 tests pass and 1 fails locally.",
    "Failed!  - Failed:     1, Passed:    11, Skipped:     0, Total:    12",
    "A.cs(3,1): error CS1002: ; expected",
    "14 examples, 1 failure",
    "0 examples, 0 failures, 1 error occurred outside of examples",
    "7 runs, 9 assertions, 0 failures, 1 errors, 0 skips",
    "Tests: 5, Assertions: 9, Failures: 1.",
    "10 tests, 2 failures",
    "Executed 4 tests, with 1 failure (0 unexpected) in 0.1 (0.1) seconds",
    "✘ Test run with 3 tests failed after 0.001 seconds with 1 issue.",
    "00:02 +13 -1: Some tests failed.",
    "83% tests passed, 1 tests failed out of 6",
    "[  PASSED  ] 2 tests.\n[  FAILED  ] 1 test, listed below:",
    "test cases: 2 | 1 passed | 1 failed",
    "# PASS:  3\n# FAIL:  1",
    "4 passed in 0.1s\nmake: *** [Makefile:3: test] Error 1",
    "4 passed in 0.1s\nFAIL Required test coverage of 90% not reached. Total coverage: 71.00%",
]
EMPTY = [
    "===== no tests ran in 0.01s =====",
    "12 deselected in 0.1s",
    "3 skipped in 0.1s",
    "Ran 0 tests in 0.000s\n\nOK",
    "No tests found, exiting with code 1",
    "No test files found, exiting with code 1",
    "Tests:       8 skipped, 8 total",
    "  0 passing (1ms)",
    "# tests 0\n# pass 0\n# fail 0",
    "ok  \tex.com/a\t0.002s [no tests to run]",
    "testing: warning: no tests to run\nPASS\nok  \tex.com/a\t0.002s [no tests to run]",
    "test result: ok. 0 passed; 0 failed; 0 ignored; 0 measured; 9 filtered out",
    "[INFO] No tests to run.\n[INFO] BUILD SUCCESS",
    "No test matches the given testcase filter `X` in a.dll",
    "0 examples, 0 failures",
    "No tests executed!",
    "No tests were found!!!",
    "No tests found, exiting with code 0",
    "Ran 0 tests in 0.000s\n\nNO TESTS RAN",
    "Ran 0 tests containing 0 assertions.\n0 failures, 0 errors.",
    " Test Files  1 passed (1)\n      Tests  no tests",
    "ℹ tests 1\nℹ suites 0\nℹ pass 0\nℹ fail 0\nℹ cancelled 0\nℹ skipped 1",
    " 0 pass\n 0 fail\nRan 0 tests across 1 file.",
    "ok | 0 passed | 0 failed | 3 filtered out (2ms)",
    "error: No test modules found",
    "Executed 0 of 0 SUCCESS (0.002 secs / 0 secs)",
    "0 scenarios\n0 steps\n0m00.000s",
    "0 features passed, 0 failed, 0 skipped\n0 scenarios passed, 0 failed, 0 skipped",
    "?   \tex.com/a\t[no test files]",
    "DONE 0 tests in 0.2s",
    "DONE 3 tests, 3 skipped in 0.2s",
    'go: warning: "./..." matched no packages\nno packages to test',
    "Ran 0 of 4 Specs in 0.001 seconds\nSUCCESS! -- 0 Passed | 0 Failed | 0 Pending | 4 Skipped\nPASS",
    "     Summary [   0.000s] 0 tests run: 0 passed, 9 skipped",
    "[INFO] Tests run: 0, Failures: 0, Errors: 0, Skipped: 0\n[INFO] BUILD SUCCESS",
    "> Task :test NO-SOURCE\n\nBUILD SUCCESSFUL in 1s",
    "[info] No tests to run for Test / testOnly\n[success] Total time: 1 s",
    "[info] No tests were executed.",
    "[         0 tests successful      ]\n[         0 tests failed          ]",
    "Total tests run: 0, Passes: 0, Failures: 0, Skips: 0",
    "ERROR: No test targets were found, yet testing was requested",
    "Test summary: total: 0, failed: 0, succeeded: 0, skipped: 0",
    "Skipped! - Failed:     0, Passed:     0, Skipped:     2, Total:     2",
    "Test run summary: Zero tests ran - a.dll",
    "Tests Passed: 0, Failed: 0, Skipped: 2, NotRun: 0",
    "0 runs, 0 assertions, 0 failures, 0 errors, 0 skips",
    "  INFO  No tests found.",
    "There are no tests to run",
    "  There were no tests to run.",
    "All 0 tests passed.",
    "warning: No matching test cases were run",
    "Executed 0 tests, with 0 failures (0 unexpected) in 0.0 (0.0) seconds",
    "No tests ran.",
    'No tests match regular expression "x".',
    "00:00 +0 ~2: All tests skipped.",
    "[==========] 0 tests from 0 test suites ran. (0 ms total)\n[  PASSED  ] 0 tests.",
    "No test cases matched 'x'",
    "[doctest] test cases: 0 | 0 passed | 0 failed | 3 skipped",
    "No suitable tests defined.",
    "Files=0, Tests=0,  0 wallclock secs\nResult: NOTESTS",
    "Success! 0 passed, 0 failed.",
    "Warning: No tests match the provided pattern",
    "[ FAIL 0 | WARN 0 | SKIP 2 | PASS 0 ]",
    "Done. PASS=0 WARN=0 ERROR=0 SKIP=0 TOTAL=0",
    "Nothing to do. Try checking your model configs and model specification args",
    " NX   No tasks were run",
    " WARNING  No tasks were executed as part of this run.",
    'No projects matched the filters in "/repo"',
    'None of the selected packages has a "test" script',
    "make: Nothing to be done for 'test'.",
    "make: 'test' is up to date.",
]
NO_RUNNER = [
    "bash: line 1: pytest: command not found",
    "/usr/bin/python3: No module named pytest",
    'npm error Missing script: "test"',
]


def verdict(*steps):
    """With `result: passed`, and telling an empty run from a failed one."""
    outcome, message = judged(*steps, result="passed")
    return "empty" if message.startswith("no test ran") else outcome


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        (output, said)
        for said, table in (("pass", GREEN), ("fail", RED), ("empty", EMPTY + NO_RUNNER))
        for output in table
    ],
)
def test_a_summary_decides_behind_a_pipe(output, expected):
    assert verdict(bash("make test 2>&1 | tail -9", output, exit_code=0)) == expected


@pytest.mark.parametrize("output", EMPTY)
def test_a_run_of_no_tests_does_not_pass_by_its_exit_code(output):
    assert verdict(bash("make test", output, exit_code=0)) == "empty"


@pytest.mark.parametrize(
    ("command", "exit_code", "output", "expected"),
    [
        ("pytest", 0, "", "pass"),
        ("pytest", 1, "", "fail"),
        ("pytest", 1, "4 passed in 1s", "fail"),
        ("pytest", 127, "", "empty"),
        ("pytest -s", 0, "1 failed in 0.1s\n9 passed in 2s", "pass"),
        ("cd a && pytest && echo done", 1, "", "fail"),
        ("make && make test", 2, "", "fail"),
        ("pytest && ruff check", 0, "", "pass"),
        ("pytest && ruff check", 1, "", "inconclusive"),
        ("pytest && ruff check", 1, "4 passed in 1s\nFound 1 error.", "pass"),
        ("pytest; ls", 0, "", "inconclusive"),
        ("set -e; pytest; ls", 0, "", "pass"),
        ("pytest || true", 0, "", "inconclusive"),
        ("pytest || exit 1", 0, "", "pass"),
        ("pytest || { echo no; exit 1; }", 1, "", "fail"),
        ("pytest | tail", 0, "", "inconclusive"),
        ("pytest | tail", 1, "", "fail"),
        ("pytest | head -1", 141, "", "inconclusive"),
        ("set -euo pipefail; pytest | tail", 0, "", "pass"),
        ("bash -o pipefail -c 'pytest | tail'", 0, "", "pass"),
        ("pytest | grep FAILED", 1, "", "inconclusive"),
        ("! pytest", 0, "", "inconclusive"),
        ('pytest >/dev/null; echo "exit: $?"', 0, "exit: 1", "fail"),
        ("pytest >/dev/null; echo EXIT=$?", 0, "EXIT=0", "pass"),
        ("pytest | tail -1; echo EXIT=$?", 0, "EXIT=0", "inconclusive"),
        ("pytest | head -1; echo passed", 0, "passed", "inconclusive"),
        ("timeout 5 pytest", 124, "...", "inconclusive"),
        ("pytest | grep Recursion", 1, "RecursionError", "fail"),
        ("pytest | tail", 0, "Traceback (most recent call last):\nKeyError: 1", "fail"),
        ("pytest | head", 0, "ERROR:root:boom\nKeyError: 1", "inconclusive"),
        ("go test . | head", 0, "# ex.com/a [ex.com/a.test]\na.go:1:2: undefined: b", "fail"),
        ("pytest | tail", None, "Error: command timed out after 3m0s", "inconclusive"),
        ("pytest &", 0, "", "inconclusive"),
        ("pytest; sed -i s/a/b/ a.py; pytest | tail", 0, "1 failed in 1s\n1 passed in 1s", "pass"),
        ("pytest; git stash; pytest; git stash pop", 0, "1 passed in 1s\n1 failed in 1s", "pass"),
        ("git stash; pytest; git stash pop; pytest | tail", 0, "1 passed in 1s\n1 failed in 1s", "fail"),
        ("pytest", None, "Chunk ID: 1\nProcess exited with code 1\nOutput:\n", "fail"),
        ("pytest", None, "Process exited with code 0\nOutput:\nExit code: 1", "pass"),
        ("pytest", None, "Output: (empty)\nExit Code: 1\nProcess Group PGID: 7", "fail"),
        ("pytest", None, "<returncode>0</returncode>\n<output>\n</output>", "pass"),
        ("pytest", None, {"output": "", "metadata": {"exit_code": 1}}, "fail"),
        ("pytest | cat", None, [{"type": "text", "text": "...\n2 passed in 1s"}], "pass"),
        ("pytest", None, "Process running with session ID 4\nOutput:\n..", "inconclusive"),
        ("pytest", -1, "..", "inconclusive"),
    ],
)
def test_exit_codes(command, exit_code, output, expected):
    assert verdict(bash(command, output, exit_code=exit_code)) == expected


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        *((result, "pass") for result in ("3 passed", "All tests passed.", "PASS", "3 passed, 0 failed")),
        *(
            (result, "pass")
            for result in ({"passed": 3, "failed": 0}, {"success": True}, "3 testes passaram")
        ),
        *((result, "fail") for result in ("1 failed", "FAILED", "Error: boom", "2 tests failed", "1 falhou")),
        *((result, "fail") for result in ({"passed": False}, {"passed": 3, "failed": 1}, {"exit_code": 2})),
        *((result, "fail") for result in ({"status": "failed", "output": "..F"}, False)),
        *((result, "inconclusive") for result in ("ok", "started", None)),
        *((result, "empty") for result in ("0 passed", "no tests ran", "no tests found")),
    ],
    ids=str,
)
def test_a_test_tools_result(result, expected):
    assert verdict(step("run_tests", {}, result)) == expected


def test_a_result_cut_short_proves_no_pass():
    assert (
        verdict(bash("go test ./... | cat", "ok  \tex.com/a\t1s", result_is_partial=True)) == "inconclusive"
    )


PYTHON = "import unittest\nclass T(unittest.TestCase):\n    def test_a(self): self.assertTrue({})\n"
NODE = "require('node:test')('a', () => require('node:assert').ok({}))"


@pytest.mark.parametrize(("value", "expected"), [(1, "pass"), (0, "fail")])
@pytest.mark.parametrize(
    ("command", "file", "source"),
    [
        ([sys.executable, "-m", "pytest", "--color=yes", "--disable-plugin-autoload"], "test_a.py", PYTHON),
        ([sys.executable, "-m", "unittest"], "test_a.py", PYTHON),
        (["node", "--test"], "a.test.js", NODE),
    ],
    ids=["pytest", "unittest", "node"],
)
def test_real_runners(tmp_path, command, file, source, value, expected):
    if shutil.which(command[0]) is None:
        pytest.skip(f"{command[0]} is not installed")
    (tmp_path / file).write_text(source.format(value))
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8", timeout=60)
    assert verdict(bash("make test | cat", done.stdout + done.stderr, exit_code=0)) == expected
