import re

from tests.cli.terminal import Terminal
from tests.support.browser import PASSWORD, Browser, new_address, token_of
from tests.support.flows import one_step
from tests.support.up import SabarUp
from tests.support.user import User, ok
from tests.support.waiting import until


async def test_a_key_is_made_used_revoked_and_audited(sabar):
    made = await sabar("keys", "add", "shop", "--workflow", "orders", "--expires-in", "90d")
    key = made.out.strip()
    me = (await sabar("whoami", "--json", SABAR_API_KEY=key)).json
    assert (me["role"], me["workflows"]) == ("editor", ["orders"])
    assert re.search(rf"{me['id']} +shop +editor +orders +20.* key test", (await sabar("keys")).out)
    await sabar("keys", "revoke", me["id"])
    assert "was revoked" in (await sabar("whoami", status=1, SABAR_API_KEY=key)).err
    log = (await sabar("audit", "--subject", me["id"])).out
    assert re.findall(r"key\.\w+", log) == ["key.revoked", "key.created"]


async def test_an_administrator_gives_a_new_organisation_its_members(sabar, user, deployment):
    sabar.environment["SABAR_API_KEY"] = deployment.admin_key
    org, email = f"{user.org}-2", new_address()
    await sabar("organisations", "add", org)
    misplaced = await sabar("members", "--org", org, "invite", email, status=2)
    assert "Put the options after 'invite'" in misplaced.err
    link = (await sabar("members", "invite", email, "--org", org)).out.strip()
    assert link.startswith(f"{user.url}/join#")
    sabar.environment["SABAR_ORG"] = org
    assert email in (await sabar("members", "invitations")).out
    async with Browser(user.url) as browser:
        given = {"token": token_of({"link": link}), "password": PASSWORD}
        ok(await browser.post("/auth/join", json=given))
    await sabar("members", "role", email, "editor")
    assert re.search(rf"{email} .* editor", (await sabar("members")).out)
    assert "/reset#" in (await sabar("users", "reset", email)).out
    await sabar("users", "promote", email)
    assert "keeps every right" in (await sabar("members", "role", email, "viewer")).err
    await sabar("users", "demote", email)
    await sabar("users", "remove", email)
    assert (await sabar("members", "--json")).json["items"] == []


async def test_up_offers_set_up_until_it_is_done_and_its_key_rotates(tmp_path, shop):
    sabar = Terminal(tmp_path)
    with SabarUp(tmp_path) as up:
        [token] = await until(lambda: re.findall(rf"{up.url}/setup#(\w+)", up.log.read_text()))
        async with Browser(up.url) as browser, User(up.url, up.admin_key) as user:
            given = {"token": token, "email": "root@example.com", "password": PASSWORD}
            ok(await browser.post("/auth/setup", json=given))
            await user.connect("shop", "http", base_url=shop.url, secret="kept secret")
            await user.publish(one_step(type="http", connection="shop", url="/orders/1"))
        old = (up.data / "encryption.key").read_text().strip()

        await sabar("encryption", "add-key")
        assert "Restart" in (await sabar("encryption", "drop-keys", status=1)).err
        up.stop()
        up.start()
        assert "still need an old key: 1" in (await sabar("encryption", "drop-keys", status=1)).err
        assert re.search(
            r"encrypts +1\n\w+ +decrypts +0", (await sabar("encryption", "reseal")).out
        )
        await sabar("encryption", "drop-keys")
        assert old not in (up.data / "encryption.key").read_text()
        up.stop()
        up.start()
        await sabar("run", "flow", SABAR_ORG=user.org)
        assert shop.received[0].headers["authorization"] == "Bearer kept secret"
        assert set(re.findall(r"/setup#(\w+)", up.log.read_text())) <= {token}
