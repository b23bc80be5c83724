"""Setting up a channel in the editor, and the forms of the blocks that go with channels."""

from playwright.async_api import expect

from tests.channels.contract import ended_runs
from tests.channels.service import FIRST
from tests.channels.telegram import TelegramService, emulator
from tests.channels.whatsapp_server import WhatsAppServer
from tests.support.user import ok
from tests.support.waiting import until
from tests.web.canvas import button, field, pick, saved_nodes, show
from tests.web.screens import look_on_phone, look_over

SAY = {"say": {"type": "transform", "value": "{input}!"}}


async def add(page, words, node):
    await button(page, "Add a node").click()
    await pick(page, words, node)
    await show(page, node)


async def test_a_bot_is_tested_published_and_registered(page, user, tmp_path):
    with emulator(tmp_path) as url:
        async with TelegramService.running(url) as service:
            await service.connect(user)
            ok(await user.save({"bot": {"type": "telegram_trigger", "next": "say"}} | SAY))
            await page.goto("/workflows/flow")
            await show(page, "bot")
            guide = page.get_by_role("region", name="Set up Telegram")
            await expect(guide).to_contain_text("@BotFather")
            await expect(button(guide, "Test")).to_be_disabled()

            await field(page, "Connection").select_option("bot")
            await field(page, "Path").fill("in")
            await expect(guide).to_contain_text(f"{user.url}/hooks/{user.org}/in")
            await expect(guide).to_contain_text("cannot reach '127.0.0.1'")
            await expect(guide).not_to_contain_text("SABAR_")
            await expect(button(guide, "Register the address")).to_be_disabled()

            await button(page, "Publish").click()
            await expect(page.get_by_role("dialog")).to_contain_text("have the set-up guide")
            await page.keyboard.press("Escape")
            await button(guide, "Register the address").click()
            await expect(guide).to_contain_text("Telegram now sends the messages")
            await expect(guide).to_contain_text("No message has come yet")

            await service.say(FIRST, "hello")
            await ended_runs(user, 1)
            await expect(guide).to_contain_text("Last message:")
            await button(guide, "Test").click()
            await expect(guide).to_contain_text("The token belongs to the bot")
            await look_over(page, "channel-guide")

            await button(page, "Language").click()
            await page.get_by_role("menuitemradio", name="Français").click()
            await expect(page.locator(".channel-guide")).to_contain_text("Ouvrez le bot")
            await expect(field(page, "Dans les groupes")).to_be_visible()


async def test_each_block_is_found_and_has_a_form(page, user):
    await user.connect("app", "slack", base_url="http://127.0.0.1:9", secret="xoxb-dummy")
    ok(await user.save({}))
    await page.goto("/workflows/flow")

    await add(page, "botfather", "telegram-trigger")
    await field(page, "In groups").select_option(label="Never")
    await add(page, "imap", "email-trigger")
    await field(page, "Folder").fill("Invoices")
    await expect(page.get_by_text("Send the answer", exact=True)).to_have_count(0)
    await expect(page.locator(".channel-guide li").first).to_be_visible()
    await add(page, "meta business", "whatsapp-trigger")
    await expect(page.locator(".channel-guide")).to_contain_text("/flow/whatsapp-trigger")
    await add(page, "whisper", "transcribe")
    await field(page, "Model").fill("gpt-transcribe")
    await add(page, "send a message", "send-message")
    await field(page, "Connection").select_option("app")
    await field(page, "To").fill("C123")
    await add(page, "slack trigger", "slack-trigger")
    await expect(field(page, "To paste at the service")).to_contain_text("/flow/slack-trigger")
    await look_over(page, "channel-slack")

    nodes = await saved_nodes(page, user)
    assert nodes["telegram-trigger"]["in_groups"] == "never"
    assert "path" not in nodes["telegram-trigger"]
    assert nodes["email-trigger"]["folder"] == "Invoices"
    assert nodes["transcribe"]["model"] == "gpt-transcribe"
    assert nodes["send-message"]["to"] == "C123"
    await look_on_phone(page, "channel-slack")


