"""Store connections, with their secrets sealed."""

import time
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from sabar.blocks.providers import ANY_MODEL_PROVIDER
from sabar.contracts.base import Json
from sabar.contracts.connections import Allowance, Connection
from sabar.contracts.failures import SabarError
from sabar.contracts.models import CAPABILITIES, Capability, ListedModel, Price
from sabar.contracts.pages import Page
from sabar.runtime.connections import documents
from sabar.runtime.connections.edits import (
    chosen_addresses,
    granted_to,
    names_every_address,
    with_reset,
)
from sabar.runtime.connections.kinds import installed_kinds, kind_of, secret_fields
from sabar.runtime.connections.mounted_secrets import contents_of, mounted_in
from sabar.runtime.connections.validation import (
    ValidFields,
    check_known,
    validate_changed,
    validate_new,
)
from sabar.runtime.oauth.states import with_grant
from sabar.runtime.oauth.tokens import AccessTokens
from sabar.runtime.security.secret_files import SecretFiles, referred_to, stored_reference
from sabar.runtime.security.secrets import Credentials, Keyring, SealedSecret, new_token
from sabar.runtime.storage.cache import Cache
from sabar.runtime.storage.connection_health import CIRCUIT
from sabar.runtime.storage.consent_links import ConsentLinks
from sabar.runtime.storage.consents import Consents
from sabar.runtime.storage.database import Database, Document
from sabar.runtime.storage.grants import SHARED, GrantKey, Grants
from sabar.runtime.storage.model_notes import ModelNotes, field_of
from sabar.sdk.fields import trim_address

_MOST_PRICES = 2000


