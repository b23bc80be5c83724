"""Answer the API's requests for a model call that belongs to no run."""

import asyncio

from sabar.contracts import subjects
from sabar.contracts.failures import Failure, SabarError
from sabar.contracts.messages import AskModel, ModelAnswered
from sabar.contracts.sandbox import WRITING_SECONDS
from sabar.contracts.transcript import ModelReply
from sabar.runtime.hosting.outages import retry_on_outage
from sabar.runtime.messaging.bus import Bus
from sabar.runtime.security.secrets import Credentials
from sabar.runtime.storage.blobs import INLINE_BYTES
from sabar_model_gateway.metered_calls import MeteredCalls
from sabar_model_gateway.providers import Providers


async def _discard_text(text: str) -> None:
    """Nobody reads this answer as it comes."""


class StandaloneCalls:
    def __init__(self, bus: Bus, providers: Providers, metered: MeteredCalls) -> None:
        self._bus = bus
        self._providers = providers
        self._metered = metered

    async def run(self) -> None:
        await self._bus.answer(subjects.MODEL_ANSWER, AskModel, self._answer)

    async def _answer(self, asked: AskModel) -> ModelAnswered:
        async def call(credentials: Credentials, _: object) -> ModelReply:
            return await self._providers.complete(asked.request, credentials, _discard_text)

        try:
            async with asyncio.timeout(WRITING_SECONDS):
                reply = await retry_on_outage(
                    lambda: self._metered.reply(asked.org, (), asked.request, call)
                )
        except SabarError as error:
            return ModelAnswered(failure=error.failure)
        except TimeoutError:
            message = f"The model did not finish within {WRITING_SECONDS} s"
            return ModelAnswered(failure=Failure(code="provider_unavailable", message=message))
        if len(reply.message.text.encode()) > INLINE_BYTES:
            message = f"The model's answer is over {INLINE_BYTES:,} bytes"
            return ModelAnswered(failure=Failure(code="provider_bad_reply", message=message))
        # Without its reasoning, which could be more than NATS carries.
        portable = reply.message.model_copy(update={"native": None})
        return ModelAnswered(reply=reply.model_copy(update={"message": portable}))
