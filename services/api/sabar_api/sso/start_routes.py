"""The routes that send a browser to the provider."""

import re
from typing import Annotated
from urllib.parse import urlsplit

from fastapi import Depends, Request, Response
from pydantic import AfterValidator, Field, SecretStr

from sabar.contracts.access import PLATFORM
from sabar.contracts.base import Contract, Name, UserInput
from sabar.contracts.failures import SabarError
from sabar.contracts.people import Email, Password
from sabar.contracts.sso import CALLBACK_PATH
from sabar.runtime.hosting.web.callers import is_secure
from sabar.runtime.hosting.web.language import translator_of
from sabar.runtime.security.secrets import digest_of, new_token
from sabar.runtime.storage.rates import Bucket, Rates
from sabar.runtime.storage.sso_config import SsoConfig, SsoConfigs
from sabar_api.people.browser_sessions import DEVICE_COOKIE
from sabar_api.routing import OpenRoute, SessionRoute, TheSession, api_router
from sabar_api.sso.attempts import ATTEMPT_SECONDS, Purpose
from sabar_api.sso.code_flow import CodeFlow
from sabar_api.wiring import (
    TheAccounts,
    TheAttempts,
    TheCodeFlow,
    TheIdentities,
    TheRates,
    TheSettings,
    TheSsoConfigs,
    TheUsers,
)

open_router = api_router("auth", OpenRoute)
router = api_router("auth", SessionRoute)

BROWSER_COOKIE = "sabar_sso"
_COOKIE_VALUE = re.compile(r"[0-9a-f]{64}")
# A browser reads `//host` and `/\host` as other sites, and drops tabs and line breaks first.
_LOCAL_PATH = re.compile(r"/(?![/\\])[!-~]*")
_STRANGERS_A_MINUTE = 600
_KNOWN_A_MINUTE = 30


def _local(path: str) -> str:
    if not _LOCAL_PATH.fullmatch(path):
        raise ValueError("write a path on this server, such as /runs")
    return path


async def _redirect_url(request: Request, settings: TheSettings) -> str:
    return str(settings.public_url or request.base_url).rstrip("/") + CALLBACK_PATH


RedirectUrl = Annotated[str, Depends(_redirect_url)]
ReturnTo = Annotated[str, Field(max_length=8000), AfterValidator(_local)]


class SignInMethods(Contract):
    passwords: bool
    sso: bool
    sso_label: str | None


class SsoStart(UserInput):
    return_to: ReturnTo | None = "/"
    """A path on this server. With null, the last page says that its window can be closed."""
    org: Name | None = None
    invitation: Annotated[SecretStr, Field(max_length=200)] | None = None
    """The token of an invitation to accept."""
    user: Name | None = None
    """Refuse anyone but the user of this id."""
    login_hint: Email | None = None


class SsoLink(UserInput):
    password: Password | None = None
    """The account's. A session that began with a recovery link needs none."""
    return_to: ReturnTo = "/"


class ProviderPage(Contract):
    url: str
    """Where to send the browser. It works once, for 15 minutes."""


class OwnIdentity(Contract):
    linked: bool


@open_router.get("/auth/methods")
async def list_sign_in_methods(configs: TheSsoConfigs) -> SignInMethods:
    config = await configs.find_without_mappings()
    if config is None or not config.settings.enabled:
        return SignInMethods(passwords=True, sso=False, sso_label=None)
    return SignInMethods(passwords=config.passwords, sso=True, sso_label=config.settings.label)


@open_router.post("/auth/sso/start")
async def start_sso(
    accounts: TheAccounts,
    configs: TheSsoConfigs,
    flow: TheCodeFlow,
    rates: TheRates,
    users: TheUsers,
    redirect_url: RedirectUrl,
    given: SsoStart,
    request: Request,
    response: Response,
) -> ProviderPage:
    """Begin a sign-in, which only the browser that gets this answer's cookie can finish."""
    config = await enabled_config(configs)
    device = request.cookies.get(DEVICE_COOKIE)
    await _count_start(rates, await users.owner_of_device(digest_of(device)) if device else None)
    link = await accounts.usable_link(given.invitation, "join") if given.invitation else None
    purpose = Purpose(
        return_to=given.return_to, org=given.org, invitation=link and link.id, user=given.user
    )
    hint = link.email if link else given.login_hint
    return await _begin(flow, config, purpose, redirect_url, request, response, hint)


