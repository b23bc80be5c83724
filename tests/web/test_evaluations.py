"""Evaluations: setting one up, following it, and comparing two."""

import asyncio

from playwright.async_api import expect

from tests.support.evaluations import echoing, evaluated, put_table, use_up_the_budget
from tests.support.provider import Fail, Say
from tests.support.user import ok
from tests.web.canvas import button, field, saved_nodes, show
from tests.web.screens import come_back, look_on_phone, look_over, lose_reply

MARKUP = '<img src="http://images.invalid/x.png" onerror="throw 1">'
ROWS = [{"text": text, "expected": text} for text in (MARKUP, *(f"Case {n}" for n in range(11)))]


def answering(seen):
    if not seen.output:
        is_wrong = "Shout" in seen.instructions and "Case 1" not in seen.user
        return Say("Oops" if is_wrong else seen.user)
    return Fail(400) if "Case 3" in seen.user else Say('{"reason": "It helps", "score": 4}')


async def test_a_draft_is_evaluated_and_its_worse_rows_come_first(page, author, model):
    model.script = answering
    await put_table(author, ROWS)
    nodes = echoing(uses={"model": "llm"})
    nodes["score"]["metrics"].append({"type": "helpfulness"})
    await author.publish(nodes)
    await evaluated(author, label="plain")
    nodes["agent"]["instructions"] = "Shout."
    ok(await author.save(nodes))

    await page.goto("/workflows/flow")
    await button(page, "More actions").click()
    await page.get_by_role("menuitem", name="Evaluations").click()
    await button(page, "New evaluation").click()
    await expect(page.get_by_role("dialog")).to_contain_text("No write will really happen")
    await field(page, "Label").fill("loud")
    await look_over(page, "evaluation-start")
    await button(page, "Start").click()
    await expect(page.get_by_role("figure", name="match")).to_contain_text("match0.17")
    judged = page.get_by_role("figure", name="Helpfulness")
    await expect(judged.get_by_text("missing on 1")).to_be_visible()
    await expect(judged.locator("strong")).to_have_text("4")
    await page.get_by_text("Row 5", exact=True).click()
    await expect(page.locator(".score").last).to_contain_text("Helpfulness missing")
    await look_over(page, "evaluation")

    await button(page, "Compare with…").click()
    await page.get_by_role("menuitem", name="plain").click()
    await expect(page.get_by_role("group", name="agent.instructions: After")).to_have_text("Shout.")
    await expect(page.get_by_role("row", name="match")).to_contain_text("Worse")
    await expect(page.get_by_role("row", name="Helpfulness")).to_contain_text("No clear change")
    await expect(page.locator("summary").first).to_contain_text(MARKUP)
    await expect(page.locator("summary").first).to_contain_text("match 1 → 0Worse")
    await expect(page.locator("summary").last).to_contain_text("Same")
    await look_over(page, "evaluation-comparison")

    await page.get_by_role("link", name="See its run").nth(1).click()
    await expect(page.locator(".score").first).to_contain_text("match 0 Expected")
    await page.get_by_role("link", name="Evaluation", exact=True).click()
    await expect(page.get_by_role("heading", level=1)).to_have_text("loud")
    await page.get_by_role("link", name="Evaluations").click()
    await look_over(page, "evaluations")
    await button(page, "Delete plain").click()
    await button(page, "Delete").click()
    await expect(page.get_by_role("row")).to_have_count(2)


async def test_one_is_set_up_in_the_editor_then_followed_and_cancelled(page, author, model):
    never = asyncio.Event()

    async def first_only(seen):
        if seen.user != MARKUP:
            await never.wait()
        return Say(seen.user)

    model.script = first_only
    await put_table(author, ROWS)
    nodes = echoing(metrics=[])
    del nodes["start"]["table"]
    ok(await author.save(nodes))
    await page.goto("/workflows/flow")
    await show(page, "start")
    await field(page, "Table").select_option("cases")
    await show(page, "score")
    await button(page, "Add: Metrics").click()
    await field(page, "Type").select_option("exact_match")
    await field(page, "Expected").fill("{event.body.expected}")
    saved = await saved_nodes(page, author)
    assert saved["score"]["metrics"] == [
        {"type": "exact_match", "expected": "{event.body.expected}"}
    ]
    await look_over(page, "form-evaluation")

    await page.goto("/evaluations")
    await button(page, "New evaluation").click()
    await button(page, "Start").click()
    await expect(page.get_by_text("1/12")).to_be_visible()
    await look_over(page, "evaluation-running")
    await button(page, "Cancel the evaluation").click()
    await expect(page.get_by_role("figure", name="Exact match")).to_contain_text("1 scored")
    await expect(page.locator("summary").last).to_contain_text("Cancelled")
    never.set()


