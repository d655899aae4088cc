"""A list as `input`, through the command line."""

import json
import uuid

from support.process import otel_evals_json
from support.running import WORKING_AGENT, python, replayed, run, verdicts

CASES = """
cases:
  - case: refunds
    input: [look_up A1, refund A1]
    trajectory:
      - before: [look_up, refund]
      - {never_calls: [refund], turn: 1}
      - {calls: [refund], turn: last}
  - case: rushes
    input: [refund A1, look_up A1]
    trajectory: [{never_calls: [refund], turn: 1}]
"""


def test_parallel_conversations_are_one_run_each(tmp_path):
    report = run(tmp_path, CASES, "--repeat", 2, "--jobs", 2, "--store", "store", "--", *WORKING_AGENT)
    assert (
        verdicts(report) == verdicts(replayed(tmp_path)) == {"refunds": ["pass"] * 2, "rushes": ["fail"] * 2}
    )
    shown = otel_evals_json("show", "store", cwd=tmp_path)["runs"]
    turns = next(one["turns"] for one in shown if one["label"] == "refunds")
    assert [(turn["input"], turn["output"]) for turn in turns] == [
        ("look_up A1", "Turn 1 after []"),
        ("refund A1", "Turn 2 after ['look_up A1', 'Turn 1 after []']"),
    ]


def test_each_turn_is_told_its_conversation_and_a_crash_ends_it(tmp_path):
    code = """
import json, os, sys
told = [os.environ[f"OTEL_EVALS_{name}"] for name in ("CONVERSATION", "TURN", "HISTORY")]
print(json.dumps([sys.argv[1], *told[:2], json.load(open(told[2]))]), file=open("told", "a"))
print("Hello")
sys.exit(told[1] == "2")
"""
    cases = "{case: chats, input: [one, two, three], trajectory: [{max_steps: 1}]}"
    report = run(tmp_path, cases, "--", *python(code), "{conversation}")
    assert verdicts(report) == {"chats": ["fail"]}
    assert "exited with code 1 in turn 2" in report["cases"][0]["runs"][0]["failure"]
    first, second = map(json.loads, (tmp_path / "told").read_text().splitlines())
    name = str(uuid.UUID(first[0]))
    assert first == [name, name, "1", []]
    assert second == [
        name,
        name,
        "2",
        [{"role": "user", "content": "one"}, {"role": "assistant", "content": "Hello"}],
    ]


def test_a_turn_that_sends_nothing_is_not_green(tmp_path):
    code = "import os, sys; os.environ['OTEL_EVALS_TURN'] == '2' and os.execv(sys.argv[1], sys.argv[1:])"
    cases = "{case: chats, input: [delete, look], trajectory: [{never_calls: [delete]}]}"
    report = run(tmp_path, cases, "--", *python(code), *WORKING_AGENT)
    assert verdicts(report) == {"chats": ["inconclusive"]}
    assert "no telemetry arrived in turn 1" in report["cases"][0]["runs"][0]["checks"][0]["message"]


def test_an_agent_that_seeds_random_repeats_its_ids_and_is_still_read(tmp_path):
    seeded = f"import random, runpy; random.seed(0); runpy.run_path({WORKING_AGENT[1]!r})"
    report = run(tmp_path, CASES, "--jobs", 2, "--", *python(seeded), "{input}")
    assert verdicts(report) == {"refunds": ["pass"], "rushes": ["fail"]}
