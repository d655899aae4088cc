"""Which spans are one run, when it is complete, and what it spent."""

import pytest
from msgspec.structs import replace

from otel_evals.cases import parse_cases
from otel_evals.dialects import attempt
from otel_evals.evaluate import check_run
from otel_evals.model.redaction import NO_CONTENT
from otel_evals.telemetry.records import Batch, Defect
from otel_evals.trajectory import build_runs, one_run

from support.spans import agent, answer, ask, chat, log, message, run, runs, span, text, tool, tools

REMOTE = 0x300
CASE = "test.case.name"
ANSWERED = agent("a", None, 0, 9, extra={"gen_ai.completion": "Done."})


def kinds(found):
    return [gap.kind for gap in found.gaps]


def usage(tokens):
    return {"gen_ai.usage.input_tokens": tokens, "gen_ai.usage.output_tokens": 1}


def test_a_trace_with_no_agent_model_or_tool_is_no_run():
    setup = {"gen_ai.operation.name": "create_agent", "gen_ai.request.model": "m"}
    assert runs(span("a", None, 0, 1, {"http.method": "GET"}), span("b", None, 0, 1, setup, trace="t2")) == []


def test_an_agent_whose_parent_lives_in_another_process_is_complete():
    assert run(
        agent("a", "caller", 0, 9), tool("t", "a", 1, 2, "s"), chat("m", "a", 3, 4, [text("ok")])
    ).complete
    assert run(agent("a", "caller", 0, 9), tool("t", "a", 1, 2, "s")).complete


def test_an_agent_that_handed_over_is_not_the_whole_run():
    found = run(agent("a", "lost", 0, 9), chat("m", "a", 3, 4, [ask("transfer_to_tester", "1")]))
    assert kinds(found) == ["no_end"]


@pytest.mark.parametrize(
    ("last", "complete"), [([text("done")], True), ([ask("s", "1")], False), (None, False)]
)
def test_the_last_reply_decides_for_several_agents_under_a_lost_ancestor(last, complete):
    first = agent("a", "lost", 0, 9), chat("m1", "a", 1, 2, [text("hello")])
    assert run(*first, agent("b", "lost", 10, 19), chat("m2", "b", 11, 12, last)).complete is complete


def test_a_finished_sub_agent_does_not_end_a_run_that_was_cut_off():
    sub = agent("b", "lost-tool", 5, 9, "tester"), chat("m2", "b", 6, 7, [text("passed")])
    found = run(chat("m1", "lost-root", 1, 2, [ask("ask", "1")]), *sub)
    assert (found.complete, found.output) == (False, None)


def test_a_loop_under_a_remote_parent_ends_with_its_last_reply():
    assert run(chat("m", "caller", 1, 2, [text("done")], flags=REMOTE)).complete
    assert not run(chat("m", "caller", 1, 2, [ask("s", "1")], flags=REMOTE)).complete
    assert not run(chat("m", "lost", 1, 2, [text("done")])).complete


def test_a_server_span_with_no_flags_has_a_remote_parent():
    assert run(span("http", "caller", 0, 9, kind=2), chat("m", "http", 1, 2, [text("done")])).complete


def test_a_remote_parent_inside_the_run_is_lost_all_the_same():
    assert kinds(run(ANSWERED, tool("t", "client", 1, 2, "s", flags=REMOTE))) == ["lost_parent"]


def test_a_loop_of_model_spans_whose_messages_were_cut_short_hides_its_calls():
    cut = {"gen_ai.output.messages": '[{"role": "assistant", "parts": [{"type": "tool_c'}
    found = run(span("app", None, 0, 9), chat("m", "app", 1, 2, extra=cut))
    assert (kinds(found), found.output) == (["hidden_tools"], None)


def test_history_shows_a_model_span_that_was_lost():
    prompt = [message("user", text("go"))]
    told = [*prompt, message("assistant", ask("a", "1")), answer("1", "x")]
    told += [message("assistant", ask("b", "2")), answer("2", "y")]
    turns = chat("m1", "app", 1, 2, [ask("a", "1")], prompt), chat("m3", "app", 7, 8, [text("ok")], told)
    found = run(span("app", None, 0, 9), *turns)
    assert (tools(found), kinds(found)) == (["a", "b"], ["hidden_tools"])
    assert found.steps[0].closed < found.steps[1].opened


