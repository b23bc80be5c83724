"""Messages that are over a service's rate limit wait in line."""

from types import SimpleNamespace

import pytest

from sabar.runtime.channels.messenger import Sending
from sabar.sdk import THROTTLED, ChannelKind, ChannelMessage, Pace, SabarError


class Slow(ChannelKind):
    """Takes two messages in 200 s from each chat."""

    def address_of(self, to):
        return to

    def parts(self, message, address):
        return [message]

    def paces(self, address):
        return [Pace("", 1000, 1), Pace(address, 2, 200)]

    async def send(self, part, address, key, network):
        return key


async def test_each_waiting_message_keeps_a_place_of_its_own(platform):
    credentials = SimpleNamespace(kind=Slow(), connection=SimpleNamespace(name="slow"))

    async def send(key, chat="a"):
        sending = Sending("org", key, credentials, None, chat, ChannelMessage("Hello"))
        return await platform.messenger.send(sending)

    async def wait_of(key):
        with pytest.raises(SabarError) as held:
            await send(key)
        assert held.value.failure.code == THROTTLED
        return round(held.value.failure.retry_after, -2)

    assert [await send("m1"), await send("m2")] == [["m1-0"], ["m2-0"]]
    assert [await wait_of(key) for key in ("m3", "m4", "m3", "m5")] == [100, 200, 100, 300]
    assert await send("m6", "b") == ["m6-0"]
