"""The codes that link an account in a channel to a member, and the links that they make."""

import re
import time

import pytest

from sabar.contracts.access import Role
from sabar.contracts.channels import Speaker
from tests.cli.terminal import Terminal
from tests.support.browser import PASSWORD, Browser
from tests.support.channel_accounts import link_directly
from tests.support.user import User, ok, refusal

SPEAKER = Speaker(id="7", channel="telegram", account="bot", verified=True)


@pytest.fixture
async def member(platform):
    account = await platform.users.add("one@example.com", "One", "hash")
    await platform.users.join("org", account, Role.APPROVER)
    return await platform.users.member("org", account.id)


async def test_a_code_is_for_one_message_in_time_in_its_own_organisation(platform, member):
    accounts, now = platform.channel_accounts, time.time()
    replaced, code = [(await accounts.issue_code(member)).code for _ in range(2)]
    assert re.fullmatch(r"SABAR-[A-Z0-9]{16}", code)

    assert await accounts.spend_code("org", replaced, "first", now) is None
    assert await accounts.spend_code("other", code, "first", now) is None
    assert await accounts.spend_code("org", code, "first", now + 660) is None
    assert await accounts.spend_code("org", code, "first", now) == member
    assert await accounts.spend_code("org", code, "first", now) == member
    assert await accounts.spend_code("org", code, "second", now) is None


async def test_a_link_gives_today_s_role_and_does_not_outlast_its_membership(platform, member):
    accounts, users = platform.channel_accounts, platform.users
    await accounts.link(SPEAKER, member)
    unverified = SPEAKER.model_copy(update={"verified": False})
    assert (await accounts.actor_of("org", SPEAKER)).role is Role.APPROVER
    assert (await accounts.actor_of("org", unverified, member.email)).role is None

    account = await users.set_administrator(await users.get(member.id), True)
    assert (await accounts.actor_of("org", SPEAKER)).role is Role.PLATFORM_ADMIN
    await users.remove(member)
    await users.join("org", account, Role.OWNER)
    assert (await accounts.actor_of("org", SPEAKER)).kind == "visitor"


async def test_a_member_sees_and_removes_their_own_links_and_an_owner_anyone_s(user, deployment):
    async with (
        Browser(user.url) as one,
        Browser(user.url) as two,
        User(user.url, deployment.admin_key) as stranger,
    ):
        ids = [
            await link_directly(deployment, user.org, (await each.join(user, "viewer"))["user"])
            for each in (one, two)
        ]
        assert [each["id"] for each in ok(await one.get("/auth/channel-accounts"))["items"]] == [
            ids[0]
        ]
        assert refusal(await one.delete(f"/auth/channel-accounts/{ids[1]}"))[0] == 404
        assert refusal(await stranger.api.delete(f"/channel-accounts/{ids[1]}"))[0] == 404
        assert len(ok(await user.api.get("/channel-accounts"))["items"]) == 2

        ok(await one.delete(f"/auth/channel-accounts/{ids[0]}"))
        ok(await user.api.delete(f"/channel-accounts/{ids[1]}"))
    assert ok(await user.api.get("/channel-accounts"))["items"] == []
    entries = ok(await user.api.get("/audit", params={"action": "channel_account"}))["items"]
    assert [each["actor"]["kind"] for each in entries] == ["key", "user"]


async def test_the_command_line_gives_a_code_to_the_member_or_an_administrator(
    user, deployment, tmp_path
):
    async with Browser(user.url) as browser:
        member = (await browser.join(user, "viewer"))["user"]
    email, id_ = member["email"], await link_directly(deployment, user.org, member)
    owner = Terminal(tmp_path, SABAR_URL=user.url, SABAR_API_KEY=user.key)
    admin = Terminal(tmp_path, SABAR_URL=user.url, SABAR_API_KEY=deployment.admin_key)

    own = await owner("channel-accounts", "code", "--as", email, stdin=f"{PASSWORD}\n")
    given = await admin("channel-accounts", "code", "--for", email, "--org", user.org)
    for each in (own, given):
        assert re.fullmatch(r"SABAR-[A-Z0-9]{16}\n", each.out)
    assert "forbidden" in (await owner("channel-accounts", "code", "--for", email, status=1)).err

    listed = (await owner("channel-accounts")).out.splitlines()[-1].split()
    assert (listed[0], listed[-1]) == (email, id_)
    await owner("channel-accounts", "remove", id_, "--as", email, stdin=PASSWORD)
    assert id_ not in (await owner("channel-accounts")).out
