"""The manual against the code."""

import json
import re

import pytest

from proto import connection_reference, reference
from sabar.blocks.catalog import installed_blocks
from sabar.blocks.tools import ToolResource
from sabar.contracts.limits import Limits
from sabar.engine.definition import source
from sabar.engine.validation import validate
from sabar.runtime.hosting.settings import Settings
from tests.support.flows import ROOT

DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(DOCS.rglob("*.md"))]
WORKFLOWS = [
    pytest.param(text, id=page.name)
    for page in PAGES
    for text in re.findall(r"^```yaml\n(format: 1\n.*?)^```", page.read_text(), re.M | re.S)
]
VARIABLE = re.compile(r"\bSABAR_[A-Z_]*[A-Z]\b")


def variables_in_code():
    files = (*(ROOT / "libs").rglob("*.py"), *(ROOT / "services").rglob("*.py"))
    named = {name for file in files for name in VARIABLE.findall(file.read_text())}
    return named | {f"SABAR_{name.upper()}" for name in Settings.model_fields}


def documented_defaults():
    return dict(
        re.findall(r"^\| `(SABAR_\w+)` \| (.+?) \|", (DOCS / "reference/cli.md").read_text(), re.M)
    )


def anchors(page):
    headings = re.findall(r"^#+ (.+)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_the_manual_shows_workflows():
    assert WORKFLOWS


@pytest.mark.parametrize("text", WORKFLOWS)
def test_each_workflow_is_valid(text):
    report = validate(source.read(text, Limits()), installed_blocks(), Limits())
    assert (report.errors, report.warnings) == ([], [])


def test_every_setting_and_limit_is_documented_and_no_other():
    assert documented_defaults().keys() == variables_in_code()
    assert {name for page in PAGES for name in VARIABLE.findall(page.read_text())} == set(
        documented_defaults()
    )


def test_the_documented_defaults_are_the_real_ones():
    documented = documented_defaults()
    for name, field in Settings.model_fields.items():
        if field.default is not None:
            shown = documented[f"SABAR_{name.upper()}"]
            assert shown.strip("`").replace(",", "") == str(field.default), name


def test_the_connection_reference_is_as_make_proto_writes_it():
    assert connection_reference.PAGE.read_text() == connection_reference.page()


def test_the_block_reference_is_as_make_proto_writes_it():
    assert reference.PAGE.read_text() == reference.page()


@pytest.mark.parametrize("name", installed_blocks())
def test_every_setting_of_a_block_is_documented(name):
    section = (
        (DOCS / "reference/blocks.md").read_text().split(f"## `{name}`\n")[1].split("\n## ")[0]
    )
    if issubclass(installed_blocks()[name], ToolResource):
        section += (
            (DOCS / "guides/tools.md")
            .read_text()
            .split("## Settings of every tool")[1]
            .split("##")[0]
        )
    keys = [info.alias or key for key, info in installed_blocks()[name].model_fields.items()]
    assert [key for key in keys if f"`{key}`" not in section] == []


def test_every_route_is_documented():
    page = (DOCS / "reference/api.md").read_text()
    routes = json.loads((ROOT / "proto" / "openapi.json").read_text())["paths"]
    assert [route for route in routes if f"{route.removeprefix('/api/v1')}`" not in page] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)(.+?)\)", page.read_text()):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link
