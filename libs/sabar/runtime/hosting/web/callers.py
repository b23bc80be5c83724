"""Who sent a request: a key, or a browser that is signed in."""

import hmac

from fastapi import Request

from sabar.contracts.access import ORGANISATION_HEADER, Principal
from sabar.contracts.failures import SabarError
from sabar.runtime.storage.keys import Keys
from sabar.runtime.storage.sessions import Session, Sessions

SESSION_COOKIE = "sabar_session"
CSRF_HEADER = "X-CSRF-Token"
_READING = frozenset({"GET", "HEAD"})


async def identify(keys: Keys, sessions: Sessions, request: Request) -> Principal:
    """A request that sends a key is judged by it alone, whatever its cookies."""
    authorization = request.headers.get("authorization", "")
    # A proxy in front may have the browser add `Basic` credentials of its own.
    if SESSION_COOKIE in request.cookies and not authorization.lower().startswith("bearer"):
        return await _signed_in(keys, sessions, request)
    caller = await keys.authenticate(authorization)
    org = request.headers.get(ORGANISATION_HEADER) or caller.org
    if org == caller.org:
        return caller
    if not caller.platform_admin:
        raise SabarError("forbidden", "Only a platform administrator may name another organisation")
    await keys.check_organisation(org)
    return caller.model_copy(update={"org": org})


async def _signed_in(keys: Keys, sessions: Sessions, request: Request) -> Principal:
    caller, named = (await session_of(sessions, request)).principal, _named_organisation(request)
    if caller is None and named:
        raise SabarError("forbidden", f"You are not a member of an organisation '{named}'")
    if caller is None:
        raise SabarError("no_organisation", "Choose an organisation that you are a member of")
    if named and caller.platform_admin:
        await keys.check_organisation(named)
    return caller


def _named_organisation(request: Request) -> str | None:
    # A link or a picture cannot send a header.
    linked = request.query_params.get("organisation") if request.method in _READING else None
    return request.headers.get(ORGANISATION_HEADER) or linked


async def session_of(sessions: Sessions, request: Request, org: str | None = None) -> Session:
    """The browser's session: in `org`, the organisation that the request names, or the chosen."""
    if not (token := request.cookies.get(SESSION_COOKIE)):
        raise SabarError("unauthenticated", "Sign in first (API: this route takes no API key)")
    cache, named = sessions.cache, org or _named_organisation(request)
    session = await cache.get((token, named))
    if request.method in _READING:
        return session
    refuse_other_sites(request)
    sent = request.headers.get(CSRF_HEADER, "").encode()
    if hmac.compare_digest(sent, session.csrf_token.encode()):
        return session
    # The chosen organisation's token is good too. Another replica may have just changed it.
    cache.forget((token, None))
    chosen = await cache.get((token, None))
    if not hmac.compare_digest(sent, chosen.csrf_token.encode()):
        message = f"Reload the page (API: send the session's `csrf_token` as {CSRF_HEADER})"
        raise SabarError("csrf_failed", message)
    return session if named else chosen


def refuse_other_sites(request: Request) -> None:
    """A browser says where a request comes from. Other clients say nothing, and pass."""
    site, origin = request.headers.get("sec-fetch-site"), request.headers.get("origin")
    if site:
        ours = site in ("same-origin", "none")
    else:
        ours = origin is None or origin.partition("://")[2] == request.headers.get("host")
    if not ours:
        raise SabarError("csrf_failed", "The request came from a page of another site")


def is_secure(request: Request) -> bool:
    """Whether the browser uses HTTPS. Sabar itself is behind the proxy that ends it."""
    return request.headers.get("origin", "").startswith("https://") or (
        request.headers.get("x-forwarded-proto") == "https"
    )
