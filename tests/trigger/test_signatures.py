import base64
import hmac
import time

import pytest

from sabar.blocks.webhook_signatures import verify
from sabar.contracts.failures import SabarError
from tests.support.user import ok, refusal
from tests.trigger.hooks import echo, event_of

SECRET = "whsec_" + base64.b64encode(b"0123456789abcdef01234567").decode()
OTHER_SECRET = "whsec_" + base64.b64encode(b"another secret, as long.").decode()
BODY = '{"note":  "café"}\n'.encode()


def standard(secret, body, age=0):
    at = int(time.time()) - age
    key = base64.b64decode(secret.removeprefix("whsec_"))
    digest = base64.b64encode(hmac.digest(key, f"msg_1.{at}.".encode() + body, "sha256")).decode()
    return {
        "webhook-id": "msg_1",
        "webhook-timestamp": str(at),
        "webhook-signature": f"v1,b2xk v1,{digest}",
    }


def github(secret, body):
    return {"x-hub-signature-256": f"sha256={hmac.digest(secret.encode(), body, 'sha256').hex()}"}


def stripe(secret, body, age=0):
    at = int(time.time()) - age
    digest = hmac.digest(secret.encode(), f"{at}.".encode() + body, "sha256").hex()
    return {"stripe-signature": f"t={at},v1=00,v1={digest},v0=11"}


def is_refused(sign, secret, headers):
    try:
        verify(sign.__name__, secret, headers, BODY)
    except SabarError as error:
        return error.failure.code == "bad_signature"
    return False


async def publish_signed(user, sign):
    await user.connect("sender", "signing", secret=SECRET)
    await user.publish(echo(auth="signature", scheme=sign.__name__, connection="sender"))


@pytest.mark.parametrize("sign", [standard, github, stripe])
async def test_only_a_body_signed_with_the_connection_s_secret_starts_a_run(user, sign):
    await publish_signed(user, sign)
    for headers in ({}, sign(OTHER_SECRET, BODY), sign(SECRET, BODY.strip())):
        assert refusal(await user.hook(content=BODY, headers=headers)) == (401, "bad_signature")
    assert await user.runs() == []
    event = await event_of(user, await user.hook(content=BODY, headers=sign(SECRET, BODY)))
    assert event["body"] == {"note": "café"}
    assert not [name for name in event["headers"] if "signature" in name]


@pytest.mark.parametrize("sign", [standard, stripe])
@pytest.mark.parametrize(("age", "refused"), [(60, False), (3600, True), (-3600, True)])
def test_a_signature_holds_only_near_its_time(sign, age, refused):
    assert is_refused(sign, SECRET, sign(SECRET, BODY, age)) is refused


@pytest.mark.parametrize("sign", [standard, github, stripe])
def test_a_garbled_header_is_a_bad_signature(sign):
    signed = sign(SECRET, BODY)
    for name in signed:
        for value in ("", "é", "v1", "nan", "inf", "-1", "9" * 5000, "t=²,v1=é", "t=,v1="):
            assert is_refused(sign, SECRET, signed | {name: value}), (name, value)


@pytest.mark.parametrize("sign", [standard, github, stripe])
def test_a_connection_without_a_secret_accepts_nothing(sign):
    assert is_refused(sign, None, sign("", BODY))


@pytest.mark.parametrize("secret", ["whsec_", "!!!!", "not base64 é"])
def test_a_standard_secret_that_holds_no_key_accepts_nothing(secret):
    assert is_refused(standard, secret, standard("", BODY))


async def test_a_replay_under_another_delivery_header_is_still_the_first_run(user):
    await publish_signed(user, standard)
    headers = standard(SECRET, BODY)
    first = ok(await user.hook(content=BODY, headers=headers))
    replay = ok(await user.hook(content=BODY, headers=headers | {"Idempotency-Key": "new"}))
    assert replay == first


async def test_a_webhook_whose_connection_is_gone_accepts_nothing_and_does_not_name_it(user):
    await publish_signed(user, github)
    ok(await user.api.delete("/connections/sender"))
    response = await user.hook(content=BODY, headers=github(SECRET, BODY))
    assert refusal(response) == (401, "bad_signature")
    assert "sender" not in response.text
