"""A connection's test says what it checked, and changes nothing at the other end."""

import ssl

import pytest
from aiohttp import web

from sabar.cli.local.data_folder import DataFolder
from sabar.contracts.connections import Allowance, Connection
from sabar.contracts.failures import SabarError
from sabar.contracts.limits import Limits
from sabar.runtime.connections.network import ConnectionNetwork
from sabar.runtime.security.egress import Egress
from sabar.runtime.security.secrets import Credentials
from tests.deploy.certificates import write_certificate
from tests.support.mail import ACCOUNT, Mailbox
from tests.support.mcp_peers import ScriptedMcp
from tests.support.provider import WIRES
from tests.support.user import ok, refusal

ACCEPTED = "The secret was accepted, and a wrong one was refused"
UNCHECKED = "The secret was not checked: the server's answers do not show if it is right"


async def check(user, name, language="en"):
    options = {"params": {"details": True}, "headers": {"Accept-Language": language}}
    return await user.api.post(f"/connections/{name}/test", **options)


async def change(user, name, **fields):
    ok(await user.api.patch(f"/connections/{name}", json=fields))


@pytest.mark.parametrize("wire", WIRES)
async def test_a_key_is_called_accepted_only_if_a_wrong_one_is_refused(user, model, wire):
    await user.connect_model(model, wire, "llm")
    result = ok(await check(user, "llm"))
    assert (ACCEPTED in result["checked"], "unchecked" in result) == (True, False)
    model.key = None
    assert ok(await check(user, "llm"))["unchecked"] == [UNCHECKED]
    assert model.requests == []


async def test_where_the_list_needs_no_key_an_empty_call_finds_out(user, shop):
    def answer(received):
        if received.path == "/models":
            return {"data": [{"id": "free-to-list"}]}
        known = received.headers.get("authorization") == "Bearer right-key"
        return web.json_response({"error": {"message": "No"}}, status=400 if known else 401)

    shop.answer = answer
    await user.connect("llm", "openai_compatible", base_url=shop.url, secret="right-key")
    assert ACCEPTED in ok(await check(user, "llm"))["checked"]
    for secret in ("wrong-key", None):
        await change(user, "llm", secret=secret)
        assert refusal(await check(user, "llm")) == (422, "provider_auth")
    assert {each.body for each in shop.received} == {b"", b"{}"}


async def test_an_http_connection_is_only_read(user, shop):
    await user.connect("shop", "http", base_url=f"{shop.url}/v2", secret="right-key")
    assert ok(await user.api.post("/connections/shop/test"))["unchecked"] == [UNCHECKED]

    def guarded(received):
        known = received.headers.get("authorization") == "Bearer right-key"
        return web.Response(status=405 if received.method == "HEAD" else 404 if known else 401)

    shop.answer = guarded
    result = ok(await check(user, "shop"))
    assert result["checked"] == ["The server was reached, and answered HTTP 404", ACCEPTED]
    assert "only a real call can confirm its path" in result["unchecked"][0]
    assert "Le secret a été accepté" in ok(await check(user, "shop", "fr"))["checked"][1]

    for secret in ("wrong-key", None):
        await change(user, "shop", secret=secret)
        assert refusal(await check(user, "shop")) == (422, "http_auth")
    shop.answer = lambda _: web.Response(status=503)
    assert refusal(await check(user, "shop")) == (422, "http_status")
    shop.answer = lambda _: web.Response(status=302, headers={"Location": "/elsewhere"})
    assert "HTTP 302" in ok(await check(user, "shop"))["checked"][0]
    sent = {(each.method, each.path) for each in shop.received}
    assert sent == {("HEAD", "/v2"), ("GET", "/v2")}

    shop.received.clear()
    for allowance in ({"http": True}, {"private": True}):
        await user.allow("shop", allowance)
        assert refusal(await check(user, "shop")) == (422, "egress_denied")
    assert shop.received == []


async def test_a_server_that_refuses_everyone_proves_nothing(user, shop):
    shop.answer = lambda _: web.Response(status=403)
    await user.connect("shop", "http", base_url=shop.url, secret="any-key")
    assert UNCHECKED in ok(await check(user, "shop"))["unchecked"]


async def test_an_smtp_connection_logs_in_and_sends_nothing(user):
    async with Mailbox() as box:
        box.password = "mail-password"
        await user.connect("mail", "smtp", base_url=box.url, secret=box.password, **ACCOUNT)
        assert ok(await check(user, "mail")) == {
            "ok": True,
            "checked": [
                "The mail server was reached, without encryption",
                "The server accepted the login",
                "The server took the sender's address",
            ],
            "unchecked": ["No mail was sent, so delivery was not checked"],
        }
        await change(user, "mail", secret="another password")
        assert "refused the user name or the secret" in (await check(user, "mail")).text
        await change(user, "mail", username=None)
        assert "no login was tried" in ok(await check(user, "mail"))["unchecked"][1]

        box.logins.clear()
        await change(user, "mail", username="sabar")
        await user.allow("mail", {"private": True})
        assert "STARTTLS" in (await check(user, "mail")).json()["detail"]
        await user.allow("mail", {"http": True})
        assert refusal(await check(user, "mail")) == (422, "egress_denied")
        assert (box.logins, box.letters) == ([], [])


async def test_a_mail_server_gets_the_password_only_behind_a_trusted_certificate(
    tmp_path, monkeypatch
):
    authority, pair = write_certificate(DataFolder(tmp_path))
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(pair)
    async with Mailbox(tls) as box:
        fields = {"base_url": box.url, "allowance": Allowance(private=True), **ACCOUNT}
        credentials = Credentials(Connection(name="mail", provider="smtp", **fields), "password")
        network = ConnectionNetwork(Egress(), Limits(), credentials)
        with pytest.raises(SabarError, match="certificate"):
            await credentials.kind.test(network)
        assert box.logins == []
        monkeypatch.setenv("SSL_CERT_FILE", str(authority))
        assert "with encryption" in (await credentials.kind.test(network)).checked[0]
        assert (box.logins, box.letters) == ([(b"sabar", b"password")], [])


async def test_an_mcp_server_that_lists_for_anyone_leaves_the_secret_unchecked(user):
    async with ScriptedMcp("find") as server:
        await user.connect("remote", "mcp", base_url=server.url, secret="right-key")
        assert ok(await check(user, "remote"))["unchecked"] == [UNCHECKED]
        answer = server.answer
        server.answer = lambda received: (
            answer(received)
            if received.headers.get("authorization") == "Bearer right-key"
            else web.Response(status=401)
        )
        assert ACCEPTED in ok(await check(user, "remote"))["checked"]
        assert server.calls == []
