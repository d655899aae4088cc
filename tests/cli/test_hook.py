import json
import random
import re
import shlex

import pytest

from otel_evals.telemetry.files.last_turn import start_of_last_turn

from support.process import ROOT, otel_evals
from support.transcripts import SESSION, answered, asked, edited, ran_tests, returned, said, save, used

TESTED = "{tests_before_concluding: {if_edited: true}}"


@pytest.fixture
def hook(tmp_path):
    def run(lines, rule=TESTED, arguments=("case.yaml",), **event):
        (tmp_path / "case.yaml").write_text(
            f"{{case: c, match: all, trajectory: [{rule}]}}", encoding="utf-8"
        )
        path = save(tmp_path / f"{SESSION}.jsonl", lines)
        event = {"transcript_path": str(path), "hook_event_name": "Stop", "stop_hook_active": False} | event
        done = otel_evals("hook", *arguments, cwd=tmp_path, input=json.dumps(event))
        assert (done.returncode, done.stderr) == (0, "")
        return json.loads(done.stdout or "{}")

    return run


def turn(*lines):
    return [said("Go"), *lines, answered("Done.")]


def test_an_untested_edit_is_blocked_once(hook, tmp_path):
    lines = [*turn(*edited(), *ran_tests()), *turn(*edited())]
    reply = hook(lines)
    assert reply["decision"] == "block"
    assert "cart.py was edited" in reply["reason"]
    assert hook(lines, stop_hook_active=True).keys() == {"systemMessage"}
    feedback = said("Stop hook feedback:\nRun the tests.", isMeta=True)
    assert hook([*lines, feedback, *ran_tests(), answered("Tested.")], stop_hook_active=True) == {}
    assert not (tmp_path / ".otel-evals").exists()


def test_an_earlier_turn_is_not_judged(hook):
    assert hook([*turn(*edited()), *turn(*used("Read"))]) == {}


def test_a_rule_that_needs_earlier_turns_gets_them(hook):
    last = turn(*edited())
    assert hook([*turn(*used("Read")), *last], "{before: [Read, Edit]}") == {}
    assert hook([*turn(*used("Grep")), *last], "{before: [Read, Edit]}")["decision"] == "block"
    assert hook([*turn(), *last], '{every: Edit, require: "turn == 2"}') == {}


def test_a_push_after_an_earlier_turn_s_untested_edit_is_blocked(hook):
    rule, push = '{tests_before: {command: "git push*"}}', used("Bash", {"command": "git push"})
    assert hook([*turn(*edited()), *turn(*push)], rule)["decision"] == "block"
    assert hook([*turn(*edited(), *ran_tests()), *turn(*push)], rule) == {}


def test_an_answer_that_is_not_written_yet_comes_from_the_event(hook):
    lines = [said("Go"), *edited()]
    assert hook(lines).keys() == {"systemMessage"}
    assert hook(lines, last_assistant_message="Done.")["decision"] == "block"


def test_only_this_turn_s_sub_agents_count(hook, tmp_path):
    def delegating(name, work):
        side = {"isSidechain": True, "agentId": name}
        opening = [said("Go"), asked(name, "Agent")]
        child = [said("Do it", **side), *work(**side), answered("Did.", **side)]
        save(tmp_path / SESSION / f"subagents/agent-{name}.jsonl", child)
        return [*opening, returned(name, toolUseResult={"agentId": name}), answered("Done.")]

    earlier = [*turn(), *delegating("a1", edited)]
    assert hook(earlier)["decision"] == "block"
    assert hook([*earlier, *delegating("a2", lambda **side: used("Read", **side))]) == {}


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"transcript_path": "gone.jsonl"}, "no such file"),
        ({"transcript_path": None}, "Stop event"),
        ({"rule": "{no_such_rule: 1}"}, "unknown rule"),
        ({"rule": "{max_steps: 1, turn: 2}"}, "only the last"),
        ({"arguments": ()}, "CASES"),
    ],
)
def test_its_own_trouble_never_blocks(hook, options, words):
    (message,) = hook(turn(*edited()), **options).items()
    assert message[0] == "systemMessage"
    assert words in message[1]


def test_the_last_turn_is_found_from_the_end(tmp_path):
    chance = random.Random(1)
    others = [
        *used("Read", content='{"type": "user"}'),
        said("Skill text", isMeta=True),
        said("Do it", isSidechain=True),
        said("<task-notification>x</task-notification>"),
    ]
    for _ in range(30):
        earlier, later = chance.choices([said("Old"), *others], k=4), chance.choices(others, k=4)
        offset = save(tmp_path / "t.jsonl", earlier).stat().st_size
        assert start_of_last_turn(save(tmp_path / "t.jsonl", [*earlier, said("New"), *later])) == offset


def test_the_settings_and_the_policy_of_the_guide_work(hook, tmp_path):
    guide = (ROOT / "docs/guides/coding-agent.md").read_text(encoding="utf-8")
    blocks = dict(reversed(re.findall(r"^```(\w+)\n(.*?)^```", guide, re.DOTALL | re.MULTILINE)))
    (tmp_path / "policy.yaml").write_text(blocks["yaml"], encoding="utf-8")
    command = json.loads(blocks["json"])["hooks"]["Stop"][0]["hooks"][0]["command"]
    arguments = shlex.split(command.replace("$CLAUDE_PROJECT_DIR", tmp_path.as_posix()))[2:]
    assert "Run the tests after your last edit." in hook(turn(*edited()), arguments=arguments)["reason"]
    assert hook(turn(*edited(), *ran_tests()), arguments=arguments) == {}
