"""`sabar backup` and `sabar restore`. They reach MongoDB itself, not the API."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Annotated

import typer
from pydantic import SecretStr
from pymongo import MongoClient
from pymongo.errors import PyMongoError

from sabar.cli.common.data_path import ENCRYPTION_KEY_FILE, default_data
from sabar.cli.common.output import show, show_error
from sabar.cli.hosting.serve import Data
from sabar.cli.local.data_folder import DataFolder
from sabar.cli.local.processes import Supervisor
from sabar.cli.local.progress import waiting_status
from sabar.cli.local.servers import MongoServer
from sabar.contracts.failures import SabarError
from sabar.runtime.hosting.servers import mongo_options
from sabar.runtime.hosting.settings import load_settings
from sabar.runtime.security.secrets import Keyring, decode_key
from sabar.runtime.storage.backups import Mongo, read_manifest, restore_backup, write_backup
from sabar.runtime.storage.database import Document


def backup(
    file: Annotated[Path, typer.Argument(help="The zip file to make.")], data: Data = None
) -> None:
    """Save the database at SABAR_MONGO_URL, or else that of a stopped `sabar up`."""
    if file.exists():
        raise SabarError("already_exists", f"{file} exists. A backup never replaces a file")
    try:
        # Private, and under its name only once it is whole.
        with tempfile.TemporaryDirectory(dir=file.parent) as folder:
            draft = Path(folder, file.name)
            draft.touch(0o600)
            with _database(data) as database, draft.open("wb") as output, waiting_status("Saving"):
                manifest = write_backup(database, output)
                output.flush()
                os.fsync(output)
            draft.rename(file)
    except OSError as error:
        raise SabarError("backup_failed", f"Cannot write {file}: {error.strerror}") from None
    show(f"Saved {_summary(manifest)} to {file}")
    if manifest["keys"]:
        show(f"Its secrets open with the key {', '.join(manifest['keys'])}, which it does not hold")


def restore(
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="From `sabar backup`.")],
    data: Data = None,
) -> None:
    """Fill the empty database at SABAR_MONGO_URL, or else that of a stopped `sabar up`."""
    with file.open("rb") as source:
        manifest = read_manifest(source)
        with _database(data) as database, waiting_status("Restoring"):
            restore_backup(database, source, manifest)
    show(f"Restored {_summary(manifest)}. Unfinished runs go on once the services start")
    key_file = (data or default_data()) / ENCRYPTION_KEY_FILE
    keys = load_settings().keys
    if not keys and key_file.exists():
        keys = [*map(decode_key, key_file.read_text().split(","))]
    if missing := sorted(set(manifest["keys"]) - set(Keyring(keys).ids)):
        show_error(
            f"warning: its connections' secrets need the key {', '.join(missing)}. "
            f"Put it in SABAR_ENCRYPTION_KEYS or, for `sabar up`, in {key_file}"
        )


def _summary(manifest: Document) -> str:
    counts = {name: about["count"] for name, about in manifest["collections"].items()}
    return ", ".join(f"{name}: {counts.get(name, 0):,}" for name in ("workflows", "runs"))


@contextmanager
def _database(data: Path | None) -> Iterator[Mongo]:
    settings = load_settings()
    with ExitStack() as stack:
        if not settings.mongo_url:
            folder = DataFolder(data or default_data())
            stack.enter_context(folder.lock())
            stack.enter_context(Supervisor(folder)).start(server := MongoServer(folder))
            settings = settings.model_copy(update={"mongo_url": SecretStr(server.url)})
        try:
            client: MongoClient[Document] = MongoClient(**mongo_options(settings))
            yield stack.enter_context(client)[settings.mongo_database]
        except PyMongoError as error:
            raise SabarError("unavailable", f"MongoDB failed: {str(error)[:300]}") from None
