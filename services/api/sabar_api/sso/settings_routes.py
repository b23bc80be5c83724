"""The routes with which a platform administrator sets up, tries and oversees single sign-on."""

from datetime import UTC, datetime

from fastapi import Request

from sabar.contracts.access import PLATFORM
from sabar.contracts.base import Contract, UserInput
from sabar.contracts.failures import SabarError
from sabar.contracts.pages import Page
from sabar.contracts.sso import AskProvider, SsoSettings
from sabar.runtime.hosting.web.language import is_from_screen, translator_of
from sabar.runtime.security.secret_files import referred_to
from sabar.runtime.storage.sso_config import SsoConfig, SsoTrial
from sabar_api.people.members import IdOrEmail
from sabar_api.routing import PAGE_SIZE, Administrator, Cursor, Limit, api_router
from sabar_api.sso.administration import SsoAdministration, SsoChange
from sabar_api.sso.attempts import Purpose
from sabar_api.sso.provider import ask_provider
from sabar_api.sso.start_routes import ProviderPage, RedirectUrl
from sabar_api.wiring import (
    TheAudit,
    TheBus,
    TheCodeFlow,
    TheIdentities,
    TheMappedRoles,
    TheSsoAdministration,
    TheSsoConfigs,
    TheUsers,
)

router = api_router("sso")


class SsoView(Contract):
    redirect_url: str
    """The address to register with the provider."""
    settings: SsoSettings | None = None
    revision: str = ""
    has_secret: bool = False
    secret_file: str | None = None
    passwords: bool = True
    seen_to_work: bool = False
    """A platform administrator has signed in with these settings, so passwords can go off."""
    trial: SsoTrial | None = None


class PasswordsChange(UserInput):
    enabled: bool


class LinkedPerson(Contract):
    user: str
    email: str
    issuer: str
    subject: str
    groups: tuple[str, ...]
    confirmed: bool
    """If not, their sessions are over and their mapped roles are suspended."""
    confirmed_at: datetime | None
    rechecked: bool
    """The provider gave a refresh token, so Sabar can ask again without them."""
    problem: str | None


@router.get("/platform/sso")
async def get_sso(
    sso: TheSsoAdministration, redirect_url: RedirectUrl, _: Administrator
) -> SsoView:
    return await _view(sso, await sso.configs.find(), redirect_url)


@router.put("/platform/sso")
async def set_sso(
    sso: TheSsoAdministration, redirect_url: RedirectUrl, caller: Administrator, change: SsoChange
) -> SsoView:
    """Replace the settings. New mappings apply at once, to the groups that were last seen."""
    return await _view(sso, await sso.save(caller, change), redirect_url)


@router.delete("/platform/sso", status_code=204)
async def delete_sso(sso: TheSsoAdministration, caller: Administrator) -> None:
    """Delete the settings, every identity and every mapped role. The accounts stay."""
    await sso.remove(caller)


@router.post("/platform/sso/trial")
async def try_sso(
    bus: TheBus,
    configs: TheSsoConfigs,
    flow: TheCodeFlow,
    redirect_url: RedirectUrl,
    caller: Administrator,
    request: Request,
) -> ProviderPage:
    """Check the provider, the client and its secret, and begin a sign-in that signs nobody in.

    Any browser can finish it. The result is then in the settings, as `trial`.
    """
    config = await configs.get()
    asked = AskProvider(sso="test", revision=config.revision, redirect_url=redirect_url)
    await ask_provider(bus, asked)
    language = translator_of(request).language if is_from_screen(request) else None
    purpose = Purpose(kind="trial", by=caller.actor, language=language)
    return ProviderPage(url=await flow.begin(config, purpose, redirect_url, None))


@router.put("/platform/sso/passwords")
async def set_passwords(
    sso: TheSsoAdministration,
    redirect_url: RedirectUrl,
    caller: Administrator,
    change: PasswordsChange,
) -> SsoView:
    """Turn passwords on, or off. Off, they open nothing, and the sessions that they began end."""
    return await _view(sso, await sso.set_passwords(caller, change.enabled), redirect_url)


@router.get("/platform/sso/identities")
async def list_identities(
    configs: TheSsoConfigs,
    identities: TheIdentities,
    users: TheUsers,
    _: Administrator,
    cursor: Cursor = None,
    limit: Limit = PAGE_SIZE,
) -> Page[LinkedPerson]:
    """List the accounts that are linked, with what the provider last said of each."""
    config, page = await configs.find_without_mappings(), await identities.page(cursor, limit)
    emails = await users.emails([each.user for each in page.items])
    people = [
        LinkedPerson(
            **each.model_dump(include={"user", "issuer", "subject", "groups", "problem"}),
            email=emails[each.user],
            confirmed=config is not None and each.is_confirmed(config.settings),
            confirmed_at=datetime.fromtimestamp(each.confirmed_at, UTC)
            if each.confirmed_at
            else None,
            rechecked=each.refresh_token is not None,
        )
        for each in page.items
        if each.user in emails
    ]
    return Page(items=people, next=page.next)


@router.delete("/users/{user}/identity", status_code=204)
async def unlink_identity(
    audit: TheAudit,
    identities: TheIdentities,
    roles: TheMappedRoles,
    users: TheUsers,
    caller: Administrator,
    user: IdOrEmail,
) -> None:
    """Unlink an account. Whoever next signs in with its address, verified, gets it."""
    account = await users.get(user)
    if account.id == caller.id:
        raise SabarError("conflict", "Ask another platform administrator to do this to you")
    if (identity := await identities.of_user(account.id)) is None:
        raise SabarError("not_found", f"The account of {account.email} is not linked")
    details = identity.model_dump(include={"issuer", "subject"})
    async with audit.recording(PLATFORM, caller, "user.unlinked", account.email, details):
        await roles.unlink(account.id)


async def _view(sso: SsoAdministration, config: SsoConfig | None, redirect_url: str) -> SsoView:
    if config is None:
        return SsoView(redirect_url=redirect_url)
    return SsoView(
        redirect_url=redirect_url,
        settings=config.settings,
        revision=config.revision,
        has_secret=config.secret is not None,
        secret_file=referred_to(config.secret or ""),
        passwords=config.passwords,
        seen_to_work=await sso.is_seen_to_work(config),
        trial=config.trial,
    )
