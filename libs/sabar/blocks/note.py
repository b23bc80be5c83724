from typing import Annotated

from pydantic import PositiveFloat

from sabar.blocks.base import ResourceBlock
from sabar.blocks.settings import Editor, Text


class Note(ResourceBlock):
    """A remark for readers. It never runs."""

    kind = "note"
    stands_alone = True

    text: Annotated[Text, Editor()] = ""
    """What it says."""
    width: PositiveFloat | None = None
    """On the canvas."""
    height: PositiveFloat | None = None
    """On the canvas."""
