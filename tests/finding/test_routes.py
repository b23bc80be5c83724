"""Finding runs in a running Sabar, by the API and the command line."""

from pymongo import MongoClient

from tests.channels.contract import echo, ended_runs, publish
from tests.channels.service import FIRST
from tests.channels.whatsapp_server import WhatsAppServer
from tests.cli.terminal import Terminal
from tests.support.chats import chat
from tests.support.provider.audio import OGG
from tests.support.user import ok, refusal
from tests.support.waiting import until

TAGS = {"customer": "{event.body.customer}", "team": "sales"}
ORDERS = {
    "hook": {"type": "webhook", "path": "in", "auth": "none", "tags": TAGS, "next": "known"},
    "known": {"type": "transform", "value": "{input.customer}"},
}


async def ids(user, **filters):
    return [run["id"] for run in await user.runs(**filters)]


async def settled(user, count):
    async def read():
        runs = await user.runs()
        return len(runs) == count and all(run["ended_at"] for run in runs) and runs

    return await until(read)


def stored(deployment, user):
    with MongoClient(deployment.mongo.url) as client:
        return str([*client["sabar"].runs.find({"org": user.org})]).lower()


async def test_runs_are_found_grouped_and_erased(user, deployment, tmp_path):
    await user.publish(ORDERS)
    for body in ({"customer": "Zoé", "order": "A-1042"}, {"order": "B-1042"}, {"order": "C-7"}):
        ok(await user.hook(json=body | {"token": "hush"}, headers={"X-Shop": "hush"}))
    third, second, first = await settled(user, 3)
    assert (first["tags"], second["tags"]) == (
        {"customer": "Zoé", "team": "sales"},
        {"team": "sales"},
    )
    assert (await user.get(first["id"]))["tags"] == first["tags"]
    assert first["input_start"] == "customer: Zoé · order: A-1042"
    assert "hush" not in stored(deployment, user)
    for filters, expected in (
        ({"q": "1042"}, [second, first]),
        ({"q": "ZOE a-1042", "version": 1, "since": "1h", "until": "today"}, [first]),
        ({"tag": ["team:sales", "Customer: zoé"]}, [first]),
        ({"q": "1042", "error": "missing_value", "node": "known", "replaced": False}, [second]),
        ({"q": third["trace_id"]}, [third]),
        ({"q": f" {second['id']} "}, [second]),
        ({"id": first["id"], "status": "", "q": "", "tag": "", "unknown": "x"}, [first]),
        *(({name: text}, []) for name in ("q", "node", "workflow") for text in ("?!", "\0", "$x")),
        ({"until": "yesterday"}, []),
    ):
        assert await ids(user, **filters) == [run["id"] for run in expected], filters
    for wrong in ({"tag": "sales"}, {"since": "03/04/2026"}, {"since": "1h", "until": "2h"}):
        assert refusal(await user.api.get("/runs", params=wrong)) == (422, "invalid_request")

    [group] = ok(await user.api.get("/runs/failures", params={"tag": "team:sales"}))["items"]
    assert (group["workflow"], group["error"], group["count"]) == ("flow", third["error"], 2)
    issued = ok(await user.api.post("/keys", json={"name": "k", "workflows": ["other"]}))
    limited = {"headers": {"Authorization": f"Bearer {issued['key']}"}}
    assert refusal(await user.api.get("/runs/failures", **limited)) == (403, "forbidden")
    assert ok(await user.api.get("/runs/failures?workflow=other", **limited))["total"] == 0
    assert not ok(await user.api.get(f"/runs?workflow=other&q={first['id']}", **limited))["items"]

    sabar = Terminal(tmp_path, SABAR_URL=user.url, SABAR_API_KEY=user.key)
    listed = await sabar("runs", "list", "-q", "1042", "--tag", "team:sales", "--limit", "1")
    assert listed.out.split("\n")[1].split()[-5:] == [
        *("missing_value", "known", "team:sales", "order:", "B-1042")
    ]
    older = await sabar("runs", "--json", "-q", "1042", "--cursor", listed.err.split()[-1])
    assert [run["id"] for run in older.json["items"]] == [first["id"]]
    grouped = await sabar("runs", "failures", "--since", "1h")
    assert grouped.out.split("\n")[1].split()[:4] == ["2", "flow", "known", "missing_value"]

    fork = ok(await user.api.post(f"/runs/{first['id']}/fork", json={"from_node": "known"}))
    assert await ids(user, tag="customer:zoé") == [fork["id"], first["id"]]
    await user.ended(fork["id"])
    await settled(user, 4)
    for run in (fork, first):
        ok(await user.api.delete(f"/runs/{run['id']}"))
    assert (await ids(user, q="zoe"), "zo" in stored(deployment, user).replace(user.org, "")) == (
        [],
        False,
    )


async def test_a_masked_chat_is_found_by_the_rest_and_says_so(user, deployment):
    hide = {"type": "guardrails", "mode": "mask", "checks": {"pii": True}}
    await user.publish({"chat": {"type": "chat_trigger", "next": "hide"}, "hide": hide})
    turn = await user.run("Order A-7, for awa@example.org", conversation="Visit-1")
    assert await ids(user, q="a-7") == await ids(user, q="Visit-1") == [turn["id"]]
    assert turn["input_start"] == "Order A-7, for •••"
    found = ok(await user.api.get("/runs", params={"q": "awa@example.org"}))
    assert (found["items"], [note["code"] for note in found["notes"]]) == ([], ["masked"])
    ok(await user.api.delete("/workflows/flow/conversations/Visit-1"))
    assert "a-7" not in stored(deployment, user)


async def test_a_voice_note_is_found_by_its_transcript_and_its_sender(author, model):
    model.script = echo
    async with WhatsAppServer() as service:
        service.trigger = service.trigger | {
            "transcribe": {"connection": "openai", "model": "gpt-4o-transcribe"},
            "tags": {"phone": "{event.user.id}"},
        }
        await publish(author, service, chat())
        await service.speak(FIRST, OGG)
        await ended_runs(author, 1)
    [run] = await author.runs(q="hello first person", tag=f"phone:{service.id_of(FIRST)}")
    assert (run["sender"], run["input_start"]) == (FIRST.name, "Hello there")
