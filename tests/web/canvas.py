"""The editor's canvas, as a test works it."""

from playwright.async_api import expect
from ruamel.yaml import YAML

from tests.support.user import ok


def node(page, name):
    return page.get_by_test_id(f"rf__node-{name}")


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


async def from_menu(page, menu, item):
    await button(page, menu).click()
    await page.get_by_role("menuitem", name=item).click()


async def middle(locator):
    box = await locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


async def drag(page, start, end):
    """From a locator to another, or to a point."""
    await page.mouse.move(*await middle(start))
    await page.mouse.down()
    await page.mouse.move(*(end if isinstance(end, tuple) else await middle(end)), steps=4)
    await page.mouse.up()


async def pick(page, words, added):
    """Takes the open palette's first match, and waits for the node to have the focus."""
    await page.get_by_role("combobox", name="Search blocks and nodes").fill(words)
    await page.keyboard.press("Enter")
    await expect(node(page, added)).to_be_focused()


async def saved_source(page, user, name="flow"):
    await expect(page.locator(".save-state")).to_have_text("Saved")
    return ok(await user.api.get(f"/workflows/{name}"))["source"]


async def saved_nodes(page, user, name="flow"):
    return YAML(typ="safe").load(await saved_source(page, user, name))["nodes"]


def field(within, name):
    return within.get_by_label(name, exact=True).and_(within.locator(":not(fieldset, ul)"))


async def show(page, name):
    await node(page, name).press("Enter")
    await expect(page.locator(".node-panel header code")).to_have_text(name)
