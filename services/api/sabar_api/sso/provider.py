"""Reach the provider through the tool executor, since the API may not call out."""

from sabar.contracts.sso import PROVIDER_SECONDS, AskProvider, ProviderAnswer
from sabar.contracts.subjects import CONSENT_FINISH
from sabar.runtime.messaging.bus import Bus
from sabar.runtime.messaging.rpc import NETWORK_POOL, ask


async def ask_provider(bus: Bus, asked: AskProvider) -> ProviderAnswer:
    return await ask(bus, NETWORK_POOL, CONSENT_FINISH, asked, ProviderAnswer, PROVIDER_SECONDS + 5)