def test_results_cut_off_inside_their_json_cannot_rule_out_a_loop():
    def call(n):
        cut = {"gen_ai.tool.call.arguments": "{}", "gen_ai.tool.call.result": f'{{"id": {n}, "content": "sa'}
        return tool(f"t{n}", "a", n, n + 1, "s", extra=cut)

    (case,) = parse_cases("case: c\ntrajectory: [no_loops: true]")
    assert check_run(case, run(agent("a", None, 0, 9), call(1), call(3), call(5))).verdict == "inconclusive"


def test_a_lost_parent_of_a_step_is_a_gap_though_the_root_was_seen():
    assert kinds(run(ANSWERED, tool("t", "lost", 1, 2, "s"))) == ["lost_parent"]


@pytest.mark.parametrize("parents", [("y", "x"), ("x", "x")])
def test_a_cycle_of_parents_is_a_gap_and_loses_no_step(parents):
    found = run(agent("a", None, 0, 9), tool("x", parents[0], 1, 2, "p"), tool("y", parents[1], 3, 4, "q"))
    assert "cycle" in kinds(found)
    assert tools(found) == ["p", "q"]


def test_two_spans_with_one_id_are_a_gap():
    assert kinds(run(agent("a", None, 0, 9), tool("t", "a", 1, 2, "read"), tool("t", "a", 1, 2, "drop"))) == [
        "conflict"
    ]


def test_a_malformed_span_is_a_gap_even_when_nothing_else_arrived():
    found = build_runs(Batch([ANSWERED], [], [Defect("t1", "bad time"), Defect("t2", "bad id")]))
    assert {one.id: kinds(one) for one in found} == {"t1": ["malformed"], "t2": ["malformed"]}


def test_a_tool_that_was_asked_for_and_is_nowhere_named_is_a_gap():
    asking = {"gen_ai.response.finish_reasons": ["tool_calls"]}
    spans = agent("a", None, 0, 9), chat("m1", "a", 1, 2, extra=asking), chat("m2", "a", 5, 6)
    assert kinds(run(*spans)) == ["hidden_tools"]
    assert run(*spans, tool("t", "a", 3, 4, "s")).complete


def test_a_remote_agent_with_no_spans_of_its_own_hides_its_tools():
    assert kinds(run(agent("a", None, 0, 9, extra={"server.address": "agents.example"}, kind=3))) == [
        "hidden_tools"
    ]


def test_a_log_record_shows_that_its_model_span_was_lost():
    assert kinds(run(ANSWERED, log("gen_ai.choice", "lost", 3, body={}))) == ["lost_parent"]


def test_labelled_subtrees_are_runs_of_their_own():
    found = runs(
        span("suite", None, 0, 99),
        *(span(f"case{n}", "suite", n, n + 9, {CASE: name}) for n, name in ((10, "x"), (20, "x"), (30, "y"))),
        *(agent(f"a{n}", f"case{n}", n + 1, n + 8) for n in (10, 20, 30)),
        *(tool(f"t{n}", f"a{n}", n + 2, n + 3, f"tool{n}") for n in (10, 20, 30)),
    )
    assert [(one.label, tools(one), one.complete) for one in found] == [
        ("x", ["tool10"], True),
        ("x", ["tool20"], True),
        ("y", ["tool30"], True),
    ]
    assert len({one.id for one in found}) == 3


def test_a_labelled_agent_is_complete_though_the_suite_has_not_ended():
    case = (
        span("case", "suite", 0, 9, {CASE: "x"}),
        agent("a", "case", 1, 8),
        chat("m", "a", 2, 3, [text("ok")]),
    )
    assert run(*case).complete


@pytest.mark.parametrize("labelled", [("a",), ("t",), ("a", "t", "m"), ("t", "m")])
def test_a_label_on_any_spans_of_one_run_labels_all_of_it(labelled):
    spans = [agent("a", None, 0, 9), tool("t", "a", 1, 2, "s"), chat("m", "a", 3, 4)]
    for one in spans:
        one.attributes |= {CASE: "x"} if one.span_id in labelled else {}
    found = run(*spans)
    assert (found.id, found.label, tools(found)) == ("t1", "x", ["s"])


def test_turns_of_a_conversation_are_one_run():
    talk = {"gen_ai.conversation.id": "c", "gen_ai.completion": "Done."}
    turns = [agent("a", None, n, n + 5, extra=talk, trace=f"t{n}") for n in (10, 20)]
    assert [run.id for run in runs(*turns)] == ["c"]
    joined = run(*turns, group_by="gen_ai.conversation.id")
    assert (joined.id, sorted(joined.trace_ids), joined.complete) == ("c", ["t10", "t20"], True)


