from contextlib import aclosing

import pytest

from sabar.runtime.security.egress import Egress
from sabar_model_gateway.providers.endpoint import Endpoint
from tests.model_gateway.caller import Caller
from tests.support.provider import WIRES, ScriptedProvider, in_order


@pytest.fixture(params=[*WIRES, "converse"])
def wire(request):
    return request.param


@pytest.fixture
async def egress():
    egress = Egress()
    yield egress
    await egress.close()


@pytest.fixture
async def provider():
    async with ScriptedProvider(in_order()) as provider:
        yield provider


@pytest.fixture
def whole_chunks_caller(egress, provider, wire):
    return Caller(egress, wire, provider.base_url(wire), provider.key)


@pytest.fixture
def caller(egress, provider, wire, monkeypatch):
    """It gets a reply's first events one by one, as from a model, though loopback joins them."""
    send = Endpoint.send

    async def trickling(*arguments):
        left = 20_000
        async with aclosing(send(*arguments)) as chunks:
            async for chunk in chunks:
                start, rest, left = chunk[:left], chunk[left:], max(left - len(chunk), 0)
                for piece in (*(start[at : at + 50] for at in range(0, len(start), 50)), rest):
                    if piece:
                        yield piece

    monkeypatch.setattr(Endpoint, "send", trickling)
    return Caller(egress, wire, provider.base_url(wire), provider.key)
