"""Users and their place in organisations."""

import re
import unicodedata
from datetime import datetime
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, WithJsonSchema

from sabar.contracts.access import Actor, Role
from sabar.contracts.base import Contract

SHORTEST_PASSWORD = 12
_MEMBER_ROLES = [role.value for role in Role if role is not Role.PLATFORM_ADMIN]
_ADDRESS = re.compile(r'[^\s@<>,;"]+@[^\s@<>,;"]+')


def _email(text: str) -> str:
    address = unicodedata.normalize("NFC", text.strip().lower())
    if not (_ADDRESS.fullmatch(address) and address.isprintable()):
        raise ValueError("write one e-mail address, such as name@example.com")
    return address


def _label(text: str) -> str:
    # Not `isprintable`, which refuses the joiners that some scripts need.
    if not text.strip() or any(unicodedata.category(sign) == "Cc" for sign in text):
        raise ValueError("write one line of text")
    return " ".join(text.split())


def _normalised(password: SecretStr) -> SecretStr:
    # Keyboards differ in how they encode an accent.
    return SecretStr(unicodedata.normalize("NFKC", password.get_secret_value()))


def _within_an_organisation(role: object) -> object:
    if role not in _MEMBER_ROLES:
        raise ValueError("a member is a viewer, an approver, an editor or an owner")
    return role


Email = Annotated[str, Field(max_length=254), AfterValidator(_email)]
Label = Annotated[str, Field(max_length=100), AfterValidator(_label)]
Password = Annotated[SecretStr, Field(max_length=1024), AfterValidator(_normalised)]
MemberRole = Annotated[
    Role,
    BeforeValidator(_within_an_organisation),
    WithJsonSchema({"type": "string", "enum": list(_MEMBER_ROLES)}),
]


class User(Contract):
    id: str
    email: str
    name: str
    platform_admin: bool = False
    created_at: datetime

    def acting(self, role: Role | None = None) -> Actor:
        role = Role.PLATFORM_ADMIN if self.platform_admin else role
        return Actor(kind="user", id=self.id, name=self.name, email=self.email, role=role)


class Membership(Contract):
    org: str
    role: Role


class Member(Membership):
    id: str
    """The user's."""
    email: str
    name: str
    joined_at: datetime
    platform_admin: bool = False
    """If so, they keep every right in the organisation, whatever their role, even once removed."""
    given_role: Role | None = None
    """The role that an invitation or an owner gave."""
    mapped_role: Role | None = None
    """The role that their groups give, under single sign-on. `role` is the higher of the two."""
    suspended: bool = False
    """They have only a mapped role, and no access until the provider confirms them again."""
