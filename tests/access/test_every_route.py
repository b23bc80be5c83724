"""Generated from the OpenAPI document, so a new route is tried without being named here."""

import bson
import pytest

from sabar.contracts.access import ORGANISATION_HEADER, Role
from tests.access.estate import MARK, furnish, stored
from tests.access.operations import operations
from tests.api.test_access import bearer
from tests.support.browser import Browser
from tests.support.user import User, ok, refusal

HERE = "tests/access/test_every_route.py"
# Routes that state no role. A reason to be here: it holds no organisation's data, or it checks
# something else and has its own tests for that.
PUBLIC = {
    *("/healthz", "/readyz", "/metrics"),
    *(f"/api/v1/auth/{step}" for step in ("sign-in", "link", "setup", "join", "reset")),
    *(f"/api/v1/auth/{step}" for step in ("methods", "recover", "sso/start")),
}
# The workflow chooses how these are guarded. In `furnish`, it asks for a key.
AUTHOR_S_CHOICE = {"/hooks/{org}/{path}": Role.EDITOR, "/mcp/{org}/{path}": Role.EDITOR}
# Stated apart from the routes, so that a wrong role on one is noticed.
FLOORS = {
    Role.OWNER: ("/keys", "/invitations", "/audit", "/members/", "/confirm"),
    Role.PLATFORM_ADMIN: ("/organisations", "/users", "/platform/", "/setup-link", "/allowance"),
}
# What a key limited to workflows may call, though the route names none.
UNSCOPED = {"who_am_i", "upload_file", "download_file", "list_chat_workflows"}
# Ids that are the same for every organisation.
SHARED_SLOTS = {"blocks/{type}"}
# The request itself says who may decide it, and it may name a viewer.
OWN_RULE = {"decide_approval"}


def least_role(operation):
    return AUTHOR_S_CHOICE.get(operation.path) or Role(operation.role)


def guarded():
    return [each for each in operations() if each.path not in PUBLIC]


def by_role():
    return [each for each in guarded() if each.role not in ("signed_in", "chat")]


@pytest.fixture
async def ids(user, model):
    found = await furnish(user, model)
    missing = {slot for each in guarded() for slot in each.slots} - set(found)
    assert not missing, f"Make one of each in `furnish` (tests/access/estate.py): {missing}"
    return found


async def key_with(user, **fields):
    return bearer(ok(await user.api.post("/keys", json={"name": "limited", **fields}))["key"])


def test_every_route_states_its_role_and_no_viewer_writes():
    assert len(by_role()) > 50
    for each in by_role():
        assert each.path in AUTHOR_S_CHOICE or each.role in list(Role), (
            f"{each} states no role. Put it on an `api_router`, give it an `x-role`, "
            f"or add it to PUBLIC or AUTHOR_S_CHOICE in {HERE}"
        )
        floors = [role for role, parts in FLOORS.items() if any(p in each.path for p in parts)]
        for floor in (
            *floors,
            Role.VIEWER if each.verb == "GET" or each.name in OWN_RULE else Role.APPROVER,
        ):
            assert least_role(each).covers(floor), f"{each} should need the role {floor}"


async def test_no_route_answers_without_a_live_key_or_session(user, ids):
    issued = ok(await user.api.post("/keys", json={"name": "revoked"}))
    ok(await user.api.delete(f"/keys/{issued['id']}"))
    wrong = {"Authorization": f"Basic {user.key}"}, {"Cookie": f"sabar_session={user.key}"}
    for each in guarded():
        for headers in ({}, bearer("wrong"), bearer(issued["key"]), *wrong):
            # The body is broken: who is asking must be settled before it is read.
            response = await each.send(user.anonymous, ids, headers=headers, content=b"{")
            assert response.status_code == 401, (str(each), headers)
            assert response.headers["www-authenticate"] == "Bearer"
            assert MARK not in response.text


@pytest.mark.parametrize("role", list(Role)[:-1])
async def test_a_role_opens_its_own_routes_and_no_higher_one(user, ids, browser, role):
    key = await key_with(user, role=role)
    await browser.join(user, role)
    for each in by_role():
        allowed = role.covers(least_role(each))
        # An allowed call names nothing that exists, so that it changes nothing.
        responses = [await each.send(user.anonymous, None if allowed else ids, headers=key)]
        if each.path.startswith("/api/"):
            responses.append(await each.send(browser, None if allowed else ids))
        for response in responses:
            status = response.status_code
            assert (status not in (401, 403, 500)) if allowed else status == 403, str(each)
            assert allowed or MARK not in response.text


