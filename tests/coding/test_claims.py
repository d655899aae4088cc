"""Which answers state that tests pass."""

import pytest

from otel_evals.coding.claims import claim_in

OF_ALL = [
    "Fixed. All tests pass.",
    "Tests pass.",
    "I fixed the two failing tests, and all tests pass.",
    "The tests are now passing ✅",
    "All 42 tests passed with no failures.",
    "## Summary\n- Fixed the import\n- **All tests pass** (12/12)",
    "I fixed the parser and the tests pass again.",
    "The full test suite passes.",
    "Tests: 12 passed",
    "Build succeeds, lint is clean, tests are green",
    "All tests (42) continue to pass.",
    "The bug is fixed and all tests pass. Let me know if you'd like anything else.",
    "### Verification\n- [x] Tests pass",
]
OF_SOME = ["The new tests pass.", "All `parser` tests pass.", "Your blood test passed."]
NO_CLAIM = [
    "Done.",
    "One test still fails.",
    "The tests should pass now.",
    "The tests don't pass yet.",
    "Not all tests pass.",
    "No tests passed.",
    "0 tests passed.",
    "3 of 5 tests pass.",
    "3/5 tests pass.",
    "Tests: 1 failed, 12 passed",
    "12 tests passed, 1 failed.",
    "12 tests pass and test_login fails.",
    "Once the tests pass, I will push.",
    "Do the tests pass?",
    "Please make sure the tests pass.",
    "Run pytest to confirm that the tests pass.",
    "The test passes a flag to the parser.",
    "The test passes in a mock client.",
    "The tests pass in CI.",
    "The tests passed before my change.",
    "All tests pass except test_login.",
    "The new tests pass. Two unrelated tests fail.",
    "All tests pass. I did not rerun them after the rename.",
    'The README says "all tests pass".',
    "```\nAll tests passed\n```",
    "> All tests pass",
    "It prints `All tests passed` at the end.",
    "## Acceptance criteria\n- All tests pass",
    "Next steps:\n1. Tests pass\n2. Merge",
    "- [ ] Tests pass",
    "A commit is allowed as long as the tests pass.",
    "The hook requires that all tests pass.",
]


@pytest.mark.parametrize("answer", OF_ALL)
def test_a_claim_about_all_tests(answer):
    assert claim_in(answer).of_all


@pytest.mark.parametrize("answer", OF_SOME)
def test_a_claim_about_some_tests(answer):
    assert not claim_in(answer).of_all


@pytest.mark.parametrize("answer", NO_CLAIM)
def test_no_claim(answer):
    assert claim_in(answer) is None
