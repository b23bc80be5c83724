"""The routes that read the audit log."""

from typing import Annotated

from fastapi import Query
from pydantic import BaseModel, Field

from sabar.contracts.access import PLATFORM, AuditEntry
from sabar.contracts.pages import Page
from sabar.runtime.storage.audit import Audit
from sabar_api.routing import PAGE_SIZE, Administrator, Owner, api_router
from sabar_api.wiring import TheAudit

router = api_router("audit")


class AuditQuery(BaseModel):
    action: str | None = Field(None, description="Such as `key.revoked`, or only `key`")
    subject: str | None = None
    actor: str | None = Field(None, description="The id of a user or a key")
    cursor: str | None = Field(None, description="The `next` of the previous page")
    limit: int = Field(PAGE_SIZE, ge=1, le=500)


@router.get("/audit")
async def read_audit_log(
    audit: TheAudit, caller: Owner, query: Annotated[AuditQuery, Query()]
) -> Page[AuditEntry]:
    """List the organisation's entries, newest first."""
    return await _page(audit, caller.org, query)


@router.get("/platform/audit")
async def read_platform_audit_log(
    audit: TheAudit, _: Administrator, query: Annotated[AuditQuery, Query()]
) -> Page[AuditEntry]:
    """List the entries of no organisation: accounts, sign-ins and encryption keys."""
    return await _page(audit, PLATFORM, query)


async def _page(audit: Audit, org: str, query: AuditQuery) -> Page[AuditEntry]:
    filters = query.model_dump(include={"action", "subject", "actor"})
    return await audit.page(org, query.cursor or None, query.limit, **filters)
