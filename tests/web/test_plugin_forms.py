"""The package in examples/nats gets its forms and options with no edit to the app or the CLI."""

import pytest
from playwright.async_api import expect

from tests.cli.terminal import Terminal
from tests.support.deployment import Deployment
from tests.support.nats_example import Broker, install, signed
from tests.support.user import ok
from tests.support.waiting import until
from tests.web.canvas import button, field, pick, saved_nodes, show
from tests.web.screens import come_back, look_on_phone, look_over


@pytest.fixture(scope="module")
def broker(tmp_path_factory):
    with Broker(tmp_path_factory.mktemp("broker")) as server:
        yield server


@pytest.fixture(scope="module")
def deployment(tmp_path_factory):
    site = install(tmp_path_factory.mktemp("example"))
    with Deployment(tmp_path_factory.mktemp("plugged"), PYTHONPATH=str(site)) as plugged:
        plugged.all_in_one().start()
        yield plugged


async def add_connection(page, user, fields):
    await page.goto("/connections")
    await button(page, "New connection").click()
    dialog = page.get_by_role("dialog")
    await field(dialog, "Provider").select_option(label="NATS")
    await field(dialog, "Address").fill("http://127.0.0.1")
    await field(dialog, "User name").fill(fields["username"])
    await button(dialog, "Save").click()
    await expect(field(dialog, "Password")).to_be_focused()
    await field(dialog, "Password").fill(fields["password"])
    await field(dialog, "Signing secret").fill(fields["signing_secret"])
    await button(dialog, "Save").click()
    await expect(field(dialog, "Address")).to_have_attribute("aria-invalid", "true")
    await expect(dialog).to_contain_text("starts with nats://")
    await look_over(page, "plugin-connection")
    await field(dialog, "Address").fill(fields["base_url"])
    await button(dialog, "Save").click()
    await expect(dialog).to_have_count(0)

    await user.allow("nats", {"private": True, "http": True})
    await page.reload()
    await button(page, "Test").click()
    await expect(page.get_by_label("Test of nats")).to_contain_text("accepted the password")


async def add_trigger(page, title, node):
    await button(page, "Add a node").click()
    await pick(page, title, node)
    await show(page, node)
    await field(page, "Connection").select_option("nats")


async def test_a_person_connects_and_fills_in_both_triggers(page, user, broker, tmp_path):
    await add_connection(page, user, broker.connection)

    ok(await user.save({}))
    await page.goto("/workflows/flow")
    await add_trigger(page, "nats stream", "nats-stream")
    await field(page, "Stream").fill("ORDERS")
    await field(page, "Poll every").fill("1h")
    await add_trigger(page, "nats push", "nats-push")
    await field(page, "Path").fill("orders")
    nodes = await saved_nodes(page, user)
    assert (nodes["nats-stream"]["every"], nodes["nats-push"]["path"]) == ("1h", "orders")
    await button(page, "Publish").click()
    address = f"{user.url}/hooks/{user.org}/orders"
    await expect(page.get_by_role("dialog")).to_contain_text(address)
    await button(page, "Close").click()
    panel = page.locator(".node-panel")
    await expect(panel).to_contain_text(address)
    await look_over(page, "plugin-push")
    pushed = b'[{"id": 1, "subject": "orders.new"}]'
    assert (await page.request.post(address, data=pushed, headers=signed(pushed))).ok

    async def poll_error():
        return ok(await user.api.get("/workflows/flow"))["polls"]["nats-stream"]["error"]

    # The server has no such stream.
    await until(poll_error)
    await show(page, "nats-stream")
    await come_back(page)
    await expect(panel).to_contain_text("stream not found")
    await expect(panel).to_contain_text("Last poll")
    await look_over(page, "plugin-poll")
    sabar = Terminal(tmp_path, SABAR_URL=user.url, SABAR_API_KEY=user.key)
    assert "flow: 'nats-stream' fails (nats_error)" in (await sabar("schedules")).out

    await page.goto("/workflows")
    await page.get_by_role("button", name="Language").click()
    await page.get_by_role("menuitemradio", name="Français").click()
    await button(page, "Relève en échec").click()
    await expect(page.get_by_role("dialog")).to_contain_text("Dernière relève")
    await look_on_phone(page, "plugin-poll-fr")
    await page.goto("/workflows/flow")
    await show(page, "nats-stream")
    await expect(field(page, "Flux")).to_have_value("ORDERS")
    for words in ("Flux NATS", "Le nom du flux.", "Sujet"):
        await expect(panel).to_contain_text(words)
    await page.goto("/connections")
    await button(page, "Modifier nats").click()
    await field(page, "Adresse").fill("nats://127.0.0.1:1")
    for secret in ("Mot de passe", "Secret de signature"):
        await expect(field(page, secret)).to_have_attribute("required", "")
    await look_over(page, "plugin-connection-fr")
    await look_on_phone(page, "plugin-connection-fr")


async def test_its_fields_are_options_where_it_is_not_installed(user, broker, tmp_path):
    sabar = Terminal(tmp_path, SABAR_URL=user.url, SABAR_API_KEY=user.key)
    kinds = (await sabar("connections", "kinds")).out
    assert "--base-url --username --password [--signing-secret]" in kinds
    add = ("connections", "add", "nats", "--provider", "nats")
    assert "--signing-secret-env" in (await sabar(*add, "--help")).out

    fields = broker.connection
    add += ("--base-url", fields["base_url"], "--username", fields["username"], "--password", "-")
    assert "holds one secret" in (await sabar(*add, "--signing-secret", "-", status=1)).err
    (tmp_path / "key").write_text(f"{fields['signing_secret']}\n")
    added = await sabar(*add, "--signing-secret-file", "key", stdin=fields["password"])
    assert "password, signing_secret" in added.out
    await user.allow("nats", {"private": True, "http": True})
    assert "accepted the password" in (await sabar("connections", "test", "nats")).out
    changed = await sabar("connections", "change", "nats", "--unset", "signing-secret", "--json")
    assert changed.json["secrets"] == ["password"]
