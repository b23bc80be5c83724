"""Signing in through a real oidc-provider: the flow, accounts, groups and passwords."""

import asyncio

from pymongo import MongoClient
from yarl import URL

from tests.api.test_access import bearer
from tests.cli.terminal import Terminal
from tests.sso.screens import walk_through
from tests.support.browser import PASSWORD, new_address, token_of
from tests.support.oauth import consent
from tests.support.sso import Company, refused, said
from tests.support.user import ok, refusal
from tests.support.waiting import until

LINK = "/auth/sso/link"


async def role_of(client, **options):
    """The role that a browser or a key has now, or the status that refuses it."""
    response = await client.get("/me", **options)
    return response.json()["role"] if response.is_success else response.status_code


async def becomes(wanted, client, **options):
    async def is_so():
        return await role_of(client, **options) == wanted

    await until(is_so)


async def invite(user, email, role="editor"):
    return token_of(ok(await user.api.post("/invitations", json={"email": email, "role": role})))


async def test_a_person_signs_in_and_lands_where_they_were_going(company, browser):
    awa, place = await company.hire("staff", "builders", name="Awa <b>"), "/runs?q=a%20b#step"
    url = URL(ok(await browser.post("/auth/sso/start", json={"return_to": place}))["url"])
    assert url.query["code_challenge_method"] == "S256"
    # A second tab begins a sign-in too.
    ok(await browser.post("/auth/sso/start", json={}))
    back = await browser.get(await consent(str(url), awa.login))
    assert (back.status_code, back.headers["location"]) == (303, place)
    session = ok(await browser.get("/auth/session"))
    assert (session["org"], session["role"]) == (company.user.org, "editor")
    assert (session["method"], session["sso_only"]) == ("sso", True)
    assert (session["user"]["email"], session["user"]["name"]) == (awa.email, "Awa <b>")
    assert (await company.audited("user.signed_in"))[0]["details"] == {"method": "sso"}
    assert refusal(await browser.sign_in(awa.email, "")) == (401, "wrong_password")

    other = await company.hire("staff")
    refused(await company.sign_in(browser, other, user=session["user"]["id"]), "someone else")
    assert await company.member(other) is None


async def test_it_all_works_in_a_browser(registered):
    await walk_through(registered)


async def test_a_token_that_is_not_for_this_sign_in_is_refused(company, browser):
    awa = await company.hire("leads")
    for how, words in (
        ({"claims": {"aud": "another-client"}}, "meant for another application"),
        ({"claims": {"iss": "https://id.example.com"}}, "another issuer"),
        ({"claims": {"nonce": "earlier"}}, "another sign-in"),
        ({"claims": {"exp": 1}}, "has expired"),
        ({"claims": {"sub": "someone"}}, "another person"),
        ({"key": "foreign"}, "not signed by any of the provider's keys"),
    ):
        await company.steer(**how)
        refused(await company.sign_in(browser, awa), words)
        assert words in (await company.audited("sso.refused"))[0]["details"]["reason"]
    assert await company.member(awa) is None
    await company.steer(key="new")
    assert (await company.sign_in(browser, awa)).status_code == 303


async def test_a_state_and_a_code_work_once_and_in_one_browser(company, open_browser, deployment):
    awa, browser, other = await company.hire("staff"), await open_browser(), await open_browser()
    back = URL(await company.way_back(browser, awa))
    refused(await other.get(str(back)), "began in another browser")
    ports = [URL(each.url).port for each in deployment.services] * 2
    answers = await asyncio.gather(*(browser.get(str(back.with_port(port))) for port in ports))
    assert sorted(each.status_code for each in answers) == [303, 403, 403, 403]
    refused(await browser.get(str(back)), "already used")

    # Someone who has seen a code, spent or not, puts it in a sign-in of their own.
    for code in (back.query["code"], URL(await company.way_back(browser, awa)).query["code"]):
        state = URL(ok(await other.post("/auth/sso/start", json={}))["url"]).query["state"]
        refused(await other.get(str(back.update_query(state=state, code=code))), "invalid_grant")
    elsewhere = URL(await company.way_back(other, awa)).update_query(iss="https://id.example.com")
    refused(await other.get(str(elsewhere)), "another issuer")

    french = {"Accept-Language": "fr"}
    url = ok(await other.post("/auth/sso/start", json={}, headers=french))["url"]
    declined = URL(await consent(url, agree=False)).update_query(error_description="<script>")
    page = await other.get(str(declined))
    refused(page, "Le fournisseur a refusé")
    assert "<script>" not in page.text
    assert await role_of(other) == 401


