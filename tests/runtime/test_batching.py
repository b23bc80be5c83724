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


async def test_a_write_is_bounded_by_bytes_and_a_small_item_passes_large_ones():
    writes, sizes = [], [250_000] * 50 + [100]

    async def write(items):
        writes.append(items)
        return items

    batcher = Batcher(write)
    assert await asyncio.gather(*(batcher.submit(size, size) for size in sizes)) == sizes
    assert max(map(sum, writes)) < 2_500_000
    assert 100 in writes[0]
