import asyncio
import base64
import json
import re
from urllib.parse import parse_qsl, quote

import nats
from aiohttp import web
from yarl import URL

from tests.access.estate import furnish, stored
from tests.access.operations import operations
from tests.api.test_access import bearer
from tests.api.test_widget import SHOP, in_widget
from tests.channels import slack, whatsapp_server
from tests.channels.service import FIRST
from tests.channels.telegram import TelegramService, emulator
from tests.channels.test_email import EmailService
from tests.support import dovecot, ssh, widget
from tests.support.approvals import pending, refund_then_report, refunds, request
from tests.support.browser import PASSWORD, Browser, token_of
from tests.support.collector import Collector
from tests.support.databases import PASSWORD as SQL_SECRET
from tests.support.databases import PostgresServer
from tests.support.deployment import Deployment
from tests.support.flows import agent_with, one_step, order_help, question
from tests.support.google import GoogleServer
from tests.support.mail import ACCOUNT, Mailbox
from tests.support.mcp_peers import ScriptedMcp, text, tool
from tests.support.oauth import App, consent, identity_provider, oidc_provider
from tests.support.provider import Call, Fail, Say, in_order
from tests.support.sso import Company
from tests.support.user import User, ok
from tests.support.waiting import until

SHOP_SECRET = 'shop/secret "5f2a"'
SIGNING_SECRET = "signing-secret-77d0"
MCP_SECRET = "mcp/secret+3d8b"
MAIL_SECRET = "mail secret 60e4"
COOKIE = "cookie-9c1e"
MISTYPED = "mistyped password 41b7"


def spellings(secret):
    forms = secret, quote(secret, safe=""), json.dumps(secret)[1:-1]
    return {base64.b64encode(secret.encode()).rstrip(b"="), *(form.encode() for form in forms)}


async def use_connections(user, model, shop):
    """Gives a run in which a tool, and one in which the provider, echoed its secret."""
    await user.connect("shop", "http", base_url=shop.url, secret=SHOP_SECRET)
    await user.connect("sender", "signing", secret=SIGNING_SECRET)
    for wrong in ({"secret": f"{COOKIE}\nx"}, {"secert": COOKIE}, {"base_url": f"//{COOKIE}@x"}):
        assert (await user.api.patch("/connections/shop", json=wrong)).status_code == 422
    ok(await user.api.patch("/connections/shop", json={"secret": SHOP_SECRET}))
    await user.publish(order_help(hook={"auth": "api_key"}), "orders")
    sent = {"json": question("A-1"), "headers": bearer(user.key) | {"Cookie": COOKIE}}

    shop.answer = lambda received: web.json_response(received.headers, status=401)
    model.script = lambda seen: (
        Say(seen.tool_results[0]) if seen.tool_results else Call("lookup", {"id": "A-1"})
    )
    echoed = ok(await user.hook("orders", **sent))
    assert "Bearer [secret]" in echoed["last_output"]
    assert shop.received[0].headers["authorization"] == f"Bearer {SHOP_SECRET}"

    model.script = lambda _: Fail(400, message=f"The key {model.key} cannot do that")
    refused = ok(await user.hook("orders", **sent))
    assert "[secret]" in refused["error"]["message"]
    return echoed["run_id"], refused["run_id"]


async def use_mcp(user, model):
    """A server that repeats its secret in a description, a result and an error."""
    async with ScriptedMcp() as remote:
        remote.page = lambda _: {"tools": [tool("find", description=f"Takes {MCP_SECRET}")]}
        remote.call = lambda _, received: (
            {"error": {"code": -32000, "message": f"Not with {MCP_SECRET}"}}
            if remote.calls[1:]
            else text(received.headers["authorization"])
        )
        await user.connect("remote", "mcp", base_url=remote.url, secret=MCP_SECRET)
        ok(await user.api.get("/connections/remote/tools"))
        crm = {"type": "mcp_tool", "connection": "remote", "effect": "read"}
        await user.publish(agent_with(crm=crm), "crm")
        model.script = in_order(Call("crm__find"), Call("crm__find"), Say("Done"))
        ok(await user.api.get(f"/runs/{(await user.run('Go', 'crm'))['id']}/steps"))
    assert ["[secret]" in each for each in model.requests[-1].tool_results] == [True, True]


async def use_ssh(user, path):
    """Gives a line of the private key. A command prints that key, and then the password."""
    path.mkdir()
    with ssh.SshServer(path) as server:
        login = {"username": ssh.USER, "host_key": server.fingerprint(), "base_url": server.url}
        await user.connect("box", "ssh", {"private": True}, secret=server.private_key, **login)
        step = one_step(type="server_command", connection="box", command="cat note; cat note >&2")
        await user.publish(step, "box")
        for secret in (server.private_key, ssh.PASSWORD):
            ok(await user.api.patch("/connections/box", json={"secret": secret}))
            ok(await user.api.post("/connections/box/test"))
            (server.home / "note").write_text(secret)
            assert "[secret]" in (await user.run("Go", "box"))["last_output"]
    return server.private_key.splitlines()[4]


