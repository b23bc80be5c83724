"""What each release wrote opens whole, and its waiting runs go on."""

import json

import pytest
from pymongo import MongoClient

from tests.cli.terminal import Terminal
from tests.support.deployment import Deployment
from tests.support.user import User, ok, refusal
from tests.support.waiting import until
from tests.upgrades.waiting_runs import RELEASES, check, script

_NESTED = {"budgets": "budget", "connections": "allowance"}


def add_unknown_fields(database):
    """As a later release might, before it is rolled back."""
    for name in database.list_collection_names():
        database[name].update_many({}, {"$set": {"later": 1}})
    for name, field in _NESTED.items():
        database[name].update_many({field: {"$ne": None}}, {"$set": {f"{field}.later": 1}})


@pytest.mark.parametrize("folder", sorted(RELEASES.iterdir()), ids=lambda folder: folder.name)
async def test_each_kind_of_waiting_run_goes_on(tmp_path, model, shop, folder):
    facts = json.loads((folder / "facts.json").read_text())
    model.script, model.key = script, facts["model_key"]
    with Deployment(tmp_path, SABAR_ENCRYPTION_KEYS=facts["encryption_key"]) as empty:
        await Terminal(tmp_path, **empty.environment)("restore", folder / "backup.zip")
        with MongoClient(empty.mongo.url) as client:
            add_unknown_fields(client.sabar)
            # Not through the API, which drops the secret of a connection that moves.
            for name, url in (("openai", model.base_url("responses")), ("shop", shop.url)):
                client.sabar.connections.update_one({"name": name}, {"$set": {"base_url": url}})
        (worker := empty.all_in_one()).start()
        async with User(worker.url, empty.admin_key, org="acme") as user:
            await check(user, model, shop, facts)
            await check_search(user)


async def check_search(user):
    """Its runs are found once they are indexed, and tags wait for its replicas to go."""

    async def gaps():
        found = ok(await user.api.get("/runs", params={"q": "anything"}))
        return {note["code"] for note in found.get("notes", ())}

    async def is_indexed():
        return "unindexed" not in await gaps()

    await until(is_indexed)
    assert "withheld" not in await gaps()
    oldest = [run for run in await user.runs() if run.get("input_start")][-1]
    assert oldest["id"] in [
        run["id"] for run in await user.runs(q=oldest["input_start"].split()[-1])
    ]
    ok(await user.save({"start": {"type": "manual", "tags": {"a": "b"}}}, "tagged"))
    assert refusal(await user.api.post("/workflows/tagged/publish")) == (409, "conflict")
