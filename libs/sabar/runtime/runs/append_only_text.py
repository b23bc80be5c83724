"""A model's text on a medium that cannot take any back, such as a terminal."""

from sabar.contracts.transcript import THINK_CLOSE


class AppendOnly:
    """A new try that repeats what was shown adds only the rest. One that differs gives None."""

    def __init__(self) -> None:
        self.shown = ""

    def add(self, offset: int, text: str) -> str | None:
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
        return self.add(0, whole) if len(whole) >= len(self.shown) else None
