"""Import a slow library on first use, without holding up the event loop."""

import asyncio
from importlib import import_module


async def import_off_loop(module: str) -> None:
    """An ordinary `import` of the module is quick afterwards."""
    await asyncio.to_thread(import_module, module)
