"""ID tokens and claims, in the shapes that the specification and providers' manuals give."""

import json
import time
from base64 import urlsafe_b64encode

import pytest
from hypothesis import given
from hypothesis import strategies as st
from joserfc import jws
from joserfc.jwk import ECKey, OctKey, RSAKey
from pydantic import ValidationError

from sabar.contracts.failures import SabarError
from sabar.contracts.sso import Profile, SsoSettings
from sabar_api.sso.start_routes import SsoStart
from sabar_tool_executor.sso.claims import needs_userinfo, profile_of
from sabar_tool_executor.sso.id_tokens import signing_keys, verified_claims

ISSUER = "https://id.example.com"
KEY = ECKey.generate_key("P-256", {"kid": "now"})
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=5,
)


def settings(**changes):
    return SsoSettings(**{"issuer": ISSUER, "client_id": "sabar"} | changes)


def token(key=KEY, header=(), **changes):
    now = int(time.time())
    claims = {"iss": ISSUER, "sub": "1", "aud": "sabar", "iat": now, "exp": now + 60, "nonce": "n"}
    claims = {name: value for name, value in (claims | changes).items() if value is not None}
    header = {"alg": "ES256", "kid": "now", **dict(header)}
    registry = jws.JWSRegistry(algorithms=[header["alg"]], strict_check_header=False)
    header = {name: value for name, value in header.items() if value}
    return jws.serialize_compact(header, json.dumps(claims), key, registry=registry)


def check(text, keys=(KEY,), nonce="n", **changes):
    listed = signing_keys({"keys": [each.as_dict() for each in keys]})
    return verified_claims(text, listed, settings(**changes), nonce)


def profile(*sources, **changes):
    return profile_of([{"sub": "1"} | each for each in sources], settings(**changes))


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"aud": "other"}, "another application"),
        ({"aud": "sabar-2"}, "another application"),
        ({"aud": ["sabar", "other"]}, "another application"),
        ({"aud": ["sabar", "other"], "azp": "other"}, "another application"),
        ({"aud": "other", "azp": "sabar"}, "another application"),
        ({"azp": "other"}, "another application"),
        ({"aud": []}, "'aud'"),
        ({"iss": f"{ISSUER}/"}, "another issuer"),
        ({"iss": "id.example.com"}, "another issuer"),
        ({"nonce": "other"}, "another sign-in"),
        ({"nonce": None}, "another sign-in"),
        ({"exp": 1}, "expired"),
        ({"exp": None}, "'exp'"),
        ({"exp": float("nan")}, "'exp'"),
        ({"iat": 2**40}, "'iat'"),
        ({"nbf": 2**40}, "'nbf'"),
        ({"sub": ""}, "'sub'"),
        ({"sub": {"$ne": None}}, "'sub'"),
        ({"sub": "x" * 256}, "'sub'"),
    ],
)
def test_a_token_with_a_wrong_claim_is_refused(changes, words):
    with pytest.raises(SabarError, match=words):
        check(token(**changes))


def test_tokens_that_providers_send_are_taken():
    rsa, google = RSAKey.generate_key(2048, {"kid": "rsa"}), "https://accounts.google.com"
    assert check(token(aud=["sabar", "account"], azp="sabar"))["sub"] == "1"
    assert check(token(exp=int(time.time()) - 20))["sub"] == "1"
    assert check(token(header={"kid": None, "vendor": "x"}), (rsa, KEY))["sub"] == "1"
    assert check(token(rsa, {"alg": "RS256", "kid": "rsa"}), (KEY, rsa))["sub"] == "1"
    assert check(token(iss="accounts.google.com"), issuer=google)["sub"] == "1"
    assert check(token(nonce=None), nonce=None)["sub"] == "1"


def test_only_a_listed_public_key_signs():
    shared = OctKey.import_key(b"s" * 32, {"kid": "now"})
    unsigned = urlsafe_b64encode(b'{"alg":"none"}').decode().rstrip("=")
    for text in (token(shared, {"alg": "HS256"}), f"{unsigned}.{token().split('.')[1]}."):
        with pytest.raises(SabarError, match="algorithm"):
            check(text)
    stranger = ECKey.generate_key("P-256")
    with pytest.raises(SabarError, match="not signed by any"):
        check(token(stranger, {"jwk": stranger.as_dict()}))
    others = [shared.as_dict(private=True), KEY.as_dict(use="enc"), {"kty": "EC"}, {"kty": 1}, 7]
    assert [each.kid for each in signing_keys({"keys": [*others, KEY.as_dict()]})] == ["now"]


@given(JSON, st.text(max_size=20))
def test_any_other_text_is_a_clear_refusal(header, rest):
    encoded = urlsafe_b64encode(json.dumps(header).encode()).decode().rstrip("=")
    for text in (rest, f"{encoded}.e30.{rest}", f"{encoded}.e30.AAAA"):
        with pytest.raises(SabarError):
            check(text)


