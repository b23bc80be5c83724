"""Reading the audit log."""

from typing import Annotated

from fastapi import Query
from pydantic import BaseModel, Field

from sabar.contracts.access import PLATFORM, AuditEntry
from sabar.contracts.pages import Page
from sabar.runtime.hosting.platform import Platform
from sabar_api.routing import PAGE_SIZE, Administrator, Owner, ThePlatform, api_router

router = api_router("audit")


class Wanted(BaseModel):
    action: str | None = Field(None, description="Such as `key.revoked`, or only `key`")
    subject: str | None = None
    actor: str | None = Field(None, description="The id of a user or a key")
    cursor: str | None = Field(None, description="The `next` of the previous page")
    limit: int = Field(PAGE_SIZE, ge=1, le=500)


@router.get("/audit")
async def read_audit_log(
    platform: ThePlatform, caller: Owner, wanted: Annotated[Wanted, Query()]
) -> Page[AuditEntry]:
    """Newest first."""
    return await _page(platform, caller.org, wanted)


@router.get("/platform/audit")
async def read_platform_audit_log(
    platform: ThePlatform, _: Administrator, wanted: Annotated[Wanted, Query()]
) -> Page[AuditEntry]:
    """What belongs to no organisation: accounts, sign-ins and encryption keys."""
    return await _page(platform, PLATFORM, wanted)


async def _page(platform: Platform, org: str, wanted: Wanted) -> Page[AuditEntry]:
    filters = wanted.model_dump(include={"action", "subject", "actor"})
    return await platform.audit.page(org, wanted.cursor or None, wanted.limit, **filters)
