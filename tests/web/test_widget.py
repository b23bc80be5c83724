"""The widget on another site, whose frame is refused cookies and storage."""

import time
from contextlib import asynccontextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest
from aiohttp import web
from playwright.async_api import expect

from tests.api.test_speakers import ECHO
from tests.support.chats import Gate, chat
from tests.support.provider import Draw, Say, Wait, in_order
from tests.support.tools import ToolServer
from tests.support.waiting import until
from tests.support.widget import documented_signer, publish_embedded, signed
from tests.web.screens import look_over, say, watched
from tests.web.test_chat import picture

# As browsers do where third-party cookies are blocked.
NO_STORAGE = """if (parent !== window) for (const name of ["localStorage", "sessionStorage"])
    Object.defineProperty(window, name, {get() { throw new DOMException("Refused") }})"""
STYLE = """body { font: 18px Georgia; margin: 3em; transform: scale(1) } * { letter-spacing: 1px }
button, dialog, iframe, svg, html > :not(body) { display: none !important }"""
LOOKS = """[...document.querySelectorAll("html, body, main, main *")].map((each) => {
    const style = getComputedStyle(each);
    const values = [...style].map((name) => style.getPropertyValue(name));
    return [each.getBoundingClientRect().toJSON(), values];
})"""


class Site:
    """A shop with a strict policy and careless styles. `identity` gives its user's token."""

    def __init__(self, user):
        self.sabar, self.frame = user.url, f"{user.url}/embed/{user.org}/flow"
        self.attributes, self.language, self.identity = "", "en", lambda: None

    def answer(self, request):
        if request.path == "/identity":
            token = self.identity()
            return web.Response(text=token, status=200 if token else 401)
        if request.path == "/style.css":
            return web.Response(text=STYLE, content_type="text/css")
        tag = f'<script src="{self.frame}/widget.js" {self.attributes} defer></script>'
        page = f"""<!doctype html><html lang={self.language}><title>Shop</title>
            <meta name=viewport content="width=device-width"><link rel=stylesheet href=/style.css>
            <main><h1>Drums of Dakar</h1><a href=/next>Next</a></main>"""
        policy = f"default-src 'self'; script-src {self.sabar}; frame-src {self.sabar}"
        return web.Response(
            text=page + tag * (request.path != "/plain"),
            content_type="text/html",
            headers={"Content-Security-Policy": policy},
        )


@pytest.fixture
async def site(user):
    made = Site(user)
    async with ToolServer(made.answer) as server:
        made.url = f"http://shop.site.test:{server.port}"
        yield made


@asynccontextmanager
async def visiting(chromium, site, **options):
    async with watched(chromium, site.url, [site.sabar], **options) as page:
        await page.add_init_script(NO_STORAGE)
        yield page, page.frame_locator("iframe")
        assert await page.context.cookies() == []


def button(place, name):
    return place.get_by_role("button", name=name)


async def look_in_frame(page, name):
    shown = {"emulate_media": page.emulate_media, "screenshot": page.screenshot}
    await look_over(SimpleNamespace(evaluate=page.frames[1].evaluate, **shown), name)


async def test_a_visitor_chats_by_keyboard_with_files_across_page_loads(
    chromium, site, author, model
):
    nodes = chat(uses={"model": "mini", "tools": ["draw"]}) | {"draw": {"type": "image_generation"}}
    await publish_embedded(author, nodes, site.url)
    halfway = Gate()
    model.script = in_order([Say("One moment, "), Wait(halfway), Draw(picture()), Say("here.")])
    async with visiting(chromium, site) as (page, panel):
        await page.goto("/plain")
        looks = await page.evaluate(LOOKS)
        await page.goto("/")
        await look_over(page, "widget-closed")
        assert (len(page.frames), await page.evaluate("localStorage.length")) == (1, 0)
        for key in ("Tab", "Tab", "Enter"):
            await page.keyboard.press(key)
        field, thread = panel.get_by_role("textbox"), panel.get_by_role("log")
        await expect(field).to_be_focused()
        assert await page.evaluate(LOOKS) == looks
        note = {"name": "note.txt", "mimeType": "text/plain", "buffer": b"Goat skin"}
        await panel.locator("input[type=file]").set_input_files(note)
        visited = await page.evaluate("history.length")
        await page.keyboard.type("Hello\n")
        await expect(thread).to_contain_text("One moment,")
        assert await page.evaluate("history.length") == visited
        await page.keyboard.type("And the price?")

        await page.get_by_role("link", name="Next").click()
        await expect(field).to_have_value("And the price?")
        assert await page.evaluate("document.activeElement.tagName") == "BODY"
        halfway.set()
        await expect(thread).to_contain_text("here.")
        await expect(thread.locator("img")).to_have_js_property("naturalWidth", 160)
        async with page.expect_download() as download:
            await thread.get_by_role("link", name="note.txt").click()
        assert Path(await (await download.value).path()).read_bytes() == b"Goat skin"  # noqa: ASYNC240
        await look_in_frame(page, "widget-open")

        await button(panel, "Conversations").click()
        await expect(panel.get_by_role("dialog")).to_contain_text("Hello")
        await page.keyboard.press("Escape")
        await expect(panel.get_by_role("dialog")).to_have_count(0)
        await expect(field).to_be_visible()
        await page.keyboard.press("Escape")
        await expect(button(page, "Open the chat")).to_be_focused()


