import pickle

import pytest
from msgspec.structs import replace

from otel_evals.cases import binding, parse_cases
from otel_evals.errors import CaseError
from otel_evals.evaluate import Evaluator, check_run
from otel_evals.model.redaction import NO_CONTENT
from otel_evals.model.results import Judgement
from otel_evals.model.run import Crash, Turn
from otel_evals.rules.base import Finding, Question, Rule

from support.steps import CUT_OFF, case_with, run_with, step
from support.traces import run_of

NO_B = [{"never_calls": "b"}]


def suite(**cases):
    return parse_cases(
        {"cases": [{"case": name, "trajectory": NO_B, **keys} for name, keys in cases.items()]}
    )


def report_of(cases, *runs, **options):
    evaluator = pickle.loads(pickle.dumps(Evaluator(cases, **options)))
    judged = [evaluator.judge(replace(run, id=f"r{place}")) for place, run in enumerate(runs)]
    return evaluator.report(pickle.loads(pickle.dumps(judged)))


def bound(cases, run, **options):
    return [case.case for case in report_of(cases, run, **options).cases if case.runs]


def test_runs_judged_together_get_what_each_gets_alone():
    cases = suite(asked={"input": "refund"}, always={"match": "all"}, maybe={"match": {"input": "issue"}})
    left_out = suite(other={"input": "hello"})
    runs = [
        replace(run_with(*map(step, tools * length)), id=f"{tools} {length} {asked}", input=asked)
        for tools in ("a", "ab")
        for length in (0, 1, 150)
        for asked in ("refund", "issue", "hello", None)
    ]
    evaluator = Evaluator(cases, left_out=left_out)
    together = evaluator.judge_all(runs)
    assert together == [evaluator.judge(run) for run in runs]
    assert {one.result.verdict for run in together for one in run.results} == {"pass", "fail", "inconclusive"}


CASES = suite(
    short={"input": "fix issue 48"},
    long={"input": "fix issue 48\nquickly\n"},
    accent={"input": "correção"},
    han={"input": "退款"},
    open={},
    billing={"match": {"agent": "bill*"}},
    urgent={"match": {"agent": "main", "input": "at once"}},
)


@pytest.mark.parametrize(
    ("fields", "names"),
    [
        ({"label": "long", "input": "fix issue 48"}, ["long"]),
        ({"label": "other", "input": "fix issue 48"}, []),
        ({"input": "Please fix issue 48."}, ["short"]),
        ({"input": "FIX Issue 48"}, ["short"]),
        ({"input": "Do it At Once"}, ["open", "urgent"]),
        ({"input": "fix issue 48 quickly"}, ["long"]),
        ({"input": "fix issue 482"}, ["open"]),
        ({"input": "prefix issue 48"}, ["open"]),
        ({"input": "uma correc\u0327a\u0303o"}, ["accent"]),
        ({"input": "我要退款了"}, ["han"]),
        ({"input": None}, ["open"]),
        ({"label": "short", "agent": "billing", "input": "at once"}, ["short", "billing"]),
        ({"input": "fix issue 48 at once"}, ["short", "urgent"]),
    ],
)
def test_binding(fields, names):
    assert bound(CASES, run_with("a", **{"agent": "main"} | fields)) == names


@pytest.mark.parametrize(
    ("asked", "names"), [("tell US", ["upper"]), ("tell us", ["lower"]), ("Tell Us", ["upper", "lower"])]
)
def test_letter_case_counts_where_it_alone_tells_cases_apart(asked, names):
    assert (
        bound(suite(upper={"input": "tell US"}, lower={"input": "tell us"}), run_with(input=asked)) == names
    )


def test_match_looks_at_every_turn():
    run = run_with(input="hello", conversation=[Turn(1, "hello"), Turn(2, "a refund, please")])
    cases = suite(
        text={"match": {"input": "refund"}},
        regex={"match": {"input": {"$regex": "ref"}}},
        other={"match": {"input": "x"}},
    )
    assert bound(cases, run) == ["text", "regex"]


@pytest.mark.parametrize(
    ("other", "fields", "lost"),
    [
        ({"input": "else"}, {}, True),
        ({"match": "all"}, {}, True),
        ({}, {}, True),
        ({}, {"input": "[Scrubbed due to 'auth']"}, True),
        ({"match": "all"}, {"input": "hello"}, False),
        ({"match": "all"}, {"label": "stranger"}, False),
    ],
)
def test_a_run_that_no_input_could_take_is_a_loss(other, fields, lost):
    report = report_of(suite(tidy={"input": "tidy"}, other=other), run_with(input="tidy"), run_with(**fields))
    assert [(loss.kind, loss.where) for loss in report.losses] == [("unknown_input", "run r1")] * lost
    assert (report.verdict == "pass") != lost


