"""Blocks from other packages."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from aiohttp import web

from tests.support.deployment import SABAR, Deployment
from tests.support.flows import EXAMPLE, EXAMPLES, one_step, order_help, question
from tests.support.provider import Call, Say, in_order
from tests.support.user import ok

PAGE = (
    "<title>Tambours &amp; co</title><h1>Le <b>sabar</b></h1><p>…<h2>Rythmes</h2><h3>Kaolack</h3>"
)
OUTLINE = {"title": "Tambours & co", "headings": ["Le sabar", "Rythmes"]}


@pytest.fixture(scope="module")
def site_packages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plugin")
    package = shutil.copytree(EXAMPLES / "page-outline", folder / "source")
    install = [SABAR.with_name("uv"), "pip", "install", "--quiet", "--python", sys.executable]
    subprocess.run([*install, "--target", folder / "site", package], check=True)
    return folder / "site"


@pytest.fixture(scope="module")
def deployment(tmp_path_factory, site_packages):
    with Deployment(tmp_path_factory.mktemp("plugged"), PYTHONPATH=str(site_packages)) as plugged:
        plugged.all_in_one().start()
        yield plugged


def validate(file, site):
    environment = os.environ | {"PYTHONPATH": str(site)}
    command = [SABAR, "validate", file]
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)


async def test_an_installed_block_is_a_form(user):
    block = ok(await user.api.get("/blocks/page_outline"))
    assert (block["kind"], block["package"]) == ("action", "sabar_page_outline")
    settings = block["schema"]["properties"]
    assert settings["depth"]["description"].startswith("The deepest heading")
    assert (settings["depth"]["maximum"], settings["connection"]["x-providers"]) == (6, ["http"])
    assert block["schema"]["required"] == ["url"]


async def test_an_installed_block_is_a_step(author, shop):
    shop.answer = lambda _: web.Response(text=PAGE, content_type="text/html")
    await author.publish(one_step(type="page_outline", connection="shop", url="/p/{input}"))
    assert (await author.run("a/b"))["last_output_parsed"] == OUTLINE
    assert shop.paths == ["/p/a%2Fb"]
    shop.answer = lambda _: web.Response(status=404)
    assert (await author.run("gone"))["error"]["code"] == "no_page"


async def test_an_installed_block_is_a_tool(author, shop, model):
    shop.answer = lambda _: web.Response(text=PAGE, content_type="text/html")
    model.script = in_order(Call("lookup", {"id": "7"}), Say("Done"))
    block = {"type": "page_outline", "connection": "shop", "url": "/p/{args.id}"}
    await author.publish(order_help(lookup={"block": block}))
    assert ok(await author.hook("orders", json=question("7")))["last_output"] == "Done"
    assert json.loads(model.requests[-1].tool_results[0]) == OUTLINE


def test_the_examples_workflow_is_valid_only_where_its_block_is_installed(site_packages, tmp_path):
    file = EXAMPLES / "page-outline" / "outline.yaml"
    assert validate(file, site_packages).returncode == 0
    assert validate(file, tmp_path).returncode == 1


@pytest.mark.parametrize(
    ("name", "code", "reason"),
    [
        ("http", "from sabar.blocks.http import Http as It", "has that type too"),
        ("Loud", "from sabar.blocks.http import Http as It", "in lower case"),
        ("mine", "import not_installed", "No module named 'not_installed'"),
        ("mine", "\nimport not_installed", "faulty.py:2)"),
        ("mine", "class It: ...", "does not derive from"),
        ("mine", "from sabar.blocks.base import ActionBlock as It", "it lacks `run`"),
        ("mine", "from sabar.blocks.http import Http\nclass It(Http): timeout: int", "`timeout`"),
    ],
)
def test_a_faulty_package_is_named(tmp_path, name, code, reason):
    info = tmp_path / "faulty-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: faulty\nVersion: 1\n")
    (info / "entry_points.txt").write_text(f"[sabar.blocks]\n{name} = faulty:It\n")
    (tmp_path / "faulty.py").write_text(code)
    done = validate(EXAMPLE, tmp_path)
    said = " ".join((done.stdout + done.stderr).split())
    assert done.returncode == 1
    assert ("package faulty" in said, reason in said, "Traceback" in said) == (True, True, False)
