"""Search and read mails."""

import asyncio
import html
from base64 import urlsafe_b64decode
from collections.abc import Iterable
from datetime import UTC, datetime

from sabar.integrations.google.api import Api, segment
from sabar.integrations.google.errors import Refusal
from sabar.integrations.google.files import save
from sabar.integrations.google.gmail import mime
from sabar.integrations.google.gmail.labels import MAILBOX, names_by_id
from sabar.sdk import ALERT_HEADER, Json, Output, SabarError

_AT_ONCE = 4
"""Gmail refuses a user's requests beyond about 50 a second."""
OWN_ALERT = "own_alert"
_HEADERS = ["From", "To", "Cc", "Reply-To", "Subject", "Message-ID", "References"]


async def search(api: Api, query: str, limit: int, page_token: str) -> Json:
    path = f"{MAILBOX}/messages"
    page = await api.pages(
        path, {"q": query}, key="messages", size="maxResults", limit=limit, page=page_token
    )
    labels = await names_by_id(api) if page.items else {}
    ids = list(dict.fromkeys(each["id"] for each in page.items))
    found: list[Json] = []
    for start in range(0, len(ids), _AT_ONCE):
        batch = (with_headers(api.about(each)) for each in ids[start : start + _AT_ONCE])
        for result in await asyncio.gather(*batch, return_exceptions=True):
            if isinstance(result, Refusal) and result.status == 404:
                continue  # Deleted since it was listed.
            if isinstance(result, BaseException):
                raise result
            message, headers = result
            snippet = html.unescape(message.get("snippet", ""))
            found.append(_described(message, headers, labels) | {"snippet": snippet})
    return page.listing(found)


async def with_headers(api: Api) -> tuple[Json, dict[str, str]]:
    """A message without its body, and its headers by their lower-case names."""
    query = {"format": "metadata", "metadataHeaders": _HEADERS}
    message = await api.get(f"{MAILBOX}/messages/{segment(api.subject)}", query)
    pairs = message.get("payload", {}).get("headers", ())
    return message, mime.header_map((each["name"], each["value"]) for each in pairs)


async def read(api: Api, *, for_trigger: bool = False) -> Output:
    # The raw form, as only the mail itself says for sure which charset each part is in.
    path = f"{MAILBOX}/messages/{segment(api.subject)}"
    message = await api.get(path, {"format": "raw"}, large=True)
    mail = await asyncio.to_thread(lambda: mime.parse(urlsafe_b64decode(message["raw"] + "==")))
    if for_trigger and ALERT_HEADER.lower() in mail.headers:
        raise SabarError(OWN_ALERT, "This mail is an alert of Sabar's, so it started no run")
    labels = await names_by_id(api)
    files = [
        await save(api.world, each.name, each.content_type, each.content)
        for each in mail.attachments
    ]
    body = {"text": mail.text, "attachments": [file.model_dump() for file in files]}
    output = Output.of(_described(message, mail.headers, labels) | body)
    return output.model_copy(update={"files": tuple(files)})


def _described(message: Json, headers: dict[str, str], labels: dict[str, str]) -> dict[str, Json]:
    received = datetime.fromtimestamp(int(message["internalDate"]) // 1000, UTC)
    return {
        "id": message["id"],
        "thread": message["threadId"],
        "from": next(iter(_people(mime.addresses(headers.get("from", "")))), None),
        "to": _people(mime.addresses(headers.get("to", ""))),
        "cc": _people(mime.addresses(headers.get("cc", ""))),
        "subject": mime.decoded(headers.get("subject", "")),
        "received_at": received.isoformat(),
        "labels": [labels.get(each, each) for each in message.get("labelIds", ())],
    }


def _people(addresses: Iterable[tuple[str, str]]) -> list[Json]:
    return [{"name": name, "email": address} for name, address in addresses]
