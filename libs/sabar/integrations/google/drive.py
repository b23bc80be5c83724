"""The `drive` block."""

import mimetypes
import re
from collections.abc import Sequence
from datetime import UTC
from typing import Annotated, Literal

from pydantic import Field

from sabar.integrations.google.api import Api, segment
from sabar.integrations.google.block import GoogleBlock, file_id
from sabar.integrations.google.times import instant, parse_time
from sabar.sdk import (
    MAX_BATCH_ITEMS,
    ActionContext,
    Batch,
    Event,
    Fixed,
    Json,
    Output,
    PollContext,
    SabarError,
    Templated,
    Text,
    UsedBy,
    body_of,
    described_file,
    stored_upload,
)

_FILES = "drive/v3/files"
_FIELDS = "id,name,mimeType,size,createdTime,modifiedTime,webViewLink,parents,shortcutDetails"
_NATIVE = "application/vnd.google-apps."
_OFFICE = "application/vnd.openxmlformats-officedocument."
_FORMATS = {
    "pdf": "application/pdf",
    "docx": f"{_OFFICE}wordprocessingml.document",
    "xlsx": f"{_OFFICE}spreadsheetml.sheet",
    "pptx": f"{_OFFICE}presentationml.presentation",
    "md": "text/markdown",
    "txt": "text/plain",
    "html": "text/html",
    "csv": "text/csv",
    "png": "image/png",
}
_EXPORTS = {
    "document": ("docx", "pdf", "md", "txt", "html"),
    "spreadsheet": ("xlsx", "pdf", "csv"),
    "presentation": ("pptx", "pdf", "txt"),
    "drawing": ("png", "pdf"),
}
"""The formats of each of Google's own kinds of file. The first is the default."""
_KINDS = {
    "pdf": "mimeType = 'application/pdf'",
    "image": "mimeType contains 'image/'",
    **{kind: f"mimeType = '{_NATIVE}{kind}'" for kind in ("folder", *_EXPORTS)},
}
_SEARCH = UsedBy(("search",))


def _escaped(text: str) -> str:
    return text.replace("\\", "\\\\").replace("'", "\\'")


def _fill_query(around: Sequence[str], values: Sequence[str]) -> str:
    """Keep each value inside one quoted text. A lone placeholder is the whole query."""
    if len(values) == 1 and not "".join(around).strip():
        return values[0]
    pieces, is_quoted = [], False
    for before, value in zip(around, values, strict=False):
        is_quoted ^= re.sub(r"\\.", "", before).count("'") % 2 == 1
        is_bare = is_quoted or value in ("true", "false")
        pieces += [before, _escaped(value) if is_bare else f"'{_escaped(value)}'"]
    return "".join((*pieces, around[-1]))


