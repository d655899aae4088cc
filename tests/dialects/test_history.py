"""Reading a prompt from its end gives what reading it whole does."""

import pytest

from otel_evals.trajectory import Reading, file_by_trace, read_trace

from support.recordings import CONVERSATIONS, RECORDINGS, batch_of, title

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
