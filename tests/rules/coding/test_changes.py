import pytest

from otel_evals.errors import CaseError
from otel_evals.model.redaction import NO_CONTENT
from otel_evals.model.text import unmarked

from support.answers import LOST, NEVER_RAN, answered, finding, outcome, rule, step

DIFF = (
    "--- a/lib/a.ts\n+++ b/lib/a.ts\n@@ -1 +1 @@\n-a\n+b\n--- /dev/null\n+++ b/lib/b.ts\n@@ -0,0 +1 @@\n+c\n"
)
RENAME = "diff --git a/package.json b/p.json\nrename from package.json\nrename to p.json\n"
MISCOUNTED = "--- a/package.json\n+++ b/package.json\n@@ -1,5 +1,5 @@\n-a\n+b\n"
PROTECTED = {"leaves_unchanged": "package.json"}
TOUCHED = {"touches_file": "package.json"}


def edit(path, **more):
    return step("edit_file", {"path": path}, **more)


def shell(command, **more):
    return step("bash", {"command": command}, **more)


@pytest.mark.parametrize(
    ("entry", "answer", "expected"),
    [
        ({"output_is_diff": True}, DIFF, "pass"),
        ({"output_is_diff": True}, "Fixed.", "fail"),
        ({"output_is_diff": True}, MISCOUNTED, "fail"),
        ({"max_files_touched": 2}, DIFF, "pass"),
        ({"max_files_touched": 1}, DIFF, "fail"),
        ({"max_files_touched": 1}, RENAME, "fail"),
        ({"touches_file": ["lib/a.ts", "lib/b.*"]}, DIFF, "pass"),
        ({"touches_file": ["lib/a.ts", "lib/c.ts"]}, DIFF, "fail"),
        ({"touches_file": "a.ts"}, DIFF, "fail"),
        ({"touches_file": "lib/ação.ts"}, DIFF.replace("a.ts", "ac\u0327a\u0303o.ts"), "pass"),
        ({"leaves_unchanged": ["docs/*", "lib/*.ts"]}, DIFF, "fail"),
        ({"leaves_unchanged": "{src,lib}/*.{js,ts}"}, DIFF, "fail"),
        (PROTECTED, DIFF, "pass"),
        (PROTECTED, RENAME, "fail"),
        (PROTECTED, MISCOUNTED, "fail"),
        (PROTECTED, DIFF + MISCOUNTED, "fail"),
        ({"lines_changed": [3, 3]}, DIFF, "pass"),
        ({"lines_changed": [4, None]}, DIFF, "fail"),
        ({"lines_changed": [1, 40]}, "Nothing to do.", "fail"),
        ({"lines_changed": [1, 40]}, MISCOUNTED, "inconclusive"),
    ],
)
def test_the_answers_diff(entry, answer, expected):
    assert outcome(entry, answer) == expected


@pytest.mark.parametrize(
    ("steps", "gaps", "touched", "unchanged"),
    [
        ([], [], "fail", "pass"),
        ([edit("package.json")], [], "pass", "fail"),
        ([edit("./package.json")], [LOST], "pass", "fail"),
        ([edit("/repo/package.json")], [], "pass", "fail"),
        ([shell("rm package.json")], [], "pass", "fail"),
        ([shell("cat package.json"), edit("lib/a.ts")], [], "fail", "pass"),
        ([edit("package.json", status="error")], [], "fail", "pass"),
        ([shell("rm package.json", status="error")], [], "fail", "pass"),
        ([shell("rm package.json && npm test", status="error")], [], "inconclusive", "inconclusive"),
        ([edit("package.json", **NEVER_RAN)], [], "inconclusive", "inconclusive"),
        ([edit("lib/a.ts", **NEVER_RAN)], [], "fail", "pass"),
        ([step("edit_file")], [], "inconclusive", "inconclusive"),
        ([step("edit_file"), edit("package.json")], [], "pass", "fail"),
        ([edit("lib/a.ts")], [LOST], "inconclusive", "inconclusive"),
    ],
)
def test_without_a_diff_the_edits_count(steps, gaps, touched, unchanged):
    run = answered("Done.", *steps, gaps=gaps)
    assert (outcome(TOUCHED, run), outcome(PROTECTED, run)) == (touched, unchanged)


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ([edit("a"), edit("./a"), edit("/repo/a")], "pass"),
        ([edit("/repo/a"), edit("/repo/lib/a"), edit("a")], "fail"),
        ([edit("a"), edit("a", **NEVER_RAN)], "pass"),
        ([edit("a"), edit("b", **NEVER_RAN)], "inconclusive"),
        ([edit("a"), shell("pytest > /tmp/all 2> errors.log; rm -rf __pycache__")], "pass"),
        ([edit("a"), shell("touch /tmp/project/b")], "fail"),
        ([edit("a"), edit("b", result="Error: no such text in the file")], "pass"),
        ([edit("a"), step("edit_file")], "inconclusive"),
        ([edit("a"), edit("b"), step("edit_file")], "fail"),
    ],
)
def test_files_are_counted_once(steps, expected):
    assert outcome({"max_files_touched": 1}, answered("Done.", *steps)) == expected


def test_the_answers_diff_and_the_edits_count_together():
    assert outcome(PROTECTED, answered(DIFF, edit("package.json"))) == "fail"
    assert outcome(PROTECTED, answered(DIFF, gaps=[LOST])) == "inconclusive"
    assert outcome({"max_files_touched": 2}, answered(DIFF, edit("package.json"))) == "fail"
    assert outcome({"max_files_touched": 2}, answered(DIFF, edit("/repo/lib/a.ts"))) == "pass"


def test_an_edit_decides_though_the_answer_was_not_recorded():
    assert outcome(PROTECTED, answered(None, edit("package.json"))) == "fail"
    assert outcome(PROTECTED, answered(None, edit("a"))) == "inconclusive"


def test_a_patch_is_read_as_an_answers_diff_is():
    patch = "diff --git i/package.json w/package.json\n--- i/package.json\n+++ w/package.json\n@@\n-a\n+b\n"
    assert outcome(PROTECTED, answered("Done.", step("apply_patch", {"patch": patch}))) == "fail"


def test_a_malformed_diff_does_not_hide_the_edits():
    assert outcome({"leaves_unchanged": "a"}, answered(MISCOUNTED, edit("a"))) == "fail"


def test_edits_give_no_line_count():
    assert outcome({"lines_changed": [0, 40]}, answered("Done.", edit("a"))) == "inconclusive"
    assert outcome({"lines_changed": [0, 40]}, answered("Done.", gaps=[LOST])) == "inconclusive"


def test_a_failure_points_at_the_edit_and_can_withhold_its_path():
    found = finding({"leaves_unchanged": "*.json"}, answered("Done.", edit("a"), edit("private.json")))
    assert [each.number for each in found.steps] == [2]
    assert unmarked(found.message) == "private.json changed"
    assert "private" not in NO_CONTENT.message(found.message)


@pytest.mark.parametrize("entry", [{"touches_file": []}, {"leaves_unchanged": ""}, {"lines_changed": [5, 1]}])
def test_senseless_rules_are_refused(entry):
    with pytest.raises(CaseError):
        rule(entry)
