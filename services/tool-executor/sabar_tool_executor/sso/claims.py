"""Read a person's address, name and groups from an ID token and from userinfo."""

from collections.abc import Mapping, Sequence
from typing import Literal

from pydantic import TypeAdapter, ValidationError

from sabar.contracts.base import Json
from sabar.contracts.people import Email
from sabar.contracts.sso import LONGEST_GROUP, Profile, SsoSettings
from sabar.runtime.oauth.token_server import quotable

Claims = Mapping[str, Json]

_EMAIL = TypeAdapter(Email)
_MOST_GROUPS = 2000
_LONGEST_NAME = 100
# The standard's, then Entra ID's.
_VERIFIED = ("email_verified", "xms_edov")


def needs_userinfo(claims: Claims, settings: SsoSettings) -> bool:
    """A provider may leave all but the subject out of the ID token, as Okta does with groups."""
    profile = profile_of([claims], settings)
    has_verdict = any(name in claims for name in _VERIFIED)
    return profile.groups_state == "absent" or not (profile.email and has_verdict)


def profile_of(sources: Sequence[Claims], settings: SsoSettings) -> Profile:
    """The sources are about one subject. The first that has a claim gives it."""
    written = _first_text(sources, "email")
    email = _address(written)
    groups, state = _groups(sources, settings.groups_claim)
    # A verdict counts only for the address that it came with.
    about = [each for each in sources if each.get("email") == written]
    return Profile(
        subject=sources[0]["sub"],
        email=email,
        email_verified=email is not None and _is_verified(email, about, settings),
        name=quotable(_first_text(sources, "name"), _LONGEST_NAME) or None,
        groups=groups,
        groups_state=state,
    )


def _first_text(sources: Sequence[Claims], claim: str) -> str:
    values = (each.get(claim) for each in sources)
    return next((value for value in values if value and isinstance(value, str)), "")


def _address(written: str) -> str | None:
    try:
        address = _EMAIL.validate_python(written)
    except ValidationError:
        return None
    # The Kelvin sign becomes a plain k in lower case, and so someone else's address.
    gains_letters = sum(map(str.isascii, address)) > sum(map(str.isascii, written.strip()))
    return None if gains_letters else address


def _is_verified(email: str, sources: Sequence[Claims], settings: SsoSettings) -> bool:
    verdicts = [each[name] for each in sources for name in _VERIFIED if each.get(name) is not None]
    if verdicts:
        # Some providers write it as text.
        return all(str(each).lower() in ("true", "1") for each in verdicts)
    return email.rpartition("@")[2] in settings.trusted_domains


def _groups(
    sources: Sequence[Claims], claim: str
) -> tuple[tuple[str, ...], Literal["given", "absent", "too_many"]]:
    for source in sources:
        value = _at(source, claim)
        if isinstance(value, str | list):
            listed = [value] if isinstance(value, str) else value
            if len(listed) > _MOST_GROUPS:
                return (), "too_many"
            names = (str(each) for each in listed if type(each) in (str, int))
            return tuple(dict.fromkeys(filter(_is_group, names))), "given"
    is_left_out = any(_points_elsewhere(source, claim) for source in sources)
    return (), "too_many" if is_left_out else "absent"


def _is_group(name: str) -> bool:
    # Neither JSON nor BSON can carry half of a surrogate pair.
    return len(name) <= LONGEST_GROUP and name.encode(errors="replace").decode() == name


def _at(value: Json, path: str) -> Json:
    """Follow a dotted path. A name may hold dots itself, as a URL or a client's id does."""
    while isinstance(value, Mapping):
        if path in value:
            return value[path]
        step = max((key for key in value if path.startswith(f"{key}.")), key=len, default=None)
        if step is None:
            break
        value, path = value[step], path[len(step) + 1 :]
    return None


def _points_elsewhere(source: Claims, claim: str) -> bool:
    """Entra ID gives a pointer in place of more than 200 groups."""
    names = source.get("_claim_names")
    is_named = isinstance(names, dict) and claim in names
    return is_named or (claim == "groups" and source.get("hasgroups") is True)
