"""Store OAuth grants: their sealed tokens, their state, and the lease of whoever renews them."""

import time
from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal

from pydantic import Field, TypeAdapter
from pymongo.errors import DuplicateKeyError

from sabar.contracts.base import Contract
from sabar.contracts.channels import Speaker
from sabar.contracts.failures import Failure, SabarError
from sabar.runtime.security.secrets import Keyring, SealedSecret, new_token
from sabar.runtime.storage.database import Database, Document
from sabar.sdk.auth import OAuthClient

TABLE = "grants"
SHARED = "shared"
_RETIRED_KEPT = 10
_CLIENT = TypeAdapter(OAuthClient)


@dataclass(frozen=True)
class GrantKey:
    org: str
    connection: str
    epoch: str
    """The connection's, which is new after any change that ends its grants."""
    holder: str = SHARED
    """Whose grant it is: the connection's, or the `holder_of` a person."""

    @property
    def id(self) -> str:
        return f"{self.org}/{self.connection}/{self.epoch}/{self.holder}"


class Tokens(Contract):
    """The part of a grant that is sealed."""

    access: str = Field(repr=False)
    refresh: str | None = Field(default=None, repr=False)
    retired: tuple[str, ...] = Field(default=(), repr=False)
    """The latest of those that were replaced, which a server could still echo."""
    client: OAuthClient | None = None
    """What the kind discovered, as it was when these tokens were granted."""
    client_auth: Literal["basic", "body", "private_key_jwt"] | None = None
    """The way that the token server took the client's secret."""

    @property
    def secrets(self) -> tuple[str, ...]:
        own = self.access, self.refresh, self.client.secret if self.client else None
        return (*filter(None, own), *self.retired)

    def after(self, earlier: "Tokens | None") -> "Tokens":
        """These tokens, remembering those that they replace."""
        old = [each for each in earlier.secrets if each not in self.secrets] if earlier else []
        return self.model_copy(update={"retired": tuple(old[:_RETIRED_KEPT])})


class Term(Contract):
    """What is known of the access token, and is no secret."""

    expires_at: float | None = None
    renew_at: float | None = None
    has_refresh_token: bool = False
    scopes: tuple[str, ...] = ()
    secret_version: str = ""
    """Which of the connection's secrets obtained it."""


class Refusal(Contract):
    """Why a grant needs a person."""

    of: Literal["grant", "client", "token"]
    """Only a `grant` is gone for good. The others may be tried again."""
    message: str
    at: float
    secret_version: str = ""


class GrantState(Contract):
    """The part of a grant that can be read without a key."""

    version: str = ""
    """New with each set of tokens, and empty before the first."""
    term: Term = Term()
    refusal: Refusal | None = None
    failure: Failure | None = None
    """How the last renewal failed, for those who waited for it."""
    failed_at: float | None = None
    restored_at: float = 0
    """When it last became usable, which is when the runs that wait for it go on."""
    connected_at: float | None = None
    connected_by: str | None = None
    person: Speaker | None = None
    """Set in a person's own grant."""
    attempt_error: str | None = None
    attempt_failed_at: float | None = None

    def standing_refusal(self, secret_version: str) -> Refusal | None:
        """The refusal, unless it was of a client's secret that has been replaced since."""
        refusal = self.refusal
        is_outdated = (
            refusal and refusal.of == "client" and refusal.secret_version != secret_version
        )
        return None if is_outdated else refusal

    def has_expired(self) -> bool:
        return self.term.expires_at is not None and self.term.expires_at <= time.time()


@dataclass(frozen=True)
class Grant:
    state: GrantState = field(default_factory=GrantState)
    tokens: Tokens | None = None
    registration: OAuthClient | None = None
    """What the kind discovered last."""
    is_unreadable: bool = False
    """It has tokens, sealed with a key that this replica lacks."""


