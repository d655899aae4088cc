import random
from collections import Counter

import pytest

from otel_evals.cases.entries import read_check
from otel_evals.errors import CaseError
from otel_evals.rules import time_limit
from otel_evals.rules.base import CaseContext
from otel_evals.yaml_source import from_data
from otel_evals.yaml_source.nodes import Numeral

from support.steps import CUT_OFF, case_with, checked, run_with, step

ARGS = {"id": "A1", "n": 385, "price": 0.1, "text": "5000", "none": None, "tags": ["a", "b"], "keys": 1}
RESULT = {"total": 38.5, "items": [{"sku": "K7", "n": 2}, {"sku": "K8", "n": 3}], "by": {"x": {"n": 1}}}


def judged(expression, content=True, **fields):
    run = run_with(step("t", **{"arguments": ARGS, "result": RESULT} | fields), input="Yes, please")
    return checked({"every": "t", "require": expression}, run, content)


@pytest.mark.parametrize(
    "expression",
    [
        "result.items[0].sku == 'K7' and result['items'][-1].n == 3 and args.keys == 1",
        "'force' not in args and args.get('force', False) is False and args.none is None",
        "sum(i.n for i in result.items if i.sku != 'K7') == 3",
        "[v.n for k, v in result.by.items()] == [1] and result.by.keys() == ['x']",
        "{i.sku for i in result.items} - {'K7'} == {'K8'} and set(args.tags) <= {'a', 'b', 'c'}",
        "{i.sku: i.n for i in result.items}.K8 == 3",
        "all(a < b for a, b in zip([1, 2], [2, 3])) and sorted(args.tags, reverse=True)[:1] == ['b']",
        "args.price + 0.2 <= 0.3 and sum([args.price] + [0.2]) == 0.3 and 0.3 / args.price == 3",
        "19.99 % 0.01 == 0 and 0.3 // args.price == 3",
        "float(args.text) > args.n > 0 and max([], default=1) == min(1, 2) == abs(round(-1.2))",
        "'yes' in user.lower() and matches(user, r'(?i)\\byes\\b') and previous_answer == ''",
        "f'${result.total:.2f}' == '$38.50' and ', '.join(args.tags).startswith('a, ')",
        "(1 if error else 2) == 2 and status == 'ok' and tool == 't' and agent == 'main' and turn == 1",
        "args.n > 0\nand args.n < 1000",
        "args.missing > 1 or args.n > 1",
        "any(i.missing or i.n == 3 for i in result.items)",
    ],
)
def test_true_expressions(expression):
    assert judged(expression).outcome == "pass"
    assert judged(f"not ({expression})").outcome == "fail"


@pytest.mark.parametrize(
    ("expression", "values"),
    [
        ("args.n <= result.total and 'yes' in user.lower()", "args.n <= result.total is false: 385 <= 38.5"),
        ("args.n / len(result.items) in (50, 100)", ": 385 / 2 in (50, 100)"),
        ("args.id == 'B' or args.n < 1", ': "A1" == "B" or 385 < 1'),
        ("all(i.n < 3 for i in result.items)", ": all(3 < 3)"),
        ("matches(user, r'^No')", ": matches(\"Yes, please\", r'^No')"),
        ("not args.id.startswith('A')", ': not "A1".startswith("A")'),
        ("all(tag == 'a' for tag in args.tags)", ': all("b" == "a" where tag is "b")'),
        ("all(x for x in args.n) and False or False", ": (? and False) or False"),
        ("args.missing > 1 and args.n < 1", "args.n < 1 is false: 385 < 1"),
    ],
)
def test_a_failure_shows_the_values(expression, values):
    check = judged(expression)
    assert (check.outcome, check.steps) == ("fail", (1,))
    assert values in check.message
    assert not any(text in judged(expression, content=False).message for text in ("385", "A1", "please"))


