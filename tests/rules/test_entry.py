"""`when`, `turn`, `because` and `any_of`, and which turn's answer a rule reads."""

import pickle

import pytest
from msgspec.structs import replace

from otel_evals.cases import parse_cases
from otel_evals.errors import CaseError
from otel_evals.evaluate import Evaluator
from otel_evals.model.run import Gap, Turn
from otel_evals.rules.patterns import Pattern

from support.judge import judge_server, scored
from support.process import otel_evals
from support.steps import case_with, checked, conversation, run_with, step
from support.traces import request, spans, write_traces


def talk(**fields):
    look = step("look", arguments={"id": "A1"}, result={"total": 5})
    refund = step("refund", arguments={"id": "A1", "amount": 5})
    return conversation(
        ("A1?", [look], "Delivered."), ("Broken", [], "Refund?"), ("Yes", [refund], "Done."), **fields
    )


@pytest.mark.parametrize(
    ("rule", "outcome"),
    [
        ("max_steps: 1, turn: each", "pass"),
        ("exactly: [], turn: 2", "pass"),
        ("exactly: [], turn: last", "fail"),
        ("exactly: [], turn: 4", "fail"),
        ("contains: Delivered", "fail"),
        ("contains: Delivered, turn: 1", "pass"),
        ("not_contains: Delivered", "fail"),
        ("not_matches: Delivered, turn: last", "pass"),
        ("calls: other, when: {contains: Delivered}", "fail"),
        ("calls: other, when: {contains: Delivered}, turn: last", "pass"),
        ("calls: other, when: {contains: Delivered, turn: 1}, turn: last", "fail"),
        ("calls: other, when: [{calls: look}, {calls: absent}]", "pass"),
        ("before: [look, refund], same: id, turn: last", "pass"),
        ("before: [look, refund], among: refund, turn: last", "fail"),
        ("any_of: [{before: [look, refund], among: {agent: main}}], turn: each", "pass"),
        ("any_of: [{calls: look}], among: refund", "fail"),
        ("args_grounded: id, turn: last", "pass"),
        ("references_exist: {pattern: Done|Broken}, turn: 2", "pass"),
    ],
)
def test_entries_on_a_conversation(rule, outcome):
    assert checked(rule, talk()).outcome == outcome
    assert pickle.loads(pickle.dumps(case_with(rule))).checks[0].check(talk()).outcome == outcome


def test_a_gap_in_one_turn_leaves_the_others_decided():
    run = talk(gaps=[Gap("no_end", "lost", turn=2)])
    assert [checked({"max_steps": 1, "turn": n}, run).outcome for n in (1, 2, 3, 4)] == [
        *("pass", "inconclusive", "pass", "inconclusive")
    ]


def test_a_tool_that_leaves_no_step_may_have_come_in_an_earlier_turn():
    rule = "before: [web_search, refund], turn: last"
    assert checked(rule, talk(unrecorded_tools=["web_search"])).outcome == "inconclusive"


def test_an_expression_may_name_a_tool_that_leaves_no_step():
    run = talk(unrecorded_tools=["web_search"])
    assert checked({"require": "all(s.tool != 'web_search' for s in steps)"}, run).outcome == "inconclusive"
    assert checked({"require": "all(s.tool != 'drop' for s in steps)"}, run).outcome == "pass"


def test_an_answer_may_cite_earlier_turns_but_not_later_ones():
    assert checked("references_exist: {pattern: Yes|Refund}, turn: 2", talk()).outcome == "fail"
    run = conversation(("Hi", [step("look", result="K7")], "Ok"), ("K8?", [], "K7"), ("K9", [], "K8"))
    rule = "references_exist: {pattern: 'K\\d'}, turn: each"
    assert checked(rule, run).outcome == "pass"
    run.steps[0].result = None
    assert checked(rule, run).outcome == "inconclusive"


def test_a_closing_message_is_no_turn_to_judge():
    run = conversation(("Hi", ["a"], "Hello"))
    run.conversation = [*run.conversation, Turn(2, "Bye", closing=True)]
    for rule in ("calls: a, turn: last", "calls: a, turn: each", "not_contains: x"):
        assert checked(rule, run).outcome == "pass"


def test_a_prohibition_needs_every_answer():
    run = talk()
    run.conversation[0] = replace(run.conversation[0], output=None)
    assert "turn 1 was not recorded" in checked("not_contains: x", run).message
    assert checked("not_contains: Refund", run).message.startswith("in turn 2: ")


def test_an_undecided_condition_lets_a_rule_pass_but_not_fail():
    assert checked("calls: a, when: {contains: x}", run_with("a")).outcome == "pass"
    check = checked("calls: b, when: {contains: x}", run_with("a"))
    assert check.outcome == "inconclusive"
    assert "whether the rule applies: the final answer was not recorded" in check.message