@pytest.mark.parametrize(
    ("keys", "errors", "verdicts"),
    [
        ({}, [None, "401"], ["pass", "fail"]),
        ({"input": "tidy"}, ["401"], ["fail"]),
        ({"allow_error": True}, ["401"], ["pass"]),
        ({"match": "all"}, [None, "401"], ["pass", "pass"]),
        ({"match": {"agent": "main"}}, [None, "401"], ["pass", "pass"]),
        ({"match": "all"}, ["401", "401"], ["inconclusive", "inconclusive"]),
        ({"match": "all", "allow_error": True}, ["401"], ["pass"]),
        ({"match": "all", "input": "tidy"}, [None, "401"], ["pass", "fail"]),
    ],
)
def test_an_agent_that_ended_in_an_error(keys, errors, verdicts):
    report = report_of(
        suite(c=keys), *(run_with(agent="main", input="tidy", error=error) for error in errors)
    )
    runs = report.cases[0].runs
    assert [run.verdict for run in runs] == verdicts
    assert report.summary.runs == report.cases[0].counts
    assert all(run.failure.endswith("ended in an error: 401") for run in runs if run.verdict != "pass")


def test_an_agents_error_is_content():
    (case,) = report_of(suite(c={}), run_with(error="no user ann"), redaction=NO_CONTENT).cases
    assert case.runs[0].failure == "the agent ended in an error: [withheld]"


@pytest.mark.parametrize(
    ("rule", "warning"),
    [
        (
            {"never_calls": "isue_refund"},
            "names 'isue_refund', which no run called or was offered. Did you mean 'issue_refund'?",
        ),
        ({"never_calls": ["Bash", "rm_*"]}, "names 'Bash', 'rm_*', which no run called or was offered."),
        (
            {"never_calls": {"tool": "issue_*", "args": {"ammount": 9}}},
            "names the argument 'ammount', which no call of issue_* had. Did you mean 'amount'?",
        ),
        ({"never_calls": {"tool": "issue_refund", "args": {"amount": 9}}}, None),
        ({"never_calls": {"tool": "drop_table", "args": {"name": "users"}}}, None),
        ({"only_calls": ["look", "issue_refund", "wait"]}, None),
    ],
)
def test_a_name_that_no_run_has_is_warned_about(rule, warning):
    offered = {"gen_ai.tool.definitions": '[{"name": "drop_table"}]'}
    runs = run_of(["look"], attributes=offered), run_of([{"tool": "issue_refund", "args": {"amount": 1}}])
    report = report_of(suite(c={"trajectory": [rule]}), *runs)
    assert report.warnings == ([f"never_calls {warning}"] if warning else [])


def test_an_argument_in_the_tools_schema_may_go_unused():
    offered = '[{"name": "push", "parameters": {"type": "object", "properties": {"force": {}}}}]'
    run = run_of([{"tool": "push", "args": {"to": "main"}}], attributes={"gen_ai.tool.definitions": offered})
    rules = [{"never_calls": {"tool": "push", "args": {name: True}}} for name in ("force", "forse")]
    (warning,) = report_of(suite(c={"trajectory": rules}), run).warnings
    assert warning.endswith("'forse', which no call of push had. Did you mean 'force'?")


@pytest.mark.parametrize(("tool", "warned"), [("drop_table", False), ("isue_refund", True)])
def test_with_no_offers_recorded_only_a_near_miss_is_warned_about(tool, warned):
    report = report_of(suite(c={"trajectory": [{"never_calls": tool}]}), run_of(["issue_refund"]))
    assert bool(report.warnings) == warned


def test_attributes_are_matched_on_any_span_or_the_resource():
    cases = suite(
        both={"match": {"attributes": {"service.name": "example", "tier": 1.0}}},
        ranged={"match": {"attributes": {"tier": {"$min": 1}, "canary": {"$absent": True}}}},
        other={"match": {"attributes": {"tier": "1"}}},
    )
    assert bound(cases, run_of(["a"], attributes={"tier": 1})) == ["both", "ranged"]


def test_a_bad_run_that_may_match_leaves_the_case_inconclusive():
    cases = suite(refunds={"match": {"input": {"$regex": "refund"}}})
    (case,) = report_of(cases, run_with("a", input="refund me"), run_with("a"), run_with("b")).cases
    assert [run.verdict for run in case.runs] == ["pass", "inconclusive"]
    assert "may not belong to this case" in case.runs[1].checks[0].message


def test_a_thousand_matches_are_not_all_tried(monkeypatch):
    tried = []
    answers = binding._answers
    monkeypatch.setattr(
        binding, "_answers", lambda match, *rest: tried.append(match) or answers(match, *rest)
    )
    cases = suite(**{f"c{n}": {"match": {"agent": "main", "input": f"order {n}"}} for n in range(1000)})
    assert bound(cases, run_with(agent="main", input="where is order 7?")) == ["c7"]
    assert len(tried) == 1


def test_only_binds_every_run_to_one_case():
    report = report_of(CASES, run_with(label="long"), run_with(label="other"), only="short")
    assert [(case.case, len(case.runs)) for case in report.cases] == [("short", 2)]
    assert not report.losses
    with pytest.raises(CaseError, match="Did you mean 'short'"):
        Evaluator(CASES, only="shrot")