class Grants:
    def __init__(self, database: Database, keyring: Keyring) -> None:
        self._table = database.table(TABLE)
        self._keyring = keyring

    async def prepare(self) -> None:
        await self._table.unscoped.create_index(["org", "connection"])
        await self._table.unscoped.create_index(["org", "holder"])

    async def read(self, key: GrantKey) -> Grant:
        document = await self._table.of(key.org).get({"_id": key.id}) or {}
        sealed, opened = document.get("secrets", {}), {}
        for name, each in sealed.items():
            with suppress(SabarError):
                opened[name] = self._keyring.open(each, owner=f"{key.id}/{name}")
        tokens, client = opened.get("tokens"), opened.get("registration")
        return Grant(
            GrantState.model_validate(document),
            Tokens.model_validate_json(tokens, extra="ignore") if tokens else None,
            _CLIENT.validate_json(client, extra="ignore") if client else None,
            is_unreadable="tokens" in sealed and not tokens,
        )

    async def states(self, org: str, keys: Sequence[GrantKey]) -> dict[GrantKey, GrantState]:
        by_id = {key.id: key for key in keys}
        found = await self._table.of(org).find({"_id": {"$in": list(by_id)}}, {"secrets": 0})
        return {by_id[each["_id"]]: GrantState.model_validate(each) for each in found}

    async def personal(
        self, org: str, names: Document, by: str, after: str | None, limit: int
    ) -> tuple[list[tuple[GrantKey, GrantState]], str | None]:
        """A page of people's own grants, and the cursor of the next."""
        query = {"$and": [names, {"person": {"$type": "object"}}]}
        found, cursor = await self._table.of(org).page(
            query, {"secrets": 0}, by=by, after=after, limit=limit
        )
        keys = (GrantKey(org, each["connection"], each["epoch"], each["holder"]) for each in found)
        return list(zip(keys, map(GrantState.model_validate, found), strict=True)), cursor

    async def connect(
        self, key: GrantKey, tokens: Tokens, term: Term, by: str, person: Speaker | None = None
    ) -> None:
        """Store what a person's consent gave, in place of whatever there was."""
        fields = self._with_tokens(key, tokens, term, new_token())
        fields |= {"connected_at": time.time(), "connected_by": by, "restored_at": time.time()}
        fields |= {"person": person.model_dump()} if person else {}
        await self._upsert(key, fields | {"attempt_error": None, "attempt_failed_at": None})

    async def register(self, key: GrantKey, client: OAuthClient) -> None:
        sealed = self._seal(key.id, "registration", _CLIENT.dump_json(client).decode())
        await self._upsert(key, {"secrets.registration": sealed})

    async def note_attempt(self, key: GrantKey, error: str | None) -> None:
        """Record why a consent failed, or with None that a new one has begun."""
        fields = {"attempt_error": error, "attempt_failed_at": error and time.time()}
        if error:
            await self._upsert(key, fields)
        else:
            await self._table.of(key.org).update({"_id": key.id}, {"$set": fields})

    async def take_lease(
        self, key: GrantKey, seen: GrantState, holder: str, until: float, *, evict: bool = True
    ) -> bool:
        """Take the right to renew, if nothing has happened since `seen` was read.

        Only with `evict` is it taken from a holder whose lease has run out.
        """
        if not seen.version:
            await self._upsert(key, {})
        free = [{"lease": None}, {"lease.until": {"$lt": time.time() if evict else 0}}]
        query = _at_version(key, seen.version) | {"failed_at": seen.failed_at, "$or": free}
        lease = {"holder": holder, "until": until}
        return await self._table.of(key.org).update(query, {"$set": {"lease": lease}}) is not None

    async def extend_lease(self, key: GrantKey, holder: str, until: float) -> None:
        query = {"_id": key.id, "lease.holder": holder}
        await self._table.of(key.org).update(query, {"$set": {"lease.until": until}})

    async def renew(
        self, key: GrantKey, seen: GrantState, tokens: Tokens, term: Term, version: str
    ) -> bool:
        """Store renewed tokens. False if a person has connected or disconnected meanwhile."""
        # With its own version too, so that it can be repeated after a lost reply.
        query = {"_id": key.id, "version": {"$in": [seen.version or None, version]}}
        fields = self._with_tokens(key, tokens, term, version)
        if seen.refusal:
            fields["restored_at"] = time.time()
        return await self._table.of(key.org).update(query, {"$set": fields}) is not None

    async def fail(
        self, key: GrantKey, seen: GrantState, failure: Failure, refusal: Refusal | None = None
    ) -> bool:
        """Record that these tokens were not renewed. False if they were replaced meanwhile."""
        fields = {"failure": failure.model_dump(), "failed_at": time.time(), "lease": None}
        if refusal:
            fields["refusal"] = refusal.model_dump()
        query = _at_version(key, seen.version)
        return await self._table.of(key.org).update(query, {"$set": fields}) is not None

    async def forgive(self, key: GrantKey) -> None:
        """Forget a refusal that may have passed, so that calls try again at once."""
        query = {"_id": key.id, "refusal.of": {"$in": ["client", "token"]}}
        change = {"$set": {"refusal": None, "restored_at": time.time()}}
        await self._table.of(key.org).update(query, change)

    async def drop(self, org: str, connection: str, epoch: str) -> None:
        """Delete the grants of every holder."""
        await self._table.of(org).delete({"connection": connection, "epoch": epoch})

    async def revoke(
        self, org: str, holder: str, connection: str | None, epoch: str | None = None
    ) -> None:
        """Delete a person's grant or, with no connection, all of theirs. Never a shared one."""
        names = {"holder": holder, "connection": connection, "epoch": epoch}
        if holder != SHARED:
            await self._table.of(org).delete({k: v for k, v in names.items() if v is not None})

    async def sealed(self) -> AsyncIterator[SealedSecret]:
        """Every organisation's tokens, still encrypted."""
        async for each in self._table.unscoped.find({"secrets": {"$type": "object"}}):
            connection_id = f"{each['org']}/{each['connection']}"
            for name, sealed in each["secrets"].items():
                yield SealedSecret(each["org"], connection_id, name, sealed, grant_id=each["_id"])

    async def reseal(self, seen: SealedSecret) -> bool:
        """Encrypt with the first key. False if the tokens were renewed meanwhile, and so stay."""
        id_, path = str(seen.grant_id), f"secrets.{seen.field}"
        text = self._keyring.open(seen.sealed, owner=f"{id_}/{seen.field}")
        change = {"$set": {path: self._seal(id_, seen.field, text)}}
        query = {"_id": id_, path: seen.sealed}
        return await self._table.of(seen.org).update(query, change) is not None

    def _with_tokens(self, key: GrantKey, tokens: Tokens, term: Term, version: str) -> Document:
        return {
            "secrets.tokens": self._seal(key.id, "tokens", tokens.model_dump_json()),
            "term": term.model_dump(),
            "version": version,
            **dict.fromkeys(("refusal", "failure", "failed_at", "lease")),
        }

    def _seal(self, id_: str, name: str, text: str) -> str:
        return self._keyring.seal(text, owner=f"{id_}/{name}")

    async def _upsert(self, key: GrantKey, fields: Document) -> None:
        names = {"connection": key.connection, "epoch": key.epoch, "holder": key.holder}
        table, change = self._table.of(key.org), {"$set": fields | names}
        try:
            await table.update({"_id": key.id}, change, upsert=True)
        except DuplicateKeyError:  # Another replica made it this very moment.
            await table.update({"_id": key.id}, change)


def _at_version(key: GrantKey, version: str) -> Document:
    return {"_id": key.id, "version": version or None}
