"""The setting by which a channel's trigger has voice notes transcribed."""

from sabar.blocks.base import Block
from sabar.blocks.transcribe import Transcription


class VoiceNotes(Block):
    """Add it to the bases of a channel's trigger, whose kind gives `Completion.voice`."""

    transcribe: Transcription | None = None
    """Turns each voice note into the message's text. Without it, the agent asks for text."""

    def parts(self) -> dict[tuple[str, ...], Block]:
        parts = super().parts()
        return parts | {("transcribe",): self.transcribe} if self.transcribe else parts
