"""`sabar doctor`."""

import os
import shutil
import sys
from collections.abc import Callable
from functools import partial

import typer

from sabar.blocks.catalog import installed_blocks
from sabar.cli.common.client import Client
from sabar.cli.common.data_path import default_data
from sabar.cli.common.output import AsJson, show_json, show_table
from sabar.cli.local.programs import find_program
from sabar.contracts.failures import SabarError
from sabar.runtime.hosting.servers import mongo_options, nats_options
from sabar.runtime.hosting.settings import load_settings

_MIN_FREE_BYTES = 10**9
_PROBE_SECONDS = 5


def doctor(as_json: AsJson = False) -> None:
    """Check this machine and, if one is running, the platform."""
    checks: dict[str, Callable[[], str]] = {
        "settings": _settings,
        "blocks": _blocks,
        "data folder": _data_folder,
        "nats": _nats,
        "mongodb": _mongodb,
        "sandbox": _sandbox,
        "platform": _platform,
    }
    results = [_result(name, check) for name, check in checks.items()]
    if as_json:
        show_json({"items": results})
    else:
        rows = (
            (each["check"], "ok" if each["ok"] else "FAILED", each["detail"]) for each in results
        )
        show_table(("CHECK", "RESULT", "DETAIL"), rows)
    if not all(each["ok"] for each in results):
        raise typer.Exit(1)


def _result(name: str, check: Callable[[], str]) -> dict[str, object]:
    try:
        return {"check": name, "ok": True, "detail": check()}
    except SabarError as error:
        return {"check": name, "ok": False, "detail": str(error)}


def _settings() -> str:
    changed = sorted(f"SABAR_{name.upper()}" for name in load_settings().model_fields_set)
    return f"set: {', '.join(changed)}" if changed else "the defaults"


def _blocks() -> str:
    try:
        return ", ".join(installed_blocks())
    except (ImportError, AttributeError) as error:
        raise SabarError("unknown_block", f"An installed block does not load: {error}") from None


def _data_folder() -> str:
    path = default_data().resolve()
    existing = next(folder for folder in (path, *path.parents) if folder.exists())
    if not (existing.is_dir() and os.access(existing, os.W_OK)):
        raise SabarError("data_folder_unusable", f"Cannot write to {existing}; set SABAR_DATA")
    free = shutil.disk_usage(existing).free
    if free < _MIN_FREE_BYTES:
        raise SabarError("data_folder_unusable", f"{path} has only {free // 10**6} MB free")
    return f"{path}, {free // 10**9} GB free"


def _program(name: str) -> str:
    return str(find_program(name) or f"`sabar up` will fetch {name}")


def _nats() -> str:
    import asyncio

    import nats

    settings = load_settings()
    if not settings.nats_url:
        return _program("nats-server")

    async def ignore(_: Exception) -> None: ...

    async def probe() -> str:
        options = partial(nats.connect, allow_reconnect=False, error_cb=ignore)
        async with await options(**nats_options(settings)) as client:
            await client.jetstream().account_info()
            version = client.connected_server_version
            number = f"{version.major}.{version.minor}.{version.patch}"
            return f"SABAR_NATS_URL answers, with JetStream {number}"

    try:
        return asyncio.run(asyncio.wait_for(probe(), _PROBE_SECONDS))
    except (nats.errors.Error, OSError) as error:
        message = f"No JetStream answers at SABAR_NATS_URL ({type(error).__name__})"
        raise SabarError("unavailable", message) from None


def _mongodb() -> str:
    from pymongo import MongoClient
    from pymongo.errors import PyMongoError

    settings = load_settings()
    if not settings.mongo_url:
        return _program("mongod")
    try:
        client: MongoClient[dict[str, object]]
        with MongoClient(**mongo_options(settings), timeoutMS=_PROBE_SECONDS * 1000) as client:
            client[settings.mongo_database].list_collection_names()
            return f"SABAR_MONGO_URL answers, with MongoDB {client.server_info()['version']}"
    except (PyMongoError, ValueError) as error:
        message = f"No MongoDB lets Sabar in at SABAR_MONGO_URL ({type(error).__name__})"
        raise SabarError("unavailable", message) from None


def _sandbox() -> str:
    import asyncio

    from sabar.cli.hosting.stack import bubblewrap_path
    from sabar.contracts.sandbox import Program
    from sabar.runtime.sandbox.runner import Runner

    settings = load_settings()
    if sys.platform == "linux" and not os.getenv("SABAR_BWRAP") and not find_program("bwrap"):
        return _program("bwrap")
    path = bubblewrap_path(settings)
    runner = Runner(settings.model_copy(update={"bwrap": path}))
    probe = Program(kind="shell", code="python -V")
    python = asyncio.run(runner.run(probe, {}, _PROBE_SECONDS)).ran.as_value().raw
    return f"{path} isolates {python}, with {settings.sandbox_packages}"


def _platform() -> str:
    client = Client.configured()
    try:
        client.request("GET", "/readyz", timeout=_PROBE_SECONDS)
    except SabarError as error:
        if error.failure.code == "unreachable" and not os.getenv("SABAR_URL"):
            return "not running; `sabar up` starts it"
        raise
    client.page("connections")
    return f"{client.url} is ready, and takes the API key"
