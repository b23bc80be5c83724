"""Tell an audio file's format from its first bytes. Providers go by the name, which may mislead."""

import re

from sabar.contracts.failures import SabarError
from sabar.sdk import Upload

MOST_BYTES = 25_000_000
"""OpenAI's and Azure's limit."""
_FORMATS = (
    (rb"OggS", "ogg", "audio/ogg"),
    (rb"fLaC", "flac", "audio/flac"),
    (rb"RIFF....WAVE", "wav", "audio/wav"),
    (rb"ID3|\xff[\xe2\xe3\xf2-\xf5\xfa-\xfd]", "mp3", "audio/mpeg"),
    (rb"....ftypM4A", "m4a", "audio/mp4"),
    (rb"....ftyp(?!hei|avif|mif1)", "mp4", "audio/mp4"),  # Those others are photos.
    (rb"\x1a\x45\xdf\xa3", "webm", "audio/webm"),
    (rb"\x00\x00\x01\xba", "mpeg", "audio/mpeg"),
    (rb"\xff[\xf0\xf1\xf8\xf9]", "aac", "audio/aac"),
    (rb"#!AMR", "amr", "audio/amr"),
)


def as_audio(name: str, content: bytes) -> Upload:
    """Name a file after its true format. Raises if it is no audio, or too large."""
    for start, suffix, media_type in _FORMATS:
        if not re.match(start, content, re.DOTALL):
            continue
        if len(content) > MOST_BYTES:
            message = f"'{name}' is over 25 MB, too large to transcribe. Compress it, or split it"
            raise SabarError("too_large", message)
        return Upload(f"audio.{suffix}", media_type, content)
    message = f"'{name}' is not an audio file. Give a recording, such as an MP3, M4A or Ogg file"
    raise SabarError("not_audio", message)