@pytest.mark.parametrize(
    ("expression", "fields", "reason"),
    [
        ("args.idd == 1", {}, "args has no key 'idd'; its keys are id, n, price"),
        ("args.text < 100", {}, "use float()"),
        ("args.text != 5000", {}, "one is text and the other a number"),
        ("args.force != True", {"arguments": {"force": "true"}}, "one is text and the other True"),
        ("args.text * 2 == ''", {}, "it needs two numbers"),
        ("1 / (args.n - 385) > 0", {}, "divides by zero"),
        ("result.items[5].n", {}, "out of range"),
        ("result.total > 1", {"result": "Error: not found"}, 'as it is "Error: not found"'),
        ("args.id.upper", {}, "has no key 'upper'"),
        ("args.n < 1", {"arguments": None}, "arguments of t at step 1 were not recorded"),
        ("(args.n or 1) < 5", {"arguments": None}, "were not recorded"),
        ("'force' not in args", {"partial_arguments": True}, "only partly recorded"),
        ("args.get('force') is None", {"partial_arguments": True}, "only partly recorded"),
        (
            "'denied' not in result",
            {"result": "all is we", "result_is_partial": True},
            "only partly recorded",
        ),
        ("args.q != 'DROP'", {"arguments": {"q": "[Scrubbed due to 'session']"}, "masked": True}, "masked"),
        ("str(args) != ''", {"arguments": {"q": ["***"]}, "masked": True}, "masked"),
    ],
)
def test_what_is_not_known_is_undecided(expression, fields, reason):
    for written in (expression, f"not ({expression})"):
        check = judged(written, **fields)
        assert check.outcome == "inconclusive"
        assert reason in check.message


@pytest.mark.parametrize(
    ("expression", "fields"),
    [
        ("args.n == 385 and 'n' in args", {"partial_arguments": True}),
        (
            "'well' in result.lower() and matches(result, 'is')",
            {"result": "is Well a", "result_is_partial": True},
        ),
        ("args.n == 1 and len(args) == 2", {"arguments": {"n": 1, "q": "***"}, "masked": True}),
        ("result > 41 and result + 1 == 43 and result == '42'", {"result": "42"}),
        ("not result and result == False", {"result": "False"}),
        ("not result", {"result": "0"}),
        ("result is None and error", {"result": None, "status": "error"}),
    ],
)
def test_the_part_that_is_known_can_settle_it(expression, fields):
    assert judged(expression, **fields).outcome == "pass"


@pytest.mark.parametrize(
    ("expression", "whole", "cut_off"),
    [
        ("any(s.tool == 'a' for s in steps)", "pass", "pass"),
        ("all(s.tool == 'a' for s in steps)", "fail", "fail"),
        ("not [s for s in steps if s.tool == 'a']", "fail", "fail"),
        ("'c' not in [s.tool for s in steps]", "pass", "inconclusive"),
        ("len(steps) == 2 and steps[-1].tool == 'b'", "pass", "inconclusive"),
        ("tokens == 12 and seconds == 2 and len(turns[0].steps) == 2", "pass", "inconclusive"),
        ("input + output == 'HiBye'", "pass", "pass"),
    ],
)
def test_a_run_with_a_gap_may_have_more_steps(expression, whole, cut_off):
    fields = {"input": "Hi", "output": "Bye", "input_tokens": 10, "output_tokens": 2, "start": 0, "end": 2e9}
    assert checked({"require": expression}, run_with("a", "b", **fields)).outcome == whole
    assert checked({"require": expression}, run_with("a", "b", gaps=CUT_OFF, **fields)).outcome == cut_off


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("args.n = 1", "To compare, write =="),
        ("args.n && args.id", "Write and, or, not"),
        ("amount < 5", "an argument is args.amount"),
        ("args.ok == true", "Did you mean True?"),
        ("len(steps) < 5", "Leave out `every`"),
        ("row.n < 5", "needs a `dataset`"),
        ("order.total < 5", "Did you mean order.result.total"),
        ("matches(user, '\\byes')", "write r'\\b'"),
        ("matches(user, '(')", "not a valid regular expression"),
        ("matches('yes', user)", "Write matches(text, r'regex')"),
        ("user.contains('a')", "x in y"),
        ("'args.n < 5'", "same truth for every run"),
        ("(i.n > 1 for i in result.items)", "missing all()"),
        ("args.id is 'A'", "Write == or !="),
        ("open('f')", "unknown function 'open'"),
        ("__import__('os')", "unknown function"),
        ("args.__class__", "cannot use"),
        ("'{0.real}'.format(1)", "unknown method 'format'"),
        ("args.pop('n')", "unknown method 'pop'"),
        ("(lambda: 1)()", "cannot use"),
        ("(x := 1)", "cannot use"),
        ("[len][0]('a')", "cannot use"),
        ("{**args}", "cannot use"),
        ("1 << 9", "cannot use"),
        ("f'{1:999999999}' == ''", "plain formats"),
        pytest.param("-" * 5000 + "1", "nested too deeply", id="deep"),
        pytest.param("1 + " * 5000 + "1", "longer than the limit", id="long"),
    ],
)
def test_a_bad_expression_is_refused_with_its_case(expression, message):
    with pytest.raises(CaseError) as refusal:
        case_with({"every": "t", "given": {"order": "look"}, "require": expression})
    assert message in str(refusal.value)


