"""A hosted form, over HTTP. tests/web/test_hosted_form.py fills one in with a browser."""

import asyncio
import re

from tests.support.user import ok
from tests.support.waiting import until

NAME = {"name": "name", "required": True}
KEEP = {"type": "set_state", "values": {"answers": "{input}"}}


async def opened(user, *fields, then=KEEP, **settings):
    """Publish a form, and give the inputs that its page adds."""
    form = {"type": "form_trigger", "path": "in", "title": "Join", "fields": fields, "next": "then"}
    await user.publish({"form": form | settings, "then": then})

    async def inputs():
        page = await visit(user)
        is_current = all(f'name="{each["name"]}"' in page.text for each in fields)
        return is_current and dict(re.findall(r'name="(_\w+)" value="([^"]*)"', page.text))

    return await until(inputs)


def visit(user, query=""):
    return user.anonymous.get(f"{user.url}/hooks/{user.org}/in{query}")


def send(user, page, files=None, **answers):
    return user.hook(data=page | answers, files=files, follow_redirects=True)


async def test_sending_twice_gives_one_run_and_another_answer_gives_another(user):
    page = await opened(user, NAME, {"name": "cv", "type": "file"})
    assert "Up to 10 MB in all" in (await visit(user)).text
    files = {"cv": ("cv.txt", b"one")}
    sent = await asyncio.gather(*(send(user, page, files, name="Awa") for _ in range(3)))
    assert {(each.status_code, each.url) for each in sent} == {(200, sent[0].url)}
    assert "Thank you" in (await visit(user, f"?{sent[0].url.query.decode()}")).text
    assert len(await user.runs()) == 1
    await send(user, page, {"cv": ("cv.txt", b"two")}, name="Awa")
    await send(user, page | {"_page": "another"}, files, name="Awa")
    assert len(await user.runs()) == 3
    assert (await visit(user, "?_sent=guess")).status_code == 404


async def test_a_form_that_changed_is_shown_again_with_what_was_typed(user):
    old = await opened(user, NAME)
    new = await opened(user, NAME, {"name": "city"})
    refused = await send(user, old, name='"><b>Awa')
    assert (refused.status_code, "has changed since" in refused.text) == (409, True)
    assert 'value="&quot;&gt;&lt;b&gt;Awa"' in refused.text
    assert (new["_form"] in refused.text, await user.runs()) == (True, [])


async def test_the_limits_are_said_in_a_page(user):
    page = await opened(user, NAME, rate_limit={"per_caller": 2, "window": "1h"})
    large = await send(user, page, {"cv": ("cv.txt", b"x" * 11_000_000)}, name="Awa")
    assert (large.status_code, "too large" in large.text) == (413, True)
    assert (await send(user, page, name="Awa")).status_code == 200
    limited = await send(user, page, name="Bo")
    assert (limited.status_code, 'value="Bo"' in limited.text) == (429, True)
    assert int(limited.headers["retry-after"]) > 0
    assert ((await visit(user)).status_code, len(await user.runs())) == (200, 1)


async def test_a_body_that_no_page_sent_starts_no_run(user):
    page = await opened(user, {"name": "cv", "type": "file", "required": True})
    described = {"file": "0" * 32, "name": "a", "content_type": "text/plain", "size": 1}
    assert (await user.hook(json=page | {"cv": described})).status_code == 422
    assert (await user.hook(content=b"\xff")).status_code == 409
    torn = {"content-type": "multipart/form-data; boundary=x"}
    assert (await user.hook(content=b"--x\r\n", headers=torn)).status_code == 400
    assert await user.runs() == []


async def test_a_link_that_lacks_a_required_value_says_so_at_once(user):
    form = {"type": "form_trigger", "path": "in", "title": "T", "next": "keep"}
    fields = [{"name": "order", "type": "hidden", "required": True}]
    await user.publish({"form": form | {"fields": fields}, "keep": KEEP})
    assert "link to this form is incomplete" in (await visit(user)).text
    assert 'name="order" value="A-1"' in (await visit(user, "?order=A-1")).text


async def test_the_answer_is_shown_as_text(user):
    respond = {"type": "respond", "body": "<i>Hello</i> {input.name}", "escape": "none"}
    page = await send(user, await opened(user, NAME, then=respond), name="Awa")
    assert "&lt;i&gt;Hello&lt;/i&gt; Awa" in page.text
    assert page.headers["content-security-policy"].startswith("default-src 'none'; style-src 'sha")
    run = await user.ended((await user.runs())[0]["id"])
    ok(await user.api.delete(f"/runs/{run['id']}"))
    assert (await user.anonymous.get(page.url)).status_code == 404


async def test_a_failure_keeps_its_cause_to_itself(user):
    fail = {"type": "fail", "message": "The ledger is down"}
    page = await send(user, await opened(user, NAME, then=fail, shows="answer"), name="Awa")
    assert ("no reply could be" in page.text, "ledger" in page.text) == (True, False)


async def test_a_slow_answer_can_be_fetched_later(user, shop):
    ready = asyncio.Event()

    async def answer(_):
        await ready.wait()
        return {"total": 42}

    shop.answer = answer
    await user.connect("shop", "http", base_url=shop.url)
    step = {"type": "http", "connection": "shop", "url": "/"}
    page = await opened(user, NAME, then=step, shows="answer", timeout=0.1)
    waiting = await send(user, page, name="Awa")
    assert "not ready yet" in waiting.text
    ready.set()
    await user.ended((await user.runs())[0]["id"])
    assert "total&quot;:" in (await user.anonymous.get(waiting.url)).text


async def test_a_browser_gets_one_plain_page_wherever_there_is_no_form(user):
    await user.connect("app", "slack", base_url="http://127.0.0.1:9", secret="xoxb-dummy")
    hook = {"type": "webhook", "path": "hook", "auth": "none", "next": "keep"}
    slack = {"type": "slack_trigger", "connection": "app", "path": "slack", "next": "keep"}
    form = {"type": "form_trigger", "path": "in", "title": "Join", "fields": [NAME], "next": "keep"}
    await user.publish({"hook": hook, "slack": slack, "form": form, "keep": KEEP})

    async def browse(path, method="GET"):
        accept = {"Accept": "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8"}
        url = f"{user.url}/hooks/{user.org}/{path}"
        page = await user.anonymous.request(method, url, headers=accept)
        return page.status_code, page.headers.get("allow"), page.text

    status, _, text = missing = await browse("typo")
    assert (status, "<h1>There is no form at this address</h1>" in text) == (404, True)
    for path in ("hook", "slack", "@app", "@none"):
        assert await browse(path) == missing
    assert await browse("unpublished", "POST") == missing
    assert (await browse("in"))[0] == 200
    assert (await visit(user, "-typo")).status_code == 405
