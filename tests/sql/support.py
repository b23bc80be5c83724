"""Run the SQL blocks in this process, on a real pool and under the egress policy."""

import asyncio
from types import SimpleNamespace

from sabar.contracts.connections import Allowance, Connection
from sabar.contracts.limits import Limits
from sabar.integrations.sql.blocks import Sql, SqlTool
from sabar.runtime.connections.network import ConnectionNetwork
from sabar.runtime.connections.pool import ClientPool
from sabar.runtime.hosting.call_memory import CallMemory
from sabar.runtime.security.egress import Egress
from sabar.runtime.security.secrets import Credentials


class Client:
    """A connection to `server`, with `fields` in place of the usual ones."""

    def __init__(self, server, *, private=True, plain=False, egress=None, **fields):
        self.server, self.limits = server, Limits()
        fields = {name: value for name, value in (server.fields | fields).items() if value}
        secret, allowance = fields.pop("secret", None), Allowance(private=private, http=plain)
        connection = Connection(name="db", provider=server.provider, allowance=allowance, **fields)
        self.credentials = Credentials(connection, secret)
        self.network = ConnectionNetwork(egress or Egress(), self.limits, self.credentials)
        self.pool = ClientPool(lambda _: self.network, self._current)

    async def _current(self, org, name):
        return self.credentials

    def world(self, writes, timeout=30):
        return SimpleNamespace(
            limits=self.limits,
            writes=writes,
            reserve_memory=CallMemory().take,
            deadline=asyncio.get_running_loop().time() + timeout,
            client=lambda name, kind: self.pool.lend("org", self.credentials),
        )

    async def step(self, query, params=None, timeout=30, **settings):
        block = Sql(connection="db", query=query, params=params or {}, **settings)
        writes = (block.effect or block.usual_effect()) == "write"
        return (await block.run(self.world(writes, timeout))).parsed

    async def rows(self, query, params=None):
        return [list(row.values()) for row in (await self.step(query, params))["rows"]]

    async def tool(self, query, params=None, **settings):
        block = SqlTool(connection="db", **settings)
        arguments = {"query": query, "params": params or {}}
        return (await block.call(self.world(block.effect == "write"), "", arguments)).parsed

    async def offer(self, **settings):
        [offer] = await SqlTool(connection="db", **settings).list_offers(self.world(False))
        return offer

    async def test(self):
        return await self.credentials.kind.test(self.network)

    def pick(self, postgres, mysql):
        return postgres if self.server.provider == "postgres" else mysql
