"""Writes JUnit XML with one test a case, so that it is red exactly when the exit code is.

A test a run would turn red on the failures that `min_pass_rate` allows, and its name would change with
every trace id, which breaks a CI system's history of the test.
"""

from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from otel_evals.model.results import Report
from otel_evals.model.text import printable
from otel_evals.reports.common import figures, losses
from otel_evals.reports.common.explanation import block
from otel_evals.reports.common.layout import Layout
from otel_evals.reports.common.problems import GONE, CaseStatus, ProblemKind, case_statuses, gone
from otel_evals.reports.context import NO_CONTEXT, ReportContext

_TAGS = {"fail": "failure", "inconclusive": "error"}
_COUNTED = {"tests": "testcase", "failures": "failure", "errors": "error"}
_ASIDES: tuple[ProblemKind, ...] = ("tolerated", "warn", "review")


def render(report: Report, _context: ReportContext = NO_CONTEXT) -> str:
    """Returns a document that fits junit-10.xsd, the schema that Jenkins holds reports to."""
    root = Element("testsuites", name="otel-evals")
    suite = SubElement(root, "testsuite", name="otel-evals")
    held_out = Element("testsuite", name="otel-evals (held out)")
    if report.losses:
        suite.append(_test_of_losses(report))
    for status in case_statuses(report):
        (held_out if status.case.holdout else suite).append(_test(status))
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


def _test_of_losses(report: Report) -> Element:
    """Returns a test of its own for the losses, which belong to no case."""
    test = Element("testcase", classname="otel-evals", name="no evidence was lost")
    lines = losses.lines(report)
    if report.losses_allowed:
        result = SubElement(test, "system-out")
    else:
        result = SubElement(test, "error", type="inconclusive", message=lines[0])
    result.text = "\n".join([f"{losses.heading(report)}:", *lines])
    return test


def _test(status: CaseStatus) -> Element:
    case = status.case
    test = Element("testcase", classname=printable(case.file or "otel-evals"), name=printable(case.case))
    if status.excused:
        SubElement(test, "skipped", message=figures.reason(status))
    elif status.verdict != "pass":
        result = SubElement(test, _TAGS[status.verdict], type=status.verdict, message=figures.reason(status))
        result.text = _explained(status, ("fail", "inconclusive")) or figures.reason(status)
    if asides := [f"{kind}:\n{text}" for kind in _ASIDES if (text := _explained(status, (kind,)))]:
        SubElement(test, "system-out").text = "\n\n".join(asides)
    return test


def _explained(status: CaseStatus, kinds: Sequence[ProblemKind]) -> str:
    problems = status.of_kind(*kinds)
    return "\n".join(block(status.case, problems, Layout(), set())) if problems else ""