async def use_mail(user, model):
    """Gives the links' tokens. The server refuses the first letter, and quotes the password."""
    model.script = refund_then_report
    async with Mailbox() as box:
        box.answer = lambda: "250 OK" if box.letters[1:] else f"451 Not for {MAIL_SECRET}"
        await user.connect("mail", "smtp", base_url=box.url, secret=MAIL_SECRET, **ACCOUNT)
        await user.publish(refunds(notify={"connection": "mail", "to": "a@example.com"}), "pay")
        run = await user.start("Refund me", "pay")
        asked = await pending(user, run["id"])

        async def sent():
            return (await request(user, asked["id"]))["notices"][0]["status"] == "sent"

        await until(sent)
    assert box.logins[0] == (b"sabar", MAIL_SECRET.encode())
    links = [re.search(r"http\S+", letter.get_content())[0] for letter in box.letters]
    assert (await user.anonymous.get(links[0])).status_code == 200
    decisions = [await user.anonymous.post(link, data={"decision": "reject"}) for link in links]
    assert [each.status_code for each in decisions] == [200, 409]
    await user.ended(run["id"])
    return [link.partition("token=")[2] for link in links]


async def use_send_email(user):
    """Gives the login as it is sent. The server refuses the mail, and quotes both."""
    login = base64.b64encode(f"\0sabar\0{MAIL_SECRET}".encode()).decode()
    async with Mailbox() as box:
        box.answer = lambda: f"554 Not for {MAIL_SECRET}, or {login}"
        await user.connect("post", "smtp", base_url=box.url, secret=MAIL_SECRET, **ACCOUNT)
        mail = {"to": "a@example.com", "subject": "Hello", "text": "Hello"}
        await user.publish(one_step(type="send_email", connection="post", **mail), "post")
        assert "Not for [secret]" in (await user.run("Go", "post"))["error"]["message"]
    return login.rstrip("=")


async def use_sql(user, path):
    """A table holds the password, which a row and then an error give back."""
    with PostgresServer(path) as server:
        await server.ask(f"CREATE TABLE notes AS SELECT '{SQL_SECRET}' AS note")
        await user.connect("db", "postgres", {"private": True}, **server.fields)
        ok(await user.api.post("/connections/db/test?details=true"))
        for query in ("SELECT note FROM notes", "SELECT note::int FROM notes"):
            await user.publish(one_step(type="sql", connection="db", query=query), "db")
            assert "[secret]" in json.dumps(await user.run("Go", "db"))


async def use_google(user):
    """Gives a line of the key, the assertion and the token. A sheet holds the token."""
    async with GoogleServer() as google:
        fields = google.connection(sheets="read")
        line = json.loads(fields["secret"])["private_key"].splitlines()[4]
        await user.connect("google", "google", **fields)
        ok(await user.api.post("/connections/google/test?details=true"))
        google.sheet([["Token"], [*google.tokens]])
        read = {"type": "sheets", "connection": "google", "operation": "read"}
        await user.publish(one_step(**read, spreadsheet="book"), "sheet")
        assert (await user.run("Go", "sheet"))["error"]["code"] == "secret_in_file"
    return [line, dict(parse_qsl(google.received[0].body.decode()))["assertion"], *google.tokens]


async def use_oauth(user, model, path):
    """Gives the client's secret, the code and the tokens. The API repeats old and new ones."""
    with oidc_provider(path) as server:
        app = await App.register(server, user.url)
        await user.connect("crm", "http", **app.fields())
        back = await consent(ok(await user.api.post("/connections/crm/authorize"))["url"])
        assert (await user.anonymous.get(back)).status_code == 200
        await app.expire_tokens()
        block = {"type": "http", "connection": "crm", "url": "/echo"}
        echo = {"type": "tool", "description": "Echo.", "effect": "read", "block": block}
        await user.publish(agent_with(echo=echo), "echo")
        model.script = in_order(Call("echo"), Say("Done"))
        ok(await user.api.get(f"/runs/{(await user.run('Go', 'echo'))['id']}/steps"))
        assert model.requests[-1].tool_results[0].count("[secret]") == 4
        return [app.secret, URL(back).query["code"], *(await app.seen())["tokens"]]


