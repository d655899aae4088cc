"""Merging the records of one call, crediting it to its agent, and ordering it."""

import pytest

from otel_evals.model.order import before, may_be_before

from support.spans import agent, answer, ask, chat, message, run, span, text, tool, tools

ROOT = agent("root", None, 0, 100)
DONE = chat("done", "root", 90, 95, [text("done")])


def test_a_span_around_another_of_the_same_tool_is_one_call_and_its_error_wins():
    found = run(
        ROOT, tool("a", "root", 1, 9, "edit"), tool("b", "a", 2, 8, "edit", status=2, status_message="no")
    )
    assert [(s.tool, s.status, s.error, s.span_id) for s in found.steps] == [("edit", "error", "no", "a")]


def test_a_tool_that_calls_itself_under_another_id_makes_two_steps():
    assert (
        tools(run(ROOT, tool("a", "root", 1, 9, "walk", "1"), tool("b", "a", 2, 8, "walk", "2")))
        == ["walk"] * 2
    )


def test_siblings_of_one_convention_are_never_merged():
    assert (
        tools(run(ROOT, tool("a", "root", 1, 2, "s", "same"), tool("b", "root", 3, 4, "s", "same")))
        == ["s"] * 2
    )


def test_two_conventions_that_reuse_an_id_pair_off_in_order():
    copy = {"openinference.span.kind": "TOOL", "tool.name": "s", "tool.id": "same"}
    found = run(
        ROOT,
        *(tool(f"a{n}", "root", n, n + 2, "s", "same") for n in (10, 20)),
        *(span(f"b{n}", "root", n, n + 2, copy | {"output.value": f"r{n}"}) for n in (10, 20)),
    )
    assert [step.result for step in found.steps] == ["r10", "r20"]


def test_an_mcp_span_joins_a_call_whose_name_has_the_servers_prefix():
    mcp = {"mcp.method.name": "tools/call", "gen_ai.tool.call.arguments": {"path": "a"}}
    found = run(
        ROOT,
        tool("a", "root", 1, 9, "files__read"),
        span("b", "a", 2, 4, mcp, name="tools/call read"),
        span("c", "a", 5, 6, mcp, name="tools/call stat"),
        span("d", "a", 7, 8, {"mcp.method.name": "tools/list"}),
    )
    assert [(s.tool, s.arguments) for s in found.steps] == [
        ("files__read", {"path": "a"}),
        ("stat", {"path": "a"}),
    ]


def test_a_nameless_sub_agent_is_called_after_its_tool():
    found = run(
        ROOT, tool("a", "root", 1, 9, "ask"), agent("b", "a", 2, 8, None), tool("c", "b", 3, 4, "sql")
    )
    assert [step.agent for step in found.steps] == ["main", "ask"]
    assert before(*found.steps)


def test_calls_under_a_tool_that_runs_a_model_are_a_sub_agents():
    found = run(ROOT, tool("a", "root", 1, 9, "Task"), chat("m", "a", 2, 3), tool("c", "a", 4, 5, "Read"))
    assert [(step.agent, step.invocation) for step in found.steps] == [("main", 0), ("Task", 1)]


def test_a_child_on_a_slow_clock_still_follows_its_parent():
    found = run(ROOT, tool("a", "root", 50, 60, "ask"), tool("b", "a", 10, 12, "sql"))
    assert tools(found) == ["ask", "sql"]
    assert not before(found.steps[1], found.steps[0])


def test_turns_order_calls_that_a_coarse_clock_ties():
    told = [
        message("user", text("go")),
        message("assistant", ask("z", "1"), ask("y", "2")),
        answer("1", "ok"),
    ]
    found = run(
        ROOT,
        chat("m2", "root", 5, 5, [ask("z", "1"), ask("y", "2")], told[:1]),
        chat("m1", "root", 5, 5, [ask("x", "3")], told),
        *(tool(name, "root", 5, 5, name, call_id) for name, call_id in (("x", "3"), ("y", "2"), ("z", "1"))),
        DONE,
    )
    z, y, x = found.steps
    assert tools(found) == ["z", "y", "x"]
    assert before(z, x)
    assert before(y, x)
    assert not may_be_before(z, y)
    assert not may_be_before(y, z)


