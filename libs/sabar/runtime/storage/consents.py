"""Store the consents that people have been sent to give, until they come back or time runs out."""

import time
from datetime import UTC, datetime

from pydantic import Field

from sabar.contracts.access import Actor
from sabar.contracts.base import Contract
from sabar.contracts.channels import Speaker
from sabar.contracts.failures import SabarError
from sabar.runtime.security.secrets import Keyring, digest_of
from sabar.runtime.storage.database import Database
from sabar.runtime.storage.grants import GrantKey
from sabar.sdk.auth import OAuthClient

CONSENT_SECONDS = 900


class Consent(Contract):
    id: str = Field(validation_alias="_id")
    """The digest of its `state`."""
    org: str
    connection: str
    epoch: str
    holder: str
    by: Actor
    """Who began it."""
    issuer: str | None = None
    speaker: Speaker | None = None
    """The invited person, if it is for their own grant."""

    @property
    def key(self) -> GrantKey:
        return GrantKey(self.org, self.connection, self.epoch, self.holder)


class Exchange(Contract):
    """What is needed, besides the code, to get a consent's tokens."""

    verifier: str = Field(repr=False)
    redirect_url: str
    client: OAuthClient | None = None


class Consents:
    def __init__(self, database: Database, keyring: Keyring) -> None:
        self._table = database.table("consents")
        self._keyring = keyring

    async def prepare(self) -> None:
        await self._table.unscoped.create_index("drop_at", expireAfterSeconds=0)

    async def begin(
        self,
        state: str,
        key: GrantKey,
        by: Actor,
        exchange: Exchange,
        issuer: str | None,
        speaker: Speaker | None = None,
    ) -> None:
        id_, end = digest_of(state), time.time() + CONSENT_SECONDS
        document = {
            "_id": id_,
            "connection": key.connection,
            "epoch": key.epoch,
            "holder": key.holder,
            "by": by.actor.model_dump(mode="json"),
            "issuer": issuer,
            "speaker": speaker and speaker.model_dump(),
            "exchange": self._keyring.seal(exchange.model_dump_json(), owner=id_),
            "expires_at": end,
            "drop_at": datetime.fromtimestamp(end + 60, UTC),
        }
        await self._table.of(key.org).insert(document)

    async def come_back(self, state: str, code: str) -> Consent:
        """Use a `state` up, and keep the code. Of several who try at once, one succeeds."""
        id_ = digest_of(state)
        found = await self._table.unscoped.find_one_and_update(
            {"_id": id_, "code": None, "expires_at": {"$gt": time.time()}},
            {"$set": {"code": self._keyring.seal(code, owner=f"{id_}/code")}},
        )
        if found is None:
            raise _invalid()
        return Consent.model_validate(found)

    async def take(self, org: str, id_: str) -> tuple[Consent, Exchange, str]:
        """Remove a consent that has come back, and give it with its code."""
        query = {"_id": id_, "org": org, "code": {"$type": "string"}}
        if (found := await self._table.unscoped.find_one_and_delete(query)) is None:
            raise _invalid()
        exchange = self._keyring.open(found["exchange"], owner=id_)
        return (
            Consent.model_validate(found),
            Exchange.model_validate_json(exchange, extra="ignore"),
            self._keyring.open(found["code"], owner=f"{id_}/code"),
        )


def _invalid() -> SabarError:
    return SabarError(
        "invalid_link",
        "This sign-in has expired, or has been used already. If the connection is not connected, "
        "begin again from Connections, or from the link that you were sent",
    )
