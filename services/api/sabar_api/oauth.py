"""Routes with which a person connects or disconnects an OAuth connection, and the callback page."""

from contextlib import nullcontext
from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse

from sabar.contracts.access import Role
from sabar.contracts.base import Contract
from sabar.contracts.consents import (
    CALLBACK_PATH,
    ConsentFinished,
    ConsentStarted,
    FinishConsent,
    StartConsent,
)
from sabar.contracts.failures import SabarError
from sabar.contracts.personal_grants import CONSENT_LINK_PATH
from sabar.contracts.subjects import CONSENT_FINISH, CONSENT_START
from sabar.runtime.hosting.web.language import translator_of
from sabar.runtime.hosting.web.pages import alert, page, paragraph
from sabar.runtime.messaging.rpc import NETWORK_POOL, ask
from sabar.runtime.oauth.discovery import DISCOVERY_SECONDS
from sabar.runtime.oauth.token_server import ANSWER_SECONDS, quotable
from sabar.runtime.storage.consents import Consent
from sabar.runtime.storage.keys import Keys
from sabar.runtime.storage.users import Users
from sabar_api.consent_pages import code_page, declined_page, failure_page, offer_page
from sabar_api.routing import Caller, api_router
from sabar_api.wiring import (
    TheAudit,
    TheBus,
    TheCaches,
    TheConnections,
    TheKeys,
    TheSettings,
    TheUsers,
)

router = api_router("connections")
pages = APIRouter(include_in_schema=False)

_LONGEST_CODE = 16384


async def _redirect_url(request: Request, settings: TheSettings) -> str:
    return str(settings.public_url or request.base_url).rstrip("/") + CALLBACK_PATH


RedirectUrl = Annotated[str, Depends(_redirect_url)]


class Authorization(Contract):
    url: str
    """Where a person consents. It works once, for 15 minutes, for whoever holds it."""


@router.post("/connections/{name}/authorize")
async def authorize_connection(
    connections: TheConnections,
    bus: TheBus,
    audit: TheAudit,
    caller: Caller,
    redirect_url: RedirectUrl,
    name: str,
) -> Authorization:
    """Begin a sign-in with OAuth. The present grant works until the new one replaces it."""
    await connections.get(caller.org, name)
    asked = StartConsent(
        org=caller.org, connection=name, redirect_url=redirect_url, by=caller.actor
    )
    seconds = DISCOVERY_SECONDS + 10
    started = await ask(bus, NETWORK_POOL, CONSENT_START, asked, ConsentStarted, seconds)
    await audit.record(caller.org, caller, "connection.consent_requested", name)
    return Authorization(url=started.url)


@router.delete("/connections/{name}/grant", status_code=204)
async def disconnect_connection(
    connections: TheConnections, audit: TheAudit, caches: TheCaches, caller: Caller, name: str
) -> None:
    """Delete its OAuth tokens. Runs that need it then wait until a person connects it again.

    With `per_user`, it deletes those of every person.
    """
    async with audit.recording(caller.org, caller, "connection.disconnected", name):
        await connections.disconnect(caller.org, name)
    await caches.announce_change()


@pages.get(CONSENT_LINK_PATH)
async def open_consent_link(
    request: Request,
    connections: TheConnections,
    bus: TheBus,
    redirect_url: RedirectUrl,
    token: str = "",
    sign_in: bool = False,
) -> Response:
    """The link grants nothing by itself, and a chat's preview of it uses nothing up."""
    try:
        link = await connections.consent_links.by_token(token)
        if not sign_in:
            return offer_page(translator_of(request).for_screens, link, token)
        await connections.consent_links.count_sign_in(link)
        asked = StartConsent(
            org=link.org,
            connection=link.connection,
            redirect_url=redirect_url,
            by=link.speaker.visitor,
            speaker=link.speaker,
        )
        seconds = DISCOVERY_SECONDS + 10
        started = await ask(bus, NETWORK_POOL, CONSENT_START, asked, ConsentStarted, seconds)
    except SabarError as error:
        return failure_page(request, error)
    headers = {"Referrer-Policy": "no-referrer", "Cache-Control": "no-store"}
    return RedirectResponse(started.url, 303, headers)


