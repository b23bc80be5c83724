"""Organisations and API keys."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from sabar.contracts.access import ApiKey, Principal, Role
from sabar.contracts.base import Contract, Duration, Name, UserInput
from sabar.contracts.failures import SabarError
from sabar.contracts.pages import Page
from sabar.contracts.people import Label
from sabar.runtime.security.secrets import new_api_key
from sabar_api.routing import (
    PAGE_SIZE,
    Administrator,
    Cursor,
    Limit,
    Owner,
    Viewer,
    api_router,
)
from sabar_api.wiring import TheAudit, TheCaches, TheKeys

router = api_router("access")


class Organisation(Contract):
    name: str


class NewOrganisation(UserInput):
    name: Name


class NewKey(UserInput):
    name: Label
    role: Role | None = None
    """By default `owner`, or `editor` with `workflows`."""
    workflows: Annotated[list[Name], Field(min_length=1, max_length=100)] | None = None
    """Limits the key to running these workflows and following their runs."""
    expires_in: Annotated[Duration, Field(ge=1)] | None = None
    org: Name | None = None
    """For a platform administrator: another organisation."""
    platform_admin: bool = False
    """The same as the role `platform_admin`."""

    @property
    def granted(self) -> Role:
        if self.platform_admin:
            return Role.PLATFORM_ADMIN
        return self.role or (Role.EDITOR if self.workflows else Role.OWNER)

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.role not in (None, self.granted):
            raise ValueError("give either `role` or `platform_admin`")
        if self.workflows and self.granted is Role.PLATFORM_ADMIN:
            raise ValueError("a platform administrator's key cannot be limited to workflows")
        return self


class IssuedKey(ApiKey):
    key: str
    """Shown this once."""


@router.get("/me")
async def who_am_i(caller: Viewer) -> Principal:
    return caller


@router.get("/organisations")
async def list_organisations(keys: TheKeys, _: Administrator) -> Page[Organisation]:
    return Page(items=[Organisation(name=name) for name in await keys.organisations()])


@router.post("/organisations", status_code=201)
async def create_organisation(
    audit: TheAudit, keys: TheKeys, caller: Administrator, new: NewOrganisation
) -> Organisation:
    async with audit.recording(new.name, caller, "organisation.created", new.name):
        if not await keys.add_organisation(new.name):
            raise SabarError("already_exists", f"There is already an organisation '{new.name}'")
    return Organisation(name=new.name)


@router.get("/keys")
async def list_keys(
    keys: TheKeys, caller: Owner, cursor: Cursor = None, limit: Limit = PAGE_SIZE
) -> Page[ApiKey]:
    return await keys.page(caller.org, cursor, limit)


@router.post("/keys", status_code=201)
async def create_key(audit: TheAudit, keys: TheKeys, caller: Owner, new: NewKey) -> IssuedKey:
    org = new.org or caller.org
    if not caller.may(new.granted) or (org != caller.org and not caller.platform_admin):
        raise SabarError("forbidden", "Only a platform administrator may make such a key")
    await keys.check_organisation(org)
    key = new_api_key()
    async with audit.recording(
        org, caller, "key.created", new.name, {"role": new.granted}
    ) as entry:
        stored = await keys.add(
            org,
            new.name,
            key,
            new.granted,
            workflows=new.workflows,
            seconds=new.expires_in,
            by=caller,
        )
        entry.details = stored.model_dump(
            mode="json", include={"name", "role", "workflows", "expires_at"}
        )
        entry.subject = stored.id
    return IssuedKey(**stored.model_dump(), key=key)


@router.delete("/keys/{key_id}", status_code=204)
async def revoke_key(
    audit: TheAudit, caches: TheCaches, keys: TheKeys, caller: Owner, key_id: str
) -> None:
    if key_id == caller.id:
        raise SabarError("conflict", "A key cannot revoke itself: make another, and use that")
    async with audit.recording(caller.org, caller, "key.revoked", key_id) as entry:
        revoked = await keys.revoke(caller, key_id)
        entry.details = {"name": revoked.name}
    await caches.announce_change()
