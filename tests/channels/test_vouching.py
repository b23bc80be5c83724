"""A connection vouches for people only while an owner has set it up or confirmed it."""

from types import SimpleNamespace

import pytest

from sabar.contracts.access import Actor, Role
from sabar.contracts.channels import Speaker
from sabar.contracts.connections import Connection
from sabar.contracts.failures import SabarError
from sabar.runtime.channels.vouching import believed, through
from sabar.sdk import Completion
from sabar_api.public_addresses import check_may_register
from tests.channels.buttons_contract import (
    BY_SPEAKER,
    audited,
    card,
    link,
    message_with,
    new_member,
)
from tests.channels.contract import ended_runs, publish
from tests.channels.service import FIRST, SECOND
from tests.channels.slack import THIRD
from tests.cli.terminal import Terminal
from tests.oauth.test_personal_channels import connect, holders, results, set_up, whisper
from tests.support.approvals import refund_then_report, refunds
from tests.support.user import ok, refusal
from tests.support.waiting import until

UNCONFIRMED = "Ask an owner to confirm it"
SECRETS = {"secret": "xoxb-dummy-token", "signing_secret": "dummy-signing-secret"}
ELSEWHERE = "http://127.0.0.1:9"
PERSON = Speaker(id="U1", channel="slack", account="T1", verified=True)


@pytest.fixture
async def editor(user):
    key = ok(await user.api.post("/keys", json={"name": "editor", "role": "editor"}))["key"]
    return {"authorization": f"Bearer {key}"}


async def take_over(author, editor, slack):
    """An editor sets the signing secret, and so can sign what they like."""
    change = {"signing_secret": slack.connection()["signing_secret"]}
    ok(await author.api.patch("/connections/slack", json=change, headers=editor))


async def is_told(slack, person, words):
    await until(lambda: any(words in each for each in slack.acknowledgements(person)))


def bot(name="bot", vouches=True):
    return Connection(name=name, provider="slack", vouches_for_people=vouches)


def test_no_unconfirmed_connection_gives_the_key_of_another_and_confirming_keeps_memories():
    known = [through(PERSON, [bot(name, False)]) for name in ("bot", "other")]
    confirmed = through(known[0], [bot()])
    assert len({each.key for each in (*known, confirmed)}) == 3
    assert known[0].local_key == confirmed.local_key != known[1].local_key
    assert (confirmed.is_vouched_for, through(PERSON, []).is_vouched_for) == (True, False)


def test_an_address_counts_only_if_the_connection_vouched_both_at_the_message_and_at_the_look_up():
    found = Completion(speaker=PERSON, member_email="owner@example.com")
    vouched, doubted = through(PERSON, [bot()]), through(PERSON, [bot(vouches=False)])
    assert believed(found, vouched, bot()).member_email == found.member_email
    assert believed(found, vouched, bot(vouches=False)).member_email is None
    assert not believed(found, doubted, bot()).speaker.is_vouched_for


def test_an_editor_cannot_have_the_secret_sent_to_a_host_that_their_request_names():
    editor, owner = (Actor(kind="key", id="k", name="k", role=r) for r in (Role.EDITOR, Role.OWNER))
    unknown, known = (SimpleNamespace(public_url=url) for url in (None, ELSEWHERE))
    check_may_register(owner, bot(), "", unknown)
    check_may_register(editor, bot(), "", known)
    check_may_register(editor, bot(vouches=False), "", unknown)
    with pytest.raises(SabarError, match="Only an owner"):
        check_may_register(editor, bot(), "", unknown)