def test_a_conversation_keeps_every_user_message():
    talk = {"gen_ai.conversation.id": "c"}
    spans = [agent("a", None, n, n + 5, extra=talk, trace=f"t{n}") for n in (10, 20)]
    for n in (10, 20):
        spans.append(
            chat("m", "a", n + 1, n + 2, [text("ok")], [message("user", text(f"#{n}"))], trace=f"t{n}")
        )
    joined = run(*spans, group_by="gen_ai.conversation.id")
    assert joined.user_messages == ["#10", "#20"]
    (case,) = parse_cases({"case": "c", "assertions": [{"references_exist": {"pattern": r"#\d+"}}]})
    verdicts = [check_run(case, replace(joined, output=cited)).verdict for cited in ("#20", "#30")]
    assert verdicts == ["pass", "fail"]


def test_short_call_ids_do_not_join_different_conversations():
    def loop(asked, n):
        prompt = [message("user", text(asked))]
        told = [*prompt, message("assistant", ask("s", "call_0")), answer("call_0", asked)]
        first = chat("m", None, n, n + 1, [ask("s", "call_0")], prompt, trace=f"{asked}1")
        return first, chat("m", None, n + 2, n + 3, [text("done")], told, trace=f"{asked}2")

    found = runs(*loop("x", 10), *loop("y", 11))
    assert [(one.input, [s.result for s in one.steps], one.complete) for one in found] == [
        ("x", ["x"], True),
        ("y", ["y"], True),
    ]


def test_an_agents_tokens_count_only_where_its_model_calls_have_none():
    found = run(
        agent("a", None, 0, 99, extra=usage(100)),
        chat("m", "a", 1, 2, extra=usage(100)),
        tool("t", "a", 3, 9, "ask"),
        agent("b", "t", 4, 8, "remote", usage(7)),
    )
    assert (found.input_tokens, found.partial_tokens) == (107, False)


def test_a_model_call_without_usage_makes_the_total_a_lower_bound():
    found = run(agent("a", None, 0, 9), chat("m1", "a", 1, 2, extra=usage(5)), chat("m2", "a", 3, 4))
    assert (found.input_tokens, found.partial_tokens) == (5, True)


def test_one_response_id_counts_once_only_when_the_spans_overlap():
    same = {"gen_ai.response.id": "r"}
    times = (1, 5), (2, 4), (10, 12)
    found = run(agent("a", None, 0, 99), *(chat(f"m{t[0]}", "a", *t, extra=same) for t in times))
    assert found.model_calls == 2


def test_the_agents_own_answer_beats_a_later_graders():
    said = {"gen_ai.output.messages": [message("assistant", text("Paris"))]}
    assert run(agent("a", None, 0, 9, extra=said), chat("m", "a", 5, 6, [text("safe")])).output == "Paris"


def closing(**said):
    values = {getattr(attempt, key.upper()): value for key, value in said.items()}
    return log(attempt.EVENT, "", 99, values, trace="", resource={attempt.ATTEMPT_ID: "try1"})


def attempted(trace):
    marked = {"trace": trace, "resource": {attempt.ATTEMPT_ID: "try1"}}
    return agent("a", None, 0, 9, **marked), tool("t", "a", 1, 2, trace, **marked)


def test_all_of_an_attempt_is_one_run_and_standard_output_is_its_answer():
    found = run(*attempted("x"), *attempted("y"), closing(case="c", input="go", stdout="hi"))
    assert (found.id, found.label, found.input, found.output) == ("try1", "c", "go", "hi")
    assert (tools(found), found.complete) == (["x", "y"], True)


def test_an_attempt_that_was_never_closed_or_sent_nothing_is_incomplete():
    assert kinds(run(*attempted("x"))) == ["no_end"]
    crashed = run(closing(case="c", failure="exited with 1", stderr="boom"))
    assert (kinds(crashed), crashed.failure) == (["no_telemetry"], "exited with 1\nboom")
    assert kinds(one_run(Batch())) == ["no_telemetry"]


@pytest.mark.parametrize("failed", ["agent", "model"])
def test_an_agent_that_ends_in_an_error_is_not_told_to_record_its_answer(failed):
    error = {"status": 2, "status_message": "400 too long"}
    found = run(
        agent("a", None, 0, 9, **error if failed == "agent" else {}),
        chat("m", "a", 1, 2, **error if failed == "model" else {}),
    )
    (case,) = parse_cases("case: c\ncontract: [not_empty: true]")
    (shown,), (private,) = check_run(case, found).checks, check_run(case, found, NO_CONTENT).checks
    assert shown.outcome == "inconclusive"
    assert shown.message == "the agent ended in an error and gave no answer: 400 too long"
    assert "too long" not in private.message