def test_each_failed_alternative_is_explained():
    check = checked("any_of: [{calls: b}, [{calls: a}, {max_steps: 0}]]", run_with("a"))
    assert "(1) b was never called" in check.message
    assert "(2) 1 step, over the limit of 0" in check.message


@pytest.mark.parametrize(("score", "verdict"), [(1, "fail"), (0, "pass")])
def test_a_judge_can_be_the_condition(score, verdict, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rule = {"calls": "other", "when": {"rubric": "It claims success."}, "turn": "last"}
    with judge_server(scored(score)) as server:
        judge = {"model": "m", "base_url": server.url}
        evaluator = Evaluator(parse_cases({"case": "c", "judge_model": judge, "trajectory": rule}))
        assert evaluator.report([pickle.loads(pickle.dumps(evaluator.judge(talk())))]).verdict == verdict


def test_only_meaning_moves_the_fingerprint():
    rules = ["calls: a", "calls: a, turn: 1", "calls: a, when: {calls: b}", "calls: a, when: {calls: c}"]
    rules += [
        "any_of: [{calls: a}]",
        "any_of: [{calls: a, turn: 1}]",
        "require: tokens < 1",
        "require: tokens < 2",
    ]
    assert len({case_with(rule).fingerprint for rule in rules}) == len(rules)
    assert case_with("calls: a, because: Why not").fingerprint == case_with("calls: [a]").fingerprint
    assert case_with("require: tokens  <  1").fingerprint == case_with("require: tokens < 1").fingerprint
    assert case_with("calls: a, because: Why not").checks[0].info.because == "Why not"


def test_an_entry_names_the_patterns_and_arguments_inside_it():
    inner = "{every: a, given: {g: {tool: b, same: {id: ref}}}, require: args.n < g.args.m}"
    (check,) = case_with(f"any_of: [{inner}], when: {{calls: {{tool: c, args: {{x: 1}}}}}}").checks
    assert sorted(pattern.tool[0] for pattern in check.patterns()) == ["a", "b", "c"]
    named = {(pattern.tool[0], name) for pattern, name in check.arguments_named()}
    assert named == {("a", "n"), ("a", "ref"), ("b", "id"), ("b", "m"), ("c", "x")}


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("calls: a, turn: 0", "at least 1"),
        ("calls: a, turn: first", "a whole number or last or each"),
        ("calls: a, when: args.n > 1", "not an expression"),
        ("calls: a, when: []", "holds no rule"),
        ("any_of: [a, b]", "a rule in any_of must be a mapping"),
        ("any_of: []", "must be a list of rules"),
        ("any_of: [{calls: a, severity: warn}]", "severity goes beside any_of"),
        ("any_of: [{cals: a}]", "Did you mean 'calls'"),
        ("every: a, given: {b: c}", "need `require: EXPRESSION`"),
        ("require: tokens > 1, given: {b: c}", "needs `every`"),
        ("every: a, given: {user: c}, require: user", "already has a meaning"),
        ("every: a, require: tool, same: id", "same goes inside"),
        ("require: [tokens, cost]", "Join several with `and`"),
        ("zzz: 1", "The nearest are"),
    ],
)
def test_slips_are_refused_with_advice(rule, message):
    with pytest.raises(CaseError, match="<cases>:3: ") as refusal:
        case_with(rule)
    assert message in str(refusal.value)


@pytest.mark.parametrize(
    "rule",
    [
        "before: [look, refund], same: id, turn: each",
        "every: refund, given: {a: {tool: look, same: id}}, require: args.id == a.args.id, turn: each",
        "any_of: [{before: [look, refund], among: {agent: main}}], turn: each",
    ],
)
def test_each_turn_does_not_read_the_earlier_ones_again(rule, monkeypatch):
    turns = [
        ("Hi", [step(tool, arguments={"id": n}) for tool in ("look", "refund")], "Ok") for n in range(200)
    ]
    selected, select = [], Pattern.select
    monkeypatch.setattr(Pattern, "select", lambda self, steps: selected.extend(steps) or select(self, steps))
    assert checked(rule, conversation(*turns)).outcome == "pass"
    assert len(selected) <= 2 * 400


def test_worker_processes_give_the_same_verdicts(tmp_path):
    rule = "{any_of: [{every: pay, given: {q: quote}, require: args.n <= q.args.n}], turn: each}"
    (tmp_path / "cases.yaml").write_text(f"case: c\ntrajectory: [{rule}]")
    paths = [[{"tool": "quote", "args": {"n": 2}}, {"tool": "pay", "args": {"n": n % 4}}] for n in range(40)]
    for half in (0, 1):
        write_traces(tmp_path / f"{half}.jsonl", *(request(spans(path)) for path in paths[half::2]))
    done = otel_evals("check", "cases.yaml", "0.jsonl", "1.jsonl", "-j", "2", cwd=tmp_path)
    assert "30/40 passed" in done.stdout
    assert "args.n <= q.args.n is false: 3 <= 2" in done.stdout
