"""A connection's secret, taken from a file that is mounted on the server."""

import pytest

from sabar.contracts.failures import SabarError
from sabar.runtime.security.secret_files import SecretFiles
from tests.support.user import ok, refusal
from tests.support.waiting import until

CALL = {
    "start": {"type": "manual", "next": "call"},
    "call": {"type": "http", "connection": "crm", "url": "/people"},
}


def mount(folder, version, text):
    """Put `token` in place as Kubernetes does: behind a link that moves."""
    (folder / version).mkdir(parents=True)
    (folder / version / "token").write_text(text)
    (folder / "..next").symlink_to(version)
    (folder / "..next").rename(folder / "..data")
    if not (folder / "token").is_symlink():
        (folder / "token").symlink_to("..data/token")


async def test_a_mounted_secret_is_followed_and_only_an_administrator_names_it(
    deployment, user, shop
):
    folder, inside = deployment.secrets / user.org, {"Sabar-Organisation": user.org}
    mount(folder, "..1", "first-token\n")
    path = f"{user.org}/token"
    new = {"name": "crm", "provider": "http", "base_url": shop.url, "secret": {"file": path}}
    assert refusal(await user.api.post("/connections", json=new)) == (403, "forbidden")
    wrong = await user.admin.post(
        "/connections", json=new | {"secret": {"file": "absent"}}, headers=inside
    )
    assert "'absent' cannot be read: there is no such file" in wrong.text
    made = ok(await user.admin.post("/connections", json=new, headers=inside))
    assert (made["has_secret"], made["secret_files"]) == (True, {"secret": path})
    await user.allow("crm", {"private": True, "http": True})
    await user.publish(CALL)
    shop.answer = lambda received: {"echo": received.headers["authorization"]}

    async def sends(token):
        assert token not in str(await user.run())
        return shop.received[-1].headers["authorization"] == f"Bearer {token}"

    assert await sends("first-token")
    mount(folder, "..2", "second-token")
    await until(lambda: sends("second-token"))

    kept = ok(await user.api.patch("/connections/crm", json={"max_concurrency": 2}))
    assert kept["secret_files"] == {"secret": path}
    (folder / "token").unlink()
    ok(await user.api.patch("/connections/crm", json={"max_concurrency": None}))
    sent = len(shop.received)
    assert (await user.run())["error"]["code"] == "secret_unreadable"
    assert len(shop.received) == sent

    moved = ok(await user.api.patch("/connections/crm", json={"base_url": f"{shop.url}/mine"}))
    assert not moved["has_secret"]
    assert "secret_files" not in moved
    (entry,) = ok(await user.api.get("/audit", params={"action": "connection.created"}))["items"]
    assert entry["details"]["secret_files"] == {"secret": path}


@pytest.mark.parametrize(
    ("path", "reason"),
    [
        ("../outside", "outside the folder"),
        ("link", "outside the folder"),
        ("blank", "it is empty"),
        ("binary", "not UTF-8"),
        ("long", "over 16,384"),
        ("", "no such file"),
        ("nul\0", "does not open"),
    ],
)
def test_a_file_that_is_no_secret_is_refused(tmp_path, path, reason):
    (folder := tmp_path / "secrets").mkdir()
    (tmp_path / "outside").write_text("the server's own")
    (folder / "link").symlink_to(tmp_path / "outside")
    (folder / "blank").write_text(" \n")
    (folder / "binary").write_bytes(b"\xff\xfe")
    (folder / "long").write_text("x" * 20_000)
    with pytest.raises(SabarError, match=reason):
        SecretFiles(folder).read(path)


def test_a_whole_path_works_and_a_server_needs_a_folder(tmp_path):
    (tmp_path / "key").write_bytes(b"\xef\xbb\xbfsesame\r\n")
    assert SecretFiles(tmp_path).read(str(tmp_path / "key")) == "sesame"
    with pytest.raises(SabarError, match="SABAR_SECRETS_DIR"):
        SecretFiles().read(str(tmp_path / "key"))
