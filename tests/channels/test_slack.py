"""The Slack channel in a running Sabar, against the emulator."""

import pytest

from tests.channels.contract import ChannelContract
from tests.channels.slack import SlackService, running_emulator


@pytest.fixture(scope="module")
def emulator():
    with running_emulator() as reset:
        yield reset


@pytest.fixture
async def service(emulator):
    async with SlackService(emulator) as slack:
        yield slack


class TestSlack(ChannelContract):
    pass
