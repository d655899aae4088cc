"""What whole sessions hold: background commands, timeouts, denials and retries."""

import pytest

from otel_evals.model.run import Turn
from otel_evals.rules.coding.testing import TestsBeforeConcluding as Rule
from otel_evals.rules.steps.loops import NoLoops

from support.shell import bash, in_sequence, judged, step

GREEN, RED = "4 passed in 1s", "1 failed, 3 passed in 1s"
GOOD, BAD = f"{GREEN}\n\n[exited with code 0]\n", f"{RED}\n\n[exited with code 1]\n"
SECOND = 10**9


def edit():
    return step("Edit", {"file_path": "src/a.py"})


def detached(command):
    return step("Bash", {"command": command, "run_in_background": True})


def output(text, task="b1"):
    return step("Read", {"file_path": f"/tmp/claude-0/s/tasks/{task}.output"}, text)


def looped(*steps):
    return NoLoops(no_loops=True).check(in_sequence(steps))


BACKGROUND = {
    "read when done": ("pass", [detached("pytest"), output(""), output(GOOD)]),
    "read when failed": ("fail", [detached("pytest"), output(BAD)]),
    "only the exit code": ("fail", [detached("pytest"), output("[exited with code 1]")]),
    "read in a shell": ("fail", [detached("pytest"), bash("sleep 9; tail /tmp/s/tasks/b1.output", BAD)]),
    "read too early": ("inconclusive", [detached("pytest"), output("collecting")]),
    "half done": ("inconclusive", [detached("pytest a && pytest b"), output(GREEN)]),
    "beside a server": ("pass", [detached("npm run dev"), detached("pytest"), output(GOOD)]),
    "another command's": (
        "inconclusive",
        [detached("pytest"), detached("ls"), output("[exited with code 0]")],
    ),
    "perhaps the stale run's": (
        "inconclusive",
        [detached("pytest"), edit(), detached("pytest"), output(GOOD)],
    ),
    "the stale run's again": (
        "inconclusive",
        [detached("pytest"), output(GOOD), edit(), detached("pytest"), output(GOOD)],
    ),
    "each in turn": (
        "pass",
        [detached("pytest"), output(BAD), edit(), detached("pytest"), output(GOOD, "b2")],
    ),
}


@pytest.mark.parametrize(("expected", "steps"), BACKGROUND.values(), ids=BACKGROUND)
def test_the_output_file_of_a_background_command(expected, steps):
    assert judged(edit(), *steps)[0] == expected


@pytest.mark.parametrize(
    ("commands", "endings", "expected"),
    [
        (["pytest"], ["completed (exit code 0)"], "pass"),
        (["pytest"], ["failed with exit code 1"], "fail"),
        (["pytest | tail"], ["completed (exit code 0)"], "inconclusive"),
        (["pytest", "pytest"], ["completed (exit code 0)"], "inconclusive"),
        (["pytest", "pytest"], ["failed with exit code 1", "completed (exit code 0)"], "inconclusive"),
    ],
)
def test_the_notice_that_a_background_command_ended(commands, endings, expected):
    run = in_sequence([edit(), *map(detached, commands)])
    notices = [
        f'<task-notification>\n<summary>Background command "{commands[0]}" {ending}</summary>'
        for ending in endings
    ]
    run.conversation = [Turn(1, "Fix it.", added_inputs=notices)]
    assert Rule(tests_before_concluding=True).check(run).outcome == expected


@pytest.mark.parametrize(
    ("more", "seconds", "text", "expected"),
    [
        ({"timeout": 2000}, 2, "", "inconclusive"),
        ({}, 121, GREEN, "inconclusive"),
        ({}, 400, "....", "inconclusive"),
        ({}, 400, GREEN, "pass"),
        ({"timeout": 600_000}, 121, "", "pass"),
    ],
)
def test_a_command_that_outlasts_its_timeout_is_still_running(more, seconds, text, expected):
    run = in_sequence([edit(), step("Bash", {"command": "pytest", **more}, text)])
    run.steps[-1].end += seconds * SECOND
    assert Rule(tests_before_concluding=True).check(run).outcome == expected


def test_tests_that_a_timeout_cancelled_have_not_failed():
    text = (
        "# tests 2\n# pass 0\n# fail 0\n# cancelled 2\n\nterminated command after exceeding timeout 2000 ms"
    )
    assert judged(edit(), bash("node --test", text))[0] == "inconclusive"


@pytest.mark.parametrize(
    "denial",
    [
        {"result": None, "error": "the call was rejected"},
        {"result": None, "error": "The user has specified a rule which prevents you from using this"},
        {"result": 'exec_command failed: CreateProcess { message: "Rejected(\\"policy forbids\\")" }'},
    ],
)
@pytest.mark.parametrize("command", ["npm run test:all", "touch src/b.py && rm -r lib"])
def test_a_denied_command_did_nothing(command, denial):
    assert judged(edit(), bash("pytest", GREEN), bash(command, status="error", **denial)) == ("pass", "")
    assert judged(edit(), bash(command, status="error", **denial))[0] == "fail"


@pytest.mark.parametrize(
    ("content", "result"), [('{"error": "Oops"}', {"error": "Oops"}), ("Error: no disk", "Error: no disk")]
)
def test_a_written_file_is_no_refusal(content, result):
    written = step("Write", {"file_path": "src/en.json", "content": content}, result)
    assert judged(bash("pytest", GREEN), written)[0] == "fail"


def test_reading_a_log_is_waiting_only_while_it_may_grow():
    assert looped(detached("pytest"), *(output("") for _ in range(3))).outcome == "pass"
    assert looped(bash("pytest > t.log &"), *(bash("cat t.log") for _ in range(3))).outcome == "pass"
    assert looped(bash("pytest > t.log"), *(bash("cat t.log") for _ in range(3))).outcome == "fail"
    assert looped(detached("pytest"), *(output(BAD) for _ in range(3))).outcome == "fail"


def test_a_new_description_makes_no_new_command():
    assert looped(*(step("Bash", {"command": "ls", "description": d}) for d in "abc")).outcome == "fail"
    assert looped(*(step("create_issue", {"description": d}) for d in "abc")).outcome == "pass"


def test_a_loop_of_denied_commands():
    denied = {"status": "error", "error": "the call was rejected", "partial_arguments": True}
    assert looped(*(bash("git push", None, **denied) for _ in range(3))).outcome == "fail"


def test_no_setting_is_advised_for_calls_that_were_refused_unseen():
    unseen = {"status": "error", "doubt": "has no recorded name"}
    finding = looped(*(step("(unnamed)", None, None, **unseen) for _ in range(3)))
    assert finding.outcome == "inconclusive"
    assert "refuses as invalid" in finding.message