async def test_starts_are_bounded_and_strangers_lock_nobody_out(company, open_browser, deployment):
    known, stranger = await open_browser(), await open_browser()
    await company.sign_in(known, await company.hire("staff"))
    for headers in ({"Sec-Fetch-Site": "cross-site"}, {"Origin": "http://a.example"}):
        assert (await stranger.post("/auth/sso/start", json={}, headers=headers)).is_client_error
    answers = await asyncio.gather(*(known.post("/auth/sso/start", json={}) for _ in range(36)))
    assert 30 <= sum(each.is_success for each in answers) < 36
    assert {refusal(each) for each in answers if each.is_error} == {(429, "too_many_attempts")}
    ok(await stranger.post("/auth/sso/start", json={}))


async def test_an_unverified_address_claims_nothing(company, open_browser):
    holder, browser = await open_browser(), await open_browser()
    email = (await holder.join(company.user, "owner"))["user"]["email"]
    token = await invite(company.user, invited := new_address())
    for address, verdict, given in (
        (email, False, {}),
        (email, None, {}),
        (invited, False, {"invitation": token}),
        (new_address(), False, {}),
    ):
        person = await company.hire("leads", email=address, email_verified=verdict)
        refused(await company.sign_in(browser, person, **given), "has not verified")
    assert await role_of(holder) == "owner"
    assert len(ok(await company.user.api.get("/members"))["items"]) == 1

    ok(await company.change(trusted_domains=["example.com"]))
    assert (
        await company.sign_in(browser, await company.hire("staff", email_verified=None))
    ).is_redirect


async def test_whoever_prepared_an_account_keeps_no_way_into_it(company, open_browser, deployment):
    user, awa = company.user, await company.hire("leads")
    preparer, browser = await open_browser(), await open_browser()
    prepared = (await preparer.join(user, "viewer", awa.email))["user"]
    ok(await preparer.post("/auth/link-code"))
    reset = token_of(ok(await user.admin.post(f"/users/{awa.email}/reset-link")))
    begun = await company.way_back(preparer, await company.hire("staff"), LINK, password=PASSWORD)

    assert "password no longer works" in said(await company.sign_in(browser, awa))
    assert ok(await browser.get("/me"))["id"] == prepared["id"]
    assert await role_of(preparer) == 401
    assert refusal(await preparer.sign_in(awa.email)) == (401, "wrong_password")
    assert (await preparer.post("/auth/link", json={"token": reset})).status_code == 410
    refused(await preparer.get(begun), "no longer signed in")
    with MongoClient(deployment.mongo.url) as mongo:
        assert not mongo.sabar.channel_link_codes.count_documents({"member": prepared["id"]})


async def test_a_person_links_their_own_account(company, open_browser):
    browser, elsewhere = await open_browser(), await open_browser()
    email = (await browser.join(company.user, "viewer"))["user"]["email"]
    ok(await elsewhere.sign_in(email))
    assert refusal(await browser.post(LINK, json={})) == (401, "wrong_password")
    assert ok(await browser.get("/auth/sso/identity")) == {"linked": False}

    # The account's address may be someone else's, so it takes no mapped role with it.
    awa = await company.hire("leads", email_verified=False)
    assert "give you no role" in said(await company.sign_in(browser, awa, LINK, password=PASSWORD))
    assert ok(await browser.get("/auth/sso/identity")) == {"linked": True}
    assert (await role_of(browser), await role_of(elsewhere)) == ("viewer", 401)
    assert ok(await browser.get("/auth/session"))["sso_only"]
    await company.update(awa, "leads")
    await company.sign_in(browser, awa)
    assert ok(await browser.get("/me")).items() >= {"role": "owner", "email": awa.email}.items()