async def use_telegram(user, path):
    """Gives the token, which is in each URL, and the webhook's secret. A refusal quotes the URL."""
    with emulator(path) as url:
        async with TelegramService.running(url, "bot") as bot:
            await bot.connect(user)
            say = {"type": "transform", "value": "{input}!"}
            await user.publish({"chat": bot.trigger | {"next": "say"}, "say": say}, "bot")
            await bot.register("bot")
            await bot.say(FIRST, bot.token, {"order.pdf": b"%PDF-1.4"})
            assert [each.text for each in await until(lambda: bot.read(FIRST))] == ["[secret]!"]
            bot.blocked.add(int(bot.id_of(FIRST)))
            tell = {"connection": "bot", "to": bot.id_of(FIRST), "text": "Hello"}
            await user.publish(one_step(type="send_message", **tell), "tell")
            assert "/bot[secret]/" in (await user.run("Go", "tell"))["error"]["message"]
            token, bot.token = bot.token, "1:renewed"
            assert "from BotFather" in (await user.api.post("/connections/bot/test")).text
    return [token.partition(":")[2], bot.webhook["secret_token"]]


async def repeat_secrets(user, service, secrets):
    """A person writes the connection's secrets to a workflow that says them back."""
    name, say = service.channel, {"type": "transform", "value": "{input}"}
    await service.connect(user)
    ok(await user.api.post(f"/connections/{service.trigger['connection']}/test?details=true"))
    await user.publish({"chat": service.trigger | {"next": "say"}, "say": say}, name)
    if name == "email":
        await dovecot.first_poll(user, name)
    await service.say(FIRST, " ".join(secrets))
    [answer] = await until(lambda: service.read(FIRST))
    assert answer.text.count("[secret]") == len(secrets)
    ok(await user.api.get(f"/workflows/{name}/channels"))
    return secrets


async def use_slack(user):
    with slack.running_emulator() as emulated:
        async with slack.SlackService(emulated) as app:
            app.trigger["path"] = "slack"
            return await repeat_secrets(user, app, [app.token, slack.SIGNING_SECRET])


async def use_whatsapp(user):
    """Meta's handshake carries the verify token in its address."""
    secrets = [whatsapp_server.TOKEN, whatsapp_server.APP_SECRET, whatsapp_server.VERIFY_TOKEN]
    async with whatsapp_server.WhatsAppServer() as number:
        number.trigger["path"] = "whatsapp"
        await repeat_secrets(user, number, secrets)
    asked = {"hub.mode": "subscribe", "hub.challenge": "7", "hub.verify_token": secrets[-1]}
    assert (await user.anonymous.get(f"/hooks/{user.org}/whatsapp", params=asked)).text == "7"
    return secrets


async def use_imap(user, path):
    """Gives the password, and the login as it is sent."""
    path.mkdir()
    with dovecot.Dovecot(path, tls=False) as server, dovecot.Inbox(server) as inbox:
        async with Mailbox() as outbox:
            await repeat_secrets(user, EmailService(inbox, outbox), [dovecot.PASSWORD])
    return [dovecot.PASSWORD, f"\0{inbox.address}\0{dovecot.PASSWORD}"]


async def use_widget(user):
    """Gives the site's secret, and an identity that it signed."""
    await user.connect("site", "signing", secret=widget.SECRET)
    nodes = {"chat": {"type": "chat_trigger", "next": "say"}}
    nodes["say"] = {"type": "transform", "value": "{event.user}"}
    await user.publish(widget.embedded(nodes, SHOP, "identified"), "site")
    async with in_widget(user, identity := widget.signed(), name="site") as guest:
        await user.ended(await guest.say("Hello"))
    return [widget.SECRET, identity]


async def use_passwords(user, browser):
    """Gives the tokens that it used. Only the reply that issues one may show it."""
    watching = user.admin.event_hooks
    user.admin.event_hooks = {}
    token = token_of(ok(await user.admin.post("/setup-link")))
    user.admin.event_hooks = watching
    given = {"token": token, "email": "root@example.com", "password": PASSWORD}
    assert (await browser.post("/auth/setup", json=given | {"pasword": MISTYPED})).is_error
    ok(await browser.post("/auth/setup", json=given))
    assert (await browser.sign_in("root@example.com", MISTYPED)).is_error
    assert (await browser.sign_in(MISTYPED)).is_error
    ok(await browser.patch("/auth/session", json={"org": user.org}))
    ok(await browser.post("/platform/encryption/reseal"))
    return [token, *browser.cookies.values()]


