"""Store the links that ask a person for their own grant, and what comes of them."""

import time
from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime

from pydantic import Field
from pymongo import IndexModel
from pymongo.errors import DuplicateKeyError

from sabar.contracts.base import Contract
from sabar.contracts.channels import Speaker
from sabar.contracts.failures import SabarError
from sabar.runtime.security.secrets import Keyring, SealedSecret, digest_of, new_token
from sabar.runtime.storage.database import Database, Document
from sabar.runtime.storage.grants import GrantKey, Term, Tokens

CODE_SECONDS = 600
MOST_SIGN_INS = 20
_REMEMBERED_SECONDS = 86400


class _OfGrant(Contract):
    id: str = Field(validation_alias="_id")
    org: str
    connection: str
    epoch: str
    holder: str
    speaker: Speaker

    @property
    def key(self) -> GrantKey:
        return GrantKey(self.org, self.connection, self.epoch, self.holder)


class ConsentLink(_OfGrant):
    """A person has one for each connection. It is replaced once it has expired."""

    digest: str
    """Of its token."""
    sealed_token: str = Field(repr=False)
    expires_at: float
    refused_at: float = 0
    confirmed_at: float = 0


class Unconfirmed(_OfGrant):
    """The tokens of a consent, which nothing uses until the invited person gives its code."""

    sealed_tokens: str = Field(repr=False)
    term: Term


@dataclass(frozen=True)
class Wait:
    """One run's wait for one grant."""

    since: float
    until: float


