from sabar.contracts.limits import MB
from tests.support.chats import chat
from tests.support.provider import Say
from tests.support.user import ok

PNG = b"\x89PNG\r\n\x1a\n" + bytes(range(256))


async def test_a_run_takes_attachments_and_a_conversation(sabar, author, model, tmp_path):
    model.script = lambda _: Say("A receipt.")
    await author.publish(chat(allow_images=True))
    (tmp_path / "scan.png").write_bytes(PNG)
    result = await sabar("run", "flow", "--attach", "scan.png", "--conversation", "c1")
    assert "conversation c1" in result.out
    assert model.requests[0].images == [("image/png", PNG)]


async def test_a_download_keeps_its_name_but_hides_and_replaces_nothing(sabar, user, tmp_path):
    file = ok(await user.api.post("/files", params={"name": ".reçu.png"}, content=PNG))["id"]
    await sabar("files", "download", file)
    assert (tmp_path / "reçu.png").read_bytes() == PNG
    assert "--output" in (await sabar("files", "download", file, status=1)).err


async def test_an_upload_past_the_limit_is_refused_by_name(sabar, tmp_path):
    with (tmp_path / "large").open("wb") as file:
        file.truncate(51 * MB)
    assert "SABAR_MAX_FILE_BYTES" in (await sabar("files", "upload", "large", status=1)).err