async def test_a_channel_is_tried_with_a_message_and_its_guide_is_at_hand(page, user):
    await user.connect("app", "slack", base_url="http://127.0.0.1:9", secret="xoxb-dummy")
    slack = {"type": "slack_trigger", "connection": "app", "path": "in", "next": "say"}
    ok(await user.save({"slack": slack} | SAY))
    await page.goto("/workflows/flow")
    await show(page, "slack")
    await expect(button(page, "Set-up guide")).to_be_in_viewport()
    await expect(page.get_by_text("Send the answer", exact=True)).to_be_visible()
    await look_over(page, "channel-summary")
    await button(page, "Set-up guide").click()
    guide = page.get_by_role("region", name="Set up Slack")
    await expect(guide.get_by_role("heading").first).to_be_in_viewport()
    await expect(guide.get_by_role("alert")).to_contain_text("'Signing secret' is set")

    await page.get_by_role("tab", name="Test").click()
    message = page.get_by_role("textbox", name="Message", exact=True)
    await message.fill("hello")
    await message.press("Enter")
    await expect(page.get_by_role("log")).to_contain_text("hello!")
    [run] = await ended_runs(user, 1)
    assert run["status"] == "succeeded"


async def test_a_poll_and_a_form_are_filled_in_and_the_addresses_shown(page, author):
    chat = {"type": "chat_trigger", "audience": "public", "origins": ["https://shop.example.com"]}
    ok(await author.save({"chat": chat | {"next": "say"}} | SAY))
    await page.goto("/workflows/flow")

    await add(page, "survey", "form-trigger")
    await field(page, "Title").fill("Order")
    await button(page, "Write it in each language: Title").click()
    await field(page, "French").fill("Commande")
    await field(page, "Name").fill("size")
    await field(page, "Type").select_option(label="One choice")
    await button(page, "Add: Options").click()
    await field(page, "Options 1").fill("Small")
    await look_over(page, "channel-form")
    await add(page, "watch new", "poll")
    await expect(field(page, "Action")).not_to_contain_text("Send an e-mail")
    await field(page, "Action").select_option(label="HTTP request")
    await field(page, "Connection").select_option("shop")
    await field(page, "URL").fill("/orders")
    await look_over(page, "channel-poll")

    nodes = await saved_nodes(page, author)
    assert nodes["poll"]["block"] == {"type": "http", "connection": "shop", "url": "/orders"}
    assert nodes["form-trigger"]["title"] == {"en": "Order", "fr": "Commande"}
    assert nodes["form-trigger"]["fields"] == [
        {"name": "size", "type": "choice", "options": ["Small"]}
    ]
    await button(page, "Publish").click()
    dialog, url, org = page.get_by_role("dialog"), author.url, author.org
    await expect(dialog).to_contain_text(f'<script src="{url}/embed/{org}/flow/widget.js" defer>')
    form = dialog.get_by_role("link", name="Open the form")
    await expect(form).to_have_attribute("href", f"{url}/hooks/{org}/flow/form-trigger")
    await look_over(page, "channel-addresses")
    ok(await author.api.delete("/workflows/flow"))


async def test_a_wrong_secret_and_the_person_who_asks_are_shown(page, user):
    async with WhatsAppServer() as service:
        await service.connect(user)
        ask = {"type": "approval", "message": "Go on?"}
        await user.publish({"phone": service.trigger | {"next": "ask"}, "ask": ask})
        await service.forge(FIRST, "hello")
        await page.goto("/workflows/flow")
        await show(page, "phone")
        guide = page.get_by_role("region", name="Set up WhatsApp")
        await expect(guide).to_contain_text("not signed with the app's secret")

        await service.say(FIRST, "hello")
        [run] = await until(user.runs)
        await button(guide, "Test").click()
        await expect(guide).not_to_contain_text("was refused")

        await page.goto(f"/runs/{run['id']}")
        person = f'"First Person" (whatsapp, {service.id_of(FIRST)})'
        await expect(page.locator(".run-about")).to_contain_text(f"by {person}")
        await expect(page.locator(".approval")).to_contain_text(f"Asked by {person}")
        await look_over(page, "channel-run")
