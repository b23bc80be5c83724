"""Where a message goes: `{"channel": …, "thread": …}`, whose channel may be a name or a person."""

import re

from cachetools import TTLCache

from sabar.integrations.slack.api import WebApi, refusal
from sabar.integrations.slack.mrkdwn import CHANNEL_ID, USER_ID
from sabar.sdk import Json, SabarError

_TO = re.compile(
    rf"(?P<channel>{CHANNEL_ID}|{USER_ID}|#[^\s#/<>,]{{1,80}})(?:/(?P<thread>[0-9]+\.[0-9]+)?)?"
)
_MOST_PAGES = 15
"""Slack lists channels about 20 times a minute."""
_IDS: TTLCache[tuple[str, str], str] = TTLCache(1000, 60)


def parse(to: str) -> Json:
    if not (found := _TO.fullmatch(to.strip())):
        message = (
            f"'{to[:100]}' is not a place in Slack. Give a channel's ID such as C0123456789, "
            "its name such as #help, or a member's ID such as U0123456789"
        )
        raise SabarError("invalid_setting", message)
    channel = found["channel"]
    return {"channel": channel.lower() if channel[0] == "#" else channel, "thread": found["thread"]}


async def channel_id(api: WebApi, channel: str) -> str:
    """Give the id of a named channel, or of the direct messages with a person. Files need one."""
    if re.fullmatch(USER_ID, channel):
        return str((await api.call("conversations.open", users=channel))["channel"]["id"])
    if not channel.startswith("#"):
        return channel
    key = (api.installation, channel)
    if (found := _IDS.get(key)) is None:
        found = _IDS[key] = await _find(api, channel[1:])
    return found


async def _find(api: WebApi, name: str) -> str:
    cursor = None
    for _ in range(_MOST_PAGES):
        page = await api.call(
            "conversations.list",
            types="public_channel,private_channel",
            exclude_archived=True,
            limit=500,
            cursor=cursor,
        )
        for channel in page["channels"]:
            if channel["name"] == name:
                return str(channel["id"])
        if not (cursor := (page.get("response_metadata") or {}).get("next_cursor")):
            raise refusal("channel_not_found")
    message = "The workspace has too many channels to find one by name. Give the channel's ID"
    raise SabarError("invalid_setting", message)
