"""An agent's assumptions hold for its own steps, and its words for everyone's."""

import pytest

from otel_evals.coding.agents.registry import PROFILES
from otel_evals.coding.tool_results import result_of
from otel_evals.dialects.registry import BUILT_IN

from support.shell import bash, judged, step


def test_every_profile_that_a_dialect_names_is_in_the_table():
    assert {dialect.profile for dialect in BUILT_IN} - {None} <= {profile.name for profile in PROFILES}


@pytest.mark.parametrize(("profile", "process"), [("claude-code", ""), ("my-agent", None), (None, None)])
def test_only_claude_code_leaves_a_slow_command_running(profile, process):
    slow = bash("pytest", "4 passed in 121s", profile=profile)
    slow.end = 121 * 10**9
    assert result_of(slow).process == process


@pytest.mark.parametrize(
    ("profile", "expected"),
    [("openhands", "pass"), ("swe-agent", "pass"), ("opencode", "fail"), ("mini-swe-agent", "fail")],
)
def test_a_move_holds_only_in_a_shell_that_lasts(profile, expected):
    commands = [("pytest", "1 passed in 1s"), ("cd /tmp/play", ""), ("sed -i s/a/b/ a.py", "")]
    steps = [step("bash", {"command": command}, text, profile=profile) for command, text in commands]
    assert judged(*steps)[0] == expected


@pytest.mark.parametrize(
    "result",
    [
        "Exit code 3\nboom",
        "Chunk ID: a\nWall time: 1 seconds\nProcess exited with code 3\nOutput:\n",
        "Output: boom\nExit Code: 3\nProcess Group PGID: 7",
        "boom\n[The command completed with exit code 3.]",
        "<returncode>3</returncode>\n<output>\n</output>",
        'Script completed\nWall time 1 seconds\nOutput:\n\n{\n  "exit_code": 3,\n  "output": "boom"\n}',
        "Script completed\nWall time 1 seconds\nOutput:\n\nboom\nEXIT=3",
    ],
)
def test_each_agents_exit_code_is_read_whoever_made_the_call(result):
    assert result_of(bash("make", result, profile=None)).exit_code == 3
