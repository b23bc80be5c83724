"""A channel's voice note, between its download and its transcript."""

from sabar.contracts.base import Contract
from sabar.contracts.channels import Received
from sabar.contracts.values import FileRef

TRANSCRIBE = "transcribe"


class VoiceNote(Contract):
    file: FileRef
    message: Received
    """The rest of its message."""
    said: str = ""
    """What the person typed with it."""
    ended: bool = False
    """Its transcription is over, with or without a transcript."""
    transcript: str | None = None
