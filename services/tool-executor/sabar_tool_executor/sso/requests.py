"""Answer the API's requests about single sign-on. No token travels on the bus unsealed."""

import asyncio

from sabar.contracts.failures import SabarError
from sabar.contracts.sso import GRANT_GONE, PROVIDER_SECONDS, AskProvider, Code, ProviderAnswer
from sabar.runtime.hosting.outages import retry_on_outage
from sabar.runtime.security.egress import Egress
from sabar.runtime.security.secrets import new_token
from sabar.runtime.security.sso_secrets import SsoSecrets
from sabar.runtime.storage.cache import Cache
from sabar.runtime.storage.sso_config import changed_meanwhile
from sabar_tool_executor.sso.client import NO_TOKEN, KeyCache, ProviderClient
from sabar_tool_executor.sso.discovery import read_keys, read_metadata
from sabar_tool_executor.sso.network import ProviderNetwork

_KEPT_SECONDS = 300


class SsoRequests:
    def __init__(self, secrets: SsoSecrets, egress: Egress) -> None:
        self._configs = secrets.configs
        self._identities = secrets.identities
        self._secrets = secrets
        self._egress = egress
        self._metadata = Cache(read_metadata, seconds=_KEPT_SECONDS)
        self._keys: KeyCache = Cache(lambda place: read_keys(*place), seconds=_KEPT_SECONDS)

    async def answer(self, asked: AskProvider) -> ProviderAnswer:
        try:
            async with asyncio.timeout(PROVIDER_SECONDS):
                return await self._answer(asked)
        except SabarError as error:
            return ProviderAnswer(failure=error.failure)
        except TimeoutError:
            late = SabarError("unreachable", "The provider did not answer in time")
            return ProviderAnswer(failure=late.failure)

    async def _answer(self, asked: AskProvider) -> ProviderAnswer:
        config = await self._configs.find_without_mappings()
        if config is None or config.revision != asked.revision:
            raise changed_meanwhile()
        settings = config.settings
        network = ProviderNetwork(self._egress, settings.issuer, settings.allowance)
        if asked.sso == "test":
            self._metadata.clear()
            self._keys.clear()
        metadata, secret = await self._metadata.get(network), self._secrets.client_secret(config)
        client = ProviderClient(network, metadata, self._keys, settings, secret)
        if asked.sso == "exchange":
            return await self._exchange(client, asked)
        if asked.sso == "recheck":
            return await self._recheck(client, asked.user)
        if asked.sso == "test":
            await _test(client, asked.redirect_url)
        # Google refuses a scope that it does not know, and this is the one that Sabar adds.
        unknown = {"offline_access"} - set(metadata.scopes_supported or ["offline_access"])
        scopes = tuple(each for each in settings.scopes if each not in unknown)
        return ProviderAnswer(authorize_url=metadata.authorization_endpoint, scopes=scopes)

    async def _exchange(self, client: ProviderClient, asked: AskProvider) -> ProviderAnswer:
        code = self._secrets.open_code(asked.sealed_code)
        tokens = await client.exchange(code, asked.redirect_url)
        profile = await client.profile_at_sign_in(tokens, code.nonce)
        sealed = tokens.refresh and self._secrets.seal_token(
            tokens.refresh, client.settings.issuer, profile.subject
        )
        return ProviderAnswer(profile=profile, sealed_refresh_token=sealed)

    async def _recheck(self, client: ProviderClient, user: str) -> ProviderAnswer:
        known = await self._identities.of_user(user)
        if not (known and known.refresh_token and known.belongs_to(client.settings)):
            raise changed_meanwhile()
        tokens = await client.refresh(self._secrets.open_token(known))
        if tokens.refresh:
            # Stored at once, as the old one may be spent whatever follows.
            sealed = self._secrets.seal_token(tokens.refresh, known.issuer, known.subject)
            await retry_on_outage(lambda: self._identities.rotate(user, known.grant, sealed))
        profile = await client.profile_at_refresh(tokens, known.subject)
        if known.groups and profile.groups_state == "absent" and not tokens.id:
            # They may be in ID tokens only, so this does not say that there are none.
            raise SabarError("provider_bad_reply", "The provider's refresh named no groups")
        return ProviderAnswer(profile=profile)


async def _test(client: ProviderClient, redirect_url: str) -> None:
    """A provider that knows the client and its secret refuses the made-up code, in any words."""
    await client.keys.get((client.network, client.metadata.jwks_uri))
    code = Code(code=new_token(), verifier=new_token(), nonce="", issuer=client.settings.issuer)
    try:
        await client.exchange(code, redirect_url)
    except SabarError as error:
        if error.failure.code not in (GRANT_GONE, NO_TOKEN):
            raise
