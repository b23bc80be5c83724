import pytest

from tests.mcp_blocks.flows import SECRET
from tests.support.mcp_peers import PATHS, ScriptedMcp, everything_server


@pytest.fixture(scope="package", params=PATHS)
def reference(request, tmp_path_factory):
    """The MCP project's own server, over each transport."""
    server = everything_server(tmp_path_factory.mktemp("everything"), request.param)
    server.start()
    yield server
    server.kill()


@pytest.fixture
async def remote(user):
    """A scripted server behind the connection `remote`."""
    async with ScriptedMcp("find", "create_issue", "wipe") as server:
        await user.connect("remote", "mcp", base_url=server.url, secret=SECRET)
        yield server
