"""Back the database up to a zip file, and restore it: a manifest, and each collection as BSON."""

import time
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from itertools import chain
from typing import BinaryIO, TypeAlias

import bson
from bson import json_util
from bson.raw_bson import DEFAULT_RAW_BSON_OPTIONS, RawBSONDocument
from pymongo import WriteConcern
from pymongo.client_session import ClientSession
from pymongo.database import Database
from pymongo.errors import OperationFailure

from sabar.contracts.base import FORMAT
from sabar.contracts.failures import SabarError
from sabar.runtime.connections.documents import HAS_SECRETS, sealed_secrets
from sabar.runtime.security.secret_files import referred_to
from sabar.runtime.security.secrets import sealed_by
from sabar.runtime.storage import grants, migrations
from sabar.runtime.storage.database import Document

Mongo: TypeAlias = Database[Document]

_MANIFEST = "manifest.json"
_BATCH_BYTES = 8 << 20
_SNAPSHOT_TOO_OLD = 239
_AT_FIRST_START = {"organisations", "keys", migrations.TABLE}
"""Starting an installation puts one document in each."""
_AT_EACH_START = {"links", "audit"}
"""`sabar up` adds to these, for as long as nobody has a password."""


def write_backup(database: Mongo, file: BinaryIO) -> Document:
    """Write the database as it was at one moment, and give the manifest."""
    names = sorted(each for each in database.list_collection_names() if "system." not in each)
    record = database[migrations.TABLE].find_one(migrations.RECORD) or {}
    if not names or record.get("restoring"):
        raise SabarError("not_found", f"The database '{database.name}' holds no installation")
    collections, raw = {}, database.with_options(DEFAULT_RAW_BSON_OPTIONS)
    with (
        _consistent_read(database) as session,
        zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        for name in names:
            count = 0
            with archive.open(f"{name}.bson", "w", force_zip64=True) as member:
                for document in raw[name].find(session=session):
                    member.write(document.raw)
                    count += 1
            collections[name] = {"count": count, "indexes": [*database[name].list_indexes()]}
        found = database.connections.find(HAS_SECRETS, session=session)
        granted = database[grants.TABLE].find(HAS_SECRETS, session=session)
        sealed = (each for one in chain(found, granted) for each in sealed_secrets(one).values())
        manifest = {
            "format": record.get("format", FORMAT),
            "release": version("sabar"),
            "created_at": time.time(),
            "keys": sorted({sealed_by(each) for each in sealed if referred_to(each) is None}),
            "collections": collections,
        }
        archive.writestr(_MANIFEST, json_util.dumps(manifest, indent=1))
    return manifest


@contextmanager
def _consistent_read(database: Mongo) -> Iterator[ClientSession | None]:
    """Read from a snapshot. A lone server has none, so there any write fails the backup."""
    admin = database.client.admin
    hello = admin.command("hello")
    if "setName" in hello or hello.get("msg") == "isdbgrid":
        try:
            with database.client.start_session(snapshot=True) as session:
                yield session
        except OperationFailure as error:
            if error.code != _SNAPSHOT_TOO_OLD:
                raise
            message = "The backup outlasted MongoDB's minSnapshotHistoryWindowInSeconds. Raise it"
            raise SabarError("backup_failed", message) from None
        return

    def writes() -> list[int]:
        counts = admin.command("serverStatus")["metrics"]["document"]
        return [counts[kind] for kind in ("inserted", "updated", "deleted")]

    before = writes()
    yield None
    if writes() != before:
        raise SabarError(
            "backup_failed",
            "The database changed during the backup. Stop Sabar's services first, or run MongoDB "
            "as a replica set, which can be backed up while it works",
        )


def read_manifest(file: BinaryIO) -> Document:
    """Check that the whole file is sound, and give its manifest."""
    try:
        with zipfile.ZipFile(file) as archive:
            if damaged := archive.testzip():
                raise zipfile.BadZipFile(f"{damaged} is damaged")
            manifest: Document = json_util.loads(archive.read(_MANIFEST))
            migrations.check_format(manifest["format"], "The backup")
            for name in manifest["collections"]:
                archive.getinfo(f"{name}.bson")
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, TypeError, ValueError) as error:
        message = f"The file is not a whole backup from `sabar backup`: {error}"
        raise SabarError("invalid_backup", message) from None
    return manifest


def restore_backup(database: Mongo, file: BinaryIO, manifest: Document) -> None:
    """Restore a backup. No service starts until it has finished, and it can be run again."""
    database = database.with_options(write_concern=WriteConcern(w="majority", j=True))
    marker, present = database[migrations.TABLE], database.list_collection_names()
    if not marker.find_one({"restoring": True}):
        for name in sorted(set(present) - _AT_EACH_START):
            if database[name].count_documents({}, limit=2) > (name in _AT_FIRST_START):
                message = f"The database '{database.name}' has {name}. Restore into an empty one"
                raise SabarError("conflict", message)
    record = {"format": manifest["format"], "held_until": 0, migrations.UPGRADED_AT: 0}
    marker.replace_one(migrations.RECORD, record | {"restoring": True}, upsert=True)
    for name in set(present) - {marker.name}:
        database[name].delete_many({})
    with zipfile.ZipFile(file) as archive:
        for name, about in manifest["collections"].items():
            if name != marker.name:
                database.command("createIndexes", name, indexes=about["indexes"])
                for batch in _batches(archive, name):
                    database[name].insert_many(batch)
    marker.replace_one(migrations.RECORD, record)


def _batches(archive: zipfile.ZipFile, name: str) -> Iterator[list[RawBSONDocument]]:
    batch, size = [], 0
    with archive.open(f"{name}.bson") as member:
        for document in bson.decode_file_iter(member, DEFAULT_RAW_BSON_OPTIONS):
            batch.append(document)
            size += len(document.raw)
            if size > _BATCH_BYTES:
                yield batch
                batch, size = [], 0
    if batch:
        yield batch
