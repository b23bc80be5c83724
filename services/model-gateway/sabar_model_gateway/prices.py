"""Price a call: at the user's price, else as the provider states, else by genai-prices."""

import asyncio
import re
from datetime import UTC, datetime
from decimal import Decimal
from functools import lru_cache
from importlib import import_module
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from sabar.contracts.connections import Connection
from sabar.contracts.models import Price
from sabar.contracts.transcript import ModelReply, Usage
from sabar.runtime.connections.kinds import installed_kinds
from sabar.runtime.security.secrets import Credentials
from sabar.runtime.storage.model_notes import ModelNotes
from sabar.sdk import ModelKind, VendorCloud
from sabar_model_gateway.deployments import Deployments
from sabar_model_gateway.providers.audio_api import Audio

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, ModelPrice

# Its addresses are those of its customers' own servers.
_HOSTS_ANYTHING = ("modal",)


class Prices:
    def __init__(self, deployments: Deployments | None = None) -> None:
        self._deployments = deployments
        self._loaded = False

    async def prepare(self, credentials: Credentials, *, fresh: bool = False) -> None:
        """Ask the provider for whatever is needed to price the connection's calls."""
        if self._deployments:
            await self._deployments.learn(credentials, fresh=fresh)

    async def cost(
        self, notes: ModelNotes, model: str, usage: Usage, stated: float | None = None
    ) -> float | None:
        price = notes.price(model)
        if price and (cost := price.of(usage)) is not None:
            return cost
        if stated is not None:
            return round(stated, 9)
        rates = await self._rates(notes.connection, model) if usage.input_tokens else None
        # An embedding model has no rate for output, and no output.
        if not rates or (rates.output_mtok is None and usage.output_tokens):
            return None
        from genai_prices import Usage as Counts

        counts = Counts(
            input_tokens=usage.input_tokens,
            cache_read_tokens=usage.cached_tokens,
            cache_write_tokens=usage.cache_write_tokens,
            output_tokens=usage.output_tokens,
        )
        return round(float(rates.calc_price(counts)["total_price"]), 9)

    async def of_audio(
        self, notes: ModelNotes, model: str, usage: Usage, audio: Audio, stated: float | None = None
    ) -> float | None:
        """Price a transcription, by its length or by its tokens, as its model is priced."""
        price, seconds = notes.price(model), audio.seconds
        if price and price.audio_minute is not None:
            if seconds is not None or not price.audio_minute:
                return round(price.audio_minute * (seconds or 0) / 60, 9)
        elif price and (cost := price.of(usage)) is not None:
            return cost
        if stated is not None:
            return round(stated, 9)
        if (rates := await self._all_rates(notes.connection, model)) is None:
            return None
        if isinstance(hourly := rates.audio_hours, Decimal):
            return None if seconds is None else round(float(hourly) * seconds / 3600, 9)
        if rates.input_mtok is None or not usage.input_tokens:
            return None
        from genai_prices import Usage as Counts

        counts = Counts(
            input_tokens=usage.input_tokens,
            input_audio_tokens=audio.tokens,
            output_tokens=usage.output_tokens,
        )
        return round(float(rates.calc_price(counts)["total_price"]), 9)

    async def of_reply(self, notes: ModelNotes, model: str, reply: ModelReply) -> float | None:
        if reply.hosted_calls:
            # Providers charge for their tools apart from tokens, and few say how much.
            return reply.stated_cost
        return await self.cost(notes, model, reply.usage, reply.stated_cost)

    async def listed(self, connection: Connection, model: str) -> Price | None:
        """Return the catalogue's price. Where a long prompt costs more, it is a short one's."""
        if not (rates := await self._rates(connection, model)) or rates.output_mtok is None:
            return None
        input, output, cached = (
            getattr(rate, "base", rate)
            for rate in (rates.input_mtok, rates.output_mtok, rates.cache_read_mtok)
        )
        return Price.model_validate({"input": input, "output": output, "cached_input": cached})

    async def _rates(self, connection: Connection, model: str) -> "ModelPrice | None":
        rates = await self._all_rates(connection, model)
        # An entry without rates may be free, or just not filled in.
        return None if rates is None or rates.input_mtok is None else rates

    async def _all_rates(self, connection: Connection, model: str) -> "ModelPrice | None":
        address, cloud = connection.base_url or "", None
        kind = installed_kinds().get(connection.provider)
        if kind and issubclass(kind, ModelKind) and (cloud := kind.vendor_cloud):
            model = kind.canonical_model(model)
        if not (cloud or address.startswith("https://")):
            return None
        if not self._loaded:
            await asyncio.to_thread(import_module, "genai_prices.data")
            self._loaded = True
        if cloud == "azure" and self._deployments:
            model = self._deployments.model_of(connection, model)
        if (entry := _cloud_entry(cloud, model) if cloud else _entry(address, model)) is None:
            return None
        return entry.get_prices(datetime.now(UTC))


@lru_cache(4096)
def _cloud_entry(cloud: VendorCloud, model: str) -> "ModelInfo | None":
    from genai_prices.data import providers

    provider = next(each for each in providers if each.id == cloud)
    # An ARN ends in its model's or its profile's ID.
    return provider.find_model(model.lower().rpartition("/")[2], all_providers=providers)


@lru_cache(4096)
def _entry(address: str, model: str) -> "ModelInfo | None":
    """Find a model in the catalogue, under the provider that owns the address."""
    from genai_prices.data import providers

    parts = urlsplit(address)
    host_ends = len(f"https://{parts.hostname}")
    for provider in providers:
        found = re.match(provider.api_pattern, address)
        # Most patterns would also match a longer host, which anyone could own.
        is_theirs = found and (found.end() >= host_ends or found[0].endswith("."))
        if is_theirs and provider.id not in _HOSTS_ANYTHING:
            name = model.lower().removeprefix("models/")
            return provider.find_model(name, all_providers=providers)
    return None
