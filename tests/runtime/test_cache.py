"""The cache of what every run reads."""

import asyncio

import pytest

from sabar.runtime.storage.cache import Cache


def counting(**options):
    loaded = []

    async def load(key):
        loaded.append(key)
        if key == "broken":
            raise ValueError(key)
        return key.upper()

    return Cache(load, **options), loaded


async def test_callers_share_a_load_and_the_least_used_value_goes_first():
    cache, loaded = counting(seconds=60, size=2)

    assert await asyncio.gather(cache.get("a"), cache.get("a")) == ["A", "A"]
    for key in "bacab":
        await cache.get(key)

    assert loaded == ["a", "b", "c", "b"]


async def test_a_stale_value_is_loaded_again():
    cache, loaded = counting(seconds=0)

    assert [await cache.get("a"), await cache.get("a")] == ["A", "A"]
    assert loaded == ["a", "a"]


async def test_an_error_is_not_kept():
    cache, loaded = counting(seconds=60)

    for _ in range(2):
        with pytest.raises(ValueError, match="broken"):
            await cache.get("broken")

    assert len(loaded) == 2
