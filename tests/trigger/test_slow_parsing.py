import asyncio

from starlette.requests import Request

from sabar.contracts.limits import Limits
from sabar.runtime.runs.trigger_secrets import TriggerSecrets
from sabar_trigger.push import request as requests


async def test_the_time_that_a_body_takes_to_parse_is_not_the_triggers(monkeypatch):
    async def read_payload(*_):
        return received.timeout.when()

    monkeypatch.setattr(requests, "read_payload", read_payload)
    scope = {"type": "http", "method": "POST", "headers": [], "query_string": b""}
    received = requests.ReceivedRequest(Request(scope), None, TriggerSecrets({}), Limits())
    async with asyncio.timeout(10) as received.timeout:
        deadline = received.timeout.when()
        assert await received.payload() is None
        assert received.timeout.when() >= deadline
