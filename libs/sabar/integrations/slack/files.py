"""Download the files of a message, and upload a run's files."""

from collections.abc import Mapping
from dataclasses import replace

from sabar.integrations.slack.addresses import channel_id
from sabar.integrations.slack.api import WebApi, check_status
from sabar.sdk import THROTTLED, Attachment, Completion, Download, HttpRequest, Json, SabarError


async def download_all(api: WebApi, names: Mapping[str, str]) -> Completion:
    """Fetch files, whose `names` are by id. One that will never come does not stop the others."""
    files, voice, unread = list[Download](), None, dict[str, str]()
    for file, name in names.items():
        try:
            # In a shared channel, the event tells nothing but the id.
            about = (await api.call("files.info", file=file))["file"]
            name = about.get("name") or name
            download = await _download(api, about, name)
        except SabarError as error:
            if error.failure.retryable or error.failure.code == THROTTLED:
                raise
            unread[name] = error.failure.message
            continue
        if voice is None and about.get("subtype") == "slack_audio":
            # Slack calls some clips video/mp4.
            kind = download.content_type.replace("video/", "audio/")
            voice = replace(download, content_type=kind)
        else:
            files.append(download)
    return Completion(files=files, voice=voice, unread=unread)


async def _download(api: WebApi, about: dict[str, Json], name: str) -> Download:
    url = about.get("url_private_download") or about.get("url_private")
    if about.get("is_external") or not url:
        raise SabarError("not_found", "Slack does not hold this file's content")
    # The network refuses any address but the connection's own and Slack's file host.
    response = await api.network.http(HttpRequest("GET", url, read_as="file"))
    check_status(response)
    kind = about.get("mimetype") or "application/octet-stream"
    is_page = response.headers.get("content-type", "").startswith("text/html")
    if is_page and (response.url != url or kind != "text/html"):
        raise SabarError("http_auth", "Slack gave its sign-in page in place of this file")
    return Download(name, kind, response.download.content if response.download else b"")


async def upload(api: WebApi, file: Attachment, address: Json) -> Json:
    """Share a file in a channel or thread. Nobody sees it before the last of three requests."""
    if not file.content:
        raise SabarError("invalid_input", f"Slack takes no empty file, and '{file.name}' is empty")
    channel = await channel_id(api, address["channel"])
    slot = await api.call(
        "files.getUploadURLExternal", filename=file.name, length=len(file.content)
    )
    headers = {"content-type": "application/octet-stream"}
    request = HttpRequest("POST", slot["upload_url"], headers=headers, body=file.content)
    check_status(await api.network.http(request))
    await api.call(
        "files.completeUploadExternal",
        files=[{"id": slot["file_id"], "title": file.name}],
        channel_id=channel,
        thread_ts=address.get("thread"),
    )
    return {"channel": channel, "file": slot["file_id"]}