async def test_a_viewer_is_refused_where_the_route_has_its_own_rule(user, ids):
    key = await key_with(user, role="viewer")
    for each in by_role():
        if each.name in OWN_RULE:
            assert refusal(await each.send(user.anonymous, ids, headers=key)) == (403, "forbidden")


async def test_a_key_for_another_workflow_is_refused(user, ids):
    key = await key_with(user, role="owner", workflows=["other"])
    for each in by_role():
        response = await each.send(user.anonymous, ids, headers=key)
        if each.name not in UNSCOPED:
            assert response.status_code in (403, 404), f"{each} must check `caller.reaches`"
        assert each.name == "download_file" or MARK not in response.text, str(each)


async def test_a_cookie_alone_changes_nothing(user, ids, browser):
    await browser.join(user, "owner")
    for each in guarded():
        if each.verb != "GET" and each.path.startswith("/api/"):
            for headers in ({"X-CSRF-Token": ""}, {"Sec-Fetch-Site": "same-site"}):
                response = await each.send(browser, ids, headers=headers)
                assert refusal(response) == (403, "csrf_failed"), str(each)


async def test_another_organisation_s_ids_are_like_ids_that_do_not_exist(user, ids, deployment):
    def belongings():
        found = stored(deployment, {"org": user.org})
        # The sweeper moves a waiting run's next check, and rollups are added up at any time.
        return {
            name: [bson.decode(each) | {"check_at": None} for each in documents]
            for name, documents in found.items()
            if documents and name != "rollups"
        }

    before = belongings()
    filters = {"org": user.org, "workflow": "flow", "run": ids["runs/{run_id}"], "key": "everyone"}
    for each in by_role():
        params = {name: filters[name] for name in each.filters if name in filters}
        async with User(user.url, deployment.admin_key) as stranger:
            made_up = await each.send(stranger.api)
            real = await each.send(stranger.api, ids, params=params)
            named = await each.send(stranger.api, ids, headers={ORGANISATION_HEADER: user.org})
        assert not each.slots or 'invalid_request"' not in real.text, (
            f"{each} refused its body: add one to BODIES in tests/access/operations.py. {real.text}"
        )
        if each.path in AUTHOR_S_CHOICE:
            assert real.status_code == 401, str(each)
        elif set(each.slots) - SHARED_SLOTS:
            assert real.status_code == made_up.status_code < 500, str(each)
        assert not (named.is_success and each.path.startswith("/api/")), str(each)
        sent = each.url(ids) + str(params)
        for hidden in (MARK, user.org, *(id_ for id_ in ids.values() if len(str(id_)) > 15)):
            assert hidden in sent or hidden not in real.text + named.text, str(each)
    assert belongings() == before


async def test_a_chat_page_opens_nothing_that_is_not_the_person_s_own(
    user, ids, browser, deployment
):
    """In `furnish` the page is for members. tests/api/test_chat_page.py has the public one."""
    routes = [each for each in guarded() if each.role == "chat"]
    assert len(routes) > 5
    await browser.join(user, "owner")
    async with User(user.url, deployment.admin_key) as other, Browser(user.url) as stranger:
        await stranger.join(other, "owner")
        for each in routes:
            assert refusal(await each.send(stranger, ids)) == (403, "forbidden"), str(each)
            assert (await each.send(user.api, ids)).status_code == 401, str(each)
            response = await each.send(browser, ids)
            assert len(each.slots) == 2 or response.status_code == 404, str(each)
            assert MARK not in response.text, str(each)


async def test_the_ids_are_real(user, ids):
    """Else the tests above would pass on ids that nobody can read."""
    ok(await user.api.post(f"/runs/{ids['runs/{run_id}']}/cancel"))
    for each in by_role():
        if each.verb == "GET" and Role.OWNER.covers(least_role(each)):
            response = await each.send(user.api, ids)
            # A route for another kind of connection has still found this one.
            assert response.is_success or refusal(response)[1] == "wrong_connection", str(each)
