"""The `transcribe` block."""

from sabar.blocks.base import ActionBlock


class Transcribe(ActionBlock):
    """Transcribe."""

    async def run(self, world):
        raise NotImplementedError
