"""A plug-in's kinds of connection, through the API of a running Sabar."""

import shutil
from pathlib import Path

import pytest
from aiohttp import web

from tests.connections.support import KINDS, PASSWORD, PIN, write_package
from tests.support.deployment import Deployment
from tests.support.flows import one_step
from tests.support.user import ok, refusal

FRENCH = {"Accept-Language": "fr"}
NEW = {"name": "safe", "provider": "vault", "server": "vault://127.0.0.1:1", "password": PASSWORD}


@pytest.fixture(scope="module")
def deployment(tmp_path_factory):
    site = tmp_path_factory.mktemp("site")
    shutil.copy(Path(__file__).with_name("vault.py"), site)
    write_package(site, KINDS, {"ask_vault": "vault:AskVault", "ask_bot": "vault:AskBot"})
    with Deployment(tmp_path_factory.mktemp("plugged"), PYTHONPATH=str(site)) as plugged:
        plugged.all_in_one().start()
        yield plugged


@pytest.fixture
async def owner(user, vault):
    await user.connect("safe", "vault", server=vault.url, password=PASSWORD, pin=PIN)
    return user


async def ask(user, line, **settings):
    await user.publish(one_step(type="ask_vault", connection="safe", line=line, **settings))
    return await user.run()


async def test_kinds_describe_their_forms_in_the_readers_language(user):
    items = ok(await user.api.get("/connection-kinds", headers=FRENCH))["items"]
    kinds = {each["provider"]: each for each in items}
    assert (kinds["vault"]["title"], kinds["http"]["title"]) == ("Coffre", "API HTTP")
    schema = kinds["vault"]["schema"]
    assert schema["required"] == ["server", "password"]
    secrets = [name for name, each in schema["properties"].items() if each.get("writeOnly")]
    assert (secrets, schema["properties"]["server"]["x-address"]) == (["password", "pin"], True)
    assert (kinds["acme"]["schema"]["x-models"], kinds["bot"]["schema"]["x-testable"]) == (
        True,
        False,
    )


async def test_a_connection_shows_its_fields_and_only_the_names_of_its_secrets(owner, vault):
    shown = ok(await owner.api.get("/connections/safe"))
    assert (shown["server"], shown["address"], shown["shelf"]) == (vault.url, vault.url, 1)
    assert (shown["has_secret"], shown["secrets"]) == (True, ["password", "pin"])
    audit = (await owner.api.get("/audit")).text
    assert (vault.url in audit, "sesame" in f"{shown}{audit}") == (True, False)


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"password": " "}, "a connection to vault needs `password`"),
        ({"password": "sesame\nsesame"}, "password: A secret for vault is one line"),
        ({"pin": "sesame-no-pin"}, "pin: [secret] is no PIN"),
        ({"pin": ["sesame"]}, "pin: Input should be a valid string"),
        ({"shelf": 10**30}, "shelf: holds a number that is too large"),
        ({"secret": "sesame"}, "secret: Extra inputs are not permitted"),
        ({"allowance": {"private": True}}, "allowance: Extra inputs are not permitted"),
        ({"server": "https://127.0.0.1"}, "starts with vault:// or vaults://"),
        ({"server": "vault://me:sesame@127.0.0.1"}, "leave out credentials"),
        ({"provider": "unheard_of"}, "provider: Input should be 'openai', "),
    ],
)
async def test_a_refusal_names_the_field_and_never_a_secret(user, fields, said):
    response = await user.api.post("/connections", json=NEW | fields)
    assert refusal(response) == (422, "invalid_request")
    assert (said in response.json()["detail"], "sesame" in response.text) == (True, False)


async def test_the_kinds_own_test_runs(owner):
    test = {"url": "/connections/safe/test", "params": {"details": True}, "headers": FRENCH}
    assert ok(await owner.api.post(**test))["checked"] == ["Il nous a ouvert"]
    ok(await owner.api.patch("/connections/safe", json={"password": "wrong-sesame"}))
    assert (await owner.api.post(**test)).json()["detail"] == "I do not know [secret] [secret]"


async def test_runs_share_a_client_and_no_secret_comes_back_from_it(owner, vault, deployment):
    assert (await ask(owner, "WHOAMI"))["last_output_parsed"] == {"answer": "[secret] [secret]"}
    assert (await ask(owner, "WHOAMI", then="fail"))["error"]["message"] == "[secret] [secret]"
    assert (await ask(owner, "WHOAMI", then="save"))["error"]["code"] == "secret_in_file"
    crashed = await ask(owner, "WHOAMI", then="crash", effect="read")
    assert (crashed["error"]["code"], vault.sessions) == ("block_error", 1)
    logs = deployment.logs()
    assert ("RuntimeError: [secret] [secret]" in logs, "sesame" in logs) == (True, False)


async def test_a_write_whose_connection_breaks_is_not_repeated(owner, vault):
    await owner.publish(one_step(type="ask_vault", connection="safe", line="DROP", retry=2))
    run = await owner.at_rest((await owner.start())["id"])
    assert (run["status"], vault.lines.count("DROP")) == ("waiting", 1)


async def test_a_kind_can_put_its_secret_in_the_path(user, shop):
    shop.answer = lambda received: web.Response(text=received.path)
    await user.connect("bot", "bot", base_url=shop.url, token="12:sesame")
    await user.publish(one_step(type="ask_bot", connection="bot"))
    assert (await user.run())["last_output"] == "/bot[secret]/getMe"
    assert shop.paths == ["/bot12:sesame/getMe"]
