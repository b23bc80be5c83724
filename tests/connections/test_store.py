"""Connections with several secrets and addresses, in MongoDB."""

import io

import pytest
from pymongo import MongoClient

from sabar.contracts.connections import Allowance
from sabar.contracts.failures import SabarError, TooNew
from sabar.runtime.security.secret_files import SecretFiles
from sabar.runtime.security.secrets import Keyring, decode_key, new_key, sealed_by
from sabar.runtime.storage.backups import write_backup
from sabar.runtime.storage.connections import Connections
from tests.connections.support import PASSWORD, PIN
from tests.support.bare import ORG

pytestmark = pytest.mark.usefixtures("kinds")

OLD, NEW = decode_key(new_key()), decode_key(new_key())
SERVER, MIRROR = "vault://127.0.0.1:1", "https://127.0.0.1:2"
FIELDS = {"server": SERVER, "mirror": {"url": MIRROR}, "serial": "7", "shelf": 3}
SECRETS = {"password": PASSWORD, "pin": PIN}


@pytest.fixture
async def store(platform):
    connections = Connections(platform.database, Keyring([OLD]))
    await connections.create(ORG, "safe", "vault", FIELDS | SECRETS)
    await connections.allow(ORG, "safe", Allowance(private=True))
    return connections


@pytest.fixture
def table(platform):
    return platform.database.table("connections").of(ORG)


async def secrets_of(store):
    store.cache.clear()
    return (await store.open(ORG, "safe")).secrets


async def test_each_secret_is_sealed_for_its_own_field(store, table):
    document = await table.get({"name": "safe"})
    assert "sesame" not in repr(document)
    assert await secrets_of(store) == SECRETS
    await table.update({}, {"$set": {"secrets.pin": document["secrets"]["password"]}})
    with pytest.raises(SabarError, match="does not open"):
        await secrets_of(store)
    await store.change(ORG, "safe", {"pin": "pin-again"})
    assert await secrets_of(store) == SECRETS | {"pin": "pin-again"}


@pytest.mark.parametrize(
    "change",
    [
        {"server": "vault://127.0.0.1:3"},
        {"mirror": {"url": "https://127.0.0.1:3"}},
        {"mirror": None},
    ],
)
async def test_a_change_of_any_address_drops_all_that_was_not_given_with_it(store, change):
    changed = await store.change(ORG, "safe", change | {"pin": "pin-new"})
    assert (changed.allowance, changed.serial, changed.shelf) == (Allowance(), None, 3)
    assert await secrets_of(store) == {"pin": "pin-new"}
    assert [each.split(",")[0] for each in changed.warnings] == ["`password` is not set"]
    with pytest.raises(SabarError, match="until it is changed: a connection to vault needs `passw"):
        _ = (await store.open(ORG, "safe")).kind


async def test_other_changes_keep_the_secrets_and_what_a_later_version_stored(store, table):
    await table.update({}, {"$set": {"fields.colour": "red"}})
    change = {"server": f"{SERVER}/", "mirror": {"url": MIRROR, "label": "b"}, "shelf": None}
    changed = await store.change(ORG, "safe", change)
    assert (changed.allowance.private, changed.shelf, changed.colour) == (True, 1, "red")
    assert await secrets_of(store) == SECRETS
    assert (await store.change(ORG, "safe", {"pin": None})).secrets == ("password",)


async def test_a_space_at_the_end_of_an_address_costs_no_secret(store, table):
    fields = {"base_url": "https://127.0.0.1:1/v1 /", "secret": PASSWORD}
    assert (await store.create(ORG, "web", "http", fields)).base_url == "https://127.0.0.1:1/v1"
    # The first release kept the space.
    await table.update({"name": "web"}, {"$set": {"base_url": "https://127.0.0.1:1/v1 "}})
    await store.allow(ORG, "web", Allowance(private=True))
    changed = await store.change(ORG, "web", {"auth_header": "X-Key"})
    assert (changed.has_secret, changed.allowance.private) == (True, True)


async def test_a_stale_form_is_refused_whichever_address_changed(store):
    seen = (await store.get(ORG, "safe")).address
    await store.change(ORG, "safe", {"mirror": {"url": "https://127.0.0.1:3"}})
    for attempt in (
        store.change(ORG, "safe", {"server": SERVER, "password": PASSWORD}, seen),
        store.allow(ORG, "safe", Allowance(private=True), seen),
    ):
        with pytest.raises(SabarError, match="was changed meanwhile"):
            await attempt


async def test_rotation_and_backups_cover_every_secret(store, platform, servers):
    rotating = Connections(platform.database, Keyring([NEW, OLD]))
    await rotating.change(ORG, "safe", {"pin": PIN})
    with MongoClient(servers.mongo.url) as client:
        manifest = write_backup(client[platform.settings.mongo_database], io.BytesIO())
    assert manifest["keys"] == sorted(Keyring([NEW, OLD]).ids)
    assert [await rotating.reseal(each) async for each in rotating.sealed()] == [True, True]
    assert {sealed_by(each.sealed) async for each in rotating.sealed()} == {*Keyring([NEW]).ids}
    assert await secrets_of(Connections(platform.database, Keyring([NEW]))) == SECRETS


async def test_a_connection_without_its_kind_lists_and_goes_but_is_left_to_others(store, table):
    await table.update({}, {"$set": {"provider": "gone"}})
    [listed] = (await store.page(ORG, None, 10)).items
    assert (listed.shelf, listed.secrets) == (3, ("password", "pin"))
    assert "gone, which is not installed here" in listed.warnings[0]
    for attempt in (store.credentials(ORG, "safe", "http"), store.change(ORG, "safe", {})):
        with pytest.raises(TooNew, match="not installed here"):
            await attempt
    await store.delete(ORG, "safe")
    assert (await store.page(ORG, None, 10)).items == []


async def test_a_choice_that_a_later_release_added_is_left_to_others(store, table):
    later = {"provider": "openai_compatible", "base_url": "http://127.0.0.1:1", "api": "realtime"}
    await table.update({}, {"$set": later})
    with pytest.raises(TooNew, match="'api'"):
        await store.for_models(ORG, "safe")
    await store.change(ORG, "safe", {"api": "responses"})
    assert (await store.for_models(ORG, "safe"))[0].kind.wire_format() == "responses"


async def test_a_mounted_secret_needs_no_key_and_is_left_to_releases_that_know_it(
    platform, table, tmp_path
):
    (tmp_path / "password").write_text(PASSWORD)
    store = Connections(platform.database, Keyring([]), files=SecretFiles(tmp_path))
    mounted = {"password": {"file": "password"}}
    await store.create(ORG, "safe", "vault", FIELDS | mounted, may_mount=True)
    assert await secrets_of(store) == {"password": PASSWORD}
    assert [each async for each in store.sealed()] == []
    document = await table.get({"name": "safe"})
    assert "sesame" not in repr(document)
    assert document["provider"] != "vault"
