"""Single sign-on by OpenID Connect: its settings, and the requests that reach the provider."""

from collections.abc import Collection
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, StringConstraints, model_validator

from sabar.contracts.access import Role
from sabar.contracts.base import Contract, Duration, Name, UserInput
from sabar.contracts.connections import Allowance
from sabar.contracts.messages import Answer, Message
from sabar.contracts.people import Label, MemberRole

CALLBACK_PATH = "/api/v1/auth/sso/callback"
PROVIDER_SECONDS = 40
"""For all that one request to the tool executor asks of the provider."""
GRANT_GONE = "sso_grant_gone"
"""The provider no longer answers for a person: they were disabled, or their session ended."""
LONGEST_GROUP = 500

_OWN_PARAMETERS = frozenset(
    {"client_id", "code_challenge", "code_challenge_method", "nonce", "redirect_uri"}
    | {"request", "request_uri", "response_mode", "response_type", "scope", "state"}
)


def _issuer(text: str) -> str:
    url = urlsplit(text)
    is_plain = text.isascii() and text.isprintable() and not set(text) & set("?#@ \\")
    if not (is_plain and url.scheme in ("https", "http") and url.hostname and url.port != 0):
        raise ValueError("write the provider's issuer, such as https://id.example.com/realms/acme")
    return text


def _word(text: str) -> str:
    if not (text.isascii() and text.isprintable() and text.split() == [text]):
        raise ValueError("write one word, without accents")
    return text


def _domain(text: str) -> str:
    if text.split() != [text] or set(text) & set("@*"):
        raise ValueError("write a whole domain, such as example.com")
    return text.lower()


def _with_openid(scopes: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(("openid", *scopes)))


def _not_sabars(parameters: dict[str, str]) -> dict[str, str]:
    if taken := sorted(parameters.keys() & _OWN_PARAMETERS):
        raise ValueError(f"Sabar sets the parameter '{taken[0]}' itself")
    return parameters


_Text = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=LONGEST_GROUP)
]
_Word = Annotated[str, Field(max_length=200), AfterValidator(_word)]
_Domain = Annotated[str, Field(max_length=253), AfterValidator(_domain)]


class GroupRole(UserInput):
    group: _Text
    """Exactly as the provider sends it."""
    org: Name
    role: MemberRole


class SsoSettings(UserInput):
    issuer: Annotated[_Text, AfterValidator(_issuer)]
    client_id: _Text
    enabled: bool = False
    """Offer it on the sign-in page. It can be tried before that."""
    label: Label | None = None
    """The provider's name, on the sign-in button."""
    allowance: Allowance = Allowance()
    """It holds at every port of the issuer's host."""
    client_auth: Literal["basic", "body"] | None = None
    """How the secret is sent. By default, in a way that the provider says it takes."""
    scopes: Annotated[tuple[_Word, ...], Field(max_length=50), AfterValidator(_with_openid)] = (
        "openid",
        "email",
        "profile",
        "offline_access",
    )
    authorize_params: Annotated[
        dict[_Word, _Text], Field(max_length=10), AfterValidator(_not_sabars)
    ] = Field(default_factory=dict)
    """Added to the address of the provider's sign-in page."""
    groups_claim: _Text = "groups"
    """A claim's name, or a path such as `realm_access.roles`."""
    trusted_domains: Annotated[tuple[_Domain, ...], Field(max_length=100)] = ()
    """An address in one of these counts as verified, unless the provider says that it is not."""
    mappings: Annotated[tuple[GroupRole, ...], Field(max_length=1000)] = ()
    recheck_every: Annotated[Duration, Field(ge=1)] = 600
    """How often the provider is asked again about each person who has a refresh token."""
    lifetime: Annotated[Duration, Field(ge=2, le=14 * 86400)] = 3600
    """How long sessions and mapped roles last after the provider last confirmed a person."""

    @model_validator(mode="after")
    def _rechecks_in_time(self) -> Self:
        if self.lifetime < 2 * self.recheck_every:
            raise ValueError("the lifetime must be at least twice the time between checks")
        return self

    def roles_of(self, groups: Collection[str]) -> dict[str, Role]:
        """The highest role that these groups give in each organisation."""
        held, roles = set(groups), dict[str, Role]()
        for each in self.mappings:
            if each.group in held and each.role.covers(roles.get(each.org, Role.VIEWER)):
                roles[each.org] = each.role
        return roles


class Profile(Contract):
    """What the provider says of a person."""

    subject: str
    email: str | None = None
    email_verified: bool = False
    name: str | None = None
    groups: tuple[str, ...] = ()
    groups_state: Literal["given", "absent", "too_many"] = "given"

    @property
    def verified_email(self) -> str | None:
        return self.email if self.email_verified else None


class AskProvider(Message):
    """What the API needs from the provider. It shares the subject of `FinishConsent`."""

    sso: Literal["describe", "test", "exchange", "recheck"]
    revision: str
    """Of the settings that the API went by."""
    redirect_url: str = ""
    sealed_code: str = ""
    """For `exchange`: a `Code`."""
    user: str = ""
    """For `recheck`."""


class Code(Contract):
    code: str = Field(repr=False)
    verifier: str = Field(repr=False)
    nonce: str
    issuer: str
    """The `iss` that came with the code, if any did."""


class ProviderAnswer(Answer):
    authorize_url: str = ""
    scopes: tuple[str, ...] = ()
    """Those to ask for."""
    profile: Profile | None = None
    sealed_refresh_token: str | None = None