async def test_an_account_follows_its_subject_and_not_its_address(company, open_browser):
    admin, browser, other = company.user.admin, await open_browser(), await open_browser()
    awa = await company.hire("leads")
    await company.sign_in(browser, awa)
    first = await company.member(awa)
    successor = await company.hire("staff", email=awa.email)
    refused(await company.sign_in(other, successor), "belongs to another person")

    await company.update(awa, "leads", email=new_address(), email_verified=False)
    await company.sign_in(browser, awa)
    assert await company.member(awa) == first
    awa.email = new_address()
    await company.update(awa, "leads")
    await company.sign_in(browser, awa)
    assert await company.member(awa) == first | {"email": awa.email}
    await company.sign_in(other, successor)
    assert ok(await other.get("/me"))["id"] != first["id"]

    # An address that another account has is not taken.
    await company.update(successor, "staff", email=awa.email)
    await company.sign_in(other, successor)
    assert ok(await other.get("/me"))["email"] == successor.email

    ok(await admin.delete(f"/users/{awa.email}/identity"))
    assert (await role_of(browser), await company.member(awa)) == (401, None)
    await company.sign_in(browser, await company.hire("staff", email=awa.email))
    assert ok(await browser.get("/me"))["id"] == first["id"]


async def test_a_removed_group_is_refused_and_hand_roles_are_kept_apart(company, browser):
    api, awa = company.user.api, await company.hire("other")
    route = f"/members/{awa.email}"
    refused(await company.sign_in(browser, awa), "None of your groups")
    assert (await company.user.admin.delete(f"/users/{awa.email}")).status_code == 404

    await invite(company.user, awa.email)  # Left open, it must not let her back in.
    await company.update(awa, "builders")
    await company.sign_in(browser, awa)
    assert refusal(await api.delete(route)) == (409, "conflict")
    assert refusal(await api.patch(route, json={"role": "viewer"})) == (409, "conflict")
    raised = ok(await api.patch(route, json={"role": "owner"}))
    assert raised == await company.member(awa)
    assert (raised["given_role"], raised["mapped_role"]) == ("owner", "editor")
    key = bearer(ok(await browser.post("/keys", json={"name": "own"}))["key"])

    await company.update(awa)
    await company.sign_in(browser, awa)
    assert await role_of(browser) == "owner"
    assert refusal(await api.delete(f"{route}/given-role")) == (409, "conflict")
    await company.update(awa, "leads")
    await company.sign_in(browser, awa)
    assert ok(await api.delete(f"{route}/given-role")) == await company.member(awa)

    await company.update(awa, "other")
    refused(await company.sign_in(browser, awa), "None of your groups")
    assert (await company.audited("sso.refused"))[0]["subject"] == awa.email
    assert await company.member(awa) is None
    assert (await role_of(browser), await role_of(browser, headers=key)) == (401, 401)
    entry = ok(await api.get("/audit", params={"action": "member"}))["items"][0]
    assert (entry["action"], entry["details"]["by"]) == ("member.removed", "groups")


async def test_open_sessions_and_keys_follow_the_provider(company, open_browser, deployment):
    user, awa, bo = company.user, await company.hire("leads"), await company.hire("leads")
    browser, other = await open_browser(), await open_browser()
    await company.sign_in(browser, awa)
    await company.sign_in(other, bo)
    made = ok(await browser.post("/keys", json={"name": "own"}))
    assert made["follows"]["email"] == awa.email
    second = await browser.post("/keys", json={"name": "heir"}, headers=bearer(made["key"]))
    key = {"headers": bearer(ok(second)["key"])}
    for client, options in ((browser, {}), (browser, key), (other, {})):
        invitation = {"email": new_address(), "role": "owner"}
        ok(await client.post("/invitations", json=invitation, **options))
    ok(await browser.post("/auth/link-code"))
    await company.update(awa, "staff")
    await company.disable(bo)
    ok(await company.change(recheck_every=1))

    await becomes("viewer", browser)
    await becomes("viewer", browser, **key)
    await becomes(401, other)
    # The provider refuses a refresh token that is used twice, and both replicas check.
    await company.update(awa)
    await becomes(401, browser)
    assert (await role_of(browser, **key), await company.member(awa)) == (401, None)
    assert (await company.member(bo))["suspended"]
    assert (await company.audited("user.cut_off"))[0]["subject"] == bo.email
    assert ok(await user.api.get("/invitations"))["items"] == []
    with MongoClient(deployment.mongo.url) as mongo:
        assert not mongo.sabar.channel_link_codes.count_documents({"org": user.org})


