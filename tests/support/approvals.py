"""A workflow whose tool needs approval, and ways to find and decide its requests."""

import re

from tests.support.chats import MODEL
from tests.support.provider import Call, Say
from tests.support.user import ok
from tests.support.waiting import until

BY_MAIL = {"connection": "mail", "to": "lead@example.com"}
REFUND = {
    "type": "tool",
    "description": "Refund an order.",
    "effect": "write",
    "parameters": {
        "properties": {"amount": {"type": "number", "minimum": 0}},
        "required": ["amount"],
        "additionalProperties": False,
    },
    "block": {
        "type": "http",
        "connection": "shop",
        "method": "POST",
        "url": "/refunds/{args.amount}",
    },
}


def refunds(trigger="manual", **tool):
    return {
        "start": {"type": trigger, "next": "helper"},
        "helper": {"type": "agent", "uses": {"model": "mini", "tools": ["refund"]}},
        "mini": MODEL,
        "refund": REFUND | tool,
    }


def refund_then_report(seen):
    """Asks to refund 30, then repeats what the tool said."""
    return Say(seen.tool_results[-1]) if seen.tool_results else Call("refund", {"amount": 30})


async def mailed(author, mailbox, **tool):
    await author.publish(refunds(notify=BY_MAIL, **tool))
    run = await author.run("Refund me")
    [letter] = await until(lambda: mailbox.letters)
    return run, letter, re.search(r"http\S+", letter.get_content())[0]


async def awaited(user, run_id):
    """The first thing that a run awaits, once it does."""

    async def read():
        return (await user.get(run_id))["awaiting"]

    return (await until(read))[0]


async def pending(user, run_id):
    return await request(user, (await awaited(user, run_id))["approval"])


async def request(user, request_id):
    return ok(await user.api.get(f"/approvals/{request_id}"))


async def decide(user, asked, decision="approve", **fields):
    return await user.api.post(f"/approvals/{asked['id']}", json={"decision": decision, **fields})


async def status_becomes(user, asked, status):
    async def read():
        return (await request(user, asked["id"]))["status"] == status

    await until(read)
