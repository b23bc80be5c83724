"""Check the signed identity, a JWT, with which a site vouches for the person in its widget."""

from typing import Annotated

from pydantic import BaseModel, Field, ValidationError

from sabar.contracts.channels import Speaker
from sabar.contracts.failures import SabarError, explain

WIDGET = "widget"
"""The channel of the people whom a site vouches for."""

_LONGEST = 4096
# Everyone sees their own token, and could try secrets against it offline (RFC 7518, 3.2).
_LEAST_SECRET_BYTES = 32
_MOST_SECONDS = 30 * 86400
_CLOCK_SKEW = 60

_Time = Annotated[float, Field(strict=True, allow_inf_nan=False)]
_Text = Annotated[str, Field(max_length=256)]


class _Claims(BaseModel):
    sub: Annotated[_Text, Field(min_length=1)] | Annotated[int, Field(strict=True, lt=2**64, ge=0)]
    exp: _Time
    nbf: _Time = 0
    name: _Text | None = None
    email: _Text | None = None


def speaker_in(token: str, connection: str, secret: str, now: float) -> Speaker:
    """Give the person whom a token names. Raises unless it is signed with `secret` and current."""
    claims = _verified(token, secret.encode())
    if claims.exp <= now:
        raise SabarError("unauthenticated", "The site's identity has expired")
    if claims.nbf > now + _CLOCK_SKEW:
        raise SabarError("unauthenticated", "The site's identity is not valid yet")
    if claims.exp > now + _MOST_SECONDS:
        message = "The site's identity must expire within 30 days. Its `exp` counts seconds"
        raise SabarError("bad_signature", message)
    return Speaker(
        id=str(claims.sub),
        channel=WIDGET,
        account=connection,
        name=claims.name or "",
        email=claims.email or None,
        verified=True,
    )


def _verified(token: str, secret: bytes) -> _Claims:
    # Slow to import, and most deployments embed no chat.
    from joserfc import jwk, jws
    from joserfc.errors import JoseError

    if len(secret) < _LEAST_SECRET_BYTES:
        message = "The secret that signs this chat's identities must have at least 32 characters"
        raise SabarError("bad_signature", message)
    forged = SabarError("bad_signature", "The site's identity is not signed as this chat expects")
    if len(token) > _LONGEST:
        raise forged
    try:
        signed = jws.deserialize_compact(token, jwk.OctKey.import_key(secret), ["HS256"])
    except (JoseError, ValueError, TypeError):
        raise forged from None
    try:
        return _Claims.model_validate_json(signed.payload)
    except ValidationError as error:
        message = f"The site's identity is signed, but cannot be read: {explain(error.errors())}"
        raise SabarError("bad_signature", message) from None