async def test_failed_rows_old_answers_and_a_renamed_column_mislead_no_page(page, author, model):
    cases = [{"text": text, "expected": "yes"} for text in ("a", "b", "c")]
    await put_table(author, [*cases, {"text": 1234567890123456789, "expected": "yes"}])
    outputs = {"said": "{last_output}"}
    await author.publish(echoing(outputs=outputs))
    model.script = lambda seen: Fail(400) if seen.user == "c" else Say("Old answer")
    before = await evaluated(author, label="old")
    ok(await author.api.patch("/tables/cases/columns", json={"rename": {"text": "question"}}))
    first = ok(await author.api.get("/tables/cases/rows"))["items"][0]
    ok(await author.api.delete(f"/tables/cases/rows/{first['id']}"))
    await author.publish(echoing({"input": "question"}, outputs=outputs))
    model.script = lambda seen: Fail(400) if seen.user == "c" else Say("yes")
    after = await evaluated(author, label="new")
    await use_up_the_budget(author)

    await page.goto("/evaluations")
    listed = page.get_by_role("row").filter(has=page.get_by_role("link", name="new"))
    await expect(listed.locator(".badge.bad")).to_have_text("1 of 3 failed")
    await expect(listed).to_contain_text("match 0.67")
    await expect(page.get_by_role("row").nth(1).locator(".badge.bad")).to_have_text("Over budget")
    await look_on_phone(page, "evaluations")

    await listed.get_by_role("link").click()
    await expect(page.get_by_role("figure")).to_contain_text("1 failed row counts as the worst")
    await page.get_by_text("Row 3", exact=True).click()
    await expect(page.locator("summary").last).to_contain_text(
        "1234567890123456789 · yesAnswer yes"
    )
    await expect(page.get_by_role("region", name="Rows")).not_to_contain_text("Old answer")
    await look_on_phone(page, "evaluation")

    await page.goto(f"/evaluations/{after['id']}/compare/{before['id']}")
    await expect(page.get_by_text("The column “text” is now “question”.")).to_be_visible()
    await expect(page.locator("summary")).to_contain_text(["Better", "Better", "Not comparable"])
    await page.get_by_text("Row 1", exact=True).click()
    await look_on_phone(page, "evaluation-comparison")
    ok(await author.api.delete(f"/evaluations/{before['id']}"))
    await come_back(page)
    await expect(page.get_by_role("alert")).to_contain_text("There is no evaluation")
    await expect(page.locator("summary")).to_have_count(0)


async def test_run_again_keeps_the_version_the_table_and_the_limit(page, author, model):
    model.script = lambda seen: Say(seen.instructions)
    await put_table(author, ROWS, "other")
    await put_table(author, ROWS)
    await author.publish(echoing())
    published = await evaluated(author, limit=2, table="other")
    changed = await evaluated(author, limit=1, settings={"agent": {"instructions": "Just once"}})
    await author.publish(echoing({"concurrency": 1}))

    async def again(evaluation):
        await page.goto(f"/evaluations/{evaluation['id']}")
        await button(page, "Run again").click()
        await expect(page.get_by_role("dialog")).to_contain_text(f"Table {evaluation['table']}.")
        await lose_reply(page, "**/workflows/flow/evaluations")
        await button(page, "Start").click()
        await expect(page.get_by_role("dialog").get_by_role("alert")).to_be_visible()
        await button(page, "Start").click()
        await page.wait_for_url(lambda url: evaluation["id"] not in url)
        return ok(await author.api.get("/evaluations"))["items"][0]

    repeated = await again(published)
    assert (repeated["version"], repeated["table"], repeated["rows"]) == (1, "other", 2)
    assert (await again(changed))["rows"] == 1
    await expect(page.locator("summary")).to_contain_text("Just once")
    assert len(ok(await author.api.get("/evaluations"))["items"]) == 4
