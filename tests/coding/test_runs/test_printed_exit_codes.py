"""Exit codes that the command prints itself."""

import pytest

from support.shell import bash, judged


@pytest.mark.parametrize(
    ("command", "output"),
    [
        ('jest | tail -1; echo "exit: ${PIPESTATUS[0]}"', "Ran all test suites.\nexit: N"),
        ('jest | tail -1; echo "exit: ${pipestatus[1]}"', "Ran all test suites.\nexit: N"),
        ('set -o pipefail; jest | tail -1; echo "exit: $?"', "Ran all test suites.\nexit: N"),
        ('jest >/tmp/log; rc=$?; tail -1 /tmp/log; echo "rc=$rc"', "Ran all test suites.\nrc=N"),
        ('jest >/dev/null; echo "--- exit $? ---"', "--- exit N ---"),
        ('jest >/dev/null; printf "exit=%d\\n" $?', "exit=N"),
        ('pytest >/dev/null; echo "py $?"; jest >/dev/null; echo "js $?"', "py N\njs 0"),
        ('pytest >/dev/null; echo "exit $?"; mypy >/dev/null; echo "exit $?"', "exit N\nexit 2"),
        ('pytest | tail -1 && jest >/dev/null; echo "js $?"', "4 passed in 1s\njs N"),
    ],
)
def test_a_printed_code_is_the_verdict(command, output):
    for code, expected in (("0", "pass"), ("1", "fail")):
        assert judged(bash(command, output.replace("N", code), exit_code=0), result="passed")[0] == expected


@pytest.mark.parametrize(
    ("command", "output", "expected"),
    [
        ("jest >/dev/null && echo green || echo red", "red", "fail"),
        ("jest >/dev/null && echo green || echo red", "green", "pass"),
        ('ls; jest >/dev/null || echo "exit $?"', "a.js\nexit 1", "fail"),
        ("jest >/dev/null && eslint . || echo red", "red", "inconclusive"),
        ("jest | tail -1; echo $?", "0", "inconclusive"),
        ("jest | tail -1; echo ${PIPESTATUS[1]}", "0", "inconclusive"),
        ("jest | tail -1; echo; echo ${PIPESTATUS[0]}", "0", "inconclusive"),
        ("jest >/dev/null; rc=$?; rc=0; echo $rc", "0", "inconclusive"),
        ("pytest | head -1; echo ${PIPESTATUS[0]}", "collecting\n120", "inconclusive"),
    ],
)
def test_only_the_tests_own_code_counts(command, output, expected):
    assert judged(bash(command, output, exit_code=0), result="passed")[0] == expected
