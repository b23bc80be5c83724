"""Send one part: freely within 24 hours of the person's last message, and else by a template."""

import time
from dataclasses import dataclass

from pydantic_core import to_json

from sabar.integrations.whatsapp import media, payloads
from sabar.integrations.whatsapp.graph import WINDOW_CLOSED, Graph, mappings, unexpected_answer
from sabar.sdk import THROTTLED, ChannelMessage, Interrupted, Json, SabarError

_WINDOW_SECONDS = 24 * 3600 - 120
"""A little short, for the clocks' difference and the time that an upload takes."""


@dataclass(frozen=True)
class Templates:
    text: str | None
    approval: str | None
    language: str


@dataclass(frozen=True)
class Sender:
    graph: Graph
    templates: Templates
    to: str

    async def send(self, part: ChannelMessage) -> Json:
        # Meta often accepts a late message, and reports only afterwards that it was dropped.
        if part.last_heard and time.time() < part.last_heard + _WINDOW_SECONDS:
            try:
                if part.files:
                    return await self._post(await media.upload(self.graph, part.files[0]))
                return await self._post(payloads.free_form(part))
            except SabarError as error:
                if error.failure.code != WINDOW_CLOSED:
                    raise
        return await self._post_each(self._as_templates(part))

    def _as_templates(self, part: ChannelMessage) -> list[Json]:
        templates, name = self.templates, self.graph.network.connection
        is_approval = [each.style for each in part.buttons] == ["primary", "danger"]
        if part.files or (part.buttons and not is_approval):
            raise SabarError(
                WINDOW_CLOSED,
                "WhatsApp takes files and choices only within 24 hours of the person's last "
                "message. Try again once they have written",
            )
        last = templates.approval if is_approval else templates.text
        if is_approval and not last:
            raise SabarError(
                WINDOW_CLOSED,
                "The person has not written in the last 24 hours, so WhatsApp takes only a "
                f"template. Give the connection '{name}' an approval template",
            )
        *earlier, value = payloads.variables(part.text)
        if not last or (earlier and not templates.text):
            raise SabarError(
                WINDOW_CLOSED,
                "The person has not written in the last 24 hours, so WhatsApp takes only a "
                f"template. Give the connection '{name}' one, or try again once they have written",
            )
        return [
            *(
                payloads.template(templates.text or "", templates.language, each)
                for each in earlier
            ),
            payloads.template(last, templates.language, value, part.buttons),
        ]

    async def _post_each(self, contents: list[Json]) -> Json:
        sent = await self._post(contents[0])
        try:
            for content in contents[1:]:
                sent = await self._post(content)
        except SabarError as error:
            # Trying again repeats the first, which only a reply may do.
            failure, is_throttled = error.failure, error.failure.code == THROTTLED
            raise Interrupted(
                "rate_limited" if is_throttled else failure.code,
                failure.message,
                retryable=failure.retryable or is_throttled,
                retry_after=failure.retry_after,
            ) from None
        return sent

    async def _post(self, content: dict[str, Json]) -> Json:
        message = {
            "messaging_product": "whatsapp",
            "recipient_type": "individual",
            # In `to`, Meta would read a user id's digits as a phone number.
            "to" if self.to.isdecimal() else "recipient": self.to,
        }
        answer = await self.graph.post("messages", to_json(message | content), "application/json")
        if not (sent := mappings(answer.get("messages"))):
            raise unexpected_answer()
        return sent[0].get("id")