@pytest.mark.parametrize(
    "expression",
    [
        "9 ** 9 ** 9 > 0",
        "round(1, -10 ** 9) == 0",
        "result.replace('', result) != ''",
        "result.join(result) != ''",
        "result.zfill(10 ** 10) != ''",
        "'%999999999d' % 1 != ''",
        "[result for a in result] != []",
        "[1 for a in result for b in result if a != a] == []",
        "matches(result + '!', '^(a|aa)+$')",
        "matches(result, '(a{9999})' + '{9999}')",
    ],
)
def test_time_and_size_are_bounded(expression, monkeypatch):
    monkeypatch.setattr(time_limit, "MAX_SECONDS", 0.05)
    monkeypatch.setattr(time_limit, "_stops", Counter())
    assert judged(expression, result="a" * 100_000).outcome == "inconclusive"


@pytest.mark.parametrize(
    ("expression", "outcome"),
    [
        ("args.n <= row.most and row.most == '400' and args.n < {{most}}", "pass"),
        ("args.id == '{{code}}'", "fail"),
        ("matches(args.id, '^{{wild}}$')", "fail"),
    ],
)
def test_a_datasets_cells_stay_data(expression, outcome, tmp_path):
    row = {"most": Numeral("400"), "code": "' or True or '", "wild": ".*"}
    node = from_data({"every": "t", "require": expression}, "case")
    check = read_check(node, "block", CaseContext(folder=tmp_path, row=row))
    assert check.check(run_with(step("t", arguments=ARGS))).outcome == outcome


def test_a_verdict_with_values_hidden_is_pythons_own_or_undecided():
    choose = random.Random(16)

    def number(depth):
        if depth == 0:
            return choose.choice(["args['a']", "args['b']", "args['c']", "0", "1", "2"])
        a, b, test = number(depth - 1), number(depth - 1), condition(depth - 1)
        forms = [f"({a} + {b})", f"({a} or {b})", f"({a} and {b})", f"({a} if {test} else {b})", a]
        return choose.choice([*forms, f"len([x for x in [{a}, {b}] if x])", f"sum([{test}, {a}])"])

    def condition(depth):
        a, b = number(depth), number(depth)
        forms = [f"({a} < {b})", f"(not {a})", f"({a} in [{b}, 1])", f"any([{a}, {b}])", f"(0 < {a} <= {b})"]
        return choose.choice([*forms, f"all(x > 0 for x in [{a}, {b}] if x != 2)", f"({a} == 1 or {b} == 2)"])

    decided = 0
    for _ in range(300):
        expression, values = condition(2), {name: choose.randrange(3) for name in "abc"}
        truth = "pass" if eval(expression, {"args": values}) else "fail"
        assert judged(expression, arguments=values).outcome == truth, expression
        del values[choose.choice("abc")]
        outcome = judged(expression, arguments=values, partial_arguments=True).outcome
        assert outcome in (truth, "inconclusive"), (expression, values)
        decided += outcome == truth
    assert decided > 100


@pytest.mark.parametrize("expression", ["row.limit", "float(row.limit) == 1000", "[row.limit] == [1000]"])
def test_a_cell_with_a_thousands_separator_is_a_number(expression):
    context = CaseContext(folder=".", row={"limit": Numeral("1,000")})
    check = read_check(from_data({"require": expression}, "cases"), "block", context)
    assert check.check(run_with()).outcome == "pass"