class ConsentLinks:
    def __init__(self, database: Database, keyring: Keyring) -> None:
        self._links = database.table("consent_links")
        self._waits = database.table("consent_waits")
        self._unconfirmed = database.table("unconfirmed_grants")
        self._tables = self._links, self._waits, self._unconfirmed
        self._sealed = {"sealed_token": self._links, "sealed_tokens": self._unconfirmed}
        self._keyring = keyring

    async def prepare(self) -> None:
        for table in self._tables:
            by_person = IndexModel(["org", "holder"])
            await table.unscoped.create_indexes(
                [by_person, IndexModel(["drop_at"], expireAfterSeconds=0)]
            )
        await self._links.unscoped.create_index("digest")
        for table in (self._links, self._waits):
            await table.unscoped.create_index("run")

    async def find(self, key: GrantKey) -> ConsentLink | None:
        found = await self._links.of(key.org).get({"_id": key.id})
        return ConsentLink.model_validate(found) if found else None

    async def open_for(self, org: str, holder: str) -> list[ConsentLink]:
        found = await self._links.of(org).find({"holder": holder} | _unexpired())
        return [ConsentLink.model_validate(each) for each in found]

    async def invite(
        self, key: GrantKey, speaker: Speaker, run: str, wait: Wait
    ) -> ConsentLink | None:
        """Make the person's link last the wait, or replace it. None if they have just answered."""
        until = wait.until
        table, ours = self._links.of(key.org), {"_id": key.id}
        times = {"expires_at": until, "drop_at": _date(until + _REMEMBERED_SECONDS)}
        while True:
            change = {"$max": times, "$set": {"run": run}}
            if found := await table.update(ours | _unexpired(), change):
                return ConsentLink.model_validate(found)
            known = await self.find(key)
            if known and max(known.confirmed_at, known.refused_at) >= wait.since:
                return None
            token = new_token()
            fields = _names(key) | times | {"speaker": speaker.model_dump(), "run": run}
            fields |= {"digest": digest_of(token), "sign_ins": 0}
            fields["sealed_token"] = self._keyring.seal(token, owner=key.id)
            expired: Document = {"expires_at": {"$lte": time.time()}}
            expired |= {at: {"$not": {"$gte": wait.since}} for at in ("confirmed_at", "refused_at")}
            with suppress(DuplicateKeyError):  # Another run of theirs has just made one.
                made = await table.update(ours | expired, {"$set": fields}, upsert=True)
                return ConsentLink.model_validate(made)

    def token_of(self, link: ConsentLink) -> str:
        return self._keyring.open(link.sealed_token, owner=link.id)

    async def by_token(self, token: str) -> ConsentLink:
        found = await self._links.unscoped.find_one({"digest": digest_of(token)} | _unexpired())
        if found is None:
            raise SabarError(
                "invalid_link",
                "This link has expired, or has been answered already. For a new one, ask again "
                "in the chat",
            )
        return ConsentLink.model_validate(found)

    async def count_sign_in(self, link: ConsentLink) -> None:
        """Bound what the holder of a link can make Sabar store and send."""
        query = {"_id": link.id, "sign_ins": {"$lt": MOST_SIGN_INS}}
        if not await self._links.of(link.org).update(query, {"$inc": {"sign_ins": 1}}):
            message = "This link has been tried too often. Decline it, and ask again in the chat"
            raise SabarError("too_many_attempts", message)

    async def close(self, key: GrantKey, *, confirmed: bool, digest: str | None = None) -> None:
        """End the link, and with it the wait of the person's runs. With `digest`, only that one."""
        now, query = time.time(), {"_id": key.id} | ({"digest": digest} if digest else {})
        fields = {"expires_at": 0, "confirmed_at" if confirmed else "refused_at": now}
        await self._links.of(key.org).update(query, {"$set": fields})

    async def wait_of(self, key: GrantKey, run: str, seconds: float, after: float) -> Wait:
        """Give a run's wait, which begins now unless it has one that began after that time."""
        table, ours, now = self._waits.of(key.org), {"_id": f"{run}/{key.id}"}, time.time()
        await table.delete(ours | {"since": {"$lte": after}})
        times = {"since": now, "until": now + seconds}
        dropped = {"run": run, "drop_at": _date(now + seconds + _REMEMBERED_SECONDS)}
        await table.insert(ours | _names(key) | times | dropped)
        found = await table.get(ours) or times
        return Wait(found["since"], found["until"])

    async def set_aside(
        self, code: str, key: GrantKey, speaker: Speaker, tokens: Tokens, term: Term
    ) -> None:
        id_, end = _code_id(key.org, code), time.time() + CODE_SECONDS
        fields = {"_id": id_, "speaker": speaker.model_dump(), "term": term.model_dump()}
        fields |= {"sealed_tokens": self._keyring.seal(tokens.model_dump_json(), owner=id_)}
        times = {"expires_at": end, "drop_at": _date(end)}
        await self._unconfirmed.of(key.org).insert(fields | _names(key) | times)

    async def claim(self, org: str, code: str, holder: str) -> tuple[Unconfirmed, Tokens] | None:
        """Give what a code stands for, if it is this person's. From anyone else, it is destroyed.

        Whoever sent it may have shown it to the invited person, who must not get their account.
        """
        table, named = self._unconfirmed.of(org), {"_id": _code_id(org, code)}
        await table.delete(named | {"holder": {"$ne": holder}})
        if (found := await table.get(named | {"holder": holder} | _unexpired())) is None:
            return None
        tokens = self._keyring.open(found["sealed_tokens"], owner=found["_id"])
        return Unconfirmed.model_validate(found), Tokens.model_validate_json(tokens, extra="ignore")

    async def sealed(self) -> AsyncIterator[SealedSecret]:
        """Every organisation's open links and unconfirmed tokens, still encrypted."""
        for field, table in self._sealed.items():
            async for each in table.unscoped.find(_unexpired()):
                org, connection_id = each["org"], f"{each['org']}/{each['connection']}"
                yield SealedSecret(org, connection_id, field, each[field], consent_id=each["_id"])

    async def reseal(self, seen: SealedSecret) -> bool:
        """Encrypt with the first key. False if it was replaced meanwhile."""
        id_, table = str(seen.consent_id), self._sealed[seen.field].of(seen.org)
        sealed = self._keyring.seal(self._keyring.open(seen.sealed, owner=id_), owner=id_)
        query = {"_id": id_, seen.field: seen.sealed}
        return await table.update(query, {"$set": {seen.field: sealed}}) is not None

    async def drop_unconfirmed(self, key: GrantKey) -> None:
        await self._unconfirmed.of(key.org).delete(_names(key))

    async def drop(self, org: str, **names: str) -> None:
        """Delete all that matches a `connection`, an `epoch` or a `holder`."""
        for table in self._tables:
            await table.of(org).delete(dict(names))

    async def erase(self, org: str, runs: Sequence[str]) -> None:
        """A link goes with the last run that asked for it, unless another awaits it."""
        of_runs = {"run": {"$in": list(runs)}}
        await self._waits.of(org).delete(of_runs)
        for each in await self._links.of(org).find(of_runs):
            names = _names(ConsentLink.model_validate(each).key)
            if not await self._waits.of(org).count(names | {"until": {"$gt": time.time()}}):
                await self.drop(org, **names)


def _names(key: GrantKey) -> Document:
    return {"connection": key.connection, "epoch": key.epoch, "holder": key.holder}


def _unexpired() -> Document:
    return {"expires_at": {"$gt": time.time()}}


def _date(at: float) -> datetime:
    return datetime.fromtimestamp(at, UTC)


def _code_id(org: str, code: str) -> str:
    return digest_of(f"{org}/{code}")
