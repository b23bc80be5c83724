"""`sabar documents`."""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from sabar.cli.common.client import Client
from sabar.cli.common.output import AsJson, show, show_error, show_json, show_table
from sabar.cli.runs.files import sending
from sabar.contracts.base import Json
from sabar.contracts.failures import SabarError

app = typer.Typer(
    rich_markup_mode=None, no_args_is_help=True, help="The documents that a workflow searches."
)

_PER_FILE_ERRORS = ("invalid_input", "invalid_request", "too_large", "limit_exceeded")


@app.command()
def add(
    workflow: str,
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help="Files or folders.")],
    wait: Annotated[bool, typer.Option(help="Wait until each is indexed.")] = True,
    as_json: AsJson = False,
) -> None:
    """Upload documents. Each replaces the one of the same name, if it can be read."""
    client, files = Client.configured(), [file for path in paths for file in _files_in(path)]
    if not files:
        raise SabarError("invalid_input", "There is no file in that folder")
    for name, count in Counter(file.name for file in files).items():
        if count > 1:
            raise SabarError("invalid_input", f"{count} of these are named '{name}'. Rename them")
    documents = [_upload(client, workflow, file) for file in files]
    for document in documents:
        while wait and document["status"] == "indexing":
            route = "workflows", workflow, "documents", document["id"]
            document.update(client.call("GET", *route, params={"wait": True}))
        if not as_json:
            _report(document)
    if as_json:
        show_json(documents)
    if any(document["status"] == "failed" for document in documents):
        raise typer.Exit(1)


@app.command("list")
def list_documents(workflow: str, as_json: AsJson = False) -> None:
    """Show each document, and whether it could be read."""
    documents = list(Client.configured().items("workflows", workflow, "documents"))
    if as_json:
        show_json(documents)
        return
    columns = ("name", "status", "passages", "size", "id", "error")
    rows = ([each[column] for column in columns] for each in documents)
    show_table([column.upper() for column in columns], rows)
    for document in documents:
        _report_notes(document)


@app.command()
def remove(
    workflow: str, names: Annotated[list[str], typer.Argument(metavar="NAME_OR_ID...")]
) -> None:
    """Delete documents, with all that was indexed of them."""
    client = Client.configured()
    documents = client.items("workflows", workflow, "documents")
    known = {key: each for each in documents for key in (each["name"], each["id"])}
    if unknown := [name for name in names if name not in known]:
        raise SabarError("not_found", f"The workflow '{workflow}' has no document '{unknown[0]}'")
    for document_id, name in {known[n]["id"]: known[n]["name"] for n in names}.items():
        client.call("DELETE", "workflows", workflow, "documents", document_id)
        show(f"Removed {name}")


def _report_notes(document: Json) -> None:
    for note in document.get("notes", ()):
        show_error(f"note: {document['name']}: {note}")
    if error := document.get("replacement_error"):
        show_error(f"note: {document['name']}: A later upload failed, so this one stays. {error}")


def _report(document: Json) -> None:
    if document["status"] == "failed":
        kept = ". The earlier document of this name stays" * document.get("kept_earlier", False)
        show_error(f"{document['name']}: {document['error']}{kept}")
    elif document["status"] == "ready":
        count = document["passages"]
        show(f"{document['name']}: {count:,} passage{'s' * (count != 1)}")
        _report_notes(document)
    else:
        show(f"{document['name']}: being indexed")


def _files_in(path: Path) -> list[Path]:
    """List a folder's files at any depth, without hidden ones and Office's lock files."""
    if not path.is_dir():
        return [path]
    return [
        file
        for file in sorted(path.rglob("*"))
        if file.is_file()
        and not any(part.startswith((".", "~$")) for part in file.relative_to(path).parts)
    ]


def _upload(client: Client, workflow: str, path: Path) -> Json:
    """Upload one file. A refused file does not stop the others."""
    name = path.name.encode(errors="replace").decode()
    try:
        with path.open("rb") as content:
            route = "workflows", workflow, "documents"
            return client.call("POST", *route, params={"file_name": name}, **sending(content))
    except OSError as error:
        reason = error.strerror
    except SabarError as error:
        if error.failure.code not in _PER_FILE_ERRORS:
            raise
        reason = error.failure.message
    return {"name": name, "status": "failed", "error": reason}
