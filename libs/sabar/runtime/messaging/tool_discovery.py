"""Ask a tool executor what a tool offers, outside any run."""

from sabar.contracts import subjects
from sabar.contracts.messages import Action, ListOffers, OffersListed
from sabar.contracts.tools import Offer
from sabar.runtime.messaging.bus import Bus
from sabar.runtime.messaging.rpc import NETWORK_POOL, ask

LISTING_SECONDS = 40


async def discover_tools(bus: Bus, org: str, action: Action) -> list[Offer]:
    offers: list[Offer] = []
    while True:
        asked = ListOffers(org=org, action=action, skip=len(offers))
        page = await ask(
            bus,
            NETWORK_POOL,
            subjects.OFFER_LIST,
            asked,
            OffersListed,
            LISTING_SECONDS + 5,
        )
        offers += page.offers
        if not page.more:
            return offers
