"""What a Telegram message holds, as text for an agent and as files to fetch."""

from collections.abc import Iterator

from pydantic import BaseModel

_MEDIA = {
    "voice": ("voice.ogg", "audio/ogg"),
    "audio": ("audio.mp3", "audio/mpeg"),
    "video": ("video.mp4", "video/mp4"),
    "video_note": ("video.mp4", "video/mp4"),
    "document": ("document", "application/octet-stream"),
}
"""The name and type of a file that comes without. An animation comes as a document too."""


class PendingFile(BaseModel):
    id: str
    name: str
    content_type: str
    size: int = 0
    is_voice: bool = False


class _Media(BaseModel):
    file_id: str
    file_name: str | None = None
    mime_type: str | None = None
    file_size: int = 0
    width: int = 0


class _Entity(BaseModel):
    url: str | None = None


class _Location(BaseModel):
    latitude: float
    longitude: float


class _Venue(BaseModel):
    title: str = ""
    address: str = ""


class _Contact(BaseModel):
    phone_number: str = ""
    first_name: str = ""
    last_name: str = ""


class _Sticker(BaseModel):
    emoji: str = ""


class _Option(BaseModel):
    text: str = ""


class _Poll(BaseModel):
    question: str = ""
    options: list[_Option] = []


class Content(BaseModel):
    """A notice, such as that someone has joined, has neither text nor files."""

    text: str = ""
    caption: str = ""
    entities: list[_Entity] = []
    caption_entities: list[_Entity] = []
    photo: list[_Media] = []
    """One picture, in several sizes."""
    voice: _Media | None = None
    audio: _Media | None = None
    video: _Media | None = None
    video_note: _Media | None = None
    document: _Media | None = None
    location: _Location | None = None
    venue: _Venue | None = None
    contact: _Contact | None = None
    sticker: _Sticker | None = None
    poll: _Poll | None = None

    def as_text(self) -> str:
        notes = (f"[{label}: {', '.join(filter(None, values))}]" for label, values in self._notes())
        return "\n".join(filter(None, (self.text or self.caption, *notes)))

    def files(self) -> list[PendingFile]:
        found = [(getattr(self, field), *usual, field) for field, usual in _MEDIA.items()]
        largest = max(self.photo, key=lambda size: size.width, default=None)
        return [
            PendingFile(
                id=media.file_id,
                name=media.file_name or name,
                content_type=media.mime_type or content_type,
                size=media.file_size,
                is_voice=field == "voice",
            )
            for media, name, content_type, field in (
                (largest, "photo.jpg", "image/jpeg", "photo"),
                *found,
            )
            if media
        ]

    def _notes(self) -> Iterator[tuple[str, list[str]]]:
        # A link's address is not in the text that it is attached to.
        if urls := [each.url for each in (*self.entities, *self.caption_entities) if each.url]:
            yield "Links", urls
        if place := self.location:
            venue = self.venue or _Venue()
            yield "Location", [venue.title, venue.address, f"{place.latitude}, {place.longitude}"]
        if contact := self.contact:
            name = f"{contact.first_name} {contact.last_name}".strip()
            yield "Contact", [name, contact.phone_number]
        if self.sticker:
            yield "Sticker", [self.sticker.emoji or "?"]
        if self.poll:
            yield "Poll", [self.poll.question, *(option.text for option in self.poll.options)]
