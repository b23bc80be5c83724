"""Sabar as a user installs it: in a new environment, away from the checkout."""

import asyncio
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from sabar.cli.local.node import node_environment
from tests.cli.terminal import Terminal
from tests.support.deployment import SERVICES, Deployment, start
from tests.support.flows import EXAMPLE, ROOT, answer_to, order_help, question
from tests.support.up import SabarUp
from tests.support.user import User, ok

UV = ROOT / ".venv" / "bin" / "uv"


def run(*command, cwd):
    done = subprocess.run(
        command, cwd=cwd, env=node_environment(), capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def link_or_copy(source, target):
    try:
        os.link(source, target)
    except OSError:
        shutil.copyfile(source, target)


def reuse_bytecode(venv):
    """Save compiling the same libraries again. Python ignores bytecode that misfits its source."""
    ours = Path(sysconfig.get_path("purelib"))
    theirs = venv / ours.relative_to(sys.prefix)
    for cache in ours.rglob("__pycache__"):
        copy = theirs / cache.relative_to(ours)
        if copy.parent.is_dir() and not copy.exists():
            shutil.copytree(cache, copy, copy_function=link_or_copy)


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The tracked files as they are in the working tree, committed."""
    folder = tmp_path_factory.mktemp("repository")
    for name in run("git", "ls-files", "-z", cwd=ROOT).split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    settings = ("user.name=Test", "user.email=test@example.com", "commit.gpgsign=false")
    options = [word for setting in settings for word in ("-c", setting)]
    for command in (["init"], ["add", "."], ["commit", "-m", "Snapshot"]):
        run("git", *options, *command, cwd=folder)
    return folder


@pytest.fixture(scope="module", params=["wheel", "git"])
def installed(request, repository, tmp_path_factory):
    """The new environment's bin folder."""
    tmp_path = tmp_path_factory.mktemp(request.param)
    package = f"sabar @ git+{repository.as_uri()}"
    if request.param == "wheel":
        run(UV, "build", "--python", sys.executable, "-o", "dist", repository, cwd=tmp_path)
        [package] = tmp_path.glob("dist/*.whl")
    run(UV, "venv", "--python", sys.executable, "venv", cwd=tmp_path)
    lock = ROOT / "requirements.lock"
    run(UV, "pip", "install", "--python", "venv", "-c", lock, package, cwd=tmp_path)
    reuse_bytecode(tmp_path / "venv")
    yield tmp_path / "venv" / "bin"
    shutil.rmtree(tmp_path / "venv")


async def test_an_installed_sabar_runs_the_example(installed, tmp_path, monkeypatch, model, shop):
    monkeypatch.chdir(tmp_path)
    find = (
        "from importlib.resources import files; print(files('sabar_examples') / 'order-help.yaml')"
    )
    packaged = tmp_path / run(installed / "python", "-c", find, cwd=tmp_path).strip()
    assert packaged.is_relative_to(installed.parent)
    assert packaged.read_bytes() == EXAMPLE.read_bytes()

    with SabarUp(tmp_path, sabar=installed / "sabar") as up:
        async with User(up.url, up.admin_key, org="default") as user:
            await user.connect_model(model)
            await user.connect("shop", "http", base_url=shop.url)
            await Terminal(tmp_path, installed / "sabar")("apply", packaged)
            answer = ok(await user.hook("orders", json=question("A-1")))
            assert "/assets/" in (await user.anonymous.get("/")).text
    assert (answer["last_output"], shop.paths) == (answer_to("A-1"), ["/orders/A-1"])


# Both ways install the same package, so one serves for this costly test.
@pytest.mark.parametrize("installed", ["wheel"], indirect=True)
async def test_installed_services_run_the_example_apart_and_two_of_each(
    installed, tmp_path, monkeypatch, model, shop
):
    monkeypatch.chdir(tmp_path)
    with Deployment(tmp_path / "data") as apart:
        services = [apart.service(name, installed / "sabar") for name in SERVICES * 2]
        await asyncio.to_thread(start, *services)
        api = next(each for each in services if each.name == "api")
        async with User(api.url, apart.admin_key) as user:
            await user.connect_model(model)
            await user.connect("shop", "http", base_url=shop.url)
            await user.publish(order_help())
            for trigger in (each for each in services if each.name == "trigger"):
                url = f"{trigger.url}/hooks/{user.org}/orders"
                answer = ok(await user.anonymous.post(url, json=question("A-1")))
                assert answer["last_output"] == answer_to("A-1")
    assert shop.paths == ["/orders/A-1"] * 2
