"""A decision link never reaches a run, and a notice can do without one."""

import base64
import json
import quopri
import re
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sabar.runtime.security.decision_links import new_decision_token, without_decision_tokens
from tests.access.estate import stored
from tests.support.approvals import BY_MAIL, pending, refunds, run_with_email_notice
from tests.support.chats import chat
from tests.support.provider import Say
from tests.support.user import ok, refusal
from tests.support.waiting import until

PAGE = f"https://sabar.example/decide/org/apr_{'0' * 32}"
SIGNING = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw"
ENCODINGS = {
    "plain": (bytes, bytes),
    "in a rewritten link": (lambda text: quote(text, safe="").encode(), bytes),
    "quoted-printable": (quopri.encodestring, quopri.decodestring),
    "base64": (base64.encodebytes, base64.decodebytes),
    "base64url": (base64.urlsafe_b64encode, base64.urlsafe_b64decode),
}


def secret_of(link):
    return link[-40:]


def is_stored(deployment, user, text):
    found = stored(deployment, {"$or": [{"org": user.org}, {"org": {"$exists": False}}]})
    return any(text.encode() in each for documents in found.values() for each in documents)


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("in_json", [False, True])
def test_a_token_is_blanked_however_it_is_encoded_and_wrapped(encoding, in_json):
    encode, decode = ENCODINGS[encoding]
    for offset in range(80):
        link = f"{PAGE}?token={new_decision_token()}"
        sent = encode(f"{'.' * offset}{link} and the rest".encode())
        sent = json.dumps(sent.decode()).encode() if in_json else sent
        kept = without_decision_tokens(sent)
        text = decode(json.loads(kept).encode() if in_json else kept).decode()
        assert (len(kept), text.endswith("rest")) == (len(sent), True)
        assert "x" * 36 in text


def test_an_earlier_release_s_token_is_blanked():
    kept = without_decision_tokens(f"{PAGE}?token={'a-_' * 14}b.".encode())
    assert kept.decode() == f"{PAGE}?token={'x' * 43}."


@given(st.lists(st.sampled_from(["SabarDecisionToken", "ab12", "\n", "=", "\\", '"', "é", "n"])))
def test_json_stays_json_and_blanking_twice_changes_nothing(pieces):
    kept = without_decision_tokens(json.dumps("".join(pieces)).encode())
    assert len(json.loads(kept)) == len("".join(pieces))
    assert without_decision_tokens(kept) == kept


@given(st.binary())
def test_other_content_is_left_alone(content):
    assert without_decision_tokens(b"?token=" + content) == b"?token=" + content


async def test_a_link_in_a_chat_a_tool_s_answer_or_a_file_reaches_no_run(
    author, mailbox, model, shop, deployment
):
    run, letter, link = await run_with_email_notice(author, mailbox)
    model.script = lambda seen: Say(seen.user)
    await author.publish(chat(), "chat")
    pasted = await author.run(f"Open {link}", "chat", conversation="talk")

    shop.answer = lambda _: {"raw": letter.as_string(), "link": link}
    read = {"type": "http", "connection": "shop", "url": "/inbox"}
    await author.publish({"start": {"type": "manual", "next": "read"}, "read": read}, "reader")
    fetched = await author.run(None, "reader")
    file = ok(await author.api.post("/files", params={"name": "a.txt"}, content=link))
    kept = await author.api.get(f"/files/{file['id']}")

    blanked = link.replace(secret_of(link), "x" * 40)
    assert (pasted["last_output"], kept.text) == (f"Open {blanked}", blanked)
    assert blanked in json.dumps(fetched["last_output"])
    assert not is_stored(deployment, author, secret_of(link))
    assert (await author.anonymous.post(blanked, data={"decision": "approve"})).status_code == 404
    assert (await pending(author, run["id"]))["status"] == "pending"
    assert (await author.anonymous.get(link)).status_code == 200


async def test_a_notice_sent_to_sabar_s_own_webhook_starts_a_run_without_its_link(author):
    address = f"{author.url}/hooks/{author.org}/in"
    await author.connect("pager", "signing", base_url=address, secret=SIGNING)
    await author.publish({"hook": {"type": "webhook", "path": "in", "auth": "none"}}, "paged")
    await author.publish(refunds(notify={"connection": "pager"}))
    await author.run("Refund me")

    [paged] = await until(lambda: author.runs(workflow="paged"))
    output = json.dumps((await author.ended(paged["id"]))["last_output"])
    assert re.search(r"/decide/\S+token=SabarDecisionTokenx{40}", output)


async def test_with_sign_in_a_mail_links_to_the_web_app_and_no_token_is_made(
    author, mailbox, deployment
):
    await author.publish(refunds(notify=BY_MAIL | {"sign_in": True}))
    asked = await pending(author, (await author.run("Refund me"))["id"])
    [letter] = await until(lambda: mailbox.letters)

    text = letter.get_content()
    assert re.findall(r"http\S+", text) == [
        f"{author.url}/approvals?request={asked['id']}&org={author.org}"
    ]
    assert "forward" not in text
    assert b"digest" not in stored(deployment, {"_id": asked["id"]})["approvals"][0]


async def test_a_mail_to_what_is_no_address_is_refused(author, mailbox):
    notify = {"connection": "mail", "to": "finance"}
    ok(await author.save(refunds(notify=notify)))
    published = await author.api.post("/workflows/flow/publish")
    usual = await author.api.put("/approval-notices", json={"notify": notify})
    assert (refusal(published)[0], refusal(usual)[0]) == (422, 422)
    assert "'finance' is not an e-mail address" in published.json()["detail"]


@pytest.mark.parametrize("before", range(256 * 1024 - 30, 256 * 1024 + 1, 3))
def test_a_token_is_found_wherever_the_search_cuts_a_large_value(before):
    token = new_decision_token().encode()

    assert token not in without_decision_tokens(b" " * before + token + b" " * 100)
