import random

import pytest

from otel_evals.model.redaction import NO_CONTENT
from otel_evals.model.text import unmarked
from otel_evals.rules.coding import testing
from otel_evals.rules.patterns import Pattern

from support.traces import run_of


def sh(command, result="", **more):
    return {"tool": "Bash", "args": {"command": command}, "result": result, **more}


def file_tool(tool, path, result="ok", **more):
    return {"tool": tool, "args": {"file_path": path, **more}, "result": result}


def edit(path):
    return file_tool("Edit", path)


def write(path, content="x", result="ok"):
    return file_tool("Write", path, result, content=content)


def poll(result, chars=""):
    return {"tool": "write_stdin", "args": {"session_id": 7, "chars": chars}, "result": result}


def code(source, result=""):
    return {
        "tool": "exec",
        "args": {"input": source},
        "result": f"Script completed\nWall time 1\nOutput:\n{result}",
    }


EDIT = edit("src/app.py")
GREEN, RED = sh("pytest", "4 passed in 1s"), sh("pytest", "1 failed in 1s", exit_code=1)
STARTED = sh("pytest", "Process running with session ID 7")
IN_REPO = sh("cd /repo && pytest", "4 passed in 1s")


def checked(turns, recording=None, **options):
    rule = testing.TestsBeforeConcluding(tests_before_concluding=testing.Testing(**options))
    finding = rule.check(run_of(turns, **recording or {}))
    return finding.outcome, unmarked(f"{finding.message} {finding.setting or ''}".strip())