@pages.post(CONSENT_LINK_PATH)
async def decline_consent_link(
    request: Request, connections: TheConnections, caches: TheCaches, token: str = ""
) -> HTMLResponse:
    try:
        link = await connections.consent_links.by_token(token)
    except SabarError as error:
        return failure_page(request, error)
    await connections.consent_links.close(link.key, confirmed=False, digest=link.digest)
    await caches.announce_change()
    return declined_page(translator_of(request).for_screens)


@dataclass(frozen=True)
class _Callback:
    """What the provider adds to the redirect address."""

    state: str = ""
    code: str = ""
    error: str = ""
    error_description: str = ""
    iss: str = ""


@pages.get(CALLBACK_PATH)
async def oauth_callback(
    request: Request,
    connections: TheConnections,
    keys: TheKeys,
    users: TheUsers,
    bus: TheBus,
    audit: TheAudit,
    caches: TheCaches,
    callback: Annotated[_Callback, Depends()],
) -> HTMLResponse:
    """The `state` alone says who may finish: the browser may not be signed in to Sabar."""
    reader, consent = translator_of(request).for_screens, None
    try:
        consent = await connections.consents.come_back(
            callback.state, callback.code[:_LONGEST_CODE]
        )
        if consent.speaker and callback.error == "access_denied":
            await connections.consent_links.close(consent.key, confirmed=False)
            await caches.announce_change()
            return declined_page(reader)
        _check(callback, consent)
        if not consent.speaker:
            await _check_rights(keys, users, consent)
        asked = FinishConsent(org=consent.org, consent=consent.id)
        seconds = 2 * ANSWER_SECONDS + 10
        # A person's own consent counts only once they have confirmed it.
        connected = consent.org, consent.by, "connection.connected", consent.connection
        async with nullcontext() if consent.speaker else audit.recording(*connected):
            done = await ask(bus, NETWORK_POOL, CONSENT_FINISH, asked, ConsentFinished, seconds)
    except SabarError as error:
        if consent and await connections.is_current(consent.key):
            await connections.grants.note_attempt(consent.key, str(error))
            details = {"code": error.failure.code}
            action = "connection.consent_failed"
            await audit.record(consent.org, consent.by, action, consent.connection, details)
        return failure_page(request, error)
    if consent.speaker:
        return code_page(reader, consent.speaker, done)
    await caches.announce_change()
    name = consent.connection
    body = paragraph(reader.say(f"'{name}' is connected. You can close this window."))
    if not done.lasts:
        warning = (
            "The provider gave no refresh token, so someone must connect again when this token "
            "expires. Most providers give one if the scopes include 'offline_access'."
        )
        body += alert(reader.say(warning))
    return page(reader, "The connection is ready", body)


def _check(callback: _Callback, consent: Consent) -> None:
    if callback.iss and consent.issuer and callback.iss.rstrip("/") != consent.issuer.rstrip("/"):
        message = "The answer came from another authorization server than the connection's issuer"
        raise SabarError("oauth_refused", message)
    if callback.error:
        said = quotable(": ".join(filter(None, (callback.error, callback.error_description))))
        raise SabarError("oauth_refused", f"Consent was not given. The provider said: {said}")
    if not callback.code:
        raise SabarError("oauth_refused", "The provider sent no authorization code")


async def _check_rights(keys: Keys, users: Users, consent: Consent) -> None:
    """Someone who has lost the right to change connections must not finish what they began."""
    by = consent.by
    if by.kind == "key":
        may = await keys.is_valid(by.id)
    else:
        account, member = await users.find(by.id), await users.member(consent.org, by.id)
        is_administrator = account is not None and account.platform_admin
        may = is_administrator or (member is not None and member.role.covers(Role.EDITOR))
    if not may:
        message = "Whoever began this sign-in may no longer change connections"
        raise SabarError("forbidden", message)
