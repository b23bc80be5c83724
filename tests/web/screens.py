"""What every page must hold to, whatever a test does on it."""

import os
import shutil
from contextlib import asynccontextmanager
from pathlib import Path

from playwright.async_api import async_playwright, expect

from tests.support.flows import ROOT

_AXE = ROOT / "services" / "api" / "web" / "node_modules" / "axe-core" / "axe.min.js"
_LAYOUT = Path(__file__).with_name("layout_faults.js")
_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
# Intercepting requests would do too, but it slows each one and turns the browser's cache off.
# The names under site.test are other sites, which a test serves on loopback.
_LOOPBACK_ONLY = (
    "--host-resolver-rules=MAP *.site.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
)


@asynccontextmanager
async def launched():
    async with async_playwright() as playwright:
        # The shell takes less CPU than the whole browser.
        # Without either on PATH, `make test` has fetched Playwright's own.
        path = shutil.which("chromium-headless-shell") or shutil.which("chromium")
        browser = await playwright.chromium.launch(
            executable_path=path, args=[*_QUIET, _LOOPBACK_ONLY]
        )
        yield browser
        await browser.close()


@asynccontextmanager
async def watched(chromium, url, others=(), **options):
    """A page that may reach `url` and the `others`, and on which no script fails."""
    usual = {"viewport": {"width": 1440, "height": 900}, "reduced_motion": "reduce"}
    context = await chromium.new_context(base_url=url, **usual | options)
    page, faults = await context.new_page(), []

    def check_address(request):
        allowed = tuple(f"{each}/" for each in (url, *others))
        if not request.url.removeprefix("blob:").startswith(allowed):
            faults.append(f"a request to {request.url}")

    context.on("request", check_address)
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
    yield page
    await context.close()
    assert not faults, faults


async def look_over(page, name):
    """Checks accessibility in both themes. With SCREENSHOTS set to a folder, saves pictures too."""
    if not await page.evaluate("'axe' in window"):
        await page.evaluate(_AXE.read_text())
    # Only colours differ between the themes.
    for theme, rules in (
        ("dark", {"runOnly": ["color-contrast", "link-in-text-block"]}),
        ("light", {}),
    ):
        await page.emulate_media(color_scheme=theme)
        if folder := os.getenv("SCREENSHOTS"):
            await page.screenshot(path=Path(folder) / f"{name}-{theme}.png")
        found = await page.evaluate("o => axe.run(o)", rules | {"resultTypes": ["violations"]})
        serious = [
            (each["id"], [node["html"][:200] for node in each["nodes"]])
            for each in found["violations"]
            if each["impact"] in ("serious", "critical")
        ]
        assert not serious, f"{name}, {theme}: {serious}"


async def look_on_phone(page, name):
    """Checks that at 390 px nothing overlaps, leaves the screen or scrolls sideways.

    What is meant to scroll sideways, such as a grid, says so with `data-scrolls`.
    """
    size = page.viewport_size
    await page.set_viewport_size({"width": 390, "height": 844})
    faults = await page.evaluate(_LAYOUT.read_text())
    if folder := os.getenv("SCREENSHOTS"):
        await page.screenshot(path=Path(folder) / f"{name}-phone.png")
    await page.set_viewport_size(size)
    assert not faults, f"{name}, on a phone: {faults}"


async def say(page, text):
    field = page.get_by_role("textbox", name="Message", exact=True)
    await field.fill(text)
    await page.get_by_role("button", name="Send").click()
    await expect(field).to_have_value("")


async def lose_reply(page, pattern):
    """The next such request reaches the server, and its reply does not come back."""

    async def lose(route):
        await route.fetch()
        await route.abort()

    await page.route(pattern, lose, times=1)


async def come_back(page):
    """As when the person returns from another window."""
    await page.evaluate("dispatchEvent(new Event('focus'))")