@router.post("/auth/sso/link")
async def link_own_account(
    attempts: TheAttempts,
    configs: TheSsoConfigs,
    flow: TheCodeFlow,
    rates: TheRates,
    redirect_url: RedirectUrl,
    session: TheSession,
    given: SsoLink,
    request: Request,
    response: Response,
) -> ProviderPage:
    """Begin to link this account to whoever signs in at the provider.

    The account then has no password, unless it is a platform administrator's.
    """
    config, account = await enabled_config(configs), session.account
    await _count_start(rates, account.id)
    # Else a browser that was left open would be enough to keep the account for good.
    if session.method != "recovery":
        device = request.cookies.get(DEVICE_COOKIE, "")
        await attempts.verify(account.email, given.password or SecretStr(""), device)
    org = session.principal.org if session.principal else None
    purpose = Purpose(kind="link", return_to=given.return_to, org=org, user=account.id)
    return await _begin(flow, config, purpose, redirect_url, request, response, account.email)


@router.get("/auth/sso/identity")
async def get_own_identity(
    configs: TheSsoConfigs, identities: TheIdentities, session: TheSession
) -> OwnIdentity:
    config = await configs.find_without_mappings()
    identity = await identities.of_user_without_groups(session.account.id)
    return OwnIdentity(linked=bool(config and identity and identity.belongs_to(config.settings)))


async def enabled_config(configs: SsoConfigs) -> SsoConfig:
    config = await configs.find()
    if config is None or not config.settings.enabled:
        raise SabarError("forbidden", "Single sign-on is turned off")
    return config


async def _count_start(rates: Rates, user: str | None) -> None:
    """A browser that has signed in has its own count, so that strangers cannot lock it out."""
    most = _KNOWN_A_MINUTE if user else _STRANGERS_A_MINUTE
    try:
        await rates.take([Bucket(PLATFORM, ("sso", user or ""), "starts", most, 60)])
    except SabarError as error:
        message = f"More than {most} sign-ins were begun in a minute. Try again shortly"
        wait = error.failure.retry_after
        raise SabarError("too_many_attempts", message, retry_after=wait) from None


async def _begin(
    flow: CodeFlow,
    config: SsoConfig,
    purpose: Purpose,
    redirect_url: str,
    request: Request,
    response: Response,
    login_hint: str | None,
) -> ProviderPage:
    _check_host(request, redirect_url)
    # One cookie serves every tab, so that a second sign-in does not spoil the first.
    kept = request.cookies.get(BROWSER_COOKIE, "")
    browser = kept if _COOKIE_VALUE.fullmatch(kept) else new_token()
    secure = is_secure(request) or redirect_url.startswith("https://")
    seen = {"language": translator_of(request).language, "secure": secure}
    url = await flow.begin(
        config, purpose.model_copy(update=seen), redirect_url, browser, login_hint
    )
    response.set_cookie(
        BROWSER_COOKIE,
        browser,
        ATTEMPT_SECONDS,
        path="/api/v1/auth/sso",
        secure=secure,
        httponly=True,
        samesite="lax",
    )
    return ProviderPage(url=url)


def _check_host(request: Request, redirect_url: str) -> None:
    """The provider sends the browser to the public address, where this cookie would be missing."""
    origin, address = request.headers.get("origin"), redirect_url.removesuffix(CALLBACK_PATH)
    if origin and urlsplit(origin).hostname != urlsplit(address).hostname:
        raise SabarError("invalid_request", f"To use single sign-on, open Sabar at {address}")