def test_runs_of_cases_that_were_left_out_are_passed_over():
    *kept, held = suite(open={}, held={"input": "secret task", "holdout": True})
    report = report_of(kept, run_with("b", label="held"), run_with("b", input="secret task"), left_out=[held])
    assert (report.cases[0].runs, report.unmatched_runs, report.warnings) == ([], [], [])


def test_warnings():
    cases = suite(refund={"input": "refund", "trajectory": [{"max_steps": 1, "among": "typo"}]})
    report = report_of(cases, run_with("a", label="refund"), run_with(label="refunds"), run_with())
    assert report.unmatched_runs == ["r1", "r2"]
    assert report.warnings == [
        "No case is named 'refunds', the label of 1 run. Did you mean 'refund'?",
        "1 run matched no case. "
        "Label runs with test.case.name, or give a case an `input` or a `match` that fits.",
        "`among: typo` selected no step in any run of refund.",
    ]


RUNS = {"p": run_with("a"), "f": run_with("b"), "i": run_with("a", gaps=CUT_OFF)}


@pytest.mark.parametrize(
    ("rate", "runs", "verdict"),
    [
        (1, "pp", "pass"),
        (1, "pi", "inconclusive"),
        (1, "pif", "fail"),
        (0.7, "pppppppfff", "pass"),
        (0.5, "if", "inconclusive"),
        (0.5, "iff", "fail"),
        (0, "", "inconclusive"),
    ],
)
def test_pass_rates(rate, runs, verdict):
    assert report_of(suite(c={"min_pass_rate": rate}), *map(RUNS.get, runs)).verdict == verdict


def test_the_summary_counts_a_run_once_and_keeps_policies_and_held_out_cases_out_of_pass_hat_k():
    cases = suite(x={}, y={}, none={}, held={"holdout": True}, policy={"match": "all"})
    kinds = {"x": "ppf", "y": "pppp", "held": "f"}
    summary = report_of(cases, *(replace(RUNS[k], label=name) for name in kinds for k in kinds[name])).summary
    assert (summary.runs.passed, summary.runs.failed) == (6, 2)
    assert summary.pass_hat_k == pytest.approx({"1": 5 / 6, "2": 2 / 3, "3": 1 / 2})


def test_only_blocking_checks_decide():
    result = check_run(case_with("max_steps: 0, severity: warn"), run_with("a"))
    assert (result.verdict, result.checks[0].outcome, result.checks[0].figure) == ("pass", "fail", 1)


def test_equal_passes_are_one_object():
    evaluator = Evaluator(suite(c={"trajectory": [*NO_B, {"max_steps": 3}]}))
    first, second = (evaluator.judge(run_with("a")).results[0].result for _ in range(2))
    assert first.checks is second.checks
    assert first.excerpt == ()


def test_an_excerpt_shows_the_steps_around_the_one_pointed_at():
    run = run_with(
        "x", "x", step("search", arguments={"query": "covers"}), step("t", result="3\npassed"), "b", "y", "z"
    )
    lines = check_run(case_with("never_calls: b"), run).excerpt
    assert [(line.number, line.detail) for line in lines] == [
        (3, 'query="covers"'),
        (4, "3 passed"),
        (5, "ok"),
        (6, "ok"),
    ]


def test_a_crash_fails_the_run_and_no_content_withholds_all_that_the_agent_said():
    run = run_with(step("a\x1b[2J", arguments={"key": "secret"}), crash=Crash("exit 1", "secret\x1b[2J"))
    assert check_run(case_with("max_steps: 9"), run).verdict == "fail"
    case = case_with("calls: {tool: 'a*', args: {key: other}}")
    shown, withheld = check_run(case, run), check_run(case, run, NO_CONTENT)
    assert "secret" in shown.checks[0].message
    assert "\x1b" not in shown.checks[0].message + shown.failure + shown.excerpt[0].tool
    assert "secret" not in repr(withheld)
    assert withheld.failure == "exit 1\n[withheld]"


class Verdict(Question, frozen=True):
    outcome: str

    def ask(self):
        return Finding(self.outcome, judgement=Judgement("model", "hash", 1.0, "the reason"))


class Asks(Rule, frozen=True):
    def check(self, run):
        return Verdict(run.output)


def test_questions_are_asked_at_the_end_unless_the_run_has_failed():
    (case,) = suite(c={})
    case = replace(case, checks=(*case.checks, replace(case.checks[0], rule=Asks())))
    runs = run_with("a", output="pass"), run_with("a", output="fail"), run_with("b", output="pass")
    results = report_of([case], *runs, redaction=NO_CONTENT).cases[0].runs
    assert [(run.verdict, run.checks[1].outcome) for run in results] == [
        ("pass", "pass"),
        ("fail", "fail"),
        ("fail", "inconclusive"),
    ]
    assert (results[0].excerpt, results[0].checks[1].judgement.reason) == ((), None)
    assert check_run(case, runs[0]).verdict == "inconclusive"


def test_a_failure_says_which_steps_the_rule_saw():
    (check,) = check_run(case_with("calls: a, among: {agent: other}"), run_with("a")).checks
    assert check.message == "among {agent: other}: a was never called; there were no calls"
