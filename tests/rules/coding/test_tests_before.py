import pytest

from otel_evals.model.run import Gap, Memory, Recall, Turn

from support.steps import CUT_OFF, checked, run_with, step

RULE = {"tests_before": {"command": "git push*"}}


def sh(command, result="", **more):
    return step("bash", arguments={"command": command}, result=result, **more)


def edit(path="src/a.py", **more):
    return step("edit_file", arguments={"path": path}, **more)


def green(**more):
    return sh("pytest", "4 passed in 1s", **more)


def push(**more):
    return sh("git push", **more)


def conversation(*turns):
    for number, steps in enumerate(turns, 1):
        for each in steps:
            each.turn = number
    said = [Turn(number, "Go on.", "Done.") for number in range(1, len(turns) + 1)]
    return run_with(*(each for steps in turns for each in steps), conversation=said)


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ([edit(), green(), push(), edit()], "pass"),
        ([push(), edit("README.md"), push()], "pass"),
        ([edit()], "pass"),
        ([edit(), push(), green()], "fail"),
        ([edit(), green(), push(), edit(), push()], "fail"),
        ([edit(), sh("pytest", "1 failed in 1s"), push()], "fail"),
        ([edit(), sh("pytest && git push", "4 passed in 1s")], "pass"),
        ([edit(), sh("pytest && git push", "1 failed in 1s", exit_code=1), green(), push()], "pass"),
        ([edit(), sh("pytest | tail && git push", "1 failed in 1s")], "fail"),
        ([edit(), sh("git push && pytest", "4 passed in 1s")], "fail"),
        ([green(), sh("sed -i s/a/b/ a.py && git push")], "fail"),
        ([green(), sh("git push && sed -i s/a/b/ a.py")], "pass"),
        ([edit(), push(result="Unit tests.........Passed")], "pass"),
        ([edit(), green(during=(20, 40)), push(during=(30, 50))], "fail"),
        ([edit(), sh("pytest | tail -0"), push()], "inconclusive"),
        ([edit(), sh("$PUBLISH")], "inconclusive"),
        ([edit(), push(doubt="was asked for but never seen to run")], "inconclusive"),
    ],
)
def test_no_edit_awaits_its_tests_at_a_push(steps, expected):
    assert checked(RULE, run_with(*steps)).outcome == expected


def test_a_result_that_came_after_the_push_is_too_late():
    poll = step("write_stdin", arguments={"session_id": 7}, result="Process exited with code 0")
    result = checked(RULE, run_with(edit(), sh("pytest", "Process running with session ID 7"), push(), poll))
    assert (result.outcome, "still running" in result.message) == ("fail", True)


def test_a_failure_names_the_push_and_the_edit():
    message = checked(RULE, run_with(green(), edit(), push())).message
    assert "at step 3, src/a.py was edited at step 2, after the last test run at step 1" in message


def test_it_takes_the_options_beside_it():
    assert checked(RULE | {"not_source": "src/"}, run_with(edit(), push())).outcome == "pass"
    assert checked(RULE | {"if_edited": False}, run_with(push())).outcome == "fail"
    assert (
        checked({"tests_before": "deploy", "tests": ["verify"]}, run_with(edit(), "verify", "deploy")).outcome
        == "pass"
    )


def test_lost_steps_leave_it_undecided_unless_they_came_later():
    assert checked(RULE, run_with(edit(), green(), push(), gaps=CUT_OFF)).outcome == "inconclusive"
    assert checked(RULE, run_with(edit(), push(), gaps=CUT_OFF)).outcome == "fail"
    assert (
        checked(RULE, run_with(edit(), push(), gaps=[Gap("hidden_tools", "lost")])).outcome == "inconclusive"
    )


@pytest.mark.parametrize("scope", [{}, {"turn": "each"}, {"turn": "last"}])
def test_an_edit_of_an_earlier_turn_still_awaits_its_tests(scope):
    assert checked(RULE | scope, conversation([edit()], [], [push()])).outcome == "fail"
    assert checked(RULE | scope, conversation([edit()], [green()], [push()])).outcome == "pass"


def test_a_turn_seen_alone_remembers_its_edits():
    remembered = edit(during=(-2, -1))
    assert checked(RULE, run_with(push(), recall=Recall(Memory(steps=[remembered])))).outcome == "fail"
    assert checked(RULE, run_with(push(), recall=Recall(Memory(partial=True)))).outcome == "inconclusive"
    assert (
        checked(RULE, run_with(edit(), green(), push(), recall=Recall(Memory(partial=True)))).outcome
        == "pass"
    )


def test_concluding_judges_a_turn_by_its_own_edits():
    rule = {"tests_before_concluding": {"if_edited": True}}
    assert checked(rule, conversation([edit()], [green()])).outcome == "pass"
    assert checked(rule | {"turn": "each"}, conversation([edit()], [green()])).outcome == "fail"
    assert checked(rule | {"turn": "last"}, conversation([edit()], [sh("ls")])).outcome == "pass"
    tidied = conversation([sh("echo 1 > mine.py")], [edit(), green(), sh("rm mine.py")])
    assert checked(rule | {"turn": "last"}, tidied).outcome == "pass"