async def test_a_signed_person_is_renewed_and_hidden_from_the_next(
    chromium, site, user, monkeypatch
):
    await publish_embedded(user, ECHO, site.url)
    sign = documented_signer(monkeypatch)
    site.attributes = 'data-identity-url="/identity"'
    site.identity = lambda: sign("7", "Awa", "awa@x.test")
    async with visiting(chromium, site) as (page, panel):
        addresses = []
        page.on("request", lambda request: addresses.append(request.url))
        await page.goto("/")
        await button(page, "Open the chat").click()
        field, thread = panel.get_by_role("textbox"), panel.get_by_role("log")
        await say(panel, "Who am I?")
        await expect(thread).to_contain_text("awa@x.test")

        async def hold(token):
            """Leave the chat with this token, and the site's address for the next."""
            await page.evaluate(
                """(token) => new Promise((given) => SabarChat.identify(() => {
                    const first = token;
                    token = null;
                    setTimeout(given);
                    return first ?? fetch("/identity").then((r) => (r.ok ? r.text() : null));
                }))""",
                token,
            )

        await field.fill("Still me?")
        site.identity = lambda: sign("7", "Awa Diop", "awa@x.test")
        await hold(signed("7", lasts=-1))
        await button(panel, "Send").click()
        await expect(thread).to_contain_text("Awa Diop")

        await field.fill("My secret")
        site.identity = lambda: sign("8", "Ben", "ben@x.test")
        await page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
        await expect(thread).to_contain_text("How can I help?")
        await expect(field).to_have_value("")
        assert "secret" not in await page.evaluate("JSON.stringify(sessionStorage)")
        site.identity = lambda: None
        await page.reload()
        await expect(thread).to_contain_text("How can I help?")
        site.identity = lambda: sign("7", "Awa", "awa@x.test")
        await page.evaluate("localStorage.clear(), sessionStorage.clear(), SabarChat.close()")
        await page.reload()
        await button(page, "Open the chat").click()
        await expect(thread).to_contain_text("Still me?")
        kept = await page.evaluate("JSON.stringify([localStorage, sessionStorage])")
        assert "eyJ" not in kept + "".join(addresses)


async def test_an_answer_goes_on_when_the_identity_expires_halfway(chromium, site, author, model):
    await publish_embedded(author, chat(), site.url, "identified")
    halfway, given = Gate(), []
    model.script = in_order([Say("One moment, "), Wait(halfway), Say("here.")])
    site.attributes = 'data-identity-url="/identity"'
    site.identity = lambda: (
        given.append(time.time()) or signed(lasts=600 if halfway.is_set() else 2)
    )
    async with visiting(chromium, site) as (page, panel):
        await page.goto("/")
        await button(page, "Open the chat").click()
        await say(panel, "Hello")
        await expect(panel.get_by_role("log")).to_contain_text("One moment,")
        await until(lambda: time.time() > given[-1] + 2.1)
        halfway.set()
        await expect(panel.get_by_role("log")).to_contain_text("One moment, here.")
        await expect(panel.get_by_role("alert")).to_have_count(0)


async def test_a_phone_in_french_needs_an_identity_and_keeps_the_text(chromium, site, user):
    await publish_embedded(user, ECHO, site.url, "identified")
    site.language = "fr-SN"
    phone = {"viewport": {"width": 390, "height": 844}, "is_mobile": True, "has_touch": True}
    async with visiting(chromium, site, **phone) as (page, panel):

        async def arrive(token):
            site.attributes = f'data-identity="{token}"'
            await page.goto("/")
            await button(page, "Ouvrir le chat").tap()

        field, alert = panel.get_by_role("textbox"), panel.get_by_role("alert")
        await arrive("")
        await expect(alert).to_contain_text("Connectez-vous")
        await arrive(signed(secret="x" * 64))
        await expect(alert).to_contain_text("pas signée")
        await look_in_frame(page, "widget-forged")
        await arrive(signed())
        await field.fill("Bonjour")
        await page.evaluate("(token) => SabarChat.identify(token)", signed(exp=time.time() - 1))
        await expect(alert).to_contain_text("Rechargez la page")
        await arrive(signed(name="Awa"))
        await expect(field).to_have_value("Bonjour")
        await field.tap()  # Send lies where the launcher was, and a double tap is ignored.
        await button(panel, "Envoyer").tap()
        await expect(panel.get_by_role("log")).to_contain_text("Awa")
        box = await page.locator("iframe").bounding_box()
        assert box == {"x": 0, "y": 0, **phone["viewport"]}
        await look_in_frame(page, "widget-phone")
        await button(panel, "Fermer le chat").tap()
        await page.get_by_role("link", name="Next").tap()


async def test_another_origin_gets_no_launcher_no_frame_and_no_hearing(chromium, site, user):
    await publish_embedded(user, ECHO, site.url)
    page = await (await chromium.new_context()).new_page()
    async with page.expect_console_message(lambda line: "to the origins" in line.text):
        await page.goto(site.url.replace("shop", "other"))
    await expect(page.locator("sabar-chat")).to_have_count(0)
    frame = "(src) => document.body.append(Object.assign(document.createElement('iframe'), {src}))"
    async with page.expect_console_message(lambda line: "frame-ancestors" in line.text):
        await page.evaluate(frame, site.frame)

    # With no frame around it, the page is its own parent, and its own origin is not listed.
    await page.goto(site.frame)
    heard = await page.evaluate(
        """() => new Promise((done) => {
            const heard = [];
            onmessage = ({data}) => {
                heard.push(data.type);
                if (data.type === "start") postMessage({type: "last"}, "*");
                if (data.type === "last") done(heard);
            };
            postMessage({type: "start", visitor: "a".repeat(64), identity: null}, "*");
        })"""
    )
    assert heard == ["start", "last"]
