"""Against OpenSSH."""

import json

import pytest

from tests.blocks.test_shell_words import SYNTAX
from tests.support.approvals import pending
from tests.support.flows import agent_with, one_step
from tests.support.provider import Call, Say, in_order
from tests.support.ssh import PASSWORD, USER, SshServer
from tests.support.user import ok, refusal
from tests.support.waiting import until


@pytest.fixture
def server(tmp_path):
    with SshServer(tmp_path) as started:
        yield started


@pytest.fixture
async def operator(user, server):
    about = {"username": USER, "secret": server.private_key, "host_key": server.fingerprint()}
    await user.connect("box", "ssh", {"private": True}, base_url=server.url, **about)
    return user


def step(command, **settings):
    return {"type": "server_command", "connection": "box", "command": command, **settings}


async def run(user, command, value=None, **settings):
    await user.publish(one_step(**step(command, **settings)))
    return await user.run(value)


async def change(user, **fields):
    return ok(await user.api.patch("/connections/box", json=fields))


async def check(user):
    return await user.api.post("/connections/box/test")


async def test_a_command_gives_its_outputs_and_exit_code(operator):
    done = await run(operator, "id -un; cat; echo é >&2", "a\nb", stdin="{input}")
    expected = {"exit_code": 0, "stdout": f"{USER}\na\nb", "stderr": "é\n", "truncated": False}
    assert done["last_output_parsed"] == expected
    error = (await run(operator, "echo no disk >&2; exit 3"))["error"]
    assert (error["code"], error["message"]) == (
        "exit_code",
        "The command exited with code 3\nno disk",
    )
    unread = await run(operator, "exit 3", "x" * 5_000_000, allow_exit=[3], stdin="{input}")
    assert unread["last_output_parsed"]["exit_code"] == 3


async def test_a_models_argument_full_of_shell_syntax_stays_an_argument(operator, model, server):
    block = step("""printf '<%s>' {args.text} '{args.text}' "{args.text}" """)
    tool = {"type": "tool", "description": "Echo", "effect": "write", "approval": "never"}
    tool |= {"parameters": {"properties": {"text": {"type": "string"}}}, "block": block}
    calls = [Call("echo", {"text": text}) for text in (SYNTAX + "{input}", "a\0b", "'" * 30_000)]
    model.script = in_order(calls, Say("Done"))
    await operator.connect_model(model)
    await operator.publish(agent_with(echo=tool))
    await operator.run("Go")
    echoed, nul, long = model.requests[-1].tool_results
    assert json.loads(echoed)["stdout"] == f"<{SYNTAX}{{input}}>" * 3
    assert ("NUL" in nul, "100,000 bytes" in long, list(server.home.iterdir())) == (True, True, [])


async def test_publishing_refuses_a_placeholder_that_a_second_shell_would_run(operator):
    [error] = ok(await operator.save(one_step(**step("sh -c 'ls {input}'"))))["errors"]
    assert (error["setting"], "second shell" in error["message"]) == ("command", True)


async def test_a_changed_host_key_is_refused_before_any_login(operator, server):
    assert ok(await check(operator)) == {"ok": True, "host_key": server.fingerprint()}
    server.kill()
    server.keygen("ed25519", "-t", "ed25519")
    with server:
        error = (await run(operator, "touch made"))["error"]
        assert (error["code"], server.fingerprint() in error["message"]) == (
            "host_key_changed",
            True,
        )
        assert (USER in server.log.read_text(), list(server.home.iterdir())) == (False, [])
        await change(operator, host_key=server.fingerprint())
        assert (await run(operator, "true"))["status"] == "succeeded"


async def test_the_test_shows_the_key_to_pin_and_any_of_the_servers_keys_will_do(operator, server):
    await change(operator, host_key=None)
    shown = await check(operator)
    assert (refusal(shown), server.fingerprint() in shown.text) == (
        (422, "host_key_unpinned"),
        True,
    )
    assert (await run(operator, "true"))["error"]["code"] == "host_key_unpinned"
    for kind in ("ed25519", "ecdsa"):
        await change(operator, host_key=(server.path / f"{kind}.pub").read_text())
        assert ok(await check(operator))["host_key"] == server.fingerprint(kind)
    moved = await change(operator, base_url=f"ssh://localhost:{server.port}")
    assert (moved["host_key"], moved["has_secret"]) == (None, False)


async def test_a_password_works_and_is_scrubbed_even_at_the_cut(operator, server):
    await change(operator, secret="wrong")
    assert refusal(await check(operator)) == (422, "ssh_auth")
    await change(operator, secret=PASSWORD)
    (server.home / "note").write_text(f"1234{PASSWORD}")
    done = await run(operator, "cat note", max_output_bytes=12)
    assert done["last_output_parsed"]["stdout"] == "1234[secret]"


async def test_a_private_key_is_read_as_people_save_it(operator, server):
    await change(operator, secret="\ufeff" + server.private_key.replace("\n", "\r\n"))
    done = await run(operator, "cat ../user")
    assert done["last_output_parsed"]["stdout"] == "[secret]\n"
    await change(operator, secret=server.keygen("locked", "-N", "a passphrase").read_text())
    assert "without a passphrase" in (await check(operator)).json()["detail"]


async def test_a_private_address_needs_an_allowance(operator, server):
    await operator.allow("box", {})
    assert (await run(operator, "true"))["error"]["code"] == "egress_denied"
    await change(operator, base_url=f"ssh://localhost:{server.port}")
    assert refusal(await check(operator)) == (422, "egress_denied")
    assert "Connection" not in server.log.read_text()


async def test_long_output_is_cut_and_the_command_finishes(operator, server):
    command = "yes é | head -c 20000000; printf '\\377' >&2; touch made"
    found = (await run(operator, command, max_output_bytes=1000))["last_output_parsed"]
    assert found == {"exit_code": 0, "stdout": "é\n" * 333, "stderr": "ÿ", "truncated": True}
    assert (server.home / "made").exists()


async def test_a_timeout_stops_the_command_and_leaves_a_write_to_a_person(operator, server):
    ok(await check(operator))
    command = "trap 'echo stopped >> log' TERM; sleep 100 & wait"
    await operator.publish(one_step(**step(command, timeout=4, retry=2)))
    started = await operator.start()
    assert (await pending(operator, started["id"]))["kind"] == "outcome"

    async def stopped():
        return (server.home / "log").exists()

    await until(stopped)
    assert (await run(operator, command, timeout=1, effect="read"))["error"]["code"] == "timeout"


async def test_a_lost_connection_is_told_from_a_server_that_is_down(operator, server):
    lost = await run(operator, "kill -9 $PPID", effect="read")
    assert lost["error"]["code"] == "connection_lost"
    server.kill()
    assert (await run(operator, "true"))["error"]["code"] == "unreachable"


@pytest.mark.parametrize(
    "fields",
    [
        {"username": None},
        {"base_url": "https://example.com"},
        {"base_url": "ssh://example.com/srv"},
        {"host_key": "MD5:16:27:ac"},
        {"provider": "http", "base_url": "https://example.com", "secret": "two\nlines"},
    ],
)
async def test_a_connection_that_cannot_work_is_refused(user, fields):
    new = {"name": "box", "provider": "ssh", "base_url": "ssh://example.com", "username": USER}
    assert refusal(await user.api.post("/connections", json=new | fields)) == (
        422,
        "invalid_request",
    )
