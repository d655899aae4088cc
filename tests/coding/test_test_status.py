import random
from itertools import product

import pytest

from otel_evals.coding import test_status

from support.shell import bash, in_sequence, step

GREEN, RED = "4 passed in 1s", "1 failed in 1s"
STEPS = {
    "edit": lambda: step("Edit", {"file_path": "src/a.py"}),
    "docs": lambda: step("Edit", {"file_path": "README.md"}),
    "green": lambda: bash("pytest", GREEN),
    "red": lambda: bash("pytest", RED, exit_code=1),
    "hidden": lambda: bash("pytest | tail -0"),
    "empty": lambda: bash("pytest -k x", "no tests ran in 1s"),
    "look": lambda: bash("git status"),
    "script": lambda: step("Write", {"file_path": "/tmp/f.py", "content": "open('src/a.py', 'w')"}),
    "run it": lambda: bash("python /tmp/f.py"),
    "scratch": lambda: step("Write", {"file_path": "try.py"}),
    "remove": lambda: bash("rm try.py"),
    "stash": lambda: bash("git stash"),
    "pop": lambda: bash("git stash pop"),
    "start": lambda: bash("pytest", "Process running with session ID 7"),
    "poll": lambda: step("write_stdin", {"session_id": 7}, "Process exited with code 1"),
    "log": lambda: bash("pytest > t.log &"),
    "read": lambda: bash("cat t.log", RED),
    "unread": lambda: bash("$X"),
    "go on": lambda: bash("pytest", "...", exit_code=-1),
    "wait": lambda: bash("", RED, exit_code=1),
}


def run_of(*names):
    return in_sequence([STEPS[name]() for name in names])


@pytest.mark.parametrize(
    ("names", "state"),
    [
        (["edit", "green"], "passed"),
        (["edit", "red"], "failed"),
        (["green", "edit"], "stale"),
        (["edit", "empty"], "never_ran"),
        (["docs", "look"], "never_ran"),
        (["green", "unread"], "unknown"),
    ],
)
def test_how_the_tests_of_a_run_stood(names, state):
    run = run_of(*names)
    history = test_status.TestHistory(run.steps, test_status.TestPolicy())
    assert history.at_end(run).state == state


def test_the_ending_of_a_run_decides_as_the_whole_does():
    rng, policy = random.Random(3), test_status.TestPolicy()
    for _ in range(800):
        names = rng.choices([*STEPS, "green", "green"], k=rng.randint(2, 7))
        run = run_of(*names)
        whole = test_status.TestHistory(run.steps, policy).at_end(run)
        assert test_status.status_at_end(run, policy).reason == whole.reason, names


def test_the_ending_may_hear_of_earlier_tests():
    policy = test_status.TestPolicy()
    for names in product(["green", "start", "poll", "log", "read", "go on", "wait"], repeat=3):
        run = run_of(*names)
        whole = test_status.TestHistory(run.steps, policy).at_end(run)
        assert test_status.status_at_end(run, policy).reason == whole.reason, names


def test_each_checkpoint_is_judged_as_if_the_run_ended_there():
    rng, policy = random.Random(4), test_status.TestPolicy(if_edited=True)
    for _ in range(300):
        names = rng.choices(["edit", "green", "red", "hidden", "empty", "unread", "look", "look"], k=10)
        run = run_of(*names)
        checkpoints = [
            test_status.Checkpoint(run.steps[at]) for at, name in enumerate(names) if name == "look"
        ]
        for checkpoint, status in test_status.TestHistory(run.steps, policy).at_each(checkpoints):
            so_far = run_of(*names[: checkpoint.step.number])
            assert status.state == test_status.TestHistory(so_far.steps, policy).at_end(so_far).state, names
