"""People's own grants on the chat page's routes, and what ends them."""

import pytest
from pymongo import MongoClient

from sabar.contracts.personal_grants import command_in
from tests.access.estate import stored
from tests.cli.terminal import Terminal
from tests.mcp_blocks.flows import mcp_tool
from tests.oauth.personal import calls_then_repeats, code_for, who_am_i
from tests.support.browser import Browser
from tests.support.chats import chat
from tests.support.flows import one_step
from tests.support.mcp_peers import ScriptedMcp
from tests.support.oauth import App
from tests.support.provider import Call, Say
from tests.support.user import ok, refusal
from tests.support.waiting import until

ME = {"type": "http", "connection": "crm", "url": "/me"}
TABLES = ("grants", "consent_links", "consent_waits", "unconfirmed_grants")


class Member:
    """Someone who is signed in on the chat page of `flow`."""

    def __init__(self, author, browser):
        self.author, self.browser, self.page = author, browser, f"/chat/{author.org}/flow"

    async def say(self, text="Who am I?"):
        message = {"conversation": "talk", "text": text}
        return ok(await self.browser.post(f"{self.page}/messages", json=message))["run_id"]

    async def grants(self):
        return ok(await self.browser.get(f"{self.page}/grants"))

    async def link(self):
        async def read():
            return (await self.grants())["asked"]

        return (await until(read))[0]["url"]

    async def confirm(self, code):
        return await self.browser.post(f"{self.page}/grants", json={"code": code})

    async def connect(self, login):
        """Say something, consent as `login`, and give the run once it has ended."""
        run = await self.say()
        ok(await self.confirm(await code_for(self.author, await self.link(), login)))
        return await self.author.ended(run)


@pytest.fixture
async def app(author, model, oidc):
    registered = await App.register(oidc, author.url)
    await author.connect("crm", "http", per_user=True, **registered.fields())
    await author.publish(who_am_i())
    model.script = calls_then_repeats
    return registered


@pytest.fixture
async def ada(author):
    async with Browser(author.url) as browser:
        await browser.join(author, "viewer")
        yield Member(author, browser)


@pytest.fixture
async def bo(author):
    async with Browser(author.url) as browser:
        await browser.join(author, "owner")
        yield Member(author, browser)


def kept(deployment, author):
    found = stored(deployment, {"org": author.org})
    return [name for name in TABLES if found.get(name)]


@pytest.mark.parametrize(
    ("text", "command"),
    [
        ("It says sabar-2abc-3def-4ghj. " + "x" * 500, ("confirm", "SABAR-2ABC-3DEF-4GHJ")),
        (" Sabar disconnect my-crm\n", ("disconnect", "my-crm")),
        ("sabar link", ("link", "")),
        ("How does sabar disconnect work?", None),
        ("sabar-tool-exec-main", None),
    ],
)
def test_only_a_code_or_a_whole_command_is_kept_from_the_workflow(text, command):
    assert command_in(text) == command


async def test_only_the_person_sees_their_link_and_only_their_code_counts(author, app, ada, bo):
    run = await ada.say()
    link = await ada.link()
    assert await bo.grants() == {"connected": [], "asked": []}
    waiting = await author.at_rest(run)
    assert (waiting["awaited_connections"], waiting["awaiting"][0]["code"]) == (
        ["crm"],
        "consent_needed",
    )
    assert link.partition("=")[2] not in repr([waiting, await author.steps(run)])

    code = await code_for(author, link, "bo")
    typed = await ada.browser.post(f"{ada.page}/messages", json={"conversation": "a", "text": code})
    assert refusal(typed) == (422, "invalid_input")
    for member in (bo, ada):
        assert refusal(await member.confirm(code)) == (422, "invalid_code")
    ok(await ada.confirm(await code_for(author, link, "ada")))
    assert "ada" in (await author.ended(run))["last_output"]

    assert (await bo.browser.delete(f"{bo.page}/grants/crm")).status_code == 404
    assert await ada.grants() == {"connected": ["crm"], "asked": []}
    ok(await ada.browser.delete(f"{ada.page}/grants/crm"))
    assert await ada.grants() == {"connected": [], "asked": []}


async def test_one_person_s_consent_does_not_wake_another_s_run(author, app, ada, bo, deployment):
    with MongoClient(deployment.mongo.url) as client:  # A recent change wakes every run.
        client.sabar.connections.update_many({"org": author.org}, {"$set": {"changed_at": 0}})
    run = await bo.say()
    await author.at_rest(run)
    before = await author.steps(run)
    await ada.connect("ada")
    assert await author.steps(run) == before


async def test_a_child_run_acts_as_its_parent_s_speaker(author, app, model, ada):
    model.script = lambda seen: (
        calls_then_repeats(seen) if seen.tool_results else Call("me", {"input": "x"})
    )
    await author.publish(one_step(**ME), "child")
    child = {"type": "workflow_tool", "workflow": "child", "description": "Me", "approval": "never"}
    await author.publish(who_am_i() | {"me": child})
    assert "ada" in (await ada.connect("ada"))["last_output"]


