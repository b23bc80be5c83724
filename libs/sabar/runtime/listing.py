"""Asking a tool executor what a tool offers, outside any run."""

from sabar.contracts import subjects
from sabar.contracts.messages import Action, ListOffers, OffersListed
from sabar.contracts.tools import Offer
from sabar.runtime.asking import NETWORK_POOL, ask
from sabar.runtime.platform import Platform

LISTING_SECONDS = 40


async def ask_offers(platform: Platform, org: str, action: Action) -> list[Offer]:
    offers: list[Offer] = []
    while True:
        asked = ListOffers(org=org, action=action, skip=len(offers))
        page = await ask(
            platform.bus,
            NETWORK_POOL,
            subjects.OFFER_LIST,
            asked,
            OffersListed,
            LISTING_SECONDS + 5,
        )
        offers += page.offers
        if not page.more:
            return offers
