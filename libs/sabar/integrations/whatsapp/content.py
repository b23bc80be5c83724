"""Put each type of incoming message into words, and name the file that it has."""

from sabar.integrations.whatsapp.graph import mapping, mappings, text
from sabar.sdk import Json

_MEDIA = ("image", "document", "audio", "video")


def content_of(kind: str, message: dict[str, Json]) -> tuple[str, Json]:
    """Give the message's text, and what `complete` has yet to do for it."""
    content = mapping(message.get(kind))
    if kind in _MEDIA:
        file = {name: text(content.get(name)) for name in ("id", "filename", "mime_type")}
        return text(content.get("caption")), {"media": file | {"type": kind}}
    if kind == "contacts":
        return "\n".join(map(_contact, mappings(message.get(kind)))), None
    words = _words(kind, content)
    return ("", {"unsupported": kind}) if words is None else (words, None)


def pressed_in(message: dict[str, Json]) -> str:
    """Give the id of the button, of the row or of the template's button that was pressed."""
    chosen = _chosen(mapping(message.get("interactive")))
    return text(chosen.get("id") or mapping(message.get("button")).get("payload"))


def _chosen(interactive: dict[str, Json]) -> dict[str, Json]:
    return mapping(interactive.get("button_reply") or interactive.get("list_reply"))


def _words(kind: str, content: dict[str, Json]) -> str | None:
    match kind:
        case "text" | "button":
            return text(content.get("body") or content.get("text"))
        case "interactive":
            return text(_chosen(content).get("title")) or None
        case "reaction":  # Without an emoji, a reaction is being taken back.
            return text(content.get("emoji")) and f"[Reaction: {text(content['emoji'])}]"
        case "sticker":
            return "[Sticker]"
        case "location":
            names = ("name", "address", "latitude", "longitude")
            return f"[Location: {_listed([content.get(name) for name in names])}]"
        case "order":
            items = [
                f"{text(each.get('quantity'))} x {text(each.get('product_retailer_id'))}"
                for each in mappings(content.get("product_items"))
            ]
            return f"[Order: {_listed(items)}]\n{text(content.get('text'))}".strip()
    return None


def _contact(card: dict[str, Json]) -> str:
    phones = [each.get("phone") for each in mappings(card.get("phones"))]
    emails = [each.get("email") for each in mappings(card.get("emails"))]
    name = mapping(card.get("name")).get("formatted_name")
    return f"[Contact: {_listed([name, *phones, *emails])}]"


def _listed(values: list[Json]) -> str:
    return ", ".join(filter(None, map(text, values)))
