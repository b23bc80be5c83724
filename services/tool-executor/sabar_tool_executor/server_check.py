"""Answering the API's test of an SSH connection."""

import asyncio
from importlib import import_module

from sabar.contracts import subjects
from sabar.contracts.failures import Failure, SabarError
from sabar.contracts.messages import CheckServer, ServerChecked
from sabar.runtime.platform import Platform

_AT_ONCE = 32


async def load_ssh() -> None:
    """On first use, and off the event loop: the library is slow to import."""
    await asyncio.to_thread(import_module, "sabar_tool_executor.ssh_command")


class ServerCheck:
    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        self._slots = asyncio.Semaphore(_AT_ONCE)

    async def run(self) -> None:
        await self._platform.bus.answer(subjects.SERVER_CHECK, CheckServer, self._answer)

    async def _answer(self, asked: CheckServer) -> ServerChecked:
        if self._slots.locked():
            message = f"{_AT_ONCE} servers are being tested. Try again"
            return ServerChecked(failure=Failure(code="unavailable", message=message))
        try:
            async with self._slots:
                connections = self._platform.connections
                # Someone who has just pinned a key must not be answered from the cache.
                connections.cache.clear()
                credentials = await connections.credentials(asked.org, asked.connection, "ssh")
                await load_ssh()
                from sabar_tool_executor import ssh_command

                await ssh_command.check(self._platform.egress, credentials)
        except SabarError as error:
            return ServerChecked(failure=error.failure)
        return ServerChecked(host_key=credentials.connection.host_key)