PASSING = {
    "red, fixed, green": [RED, EDIT, GREEN],
    "flaky": [EDIT, RED, GREEN],
    "tested by a sub-agent": [EDIT, {"tool": "ask", "agent": "tester", "inner": [GREEN]}],
    "an editing sub-agent that tests": [{"tool": "edit_code", "agent": "coder", "inner": [EDIT, GREEN]}],
    "a failed edit": [GREEN, {**EDIT, "error": True}],
    "a refused edit": [GREEN, {**EDIT, "result": "No replacement was performed, old_str not found"}],
    "a failed shell edit": [GREEN, sh("git apply fix.patch", exit_code=1)],
    "a fallback that never ran": [EDIT, sh("pytest || git checkout .", "4 passed in 1s")],
    "documentation": [GREEN, edit("README.md"), edit("docs/conf.py"), sh("echo x >> CHANGELOG")],
    "formatters": [GREEN, sh("ruff format . && npx prettier -w src")],
    "build output": [GREEN, sh("rm -rf build .pytest_cache; make > make.log; git diff > patch.txt")],
    "temporary files": [GREEN, write("/tmp/a.py"), edit("/tmp/b.py"), sh("f=$(mktemp); ls > $f")],
    "outside the project": [IN_REPO, write("/root/a.py"), edit("/home/a/.claude/x.json"), sh("ls >> /mem/a")],
    "own file removed": [write("/repo/t.py"), edit("/repo/t.py"), GREEN, sh("rm t.py")],
    "own files removed by glob": [write("test_a.py"), write("test_b.py"), GREEN, sh("rm test_*.py")],
    "own folder removed": [sh("mkdir demo2"), write("demo2/a.py"), GREEN, sh("rm -rf demo2")],
    "own test removed": [write("src/a.test.ts"), GREEN, sh("rm src/a.test.ts")],
    "scratch left behind": [GREEN, write("reproduce_issue.py"), write("test_it.py"), sh("python test_it.py")],
    "own program removed": [GREEN, sh("go build -o bin/x . && rm bin/x")],
    "git in a temporary clone": [GREEN, sh("git clone . /tmp/w && git -C /tmp/w checkout v1")],
    "touched to rebuild": [EDIT, GREEN, sh("touch src/app.py")],
    "baseline under a stash": [EDIT, GREEN, sh("git stash"), RED, sh("git stash pop")],
    "nothing to stash": [GREEN, sh("git stash", "No local changes to save")],
    "broken on purpose, then restored": [
        GREEN,
        sh("cp src/app.py /tmp/k.py"),
        EDIT,
        RED,
        sh("cp /tmp/k.py src/app.py"),
    ],
    "a document restored": [
        EDIT,
        sh("cp README.md /tmp/k.md"),
        edit("README.md"),
        sh("make check", "4 passed in 1s"),
        sh("cp /tmp/k.md README.md"),
    ],
    "documents of a project under ~/docs": [GREEN, edit("/home/a/docs/shop/docs/conf.py")],
    "git with no operation": [GREEN, sh("git > help.txt")],
    "an empty run after a verdict": [GREEN, sh("pytest -k x", "no tests ran in 1s", exit_code=5)],
    "stopped before its tests": [GREEN, sh("ruff check && pytest", "Found 1 error.", exit_code=1)],
    "lint fails after": [
        EDIT,
        sh("bun test && bun run lint", '3 pass\n 0 fail\nerror: script "lint" exited with code 1'),
    ],
    "a later poll": [
        EDIT,
        STARTED,
        poll("Process running with session ID 7"),
        poll("Process exited with code 0"),
    ],
    "a log read later": [EDIT, sh("pytest > /tmp/t.log &"), sh("tail /tmp/t.log", "4 passed in 1s")],
    "unreadable before the tests": [sh("$SETUP"), sh("$PIP install . && pytest", "4 passed in 1s")],
    "code mode": [
        code('await tools.exec_command({cmd:"cargo test"})', '{"session_id":3,"output":""}'),
        code("text(await tools.write_stdin({session_id:3}))", '{"exit_code":0,"output":""}'),
    ],
}
FAILING = {
    "no tests were run": [sh("ls")],
    "src/app.py was edited at step 2, after the last test run at step 1": [GREEN, EDIT],
    "src/app.py was edited at step 1, in parallel with the last test run at step 2": [[EDIT, GREEN]],
    "a.py was edited at step 1, after the last test run in the same command": [sh("pytest; echo > a.py")],
    "the last test run, at step 2, failed: 1 failed in 1s": [GREEN, RED],
    "at step 1, failed: 1 failed": [[RED, GREEN]],
    "at step 1, failed": [RED, sh("pytest | grep -c x", "2")],
    "at step 2, failed: exit code 1": [EDIT, STARTED, poll("Process exited with code 1")],
    "step 1, failed: 2 failed": [
        sh("pytest > t.log; true"),
        file_tool("Read", "/r/t.log", "  9→2 failed in 1s"),
    ],
    "no test ran at step 3": [GREEN, EDIT, sh("pytest -k x", "no tests ran in 1s")],
    "step 1 failed in its tests or before them": [sh("make && make test", error=True)],
    "edited at step 2, after the last test run at step 1": [
        STARTED,
        EDIT,
        poll("Process exited with code 0"),
    ],
    "while the agent's changes were put aside": [EDIT, sh("git stash"), GREEN, sh("git stash pop")],
    "files were changed at step 2": [GREEN, sh("git stash")],
    "assumed to be source": [GREEN, "edit_file"],
    "src/new.py was edited": [GREEN, write("src/new.py")],
    "src/debug.py was edited": [GREEN, write("src/debug.py")],
    "requirements.txt was edited": [GREEN, edit("requirements.txt")],
    "tests/fixtures/a.md was edited": [GREEN, edit("tests/fixtures/a.md")],
    "src/build/a.py was edited": [GREEN, edit("src/build/a.py")],
    "docs/shop/a.py was edited": [GREEN, edit("/home/a/docs/shop/a.py")],
    "build/repo/a.py was edited": [GREEN, edit("/opt/build/repo/a.py")],
    "d.py was edited": [GREEN, sh("pushd docs; cd api; pushd x; popd; popd; sed -i 1d d.py")],
    "src/v.js was edited": [GREEN, sh("curl -sLo src/v.js $URL")],
    "*.csproj was edited": [GREEN, sh("dotnet add package Polly --version 8.0.0")],
    "words.py was edited": [GREEN, sh("sort -uo words.py words.py")],
    "files were changed at step 3": [EDIT, GREEN, sh("cargo fix --allow-dirty")],
    "src/new.py was removed": [write("src/new.py"), GREEN, sh("rm src/new.py")],
    "a.py was removed": [file_tool("Read", "/repo/a.py"), write("a.py"), GREEN, sh("rm a.py")],
    "b.py was removed": [write("b.py", result="The file b.py has been updated."), GREEN, sh("rm b.py")],
    "src was removed": [write("src/a.py"), GREEN, sh("rm -r src")],
    "/tmp/work/src/a.py was edited": [GREEN, edit("/tmp/work/src/a.py")],
    "/tmp/work/a.py was edited": [sh("cd /tmp/work && pytest"), sh("sed -i s/a/b/ /tmp/work/a.py")],
    "/repo/api/a.py was edited": [sh("cd /repo/web && npm test"), write("/repo/api/a.py")],
    "src/a.py was edited at step 3": [
        write("/tmp/f.py", "open('src/a.py', 'w')"),
        GREEN,
        sh("python /tmp/f.py"),
    ],
    "src/b.py was edited at step 3": [write("/tmp/f.sh", "sed -i 1d src/b.py"), GREEN, sh("sh /tmp/f.sh")],
    "c.py was edited": [
        GREEN,
        code('const p = "*** Begin Patch\\n*** Update File: c.py"; await tools.apply_patch(p)'),
    ],
}
UNDECIDED = {
    "could not be read": [GREEN, sh("$CLEANUP")],
    "may have changed files": [GREEN, sh("git clean -fd")],
    "exit code is hidden": [sh("set -o pipefail; bash -c 'pytest | wc -l'", "9", exit_code=0)],
    "never collected": [GREEN, STARTED],
    "failed or was stopped": [STARTED, poll("Process exited with code 1", chars="\x03")],
    "may have failed": [GREEN, sh("ruff check && pytest", error=True)],
    "may be the last test run": [RED, {**GREEN, "requested": True}],
    "may have edited source": [GREEN, {**EDIT, "requested": True}],
}


@pytest.mark.parametrize("name", PASSING)
def test_passes(name):
    assert checked(PASSING[name]) == ("pass", "")


