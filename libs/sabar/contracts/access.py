"""Roles, API keys, the actor behind a request, and audit entries."""

from datetime import datetime
from enum import StrEnum
from operator import not_
from typing import Literal

from pydantic import Field

from sabar.contracts.base import Contract, Json
from sabar.contracts.failures import SabarError

DEFAULT_ORGANISATION = "default"
PLATFORM = ""
"""Stands for the organisation of what belongs to none. No organisation can have this name."""
ORGANISATION_HEADER = "Sabar-Organisation"
"""With it, a platform administrator acts in another organisation."""


class Role(StrEnum):
    """From the lowest. Each may do all that those before it may."""

    VIEWER = "viewer"
    APPROVER = "approver"
    EDITOR = "editor"
    OWNER = "owner"
    PLATFORM_ADMIN = "platform_admin"

    def covers(self, least: "Role") -> bool:
        # `>=` would compare the names.
        return _RANKS[self] >= _RANKS[least]


_RANKS = {role: rank for rank, role in enumerate(Role)}


class Actor(Contract):
    """Who did something. It holds no credential, so it can be stored and shown."""

    kind: Literal["user", "key", "visitor", "link", "system"]
    id: str
    name: str
    email: str | None = None
    role: Role | None = None
    """At the time. A visitor has none."""

    def may(self, least: Role) -> bool:
        return self.role is not None and self.role.covers(least)

    def fits(self, least: Role | None, members: tuple[str, ...]) -> bool:
        """Whether it has the role and, if any members are named, is one of them."""
        named = {member.casefold() for member in members}
        listed = not named or not named.isdisjoint(
            {self.id.casefold(), (self.email or "").casefold()}
        )
        return listed and self.may(least or Role.VIEWER)

    def require(self, least: Role) -> None:
        if not self.may(least):
            message = f"This needs the role {least}, and yours is {self.role or 'none'}"
            raise SabarError("forbidden", message)

    @property
    def actor(self) -> "Actor":
        """Without the fields that a subclass adds."""
        return Actor(**self.model_dump(include=set(Actor.model_fields)))


SYSTEM = Actor(kind="system", id="sabar", name="Sabar")


class Principal(Actor):
    """A key or a signed-in user, at work in one organisation."""

    org: str
    role: Role
    workflows: tuple[str, ...] | None = None
    """If set, it may only run these and follow their runs."""

    @property
    def platform_admin(self) -> bool:
        return self.role is Role.PLATFORM_ADMIN

    def reaches(self, workflow: str) -> bool:
        """True if this key or user may use the workflow."""
        return self.workflows is None or workflow in self.workflows

    def require_start(self, workflow: str) -> None:
        """Raise unless it may start the workflow. Every way of starting a run calls this."""
        self.require(Role.EDITOR)
        if not self.reaches(workflow):
            raise SabarError("forbidden", "This key is limited to other workflows")


class ApiKey(Contract):
    """What may be shown of a key: never the key itself."""

    id: str
    org: str
    name: str
    role: Role
    platform_admin: bool = False
    workflows: tuple[str, ...] | None = None
    created_at: datetime
    created_by: Actor | None = None
    expires_at: datetime | None = None
    follows: Actor | None = None
    """It can do no more than this person can now, as their groups made them an owner."""


class AuditEntry(Contract):
    id: str
    at: datetime
    actor: Actor
    action: str
    """A kind of thing and what happened to it, as in `workflow.published`."""
    subject: str
    """The thing's name or id."""
    details: dict[str, Json]
    unconfirmed: bool = Field(False, exclude_if=not_)
    """The change is under way, or was cut off and may or may not have been made."""
