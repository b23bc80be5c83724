"""The list of workflows, and the editor's canvas, saving and publishing."""

import re

from playwright.async_api import expect

from tests.support.browser import PASSWORD, Browser
from tests.support.user import ok
from tests.web.canvas import button, drag, from_menu, middle, node, pick, saved_nodes, saved_source
from tests.web.screens import look_over

FILE = """\
# Greets <b>whoever</b> calls.
format: 1
name: flow
nodes:
  hook: {type: webhook, path: in, auth: none, respond: result, next: greet}
  greet:
    type: transform   # the greeting
    value: Hello
    next: shout
  shout:
    type: transform
    value: '{outputs.greet.raw}!'
"""


async def test_an_agent_is_linked_with_the_pointer_and_wrong_links_are_refused(page, user):
    await user.connect("openai", "openai", secret="key", base_url=f"{user.url}/no-provider")
    await page.goto("/")
    await expect(page.get_by_text("No workflow yet")).to_be_visible()
    await page.get_by_role("button", name="New agent").click()
    await page.get_by_label("Name").fill("flow")
    await page.keyboard.press("Enter")
    await expect(node(page, "model")).to_contain_text("Model: is required")
    await button(page, "Publish").click()
    await expect(page.get_by_role("dialog").get_by_role("listitem")).to_have_count(1)
    await page.keyboard.press("Escape")
    await look_over(page, "editor-new")

    await button(page, "Link from agent: Tools").locator(".more").click()
    await expect(page.get_by_role("option", name="Memory")).to_have_count(0)
    await look_over(page, "editor-palette")
    await pick(page, "mcp", "mcp-tool")
    await button(page, "Add a node").click()
    await pick(page, "chat model", "chat-model")
    await button(page, "Fit to the screen").click()
    for handle, target, reason in [
        ("agent: Tools", "memory", "“memory” is the wrong kind of block for the Tools input"),
        ("agent: Model", "chat-model", "The Model input takes only 1"),
        ("chat", "model", "“model” is a resource, not a step"),
        ("agent", "chat", "“chat” is a trigger"),
    ]:
        await drag(page, button(page, f"Link from {handle}"), node(page, target))
        await expect(page.get_by_text(reason)).to_be_visible()
    uses = {"model": "model", "memory": "memory", "tools": ["mcp-tool"]}
    assert (await saved_nodes(page, user))["agent"]["uses"] == uses

    await page.get_by_label("Link from agent to model").press("Enter")
    await button(page, "Remove the link").click()
    await expect(node(page, "agent")).to_contain_text("needs a model")
    inlet = node(page, "chat-model").locator(".diamond")
    await drag(page, button(page, "Link from agent: Model"), inlet)
    await drag(page, button(page, "Link from agent"), (900, 160))
    await pick(page, "if", "if")
    before = await saved_nodes(page, user)
    assert (before["agent"]["uses"]["model"], before["agent"]["next"]) == ("chat-model", "if")
    dashes = "path => getComputedStyle(path).strokeDasharray"
    for ends, is_solid in (("chat to agent", True), ("agent to memory", False)):
        path = page.get_by_label(f"Link from {ends}").locator("path").first
        assert (await path.evaluate(dashes) == "none") is is_solid

    x, y = await middle(node(page, "chat"))
    await drag(page, node(page, "chat"), (x, y - 120))
    moved = await saved_nodes(page, user)
    assert moved["chat"]["position"][1] < before["chat"]["position"][1]
    await button(page, "Undo").click()
    assert await saved_nodes(page, user) == before
    await button(page, "Redo").click()
    assert await saved_nodes(page, user) == moved
    await button(page, "Tidy up").click()
    assert "position" not in await saved_source(page, user)
    await look_over(page, "editor-errors")


