"""What real agents do around their last test run."""

import pytest

from support.shell import bash, judged, step

EDIT = step("Edit", {"file_path": "src/a.py"})
GREEN = bash("pytest", "4 passed in 1s")
RUNNING = {"task": {"task_id": "b1", "status": "running", "output": ""}}
REPAIRED = "Lines written successfully, the result of running test cases:\nThere are 0 failing test cases"


def cell(code, result=""):
    return step("execute_ipython_cell", {"code": code}, result)


def code(source, output=""):
    return step("exec", {"input": source}, f"Script completed\nWall time 1 seconds\nOutput:\n\n{output}")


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
    "a recording for the README": ("pass", [bash("mv /tmp/a.gif media/demo/a.gif")]),
    "a picture that tests compare with": ("fail", [bash("mv /tmp/a.png tests/fixtures/media/a.png")]),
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
    "a red run behind an unknown wrapper": ("fail", [bash("withenv 24 pnpm run ci", "Tests  2 failed (2)")]),
    "a crash behind one": ("fail", [bash("withenv pnpm ci", "Error: EPERM\n ELIFECYCLE  Test failed.")]),
    "a failure behind one": ("inconclusive", [bash("withenv 3.12 pytest -q", "ImportError: a", exit_code=1)]),
    "a runner that is not running": ("pass", [bash("pkill -f jest", exit_code=1)]),
    "a green run behind one": ("pass", [bash("echo >> src/a.py"), bash("devbox ci", "3 passed in 1s")]),
    "an edit after it": ("fail", [bash("devbox ci && echo >> src/a.py && lint", "3 passed in 1s")]),
    "a linter's count": ("pass", [bash("lint .", "2 errors in 0.3s", exit_code=1)]),
    "a hook that tests": ("pass", [bash("echo >> src/a.py && git push", "pytest......Passed", exit_code=1)]),
    "a red hook": ("fail", [bash("git commit -m x", "Unit tests......Failed", exit_code=1)]),
    "the log of a CI job": ("pass", [bash("gh run view 1 --log", "1 failed in 1s")]),
    "a log in a database": ("pass", [bash("sqlite3 ci.db 'select log from jobs'", "1 failed in 1s")]),
    "a merge that never began": (
        "pass",
        [bash("git merge --abort; ls", "fatal: There is no merge to abort (MERGE_HEAD missing).")],
    ),
    "output dropped on Windows": ("pass", [bash("git status > NUL")]),
    "an editor named after the file system": ("fail", [step("fs_write", {"path": "src/a.py"})]),
    "a container's log": ("pass", [bash("docker compose logs ci | tail", "1 failed in 1s")]),
    "a program that prints a log": (
        "pass",
        [bash("python -c \"print(open('a').read())\"", "1 failed in 1s")],
    ),
    "an old log beside a build": ("inconclusive", [bash("cat ci.log; npm run build", "1 failed in 1s")]),
    "a pull that failed": (
        "pass",
        [bash("git pull && git merge x && git push", "fatal: Could not read from remote", exit_code=1)],
    ),
    "a push that failed after a pull": (
        "fail",
        [bash("git pull && git push", "Fast-forward\nfatal: Could not read from remote", exit_code=1)],
    ),
    "a checkout that was refused": (
        "pass",
        [bash("git checkout x | tail", "error: pathspec 'x' did not match any file")],
    ),
    "fixups folded in": ("pass", [bash("git rebase -i --autosquash HEAD~3", "Successfully rebased")]),
    "fixups on another base": ("fail", [bash("git rebase -i --autosquash main", "Successfully rebased")]),
    "a file that was not there": (
        "pass",
        [bash("rm a.py && rm -r lib", "rm: cannot remove 'a.py': No such file or directory", exit_code=1)],
    ),
    "one of two that was not there": (
        "fail",
        [bash("rm a.py b.py", "rm: a.py: No such file or directory", exit_code=1)],
    ),
    "a script removed with its output": (
        "pass",
        [bash("echo 1 > repro.py"), bash("rm repro.py classes.dot")],
    ),
    "a table removed alone": ("fail", [bash("rm rates.csv")]),
    "a temporary folder on Windows": ("pass", [bash("echo > /c/Users/a/AppData/Local/Temp/x/a.json")]),
    "one drive spelled two ways": (
        "fail",
        [bash("cd D:/app && pytest", "1 passed in 1s"), bash("echo > /d/app/a.py")],
    ),
    "code mode that calls no tool": (
        "pass",
        [code("const x = ALL_TOOLS.find(x => x.name === 'a'); text(x);")],
    ),
    "code mode with a list of commands": (
        "fail",
        [code('const all = ["ls -l", "rm src/a.py"]; all.map(cmd => tools.exec_command({cmd}))')],
    ),
    "code mode with a command in a variable": (
        "fail",
        [code('const c = "pytest -q"; await tools.exec_command({cmd: c})', "1 failed in 1s")],
    ),
    "PowerShell's way to chain": ("fail", [bash("cd api; if ($?) { pytest }", "1 failed in 1s")]),
    "code mode with a computed command": (
        "inconclusive",
        [code('const cmd = "ls " + name; await tools.exec_command({cmd})')],
    ),
    "polls that print only the output": (
        "fail",
        [
            code('await tools.exec_command({cmd:"cargo test"})', "Compiling\nstill going as #55"),
            code("await tools.write_stdin({session_id:55})", "test result: ok. 4 passed; 0 failed"),
            code("await tools.write_stdin({session_id:55})", "[a] [test:b] not ok 2 adds"),
        ],
    ),
    "a session that was never polled": (
        "inconclusive",
        [
            code(
                'await tools.exec_command({cmd:"cargo test"})',
                "test result: ok. 4 passed; 0 failed\nSESSION_ID=5",
            )
        ],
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
