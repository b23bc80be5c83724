"""Say what a sign-in would give, without signing anyone in."""

from collections.abc import Iterator
from datetime import UTC, datetime

from sabar.contracts.people import Membership
from sabar.runtime.storage.sso_config import SsoTrial
from sabar_api.sso.code_flow import Proof


def trial_of(proof: Proof) -> SsoTrial:
    roles = proof.config.settings.roles_of(proof.profile.groups)
    return SsoTrial(
        at=datetime.now(UTC),
        profile=proof.profile,
        roles=tuple(Membership(org=org, role=role) for org, role in sorted(roles.items())),
        warnings=tuple(_warnings(proof, has_roles=bool(roles))),
    )


def _warnings(proof: Proof, *, has_roles: bool) -> Iterator[str]:
    profile, name = proof.profile, proof.config.settings.groups_claim
    if profile.email is None:
        yield "The provider gave no e-mail address, so this person would be refused"
    elif not profile.email_verified:
        yield (
            "The address is not verified, so this person would be refused. If the provider never "
            "says whether one is, add its domain to the trusted domains"
        )
    if profile.groups_state == "absent":
        yield f"Neither the ID token nor userinfo has the claim '{name}'"
    elif profile.groups_state == "too_many":
        yield "The provider left the groups out, as there are too many. Have it send only Sabar's"
    elif not has_roles:
        yield "None of these groups is mapped to a role"
    if proof.sealed_refresh_token is None:
        yield (
            "The provider gave no refresh token. Sessions, mapped roles and the keys that follow "
            "them will stop one lifetime after each sign-in"
        )
