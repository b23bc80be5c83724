"""The WhatsApp channel, against a stand-in for Meta's server."""

import json

import pytest

from tests.channels.contract import ChannelContract, echo, ended_runs, messages, publish, texts
from tests.channels.service import FIRST, SECOND
from tests.channels.whatsapp_server import DAY, VERIFY_TOKEN, WhatsAppServer, notification
from tests.support.chats import chat
from tests.support.flows import EXAMPLES
from tests.support.provider import Call, Say, in_order
from tests.support.provider.audio import OGG
from tests.support.user import ok
from tests.support.waiting import until


@pytest.fixture
async def service():
    async with WhatsAppServer() as server:
        yield server
    assert server.dropped == []


class TestWhatsApp(ChannelContract):
    pass


async def test_the_handshake_needs_the_verify_token(author, service):
    await publish(author, service, chat())
    url = f"{author.hooks_url}/hooks/{author.org}/in"
    asked = {"hub.mode": "subscribe", "hub.challenge": "1158201444"}

    answer = await author.anonymous.get(url, params=asked | {"hub.verify_token": VERIFY_TOKEN})
    assert (answer.status_code, answer.text) == (200, "1158201444")
    assert answer.headers["content-type"].startswith("text/plain")
    for wrong in ({}, {"hub.verify_token": "é"}):
        assert (await author.anonymous.get(url, params=asked | wrong)).status_code == 403


async def test_the_connections_test_names_the_number_or_the_fault(user, service):
    await service.connect(user)
    assert "+1 555-010-0000" in str(
        ok(await user.api.post("/connections/whatsapp/test?details=true"))
    )
    fields = {"phone_number_id": 1, "base_url": service.url, "secret": "expired-token"}
    await user.connect("old", "whatsapp", **fields)
    assert "refused the access token" in (await user.api.post("/connections/old/test")).text


async def test_a_batch_is_taken_in_order_without_reactions_or_other_numbers(author, model, service):
    model.script = echo
    await publish(author, service, chat())
    batch = notification(
        service.message(FIRST, "text", {"body": "second"}),
        service.message(FIRST, "reaction", {"message_id": "wamid.1", "emoji": "👍"}),
        service.message(FIRST, "text", {"body": "first"}, age=5),
    )
    other = notification(service.message(SECOND, "text", {"body": "other"}), number="7")
    await service.redeliver(batch | {"entry": other["entry"] + batch["entry"]})

    assert await texts(service, FIRST, 2) == ["You said first", "You said second"]
    assert len(await ended_runs(author, 2)) == 2


async def test_someone_who_hides_their_number_is_answered_by_their_id(author, model, service):
    model.script = echo
    await publish(author, service, chat())
    value, hidden = service.message(FIRST, "text", {"body": "hello"}), "SN.13491208655302741918"
    service.heard[hidden] = service.heard[value["messages"][0].pop("from")]
    value["messages"][0]["from_user_id"] = hidden
    await service.redeliver(notification(value))

    await ended_runs(author, 1)
    assert [(to, sent.text) for to, _, sent in service.taken] == [(hidden, "You said hello")]


async def test_a_failed_delivery_is_a_failed_run_that_names_the_message(author, model, service):
    model.script = echo
    await publish(author, service, chat())
    await service.say(FIRST, "hello")
    [first] = await ended_runs(author, 1)
    errors = [{"code": 131026, "title": "Message undeliverable"}]
    for _ in range(2):
        await service.redeliver(service.status("failed", errors=errors))

    _, report = await ended_runs(author, 2)
    error = (await author.get(report["id"]))["error"]
    assert error["code"] == "not_delivered"
    reply = ok(await author.api.get(f"/runs/{first['id']}/steps"))["items"][-1]
    assert reply["output"]["parsed"]["messages"][0] in error["message"]
    assert (await author.get(first["id"]))["outputs"]["chat"]["raw"] == "hello"
    assert "(#131026) Message undeliverable" in error["message"]
    assert (len(model.requests), len(service.taken)) == (1, 1)


async def test_a_file_that_cannot_be_had_is_named_and_the_token_stays_home(
    author, model, shop, service
):
    model.script = echo
    await publish(author, service, chat())
    await service.write(FIRST, "image", {"id": "404", "mime_type": "image/jpeg"})
    await ended_runs(author, 1)
    service.media_host = shop.url
    await service.say(FIRST, "here", {"order.pdf": b"%PDF"})

    await texts(service, FIRST, 2)
    assert "'image.jpg' did not arrive" in model.requests[0].user
    assert "'order.pdf' did not arrive" in model.requests[1].user
    assert shop.received == []


async def test_a_late_answer_fails_clearly_until_the_person_writes_again(author, model, service):
    model.script = echo
    await publish(author, service, chat())
    late = await service.write(FIRST, "text", {"body": "late"}, age=DAY + 60)
    [run] = await ended_runs(author, 1)
    assert (await author.get(run["id"]))["error"]["code"] == "window_closed"

    await service.say(FIRST, "again")
    await ended_runs(author, 2)
    await service.redeliver(late)
    ok(await author.api.post(f"/runs/{run['id']}/retry"))
    await until(lambda: any(sent.text == "You said late" for *_, sent in service.taken))


async def test_a_late_answer_goes_whole_by_the_template(author, model, service):
    words = [f"w{number}" for number in range(400)]
    model.script = lambda _: Say("Your order:\n\n" + " ".join(words))
    service.fields = {"template": "follow_up"}
    await publish(author, service, chat())
    await service.write(FIRST, "text", {"body": "late"}, age=3 * DAY)

    [run] = await ended_runs(author, 1)
    assert run["status"] == "succeeded"
    assert {body["type"] for _, body, _ in service.taken} == {"template"}
    assert " ".join(await texts(service, FIRST, 3)) == "Your order: | " + " ".join(words)


async def test_the_shop_example_takes_a_spoken_order_that_the_customer_confirms(
    author, model, shop, service
):
    model.hear = lambda _: "Two sabars, please"
    ordered = Call("order", {"product": "sabar", "quantity": 2})
    model.script = in_order(Call("search", {"words": "sabar"}), ordered, Say("It is **ordered**."))
    service.trigger["path"] = "shop/whatsapp"
    await service.connect(author)
    source = (EXAMPLES / "whatsapp-shop.yaml").read_bytes()
    ok(await author.api.put("/workflows/whatsapp-shop", content=source))
    ok(await author.api.post("/workflows/whatsapp-shop/publish"))
    await service.speak(FIRST, OGG)

    [asked] = await messages(service, FIRST, 1)
    assert (model.requests[0].user, len(shop.received)) == ("Two sabars, please", 1)
    await service.press(FIRST, asked.buttons["Approve"])
    await ended_runs(author, 1)
    order = {"product": "sabar", "quantity": 2, "customer": service.id_of(FIRST)}
    assert json.loads(shop.received[1].body) == order
    assert "It is *ordered*." in [each.text for each in await service.read(FIRST)]