async def test_a_file_is_imported_edited_by_keyboard_published_and_rolled_back(page, user):
    async def exported():
        async with page.expect_download() as download:
            await from_menu(page, "More actions", "Export as YAML")
        return (await (await download.value).path()).read_bytes().decode()

    async def published(version):
        dialog = page.get_by_role("dialog", name=f"Version {version} is published")
        await expect(dialog).to_contain_text(f"{user.url}/hooks/{user.org}/in")
        await button(dialog, "Close").click()
        return ok(await user.hook())["last_output"]

    await page.goto("/workflows")
    windows = FILE.replace("\n", "\r\n")
    for text in ("nodes: [", f"\ufeff{windows}"):
        async with page.expect_file_chooser() as chooser:
            await page.get_by_role("button", name="Import a file").click()
        file = {"name": "a.yaml", "mimeType": "text/plain", "buffer": text.encode()}
        await (await chooser.value).set_files(file)
        await expect(page.get_by_text(re.compile("at line 1|^Create$")).first).to_be_visible()
    await button(page, "Create").click()
    assert await exported() == windows
    await button(page, "Publish").click()
    assert await published(1) == "Hello!"

    keys = page.keyboard
    await keys.press("Control+k")
    await pick(page, "greet", "greet")
    await keys.press("Enter")
    await expect(page.get_by_role("tabpanel", name="Settings")).to_be_focused()
    await keys.press("Escape")
    await expect(node(page, "greet")).to_be_focused()
    await keys.press("F2")
    await page.get_by_label("Node id").fill("shout")
    await keys.press("Enter")
    await expect(page.get_by_text("Another node has this id")).to_be_visible()
    await page.get_by_label("Node id").fill("salut à tous")
    await keys.press("Enter")
    await expect(node(page, "salut à tous")).to_be_focused()
    await keys.press("/")
    await pick(page, "shout", "shout")
    await keys.press("Control+c")
    await keys.press("Control+v")
    await expect(node(page, "shout-2")).to_be_focused()
    await keys.press("/")
    await pick(page, "shout", "shout")
    await keys.press("Tab")
    await keys.press("Enter")
    await pick(page, "shout-2", "shout-2")
    before = await saved_nodes(page, user)
    assert before["shout"]["next"] == "shout-2"
    assert before["shout-2"]["value"] == "{outputs.salut à tous.raw}!"
    await keys.press("ArrowRight")
    assert (await saved_nodes(page, user))["shout-2"]["position"] > before["shout-2"]["position"]
    await keys.press("Delete")
    assert "next" not in (await saved_nodes(page, user))["shout"]
    await keys.press("Control+z")
    source = await saved_source(page, user)
    assert source.startswith("# Greets <b>")
    assert "# the greeting" in source

    await button(page, "YAML").click()
    yaml = page.get_by_role("textbox", name="The workflow as YAML")
    await yaml.fill(f"{source}  [")
    await expect(page.get_by_text("Not applied:")).to_be_visible()
    await look_over(page, "editor-yaml")
    await expect(page.locator(".save-state")).to_have_text("Text not applied")
    assert ok(await user.api.get("/workflows/flow"))["source"] == source
    await yaml.fill(source.replace("Hello", "Salut"))
    await button(page, "Canvas").click()
    await expect(page.get_by_text("Unpublished changes")).to_be_visible()
    await button(page, "Publish").click()
    await expect(page.get_by_role("dialog")).to_be_visible()
    await look_over(page, "editor-published")
    assert await published(2) == "Salut!"

    await button(page, "Version history").click()
    await page.get_by_role("button", name="Version 1").click()
    await expect(page.locator("del", has_text="value: Hello")).to_be_visible()
    await expect(page.locator("ins", has_text="value: Salut")).to_be_visible()
    await look_over(page, "editor-history")
    await button(page, "Restore and publish").click()
    assert await published(3) == "Hello!"
    assert await exported() == windows


async def test_no_change_is_lost_to_another_editor_or_to_an_outage(page, user):
    async def they_save(word):
        ok(await user.api.put("/workflows/flow", content=FILE.replace("shout", word)))

    async def duplicate():
        await node(page, "greet").click()
        await button(page, "Duplicate").click()

    await they_save("first")
    await page.goto("/workflows/flow")
    await expect(node(page, "first")).to_be_visible()
    await they_save("second")
    await page.evaluate("dispatchEvent(new Event('focus'))")
    await expect(node(page, "second")).to_be_visible()

    for word, choice, kept in (
        ("third", "Take theirs", "third"),
        ("fourth", "Keep mine", "greet-2"),
    ):
        await page.context.set_offline(True)
        await duplicate()
        await expect(page.get_by_text("Sabar cannot be reached")).to_be_visible()
        await they_save(word)
        await page.context.set_offline(False)
        await page.get_by_role("main").get_by_role("link", name="Workflows").click()
        await button(page.get_by_role("dialog", name="Leave without saving?"), "Cancel").click()
        await button(page, "Compare").click()
        await expect(page.locator("del", has_text=word).first).to_be_visible()
        await look_over(page, "editor-conflict")
        assert word in ok(await user.api.get("/workflows/flow"))["source"]
        await button(page.get_by_role("dialog"), choice).click()
        assert list(await saved_nodes(page, user))[-1] == kept

    await duplicate()
    await page.get_by_role("main").get_by_role("link", name="Workflows").click()
    await page.get_by_role("link", name="flow", exact=True).click()
    await expect(node(page, "greet-3")).to_be_visible()


async def test_an_example_is_opened_shown_to_a_viewer_and_deleted(page, visitor, user):
    await user.connect("openai", "openai", secret="key", base_url=f"{user.url}/no-provider")
    ok(await user.api.put("/workflows/flow", content=FILE))
    ok(await user.api.post("/workflows/flow/publish"))
    await page.goto("/workflows")
    await page.get_by_role("button", name="From an example").click()
    await expect(page.get_by_text("Sorts a ticket")).to_be_visible()
    await look_over(page, "workflows-examples")
    await page.get_by_role("button", name="support-triage Sorts").click()
    await page.get_by_label("Name", exact=True).fill("flow")
    await button(page, "Create").click()
    await expect(page.get_by_text("already has this name")).to_be_visible()
    await page.get_by_label("Name", exact=True).fill("triage")
    await button(page, "Create").click()
    await expect(button(page, "Link from sort: billing")).to_be_visible()
    await look_over(page, "editor-example")

    async with Browser(user.url) as browser:
        email = (await browser.join(user, "viewer"))["user"]["email"]
    await visitor.request.post("/api/v1/auth/sign-in", data={"email": email, "password": PASSWORD})
    await visitor.goto("/workflows/triage")
    await node(visitor, "sure").click()
    for key in ("Delete", "Control+d", "ArrowLeft"):
        await visitor.keyboard.press(key)
    await expect(visitor.get_by_text("Read only")).to_be_visible()
    await expect(visitor.locator(".react-flow__node")).to_have_count(9)
    await expect(visitor.get_by_role("button", name=re.compile("Publish|Link from"))).to_have_count(
        0
    )

    await page.get_by_role("main").get_by_role("link", name="Workflows").click()
    await expect(page.get_by_role("link", name="triage")).to_be_visible()
    await look_over(page, "workflows")
    await from_menu(page, "Actions for triage", "Delete")
    await button(page, "Delete").click()
    await expect(page.get_by_role("link", name="triage")).to_have_count(0)
    await visitor.reload()
    await expect(visitor.get_by_text("There is no such workflow")).to_be_visible()
