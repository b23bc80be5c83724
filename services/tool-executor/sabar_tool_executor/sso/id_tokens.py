"""Check an ID token, as OpenID Connect Core asks in its sections 3.1.3.7 and 12.2."""

from collections.abc import Sequence
from contextlib import suppress

from joserfc import jws, jwt
from joserfc.errors import ExpiredTokenError, InvalidClaimError, JoseError, MissingClaimError
from joserfc.jwk import JWKRegistry, Key

from sabar.contracts.base import Json
from sabar.contracts.failures import SabarError
from sabar.contracts.sso import SsoSettings

_ALGORITHMS = [f"{family}{bits}" for family in ("RS", "PS", "ES") for bits in (256, 384, 512)]
_ALGORITHMS.append("Ed25519")
"""Public keys only: never `none`, nor one that the client's own secret could sign."""
_NEEDED = ("iss", "sub", "aud", "exp", "iat")
_LEEWAY_SECONDS = 60
_LONGEST_SUBJECT = 255
_MOST_KEYS = 100
_OTHER_SPELLINGS = {"https://accounts.google.com": "accounts.google.com"}


class _Registry(jws.JWSRegistry):
    max_header_length = 16384
    """Some providers put a certificate there."""


_REGISTRY = _Registry(algorithms=_ALGORITHMS, strict_check_header=False)


class UnknownKey(SabarError):
    def __init__(self) -> None:
        super().__init__("sso_refused", "The ID token is not signed by any of the provider's keys")


def signing_keys(key_set: Json) -> list[Key]:
    """Read a JWK set. A key of another use or of an unknown type spoils none of the others."""
    listed, keys = key_set.get("keys"), []
    for each in listed[:_MOST_KEYS] if isinstance(listed, list) else ():
        if isinstance(each, dict) and each.get("use", "sig") == "sig" and each.get("kty") != "oct":
            with suppress(JoseError, ValueError, TypeError, KeyError):
                keys.append(JWKRegistry.import_key(each))
    return keys


def verified_claims(
    token: str, keys: Sequence[Key], settings: SsoSettings, nonce: str | None
) -> dict[str, Json]:
    """`nonce` is None for a token that a refresh gave."""
    claims = _signed_claims(token, keys)
    _check_form_and_times(claims)
    if claims["iss"] not in (settings.issuer, _OTHER_SPELLINGS.get(settings.issuer)):
        raise _refused("The ID token comes from another issuer")
    audiences = claims["aud"] if isinstance(claims["aud"], list) else [claims["aud"]]
    # Of several audiences, only `azp` says which one the token was given to.
    party = claims.get("azp", audiences[0] if len(audiences) == 1 else None)
    if settings.client_id not in audiences or party != settings.client_id:
        raise _refused("The ID token is meant for another application")
    if nonce is not None and claims.get("nonce") != nonce:
        raise _refused("The ID token belongs to another sign-in")
    return claims


def _signed_claims(token: str, keys: Sequence[Key]) -> dict[str, Json]:
    try:
        header = jws.extract_compact(token.encode(), registry=_REGISTRY).headers()
    except (JoseError, ValueError, TypeError, RecursionError):
        raise _refused("The provider gave no ID token that Sabar can read") from None
    if header.get("alg") not in _ALGORITHMS:
        raise _refused("The ID token is not signed with an algorithm that Sabar accepts")
    for key in keys:
        if header.get("kid") in (None, key.kid):
            with suppress(JoseError, ValueError, TypeError, RecursionError):
                return jwt.decode(token, key, registry=_REGISTRY).claims
    raise UnknownKey


def _check_form_and_times(claims: dict[str, Json]) -> None:
    needed: dict[str, Json] = {name: {"essential": True} for name in _NEEDED}
    try:
        jwt.JWTClaimsRegistry(leeway=_LEEWAY_SECONDS, **needed).validate(claims)
    except ExpiredTokenError:
        raise _refused("The ID token has expired. Check the clocks of both servers") from None
    except (InvalidClaimError, MissingClaimError) as error:
        raise _refused(f"The ID token's claim '{error.claim}' is missing or wrong") from None
    if len(claims["sub"]) > _LONGEST_SUBJECT or not claims["sub"].isprintable():
        raise _refused("The ID token's claim 'sub' is missing or wrong")


def _refused(message: str) -> SabarError:
    return SabarError("sso_refused", message)
