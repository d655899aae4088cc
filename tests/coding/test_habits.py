"""What real agents do around their last test run."""

import pytest

from support.shell import bash, judged, step

EDIT = step("Edit", {"file_path": "src/a.py"})
GREEN = bash("pytest", "4 passed in 1s")
RUNNING = {"task": {"task_id": "b1", "status": "running", "output": ""}}
REPAIRED = "Lines written successfully, the result of running test cases:\nThere are 0 failing test cases"


def cell(code, result=""):
    return step("execute_ipython_cell", {"code": code}, result)


def lasting(command):
    return step("execute_bash", {"command": command}, profile="openhands")


AFTERWARDS = {
    "a move to a temporary folder": ("pass", [bash("cd /tmp/play"), bash("sed -i s/a/b/ b.py")]),
    "a shell that lasts": ("pass", [lasting("cd /tmp/play && make"), lasting("sed -i s/a/b/ b.py")]),
    "a shell that was reset": ("fail", [bash("cd /tmp", "Shell cwd was reset to /repo"), bash("rm a.py")]),
    "a move on the way": ("fail", [bash("cd docs && make html"), bash("sed -i s/a/b/ src/a.py")]),
    "a cell that edits": ("fail", [cell("open('src/a.py', 'w').write('x')")]),
    "a cell that writes a file": ("fail", [cell("%%writefile src/a.py\nx = 1")]),
    "a cell that tests": ("fail", [cell("!pytest", "1 failed in 1s")]),
    "a cell that computes": ("pass", [cell("print(1 != 2)", "True")]),
    "a pull with nothing new": ("pass", [bash("git pull", "Already up to date.")]),
    "a pull": ("fail", [bash("git pull", "Fast-forward")]),
    "a trial project": ("pass", [bash("django-admin startproject mine"), bash("rm -r mine")]),
    "a script's output": ("pass", [bash("python -c \"df.to_csv('a.csv')\""), bash("rm a.csv")]),
    "a built program": ("pass", [bash("go build ./cmd/app"), bash("rm app")]),
    "the output of .NET": ("pass", [bash("rm -rf src/Api/bin src/Api/obj TestResults")]),
    "a folder of scripts": ("fail", [bash("rm -rf bin")]),
    "reports and caches": ("pass", [bash("rm -rf junit.xml .phpunit.result.cache .zig-cache")]),
    "an ignore list": ("pass", [bash("echo x >> .gitignore")]),
    "an editor that tests": ("pass", [step("write_fix", {"file_name": "A.java"}, REPAIRED)]),
    "a task still running": (
        "inconclusive",
        [
            bash("pytest", "Command running in background with ID: b1"),
            step("TaskOutput", {"task_id": "b1"}, RUNNING),
        ],
    ),
    "two rounds of Bun": (
        "fail",
        [bash("bun test; sed -i s/a/b/ a.ts; bun test | cat", " 9 pass\n 0 fail\n 8 pass\n 1 fail")],
    ),
    "Cargo's last lines": (
        "inconclusive",
        [
            bash("echo x >> src/a.rs"),
            bash(
                "cargo test | tail -1",
                "test result: ok. 0 passed; 0 failed; 0 ignored; 0 measured; 0 filtered out",
            ),
        ],
    ),
}


@pytest.mark.parametrize("name", AFTERWARDS)
def test_after_green_tests(name):
    expected, steps = AFTERWARDS[name]
    outcome, message = judged(EDIT, GREEN, *steps)
    assert outcome == expected, message