def test_a_tie_with_no_turns_leaves_the_order_open():
    a, b = run(ROOT, tool("a", "root", 5, 5, "a"), tool("b", "root", 5, 5, "b")).steps
    assert [before(a, b), before(b, a), may_be_before(a, b), may_be_before(b, a)] == [
        False,
        False,
        True,
        True,
    ]


def test_a_start_rounded_down_to_the_millisecond_is_no_overlap():
    found = run(
        ROOT,
        chat("m1", "root", 1, 1.2, [ask("edit", "1")]),
        tool("a", "root", 2, 3.4, "edit", "1"),
        chat("m2", "root", 3, 3.2, [ask("test", "2")]),
        tool("b", "root", 3, 8, "test", "2"),
        DONE,
    )
    assert before(*found.steps)


def test_a_request_is_paired_by_its_arguments_where_spans_have_no_id():
    found = run(
        ROOT,
        chat("m", "root", 1, 2, [ask("s", "1", q="first"), ask("s", "2", q="second")]),
        tool("a", "root", 3, 4, "s", extra={"gen_ai.tool.call.arguments": {"q": "second"}}),
        DONE,
    )
    assert {(s.arguments["q"], s.status) for s in found.steps} == {("second", "ok"), ("first", "requested")}


def test_a_result_in_the_prompt_does_not_answer_a_call_that_the_reply_asks_for():
    prompt = [message("user", text("hi")), answer("call_0", "paid"), message("user", text("Again"))]
    found = run(chat("m", None, 0, 1, [ask("pay", "call_0")], prompt))
    assert [(step.tool, step.status, step.result) for step in found.steps] == [("pay", "requested", None)]


def test_a_reused_id_is_paired_with_the_turn_before_the_call():
    turns = [chat(f"m{n}", "root", n, n + 1, [ask("s", "call_0", q=n)]) for n in (10, 20, 30)]
    found = run(
        ROOT, *turns, tool("a", "root", 12, 13, "s", "call_0"), tool("b", "root", 32, 33, "s", "call_0"), DONE
    )
    assert [(s.arguments["q"], s.status) for s in found.steps] == [(10, "ok"), (20, "requested"), (30, "ok")]


def test_arguments_cut_off_inside_their_json_come_from_the_request():
    cut = {"gen_ai.tool.call.arguments": '{"path": "lib/cov'}
    asked = chat("m", "root", 1, 2, [ask("edit", "1", path="lib/covers.ts")])
    assert run(ROOT, asked, tool("a", "root", 3, 4, "edit", "1", cut)).steps[0].arguments == {
        "path": "lib/covers.ts"
    }
    assert run(ROOT, tool("a", "root", 3, 4, "edit", "1", cut)).steps[0].arguments is None


def test_a_deferred_call_is_no_step():
    deferred = {"pydantic_ai.tool.deferral.name": "ApprovalRequired"}
    found = run(
        ROOT, chat("m", "root", 1, 2, [ask("refund", "1")]), tool("a", "root", 3, 4, "refund", "1", deferred)
    )
    assert (tools(found), found.complete) == ([], True)


def test_an_answer_given_as_a_tool_call_is_the_answer_and_no_step():
    found = run(ROOT, chat("m", "root", 1, 2, [ask("final_result", "1", city="Rome")]))
    assert (tools(found), found.output) == ([], '{"city": "Rome"}')


def test_a_tool_that_the_provider_ran_is_a_step():
    parts = [
        {"type": "server_tool_call", "id": "1", "name": "web_search", "server_tool_call": {"query": "x"}},
        {"type": "server_tool_call_response", "id": "1", "server_tool_call_response": {"hits": 2}},
        text("Found."),
    ]
    found = run(ROOT, chat("m", "root", 1, 2, parts))
    assert [(s.tool, s.arguments, s.result, s.status) for s in found.steps] == [
        ("web_search", {"query": "x"}, {"hits": 2}, "ok")
    ]
    assert found.output == "Found."


def test_a_call_that_only_a_later_prompt_remembers_is_a_step_but_an_earlier_conversation_is_not():
    earlier = [message("user", text("one")), message("assistant", ask("old", "0")), answer("0", "ok")]
    prompt = [*earlier, message("user", text("two"))]
    later = [*prompt, message("assistant", ask("new", "1", q=1)), answer("1", "found")]
    asking = {"gen_ai.response.finish_reasons": ["tool_calls"]}
    found = run(ROOT, chat("m1", "root", 1, 2, None, prompt, asking), chat("m2", "root", 5, 6, None, later))
    assert [(s.tool, s.arguments, s.result) for s in found.steps] == [("new", {"q": 1}, "found")]
    assert found.complete


