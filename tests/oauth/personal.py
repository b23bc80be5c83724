"""An agent that acts as whoever speaks, and people who answer its links."""

import re

from sabar.contracts.personal_grants import CONFIRMATION_CODE
from tests.support.chats import chat
from tests.support.oauth import consent
from tests.support.provider import Call, Say


def who_am_i(**tool):
    """A chat whose tool `me` asks the OAuth server's API whose token it got."""
    me = {
        "type": "tool",
        "description": "Says whose account this is.",
        "effect": "read",
        "block": {"type": "http", "connection": "crm", "url": "/me"},
    }
    return chat(uses={"model": "mini", "tools": ["me"]}) | {"me": me | tool}


def calls_then_repeats(seen):
    """Call the first tool, and say whose account it used or how it failed."""
    role, text = seen.history[-1]
    if role != "tool":
        return Call(seen.tools[0])
    return Say("Result: " + re.search(r'"user": ?"(\w+)"|Error \((\w+)\)', text).group(0))


async def provider_page(user, link):
    onward = await user.anonymous.get(f"{link}&sign_in=true")
    assert onward.status_code == 303, onward.text
    return onward.headers["location"]


async def code_for(user, link, login):
    """Open a link, consent as `login`, and give the code that the last page shows."""
    page = await user.anonymous.get(await consent(await provider_page(user, link), login))
    assert page.status_code == 200, page.text
    return CONFIRMATION_CODE.search(page.text)[0]
