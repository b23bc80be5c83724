"""Blank decision links in content that is never whole in memory."""

from sabar.runtime.security.decision_links import without_decision_tokens


class StreamBlanker:
    """Blank the tokens in content that comes in pieces, wherever it is cut."""

    _REACH = 1024
    """Longer than any spelling, even one that is wrapped after every sign."""

    def __init__(self) -> None:
        self._tail = b""
        self._given = 0
        """How much of the tail has been given out, and is kept only to be matched again."""

    def feed(self, piece: bytes | bytearray, *, last: bool) -> bytes:
        """Take a piece, and give what is settled. The last piece settles everything."""
        window, start = self._tail + piece, self._given
        end = len(window) if last else max(start, len(window) - self._REACH)
        self._given = min(end, self._REACH)
        self._tail = window[end - self._given :]
        return without_decision_tokens(window)[start:end]
