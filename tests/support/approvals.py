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
    """An agent with one tool, `refund`, which writes and so needs approval."""
    return {
        "start": {"type": trigger, "next": "helper"},
        "helper": {"type": "agent", "uses": {"model": "mini", "tools": ["refund"]}},
        "mini": MODEL,
        "refund": REFUND | tool,
    }


def refund_then_report(seen):
    """A model script: ask to refund 30, then repeat what the tool said."""
    return Say(seen.tool_results[-1]) if seen.tool_results else Call("refund", {"amount": 30})


async def run_with_email_notice(author, mailbox, **tool):
    """Run `refunds` with a notice by e-mail. Return the run, the e-mail and its link."""
    await author.publish(refunds(notify=BY_MAIL, **tool))
    run = await author.run("Refund me")
    [letter] = await until(lambda: mailbox.letters)
    return run, letter, re.search(r"http\S+", letter.get_content())[0]


async def awaited(user, run_id):
    """Wait until a run awaits something, and return the first such thing."""

    async def read():
        return (await user.get(run_id))["awaiting"]

    return (await until(read))[0]


async def pending(user, run_id):
    """Wait for a run's approval request, and return it."""
    return await request(user, (await awaited(user, run_id))["approval"])


async def request(user, request_id):
    """Get an approval request."""
    return ok(await user.api.get(f"/approvals/{request_id}"))


async def decide(user, asked, decision="approve", **fields):
    """Post a decision on a request, and return the response unchecked."""
    return await user.api.post(f"/approvals/{asked['id']}", json={"decision": decision, **fields})


async def status_becomes(user, asked, status):
    """Wait until a request has this status."""

    async def read():
        return (await request(user, asked["id"]))["status"] == status

    await until(read)