class Connections:
    def __init__(
        self,
        database: Database,
        keyring: Keyring,
        tokens: AccessTokens | None = None,
        files: SecretFiles | None = None,
    ) -> None:
        """Without `tokens`, connections can be managed, but those with OAuth make no calls."""
        installed_kinds()  # So that a faulty one stops the process as it starts.
        self._table = database.table("connections")
        self._keyring = keyring
        self._tokens = tokens
        self._files = files or SecretFiles()
        self.grants = Grants(database, keyring)
        self.consents = Consents(database, keyring)
        self.consent_links = ConsentLinks(database, keyring)
        self.cache = Cache(self._open)
        self.troubled: set[tuple[str, str]] = set()
        """The connections whose documents had a circuit when they were last opened."""

    async def prepare(self) -> None:
        await self._table.unscoped.create_index(["org", "name"])
        await self.grants.prepare()
        await self.consents.prepare()
        await self.consent_links.prepare()

    async def create(
        self,
        org: str,
        name: str,
        provider: str,
        fields: Mapping[str, Json],
        *,
        by_owner: bool = False,
        may_mount: bool = False,
    ) -> Connection:
        id_, paths = f"{org}/{name}", mounted_in(provider, fields, allowed=may_mount)
        valid = validate_new(provider, {**fields, **contents_of(paths, self._files)})
        sealed = {field: self._stored(id_, field, valid, paths) for field in valid.secrets}
        document = documents.new_document(valid.values, sealed)
        document |= {"_id": id_, "name": name, "changed_at": time.time()}
        document["provider"] = documents.stored_provider(provider, valid.values, mounts=bool(paths))
        if documents.oauth_of(provider, valid.values):
            document["grant_epoch"] = new_token()
        if addresses := documents.stored_addresses(valid.addresses):
            document["addresses"] = addresses
        if by_owner:
            document[documents.CONFIRMED] = True
        if not await self._table.of(org).insert(document):
            raise SabarError("already_exists", f"There is already a connection '{name}'")
        return documents.shown(document)

    async def change(
        self,
        org: str,
        name: str,
        given: Mapping[str, Json],
        seen_at: str | None = None,
        *,
        by_owner: bool = False,
        may_mount: bool = False,
    ) -> Connection:
        """Set the fields that are given. None clears one, except `base_url`, which it keeps."""
        document = await self._document(org, name)
        current = documents.shown(document)
        kind = kind_of(current)
        given = {k: v for k, v in given.items() if not (k == "base_url" and v is None)}
        paths = mounted_in(current.provider, given, allowed=may_mount)
        given |= contents_of(paths, self._files)
        stored = documents.values_of(document) | self._readable_secrets(document)
        own = {field: value for field, value in stored.items() if field in kind.model_fields}
        valid = validate_changed(current.provider, own | given)
        # The first release could store a space at an address's end. Losing it is no new address.
        before = {p: trim_address(url) for p, url in documents.addresses_of(document).items()}
        # A later version of the kind may have stored an address that this one does not know.
        unknown = {p: url for p, url in before.items() if p.split("/")[0] not in kind.model_fields}
        after = valid.addresses | unknown
        is_moved = {p: trim_address(url) for p, url in after.items()} != before
        # At the new addresses already, this is a repeat after a lost reply.
        if is_moved or not names_every_address(given, before):
            _check_address(current, seen_at)
        changes = self._changes(document["_id"], given, valid, secret_fields(kind), paths)
        if is_moved:
            # Else anyone who may edit a connection could point its secrets at their own server.
            changes = with_reset(changes, kind, valid)
            changes["addresses"] = documents.stored_addresses(after)
        if is_moved or given.keys() & secret_fields(kind):
            kept_secrets = () if is_moved else documents.sealed_secrets(document)
            if not by_owner:
                changes[documents.CONFIRMED] = False
            elif given.keys() >= {*kept_secrets, *chosen_addresses(kind, after)}:
                changes[documents.CONFIRMED] = True
        if paths or "auth" in given:
            mounts = bool(paths or current.secret_files)
            changes["provider"] = documents.stored_provider(
                current.provider, valid.values, mounts=mounts
            )
        granted = documents.oauth_of(current.provider, documents.values_of(document))
        wanted = documents.oauth_of(current.provider, valid.values)
        was_per_user = documents.is_per_user(documents.values_of(document))
        is_other = is_moved or was_per_user != documents.is_per_user(valid.values)
        if (granted or wanted) and (is_other or granted_to(granted) != granted_to(wanted)):
            changes["grant_epoch"] = new_token()
        if wanted and "secret" in given:
            changes["secret_version"] = new_token()
        if wanted and ("secret" in given or wanted != granted):
            # Why the last consent failed says nothing about the new settings.
            await self.grants.note_attempt(_grant_key(org, document), None)
        return await self._set(org, document, changes) if changes else await self.get(org, name)

    async def disconnect(self, org: str, name: str) -> None:
        """End its OAuth grants, and any consent or renewal that is under way."""
        document = await self._document(org, name)
        if not documents.shown(document).oauth:
            raise _without_oauth(name)
        await self._set(org, document, {"grant_epoch": new_token()})

    async def forgive(self, org: str, name: str) -> None:
        """Have its next call ask the token server, in spite of a refusal that may have passed."""
        await self.grants.forgive(_grant_key(org, await self._document(org, name)))

    async def for_consent(self, org: str, name: str) -> tuple[Credentials, GrantKey]:
        """As it is stored now, with the key of its shared grant."""
        document = await self._document(org, name)
        credentials, _ = self._opened(org, document)
        if not credentials.connection.oauth:
            raise _without_oauth(name)
        return credentials, _grant_key(org, document)

    async def key_of(self, org: str, name: str) -> GrantKey:
        return _grant_key(org, await self._document(org, name))

    async def per_user_names(self, org: str, names: Sequence[str]) -> set[str]:
        """Those of these connections that act with each person's own grant."""
        found = await self._table.of(org).find({"name": {"$in": names}, "fields.per_user": True})
        return {each["name"] for each in found if documents.shown(each).oauth}

    async def is_current(self, key: GrantKey) -> bool:
        """False once the connection is removed, or changed in a way that ends its grants."""
        document = await self._table.of(key.org).get({"name": key.connection})
        return document is not None and _grant_key(key.org, document).epoch == key.epoch

    async def changed_at(self, org: str, name: str) -> float | None:
        """When it was last edited or its grant restored. None if there is no such connection.

        As `name/holder`, it is about that person's grant, and their refusal counts too.
        """
        name, _, holder = name.partition("/")
        if (document := await self._table.of(org).get({"name": name})) is None:
            return None
        key = replace(_grant_key(org, document), holder=holder or SHARED)
        times = [each.restored_at for each in (await self.grants.states(org, [key])).values()]
        if holder and (link := await self.consent_links.find(key)):
            times.append(link.refused_at)
        return float(max([document.get("changed_at", 0), *times]))

    async def allow(
        self, org: str, name: str, allowance: Allowance, seen_at: str | None = None
    ) -> Connection:
        document = await self._document(org, name)
        _check_address(documents.shown(document), seen_at)
        return await self._set(org, document, {"allowance": allowance.model_dump()})

    async def confirm(self, org: str, name: str, seen_at: str | None = None) -> Connection:
        """Let a connection vouch for people, until an editor sets an address or a secret."""
        document = await self._document(org, name)
        if not kind_of(current := documents.shown(document)).names_people:
            message = f"The connection '{name}' names no people, so there is nothing to confirm"
            raise SabarError("wrong_connection", message)
        _check_address(current, seen_at)
        return await self._set(org, document, {documents.CONFIRMED: True})

    async def is_confirmed(self, org: str, name: str) -> bool:
        """True if no editor has set an address or a secret since an owner set them all."""
        return bool(await self._table.of(org).count({"name": name, documents.CONFIRMED: True}))

    async def delete(self, org: str, name: str) -> None:
        key = _grant_key(org, await self._document(org, name))
        # Before too, as nobody could reach the tokens if a crash came in between.
        await self._drop_grants(key)
        if not await self._table.of(org).delete({"name": name}):
            raise _missing(name)
        await self._drop_grants(key)

    async def get(self, org: str, name: str) -> Connection:
        return (await self._shown(org, [await self._document(org, name)]))[0]

    async def page(self, org: str, after: str | None, limit: int) -> Page[Connection]:
        found, cursor = await self._table.of(org).page(
            {}, None, by="name", after=after, limit=limit
        )
        return Page(items=await self._shown(org, found), next=cursor)

    async def providers(self, org: str) -> dict[str, str]:
        found = await self._table.of(org).find({}, {"name": 1, "provider": 1})
        return {document["name"]: documents.provider_of(document) for document in found}

    async def open(self, org: str, name: str) -> Credentials:
        """A connection of any kind, with its secrets. Raises `TooNew` if its kind is missing."""
        credentials, _ = await self.cache.get((org, name))
        return credentials

    async def credentials(self, org: str, name: str, *providers: str) -> Credentials:
        """As `open`, for a connection that must be to one of these providers."""
        credentials = await self.open(org, name)
        _check_provider(credentials.connection, providers)
        return credentials

    async def for_models(
        self, org: str, name: str, *, fresh: bool = False
    ) -> tuple[Credentials, ModelNotes]:
        credentials, notes = await (self._open if fresh else self.cache.get)((org, name))
        _check_provider(credentials.connection, tuple(ANY_MODEL_PROVIDER))
        return credentials, notes

    async def notes(self, org: str, name: str) -> ModelNotes:
        notes = _notes(await self._document(org, name))
        kind_of(notes.connection)
        _check_provider(notes.connection, tuple(ANY_MODEL_PROVIDER))
        return notes

    async def set_price(self, org: str, name: str, model: str, price: Price | None) -> None:
        notes = await self.notes(org, name)
        field, is_new = f"models.prices.{field_of(notes.connection, model)}", not notes.price(model)
        if is_new and price is None:
            raise SabarError("not_found", f"Connection '{name}' has no price set for '{model}'")
        if is_new and len(notes.document.get("prices", ())) >= _MOST_PRICES:
            raise SabarError(
                "limit_exceeded", f"A connection holds at most {_MOST_PRICES:,} prices"
            )
        change = {"$set": {field: price.model_dump()}} if price else {"$unset": {field: ""}}
        await self._table.of(org).update({"name": name}, change)

    async def observe(
        self, org: str, seen: Connection, model: str, capability: Capability, *, works: bool
    ) -> None:
        field = f"models.observed.{field_of(seen, model)}.{capability}"
        await self._note(org, seen, {"$set": {field: {"works": works, "at": time.time()}}})

    async def note_list(
        self, org: str, notes: ModelNotes, models: Sequence[ListedModel], *, forget: bool = False
    ) -> ModelNotes:
        """Keep what the provider says that its models lack. `forget` drops what calls refused."""
        lacking: dict[str, list[Capability]] = {}
        for model in models:
            for name in CAPABILITIES:
                if getattr(model.capabilities, name) == "unsupported":
                    lacking.setdefault(field_of(notes.connection, model.id), []).append(name)
        change: Document = {"$set": {"models.lacking": lacking}}
        if refusals := forget and notes.refusals():
            change["$unset"] = {f"models.observed.{path}": "" for path in refusals}
        elif lacking == notes.document.get("lacking", {}):
            return notes
        return await self._note(org, notes.connection, change) or notes

    async def sealed(self) -> AsyncIterator[SealedSecret]:
        """Every organisation's secrets, still encrypted."""
        wanted = {"org": 1, "secret": 1, "secrets": 1}
        async for document in self._table.unscoped.find(documents.HAS_SECRETS, wanted):
            for field, sealed in documents.sealed_secrets(document).items():
                if referred_to(sealed) is None:
                    yield SealedSecret(document["org"], document["_id"], field, sealed)
        for store in (self.grants, self.consent_links):
            async for each in store.sealed():
                yield each

    async def reseal(self, seen: SealedSecret) -> bool:
        """Encrypt a secret with the first key. False if it changed meanwhile, and so stays."""
        if seen.grant_id:
            return await self.grants.reseal(seen)
        if seen.consent_id:
            return await self.consent_links.reseal(seen)
        id_, path = seen.connection_id, documents.secret_path(seen.field)
        sealed = self._seal(id_, seen.field, self._unseal(id_, seen.field, seen.sealed))
        query = {"_id": id_, path: seen.sealed}
        return await self._table.of(seen.org).update(query, {"$set": {path: sealed}}) is not None

    async def _note(self, org: str, seen: Connection, change: Document) -> ModelNotes | None:
        # What was learnt at one address says nothing about the next.
        query = {"name": seen.name, "base_url": seen.base_url}
        document = await self._table.of(org).update(query, change)
        self.cache.clear()
        return _notes(document) if document else None

    async def _set(self, org: str, seen: Document, changes: Document) -> Connection:
        # A secret or an allowance is given for the addresses that were seen, and for no others.
        fixed = ["name", "provider", "base_url", "addresses", "grant_epoch"]
        if changes.get(documents.CONFIRMED):
            fixed += ["secret", "secrets"]
        query, changes = (
            {key: seen.get(key) for key in fixed},
            changes | {"changed_at": time.time()},
        )
        document = await self._table.of(org).update(query, {"$set": changes})
        if document is None:
            name = seen["name"]
            raise SabarError("conflict", f"The connection '{name}' changed meanwhile")
        if "grant_epoch" in changes:
            await self._drop_grants(_grant_key(org, seen))
        return (await self._shown(org, [document]))[0]

    async def _shown(self, org: str, found: Sequence[Document]) -> list[Connection]:
        """With the state of their grants."""
        shown = [documents.shown(document) for document in found]
        keys = {n: _grant_key(org, found[n]) for n, each in enumerate(shown) if each.oauth}
        states = await self.grants.states(org, list(keys.values())) if keys else {}
        for n, key in keys.items():
            if (oauth := shown[n].oauth) and key in states and oauth.state != "per_user":
                oauth = with_grant(oauth, states[key], found[n].get("secret_version", ""))
                shown[n] = shown[n].model_copy(update={"oauth": oauth})
        return shown

    async def _drop_grants(self, key: GrantKey) -> None:
        await self.consent_links.drop(key.org, connection=key.connection, epoch=key.epoch)
        await self.grants.drop(key.org, key.connection, key.epoch)

    async def _document(self, org: str, name: str) -> Document:
        document = await self._table.of(org).get({"name": name})
        if document is None:
            raise _missing(name)
        return document

    async def _open(self, key: tuple[str, str]) -> tuple[Credentials, ModelNotes]:
        document = await self._document(*key)
        (self.troubled.add if CIRCUIT in document else self.troubled.discard)(key)
        return self._opened(key[0], document)

    async def _reload(self, org: str, name: str) -> Credentials:
        return (await self._open((org, name)))[0]

    def _opened(self, org: str, document: Document) -> tuple[Credentials, ModelNotes]:
        notes = _notes(document)
        kind_of(notes.connection)
        check_known(notes.connection.provider, documents.values_of(document))
        sealed = documents.sealed_secrets(document).items()
        secrets = {field: self._unseal(document["_id"], field, each) for field, each in sealed}
        tokens = None
        if notes.connection.oauth and self._tokens:
            reload = partial(self._reload, org, document["name"])
            version = document.get("secret_version", "")
            is_per_user = notes.connection.oauth.state == "per_user"
            source = self._tokens.for_each_person if is_per_user else self._tokens.source
            tokens = source(_grant_key(org, document), version, reload)
        return Credentials(notes.connection, secrets.pop("secret", None), secrets, tokens), notes

    def _changes(
        self,
        id_: str,
        given: Iterable[str],
        valid: ValidFields,
        secrets: Sequence[str],
        paths: Mapping[str, str],
    ) -> Document:
        changes: Document = {}
        for field in given:
            if field in secrets:
                stored = self._stored(id_, field, valid, paths) if field in valid.secrets else None
                changes[documents.secret_path(field)] = stored
            else:
                changes[documents.value_path(field)] = valid.values.get(field)
        return changes

    def _readable_secrets(self, document: Document) -> dict[str, str]:
        """Decrypt the secrets. One whose key is lost is left out, so it can be set again."""
        secrets = {}
        for field, sealed in documents.sealed_secrets(document).items():
            with suppress(SabarError):
                secrets[field] = self._unseal(document["_id"], field, sealed)
        return secrets

    def _stored(self, id_: str, field: str, valid: ValidFields, paths: Mapping[str, str]) -> str:
        if field in paths:
            return stored_reference(paths[field])
        return self._seal(id_, field, valid.secrets[field])

    def _seal(self, id_: str, field: str, secret: str) -> str:
        return self._keyring.seal(secret, owner=documents.secret_owner(id_, field))

    def _unseal(self, id_: str, field: str, sealed: str) -> str:
        if (path := referred_to(sealed)) is not None:
            return self._files.read(path)
        return self._keyring.open(sealed, owner=documents.secret_owner(id_, field))


def _grant_key(org: str, document: Document) -> GrantKey:
    return GrantKey(org, document["name"], document.get("grant_epoch", ""))


def _without_oauth(name: str) -> SabarError:
    return SabarError("wrong_connection", f"The connection '{name}' does not use OAuth")


def _notes(document: Document) -> ModelNotes:
    return ModelNotes(documents.shown(document), document.get("models", {}))


def _check_address(connection: Connection, seen_at: str | None) -> None:
    if seen_at not in (None, connection.address):
        raise SabarError(
            "conflict",
            f"The address of '{connection.name}' was changed meanwhile, to {connection.address}. "
            "Open the connection again, and check it",
        )


def _check_provider(connection: Connection, providers: Sequence[str]) -> None:
    name, provider = connection.name, connection.provider
    if provider not in providers:
        message = f"'{name}' is a connection to {provider}; this needs {' or '.join(providers)}"
        raise SabarError("wrong_connection", message)


def _missing(name: str) -> SabarError:
    return SabarError("not_found", f"There is no connection '{name}'")
