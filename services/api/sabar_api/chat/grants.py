"""The chat page's routes for a guest's own grants. Each reaches only those of its guest."""

from datetime import UTC, datetime
from typing import Annotated

from fastapi import APIRouter, Request
from pydantic import Field

from sabar.contracts.base import Contract, UserInput
from sabar.contracts.failures import SabarError
from sabar.contracts.personal_grants import holder_of
from sabar.runtime.storage.rates import Bucket
from sabar_api.chat.routing import ChatRoute, TheGuest
from sabar_api.personal_grants import ThePersonalGrants
from sabar_api.wiring import TheAudit, TheCaches, TheConnections, TheRates, TheSettings

router = APIRouter(prefix="/api/v1/chat/{org}/{name}", tags=["chat page"], route_class=ChatRoute)


class OwnConsentLink(Contract):
    connection: str
    url: str
    expires_at: datetime


class OwnGrants(Contract):
    connected: tuple[str, ...] = ()
    """The connections on which the guest has connected their own account."""
    asked: tuple[OwnConsentLink, ...] = ()
    """Those for which a run of theirs waits."""


class Confirmation(UserInput):
    code: Annotated[str, Field(max_length=100)]
    """What the page showed after the provider's consent."""


@router.get("/grants")
async def list_own_grants(
    connections: TheConnections,
    grants: ThePersonalGrants,
    settings: TheSettings,
    guest: TheGuest,
    request: Request,
) -> OwnGrants:
    if not guest.speaker.verified:
        return OwnGrants()
    holder, address = holder_of(guest.speaker), settings.public_url or request.base_url
    asked = tuple(
        OwnConsentLink(
            connection=link.connection,
            url=grants.url_of(link, address),
            expires_at=datetime.fromtimestamp(link.expires_at, UTC),
        )
        for link in await connections.consent_links.open_for(guest.org, holder)
    )
    held = await grants.of_holder(guest.org, holder)
    connected = tuple(each.connection for each in held if each.state == "connected")
    return OwnGrants(connected=connected, asked=asked)


@router.post("/grants", status_code=204)
async def confirm_own_grant(
    grants: ThePersonalGrants,
    audit: TheAudit,
    caches: TheCaches,
    rates: TheRates,
    guest: TheGuest,
    given: Confirmation,
) -> None:
    """Make a consent count, which shows that the guest is the one who gave it."""
    await rates.take([Bucket(guest.org, (guest.prefix, "codes"), "per_caller", 20, 60.0)])
    details = {"holder": holder_of(guest.speaker)}
    async with audit.recording(
        guest.org, guest.actor, "connection.connected", "", details
    ) as entry:
        name = await grants.confirm(guest.org, guest.speaker, given.code.strip().upper())
        entry.subject = name
    await caches.announce_change()


@router.delete("/grants/{connection}", status_code=204)
async def end_own_grant(
    grants: ThePersonalGrants, audit: TheAudit, caches: TheCaches, guest: TheGuest, connection: str
) -> None:
    holder = holder_of(guest.speaker)
    details = {"holder": holder}
    async with audit.recording(
        guest.org, guest.actor, "connection.disconnected", connection, details
    ):
        if not (guest.speaker.verified and await grants.revoke(guest.org, holder, connection)):
            raise SabarError("not_found", "You have no such account connected.")
    await caches.announce_change()
