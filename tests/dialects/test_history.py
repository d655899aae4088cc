"""Reading a prompt from its end gives what reading it whole does."""

import json

import pytest

from otel_evals.dialects.history import read_recent
from otel_evals.dialects.messages import read_prompt
from otel_evals.trajectory import Reading, file_by_trace, read_trace

from support.conversations import user
from support.recordings import CONVERSATIONS, RECORDINGS, batch_of, title
from support.spans import answer, ask, message, text

GOOD = [path for path in (*CONVERSATIONS, *RECORDINGS) if path.stem == "good"]


def gist(messages):
    return [(one.role, one.text) for one in messages or () if one.text]


@pytest.mark.parametrize("path", GOOD, ids=title)
def test_backwards_is_the_reverse(path):
    batches = {}
    for key in file_by_trace(batch_of(path), batches):
        for node in read_trace(key, batches[key], Reading()).nodes:
            assert gist(node.read(node.plan.prompt_backwards)) == gist(reversed(node.prompt()))
            assert gist(node.read(node.plan.reply_backwards)) == gist(reversed(node.reply()))


@pytest.mark.parametrize("encode", [json.dumps, list, lambda messages: json.dumps({"messages": messages})])
def test_the_recent_part_of_a_long_prompt_is_its_first_message_and_its_last_two_turns(encode):
    turns = [[user(f"q{n}"), message("assistant", ask("s", str(n))), answer(str(n), "ok")] for n in range(50)]
    prompt = [message("system", text("Be brief.")), *(one for turn in turns for one in turn)]
    assert read_recent(encode(prompt)) == read_prompt([prompt[0], *prompt[-6:]])
