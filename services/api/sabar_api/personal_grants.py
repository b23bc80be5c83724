"""Routes that list and revoke the grants that people hold for themselves."""

from typing import Annotated

from fastapi import Depends

from sabar.contracts.failures import SabarError
from sabar.contracts.pages import Page
from sabar.contracts.personal_grants import PersonalGrant
from sabar.runtime.oauth.personal_grants import PersonalGrants
from sabar_api.routing import PAGE_SIZE, Cursor, Editor, Limit, api_router
from sabar_api.wiring import TheAudit, TheCaches, TheConnections

router = api_router("connections")


async def _personal_grants(connections: TheConnections) -> PersonalGrants:
    return PersonalGrants(connections)


ThePersonalGrants = Annotated[PersonalGrants, Depends(_personal_grants)]


@router.get("/connections/{name}/grants")
async def list_personal_grants(
    grants: ThePersonalGrants,
    caller: Editor,
    name: str,
    cursor: Cursor = None,
    limit: Limit = PAGE_SIZE,
) -> Page[PersonalGrant]:
    """List the people who have connected their own account to a `per_user` connection."""
    return await grants.of_connection(caller.org, name, cursor, limit)


@router.delete("/connections/{name}/grants/{holder}", status_code=204)
async def revoke_personal_grant(
    connections: TheConnections,
    grants: ThePersonalGrants,
    audit: TheAudit,
    caches: TheCaches,
    caller: Editor,
    name: str,
    holder: str,
) -> None:
    """Delete one person's tokens. They are asked again when an agent next needs them."""
    await connections.get(caller.org, name)
    async with audit.recording(
        caller.org, caller, "connection.disconnected", name, {"holder": holder}
    ):
        if not await grants.revoke(caller.org, holder, name):
            raise SabarError("not_found", f"This person has no account connected on '{name}'")
    await caches.announce_change()


@router.delete("/grants/{holder}", status_code=204)
async def erase_personal_grants(
    grants: ThePersonalGrants, audit: TheAudit, caches: TheCaches, caller: Editor, holder: str
) -> None:
    """Erase one person's tokens, links and name from every connection."""
    await grants.revoke_audited(audit, caller.org, caller, holder)
    await caches.announce_change()
