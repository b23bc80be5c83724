"""The `auth` field: what each type sends, and what is refused."""

from base64 import b64encode

import pytest
from aiohttp import web

from sabar.contracts.connections import Allowance, Connection
from sabar.contracts.web import HttpRequest
from sabar.runtime.connections import documents
from sabar.runtime.connections.http_client import HttpClient
from sabar.runtime.connections.kinds import installed_kinds
from sabar.runtime.connections.validation import InvalidFields, validate_new
from sabar.runtime.security.secrets import Credentials, Keyring
from sabar.runtime.storage.connections import Connections
from sabar.sdk import HttpApi, UserInput, WebAddress

SECRET = "s3cret&/ key"
JWT = {"type": "oauth2", "grant": "jwt_bearer", "token_url": "https://id.example/token"}


def basic(pair):
    return f"Basic {b64encode(pair.encode()).decode()}"


async def send(platform, shop, url, **fields):
    values = validate_new("http", {"base_url": shop.url, **fields}).values
    allowance = Allowance(private=True, http=True)
    connection = Connection(name="shop", provider="http", allowance=allowance, **values)
    client = HttpClient(platform.egress, platform.settings, Credentials(connection, SECRET), None)
    return await client.send(HttpRequest("GET", url))


async def test_each_type_sends_the_secret_its_way_and_scrubs_it(platform, shop):
    shop.answer = lambda got: [got.headers.get("authorization"), got.headers.get("x-key")]
    for fields, header, value in (
        ({}, "authorization", f"Bearer {SECRET}"),
        ({"auth": {"type": "bearer"}}, "authorization", f"Bearer {SECRET}"),
        ({"auth": {"type": "header", "name": "X-Key"}}, "x-key", SECRET),
        ({"auth": {"type": "header"}, "auth_header": "X-Key"}, "x-key", SECRET),
        ({"auth_header": "X-Key", "username": "ada"}, "x-key", SECRET),
        ({"auth": {"type": "basic", "username": "ada"}}, "authorization", basic(f"ada:{SECRET}")),
        ({"auth": {"type": "basic"}, "username": "ada"}, "authorization", basic(f"ada:{SECRET}")),
        ({"username": "ada"}, "authorization", basic(f"ada:{SECRET}")),
        ({"auth": {"type": "basic"}}, "authorization", basic(f"{SECRET}:")),
    ):
        response = await send(platform, shop, "/", **fields)
        assert shop.received[-1].headers[header] == value
        assert "[secret]" in response.text
        assert "null" in response.text, "only one of the two headers is sent"


async def test_a_secret_in_the_query_is_sent_once_and_scrubbed(platform, shop):
    def answer(got):
        moved = {"Location": got.path.replace("/old", "/new")}
        return web.Response(status=302, headers=moved) if "/old" in got.path else [got.path]

    shop.answer = answer
    auth = {"type": "query", "name": "api key"}
    response = await send(platform, shop, "/old?a=%2F&api+key=mine", auth=auth)
    assert [each.request.query.getall("api key") for each in shop.received] == [[SECRET]] * 2
    assert response.text == '["/new?a=%2F&api+key=[secret]"]'


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"auth": "bearer"}, "an object with a `type`"),
        ({"auth": {"type": "digest"}}, "'bearer', 'header', 'basic', 'query', 'oauth2'"),
        ({"auth": {"type": "query"}}, "auth.name: Field required"),
        ({"auth": {"type": "header"}}, "`name` of the header"),
        ({"auth": {"type": "bearer"}, "username": "ada"}, "`auth` and `username` disagree"),
        ({"auth": {"type": "header", "name": "A"}, "auth_header": "B"}, "`auth_header` disagree"),
        ({"auth": {"type": "basic", "username": "a:b"}}, "no colon"),
        ({"auth": {"type": "basic", "password": "hunter2"}}, "a credential goes in `secret`"),
        ({"auth": {"type": "oauth2"}}, "auth.token_url: the grant 'authorization_code' needs it"),
        ({"auth": JWT | {"token_url": "https://a:hunter2@id.example"}}, "leave out credentials"),
        ({"auth": JWT | {"token_params": {"client_secret": "hunter2"}}}, "Sabar sets itself"),
        ({"auth": JWT, "secret": "hunter2"}, "private key in PEM format"),
        ({"auth": JWT, "secret": '{"installed": {"client_secret": "hunter2"}}'}, "JSON key file"),
        ({"auth": {"type": "bearer"}, "secret": "hunter2\nmore"}, "is one line"),
    ],
)
def test_what_cannot_work_is_refused_with_its_reason(fields, reason):
    with pytest.raises(InvalidFields) as raised:
        validate_new("http", {"base_url": "https://api.example", **fields})
    assert reason in str(raised.value)
    assert "hunter2" not in str(raised.value)


class Login(UserInput):
    token_url: WebAddress


class OwnLogin(HttpApi):
    """Written before Sabar had `auth`, with a field of that name."""

    title = "Own login"
    auth: Login


async def test_a_plug_ins_own_auth_field_keeps_its_meaning(install, platform):
    install({"own": f"{__name__}:OwnLogin"})
    store = Connections(platform.database, Keyring([b"k" * 32]))
    fields = {"base_url": "https://api.example", "auth": {"token_url": "https://id.example"}}
    shown = await store.create("acme", "own", "own", fields | {"secret": "key"})
    assert (shown.oauth, shown.other_addresses) == (None, ("https://id.example",))
    signed = await (await store.open("acme", "own")).sign(HttpRequest("GET", shown.base_url))
    assert signed.request.headers == {"Authorization": "Bearer key"}
    with pytest.raises(InvalidFields, match="one line"):
        await store.change("acme", "own", {"secret": "two\nlines"})


def test_a_release_without_auth_leaves_such_a_connection_alone():
    """It looks a stored provider up among its kinds, and would send the secret as a token."""
    values = {"base_url": "https://api.example", "auth": {"type": "query", "name": "key"}}
    stored = documents.stored_provider("http", values, mounts=False)
    assert stored not in installed_kinds()
    assert documents.provider_of({"provider": stored}) == "http"
    assert documents.stored_provider("http", values | {"auth": None}, mounts=False) == "http"
