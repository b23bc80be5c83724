"""Measures, in Chromium, the editor on a workflow of many nodes and the page of a long run.

Times are the CPU time of the page's main thread, which other work on the machine affects less than
the clock. They cover script, style and layout, and leave out the drawing of pixels.
"""

import argparse
import asyncio
import tempfile
from pathlib import Path

from playwright.async_api import expect

from tests.support.browser import PASSWORD, Browser
from tests.support.deployment import Deployment
from tests.support.user import User, ok
from tests.web.canvas import button, middle, node, pick
from tests.web.screens import launched, watched

FRAME = "new Promise(done => requestAnimationFrame(() => setTimeout(done)))"
BRANCHES = 10


def branches(count):
    steps = {f"s{n}": {"type": "transform", "value": f"{n}: {{input}}"} for n in range(count - 1)}
    for number in range(count - 1 - BRANCHES):
        steps[f"s{number}"]["next"] = f"s{number + BRANCHES}"
    return {"start": {"type": "manual", "next": list(steps)[:BRANCHES]}, **steps}


LONG_RUN = {
    "start": {"type": "manual", "next": "each"},
    "each": {"type": "split", "items": list(range(998)), "next": "step"},
    "step": {"type": "transform", "value": "{input}"},
}


async def measure(page):
    tools = await page.context.new_cdp_session(page)
    await tools.send("Performance.enable", {"timeDomain": "threadTicks"})

    async def busy():
        metrics = (await tools.send("Performance.getMetrics"))["metrics"]
        return next(each["value"] for each in metrics if each["name"] == "TaskDuration")

    async def timed(what, times, act):
        before = await busy()
        for number in range(times):
            await act(number)
            await page.evaluate(FRAME)
        print(f"{what:<28}{(await busy() - before) * 1000 / times:>8.1f} ms")

    async def opening(_):
        await page.get_by_role("link", name="flow", exact=True).click()
        await node(page, "s55").wait_for()

    async def dragging(what, x, y):
        await page.mouse.move(x, y)
        await page.mouse.down()
        await timed(what, 40, lambda n: page.mouse.move(x + 4 * n, y + 2 * n))
        await page.mouse.up()

    await page.goto("/workflows")
    await timed("Opening, with the layout", 1, opening)
    await dragging("Panning, all in sight", 500, 80)
    await button(page, "Fit to the screen").click()
    await dragging("Dragging, all in sight", *await middle(node(page, "s55")))
    await page.keyboard.press("/")
    await pick(page, "s66", "s66")
    await dragging("Dragging, close up", *await middle(node(page, "s66")))
    await timed("An edit", 10, lambda _: page.keyboard.press("ArrowDown"))
    await expect(page.locator(".save-state")).to_have_text("Saved", timeout=60_000)

    async def opening_a_run(_):
        await page.locator("td a").click()
        await page.locator(".timeline li:nth-child(1000)").wait_for(state="attached")

    await page.goto("/runs")
    await page.locator("td a").wait_for()
    await timed("Opening 1,000 steps", 1, opening_a_run)
    await page.locator(".timeline").hover()
    await timed("Scrolling them", 40, lambda _: page.mouse.wheel(0, 300))
    choose = "n => document.querySelectorAll('.timeline button')[n].click()"
    await timed("Choosing one", 10, lambda number: page.evaluate(choose, number))


async def benchmark(count, deployment):
    await asyncio.to_thread(deployment.all_in_one().start)
    url = deployment.services[0].url
    async with User(url, deployment.admin_key) as user, Browser(url) as browser:
        ok(await user.save(branches(count)))
        await user.publish(LONG_RUN, "long")
        assert (await user.run(name="long"))["status"] == "succeeded"
        email = (await browser.join(user, "editor"))["user"]["email"]
    async with launched() as chromium, watched(chromium, url) as page:
        await page.request.post("/api/v1/auth/sign-in", data={"email": email, "password": PASSWORD})
        await measure(page)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=200, help="From 70 to 500")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Deployment(Path(folder)) as deployment:
        asyncio.run(benchmark(options.nodes, deployment))


if __name__ == "__main__":
    main()
