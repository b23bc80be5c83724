"""Waiting for a condition, in place of sleeping for a guessed time."""

import asyncio
import inspect


async def until(check, seconds=60):
    """The first truthy value of `check`, which may be sync or async."""
    async with asyncio.timeout(seconds):
        while True:
            value = check()
            value = await value if inspect.isawaitable(value) else value
            if value:
                return value
            await asyncio.sleep(0.05)
