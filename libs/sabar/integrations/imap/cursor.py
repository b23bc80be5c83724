"""How far a folder has been read, and what must be known of it if its mail is numbered afresh."""

import hashlib

from pydantic import BaseModel, ConfigDict

DAY = 86400
_MOST_SENDERS = 1000


class Cursor(BaseModel):
    model_config = ConfigDict(extra="allow")

    numbering: str
    """Names the account and the folder's UIDVALIDITY. UIDs mean nothing under another."""
    uid: int
    """Mail up to this one has been read, but for `failed`."""
    failed: list[int] = []
    """Mail that the server would not give. It is asked for again."""
    unmarked: list[int] = []
    """Mail to mark as read, which waits for the next poll so that its runs are stored first."""
    floor: float
    """Mail that arrived before this time has been read, or is older than the trigger."""
    backlog: list[str] = []
    """The names of the mails that are older than the trigger, but not older than `floor`."""
    renumbered_at: float | None = None
    """While it is set, a new UID may be an old mail's."""
    replies: dict[str, tuple[int, int]] = {}
    """By a digest of an address: when its day began, and how many answers it has had."""

    def renumber(self, numbering: str, now: float) -> None:
        self.numbering, self.uid, self.renumbered_at = numbering, 0, now
        self.failed, self.unmarked = [], []
        # The last day's mail is read again, and would count twice.
        self.replies = {}

    def is_old(self, arrived_at: float, name: str = "") -> bool:
        return self.renumbered_at is not None and (arrived_at < self.floor or name in self.backlog)

    def caught_up(self, now: float) -> None:
        """Raise the floor, leaving a day for the server's clock and for mail that came late."""
        # A move to another server goes on putting old mail into the folder for a while.
        if self.renumbered_at is not None and now > self.renumbered_at + DAY:
            self.renumbered_at = None
        if self.renumbered_at is None and not self.failed and now > self.floor + 2 * DAY:
            self.floor, self.backlog = now - DAY, []

    def take_reply(self, address: str, most: int, now: float) -> bool:
        """Count an answer to this address. False if it has had its day's share."""
        key = hashlib.sha256(address.encode()).hexdigest()[:12]
        began, count = self.replies.pop(key, (0, 0))
        if now >= began + DAY:
            began, count = int(now), 0
        recent = [each for each in self.replies.items() if now < each[1][0] + DAY]
        self.replies = dict(recent[1 - _MOST_SENDERS :]) | {key: (began, min(count + 1, most))}
        return count < most