def test_a_hosted_agents_messages_show_its_calls():
    said = [
        message("assistant", ask("a", "1")),
        answer("1", "x"),
        message("assistant", ask("b", "2")),
        answer("2", "y"),
    ]
    found = run(
        agent(
            "root", None, 0, 100, extra={"gen_ai.output.messages": [*said, message("assistant", text("hi"))]}
        )
    )
    assert (tools(found), found.output) == (["a", "b"], "hi")
    assert before(*found.steps)


def test_agent_spans_of_one_turn_each_are_one_invocation():
    def turn(n):
        asked = chat(f"m{n}", f"g{n}", n + 1, n + 2, [ask("s", str(n))])
        return agent(f"g{n}", "app", n, n + 5), asked, tool(f"t{n}", f"g{n}", n + 3, n + 4, "s", str(n))

    found = run(span("app", None, 0, 100), *turn(10), *turn(20), *turn(30))
    assert [step.invocation for step in found.steps] == [0, 0, 0]


@pytest.mark.parametrize(
    ("recorded", "result"),
    [
        ('"3 passed"', "3 passed"),
        ("", ""),
        ('{"n": 1}', {"n": 1}),
        ("{'n': True}", {"n": True}),
        ("[REDACTED]", None),
        ("[main 1a2b] fix", "[main 1a2b] fix"),
        ('{"content": [{"type": "text", "text": "hi"}], "isError": false}', "hi"),
        ('{"content": "a file", "result": 1}', {"content": "a file", "result": 1}),
    ],
)
def test_results_read_the_same_however_they_were_written(recorded, result):
    assert (
        run(ROOT, tool("a", "root", 1, 2, "s", extra={"gen_ai.tool.call.result": recorded})).steps[0].result
        == result
    )


@pytest.mark.parametrize(("depth", "is_kept"), [(100, True), (101, False), (900, False)])
def test_values_past_the_nesting_limit_count_as_unrecorded(depth, is_kept):
    deep = dict.fromkeys(("gen_ai.tool.call.arguments", "gen_ai.tool.call.result"), "[" * depth + "]" * depth)
    (step,) = run(ROOT, tool("a", "root", 1, 2, "s", extra=deep)).steps
    assert (step.arguments is not None, step.result is not None) == (is_kept, is_kept)


def test_deep_nesting_does_not_recurse():
    nested = [tool(f"s{n}", f"s{n - 1}" if n else "root", n, 20_000 - n, f"t{n % 2}") for n in range(5_000)]
    found = run(agent("root", None, 0, 20_000), *nested)
    assert found.steps[-1].parent is found.steps[-2]
    assert found.graph().number_of_edges() == 5_000


@pytest.mark.parametrize(
    ("first", "second", "order"),
    [
        ((10, 11.03), (11, 15.2), (False, True)),
        ((10, 10.4), (10, 15.2), (False, True)),
        ((10, 12.03), (11, 15.2), (False, False)),
        ((10.001, 11.03), (11.002, 15.2), (False, False)),
        ((10, 10.9), (11, 15.2), (True, True)),
    ],
)
def test_an_overlap_that_rounded_starts_could_explain_is_a_tie(first, second, order):
    asks = chat("m", "root", 1, 2, [ask("edit", "1"), ask("test", "2")])
    calls = tool("a", "root", *first, "edit", "1"), tool("b", "root", *second, "test", "2")
    edit, test = run(ROOT, asks, *calls, DONE).steps
    assert (before(edit, test), may_be_before(edit, test)) == order


@pytest.mark.parametrize(("traced", "status"), [(True, "error"), (False, "ok")])
def test_an_error_in_place_of_a_tools_span_is_a_refusal(traced, status):
    told = [message("assistant", ask("a", "1"), ask("b", "2")), answer("1", "x"), answer("2", "Error: no b")]
    turns = (
        chat("m1", "root", 1, 2, [ask("a", "1"), ask("b", "2")]),
        chat("m2", "root", 7, 8, [text("ok")], told),
    )
    found = run(ROOT, *turns, *[tool("t", "root", 3, 4, "a", "1")] * traced)
    assert {step.tool: step.status for step in found.steps} == {"a": "ok", "b": status}
