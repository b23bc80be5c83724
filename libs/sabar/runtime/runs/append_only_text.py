"""Stream a model's text to a medium that cannot take any back, such as a terminal."""

from sabar.contracts.transcript import THINK_CLOSE


class AppendOnly:
    """Track the text shown so far, and give only what is new."""

    def __init__(self) -> None:
        self.shown = ""

    def add(self, offset: int, text: str) -> str | None:
        """Give the new part of a piece, or None if it contradicts what was shown."""
        overlap = self.shown[offset : offset + len(text)]
        if not text.startswith(overlap):
            return None
        new = text[len(overlap) :]
        self.shown += new
        return new

    def skip_preamble(self, answer: str) -> None:
        """Accept reasoning or commentary that went out before it could be told from the answer."""
        preamble = self.shown.removesuffix(answer)
        is_apart = preamble.endswith("\n\n") or preamble.rstrip().endswith(THINK_CLOSE)
        if is_apart and preamble != self.shown:
            self.shown = answer

    def finish(self, whole: str) -> str | None:
        """Give the rest of the whole text, or None if it contradicts what was shown."""
        return self.add(0, whole) if len(whole) >= len(self.shown) else None
