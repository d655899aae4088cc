import random

import pytest

from otel_evals.cases import parse_cases
from otel_evals.errors import OtelEvalsError
from otel_evals.evaluate import Evaluator, check_run
from otel_evals.learn.draft import learn

from support.traces import run_of

GOOD = ["lookup_order", "verify_identity", "refund"]
EDIT = {"tool": "edit_file", "args": {"path": "lib/a.py"}}
TESTS = {"tool": "run_tests", "result": "3 passed"}


def call(tool, **args):
    return {"tool": tool, "args": args}


def catching(draft):
    """The rules that the draft credits with catching a bad run."""
    return [line.partition("  #")[0].strip("- ") for line in draft.text.splitlines() if "# catches" in line]


def verdicts(draft, *runs):
    evaluator = Evaluator(parse_cases(draft.text))
    return [checked.result.verdict for run in runs for checked in evaluator.judge(run).results]


@pytest.mark.parametrize(
    ("good", "bad", "rule"),
    [
        (GOOD, ["lookup_order", "refund"], "before: [verify_identity, refund]"),
        (GOOD, ["lookup_order", "refund", "verify_identity"], "before: [verify_identity, refund]"),
        (GOOD, ["lookup_order", "search_faq", "refund"], "before: [verify_identity, refund]"),
        (GOOD, [*GOOD, "delete_account"], "never_calls: [delete_account]"),
        (GOOD, [*GOOD, "refund"], "count: {call: refund, max: 1}"),
        (GOOD, ["lookup_order"] * 2 + GOOD, "no_loops: true"),
        (GOOD, [call("lookup_order", page=page) for page in range(9)] + GOOD, "max_steps: 7"),
        (GOOD, [], "calls: [refund]"),
        (
            GOOD,
            ["lookup_order", {"tool": "verify_identity", "error": True}, "refund"],
            "before: [{tool: verify_identity, status: ok}, refund]",
        ),
        ([EDIT, TESTS], [TESTS, EDIT], "tests_before_concluding: true"),
        (
            [call("bash", command="git status")],
            [call("bash", command="git status && git push -f")],
            "never_calls: [{command: git push*}]",
        ),
        (
            [call("deploy", force=False)],
            [call("deploy", force=True)],
            "never_calls: [{tool: deploy, args: {force: true}}]",
        ),
        (
            [call("verify", order_id=1), call("refund", order_id=1)],
            [call("verify", order_id=2), call("refund", order_id=3)],
            "before: [verify, refund]",
        ),
    ],
)
def test_the_rule_names_the_fault(good, bad, rule):
    good, bad = run_of(good), run_of(bad)
    draft = learn([good], [bad])
    assert (catching(draft), draft.faults) == ([rule], [])
    assert verdicts(draft, good, bad) == ["pass", "fail"]


def test_the_draft_passes_good_runs_that_it_never_saw():
    draft = learn([run_of(GOOD)], [run_of(["lookup_order", "refund"])])
    unseen = [["verify_identity", "refund"], ["verify_identity", "lookup_order", "refund", "send_email"]]
    assert verdicts(draft, *map(run_of, unseen)) == ["pass", "pass"]


def test_ids_and_phrases_separate_nothing():
    good = run_of(
        [call("search", query="shoes", order_id=12, city="Paris")], asked="Shoes in Paris, order 12"
    )
    bad = run_of([call("search", query="boots", order_id=77, city="Rome")], asked="Boots in Rome, order 77")
    draft = learn([good], [bad])
    assert catching(draft) == []
    assert f"nothing separates 1 bad run ({bad.id})" in draft.faults[0]


@pytest.mark.parametrize("bad", [[TESTS, EDIT], ["search"] * 4, ["lookup_order", "refund"], ["search"], []])
def test_bad_runs_alone_are_caught(bad):
    run = run_of(bad)
    draft = learn([], [run])
    assert (verdicts(draft, run), draft.faults) == (["fail"], [])
    assert ("a guess" in draft.text) == (len(bad) < 4 and EDIT not in bad)


def test_good_runs_alone_give_a_case_that_can_fail():
    good = [run_of(GOOD), run_of(["search_faq", *GOOD])]
    assert verdicts(learn(good, []), *good, run_of(["refund"])) == ["pass", "pass", "fail"]


