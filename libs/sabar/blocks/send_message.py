"""The `send_message` block."""

from sabar.blocks.base import ActionBlock


class SendMessage(ActionBlock):
    """SendMessage."""

    async def run(self, world):
        raise NotImplementedError