async def test_access_lapses_while_the_provider_is_down_and_then_resumes(company, browser):
    awa = await company.hire("leads")
    await company.sign_in(browser, awa)
    key = {"headers": bearer(ok(await browser.post("/keys", json={"name": "own"}))["key"])}
    before = await company.member(awa)
    await company.steer(down=True)
    ok(await company.change(recheck_every=1, lifetime=2))
    await becomes(401, browser, **key)
    [linked] = ok(await company.user.admin.get("/platform/sso/identities"))["items"]
    assert (linked["confirmed"], "HTTP 503" in linked["problem"]) == (False, True)

    await company.steer()
    await becomes("owner", browser, **key)
    assert await company.member(awa) == before
    assert await role_of(browser) == 401


async def test_a_new_mapping_takes_effect_at_once(company, browser):
    org, awa = company.user.org, await company.hire("staff", "/acme/auditors")
    await company.sign_in(browser, awa)
    mapping = {"group": "/acme/auditors", "org": org, "role": "approver"}
    assert refusal(await company.change(mappings=[mapping | {"org": "nowhere"}]))[0] == 404
    seen = ok(await company.change(mappings=[mapping]))["revision"]
    assert await role_of(browser) == "approver"
    ok(await company.change(enabled=False, revision=seen))
    assert (await role_of(browser), (await company.member(awa))["suspended"]) == (401, True)
    assert refusal(await browser.post("/auth/sso/start", json={})) == (403, "forbidden")
    assert refusal(await company.change(revision=seen)) == (409, "conflict")
    ok(await company.user.admin.delete("/platform/sso"))
    assert await company.member(awa) is None


async def test_passwords_go_off_and_there_is_a_way_back(
    company, open_browser, tmp_path, deployment
):
    user, admin = company.user, company.user.admin
    sabar = Terminal(tmp_path, SABAR_URL=user.url, SABAR_API_KEY=deployment.admin_key)
    root, member, guest = await open_browser(), await open_browser(), await open_browser()
    chief = await company.hire(email=(await root.join(user, "viewer"))["user"]["email"])
    email = (await member.join(user, "editor"))["user"]["email"]
    ok(await admin.patch(f"/users/{chief.email}", json={"platform_admin": True}))
    ok(await user.api.delete(f"/members/{chief.email}"))
    reset = token_of(ok(await admin.post(f"/users/{email}/reset-link")))
    awa, bo = await company.hire(), await company.hire()
    tokens = [await invite(user, each.email) for each in (awa, bo)]

    await company.sign_in(guest, await company.hire("leads"))
    assert "has signed in" in (await sabar("sso", "passwords", "off", status=1)).err
    # No group admits the administrator, who needs none.
    await company.sign_in(root, chief, LINK, password=PASSWORD)
    assert not ok(await root.get("/auth/session"))["sso_only"]
    ok(await root.put("/platform/sso/passwords", json={"enabled": False}))

    assert ok(await member.get("/auth/methods"))["passwords"] is False
    assert (await role_of(member), await role_of(root)) == (401, "platform_admin")
    for response in (
        await member.sign_in(email),
        await member.sign_in(chief.email),
        await member.post("/auth/reset", json={"token": reset, "password": PASSWORD}),
        await member.post("/auth/join", json={"token": tokens[0], "password": PASSWORD}),
        await root.post("/auth/password", json={"current": PASSWORD, "new": f"{PASSWORD}!"}),
        await admin.post(f"/users/{email}/reset-link"),
    ):
        assert "Passwords are turned off" in response.text
    for change in ({"enabled": False}, {"client_id": "other"}, {"issuer": "https://a.example"}):
        assert refusal(await company.change(**change)) == (409, "conflict")
    assert refusal(await admin.delete("/platform/sso")) == (409, "conflict")

    refused(await company.sign_in(guest, bo, invitation=tokens[0]), f"is for {awa.email}")
    await company.sign_in(guest, awa, invitation=tokens[0])
    await company.sign_in(guest, bo)
    assert [(await company.member(each))["given_role"] for each in (awa, bo)] == ["editor"] * 2
    assert ok(await user.api.get("/invitations"))["items"] == []
    ok(await company.change(mappings=[]))
    assert (await company.sign_in(root, chief)).is_redirect

    await company.steer(down=True)
    assert (await company.sign_in(guest, chief)).status_code == 502
    assert refusal(await admin.post(f"/users/{email}/recovery-link")) == (409, "conflict")
    recovery = {"token": (await sabar("users", "recover", chief.email)).out.split("#")[1]}
    assert ok(await guest.post("/auth/recover", json=recovery))["role"] == "platform_admin"
    assert refusal(await guest.post("/auth/recover", json=recovery)) == (410, "invalid_link")
    ok(await guest.put("/platform/sso/passwords", json={"enabled": True}))
    assert await role_of(member) == 401
    ok(await member.sign_in(email))
    for action in ("sso.passwords_off", "user.recovered", "sso.passwords_on"):
        assert (await company.audited(action))[0]["actor"]["email"] == chief.email

    # Other settings have not been seen to work.
    ok(await company.change(client_secret="mistyped"))
    assert (await admin.put("/platform/sso/passwords", json={"enabled": False})).status_code == 409


