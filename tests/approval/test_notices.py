"""Notices of a request, and the page that their link leads to."""

import json
import re

import pytest
from aiohttp import web
from standardwebhooks import Webhook

from tests.support.approvals import BY_MAIL, pending, refunds, request, run_with_email_notice
from tests.support.provider import Call, Say
from tests.support.tools import ToolServer
from tests.support.user import ok, refusal
from tests.support.waiting import until

SECRET = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw"


async def test_a_mail_links_to_a_page_where_only_a_post_decides(author, mailbox, shop):
    run, letter, link = await run_with_email_notice(author, mailbox)
    assert (letter["To"], mailbox.logins) == ("lead@example.com", [(b"sabar", b"mail-password")])
    assert '"amount": 30' in letter.get_content()

    page = await author.anonymous.get(f"{link}&decision=approve")
    assert (page.status_code, "refund" in page.text) == (200, True)
    asked = await pending(author, run["id"])
    assert asked["status"] == "pending"

    wrong = await author.anonymous.post(link, data={"decision": "approve", "arguments": "{"})
    assert (wrong.status_code, "<form" in wrong.text) == (400, True)
    form = {"decision": "approve", "arguments": '{"amount": 9}', "comment": ""}
    assert "Approved by lead@example.com" in (await author.anonymous.post(link, data=form)).text
    await author.ended(run["id"])
    assert (await author.anonymous.post(link, data=form)).status_code == 409
    assert shop.paths == ["/refunds/9"]


async def test_emptied_arguments_approve_nothing_and_an_edit_is_shown_beside_them(author, mailbox):
    run, _, link = await run_with_email_notice(
        author, mailbox, parameters={"properties": {"amount": {}}}
    )
    for emptied in ("", " \r\n", "null"):
        page = await author.anonymous.post(link, data={"decision": "approve", "arguments": emptied})
        assert (page.status_code, "arguments are empty" in page.text) == (422, True)
        assert "amount&quot;: 30" in page.text
    assert (await pending(author, run["id"]))["status"] == "pending"
    form = {"decision": "approve", "arguments": '{"amount": 9}'}
    page = (await author.anonymous.post(link, data=form)).text
    assert re.search(r"Original arguments.*: 30.*Approved arguments.*: 9", page, re.S)


async def test_the_page_is_in_the_browser_s_language(author, mailbox):
    _, _, link = await run_with_email_notice(author, mailbox)
    french = {"Accept-Language": "fr"}
    page = (await author.anonymous.get(link, headers=french)).text
    for words in ("lang=fr", "demande à exécuter refund", "value=approve>Approuver", "<dt>Outil"):
        assert words in page
    form = {"decision": "approve", "arguments": "{"}
    assert "pas du JSON" in (await author.anonymous.post(link, data=form, headers=french)).text
    decided = await author.anonymous.post(link, data={"decision": "reject"}, headers=french)
    assert "Refusée par lead@example.com" in decided.text


async def test_a_mail_is_in_the_language_of_its_notice(author, mailbox):
    await author.publish(refunds(notify=BY_MAIL | {"language": "fr"}))
    await author.run("Refund me")
    [letter] = await until(lambda: mailbox.letters)
    assert letter["Subject"] == "[Sabar] flow demande à exécuter refund"
    text = letter.get_content()
    for words in ("ne le transférez pas", "Outil\u00a0: refund", '"amount": 30'):
        assert words in text
    assert (await author.anonymous.get(re.search(r"http\S+", text)[0])).status_code == 200


async def test_a_link_with_another_token_shows_and_decides_nothing(author, mailbox):
    run, _, link = await run_with_email_notice(author, mailbox)
    for url in (link[:-2], link.partition("?")[0]):
        assert (await author.anonymous.get(url)).status_code == 404
        assert (await author.anonymous.post(url, data={"decision": "approve"})).status_code == 404
    assert (await pending(author, run["id"]))["status"] == "pending"


async def test_what_a_model_wrote_stays_text_in_the_page(author, mailbox, model):
    note = "</textarea><script>alert(1)</script>\u202e"
    model.script = lambda seen: (
        Say("Done") if seen.tool_results else Call("refund", {"amount": 1, "note": note})
    )
    _, _, link = await run_with_email_notice(
        author, mailbox, parameters={"properties": {"amount": {}}}
    )
    page = await author.anonymous.get(link)
    assert ("<script" in page.text, "\u202e" in page.text) == (False, False)
    assert "&lt;script&gt;" in page.text
    assert "default-src 'none'" in page.headers["content-security-policy"]


@pytest.mark.parametrize(
    ("allowance", "cause"),
    [({"http": True}, "private address"), ({"private": True}, "STARTTLS")],
)
async def test_mail_keeps_to_the_egress_policy(author, mailbox, allowance, cause):
    await author.allow("mail", allowance)
    await author.publish(refunds(notify=BY_MAIL))
    asked = await pending(author, (await author.run("Refund me"))["id"])

    async def error():
        return (await request(author, asked["id"]))["notices"][0]["error"]

    assert cause in await until(error)
    assert (mailbox.letters, mailbox.logins) == ([], [])


async def test_a_signed_webhook_is_sent_again_until_it_is_taken(author):
    async with ToolServer() as hook:
        hook.answer = lambda _: {} if hook.received[1:] else web.Response(status=503)
        await author.connect("pager", "signing", base_url=f"{hook.url}/in", secret=SECRET)
        ok(await author.api.put("/approval-notices", json={"notify": {"connection": "pager"}}))
        await author.publish(refunds())
        run = await author.run("Refund me")
        await until(lambda: hook.received[1:])
    first, second = hook.received
    assert first.headers["webhook-id"] == second.headers["webhook-id"]
    data = Webhook(SECRET).verify(second.body, second.headers)["data"]
    assert (data["run_id"], data["arguments"]) == (run["id"], {"amount": 30})
    assert (await author.anonymous.get(json.loads(first.body)["data"]["link"])).status_code == 200


async def test_publishing_refuses_a_mail_to_nobody(author, mailbox):
    ok(await author.save(refunds(notify={"connection": "mail"})))
    response = await author.api.post("/workflows/flow/publish")
    assert refusal(response) == (422, "invalid_workflow")
    assert "`to`" in response.json()["detail"]
