import copy
import json
import random

import pytest

from otel_evals import check, read_runs
from otel_evals.cases import parse_cases
from otel_evals.model.order import before
from otel_evals.telemetry.files.sources import TraceFile
from otel_evals.telemetry.files.splitting import cut_points

from support.transcripts import gaps, outline, run_in, save

CALLS = (("a", "find", '{"total": 5}'), ("b", "pay", "Error: closed"))


def talk(work, opening=()):
    def turn(role, text):
        return {"role": role, "content": text}

    ending = turn("assistant", "It failed."), turn("user", "Bye")
    return [*opening, turn("user", "Hi"), turn("assistant", "Yes?"), turn("user", "Pay"), *work, *ending]


def chat_call(call_id, name, result):
    call = {"id": call_id, "type": "function", "function": {"name": name, "arguments": '{"n": 1}'}}
    asking = {"role": "assistant", "content": None, "tool_calls": [call]}
    return [asking, {"role": "tool", "tool_call_id": call_id, "content": result}]


def responses_call(call_id, name, result):
    return [
        {"type": "reasoning", "summary": []},
        {"type": "function_call", "call_id": call_id, "name": name, "arguments": '{"n": 1}'},
        {"type": "function_call_output", "call_id": call_id, "output": result},
    ]


def anthropic_call(call_id, name, result):
    use = {"type": "tool_use", "id": call_id, "name": name, "input": {"n": 1}}
    answer = {"type": "tool_result", "tool_use_id": call_id, "content": [{"type": "text", "text": result}]}
    return [
        {"role": "assistant", "content": [{"type": "text", "text": "One moment."}, use]},
        {"role": "user", "content": [answer]},
    ]


def work(write):
    return [message for call in CALLS for message in write(*call)]


@pytest.mark.parametrize("write", [chat_call, responses_call, anthropic_call])
def test_every_api_s_messages_give_the_same_run(tmp_path, write):
    messages = talk(work(write), [{"role": "system", "content": "Be kind."}])
    run = run_in(tmp_path / "talk.json", {"id": "t1", "messages": messages})
    assert [(turn.input, turn.output, turn.closing) for turn in run.turns] == [
        ("Hi", "Yes?", False),
        ("Pay", "It failed.", False),
        ("Bye", None, True),
    ]
    assert outline(run) == [(2, "find", "ok"), (2, "pay", "error")]
    assert (run.steps[0].arguments, run.steps[0].result) == ({"n": 1}, {"total": 5})
    assert before(*run.steps)
    assert (run.id, run.gaps, list(run.memory.system_prompts)) == ("t1", [], ["Be kind."])


@pytest.mark.parametrize(
    ("name", "wrap"),
    [
        ("a message a line.jsonl", lambda messages: messages),
        ("in a cell.jsonl", lambda messages: [{"messages": json.dumps(messages)}]),
        ("under a key.json", lambda messages: {"page": 1, "data": [{"messages": messages}]}),
        ("list of lists.json", lambda messages: [messages]),
    ],
)
def test_a_list_is_read_however_it_was_saved(tmp_path, name, wrap):
    run = run_in(tmp_path / name, wrap(talk(work(chat_call))))
    assert (outline(run), run.gaps) == ([(2, "find", "ok"), (2, "pay", "error")], [])


def test_durations_and_tokens_are_unrecorded(tmp_path):
    run = run_in(tmp_path / "talk.json", talk(work(chat_call)))
    rules = [{"max_seconds": 100}, {"max_tokens": 10**6}, {"every": "find", "require": "seconds < 1"}]
    for rule in rules:
        assert (
            check(parse_cases({"case": "c", "trajectory": [rule]}, tmp_path), run).verdict == "inconclusive"
        )


def test_an_error_flag_overrules_the_text(tmp_path):
    messages = anthropic_call("a", "grep", "Error handling is in main.py")
    messages[1]["content"][0]["is_error"] = False
    assert outline(run_in(tmp_path / "talk.json", talk(messages))) == [(2, "grep", "ok")]


def test_calls_of_one_reply_are_parallel_and_ids_may_repeat(tmp_path):
    (first, found), (second, paid) = chat_call("x", "find", "1"), chat_call("x", "pay", "2")
    first["tool_calls"] += second["tool_calls"]
    steps = run_in(tmp_path / "talk.json", talk([first, found, paid, *chat_call("x", "ship", "3")])).steps
    assert [(step.tool, step.result) for step in steps] == [("find", "1"), ("pay", "2"), ("ship", "3")]
    assert (before(*steps[:2]), before(*steps[1:])) == (False, True)