async def test_an_administrator_sets_it_up_and_tries_it(
    registered, provider, browser, tmp_path, deployment
):
    user = registered.user
    company = await Company.register(user, provider, grants=["authorization_code"])
    sabar = Terminal(tmp_path, SABAR_URL=user.url, SABAR_API_KEY=deployment.admin_key)
    named = "--issuer", provider, "--client-id", company.app.id, "--private", "--http"
    await sabar("sso", "set", *named, "--secret", stdin=company.app.secret)
    await sabar("sso", "map", "leads", user.org, "owner")
    awa = await company.hire("leads", "<i>", email_verified=None)
    page = await browser.get(await consent((await sabar("sso", "try")).out.strip(), awa.login))
    assert "not verified" in said(page)
    assert "<i>" not in page.text
    assert (await role_of(browser), await company.member(awa)) == (401, None)
    shown = (await sabar("sso")).out
    assert f"owner in {user.org}" in shown
    assert "no refresh token" in shown
    assert ok(await browser.get("/auth/methods"))["sso"] is False
    assert "was dropped" in (await sabar("sso", "set", "--issuer", f"{provider}/")).err

    for changes, words in (
        ({"allowance": {"http": True}}, "egress policy refuses"),
        ({"allowance": {"private": True}}, "egress policy refuses"),
        ({"issuer": f"{provider}/"}, f"issuer is '{provider}'"),
        ({"issuer": f"{provider}/realm"}, "describes no OpenID provider"),
        ({"client_secret": "mistyped"}, "invalid_client"),
    ):
        await company.set_up(**changes)
        assert words in (await user.admin.post("/platform/sso/trial")).json()["detail"]


async def test_the_secrets_follow_a_new_key_or_come_from_a_file(
    company, browser, deployment, secrets_dir
):
    admin, awa = company.user.admin, await company.hire("staff")
    before = ok(await admin.get("/platform/encryption"))
    await company.sign_in(browser, awa)
    old, new = before["keys"]
    count = before["secrets"][old] + 1
    assert ok(await admin.get("/platform/encryption"))["secrets"] == {old: count}
    second = f"{deployment.services[1].url}/api/v1"
    assert ok(await admin.post(f"{second}/platform/encryption/reseal"))["secrets"] == {new: count}
    await company.update(awa, "builders")
    ok(await company.change(recheck_every=1))
    await becomes("editor", browser)

    (secrets_dir / "sso").write_text(f"{company.app.secret}\n")
    assert refusal(await company.change(client_secret={"file": "../sso"}))[0] == 422
    assert ok(await company.change(client_secret={"file": "sso"}))["secret_file"] == "sso"
    assert (await company.sign_in(browser, awa)).is_redirect
    moved = ok(await company.change(issuer="https://id.example.com"))
    assert (moved["has_secret"], await role_of(browser)) == (False, 401)
