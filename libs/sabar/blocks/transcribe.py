"""The `transcribe` block, and the settings that it shares with a channel's option."""

from typing import Annotated

from pydantic import Field

from sabar.blocks.base import Block, CalledBlock, Effect
from sabar.blocks.providers import ProvidersWith
from sabar.blocks.settings import ConnectionOf, Editor, Text
from sabar.contracts.base import Json
from sabar.contracts.subjects import Queue


class Transcription(Block):
    """The model that turns speech into text."""

    connection: Annotated[str, ConnectionOf(ProvidersWith("transcriptions"))]
    """OpenAI, Azure OpenAI, or another server with OpenAI's audio API."""
    model: Annotated[str, Field(min_length=1, max_length=300)]
    """Such as `gpt-transcribe`. On Azure, the deployment's name."""
    language: Annotated[Text, Field(max_length=20)] = ""
    """The code of the spoken language, such as `fr`. By default, the model detects it."""
    hint: Annotated[Text, Field(max_length=4000), Editor()] = ""
    """Names and terms that may be spoken, so that they are spelt right."""


class Transcribe(CalledBlock, Transcription):
    """Turns the speech in an audio file into text."""

    queue = Queue.HOSTED
    default_timeout = 300

    file: Json = None
    """A file, or the name of one of the run's files. By default, the run's only file."""

    def usual_effect(self) -> Effect:
        return "read"