class Drive(GoogleBlock):
    """Searches Google Drive, and downloads, exports or uploads a file."""

    product = "Drive"
    reads = ("search", "download", "export")

    operation: Annotated[Literal["search", "download", "export", "upload"], Fixed()] = "search"
    """`download` gives a file as it is. `export` converts one of Docs, Sheets or Slides."""
    file: Annotated[Text, UsedBy(("download", "export"), ("download", "export"))] = ""
    """Its link or its id."""
    format: Annotated[
        Literal["pdf", "docx", "xlsx", "pptx", "md", "txt", "html", "csv", "png"] | None,
        UsedBy(("export",)),
    ] = None
    """By default, that of Word, Excel or PowerPoint. `csv` holds only the first tab."""
    as_text: Annotated[bool, UsedBy(("export",))] = False
    """The output is the text itself, which an agent can read, and not a file."""
    name: Annotated[Text, UsedBy(("search", "upload"))] = ""
    """In a search, the start of the name or of a word in it. In an upload, the new file's name."""
    text: Annotated[Text, _SEARCH] = ""
    """Words in the file's content or name."""
    folder: Annotated[Text | None, UsedBy(("search", "upload"))] = None
    """The link or id of a folder or a shared drive. A search leaves out its subfolders."""
    kind: Annotated[
        Literal["document", "spreadsheet", "presentation", "pdf", "image", "folder"] | None, _SEARCH
    ] = None
    """Only files of this kind."""
    modified_after: Annotated[Text, _SEARCH] = ""
    """A date or a time, in UTC unless it has an offset."""
    query: Annotated[Text, Templated(compose=_fill_query), _SEARCH] = Field(
        default="", title="Search query"
    )
    """A further condition in Drive's own language, such as `starred = true`."""
    limit: Annotated[int, Field(ge=1, le=1000), _SEARCH] = 50
    """The most files to give. The output's `more` says if there are others."""
    page: Annotated[Text, _SEARCH] = ""
    """The `next_page` of an earlier output, to go on from there."""
    content: Annotated[Json, UsedBy(("upload",), ("upload",))] = None
    """A file of the run, or a text."""
    convert: Annotated[bool, UsedBy(("upload",))] = False
    """Make it a file of Docs, Sheets or Slides."""

    async def run(self, world: ActionContext) -> Output:
        if self.operation in ("download", "export"):
            return await self._fetch(self.api(world, file_id(self.file)))
        # An empty placeholder is refused here, rather than read as the whole drive.
        api = self.api(world, "" if self.folder is None else file_id(self.folder))
        return Output.of(await (self._search if self.operation == "search" else self._upload)(api))

    def watched(self, changes: bool) -> Json:
        if self.operation != "search":
            raise ValueError("a poll of Drive is a search")
        return [self.folder, self.name, self.text, self.kind, self.modified_after, self.query]

    async def watch(self, cursor: Json, context: PollContext, changes: bool) -> Batch:
        # Every file is listed, as one that is moved or uploaded may keep an old date.
        api = self.api(context, "" if self.folder is None else file_id(self.folder))
        whole = self.model_copy(update={"limit": MAX_BATCH_ITEMS, "page": ""})
        listing = await whole._search(api)
        if listing["more"]:
            message = f"The search finds over {MAX_BATCH_ITEMS:,} files. Name a smaller folder"
            raise SabarError("limit_exceeded", message)
        for warning in listing.get("warnings", ()):
            raise SabarError("incomplete_search", warning, retryable=True)
        found = sorted(listing["items"], key=lambda each: each["modified_at"] or "")
        if self.kind != "folder":
            found = [each for each in found if each["content_type"] != f"{_NATIVE}folder"]
        revisions = {each["id"]: each["modified_at"] or "" for each in found}
        events = [Event(each, each["id"]) for each in found]
        return Batch(events, revisions=revisions, edits=changes)

    async def _search(self, api: Api) -> Json:
        after = self.modified_after and instant(parse_time(self.modified_after), UTC).isoformat()
        conditions = (
            self.name and f"name contains '{_escaped(self.name)}'",
            self.text and f"fullText contains '{_escaped(self.text)}'",
            api.subject and f"'{api.subject}' in parents",
            self.kind and _KINDS[self.kind],
            after and f"modifiedTime > '{after}'",
            self.query and f"({self.query})",
            not re.search(r"\btrashed *!?=", self.query) and "trashed = false",
        )
        query = {
            "q": " and ".join(each for each in conditions if each),
            "corpora": "allDrives",
            "includeItemsFromAllDrives": True,
            "supportsAllDrives": True,
            # Drive refuses to sort a search of content, which it ranks itself.
            "orderBy": None if self.text or "fullText" in self.query else "modifiedTime desc",
            "fields": f"nextPageToken,incompleteSearch,files({_FIELDS})",
        }
        page = await api.pages(
            _FILES, query, key="files", size="pageSize", limit=self.limit, page=self.page
        )
        if api.subject and not page.items:
            await _metadata(api)  # A folder that is not shared would look empty.
        listing = page.listing([_described(each) for each in page.items])
        if page.last_answer.get("incompleteSearch"):
            listing["warnings"] = ["Drive did not search every shared drive. Name a folder"]
        return listing

    def streams_files(self) -> bool:
        return True

    async def _fetch(self, api: Api) -> Output:
        found = await _metadata(api)
        if shortcut := found.get("shortcutDetails"):
            api = api.about(shortcut["targetId"])
            found = await _metadata(api)
        name, kind, path = found["name"], found["mimeType"], f"{_FILES}/{segment(api.subject)}"
        if kind.startswith(_NATIVE):
            suffix = self._format(name, kind.removeprefix(_NATIVE))
            name, kind = f"{name.removesuffix(f'.{suffix}')}.{suffix}", _FORMATS[suffix]
            path, query = f"{path}/export", dict[str, Json](mimeType=kind)
        elif self.operation == "export":
            message = f"'{name}' is not a file of Docs, Sheets or Slides. Download it instead"
            raise SabarError("invalid_setting", message)
        elif int(found.get("size", 0)) > api.world.limits.max_file_bytes:
            raise api.world.limits.exceeded("max_file_bytes", f"The file '{name}'")
        else:
            query = {"alt": "media", "supportsAllDrives": True}
        if self.as_text:
            return Output(raw=(await api.download(path, query)).decode("utf-8-sig", "replace"))
        file = await api.save(path, query, name, kind)
        return Output.of(file.model_dump()).model_copy(update={"files": (file,)})

    def _format(self, name: str, kind: str) -> str:
        formats = [
            each
            for each in _EXPORTS.get(kind, ())
            if not self.as_text or _FORMATS[each].startswith("text/")
        ]
        if not formats:
            message = f"'{name}' cannot be downloaded in this way, as its kind is '{kind}'"
            raise SabarError("invalid_setting", message)
        if self.format and self.format not in formats:
            text = ", ".join(formats)
            raise SabarError("invalid_setting", f"'{name}' can be exported only as {text}")
        if not self.format and formats == ["csv"]:
            message = (
                f"As text, only the first tab of '{name}' is exported. To accept that, choose csv"
            )
            raise SabarError("invalid_setting", message)
        return self.format or formats[0]

    async def _upload(self, api: Api) -> Json:
        name, given = self.name.strip(), self.content
        if isinstance(given, list) and len(given) == 1 and described_file(given[0]):
            given = given[0]
        if file := described_file(given):
            name, kind = name or file.name, file.content_type
            stored = stored_upload(file)
            content = body_of(stored) if stored else await api.world.files.read_held(file.file)
        elif isinstance(given, list) and (not given or any(map(described_file, given))):
            message = "An upload takes exactly one file. For a list of files, use a split"
            raise SabarError("invalid_setting", message)
        elif name:
            kind, content = mimetypes.guess_type(name)[0] or "", Output.of(given).raw.encode()
            kind = kind if kind.startswith(("text/", "application/json")) else "text/plain"
        else:
            raise SabarError("invalid_setting", "To upload a text, give the file a name")
        metadata: dict[str, Json] = {"name": name}
        if api.subject:
            metadata["parents"] = [api.subject]
        if self.convert:
            metadata["mimeType"] = _NATIVE + _native_kind(kind)
        query = {"supportsAllDrives": True, "fields": _FIELDS}
        return _described(await api.upload(_FILES, metadata, kind, content, query))


async def _metadata(api: Api) -> Json:
    query = {"supportsAllDrives": True, "fields": _FIELDS}
    return await api.get(f"{_FILES}/{segment(api.subject)}", query)


def _native_kind(content_type: str) -> str:
    if re.search("spreadsheet|excel|csv|tab-separated", content_type):
        return "spreadsheet"
    return "presentation" if re.search("presentation|powerpoint", content_type) else "document"


def _described(file: Json) -> Json:
    return {
        "id": file["id"],
        "name": file["name"],
        "content_type": file["mimeType"],
        "size": int(file["size"]) if "size" in file else None,
        "created_at": file.get("createdTime"),
        "modified_at": file.get("modifiedTime"),
        "folder": next(iter(file.get("parents", ())), None),
        "link": file.get("webViewLink"),
    }
