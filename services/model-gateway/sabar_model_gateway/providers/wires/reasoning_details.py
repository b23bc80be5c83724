"""OpenRouter's `reasoning_details`: signed reasoning, which must go back whole and in order."""

from sabar_model_gateway.providers import json_fields
from sabar_model_gateway.providers.reply_builder import ReplyBuilder
from sabar_model_gateway.providers.wire import Object

_TEXT_FIELDS = {"reasoning.text": "text", "reasoning.summary": "summary"}


class ReasoningDetails:
    """Joins a stream's fragments into the blocks that their signatures cover."""

    def __init__(self, draft: ReplyBuilder) -> None:
        self._draft = draft
        self._blocks: list[tuple[Object, list[str]]] = []

    def add(self, detail: Object, *, is_fragment: bool) -> None:
        field = _TEXT_FIELDS.get(json_fields.text(detail.get("type")))
        text = json_fields.text(detail.get(field)) if field else ""
        if is_fragment and field and self._continues(detail, text):
            block, pieces = self._blocks[-1]
            new = {k: v for k, v in detail.items() if v and k != field and not block.get(k)}
            self._draft.keep(text)
            self._draft.keep(new or "")
            block |= new
            pieces += [text] if text else []
        else:
            self._draft.keep(detail)
            self._blocks.append((detail, [text] if text else []))

    def _continues(self, detail: Object, text: str) -> bool:
        if not self._blocks:
            return False
        last = self._blocks[-1][0]
        given = [
            key for key in ("type", "index", "id") if None not in (last.get(key), detail.get(key))
        ]
        # A signature ends its block, though the next one may have the same index.
        is_ended = last.get("signature") and (text or detail.get("signature"))
        return "type" in given and not is_ended and all(last[key] == detail[key] for key in given)

    def whole(self) -> list[Object]:
        return [
            block | {_TEXT_FIELDS[block["type"]]: "".join(pieces)} if pieces else block
            for block, pieces in self._blocks
        ]
