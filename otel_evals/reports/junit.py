"""JUnit XML with one test a case, so that it is red exactly when the exit code is.

A test a run would turn red on the failures that `min_pass_rate` allows, and its name would change with
every trace id, which breaks a CI system's history of the test.
"""

from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from otel_evals.model.results import Report
from otel_evals.model.text import printable
from otel_evals.reports.common import figures
from otel_evals.reports.common.explanation import block
from otel_evals.reports.common.findings import GONE, Account, Kind, accounts, gone
from otel_evals.reports.common.layout import Layout

_TAGS = {"fail": "failure", "inconclusive": "error"}
_COUNTED = {"tests": "testcase", "failures": "failure", "errors": "error"}
_ASIDES: tuple[Kind, ...] = ("tolerated", "warn", "review")


def render(report: Report) -> str:
    root = Element("testsuites", name="otel-evals")
    suite = SubElement(root, "testsuite", name="otel-evals")
    held_out = Element("testsuite", name="otel-evals (held out)")
    for account in accounts(report):
        (held_out if account.case.holdout else suite).append(_test(account))
    for name in gone(report):
        test = SubElement(suite, "testcase", classname="baseline", name=printable(name))
        SubElement(test, "error", type="inconclusive", message=GONE)
    if len(held_out):
        root.append(held_out)
    for element in (root, *root):
        for attribute, tag in _COUNTED.items():
            element.set(attribute, str(len(element.findall(f".//{tag}"))))
    for element in root:
        element.set("skipped", str(len(element.findall(".//skipped"))))
    indent(root)
    # Jenkins and GitLab would attach the file that such a marker names.
    xml = tostring(root, encoding="unicode").replace("[[ATTACHMENT|", "[[ATTACHMENT\\|")
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{xml}\n'


def _test(account: Account) -> Element:
    case = account.case
    test = Element("testcase", classname=printable(case.file or "otel-evals"), name=printable(case.case))
    if case.file:
        test.set("file", printable(case.file))
    if case.line:
        test.set("line", str(case.line))
    if account.excused:
        SubElement(test, "skipped", message=figures.reason(account))
    elif account.verdict != "pass":
        result = SubElement(
            test, _TAGS[account.verdict], type=account.verdict, message=figures.reason(account)
        )
        result.text = _explained(account, ("fail", "inconclusive")) or figures.reason(account)
    if asides := [f"{kind}:\n{text}" for kind in _ASIDES if (text := _explained(account, (kind,)))]:
        SubElement(test, "system-out").text = "\n\n".join(asides)
    return test


def _explained(account: Account, kinds: Sequence[Kind]) -> str:
    problems = account.of_kind(*kinds)
    return "\n".join(block(account.case, problems, Layout(), set())) if problems else ""
