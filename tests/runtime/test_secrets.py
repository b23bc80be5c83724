import base64
import html
import json
from urllib.parse import quote, quote_plus

import pytest

from sabar.contracts.connections import Connection
from sabar.contracts.failures import SabarError
from sabar.runtime.security.secrets import Credentials, Keyring

OLD, NEW = b"o" * 32, b"n" * 32
SHOP = Connection(name="shop", provider="http")
SECRET = 'k+y/é"<&\\ 🔑=='


def test_a_secret_seals_differently_each_time_and_opens_after_a_rotation():
    sealed = {Keyring([OLD]).seal(SECRET, owner="acme/shop") for _ in range(2)}
    assert [Keyring([NEW, OLD]).open(each, owner="acme/shop") for each in sealed] == [SECRET] * 2
    resealed = Keyring([NEW, OLD]).seal(SECRET, owner="acme/shop")
    assert Keyring([NEW]).open(resealed, owner="acme/shop") == SECRET


@pytest.mark.parametrize(("key", "owner"), [(NEW, "a/shop"), (OLD, "b/shop"), (OLD, "a/mail")])
def test_a_secret_opens_only_with_its_key_for_its_owner(key, owner):
    with pytest.raises(SabarError, match="does not open"):
        Keyring([key]).open(Keyring([OLD]).seal(SECRET, owner="a/shop"), owner=owner)


def test_without_a_key_no_secret_is_stored():
    with pytest.raises(SabarError, match="SABAR_ENCRYPTION_KEYS"):
        Keyring([]).seal(SECRET, owner="acme/shop")


@pytest.mark.parametrize(
    "echo",
    [
        SECRET,
        json.dumps(SECRET)[1:-1],
        json.dumps(SECRET, ensure_ascii=False)[1:-1],
        json.dumps(SECRET)[1:-1].replace("/", "\\/"),
        json.dumps(SECRET)[1:-1].replace("+", "\\u002B").replace("=", "\\u003d"),
        quote(SECRET),
        quote(SECRET, safe="").lower(),
        quote_plus(SECRET),
        html.escape(SECRET),
        html.escape(SECRET).replace("+", "&#43;").replace("/", "&#x2F;"),
        base64.b64encode(SECRET.encode()).decode().rstrip("="),
    ],
)
def test_a_secret_is_scrubbed_however_a_server_escapes_it(echo):
    assert Credentials(SHOP, SECRET).scrub(f"({echo}) ({echo})") == "([secret]) ([secret])"


def test_a_secret_is_scrubbed_without_its_scheme_too():
    assert Credentials(SHOP, "Token abc123").scrub("Token abc123, abc123") == "[secret], [secret]"


@pytest.mark.parametrize("secret", [None, "a", "a.b*", "\\" * 60 + "x"])
def test_text_without_the_secret_is_left_as_it_is(secret):
    text = "a plain axbb " + "\\" * 200
    assert Credentials(SHOP, secret).scrub(text) == text


def test_printing_credentials_shows_no_secret():
    credentials = Credentials(SHOP, "abc123")
    credentials.scrub("")
    assert "abc123" not in f"{credentials} {credentials!r}"
