import asyncio

from pymongo.errors import WriteError

from sabar.runtime.storage.batching import Batcher
from sabar.runtime.storage.database import PartlyRefused


async def test_a_refused_write_fails_only_its_own_caller():
    refusal = WriteError("too large")

    async def write(items):
        raise PartlyRefused([refusal if item == "bad" else True for item in items])

    submitted = map(Batcher(write).submit, ["a", "bad", "b"])
    assert await asyncio.gather(*submitted, return_exceptions=True) == [True, refusal, True]
