"""The two triggers that the manual shows, run as they are written."""

import hmac
import json
import re
from types import SimpleNamespace

import pytest
from starlette.requests import Request

from sabar.contracts.connections import Connection
from sabar.runtime.hosting.spool import Spooled
from sabar.runtime.runs.trigger_secrets import TriggerSecrets
from sabar.runtime.security.secrets import Credentials
from sabar.sdk import Batch, Event, HttpResponse, Limits, Reply, SabarError
from sabar_trigger.push.request import ReceivedRequest
from tests.support.flows import ROOT


@pytest.fixture(scope="module")
def guide():
    names, page = {"__name__": __name__}, (ROOT / "docs/guides/custom-triggers.md").read_text()
    for code in re.findall(r"^```python\n(.*?)^```", page, re.M | re.S):
        exec(code, names)
    return SimpleNamespace(**names)


def signed_request(payload, key):
    body = json.dumps(payload).encode()
    headers = [(b"x-signature", hmac.new(key, body, "sha256").hexdigest().encode())]
    request = Request({"type": "http", "method": "POST", "headers": headers, "query_string": b""})
    desk = Credentials(Connection.model_construct(name="desk", provider="signing"), "right")
    return ReceivedRequest(request, Spooled.of(body), TriggerSecrets({"desk": desk}), Limits())


async def test_the_push_trigger(guide):
    receive = guide.TicketOpened(connection="desk", path="tickets").receive
    ticket = {"delivery": "d1", "ticket": {"id": 7}}
    assert await receive(signed_request(ticket, b"right")) == Event({"id": 7}, "d1")
    assert await receive(signed_request({"challenge": "c"}, b"right")) == Reply("c")
    with pytest.raises(SabarError, match="does not match"):
        await receive(signed_request(ticket, b"wrong"))


async def test_the_poll_trigger(guide):
    async def http(request):
        return HttpResponse(200, '[{"id": 7}]' if ("after", "0") in request.query else "[]")

    poll, context = guide.NewTicket(connection="desk", queue="a").poll, SimpleNamespace(http=http)
    assert await poll(None, context) == Batch([Event({"id": 7}, "7")], 7, more=True)
    assert await poll(7, context) == Batch([], 7)
