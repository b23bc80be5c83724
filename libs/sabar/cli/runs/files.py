"""`sabar files`, and the uploads of other commands."""

import shutil
import sys
from email.message import Message
from pathlib import Path
from tempfile import TemporaryFile
from typing import Annotated, BinaryIO

import typer

from sabar.cli.common.client import Client
from sabar.cli.common.output import AsJson, show, show_json
from sabar.contracts.base import Json
from sabar.contracts.failures import SabarError

app = typer.Typer(rich_markup_mode=None, no_args_is_help=True, help="Upload or download a file.")

Attach = Annotated[
    list[Path] | None, typer.Option(metavar="FILE", help="A file to send along. May be repeated.")
]
Output = Annotated[
    Path | None, typer.Option("--output", "-o", help="Where to write; - is standard output.")
]


_PIECE_BYTES = 256 * 1024
_UPLOAD_SECONDS = 900
"""A busy server has a large upload wait its turn, for ten minutes by default."""


def sending(file: BinaryIO) -> dict[str, Json]:
    """Give the options of a request that streams an open file."""
    # httpx would take a pipe's length to be 0.
    content = file if file.seekable() else iter(lambda: file.read(_PIECE_BYTES), b"")
    return {"content": content, "timeout": _UPLOAD_SECONDS}


def upload_file(client: Client, path: Path) -> Json:
    try:
        with path.open("rb") as content:
            name = path.name.encode(errors="replace").decode()
            return client.call("POST", "files", params={"name": name}, **sending(content))
    except OSError as error:
        raise SabarError("invalid_input", f"Cannot read {path}: {error.strerror}") from None


@app.command()
def upload(file: Path, as_json: AsJson = False) -> None:
    """Store a file, and print the id that runs take as an attachment."""
    stored = upload_file(Client.configured(), file)
    if as_json:
        show_json(stored)
    else:
        show(stored["id"])


@app.command()
def download(
    file_id: Annotated[str, typer.Argument(metavar="ID")],
    output: Output = None,
    as_json: AsJson = False,
) -> None:
    """Save a file, by default under its own name and never over another."""
    download_file(("files", file_id), output, as_json)


def download_file(
    route: tuple[str, ...], output: Path | None, as_json: bool, **params: Json
) -> None:
    # Whole before it is written, so that a broken connection leaves no half file.
    with TemporaryFile() as content:
        disposition = Client.configured().download(content, *route, **params)
        size = content.tell()
        content.seek(0)
        if output == Path("-"):
            shutil.copyfileobj(content, sys.stdout.buffer)
            return
        path = output or Path(_safe_filename(disposition) or "file")
        try:
            with path.open("wb" if output else "xb") as target:
                shutil.copyfileobj(content, target)
        except OSError as error:
            message = f"Cannot write {path}: {error.strerror}. Choose a place with --output"
            raise SabarError("cannot_write", message) from None
    if as_json:
        show_json({"path": str(path), "size": size})
    else:
        show(f"Saved {path} ({size:,} bytes)")


def _safe_filename(disposition: str) -> str:
    """Make a download's name safe: a stranger may have chosen it, so no folder or hidden file."""
    header = Message()
    header["Content-Disposition"] = disposition
    name = Path(header.get_filename("")).name
    return "".join(filter(str.isprintable, name)).lstrip(".")
