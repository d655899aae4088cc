import random
from xml.etree.ElementTree import fromstring

from junitparser import Error, Failure, JUnitXml, Skipped

from otel_evals.history.baseline import apply_baseline
from otel_evals.reports import junit
from otel_evals.telemetry.losses import Loss

from support.reports import case, check, hostile_report, rated, report, run


def parsed(result):
    return JUnitXml.fromstring(junit.render(result).encode())


def outcomes(result):
    return {test.name: [type(one) for one in test.result] for suite in parsed(result) for test in suite}


def test_only_what_blocks_is_red():
    result = report(
        rated("good", 2, 0),
        rated("bad", 1, 1),
        rated("tolerated", 1, 1, verdict="pass", min_pass_rate=0.5),
        case("warned", run(check("fail", "long", severity="warn"))),
        case("cut off", run(check("inconclusive", "no end"))),
        case("no run"),
    )
    assert outcomes(result) == {
        "good": [],
        "bad": [Failure],
        "tolerated": [],
        "warned": [],
        "cut off": [Error],
        "no run": [Error],
    }
    (suite,) = parsed(result)
    assert (suite.tests, suite.failures, suite.errors, suite.skipped) == (6, 1, 2, 0)
    tests = {test.name: test for test in suite}
    assert tests["bad"].result[0].message == "calls: no call (1/2 passed)"
    assert "cases/import.yaml:14" in tests["bad"].result[0].text
    assert "calls: long" in tests["warned"].system_out


def test_held_out_cases_are_a_suite_of_their_own():
    suites = parsed(report(rated("a", 1, 0), rated("b", 0, 1, holdout=True)))
    assert [(suite.name, suite.failures) for suite in suites] == [
        ("otel-evals", 0),
        ("otel-evals (held out)", 1),
    ]


def test_the_baseline_has_its_say():
    lenient = {"verdict": "pass", "min_pass_rate": 0.3}
    before = report(rated("known", 0, 1), rated("fell", 36, 4, **lenient), rated("gone", 1, 0))
    after = report(rated("known", 0, 1), rated("fell", 15, 25, **lenient))
    compared = apply_baseline(after, before, only_regressions=True)
    assert outcomes(compared) == {"known": [Skipped], "fell": [Failure], "gone": [Error]}


def test_the_file_agrees_with_the_verdict():
    chance = random.Random(8)

    def some_report():
        outcomes = ("pass", "pass", "pass", "fail", "inconclusive")
        names = chance.sample("abc", chance.randint(2, 3))
        return report(
            *(case(name, *(run(check(one)) for one in chance.choices(outcomes, k=2))) for name in names)
        )

    for _ in range(200):
        result = apply_baseline(some_report(), some_report(), only_regressions=chance.random() < 0.5)
        suites = parsed(result)
        assert result.verdict == ("fail" if suites.failures else "inconclusive" if suites.errors else "pass")


def test_trace_text_stays_text():
    ((test,),) = parsed(hostile_report())
    assert "<script>alert(1)</script>" in test.result[0].text
    assert "[[ATTACHMENT|" not in junit.render(hostile_report())


def test_losses_are_a_test_of_their_own():
    lost = {"losses": [Loss("torn_record", "t.jsonl", "it is cut")]}
    assert outcomes(report(rated("a", 1, 0), **lost)) == {"no evidence was lost": [Error], "a": []}
    assert outcomes(report(rated("a", 1, 0), losses_allowed=True, **lost))["no evidence was lost"] == []


def test_only_what_the_jenkins_schema_allows_is_written():
    counts, results = {"name", "tests", "failures", "errors"}, {"failure", "error", "skipped"}
    # For each element: the attributes that it needs, the others that it may have, and its children.
    allowed = {
        "testsuites": (set(), counts, {"testsuite"}),
        "testsuite": (counts, {"skipped"}, {"testcase"}),
        "testcase": ({"name"}, {"classname"}, {*results, "system-out"}),
        "system-out": (set(), set(), set()),
    } | dict.fromkeys(results, (set(), {"type", "message"}, set()))
    before = report(rated("known", 0, 1), rated("gone", 1, 0))
    cases = rated("known", 0, 1), rated("held", 0, 1, holdout=True), *hostile_report().cases
    result = apply_baseline(report(*cases, losses=[Loss("k", "w", "m")]), before, only_regressions=True)
    elements = list(fromstring(junit.render(result)).iter())
    assert {element.tag for element in elements} == allowed.keys()
    for element in elements:
        needed, optional, children = allowed[element.tag]
        assert needed <= element.attrib.keys() <= needed | optional
        assert {child.tag for child in element} <= children
