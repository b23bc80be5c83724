"""A model's text on a medium that cannot take any back, such as a terminal."""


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

    def finish(self, whole: str) -> str | None:
        return self.add(0, whole) if len(whole) >= len(self.shown) else None
