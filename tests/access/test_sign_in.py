import asyncio
from collections import Counter

from pymongo import MongoClient

from sabar.contracts.access import ORGANISATION_HEADER
from tests.support.browser import PASSWORD, new_address, token_of
from tests.support.user import ok, refusal

OTHER = "another good password"


async def test_a_member_signs_in_works_and_signs_out(user, open_browser):
    email = (await (await open_browser()).join(user, "editor"))["user"]["email"]
    browser = await open_browser()
    response = await browser.sign_in(f" {email.upper()} ")
    assert (ok(response)["org"], ok(response)["role"]) == (user.org, "editor")
    assert "password" not in response.text
    assert response.headers["cache-control"] == "no-store"
    for cookie in response.headers.get_list("set-cookie"):
        assert "HttpOnly" in cookie
        assert "SameSite=lax" in cookie
        assert "Secure" not in cookie
    me = ok(await browser.get("/me"))
    assert (me["kind"], me["email"], me["org"]) == ("user", email, user.org)
    ok(await browser.post("/files", content=b"x"))

    copied = {"Cookie": f"sabar_session={browser.cookies['sabar_session']}"}
    ok(await browser.post("/auth/sign-out"))
    assert "sabar_session" not in browser.cookies
    assert refusal(await browser.get("/me", headers=copied)) == (401, "unauthenticated")


async def test_only_the_site_s_own_pages_sign_in_and_https_gets_a_secure_cookie(user, browser):
    given = {"email": (await browser.join(user, "viewer"))["user"]["email"], "password": PASSWORD}
    for headers in ({"Sec-Fetch-Site": "cross-site"}, {"Origin": "null"}, {"Origin": "http://a.b"}):
        response = await browser.post("/auth/sign-in", json=given, headers=headers)
        assert refusal(response) == (403, "csrf_failed")
    ok(await browser.post("/auth/sign-in", json=given, headers={"Origin": user.url}))
    proxied = {"Origin": "https://sabar.example", "Sec-Fetch-Site": "same-origin"}
    response = await browser.post("/auth/sign-in", json=given, headers=proxied)
    assert "Secure" in response.headers["set-cookie"]
    assert refusal(await browser.sign_in("a@b.c", "x" * 20_000)) == (413, "too_large")


async def test_a_session_expires(user, browser, deployment):
    member = (await browser.join(user, "viewer"))["user"]
    with MongoClient(deployment.mongo.url) as client:
        client.sabar.sessions.update_many({"user": member["id"]}, {"$set": {"expires_at": 1}})
    assert refusal(await browser.get("/auth/session")) == (401, "unauthenticated")


async def test_guesses_are_limited_but_not_for_a_browser_that_has_signed_in(user, open_browser):
    own, stranger = await open_browser(), await open_browser()
    email = (await own.join(user, "viewer"))["user"]["email"]
    for address in (email, new_address()):
        guesses = await asyncio.gather(*(stranger.sign_in(address, OTHER) for _ in range(13)))
        assert Counter(map(refusal, guesses)) == {
            (401, "wrong_password"): 10,
            (429, "too_many_attempts"): 3,
        }
    refused = await stranger.sign_in(email)
    assert refused.status_code == 429
    assert 0 < int(refused.headers["retry-after"]) <= 900
    ok(await own.sign_in(email))
    locks = await user.admin.get("/platform/audit", params={"subject": email})
    assert "user.locked" in [entry["action"] for entry in ok(locks)["items"]]


async def test_a_new_password_signs_out_every_other_browser(user, open_browser):
    here, elsewhere = await open_browser(), await open_browser()
    email = (await here.join(user, "viewer"))["user"]["email"]
    ok(await elsewhere.sign_in(email))
    for current, new, expected in (
        (OTHER, OTHER, (401, "wrong_password")),
        (PASSWORD, "too short", (422, "weak_password")),
        (PASSWORD, "abababababababab", (422, "weak_password")),
        (PASSWORD, email, (422, "weak_password")),
    ):
        response = await here.post("/auth/password", json={"current": current, "new": new})
        assert refusal(response) == expected
    ok(await elsewhere.get("/me"))
    ok(
        await here.post(
            "/auth/password", json={"current": PASSWORD, "new": "thi\u00e9boudi\u00e8ne !"}
        )
    )
    ok(await here.get("/me"))
    assert refusal(await elsewhere.get("/me")) == (401, "unauthenticated")
    assert refusal(await elsewhere.sign_in(email)) == (401, "wrong_password")
    ok(await elsewhere.sign_in(email, "thie\u0301boudie\u0300ne !"))


async def test_an_administrator_s_link_replaces_a_lost_password_once(user, open_browser):
    lost, browser = await open_browser(), await open_browser()
    email = (await lost.join(user, "viewer"))["user"]["email"]
    token = token_of(ok(await user.admin.post(f"/users/{email}/reset-link")))
    given = {"token": token, "password": OTHER}
    assert refusal(await browser.post("/auth/join", json=given)) == (410, "invalid_link")
    assert ok(await browser.post("/auth/reset", json=given))["org"] == user.org
    assert refusal(await browser.post("/auth/reset", json=given)) == (410, "invalid_link")
    assert refusal(await lost.get("/me")) == (401, "unauthenticated")
    ok(await lost.sign_in(email, OTHER))


async def test_a_user_chooses_among_their_organisations(user, neighbour, browser):
    email = (await browser.join(user, "editor"))["user"]["email"]
    choice = {"org": neighbour.org}
    assert refusal(await browser.patch("/auth/session", json=choice)) == (404, "not_found")
    session = await browser.join(neighbour, "owner", email)
    roles = {each["org"]: each["role"] for each in session["organisations"]}
    assert roles == {user.org: "editor", neighbour.org: "owner"}
    ok(await browser.get("/keys"))

    ok(await browser.patch("/auth/session", json={"org": user.org}))
    assert refusal(await browser.get("/keys")) == (403, "forbidden")
    stale_tab = {"X-CSRF-Token": session["csrf_token"]}
    response = await browser.post("/files", content=b"x", headers=stale_tab)
    assert refusal(response) == (403, "csrf_failed")

    ok(await user.api.delete(f"/members/{email}"))
    assert refusal(await browser.get("/runs")) == (403, "no_organisation")
    assert ok(await browser.get("/auth/session"))["org"] is None
    assert ok(await browser.patch("/auth/session", json=choice))["role"] == "owner"


async def test_a_request_that_names_an_organisation_acts_there_with_its_role(
    user, neighbour, browser
):
    first = await browser.join(user, "editor")
    await browser.join(neighbour, "owner", first["user"]["email"])
    named = {ORGANISATION_HEADER: user.org}
    session = ok(await browser.get("/auth/session", headers=named))
    assert (session["org"], session["role"]) == (user.org, "editor")
    assert refusal(await browser.get("/keys", headers=named)) == (403, "forbidden")
    file = ok(await browser.post("/files", content=b"x", headers=named))["file"]
    assert (await user.api.get(f"/files/{file}")).content == b"x"
    assert refusal(await browser.get(f"/files/{file}")) == (404, "not_found")
    assert (await browser.get(f"/files/{file}", params={"organisation": user.org})).content == b"x"
    forged = named | {"X-CSRF-Token": "guess"}
    assert refusal(await browser.post("/files", content=b"x", headers=forged))[1] == "csrf_failed"

    ok(await user.api.delete(f"/members/{first['user']['email']}"))
    assert refusal(await browser.get("/runs", headers=named)) == (403, "forbidden")
    assert ok(await browser.get("/auth/session", headers=named))["org"] is None
    assert ok(await browser.get("/me"))["org"] == neighbour.org
