"""The manual's examples, run as they are written."""

import asyncio
import base64
import hashlib
import hmac
import json
import re
import shlex

import pytest
import typer.main

from sabar.cli.authoring import connection_options
from sabar.cli.main import _app
from sabar.runtime.connections.schemas import describe_kinds
from tests.apis.descriptions import connect_manuals_gitea
from tests.cli.terminal import Terminal, finished
from tests.support.evaluations import evaluated
from tests.support.mcp_peers import ScriptedMcp
from tests.support.provider import Call, Say
from tests.support.provider.audio import OGG
from tests.support.user import ok
from tests.support.waiting import until
from tests.test_docs import DOCS, PAGES, WORKFLOWS

WHATSAPP = {"secret": "dummy", "app_secret": "dummy", "verify_token": "dummy-token"}
WHATSAPP |= {"phone_number_id": "1234567890"}
ACCOUNT = {"username": "desk@example.com", "secret": "dummy"}
# By workflow: its input, and part of its last output.
CASES = {
    "tagged-orders": ({"customer": {"id": "c_81"}, "order": "A-1042"}, "A-1042"),
    "file-issue": ("The skin is torn", "shipped"),
    "intent": ("I want one", '"buy"'),
    "new-orders": (None, "shipped"),
    "order-status": ({"id": "A-1"}, "shipped"),
    "pass-on": ({"scan": "A scan", "order": "A-1"}, "shipped"),
    "report-failures": ({"workflow": "a", "code": "failed", "link": None}, "shipped"),
    "total": ({"lines": [{"price": 2}, {"price": 3}]}, "5"),
    "until-ready": ({"id": "A-1"}, "shipped"),
}


def blocks_of(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)


def commands_of(page):
    lines = "".join(blocks_of(page, "sh")).replace("\\\n", "").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("sabar ")]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_command_exists_with_its_options(page, monkeypatch):
    kinds = [kind.model_dump(by_alias=True) for kind in describe_kinds()]
    monkeypatch.setattr(connection_options, "_fetch_kinds", lambda **_: kinds)
    root = typer.main.get_command(_app([]))
    for words in commands_of(page):
        command = root
        while words and words[0] in getattr(command, "commands", ()):
            command = command.commands[words.pop(0)]
        if isinstance(command, connection_options.KindOptionsCommand):
            # It learns the options of the connection kinds as it parses.
            command.make_context(command.name, [], resilient_parsing=True)
        known = {name for each in command.params for name in (*each.opts, *each.secondary_opts)}
        assert command is not root, words
        assert {word for word in words if word.startswith("--")} <= known | {"--help"}, words


async def test_a_first_agent(user, model, shop, tmp_path):
    page = DOCS / "guides/first-agent.md"
    model.script = lambda seen: (
        Say(seen.tool_results[0]) if seen.tool_results else Call("lookup", {"id": "A-1002"})
    )
    await user.connect_model(model, name="demo-model")
    await user.connect("demo-shop", "http", base_url=shop.url)
    (tmp_path / "clerk.yaml").write_text(*blocks_of(page, "yaml"))
    sabar = Terminal(tmp_path, SABAR_URL=user.url, SABAR_API_KEY=user.key)
    validate, apply, run, approvals, approve, show = commands_of(page)
    await sabar(*validate)
    await sabar(*apply)
    following = await sabar.start(*run)

    async def listed():
        return re.search(r"apr_\w+", (await sabar(*approvals)).out)

    ids = {"REQUEST": (await until(listed))[0], "RUN": (await user.runs())[0]["id"]}
    assert not shop.received
    await sabar(*(ids.get(word, word) for word in approve))
    await finished(following)
    assert "shipped" in (await sabar(*(ids.get(word, word) for word in show))).out


async def use(user, name):
    """Its last output, by the way in that it has."""
    if name == "capitals":
        rows = [{"question": "The capital of Senegal?", "city": "Dakar"}]
        ok(await user.api.put("/tables/capitals", json={"rows": rows}))
        assert (await evaluated(user, name))["status"] == "finished"
        return ok(await user.api.get("/tables/capitals/rows"))["items"][0]["cells"]["answer"]
    if name == "on-push":
        body = b'{"ref": "Dakar"}'
        signed = {
            "X-Hub-Signature-256": f"sha256={hmac.new(b'key', body, hashlib.sha256).hexdigest()}"
        }
        accepted = ok(await user.hook("github/push", content=body, headers=signed))
        return (await user.ended(accepted["run_id"]))["last_output"]
    if name == "minutes":
        file = ok(await user.api.post("/files", params={"name": "a.ogg"}, content=OGG))
        return (await user.run("Listen", name, attachments=[file["file"]]))["last_output"]
    if name == "on-order":
        body = b'{"id": "Dakar"}'
        signed = {"X-Shopify-Hmac-Sha256": base64.b64encode(hmac.digest(b"key", body, "sha256"))}
        accepted = ok(await user.hook("shop/orders", content=body, headers=signed))
        return (await user.ended(accepted["run_id"]))["last_output"]
    if name == "order-desk":
        params = {"name": "lookup", "arguments": {"id": "Dakar"}}
        call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
        accept = {"accept": "application/json, text/event-stream"}
        url = f"{user.url}/mcp/{user.org}/orders"
        return (await user.api.post(url, json=call, headers=accept)).text
    trigger = {"trigger": "slack"} if name == "reception" else {}
    run = await user.run(CASES.get(name, ["Hello"])[0], name, **trigger)
    assert run["status"] == "succeeded", run["error"]
    return run["last_output"]


@pytest.mark.parametrize("text", WORKFLOWS)
async def test_each_workflow_is_published_and_runs(author, model, shop, text):
    name = re.search(r"^name: (.+)", text, re.M)[1]
    answer = json.dumps({"intent": "buy", "products": None}) if name == "intent" else "Dakar"
    model.script = lambda _: Say(answer)
    async with ScriptedMcp("search", "create_issue", "delete_project") as tracker:
        await asyncio.gather(
            author.connect_model(model, name="demo-model"),
            author.connect("demo-shop", "http", base_url=shop.url),
            connect_manuals_gitea(author, shop),
            author.connect("github-secret", "signing", secret="key"),
            author.connect(
                "mail", "smtp", base_url=f"smtp://127.0.0.1:{shop.port}", sender="a@example.com"
            ),
            author.connect("shop-secret", "signing", secret="key"),
            author.connect("slack", "slack", base_url=shop.url, secret="xoxb-dummy"),
            author.connect("bot", "telegram", base_url=shop.url, secret="1:dummy"),
            author.connect("whatsapp", "whatsapp", base_url=shop.url, **WHATSAPP),
            author.connect("inbox", "imap", base_url=f"imap://127.0.0.1:{shop.port}", **ACCOUNT),
            author.connect("tracker", "mcp", base_url=tracker.url),
            author.connect("web-1", "ssh", base_url=f"ssh://127.0.0.1:{shop.port}", username="u"),
            author.publish({"start": {"type": "manual"}}, "refund"),
        )
        ok(await author.api.put(f"/workflows/{name}", content=text.replace("30s", "0.1s")))
        ok(await author.api.post(f"/workflows/{name}/publish"))
        expected = "Thank you" if name == "contact" else CASES.get(name, ("", "Dakar"))[1]
        assert expected in await use(author, name)
