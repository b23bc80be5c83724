import asyncio

import httpx
import pytest

from sabar.contracts.limits import MB
from tests.support.chats import chat
from tests.support.provider import Say
from tests.support.user import ok, refusal

PNG = b"\x89PNG\r\n\x1a\n" + bytes(range(256))


async def test_an_upload_comes_back_unchanged_and_only_to_its_organisation(user, neighbour):
    file = ok(await user.api.post("/files", files={"file": ("../reçu.png", PNG, "image/png")}))
    assert file == {
        "id": file["id"],
        "file": file["id"],
        "name": "reçu.png",
        "content_type": "image/png",
        "size": len(PNG),
    }
    assert (await user.api.get(f"/files/{file['id']}")).content == PNG
    assert refusal(await neighbour.api.get(f"/files/{file['id']}")) == (404, "not_found")
    await neighbour.publish({"chat": {"type": "chat_trigger"}})
    stolen = await neighbour.api.post("/workflows/flow/runs", json={"attachments": [file["id"]]})
    assert refusal(stolen) == (404, "not_found")


@pytest.mark.parametrize(
    ("name", "declared", "kind"),
    [
        ("scan.JPG", None, "image/jpeg"),
        ("scan.webp", "application/octet-stream", "image/webp"),
        ("notes.md", "application/x-www-form-urlencoded", "text/markdown"),
        ("scan.png", "nonsense", "image/png"),
        ("scan.txt", "Image/PNG; q=1", "image/png"),
        ("broken.json", "application/json", "application/json"),
        ("", None, "application/octet-stream"),
    ],
)
async def test_a_missing_or_generic_type_is_taken_from_the_name(user, name, declared, kind):
    headers = {"Content-Type": declared} if declared else {}
    file = ok(await user.api.post("/files", params={"name": name}, content=PNG, headers=headers))
    assert (file["name"], file["content_type"]) == (name or "file", kind)


async def test_an_attached_image_reaches_the_model(author, model):
    model.script = lambda _: Say("A receipt.")
    await author.publish(chat(allow_images=True))
    file = ok(await author.api.post("/files?name=scan.png", content=PNG))
    assert (await author.run("What is it?", attachments=[file["id"]]))["status"] == "succeeded"
    assert model.requests[0].images == [("image/png", PNG)]


async def test_a_file_may_be_larger_than_a_body_up_to_its_own_limit(user):
    content = bytes(50 * MB)
    assert ok(await user.api.post("/files", files={"file": content}))["size"] == len(content)
    response = await user.api.post("/files", files={"file": content + b"!"})
    assert refusal(response) == (413, "too_large")
    assert "SABAR_MAX_FILE_BYTES" in response.json()["detail"]


@pytest.mark.parametrize(("known", "status"), [(True, b"413"), (False, b"401")])
async def test_a_refusal_comes_before_the_body_is_sent(user, known, status):
    url = httpx.URL(user.url)
    reader, writer = await asyncio.open_connection(url.host, url.port)
    writer.write(
        f"POST /api/v1/files HTTP/1.1\r\nHost: sabar\r\nContent-Length: {50 * MB + 1}\r\n"
        f"Authorization: Bearer {user.key if known else 'wrong'}\r\n\r\n".encode()
    )
    assert (await reader.readline()).split()[1] == status
    writer.close()


async def test_a_request_without_exactly_one_whole_file_is_refused(user):
    for options in ({}, {"files": {"other": PNG}}, {"files": [("file", PNG), ("file", PNG)]}):
        assert refusal(await user.api.post("/files", **options)) == (422, "invalid_request")
    cut = b'--b\r\nContent-Disposition: form-data; name="file"; filename="a"\r\n\r\nhalf'
    headers = {"Content-Type": "multipart/form-data; boundary=b"}
    response = await user.api.post("/files", content=cut, headers=headers)
    assert refusal(response) == (400, "malformed_body")
