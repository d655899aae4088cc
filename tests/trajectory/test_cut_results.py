import json

import pytest

from support.spans import agent, answer, ask, chat, run, text, tool, verdict

LIMIT = 256
RULE = "never_calls: {result: {$contains: SECRET}}"


@pytest.mark.parametrize(
    ("result", "outcome"),
    [("word " * 100 + "SECRET", "inconclusive"), ("SECRET " * 100, "fail"), ("word " * 50, "pass")],
)
def test_a_result_as_long_as_a_cut_prompt_is_cut_too(result, outcome):
    found = run(
        agent("r", None, 0, 9),
        chat("m", "r", 1, 2, [ask("read", "1")]),
        tool("t", "r", 3, 4, "read", "1", {"gen_ai.tool.call.result": result[:LIMIT]}),
        chat("n", "r", 5, 6, [text("Done.")], json.dumps([answer("1", result)])[:LIMIT]),
    )
    assert verdict(RULE, found) == outcome
