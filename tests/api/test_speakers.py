"""Who `{event.user}` is on the chat page, through the API and at /v1, and that nobody sets it."""

import json

from tests.api.test_chat_page import arrive, public  # noqa: F401
from tests.support.browser import Browser
from tests.support.chats import chat, chat_with_tool
from tests.support.flows import one_step
from tests.support.provider import Call, Say, in_order
from tests.support.user import ok

WHO = {"type": "transform", "value": "{event.user}"}
ECHO = {"chat": {"type": "chat_trigger", "audience": "public", "next": "who"}, "who": WHO}


async def completed(user, headers=None, /, **fields):
    asked = {"model": "flow", "messages": [{"role": "user", "content": "Hi"}], **fields}
    answer = await user.api.post(f"{user.url}/v1/chat/completions", json=asked, headers=headers)
    return json.loads(ok(answer)["choices"][0]["message"]["content"])


async def test_each_way_in_names_its_speaker_also_to_a_called_workflow(user, arrive):  # noqa: F811
    await user.publish(one_step(**WHO), "inner")
    await user.publish(ECHO | {"who": {"type": "call_workflow", "workflow": "inner"}})
    async with Browser(user.url) as browser:
        me = (await browser.join(user, "editor"))["user"]
        member, visitor = await arrive(browser.cookies), await arrive()
        by_hand = {"input": "Hi", "draft": True, "wait": True}
        tested = ok(await browser.post("/workflows/flow/runs", json=by_hand))
    known = {name: me[name] for name in ("id", "name", "email")} | {"channel": "chat"}
    assert tested["last_output_parsed"] == known
    assert json.loads((await member.events(await member.say("Hi")))[-1]["reply"]) == known
    stranger = json.loads((await visitor.events(await visitor.say("Hi")))[-1]["reply"])
    assert (stranger["id"][:4], stranger["name"], stranger["email"]) == ("vis_", "", None)

    key = (await user.run({"user": known}, "inner"))["last_output_parsed"]
    assert (key["channel"], key["email"]) == ("api", None)
    assert await completed(user) == await completed(user, user=[1]) == key
    assert await completed(user, user="7") == key | {"id": "7", "name": ""}
    forwarded = {"Id": "u1", "Name": "Aw%C3%A1 Diop", "Email": "awa@x.test"}
    headers = {f"X-OpenWebUI-User-{name}": said for name, said in forwarded.items()}
    awa = {"id": "u1", "name": "Awá Diop", "email": "awa@x.test", "channel": "api"}
    assert await completed(user, headers, user="7") == awa

    claim = {"text": "Hi", "conversation": "one", "user": known}
    assert (await visitor.post("/messages", json=claim)).status_code == 422
    assert (await user.api.post("/workflows/flow/runs", json={"user": known})).status_code == 422


async def test_rights_admit_a_member_and_neither_a_claim_nor_a_fork(author, model, shop, arrive):  # noqa: F811
    async with Browser(author.url) as browser:
        me = (await browser.join(author, "viewer"))["user"]
        own = {"type": "http", "connection": "shop", "url": "/orders/{event.user.id}"}
        rights = {"when": f'{{event.user.id}} == "{me["id"]}"'}
        await author.publish(chat_with_tool(block=own, rights=rights))
        member = await arrive(browser.cookies)
    model.script = in_order(*[Call("lookup", {"id": "other"}), Say("{}")] * 3)
    await member.events(run := await member.say("My orders"))
    await completed(author, user=me["id"])
    fork = {"from_node": "helper", "wait": True}
    assert ok(await author.api.post(f"/runs/{run}/fork", json=fork))["status"] == "succeeded"
    assert shop.paths == [f"/orders/{me['id']}"]


async def test_a_memory_follows_its_person_across_conversations(author, model, arrive):  # noqa: F811
    model.script = lambda seen: Say("Noted")
    nodes = chat(uses={"model": "mini", "memory": "notes"})
    await author.publish(public(nodes | {"notes": {"type": "memory", "key": "{event.user}"}}))
    awa, ben = await arrive(), await arrive()
    for guest, text in ((awa, "pangolin"), (ben, "second"), (awa, "third")):
        await guest.events(await guest.say(text, conversation=text))
    assert ["pangolin" in str(each) for each in model.requests] == [True, False, True]
