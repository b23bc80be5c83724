"""Poll a mailbox for the new mails that fit a search."""

import asyncio
import re
import time

from sabar.integrations.google.api import Api
from sabar.integrations.google.errors import Refusal
from sabar.integrations.google.gmail import messages
from sabar.integrations.google.gmail.labels import MAILBOX
from sabar.sdk import MAX_BATCH_ITEMS, Batch, Event, Json, PollContext, SabarError

_OVERLAP_SECONDS = 3600
"""A search finds a mail some time after it came, and two clocks differ."""
_STEP_SECONDS = 600
"""The cursor moves by no less, so that most idle polls store nothing."""
_MAILS_AT_ONCE = 50
_NAMES_A_PLACE = re.compile(r"(?<![-\w])(in|label):", re.IGNORECASE)


async def poll(api: Api, query: str, cursor: Json, context: PollContext) -> Batch:
    """The cursor has the search, and the time `after` which it looks."""
    now = int(time.time())
    if not _NAMES_A_PLACE.search(query):
        # Otherwise the workflow's own replies and drafts would start runs.
        query = f"{query} in:inbox".strip()
    after = cursor["after"] if cursor else now - _OVERLAP_SECONDS
    ids, until = await _listed(api, query, after, now)
    new = [id_ for id_ in ids if not context.has_seen(id_)]
    old: set[str] = set()
    if cursor is None:
        old = set(new)
    elif cursor["query"] != query:
        old = await _left_out_before(api, cursor, new)
    events, unreadable, more = await _read(api, [id_ for id_ in new if id_ not in old], context)
    if not more and until - _OVERLAP_SECONDS >= after + _STEP_SECONDS:
        after = until - _OVERLAP_SECONDS
    events += [Event(None, id_) for id_ in old]
    cursor = {"query": query, "after": after}
    return Batch(events, cursor, more or until < now, unreadable, quiet=old)


async def _left_out_before(api: Api, cursor: Json, new: list[str]) -> set[str]:
    """The mails that an earlier search passed over. A wider one must not start them all now."""
    # The last poll came at most a step after the cursor moved.
    polled = cursor["after"] + _OVERLAP_SECONDS
    earlier = await _search(api, f"after:{cursor['after']} before:{polled}")
    return set(new).intersection(earlier[0])


async def _listed(api: Api, query: str, after: int, now: int) -> tuple[list[str], int]:
    """The ids, oldest first, and the time that they reach. A long pause takes several polls."""
    until, limit = now, ""
    while True:
        ids, more = await _search(api, f"{query} after:{after}{limit}")
        if not more:
            return ids, until
        until = (after + until) // 2
        limit = f" before:{until}"
        if until < after + _OVERLAP_SECONDS + _STEP_SECONDS:
            message = "Too many mails fit the search to poll them. Narrow the search"
            raise SabarError("limit_exceeded", message)


async def _search(api: Api, query: str) -> tuple[list[str], bool]:
    path, most = f"{MAILBOX}/messages", MAX_BATCH_ITEMS
    page = await api.pages(
        path, {"q": query}, key="messages", size="maxResults", limit=most, page=""
    )
    ids = dict.fromkeys(each["id"] for each in reversed(page.items))
    return list(ids), page.next_page is not None


async def _read(
    api: Api, ids: list[str], context: PollContext
) -> tuple[list[Event], dict[str, str], bool]:
    """As many mails as fit one poll's time and memory, and whether any are left."""
    clock, size = asyncio.get_running_loop().time, 0
    events, unreadable = list[Event](), dict[str, str]()
    halfway = (clock() + context.deadline) / 2
    for done, id_ in enumerate(ids):
        if done == _MAILS_AT_ONCE or size > context.limits.max_file_bytes or clock() > halfway:
            return events, unreadable, True
        try:
            mail = await messages.read(api.about(id_), for_trigger=True)
        except SabarError as error:
            is_deleted = isinstance(error, Refusal) and error.status == 404
            if not is_deleted and error.failure.code not in ("too_large", messages.OWN_ALERT):
                raise
            unreadable[id_] = error.failure.message
            continue
        size += len(mail.raw) + sum(file.size for file in mail.files)
        events.append(Event(mail.parsed, id_, attachments=mail.files))
    return events, unreadable, False
