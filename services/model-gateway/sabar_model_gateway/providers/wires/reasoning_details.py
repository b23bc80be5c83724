"""OpenRouter's `reasoning_details`: signed reasoning, which must go back whole and in order."""

from sabar_model_gateway.providers import json_fields
from sabar_model_gateway.providers.reply_builder import ReplyBuilder
from sabar_model_gateway.providers.wire import JsonObject

_TEXT_FIELDS = {"reasoning.text": "text", "reasoning.summary": "summary"}


class ReasoningDetails:
    """Joins a stream's fragments into the blocks that their signatures cover."""

    def __init__(self, builder: ReplyBuilder) -> None:
        self._draft = builder
        self._blocks: list[tuple[JsonObject, list[str]]] = []

    def add(self, detail: JsonObject, *, is_fragment: bool) -> None:
        field = _TEXT_FIELDS.get(json_fields.text(detail.get("type")))
        text = json_fields.text(detail.get(field)) if field else ""
        if is_fragment and field and self._continues(detail, text):
            block, pieces = self._blocks[-1]
            new = {k: v for k, v in detail.items() if v and k != field and not block.get(k)}
            self._draft.count_size(text)
            self._draft.count_size(new or "")
            block |= new
            pieces += [text] if text else []
        else:
            self._draft.count_size(detail)
            self._blocks.append((detail, [text] if text else []))

    def _continues(self, detail: JsonObject, text: str) -> bool:
        if not self._blocks:
            return False
        last = self._blocks[-1][0]
        given = [
            key for key in ("type", "index", "id") if None not in (last.get(key), detail.get(key))
        ]
        # A signature ends its block, though the next one may have the same index.
        is_ended = last.get("signature") and (text or detail.get("signature"))
        return "type" in given and not is_ended and all(last[key] == detail[key] for key in given)

    def whole(self) -> list[JsonObject]:
        return [
            block | {_TEXT_FIELDS[block["type"]]: "".join(pieces)} if pieces else block
            for block, pieces in self._blocks
        ]
