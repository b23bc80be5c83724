"""The channel that the manual shows, run as it is written."""

import json
import re
from types import SimpleNamespace

import pytest

from sabar.sdk import THROTTLED, ChannelMessage, HttpResponse, SabarError
from tests.support.flows import ROOT


@pytest.fixture(scope="module")
def rooms():
    names, page = {"__name__": __name__}, (ROOT / "docs/guides/custom-channels.md").read_text()
    exec(re.search(r"^```python\n(.*?)^```", page, re.M | re.S)[1], names)
    return names["Rooms"](base_url="http://127.0.0.1:9", secret="right")


async def test_it_takes_only_the_service_s_messages(rooms):
    async def payload():
        return {"id": "m1", "user": "u1", "room": "r1", "text": "Hello"}

    request = SimpleNamespace(headers={"x-token": "right"}, payload=payload)
    [event] = (await rooms.receive(request)).events
    assert (event.body, event.address, event.user.key) == ("Hello", "r1", "rooms::u1")
    with pytest.raises(SabarError, match="does not match"):
        await rooms.receive(SimpleNamespace(headers={}))


async def test_it_sends_in_parts_and_passes_on_a_429(rooms):
    sent = []

    async def http(request):
        sent.append(json.loads(request.body))
        return HttpResponse(200 if len(sent) == 1 else 429, "")

    first, second = rooms.parts(ChannelMessage("**a** " * 1500), "r1")
    await rooms.send(first, "r1", "k0", SimpleNamespace(http=http))
    assert sent == [{"room": "r1", "text": " ".join("a" * 1000), "id": "k0"}]
    with pytest.raises(SabarError) as busy:
        await rooms.send(second, "r1", "k1", SimpleNamespace(http=http))
    assert busy.value.failure.code == THROTTLED