async def test_it_vouches_while_an_owner_has_set_or_confirmed_every_address_and_secret(
    user, editor
):
    async def change(by=None, **fields):
        changed = ok(await user.api.patch("/connections/bot", json=fields, headers=by))
        assert bool(changed["warnings"]) != changed["vouches_for_people"]
        return changed["vouches_for_people"]

    async def confirm(name="bot", **params):
        return await user.api.post(f"/connections/{name}/confirm", params=params)

    new = {"name": "bot", "provider": "slack"} | SECRETS
    assert not ok(await user.api.post("/connections", json=new, headers=editor))[
        "vouches_for_people"
    ]
    assert not await change(secret="xoxb-another-token")
    assert await change(**SECRETS)
    assert await change(secret="xoxb-another-token")
    assert await change(editor, max_concurrency=4)
    assert not await change(editor, base_url=ELSEWHERE, **SECRETS)
    # The editor's server would still say who is who.
    assert not await change(**SECRETS)
    assert refusal(await confirm(seen_at="https://slack.com")) == (409, "conflict")
    assert ok(await confirm(seen_at=ELSEWHERE))["vouches_for_people"]
    assert len(await audited(user, "connection.confirmed")) == 1
    assert not await change(editor, signing_secret=None)

    await user.connect("shop", "http", base_url=ELSEWHERE)
    assert "vouches_for_people" not in ok(await user.api.get("/connections/shop"))
    assert refusal(await confirm("shop"))[1] == "wrong_connection"


@pytest.mark.parametrize("path", ["in", "@slack"])
async def test_nobody_approves_as_a_member_through_an_editor_s_bot_until_it_is_confirmed(
    author, editor, model, shop, slack, tmp_path, path
):
    model.script = refund_then_report
    await publish(author, slack, refunds(), "start")
    await link(author, slack, FIRST)
    member, code = await new_member(author, "owner")
    slack.details[slack.id_of(THIRD)] = {"profile": {"email": member["email"]}}
    await slack.open_channel()
    await slack.say(FIRST, "Refund me")
    approve = (await card(slack, FIRST)).buttons["Approve"]

    await take_over(author, editor, slack)
    [guide] = ok(await author.api.get("/workflows/flow/channels"))["items"]
    assert "An owner can confirm it" in guide["warnings"][-1]
    slack.trigger["path"] = path if path != "in" else slack.trigger["path"]
    for person in (FIRST, THIRD):
        await slack.press(person, approve)
        await is_told(slack, person, UNCONFIRMED)
    await whisper(slack, SECOND, code, UNCONFIRMED)
    assert (len(ok(await author.api.get("/channel-accounts"))["items"]), shop.paths) == (1, [])

    sabar = Terminal(tmp_path, SABAR_URL=author.url, SABAR_API_KEY=author.key)
    await sabar("connections", "confirm", "slack")
    await slack.press(FIRST, approve)
    await ended_runs(author, 1)
    assert shop.paths == ["/refunds/30"]


async def test_an_editor_s_bot_decides_its_own_people_s_requests_and_no_earlier_one(
    author, editor, model, shop, slack
):
    model.script = refund_then_report
    await publish(author, slack, refunds(**BY_SPEAKER), "start")
    await slack.say(FIRST, "Refund me")
    earlier = (await card(slack, FIRST)).buttons["Approve"]
    await take_over(author, editor, slack)
    await slack.press(FIRST, earlier)
    await is_told(slack, FIRST, UNCONFIRMED)

    await slack.say(SECOND, "Refund me")
    await slack.press(SECOND, (await card(slack, SECOND)).buttons["Approve"])
    await message_with(slack, SECOND, "shipped")
    assert shop.paths == ["/refunds/30"]


async def test_an_editor_s_bot_neither_uses_nor_ends_a_person_s_grant(
    author, editor, model, oidc, slack
):
    await slack.open_channel()
    await set_up(author, model, oidc, slack)
    await slack.say(FIRST, "Who am I?")
    await connect(author, slack, FIRST, "ada")
    await results(slack, 1)

    await take_over(author, editor, slack)
    await whisper(slack, FIRST, "Sabar disconnect", UNCONFIRMED)
    await slack.say(FIRST, "And now?")
    assert await results(slack, 2) == ["ada", "speaker_needed"]
    assert list(await holders(author)) == [FIRST.name]
