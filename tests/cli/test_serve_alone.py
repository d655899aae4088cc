"""What `serve` says when it has no cases."""

import pytest

from support.receiving import Serve, post
from support.traces import request, spans


@pytest.mark.parametrize(
    ("options", "sent", "farewell"),
    [
        (["--store", "kept"], True, "What arrived is in kept"),
        (["--store", "kept"], False, "Nothing was stored"),
        ([], True, "discarded"),
    ],
)
def test_it_says_whether_anything_arrived(tmp_path, options, sent, farewell):
    with Serve(*options, cwd=tmp_path) as serve:
        if sent:
            post(serve.http, request(spans(["search"])))
        assert serve.stop() == 0
    assert farewell in serve.stderr
