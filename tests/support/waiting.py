"""Wait for a condition, in place of sleeping for a guessed time."""

import asyncio
import inspect


async def until(check, seconds=60):
    """Poll `check`, which may be async, and return its first truthy value."""
    async with asyncio.timeout(seconds):
        while True:
            value = check()
            value = await value if inspect.isawaitable(value) else value
            if value:
                return value
            await asyncio.sleep(0.05)
