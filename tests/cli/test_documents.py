import json

from tests.support.documents import pdf, searcher


async def test_a_folder_is_added_and_each_bad_file_is_named(sabar, author, tmp_path):
    await author.publish(searcher())
    (folder := tmp_path / "papers" / "2026").mkdir(parents=True)
    files = {"été.pdf": pdf("One", "Two"), "cut.pdf": b"%PDF", "empty.txt": b"", ".DS_Store": b"\0"}
    for name, content in files.items():
        (folder / name).write_bytes(content)
    added = await sabar("documents", "add", "flow", "papers", "gone.txt", status=1)
    assert added.out == "été.pdf: 2 passages\n"
    named = [line.partition(":")[0] for line in added.err.splitlines()]
    assert named == ["cut.pdf", "empty.txt", "gone.txt"]
    assert "It is damaged" in (await sabar("documents", "list", "flow")).out

    await sabar("documents", "remove", "flow", "cut.pdf", "nope", status=1)
    await sabar("documents", "remove", "flow", "cut.pdf")
    listed = json.loads((await sabar("documents", "list", "flow", "--json")).out)
    assert [each["name"] for each in listed] == ["été.pdf"]


async def test_notes_and_a_failed_replacement_are_reported(sabar, author, tmp_path):
    await author.publish(searcher())
    (tmp_path / "menu.txt").write_bytes("CafÃ©".encode())
    assert (
        "note: menu.txt: Some accents" in (await sabar("documents", "add", "flow", "menu.txt")).err
    )
    (tmp_path / "menu.txt").write_bytes(b"\0\1")
    failed = await sabar("documents", "add", "flow", "menu.txt", status=1)
    assert "The earlier document of this name stays" in failed.err
    assert "A later upload failed" in (await sabar("documents", "list", "flow")).err


async def test_two_files_of_one_name_are_refused_before_either_is_sent(sabar, tmp_path):
    for folder in ("a", "b"):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "notes.txt").write_text(folder)
    assert "'notes.txt'" in (await sabar("documents", "add", "flow", "a", "b", status=1)).err