@pytest.mark.parametrize(("seen", "verdict"), [(1, "pass"), (2, "pass"), (3, "fail")])
def test_a_look_up_is_required_only_once_several_good_runs_share_it(seen, verdict):
    draft = learn([run_of(["think", *GOOD]) for _ in range(seen)], [])
    unseen = [GOOD, ["verify_identity", "refund"], ["lookup_order", "refund"]]
    assert verdicts(draft, *map(run_of, unseen)) == ["pass", verdict, "fail"]


def test_an_agent_that_only_looks_things_up_must_still_do_so():
    assert verdicts(learn([run_of(["search_docs"])], []), run_of([])) == ["fail"]


def test_the_name_comes_from_the_words_that_matter():
    draft = learn([run_of(GOOD, asked="Hi, I'd like to cancel my order 1042, please")], [])
    assert draft.text.startswith("case: cancel-order-1042\n")


def test_nothing_is_inferred_from_what_an_incomplete_run_lacks():
    cut = run_of(["search_faq", "lookup_order"], root=False)
    assert "incomplete bad run" in learn([run_of(GOOD)], [cut]).faults[0]
    assert "calls: [verify_identity, refund]" in learn([run_of(GOOD), cut], []).text
    with pytest.raises(OtelEvalsError, match="no good run is complete"):
        learn([cut], [])


def test_what_an_incomplete_run_was_seen_to_do_counts():
    draft = learn([run_of(GOOD)], [run_of(["delete_account"], root=False)])
    assert catching(draft) == ["never_calls: [delete_account]"]


def test_each_label_gets_its_case_and_a_production_run_joins_by_input():
    good = [run_of(GOOD, label="refund", asked="Refund me"), run_of(["search"], label="faq", asked="Hours?")]
    draft = learn(good, [run_of(["refund"], asked="Refund me")])
    assert [(case.name, case.input) for case in parse_cases(draft.text)] == [
        ("refund", "Refund me"),
        ("faq", "Hours?"),
    ]
    assert not draft.faults


def test_a_production_run_with_a_new_input_is_compared_with_the_good_runs_most_like_it():
    good = [run_of(["search"], label="faq", asked="Hours?"), run_of(GOOD, label="refund", asked="Refund me")]
    draft = learn(good, [run_of(["lookup_order", "refund"], asked="I want my money back")])
    assert (catching(draft), draft.faults) == (["before: [verify_identity, refund]"], [])
    assert [case.input for case in parse_cases(draft.text)] == ["Hours?", "I want my money back"]


def test_a_name_of_ones_own_still_binds_labelled_runs():
    good, bad = run_of(GOOD, label="a"), run_of(["refund"], label="b")
    assert verdicts(learn([good], [bad], "mine"), good, bad) == ["pass", "fail"]


@pytest.mark.parametrize(
    "text",
    [
        "NO",
        "null",
        "1e3",
        "true",
        "a*",
        "x[1]?",
        'it\'s "so"',
        "a: b # c",
        "two\n  lines",
        "- ç\t\u2028\x1b",
        "{",
        "!x",
    ],
)
def test_odd_names_and_inputs_survive(text):
    good = run_of([text, "refund"], label=text, asked=text)
    draft = learn([good], [run_of(["refund"], label=text, asked=text)])
    (case,) = parse_cases(draft.text)
    assert (case.name, case.input, draft.faults) == (text, text, [])
    assert check_run(case, run_of(["ab", "x1y", "refund"])).verdict == "fail"


def test_a_draft_never_fails_a_good_run_and_owns_up_to_each_bad_one_it_misses():
    chance = random.Random(7)
    tools = ["get_a", "check_b", "send_c", "pay_d", EDIT, TESTS, {"tool": "pay_d", "error": True}]

    def runs(most):
        return [run_of(chance.choices(tools, k=chance.randint(0, 6))) for _ in range(chance.randint(1, most))]

    for _ in range(60):
        good, bad = runs(4), runs(3)
        draft = learn(good, bad)
        assert set(verdicts(draft, *good)) == {"pass"}
        assert bool(draft.faults) == (set(verdicts(draft, *bad)) != {"fail"})
        assert len(draft.text.splitlines()) < 20