@pytest.mark.parametrize(
    ("expected", "words", "turns"),
    [
        (said, *row)
        for said, table in (("fail", FAILING), ("inconclusive", UNDECIDED))
        for row in table.items()
    ],
)
def test_says_why_it_does_not_pass(expected, words, turns):
    outcome, message = checked(turns)
    assert outcome == expected
    assert words in message


def test_a_pass_by_assumption_says_so():
    outcome, message = checked([EDIT, sh("pytest -qq", "all is well")])
    assert (outcome, "assumed not to have failed" in message) == ("pass", True)


HIDDEN = sh("npx jest | tail -2", "Time: 1.2 s\nRan all test suites.")


@pytest.mark.parametrize(
    ("turns", "expected"),
    [
        ([EDIT, HIDDEN], "inconclusive"),
        ([EDIT, sh("pytest > /dev/null; echo done", "done")], "inconclusive"),
        ([EDIT, code('text((await tools.exec_command({cmd:"npm test"})).output)', "> jest")], "inconclusive"),
        ([EDIT, GREEN, HIDDEN], "pass"),
        ([EDIT, RED, HIDDEN], "fail"),
        ([GREEN, EDIT, HIDDEN], "inconclusive"),
    ],
)
def test_a_hidden_verdict_leaves_an_earlier_one_standing(turns, expected):
    assert checked(turns)[0] == expected
    assert checked(turns, result="any")[0] == "pass"


def test_a_test_tool_has_passed_if_its_recorded_result_shows_no_failure():
    assert checked(["edit_file", "run_tests"]) == ("pass", "")
    crash = {"tool": "run_tests", "result": "Traceback (most recent call last):\nKeyError: 'a'"}
    assert checked(["edit_file", crash])[0] == "fail"
    outcome, message = checked(["edit_file", "run_tests"], {"content": False})
    assert (outcome, "recorded no result" in message, "CAPTURE" in message) == ("inconclusive", True, True)


def test_unrecorded_commands_name_the_setting():
    outcome, message = checked([EDIT, GREEN], {"content": False})
    assert outcome == "inconclusive"
    assert "has no recorded command" in message
    assert "CAPTURE_MESSAGE_CONTENT" in message


@pytest.mark.parametrize("turns", [[EDIT, GREEN], [GREEN, EDIT], [RED]])
def test_a_run_that_was_cut_off_is_undecided(turns):
    assert checked(turns, {"root": False})[0] == "inconclusive"


def test_tests_must_end_before_the_agent_does():
    run = run_of([EDIT, GREEN])
    run.concluded = run.steps[1].start
    finding = testing.TestsBeforeConcluding(tests_before_concluding=True).check(run)
    assert (finding.outcome, "still running" in finding.message) == ("fail", True)


def test_a_tied_clock_decides_nothing():
    run = run_of([EDIT, GREEN])
    run.steps[1].opened = run.steps[0].closed
    assert testing.TestsBeforeConcluding(tests_before_concluding=True).check(run).outcome == "inconclusive"


@pytest.mark.parametrize(
    ("turns", "options", "expected"),
    [
        ([RED], {"result": "any"}, "pass"),
        ([sh("ls")], {"if_edited": True}, "pass"),
        ([edit("README.md")], {"if_edited": True}, "pass"),
        ([EDIT], {"if_edited": True}, "fail"),
        ([sh("$X")], {"if_edited": True}, "inconclusive"),
        ([GREEN, edit("prompts/a.md")], {"source": ("prompts/",)}, "fail"),
        ([GREEN, edit("deploy/a.yaml")], {"not_source": ("deploy/",)}, "pass"),
        ([GREEN, edit("a.md")], {"edits": (Pattern(edits=("*.md",)),)}, "fail"),
        ([GREEN, EDIT], {"edits": (Pattern(tool=("mutate",)),)}, "pass"),
        ([EDIT, GREEN], {"tests": (Pattern(tool=("verify",)),)}, "fail"),
        ([EDIT, "verify"], {"tests": (Pattern(tool=("verify",)),)}, "pass"),
        ([sh("qa all && echo > a.py")], {"tests": (Pattern(command=("qa *",)),)}, "fail"),
        ([sh("echo > a.py && qa all")], {"tests": (Pattern(command=("qa *",)),)}, "pass"),
    ],
)
def test_options(turns, options, expected):
    assert checked(turns, **options)[0] == expected


def test_content_can_be_withheld():
    rule = testing.TestsBeforeConcluding(tests_before_concluding=True)
    for turns in ([GREEN, edit("secret.py")], [sh("pytest", "FAILED secret.py::a")]):
        message = rule.check(run_of(turns)).message
        assert "secret" in message
        assert "secret" not in NO_CONTENT.message(message)


def test_plain_runs_agree_with_the_definition():
    rng = random.Random(5)
    for _ in range(150):
        turns = rng.choices([EDIT, GREEN, RED, sh("ls"), edit("a.md")], k=rng.randint(1, 7))
        last = next((turn for turn in reversed(turns) if turn in (EDIT, GREEN, RED)), None)
        assert checked(turns)[0] == ("pass" if last == GREEN else "fail"), turns