async def use_sso(user, path, hooks):
    """Gives the client's secret, the code, the provider's tokens and the browser's cookies."""
    with identity_provider(path) as server:
        company = await Company.register(user, server)
        assert (await company.change(client_secret=MISTYPED, lifetime=0)).status_code == 422
        await company.set_up(recheck_every=1)
        async with Browser(user.url) as browser:
            browser.event_hooks["response"] += hooks
            back = await company.way_back(browser, await company.hire("staff"))
            assert [(await browser.get(back)).status_code for _ in range(2)] == [303, 403]
            cookies = list(browser.cookies.values())

        async def refreshed():
            return (await company.tokens())[4:]

        # The reply of the provider's control route is not Sabar's.
        watching, user.anonymous.event_hooks = user.anonymous.event_hooks, {}
        await until(refreshed)
        ok(await company.change())
        tokens = await company.tokens()
        user.anonymous.event_hooks = watching
    return [company.app.secret, URL(back).query["code"], *tokens, *cookies]


async def use_invitation(user):
    """Gives the link's token. The server refuses the mail, and quotes its link."""
    async with Mailbox() as box:
        box.answer = lambda: f"554 Not with {box.letters[0].get_content().split('#')[1][:64]}"
        await user.connect("invites", "smtp", base_url=box.url, secret=MAIL_SECRET, **ACCOUNT)
        watching, user.api.event_hooks = user.api.event_hooks, {}
        invitation = {"email": "b@example.com", "role": "owner", "connection": "invites"}
        issued = ok(await user.api.post("/invitations", json=invitation))
        user.api.event_hooks = watching
    assert "Not with [secret]" in issued["mail"]["reason"]
    return token_of(issued)


async def test_a_planted_secret_is_nowhere(tmp_path, model, shop):
    replies, messages = [], []

    async def keep_reply(response):
        replies.append(await response.aread())

    async def keep_message(message):
        messages.append(f"{message.subject} {message.headers} ".encode() + message.data)

    async with Collector() as collector:
        tracing = {"OTEL_EXPORTER_OTLP_ENDPOINT": collector.url, "OTEL_BSP_SCHEDULE_DELAY": "100"}
        with Deployment(tmp_path, SABAR_LOG_LEVEL="debug", **tracing) as watched:
            sabar = watched.all_in_one()
            await asyncio.to_thread(sabar.start)
            async with (
                await nats.connect(watched.nats.url) as bus,
                User(sabar.url, watched.admin_key) as user,
                Browser(sabar.url) as browser,
            ):
                await bus.subscribe(">", cb=keep_message)
                await bus.flush()
                ids = await furnish(user, model)
                ok(await user.api.post(f"/runs/{ids['runs/{run_id}']}/cancel"))
                for client in (user.api, user.admin, user.anonymous, browser):
                    client.event_hooks["response"].append(keep_reply)
                runs = await use_connections(user, model, shop)
                await use_mcp(user, model)
                tokens = [await use_ssh(user, tmp_path / "ssh"), *await use_mail(user, model)]
                tokens += [await use_send_email(user), *await use_google(user)]
                await use_sql(user, tmp_path)
                tokens += await use_oauth(user, model, tmp_path / "oidc")
                tokens += await use_telegram(user, tmp_path / "telegram")
                tokens += [*await use_slack(user), *await use_whatsapp(user)]
                tokens += [*await use_imap(user, tmp_path / "imap"), *await use_widget(user)]
                tokens += await use_sso(user, tmp_path / "sso", [keep_reply])
                tokens += [await use_invitation(user), *await use_passwords(user, browser)]
                for run, connection in zip(runs, ("shop", "openai"), strict=True):
                    ids |= {"runs/{run_id}": run, "connections/{name}": connection}
                    for each in operations():
                        if each.verb == "GET":
                            await each.send(browser, ids)
                trace = (await user.get(runs[-1]))["trace_id"]
                await until(lambda: trace in {span.trace_id for span in collector.spans()})
                await asyncio.to_thread(sabar.stop)  # Which sends the last spans.
            documents = [each for table in stored(watched).values() for each in table]

    places = {
        "documents": b"".join(documents),
        "messages": b"".join(messages),
        "logs": watched.logs().encode(),
        "spans": b"".join(each.body for each in collector.received),
        "replies": b"".join(replies),
    }
    for place, content in places.items():
        assert runs[-1].encode() in content, f"The {place} were not captured"
    places["prompts"] = repr([each.body for each in model.requests]).encode()
    assert b"Bearer [secret]" in places["prompts"]
    planted = [SHOP_SECRET, SIGNING_SECRET, COOKIE, PASSWORD, MISTYPED, model.key, *tokens]
    planted += [MCP_SECRET, MAIL_SECRET, SQL_SECRET, ssh.PASSWORD]
    planted += [user.key, watched.admin_key, watched.environment["SABAR_ENCRYPTION_KEYS"]]
    found = [
        (secret, place)
        for secret in planted
        for place, content in places.items()
        if any(form in content for form in spellings(secret))
    ]
    assert found == []