async def test_nobody_else_is_a_person_and_there_is_no_shared_grant(author, app, ada):
    await ada.connect("ada")
    assert refusal(await author.api.post("/connections/crm/authorize"))[1] == "wrong_connection"
    assert "own account" in ok(await author.api.post("/connections/crm/test"))["unchecked"][0]

    person = ok(await author.api.get("/connections/crm/grants"))["items"][0]["person"]
    asked = {"model": "flow", "messages": [{"role": "user", "content": "Hi"}], "user": person["id"]}
    answer = ok(await author.api.post(f"{author.url}/v1/chat/completions", json=asked))
    assert "speaker_needed" in answer["choices"][0]["message"]["content"]

    nodes = who_am_i()
    nodes["chat"]["audience"] = "public"
    await author.publish(nodes)
    async with Browser(author.url) as browser:
        visitor = Member(author, browser)
        browser.headers["X-CSRF-Token"] = ok(await browser.get(visitor.page))["csrf_token"]
        assert "speaker_needed" in (await author.ended(await visitor.say()))["last_output"]
    assert len((await app.seen())["calls"]) == 1


async def test_validation_warns_where_nobody_can_be_speaking(author, app):
    async def warnings(trigger):
        saved = ok(await author.save(one_step(**ME) | {"start": trigger | {"next": "step"}}))
        assert saved["errors"] == []
        return [each["message"] for each in saved["warnings"] if "own account" in each["message"]]

    [warning] = await warnings({"type": "webhook", "path": "in", "auth": "none"})
    assert "no known person" in warning
    assert await warnings({"type": "chat_trigger"}) == []
    polled = await warnings({"type": "poll", "every": "1m", "block": ME, "id": "id"})
    assert "a trigger cannot use it" in polled[0]


async def test_it_needs_a_grant_that_a_person_gives(user, oidc):
    app = await App.register(oidc, user.url)
    for fields in ({"base_url": oidc}, app.fields(grant="client_credentials")):
        new = {"name": "crm", "provider": "http", "per_user": True, **fields}
        assert "where a person signs in" in (await user.api.post("/connections", json=new)).text


@pytest.mark.parametrize("change", ["address", "client", "per_user", "disconnect", "delete"])
async def test_a_change_ends_every_grant_link_and_code(author, app, ada, bo, deployment, change):
    await ada.connect("ada")
    run = await bo.say()
    link = await bo.link()
    code = await code_for(author, link, "bo")
    ok(await author.api.post(f"/runs/{run}/cancel"))
    assert kept(deployment, author) == list(TABLES)
    changes = {
        "address": {"base_url": f"{app.server}/other"},
        "client": {"auth": app.fields(client_id="another")["auth"]},
        "per_user": {"per_user": False},
    }
    if change in changes:
        ok(await author.api.patch("/connections/crm", json=changes[change]))
    else:
        ok(await author.api.delete("/connections/crm" + "/grant" * (change == "disconnect")))
    assert kept(deployment, author) == []
    assert refusal(await bo.confirm(code))[1] == "invalid_code"
    assert (await author.anonymous.get(link)).status_code == 410


async def test_erasure_leaves_nothing_of_a_person(author, app, ada, bo, deployment):
    await ada.connect("ada")
    run = await bo.say()
    await code_for(author, await bo.link(), "bo")
    conversation = (await author.get(run))["conversation"]
    ok(await author.api.delete(f"/workflows/flow/conversations/{conversation}"))
    [grant] = ok(await author.api.get("/connections/crm/grants"))["items"]
    ok(await author.api.delete(f"/grants/{grant['holder']}"))
    assert kept(deployment, author) == []


async def test_the_command_line_lists_and_revokes(author, app, ada, bo, tmp_path):
    sabar = Terminal(tmp_path, SABAR_URL=author.url, SABAR_API_KEY=author.key)
    await ada.connect("ada")
    _, row = (await sabar("connections", "grants", "crm")).out.splitlines()
    await bo.connect("bo")
    await sabar("connections", "revoke", "crm", row.split()[0])
    assert [(await each.grants())["connected"] for each in (ada, bo)] == [[], ["crm"]]
    changed = await sabar("connections", "change", "crm", "--no-per-user")
    assert "ended every person's grant" in changed.err


async def test_a_removed_member_leaves_no_grant(author, app, ada, deployment):
    await ada.connect("ada")
    [grant] = ok(await author.api.get("/connections/crm/grants"))["items"]
    ok(await author.api.delete(f"/members/{grant['person']['id']}"))
    assert kept(deployment, author) == []


async def test_an_mcp_server_sees_each_person_and_a_refusal_is_told_to_the_agent(
    author, model, oidc, ada, bo
):
    app = await App.register(oidc, author.url)
    model.script = lambda seen: Say(repr(seen.body["tools"]))
    async with ScriptedMcp("peek") as server:
        fields = app.fields() | {"base_url": server.url}
        await author.connect("remote", "mcp", per_user=True, **fields)
        await author.publish(chat(uses={"model": "mini", "tools": ["all"]}) | {"all": mcp_tool()})
        assert "all__peek" in (await ada.connect("ada"))["last_output"]

        run = await bo.say()
        await author.anonymous.post(await bo.link())
        told = (await author.ended(run))["last_output"]
        assert ("did not allow" in told, "peek" in told) == (True, False)

        await bo.connect("bo")
    sent = dict.fromkeys(each.headers["authorization"] for each in server.received)
    owners = [
        ok(await author.anonymous.get(f"{oidc}/api/me", headers={"authorization": each}))["user"]
        for each in sent
    ]
    assert owners == ["ada", "bo"]
