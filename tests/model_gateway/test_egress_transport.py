import httpx2
import pytest

from sabar.runtime.security.egress_transport import EgressTransport
from tests.support.provider import Raw, in_order

SIZE = 8_000_000


@pytest.mark.parametrize("wire", ["responses"])
@pytest.mark.parametrize(("status", "whole"), [(200, True), (500, False)])
async def test_only_an_error_s_body_is_cut_short(egress, provider, caller, status, whole):
    provider.key = None
    provider.script = in_order(Raw(b"x" * SIZE, "text/plain", status))
    async with httpx2.AsyncClient(transport=EgressTransport(egress, caller.connection)) as client:
        response = await client.post(
            f"{provider.url}/v1/responses", json={"model": "m", "input": "Hi"}
        )
    assert response.status_code == status
    assert (len(response.content) == SIZE) is whole
