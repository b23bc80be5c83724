"""What the conformance suite starts as a client: URL ADMIN_KEY SERVER. Sabar makes the calls."""

import asyncio
import sys

from tests.mcp_blocks.flows import outcome, step
from tests.support.user import User, ok


async def main(url, admin_key, server):
    async with User(url, admin_key) as user:
        await user.connect("remote", "mcp", base_url=server)
        for tool in ok(await user.api.post("/connections/remote/test"))["tools"]:
            run = await outcome(user, step(tool, {"a": 2, "b": 3}))
            assert run["status"] == "succeeded", run["error"]


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