@pytest.mark.parametrize(
    ("claim", "claims", "groups"),
    [
        ("groups", {"groups": ["/acme/leads", "/acme/leads"]}, ("/acme/leads",)),
        ("realm_access.roles", {"realm_access": {"roles": ["lead"]}}, ("lead",)),
        ("resource_access.a.b.roles", {"resource_access": {"a.b": {"roles": ["x"]}}}, ("x",)),
        ("https://acme.com/groups", {"https://acme.com/groups": ["x"]}, ("x",)),
        ("hd", {"hd": "acme.com"}, ("acme.com",)),
        ("groups", {"groups": [7, None, {"a": 1}, True, "\ud800", "a b,c"]}, ("7", "a b,c")),
    ],
)
def test_groups_are_read_wherever_a_provider_puts_them(claim, claims, groups):
    assert profile(claims, groups_claim=claim).groups == groups
    assert profile({}, claims, groups_claim=claim).groups == groups


def test_missing_groups_are_told_from_too_many():
    overage = {"_claim_names": {"groups": "src1"}, "_claim_sources": {"src1": {"endpoint": "x"}}}
    for claims in (overage, {"hasgroups": True}, {"groups": ["x"] * 2001}):
        assert (profile(claims).groups, profile(claims).groups_state) == ((), "too_many")
    assert profile(overage | {"roles": ["lead"]}, groups_claim="roles").groups == ("lead",)
    assert profile({}).groups_state == "absent"
    assert profile({"groups": []}, {"groups": ["x"]}).groups == ()


@pytest.mark.parametrize(
    ("sources", "verified"),
    [
        ([{"email": "Awa@Acme.com", "email_verified": True}], "awa@acme.com"),
        ([{"email": "awa@acme.com", "email_verified": "true"}], "awa@acme.com"),
        ([{"email": "awa@acme.com", "email_verified": "false"}], None),
        ([{"email": "awa@acme.com"}], None),
        ([{"email": "awa@acme.com", "xms_edov": True}], "awa@acme.com"),
        ([{"email": "awa@acme.com", "email_verified": True, "xms_edov": False}], None),
        ([{"email": "a@acme.com"}, {"email": "a@acme.com", "email_verified": True}], "a@acme.com"),
        ([{"email": "a@acme.com"}, {"email": "b@acme.com", "email_verified": True}], None),
        ([{"email": "awa@trusted.com"}], "awa@trusted.com"),
        ([{"email": "awa@trusted.com", "email_verified": False}], None),
        ([{"email": "awa@not.trusted.com"}], None),
        ([{"email": "\u212aate@acme.com", "email_verified": True}], None),
        ([{"preferred_username": "awa@acme.com", "email_verified": True}], None),
    ],
)
def test_an_address_is_verified_only_on_the_provider_s_word(sources, verified):
    assert profile(*sources, trusted_domains=["Trusted.com"]).verified_email == verified


def test_userinfo_is_read_only_for_what_the_token_lacks():
    whole = {"sub": "1", "email": "awa@acme.com", "email_verified": True, "groups": []}
    assert not needs_userinfo(whole, settings())
    for lacking in ("email", "email_verified", "groups"):
        assert needs_userinfo({k: v for k, v in whole.items() if k != lacking}, settings())


@given(st.dictionaries(st.sampled_from(["email", "email_verified", "name", "groups"]), JSON))
def test_any_claims_give_a_profile_that_can_be_sent(claims):
    found = profile(claims)
    assert Profile.model_validate_json(found.model_dump_json()) == found


def test_the_highest_role_wins_in_each_organisation():
    rows = ("a", "x", "owner"), ("b", "x", "viewer"), ("b", "y", "approver"), ("A", "z", "owner")
    mapped = settings(mappings=[dict(zip(("group", "org", "role"), r, strict=True)) for r in rows])
    assert mapped.roles_of(["b", "a"]) == {"x": "owner", "y": "approver"}


@pytest.mark.parametrize(
    "changes",
    [
        {"issuer": "id.example.com"},
        {"issuer": "https://id.example.com:port"},
        {"issuer": "https://me:secret@id.example.com"},
        {"issuer": "https://id.example.com?tenant=1"},
        {"mappings": [{"group": "a", "org": "x", "role": "platform_admin"}]},
        {"authorize_params": {"redirect_uri": "https://elsewhere.example"}},
        {"trusted_domains": ["*"]},
        {"recheck_every": "1h", "lifetime": "1h"},
    ],
)
def test_wrong_settings_are_refused(changes):
    with pytest.raises(ValidationError):
        settings(**changes)


@pytest.mark.parametrize(
    "path", ["https://a.example", "//a.example", "/\\a.example", "/\t/a.example", "/a\n", "a", ""]
)
def test_a_sign_in_returns_only_to_this_server(path):
    with pytest.raises(ValidationError):
        SsoStart(return_to=path)