@pytest.mark.parametrize(
    "messages",
    [
        chat_call("a", "pay", "ok")[:1],
        chat_call("a", "pay", "ok")[1:],
        [{"role": "assistant", "content": "Action: pay\nAction Input: 5"}],
        [{"role": "assistant", "content": [{"type": "tool-call", "toolName": "pay"}]}],
        [{"role": "assistant", "content": "Paid.", "toolInvocations": [{"toolName": "pay"}]}],
        [{"role": "assistant", "content": "", "additional_kwargs": {"function_call": {"name": "pay"}}}],
        [{"role": "ipython", "content": "paid"}],
    ],
)
def test_a_call_that_is_not_read_whole_is_a_gap(tmp_path, messages):
    assert {turn for turn, _ in gaps(run_in(tmp_path / "talk.json", talk(messages)))} == {2}


def test_a_reply_that_was_logged_beside_the_list_is_a_gap_if_it_asks_for_a_call(tmp_path):
    for reply, complete in ((chat_call(*CALLS[0])[0], False), ({"content": "Bye"}, True)):
        logged = {"messages": talk([]), "response": {"choices": [{"message": reply}]}}
        assert run_in(tmp_path / "talk.json", logged).complete is complete


def test_a_list_that_starts_in_the_middle_is_not_passed_over(tmp_path):
    trimmed = [chat_call(*CALLS[0])[1], *talk(chat_call(*CALLS[1]))]
    runs = read_runs(save(tmp_path / "talks.jsonl", [{"messages": talk([])}, {"messages": trimmed}]))
    assert sorted((len(run.steps), run.complete) for run in runs) == [(0, True), (1, False)]


def test_lists_that_share_an_id_or_have_none_are_separate_runs(tmp_path):
    one, other = talk(chat_call(*CALLS[0])), talk(chat_call(*CALLS[1]))
    records = [{"id": 7, "messages": one}, {"id": 7, "messages": other}, {"messages": one}, one]
    runs = list(read_runs(save(tmp_path / "talks.jsonl", records)))
    assert sorted((len(run.steps), run.complete) for run in runs) == [(1, True)] * 4
    assert len(list(read_runs(save(tmp_path / "talks.json", records[:3])))) == 3


def test_a_large_file_is_cut_between_conversations(tmp_path):
    path = save(tmp_path / "talks.jsonl", [{"id": n, "messages": talk([])} for n in range(20)])
    data = path.read_bytes()
    cuts = cut_points(TraceFile(path.name, str(path), len(data)), 1000)
    assert cuts
    assert all(data[cut - 1 : cut + 1] == b"\n{" for cut in cuts)


def test_langsmith_s_posts_and_patches_are_one_run(tmp_path):
    ids = {"id": "r", "trace_id": "r", "name": "pay"}
    post = {"operation": "post", "run_type": "tool", "start_time": "2026-01-01T00:00:00", "inputs": {"n": 1}}
    patch = {"operation": "patch", "end_time": "2026-01-01T00:00:01", "outputs": {"output": "paid"}}
    (step,) = run_in(tmp_path / "runs.jsonl", [ids | post, ids | patch]).steps
    assert (step.arguments, step.result) == ({"n": 1}, "paid")


@pytest.mark.parametrize("write", [chat_call, responses_call, anthropic_call])
def test_a_message_that_is_lost_or_damaged_never_hides_a_call(tmp_path, write):
    chance, clean = random.Random(1), talk(work(write))
    records = []
    for number in range(150):
        messages = copy.deepcopy(clean)
        message = chance.choice(messages[3:-2])
        if chance.random() < 0.2:
            messages.remove(message)
        else:
            message[chance.choice(list(message))] = chance.choice([None, 7, [], [7], {}, "x", [{}]])
        records.append({"id": number, "messages": messages})
    runs = list(read_runs(save(tmp_path / "talks.jsonl", records)))
    assert len(runs) == len(records)
    for run in runs:
        assert len(run.steps) == len(CALLS) or run.gaps, json.dumps(records[int(run.id)])
