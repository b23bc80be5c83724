"""Begin and finish a person's consent, in the service that may reach the token server."""

import asyncio
import hashlib
import secrets
from base64 import urlsafe_b64encode
from dataclasses import replace

from sabar.contracts.channels import Speaker
from sabar.contracts.consents import (
    ConsentFinished,
    ConsentStarted,
    FinishConsent,
    StartConsent,
)
from sabar.contracts.failures import SabarError
from sabar.contracts.limits import Limits
from sabar.contracts.personal_grants import holder_of
from sabar.contracts.subjects import CONSENT_FINISH, CONSENT_START
from sabar.runtime.formats.urls import as_written, with_query
from sabar.runtime.hosting.outages import retry_on_outage
from sabar.runtime.messaging.bus import Bus
from sabar.runtime.messaging.shared_subjects import OtherRequest, answer_either
from sabar.runtime.oauth.discovery import discover, settings_of
from sabar.runtime.oauth.network import SignInNetwork
from sabar.runtime.oauth.token_server import TokenServer
from sabar.runtime.security.egress import Egress
from sabar.runtime.security.secrets import Credentials, new_token
from sabar.runtime.storage.connections import Connections
from sabar.runtime.storage.consents import Exchange
from sabar.runtime.storage.grants import GrantKey
from sabar.sdk.auth import OAuth2


class ConsentRequests:
    def __init__(self, bus: Bus, connections: Connections, egress: Egress, limits: Limits) -> None:
        self._bus = bus
        self._connections = connections
        self._grants = connections.grants
        self._consents = connections.consents
        self._egress = egress
        self._limits = limits

    async def run(self, other: OtherRequest | None = None) -> None:
        async with asyncio.TaskGroup() as group:
            group.create_task(self._bus.answer(CONSENT_START, StartConsent, self.start))
            group.create_task(
                answer_either(self._bus, CONSENT_FINISH, FinishConsent, self.finish, other)
            )

    async def start(self, asked: StartConsent) -> ConsentStarted:
        try:
            return ConsentStarted(url=await self._start(asked))
        except SabarError as error:
            return ConsentStarted(failure=error.failure)

    async def finish(self, asked: FinishConsent) -> ConsentFinished:
        try:
            return await self._finish(asked)
        except SabarError as error:
            return ConsentFinished(failure=error.failure)

    async def _start(self, asked: StartConsent) -> str:
        credentials, key = await self._connections.for_consent(asked.org, asked.connection)
        key = _key_for(key, credentials, asked.speaker)
        settings, network = settings_of(credentials), self._network(credentials)
        if settings.grant != "authorization_code":
            message = f"'{key.connection}' gets its tokens by itself, so nobody needs to connect it"
            raise SabarError("wrong_connection", message)
        grant = await self._grants.read(key)
        found = await discover(credentials, network, asked.redirect_url, grant)
        if found and found != grant.registration:
            await self._grants.register(key, found)
        settings = TokenServer.of(network, settings, credentials.secret, found).settings
        state = new_token()
        exchange = Exchange(verifier=new_token(), redirect_url=asked.redirect_url, client=found)
        await self._consents.begin(state, key, asked.by, exchange, settings.issuer, asked.speaker)
        await self._grants.note_attempt(key, None)
        return _consent_url(settings, state, exchange)

    async def _finish(self, asked: FinishConsent) -> ConsentFinished:
        consent, exchange, code = await self._consents.take(asked.org, asked.consent)
        credentials = await self._unchanged(key := consent.key)
        earlier = await self._grants.read(key)
        network, settings = self._network(credentials), settings_of(credentials)
        server = TokenServer.of(network, settings, credentials.secret, exchange.client)
        tokens, term = await server.exchange(code, exchange.verifier, exchange.redirect_url)
        lasts = term.has_refresh_token or term.expires_at is None
        if speaker := consent.speaker:
            # Anyone may have opened the link, so the tokens wait for the invited person's word.
            code = _new_code()
            links = self._connections.consent_links
            await retry_on_outage(lambda: links.set_aside(code, key, speaker, tokens, term))
            return ConsentFinished(lasts=lasts, code=code)
        # The earlier refresh token is not kept: it may be another account's.
        tokens = tokens.after(earlier.tokens)
        await retry_on_outage(lambda: self._grants.connect(key, tokens, term, consent.by.name))
        # Checked after the write too, so that a change made meanwhile leaves no token behind.
        await self._unchanged(key)
        return ConsentFinished(lasts=lasts)

    async def _unchanged(self, key: GrantKey) -> Credentials:
        if await self._connections.is_current(key):
            credentials, now = await self._connections.for_consent(key.org, key.connection)
            if now.epoch == key.epoch:
                return credentials
        await self._grants.drop(key.org, key.connection, key.epoch)
        raise SabarError(
            "conflict",
            f"The connection '{key.connection}' was changed, disconnected or removed after this "
            "sign-in began. Begin again from Connections",
        )

    def _network(self, credentials: Credentials) -> SignInNetwork:
        return SignInNetwork(self._egress, self._limits, credentials)


def _new_code() -> str:
    """No word has this shape, and no chat takes it for a phone number."""
    signs = ("23456789", *["ABCDEFGHJKMNPQRSTUVWXYZ"] * 3)
    return "-".join(["SABAR", *("".join(map(secrets.choice, signs)) for _ in range(3))])


def _key_for(shared: GrantKey, credentials: Credentials, speaker: Speaker | None) -> GrantKey:
    name, oauth = shared.connection, credentials.connection.oauth
    is_per_user = oauth is not None and oauth.state == "per_user"
    if is_per_user and speaker is None:
        message = f"Each person connects their own account on '{name}', when it is first needed"
        raise SabarError("wrong_connection", message)
    if speaker and not is_per_user:
        raise SabarError("invalid_link", f"'{name}' no longer takes people's own accounts")
    return replace(shared, holder=holder_of(speaker)) if speaker else shared


def _consent_url(settings: OAuth2, state: str, exchange: Exchange) -> str:
    digest = hashlib.sha256(exchange.verifier.encode()).digest()
    parameters = {
        "response_type": "code",
        "client_id": settings.client_id or "",
        "redirect_uri": exchange.redirect_url,
        **({"scope": " ".join(settings.scopes)} if settings.scopes else {}),
        "state": state,
        "code_challenge": urlsafe_b64encode(digest).decode().rstrip("="),
        "code_challenge_method": "S256",
        **settings.authorize_params,
    }
    return str(with_query(as_written(settings.authorize_url or ""), list(parameters.items())))
