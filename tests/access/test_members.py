import asyncio

from pymongo import MongoClient

from sabar.contracts.access import ORGANISATION_HEADER
from tests.support.browser import PASSWORD, new_address, token_of
from tests.support.flows import one_step
from tests.support.user import ok, refusal


async def invite(client, email, role="viewer"):
    return token_of(ok(await client.post("/invitations", json={"email": email, "role": role})))


def accept(browser, token, password=PASSWORD, **fields):
    return browser.post("/auth/join", json={"token": token, "password": password, **fields})


async def test_an_invitation_survives_a_weak_password_and_is_used_once(user, open_browser):
    email, browsers = new_address(), [await open_browser() for _ in range(3)]
    token = await invite(user.api, email, "approver")
    offer = ok(await browsers[0].post("/auth/link", json={"token": token}))
    expected = {"org": user.org, "email": email, "role": "approver"}
    assert offer == {"kind": "join", "has_account": False, **expected}
    assert refusal(await accept(browsers[0], token, "short")) == (422, "weak_password")
    answers = await asyncio.gather(*(accept(each, token, name="Aïssatou") for each in browsers))
    assert sorted(each.status_code for each in answers) == [200, 410, 410]
    [member] = ok(await user.api.get("/members"))["items"]
    assert member | expected | {"name": "Aïssatou"} == member
    assert ok(await user.api.get("/invitations"))["items"] == []
    again = await user.api.post("/invitations", json={"email": email.upper(), "role": "owner"})
    assert refusal(again) == (409, "already_exists")


async def test_a_replaced_withdrawn_or_expired_invitation_is_void(user, browser, deployment):
    email, late = new_address(), new_address()
    tokens = [await invite(user.api, each) for each in (email, email, late)]
    assert refusal(await accept(browser, tokens[0])) == (410, "invalid_link")
    ok(await user.api.delete(f"/invitations/{email}"))
    with MongoClient(deployment.mongo.url) as client:
        client.sabar.links.update_one({"email": late}, {"$set": {"expires_at": 1}})
    for token in tokens:
        assert refusal(await accept(browser, token)) == (410, "invalid_link")
    for wrong in ({"role": "platform_admin"}, {"email": "a@b.c, d@e.f"}, {"email": "nobody"}):
        response = await user.api.post(
            "/invitations", json={"email": email, "role": "owner"} | wrong
        )
        assert refusal(response) == (422, "invalid_request")


async def test_an_invitation_opens_no_account_that_exists(user, neighbour, open_browser):
    email = (await (await open_browser()).join(user, "owner"))["user"]["email"]
    token, inviter = await invite(neighbour.api, email), await open_browser()
    assert refusal(await accept(inviter, token, "a password of mine")) == (401, "wrong_password")
    given = {"token": token, "password": "a password of mine"}
    assert refusal(await inviter.post("/auth/reset", json=given)) == (410, "invalid_link")
    assert ok(await neighbour.api.get("/members"))["items"] == []


async def test_the_only_owner_stays_and_a_former_one_keeps_no_way_back(user, open_browser):
    first, second = await open_browser(), await open_browser()
    route = f"/members/{(await first.join(user, 'owner'))['user']['id']}"
    assert refusal(await first.delete(route)) == (409, "conflict")
    assert refusal(await first.patch(route, json={"role": "editor"})) == (409, "conflict")
    kept = await invite(first, new_address(), "owner")
    await second.join(user, "owner")
    ok(await second.patch(route, json={"role": "viewer"}))
    assert refusal(await first.post("/files", content=b"x")) == (403, "forbidden")
    assert refusal(await accept(first, kept)) == (410, "invalid_link")


async def test_an_account_is_promoted_demoted_and_deleted(user, neighbour, browser):
    route = f"/users/{(await browser.join(user, 'viewer'))['user']['email']}"
    elsewhere = {ORGANISATION_HEADER: neighbour.org}
    ok(await user.admin.patch(route, json={"platform_admin": True}))
    assert ok(await browser.get("/me", headers=elsewhere))["org"] == neighbour.org
    assert refusal(await browser.get("/me", headers={ORGANISATION_HEADER: "no"}))[0] == 404
    assert refusal(await browser.delete(route)) == (409, "conflict")
    ok(await browser.patch("/auth/session", json={"org": neighbour.org}))
    ok(await user.admin.patch(route, json={"platform_admin": False}))
    assert refusal(await browser.get("/runs")) == (403, "no_organisation")
    ok(await user.admin.delete(route))
    assert refusal(await browser.get("/auth/session")) == (401, "unauthenticated")
    assert ok(await user.api.get("/members"))["items"] == []


async def test_the_audit_log_says_who_changed_what(user, browser):
    member = (await browser.join(user, "editor"))["user"]
    await user.connect("shop", "http", base_url="https://shop.test", secret="first secret")
    ok(await browser.patch("/connections/shop", json={"secret": "second secret"}))
    ok(await user.api.delete("/connections/shop"))
    for _ in range(2):
        await user.publish(one_step(type="set_state", values={"n": 1}))
        ok(await browser.post("/workflows/flow/publish"))
        ok(await user.api.delete("/workflows/flow"))
    assert (await user.api.delete("/workflows/flow")).status_code == 404
    ok(await user.api.patch(f"/members/{member['id']}", json={"role": "viewer"}))
    ok(await user.api.delete(f"/members/{member['id']}"))

    async def entries(**params):
        return ok(await user.api.get("/audit", params=params))

    assert [each["action"] for each in reversed((await entries())["items"])] == [
        *("organisation.created", "key.created", "member.invited", "member.joined"),
        *("connection.created", "allowance.set", "connection.changed", "connection.deleted"),
        *("workflow.published", "workflow.deleted") * 2,
        *("member.changed", "member.removed"),
    ]
    [changed] = (await entries(actor=member["id"], subject="shop"))["items"]
    assert (changed["actor"]["email"], changed["actor"]["role"]) == (member["email"], "editor")
    assert changed["details"]["changed"] == ["secret"]
    first = await entries(action="member", limit=1)
    [second] = (await entries(action="member", limit=1, cursor=first["next"]))["items"]
    assert second["details"] == {"from": "editor", "to": "viewer"}
