"""Write an evaluation as JUnit XML for CI: a case for each check, and one for each row."""

import re
from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from sabar.cli.evaluations.checks import Check
from sabar.cli.evaluations.report import format_number, row_name, row_problems
from sabar.contracts.evaluations import EvaluatedRow, Evaluation

# XML 1.0 has no way to write these.
_FORBIDDEN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_COUNTS = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}


def junit(evaluation: Evaluation, rows: Sequence[EvaluatedRow], checks: Sequence[Check]) -> bytes:
    root = Element("testsuites", name=evaluation.id)
    name = f"{evaluation.workflow}.checks"
    suite = SubElement(root, "testsuite", name=name)
    for check in checks:
        case = SubElement(suite, "testcase", name=check.name, classname=name)
        if not check.passed:
            SubElement(case, "failure", message=check.found)
    name = f"{evaluation.workflow}.rows"
    suite = SubElement(root, "testsuite", name=name)
    for row in rows:
        about = {"name": row_name(row, evaluation), "time": f"{row.seconds or 0:.3f}"}
        _describe(SubElement(suite, "testcase", about, classname=name), row)
    for group in (root, *root):
        group.attrib |= {key: str(len([*group.iter(tag)])) for key, tag in _COUNTS.items()}
    indent(root)
    return _FORBIDDEN.sub("", tostring(root, "unicode")).encode()


def _describe(case: Element, row: EvaluatedRow) -> None:
    if row.status == "cancelled":
        SubElement(case, "skipped", message="cancelled")
        return
    if found := list(row_problems(row)):
        SubElement(case, "error", message=found[0]).text = "\n".join(found)
    scores = (
        f"{name}: {format_number(each.value)} {each.reason}" for name, each in row.scores.items()
    )
    SubElement(case, "system-out").text = "\n".join((f"run: {row.run}", *scores, row.answer or ""))
